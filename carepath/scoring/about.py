"""What was run, and what is still missing from it."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from pydantic import JsonValue

from carepath._util.wording import count
from carepath.answers import Policy
from carepath.scoring.accumulator import Accumulator
from carepath.scoring.outcomes import STATUSES
from carepath.scoring.results import EpisodeResult, Results
from carepath.stats.values import Record, RunWarning

_MOST_NAMED = 1000
_MAY_NAME = ("left_out", "note")
"""The warnings that quote an arm's or a reader's own words."""
_UNANSWERED = ("abstained", "unparsed", "refused", "truncated")


class RunFacts(Record):
    model: str
    model_settings: dict[str, JsonValue]
    cohort: str
    cohort_hash: str
    patients: int
    synthetic_patients: int
    patients_without_strict: int
    trials: int
    extraction: Policy
    request_settings: dict[str, JsonValue]
    notes: list[str]


class MissingTask(Record):
    episode: str
    task: str
    arm: str
    trial: int
    reason: str


class Missing(Record):
    """Tasks with no result yet. Only the first 1,000 are named."""

    count: int
    tasks: list[MissingTask]


class Overlap(Record):
    """The ids of the run's episodes that the exports of `trained_on` hold too."""

    by_content: list[str] = []
    by_name: list[str] = []


class About(Accumulator):
    def __init__(self, results: Results) -> None:
        self._manifest = results.manifest
        self._statuses = {
            arm: [Counter[str]() for _ in range(results.trials)] for arm in results.arms
        }
        self._skipped = {arm: Counter[str]() for arm in results.arms}
        self._without_strict = 0
        self._overflowing = 0
        self._missing = 0
        self._named: list[MissingTask] = []

    def add(self, result: EpisodeResult) -> None:
        self._without_strict += not result.episode.has_strict
        for arm, reason in result.excused.items():
            if arm in self._skipped:
                self._skipped[arm][reason] += 1
        seen: set[str] = set()
        for (arm, trial), tasks in result.tasks.items():
            statuses = [each.status for each in tasks]
            self._statuses[arm][trial].update(statuses)
            seen.update(statuses)
            asked = (*tasks, *result.probes.get((arm, trial), ()))
            for each in (each for each in asked if each.missing):
                self._missing += 1
                if len(self._named) < _MOST_NAMED:
                    episode, task, why = result.episode.id, each.task.id, each.missing
                    self._named.append(
                        MissingTask(episode=episode, task=task, arm=arm, trial=trial, reason=why)
                    )
        self._overflowing += "overflow" in seen

    def complete(self) -> bool:
        return not self._missing

    def missing(self) -> Missing:
        return Missing(count=self._missing, tasks=self._named)

    def run(self) -> RunFacts:
        run = self._manifest
        return RunFacts(
            model=run.model_name,
            model_settings=run.model.identity,
            cohort=run.cohort.name,
            cohort_hash=run.cohort_hash,
            patients=run.cohort.facts.episodes,
            synthetic_patients=run.cohort.facts.synthetic,
            patients_without_strict=self._without_strict,
            trials=run.trials,
            extraction=run.extraction,
            request_settings=run.requests.settings,
            notes=run.cohort.notes,
        )

    def statuses(self, arm: str) -> dict[str, int]:
        return {name: sum(trial[name] for trial in self._statuses[arm]) for name in STATUSES}

    def statuses_by_trial(self, arm: str) -> list[dict[str, int]]:
        return [{name: trial[name] for name in STATUSES} for trial in self._statuses[arm]]

    def uses(self, arm: str) -> list[str]:
        """What the arm was handed that no model could know."""
        return self._manifest.arms[arm].uses

    def not_applicable(self, arm: str) -> dict[str, int]:
        """The patients that the arm leaves out, by reason."""
        return dict(self._skipped[arm])

    def warnings(self) -> Iterator[RunWarning]:
        return (
            RunWarning(code=code, text=text, shareable=code not in _MAY_NAME)
            for code, text in self._warnings()
        )

    def _overlap(self) -> Iterator[str]:
        found = Overlap.model_validate(self._manifest.cohort.trained_on)
        patients = count(self._manifest.cohort.facts.episodes, "patient")
        if found.by_content:
            yield (
                f"The training data holds {len(found.by_content):,} of the {patients}, or a twin "
                "or another episode of theirs, so scores may reflect memory."
            )
        if found.by_name:
            yield (
                f"The training data has the id or cluster of {len(found.by_name):,} of the "
                f"{patients}, with other content. If those are the same people, scores may "
                "reflect memory."
            )

    def _warnings(self) -> Iterator[tuple[str, str]]:
        if self._missing:
            tasks = count(self._missing, "task")
            yield "incomplete", f"Incomplete: no result for {tasks}, so scores are lower bounds."
        yield from (("trained_on", text) for text in self._overlap())
        if overflowed := sum(self.statuses(arm)["overflow"] for arm in self._statuses):
            tasks, patients = count(overflowed, "task"), count(self._overflowing, "patient")
            text = f"Counted as wrong by on_overflow=wrong: {tasks} of {patients}"
            yield "context_overflow", f"{text} that did not fit the model's context."
        if 0 < self._without_strict < self._manifest.cohort.facts.episodes:
            patients = count(self._without_strict, "patient")
            yield (
                "no_strict",
                f"No strict result for {patients}: it needs diagnosis and treatment golds.",
            )
        leaving = defaultdict(list)
        in_all = f" in {trials} trials" if (trials := self._manifest.trials) > 1 else ""
        for arm, skipped in self._skipped.items():
            statuses = self.statuses(arm)
            if odd := [f"{statuses[name]:,} {name}" for name in _UNANSWERED if statuses[name]]:
                yield "unanswered", f"{arm}: replies counted as wrong{in_all}: {', '.join(odd)}."
            for reason_and_number in skipped.items():
                leaving[reason_and_number].append(arm)
        for (reason, number), arms in leaving.items():
            who = f"{', '.join(arms)} {'leaves' if len(arms) == 1 else 'leave'}"
            yield "left_out", f"{who} out {count(number, 'patient')}: {reason}."
        cohort = self._manifest.cohort
        codes = dict.fromkeys(cohort.details.get("public_notes", ()), "cohort_note")
        codes |= dict.fromkeys(cohort.details.get("caveats", ()), "cohort_caveat")
        yield from ((codes.get(note, "note"), note) for note in cohort.notes)
