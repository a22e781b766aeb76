"""Rubric scores. A unit is one patient in one phase and trial, over their rubric tasks there."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from pydantic import JsonValue

from carepath._util.ordering import stage_order
from carepath.cohort.episode import PHASE_ROLES, Criterion
from carepath.scoring.contrasts import settle, unsettled
from carepath.scoring.estimates import (
    Names,
    Numbers,
    difference,
    estimate,
    paired_test,
    per_cluster,
    rate,
    rate_of_sums,
    split,
)
from carepath.scoring.results import EpisodeResult
from carepath.scoring.rubric.verdicts import DIMENSIONS, NOT_YET, Verdict, outcome
from carepath.stats.clusters import Floats
from carepath.stats.values import Contrast, Difference, Interval, Rate, Record, Share

ALL = "all"
"""Stands for every dimension together."""
_DIMENSIONS = (*DIMENSIONS, ALL)
_MOST_STRATUM_VALUES = 50


class RubricCell(Record):
    """`unmet_units` counts units, and `errors` and `omissions` count applicable criteria."""

    mean: Interval
    unmet_units: Rate
    errors: Rate
    omissions: Rate
    unjudged: int


PhaseCells = dict[str, dict[str, RubricCell]]
"""By phase and dimension."""


class PhaseScore(Difference):
    """A phase's mean, and its score less the same patient's average over their phases."""

    mean: Share
    units: int


class RubricContrast(Contrast):
    dimension: str
    units: int


class RubricArm(Record):
    """`phases` is by phase and dimension, and `strata` by key and value."""

    unjudged: int
    addressed_judge: int
    dimensions: dict[str, RubricCell]
    phases: dict[str, dict[str, PhaseScore]]
    strata: dict[str, dict[str, PhaseCells]]


class JudgeScores(Record):
    decides: bool
    settings: dict[str, JsonValue]
    arms: dict[str, RubricArm]
    contrasts: list[RubricContrast]


class _Counts(NamedTuple):
    """Columns, with one row for each unit and dimension."""

    met_weight: Floats
    weight: Floats
    applicable: Floats
    errors: Floats
    omissions: Floats
    unjudged: Floats

    def scored(self, metric: str, rows: Numbers) -> Numbers:
        """A unit with an unjudged criterion has no score in that dimension until it is judged.

        One whose criteria are all faults has no points to earn, and so no mean.
        """
        needed = self.weight if metric == "mean" else self.applicable
        return rows.compress((needed[rows] > 0) & (self.unjudged[rows] == 0))

    def shares(self, metric: str, rows: Numbers) -> Floats:
        if metric == "mean":
            return self.met_weight[rows] / self.weight[rows]
        return (self.errors[rows] + self.omissions[rows] > 0).astype(np.float64)


class RubricScores:
    """One judge's verdicts. Add every patient before reading it."""

    def __init__(self, judge: str, arms: Sequence[str]) -> None:
        self._judge = judge
        self._phase_names, self._cluster_names = Names(), Names()
        self._patients = 0
        self._strata: defaultdict[str, defaultdict[str, list[int]]]
        self._strata = defaultdict(lambda: defaultdict(list))
        self._keys = array("i")
        self._rows = {arm: array("d") for arm in arms}

    def add(self, result: EpisodeResult) -> None:
        for trial in sorted({0, *(trial for _, trial in result.tasks)}):
            self._add(result, trial)

    def _add(self, result: EpisodeResult, trial: int) -> None:
        episode = result.episode
        units: defaultdict[tuple[str, str], list[tuple[int, Criterion]]] = defaultdict(list)
        for index, task in enumerate(episode.tasks):
            for criterion in task.rubric:
                units[task.phase, criterion.dimension].append((index, criterion))
                units[task.phase, ALL].append((index, criterion))
        for (phase, dimension), criteria in units.items():
            self._keys.extend((self._patients, self._cluster_names[episode.cluster]))
            self._keys.extend((self._phase_names[phase], _DIMENSIONS.index(dimension)))
            for arm, rows in self._rows.items():
                tasks = result.tasks.get((arm, trial), ())
                judged = (
                    (c, tasks[i].verdicts.get(self._judge, {}).get(c.id, NOT_YET).verdict)
                    for i, c in (criteria if tasks else ())
                )
                rows.extend(counts_of(judged))
        for key, value in episode.strata.items():
            self._strata[key][value].append(self._patients)
        self._patients += 1

    def by_phase(self, arm: str, rows: Numbers | None = None) -> PhaseCells:
        return {phase: self.by_dimension(arm, own) for phase, own in self._by_phase(rows).items()}

    def by_dimension(self, arm: str, rows: Numbers | None = None) -> dict[str, RubricCell]:
        chosen = self._by_dimension(rows)
        return {name: self._cell(arm, chosen[name]) for name in DIMENSIONS if name in chosen}

    def by_stratum(self, arm: str) -> dict[str, dict[str, PhaseCells]]:
        """A key with very many values, such as a date, is no stratum."""
        return {
            key: {
                value: self.by_phase(arm, np.flatnonzero(np.isin(self._columns[0], patients)))
                for value, patients in sorted(values.items(), key=lambda x: stage_order(x[0]))
            }
            for key, values in self._strata.items()
            if len(values) <= _MOST_STRATUM_VALUES
        }

    def against_average(self, arm: str) -> dict[str, dict[str, PhaseScore]]:
        """Each phase's score less the same patient's average over their phases.

        Pairing within patients keeps a phase from looking hard only because hard patients
        reach it. A patient with one scored phase has nothing to compare, and is left out.
        """
        counts, (patient, cluster, *_) = self._counts[arm], self._columns
        found: dict[str, dict[str, PhaseScore]] = {phase: {} for phase in self._by_phase()}
        for dimension, every in self._by_dimension().items():
            rows = counts.scored("mean", every)
            scores, owner = counts.shares("mean", rows), patient[rows]
            phases = np.bincount(owner)[owner]
            gaps = scores - np.bincount(owner, weights=scores)[owner] / phases
            for phase, of_phase in self._by_phase(rows).items():
                here = rows.searchsorted(of_phase)
                paired = here[phases[here] > 1]
                found[phase][dimension] = PhaseScore(
                    **dict(_change(gaps[paired], cluster[rows[paired]])),
                    mean=max(scores[here].mean(), 0),
                    units=len(paired),
                )
        return found

    def contrasts(self) -> list[RubricContrast]:
        """Each arm against the first, unit by unit. One metric's contrasts are one family."""
        against, *arms = self._rows
        found = []
        for metric in ("mean", "unmet_units"):
            family = [
                self._contrast(arm, against, dimension, metric, chosen)
                for arm in arms
                for dimension, chosen in self._by_dimension().items()
                if dimension != ALL
            ]
            found += settle(family)
        return found

    def _contrast(
        self, arm: str, against: str, dimension: str, metric: str, chosen: Numbers
    ) -> RubricContrast:
        new, old = self._counts[arm], self._counts[against]
        rows = new.scored(metric, old.scored(metric, chosen))
        gaps = new.shares(metric, rows) - old.shares(metric, rows)
        missing = bool((new.unjudged + old.unjudged)[chosen].any())
        return unsettled(
            RubricContrast,
            paired_test(gaps, self._columns[1][rows], reach=reach_of(gaps)),
            missing=missing,
            arm=arm,
            against=against,
            dimension=dimension,
            metric=metric,
            units=len(gaps),
        )

    def _cell(self, arm: str, chosen: Numbers) -> RubricCell:
        counts = self._counts[arm]
        rows, weighed = counts.scored("unmet_units", chosen), counts.scored("mean", chosen)
        clusters = self._columns[1][rows]
        *faults, applicable, _ = per_cluster(
            clusters, counts.errors[rows], counts.omissions[rows], counts.applicable[rows]
        )
        errors, omissions = (rate_of_sums(k, applicable, baseline=None) for k in faults)
        return RubricCell(
            mean=mean_of(counts.shares("mean", weighed), self._columns[1][weighed]),
            unmet_units=rate(counts.shares("unmet_units", rows) > 0, clusters, None),
            errors=errors,
            omissions=omissions,
            unjudged=int(counts.unjudged[chosen].sum()),
        )

    @cached_property
    def _columns(self) -> Numbers:
        """Each row's patient, cluster, phase and dimension."""
        return np.array(self._keys, np.intp).reshape(-1, 4).T.copy()

    @cached_property
    def _counts(self) -> dict[str, _Counts]:
        width = len(_Counts._fields)
        return {
            arm: _Counts(*np.array(rows).reshape(-1, width).T) for arm, rows in self._rows.items()
        }

    @cached_property
    def _phases(self) -> list[str]:
        return list(self._phase_names)

    def _by_phase(self, rows: Numbers | None = None) -> dict[str, Numbers]:
        found = self._grouped(rows, self._columns[2], self._phases)
        return {name: found[name] for name in PHASE_ROLES if name in found} | found

    def _by_dimension(self, rows: Numbers | None = None) -> dict[str, Numbers]:
        return self._grouped(rows, self._columns[3], _DIMENSIONS)

    @staticmethod
    def _grouped(rows: Numbers | None, column: Numbers, names: Sequence[str]) -> dict[str, Numbers]:
        """These rows, or all, by the name that `column` gives the number of."""
        rows = np.arange(len(column)) if rows is None else rows
        numbers, group = np.unique(column[rows], return_inverse=True)
        groups = zip(numbers, split(group, len(numbers)), strict=True)
        return {names[number]: rows[places] for number, places in groups}


def mean_of(scores: Floats, clusters: Numbers) -> Interval:
    """Faults can take a unit below 0. As in HealthBench, only the mean is held to 0 or more."""
    lowest = scores.min(initial=0)
    found = estimate((scores - lowest) / (1 - lowest), clusters)
    return Interval(
        **{end: None if at is None else max(lowest + at * (1 - lowest), 0) for end, at in found}
    )


def _change(gaps: Floats, clusters: Numbers) -> Difference:
    return difference(gaps, clusters, reach=reach_of(gaps))


def reach_of(gaps: Floats) -> float:
    return float(np.abs(gaps).max(initial=1))


def counts_of(judged: Iterable[tuple[Criterion, Verdict | None]]) -> tuple[float, ...]:
    weights: defaultdict[Verdict | None, list[float]] = defaultdict(list)
    for criterion, verdict in judged:
        weights[outcome(criterion, verdict)].append(criterion.weight)
    met, errors, omissions = weights["met"], weights["error"], weights["omitted"]
    applicable = met + errors + omissions
    sizes = map(len, (applicable, errors, omissions, weights[None]))
    points = sum(max(weight, 0) for weight in met) + sum(min(weight, 0) for weight in errors)
    return points, sum(max(weight, 0) for weight in applicable), *sizes
