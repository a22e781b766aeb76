"""What `carepath explain` found, as it is stored and counted. None of it enters a score."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, Literal

from carepath._util.hashing import canonical
from carepath.request import Usage
from carepath.scoring.accumulator import Accumulator
from carepath.scoring.results import EpisodeResult, Results, TaskResult
from carepath.serving.billing import billed
from carepath.stats.values import Money, Record
from carepath.store.records import MODEL, Call

NAME = "explain"
"""Of the pass, of its documents, and of the row of `meta` that an explained run has."""
FILE = "causes.jsonl"
ARM_PREFIX = f"{NAME}:"
"""Before the arm of each call that the pass was the first to make."""

Cause = Literal["carried", "not_shown", "perception", "distraction", "unstable", "unexplained"]
Place = tuple[str, int, str]
"""An arm, a trial and a task."""


class Slice(Record):
    """One picture of a scan. `number` counts those that were sent, from 1."""

    entry: str
    number: int
    file: str


class Finding(Record):
    """A row of `causes.jsonl`. A list is empty unless its search came to an end."""

    cause: Cause | None
    calls: int = 0
    carried_from: list[str] = []
    misled_by: list[str] = []
    relied_on: list[str] = []
    pictures: list[Slice] = []
    stable: bool = True
    out_of_calls: bool = False
    too_long: bool = False
    """Whether a changed request did not fit the model, and so went untested."""


class Proof(Record):
    """A changed request whose answer differs from the one on record."""

    change: Literal["again", "gold", "shown", "lesion", "reports", "removed", "slices"]
    names: list[str]
    """The tasks or entries that were changed."""
    beside: list[str] = []
    """The entries that were removed together with some slices."""
    call: str
    right: bool


class Explained(Record):
    finding: Finding
    proofs: list[Proof]
    basis: str
    arms: list[str] | None = None
    """The run's, where none sent pictures. With one that does, the scans can be put back."""


def twins_of(patient: EpisodeResult, arm: str, result: TaskResult) -> list[TaskResult]:
    """The arm's replies to the same request in every trial, its own among them."""
    trials = (tasks for (name, _), tasks in patient.tasks.items() if name == arm)
    same = (x for tasks in trials for x in tasks if x.task.id == result.task.id)
    return [x for x in same if x.reply and x.sent == result.sent]


def basis_of(patient: EpisodeResult, arm: str, result: TaskResult, results: Results) -> str:
    """A finding holds only for this reply and these rules, and until another trial disagrees."""
    twins = twins_of(patient, arm, result)
    others = [x.calls for x in twins if (x.correct, x.answer) != (result.correct, result.answer)]
    return canonical([result.calls, results.policy, results.matching, *others])


def is_explained(results: Results) -> bool:
    return results.store.meta(NAME) is not None


def explained_in(patient: EpisodeResult, results: Results) -> dict[Place, Explained]:
    """In the order of the run's arms, trials and tasks."""
    stored = results.store.documents(NAME, patient.episode.id)
    return {
        place: Explained.model_validate(body)
        for played, tasks in (patient.tasks.items() if stored else ())
        for each in tasks
        if (body := stored.get(canonical(place := (*played, each.task.id))))
        and not each.missing
        and body["basis"] == basis_of(patient, played[0], each, results)
        and body.get("arms") in (None, results.arms)
    }


def cause_rows(results: Results, patient: EpisodeResult) -> Iterator[dict[str, Any]]:
    for (arm, trial, task), each in explained_in(patient, results).items():
        place = {"episode": patient.episode.id, "task": task, "arm": arm, "trial": trial}
        yield place | each.finding.data()


def own_calls(patient: EpisodeResult) -> dict[str, Call]:
    """The run's calls, without those that were made only to explain it."""
    used = {key for tasks in patient.tasks.values() for each in tasks for key in each.calls}
    calls = patient.calls.items()
    return {k: call for k, call in calls if k in used or not call.arm.startswith(ARM_PREFIX)}


def lost_in_explaining(results: Results) -> tuple[int, Usage]:
    """The model's requests that were billed and left no reply, and their tokens."""
    requests, *tokens = results.store.meta(NAME) or [0]
    return requests, Usage(*tokens)


class CauseCounts(Record):
    """Wrong answers by cause. `out_of_calls` counts searches that stopped before finding one."""

    carried: int = 0
    not_shown: int = 0
    perception: int = 0
    distraction: int = 0
    unstable: int = 0
    unexplained: int = 0
    out_of_calls: int = 0
    not_examined: int = 0


class ArmCauses(Record):
    """`first` counts each failed patient's first error, in each trial, and `by_phase` every error.

    A patient fails strict success or, where that does not apply, any task.
    """

    first: CauseCounts
    by_phase: dict[str, CauseCounts]


class Causes(Record):
    """What `carepath explain` found, and what it took beyond the run's own `usage`."""

    arms: dict[str, ArmCauses]
    patients: int
    calls: int
    input_tokens: int
    output_tokens: int
    cost: Money | None


class CauseCounter(Accumulator):
    applies = staticmethod(is_explained)

    def __init__(self, results: Results) -> None:
        self._results = results
        self._first = defaultdict[str, Counter[str]](Counter)
        self._phases = {arm: defaultdict[str, Counter[str]](Counter) for arm in results.arms}
        self._arms: set[str] = set()
        self._people: set[str] = set()
        self._calls, lost = lost_in_explaining(results)
        self._tokens = Counter(vars(lost))

    def add(self, result: EpisodeResult) -> None:
        found, strict = explained_in(result, self._results), result.episode.has_strict
        self._arms.update(arm for arm, _, _ in found)
        self._people.update([result.episode.cluster] if found else [])
        for (arm, trial), tasks in result.tasks.items():
            failed = False
            for each in tasks:
                counts = self._phases[arm][each.task.phase]
                if each.correct or each.missing:
                    continue
                counts[kind := _kind(found.get((arm, trial, each.task.id)))] += 1
                if not failed and (failed := each.task.role != "none" or not strict):
                    self._first[arm][kind] += 1
        for key in result.calls.keys() - own_calls(result).keys():
            self._calls += 1
            self._tokens.update(vars(billed(result.calls[key].reply)))

    def overall(self) -> Causes:
        usage, prices = Usage(**self._tokens), self._results.manifest.prices.get(MODEL)
        arms = {
            arm: ArmCauses(
                first=CauseCounts(**self._first[arm]),
                by_phase={phase: CauseCounts(**of) for phase, of in phases.items() if of},
            )
            for arm, phases in self._phases.items()
            if arm in self._arms
        }
        return Causes(
            arms=arms,
            patients=len(self._people),
            calls=self._calls,
            input_tokens=usage.input,
            output_tokens=usage.output,
            cost=prices and prices.cost(usage),
        )


def _kind(explained: Explained | None) -> str:
    if explained is None or (cause := explained.finding.cause) is None:
        return "not_examined"
    return "out_of_calls" if cause == "unexplained" and explained.finding.out_of_calls else cause
