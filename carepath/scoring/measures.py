"""What runs can be ranked by: the rates, and two means that are no count of right answers."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from carepath import stats
from carepath.cohort.episode import Task
from carepath.cohort.gold import gold_of, texts_of
from carepath.scoring.contrasts import rate_contrast, unsettled
from carepath.scoring.estimates import Values, paired_test, per_cluster
from carepath.scoring.metrics import METRICS, Measure
from carepath.scoring.outcomes import CONSTANT, Outcomes, Play, columns
from carepath.scoring.rubric.scores import counts_of, mean_of, reach_of
from carepath.stats.values import Contrast, Mean, Rate

ALL_RIGHT, BALANCED, RUBRIC_SCORE = "all_right", "balanced_accuracy", "rubric_score"
_RATES = {**METRICS, ALL_RIGHT: Outcomes.per_patient}


class Measured(Protocol):
    """One arm in one metric."""

    @property
    def score(self) -> Mean: ...

    def against(self, other: Any) -> Contrast:
        """Another in the same metric, on the same patients. The contrast is yet to be settled."""


def measured(arm: Outcomes, metric: str, part: Measure = lambda rows: rows) -> Measured:
    """`part` picks some of the tasks, such as those of a phase or a stratum."""
    if metric == BALANCED:
        return _Balanced(part(arm).where(lambda rows: rows.constant["class"]))
    if metric == RUBRIC_SCORE:
        return _Graded(part(arm).having(graded))
    return _Counted(arm, metric, lambda rows: _RATES[metric](part(rows)))


@dataclass(frozen=True)
class _Counted:
    arm: Outcomes
    metric: str
    measure: Measure

    @cached_property
    def score(self) -> Rate:
        return self.measure(self.arm).rate()

    def against(self, other: Self) -> Contrast:
        return rate_contrast(self.arm, other.arm, self.metric, self.measure)


def answer_class(task: Task, answer: Any) -> tuple[str, ...]:
    """An answer by its text, which means the same under whichever letter a patient had it."""
    if not task.fields:
        return tuple(texts_of(task, answer))
    fields = sorted((name, field) for name, field in task.fields.items() if field.decides)
    return tuple(f"{name}: {texts_of(field, answer.get(name))}" for name, field in fields)


@columns("class")
def classes(play: Play) -> Iterator[tuple[int] | None]:
    """Numbered from 1. A gold is the same in every arm, so only the constant's rows hold it."""
    for task in play.episode.tasks if play.arm == CONSTANT else ():
        gold = None if task.rubric else str((task.group, answer_class(task, gold_of(task))))
        yield None if gold is None else (play.table.names["class"][gold] + 1,)


def balanced_accuracy(arm: Outcomes) -> Mean | None:
    """The mean of the recalls of a task group's gold answers, averaged over the groups."""
    score = measured(arm, BALANCED).score
    return None if score.value is None else score


def balanced(
    groups: Values, classes: Values, clusters: Values, right: Values, constant: Values
) -> Mean:
    """Any fixed class scores 1 over their number. The `constant`, if a letter, can score more."""
    weights = _weights(groups, classes)
    *sums, _ = per_cluster(clusters, right * weights, weights)
    kinds = np.bincount(groups[np.unique(classes, True)[1]])
    letter = np.bincount(groups, constant * weights)[kinds > 0]
    baseline = np.maximum(1 / kinds[kinds > 0], letter).mean()
    return Mean(**dict(stats.clustered_interval(*sums)), baseline=baseline)


def _weights(groups: Values, classes: Values) -> Values:
    """Each group weighs 1, which its classes share equally."""
    _, first, which, sizes = np.unique(classes, True, True, True)
    return np.asarray(1 / (sizes[which] * np.bincount(groups[first])[groups]))


@dataclass(frozen=True)
class _Balanced:
    rows: Outcomes

    @cached_property
    def score(self) -> Mean:
        if not (rows := self.rows):
            return Mean(value=None, low=None, high=None, baseline=None)
        constant = rows.constant
        return balanced(
            rows["group"], constant["class"], rows["cluster"], rows["right"], constant["right"]
        )

    def against(self, other: Self) -> Contrast:
        new, old = self.rows.paired(other.rows)
        weights = _weights(new["group"], new.constant["class"])
        changes = new["right"].astype(int) - old["right"]
        moves = (changes > 0) * weights, (changes < 0) * weights, weights
        gained, lost, total, _ = per_cluster(new["cluster"], *moves)
        return _contrast(stats.PairedTest.of_clusters(gained, lost, total), new, old, BALANCED)


@columns("points", "possible")
def graded(play: Play) -> Iterator[tuple[float, ...] | None]:
    """By the deciding judge."""
    for each in play.results if play.arm != CONSTANT else ():
        given = next(iter(each.verdicts.values()), {})
        judged = ((c, given[c.id].verdict) for c in each.task.rubric if given)
        yield counts_of(judged)[:2] if each.task.rubric else None


def rubric_score(arm: Outcomes) -> Mean | None:
    """The mean share of a rubric's points, over patients and phases. It waits for every verdict."""
    score = measured(arm, RUBRIC_SCORE).score
    return None if score.value is None else score


@dataclass(frozen=True)
class _Graded:
    rows: Outcomes

    @cached_property
    def score(self) -> Mean:
        shares, clusters = _units(self.rows if self.rows.complete else self.rows.take(_NONE))
        scored = ~np.isnan(shares)
        return Mean(**dict(mean_of(shares[scored], clusters[scored])), baseline=None)

    def against(self, other: Self) -> Contrast:
        pair = self.rows.paired(other.rows)
        (new, clusters), (old, _) = map(_units, pair)
        gaps, clusters = (each[~np.isnan(new - old)] for each in (new - old, clusters))
        return _contrast(paired_test(gaps, clusters, reach=reach_of(gaps)), *pair, RUBRIC_SCORE)


_NONE = np.zeros(0, np.intp)


def _units(rows: Outcomes) -> tuple[Values, Values]:
    """The score and cluster of each patient's phase in each trial. With no points to earn, NaN."""
    unit = rows["play"].astype(np.intp) * len(rows.table.names["phase"]) + rows["phase"]
    _, first, unit = np.unique(unit, True, True)
    points, possible = (np.bincount(unit, rows[name]) for name in graded.names)
    return points / np.where(possible > 0, possible, np.nan), rows["cluster"][first]


def _contrast(test: stats.PairedTest | None, new: Outcomes, old: Outcomes, metric: str) -> Contrast:
    missing = not (new.complete and old.complete)
    return unsettled(Contrast, test, missing=missing, arm=new.arm, against=old.arm, metric=metric)
