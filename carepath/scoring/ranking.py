"""Which run is better. Every rank, star and verdict between runs comes from a `Contest`.

Nothing here depends on the order in which the runs were given.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Self

from carepath._util.wording import some
from carepath.scoring.contrasts import settle
from carepath.scoring.measures import RUBRIC_SCORE, graded, measured
from carepath.scoring.metrics import Measure, leading
from carepath.scoring.outcomes import Outcomes, Table
from carepath.scoring.results import EpisodeResult, Results
from carepath.scoring.sight import CONTROLS
from carepath.scoring.summary import Summariser, Summary
from carepath.stats.values import Contrast, Mean

BASELINES = ("oracle", "majority", "random", "previous")
"""The back ends that read nothing."""
_UNFINISHED = "Some of its tasks have no result. Resume it, or give its open answers a judge."
_ORACLE = "It is handed the gold."


@dataclass(frozen=True)
class Scored:
    """A run, with every task's outcome."""

    results: Results
    summary: Summary
    table: Table
    cohort: int = 0
    """The same number in runs that have the same patients, in the same order: see `pairing`."""

    @classmethod
    def of(cls, results: Results, each: Callable[[EpisodeResult], object] = id) -> Self:
        """`each` is shown the patients as they are read."""
        summariser = Summariser(results)
        for result in results.episodes():
            summariser.add(result)
            each(result)
        return cls(results, summariser.result(), summariser.table)

    def arm(self, wanted: str) -> str:
        """That arm if the run has it, and otherwise its first."""
        return wanted if wanted in self.results.arms else self.results.arms[0]


def is_control(run: Results, arm: str) -> bool:
    """Whether the arm spoils the scans, or is handed what no model could know."""
    facts = run.manifest.arms[arm]
    return bool(facts.uses or CONTROLS.keys() & facts.parts.keys())


def usual_arm(runs: Collection[Results]) -> str:
    """The arm that most runs have, at best no control, and at best the one that they play first."""
    having = Counter(arm for run in runs for arm in run.arms)
    first = Counter(run.arms[0] for run in runs)
    controls = {arm for run in runs for arm in run.arms if is_control(run, arm)}
    return min(having, key=lambda x: (x in controls, -having[x], -first[x], x != "full", x))


@dataclass(frozen=True)
class Standings:
    """The runs that can be compared, highest first, and a contrast of each with each below it."""

    scores: Mapping[str, Mean]
    contrasts: Mapping[tuple[str, str], Contrast]
    ranks: Mapping[str, int]


class Contest:
    """Some runs in one arm. Those that were played and marked alike are tested, pair by pair."""

    def __init__(self, runs: Mapping[str, Scored], arm: str | None = None) -> None:
        self.runs = runs
        self.arm = arm or usual_arm([run.results for run in runs.values()])
        self.why_not = dict(self._unfit())
        self.tested = self._largest_group([name for name in runs if name not in self.why_not])
        backends = {name: runs[name].results.manifest.model.backend for name in self.tested}
        if set(backends.values()).difference(BASELINES):
            self.why_not |= {name: _ORACLE for name in backends if backends[name] == "oracle"}
        if len(ranked := [name for name in self.tested if name not in self.why_not]) == 1:
            self.why_not[ranked[0]] = "No other run can be ranked with it."
        self._pool = [runs[name] for name in ranked or runs]
        self.trials = min(run.table.trials for run in self._pool)
        self.control = any(is_control(run.results, run.arm(self.arm)) for run in self._pool)

    @cached_property
    def metric(self) -> str:
        """The most demanding. Few open answers meet every criterion, so those go by their score."""
        rows = [self.rows(name) for name in self.tested or self.runs]
        if all(each and len(each.having(graded)) == len(each) for each in rows):
            return RUBRIC_SCORE
        return leading(run.summary.arms[run.arm(self.arm)].metrics for run in self._pool)[0]

    def reason(self, name: str) -> str:
        """Why a run has no rank. It quotes no setting's value, so it may be shared."""
        return self.why_not.get(name, "It has no score in this metric, or no other run has one.")

    def rows(self, name: str) -> Outcomes:
        """A tested run's are those of the trials that all such runs have."""
        run = self.runs[name]
        rows = run.table.arm(run.arm(self.arm))
        return rows.take(rows["trial"] < self.trials) if name in self.tested else rows

    def standings(self, metric: str, part: Measure = lambda rows: rows) -> Standings:
        """On all tasks, or on a `part` of them. The pairs of ranked runs are one family."""
        found = {name: measured(self.rows(name), metric, part) for name in self.tested}
        scores = {name: each.score for name, each in found.items() if each.score.value is not None}
        order = sorted(
            scores, key=lambda name: (-round(scores[name].value or 0, 12), self.tie(name))
        )
        ranked = [name for name in order if name not in self.why_not]
        family = list(combinations(ranked, 2))
        contrasts: dict[tuple[str, str], Contrast] = {}
        for pairs in (family, [pair for pair in combinations(order, 2) if pair not in family]):
            tests = settle([found[high].against(found[low]) for high, low in pairs])
            contrasts |= zip(pairs, tests, strict=True)
        beaten = Counter(
            low if verdict == "higher" else high
            for high, low in family
            if (verdict := contrasts[high, low].verdict) in ("higher", "lower")
        )
        ranks = {name: beaten[name] + 1 for name in ranked} if ranked[1:] else {}
        return Standings({name: scores[name] for name in order}, contrasts, ranks)

    def tie(self, name: str) -> tuple[float, str, str]:
        """What orders runs that score the same. It changes no rank."""
        rows = self.rows(name)
        accuracy = rows["right"].sum() / (len(rows) or 1)
        return -accuracy, self.runs[name].results.manifest.model_name, name

    def _unfit(self) -> Iterable[tuple[str, str]]:
        for name, run in self.runs.items():
            if self.arm not in run.results.arms:
                yield name, f"It did not play the arm {self.arm}. Add that to its arms."
            elif not (rows := run.table.arm(self.arm)):
                yield name, f"The arm {self.arm} applies to none of its patients."
            elif not rows.complete:
                yield name, _UNFINISHED

    def _largest_group(self, names: list[str]) -> list[str]:
        """Where two groups are equally large, nothing says which is meant, so neither is taken."""
        apart = {one: {other: self._apart(one, other) for other in names} for one in names}
        groups: dict[frozenset[str], list[str]] = {}
        for name in names:
            groups.setdefault(frozenset(filter(apart[name].get, names)), []).append(name)
        size = max(map(len, groups.values()), default=0)
        largest = [group for group in groups.values() if len(group) == size]
        chosen = largest[0] if len(largest) == 1 else []
        for name in (name for name in names if name not in chosen):
            keys = sorted({key for other in chosen or names for key in apart[name][other]})
            self.why_not[name] = (
                "It has other patients than the rest. `compare --overlap` uses those in common."
                if "cohort" in keys
                else f"It differs from the rest in {some(keys) or 'its marking'}, and the kinder "
                "marking would win. `carepath score` them alike first."
            )
        return chosen

    def _apart(self, one: str, other: str) -> list[str]:
        """What keeps two runs from being compared."""
        a, b = self.runs[one], self.runs[other]
        if a.cohort != b.cohort:
            return ["cohort"]
        return [
            x.key for x in a.results.manifest.differences(b.results.manifest) if x.changes_marks
        ]
