"""Where the care path breaks, among the patients who have a strict result."""

from collections.abc import Iterator

import numpy as np

from carepath import stats
from carepath.scoring.grid import ABSENT, RIGHT, Codes, Flags, Grid, Measure, Numbers, split
from carepath.scoring.values import Points, Rate, Record, Share, interned

_SMALLEST_GROUP = 5


class Composition(Record):
    """`gap` is task accuracy less strict success, and `independent` the strict success that
    independent errors would leave."""

    task_accuracy: Rate
    strict: Rate
    independent: Share
    gap: Points


class FirstFailures(Record):
    """`patients` gives each failing patient's first wrong task."""

    by_phase: dict[str, int]
    patients: dict[str, str]


class PathRates(Record):
    """By phase: the patients right up to its end, and those right if it alone is forgiven."""

    composition: Composition
    still_right: dict[str, Rate]
    forgiven: dict[str, Rate]
    first_failure: FirstFailures


def path(grid: Grid, arm: str) -> PathRates | None:
    strict = grid.played(grid.measures()["strict"], arm)
    if not len(strict.rows):
        return None
    codes = grid.codes(arm)
    phases: list[str] = []
    step = np.full(len(codes), -1)  # each counted row's phase, by its place in `phases`
    for name, rows in grid.phases.items():
        if (grid.strict[rows] & (codes[rows] != ABSENT)).any():
            step[rows] = len(phases)
            phases.append(name)
    own, constant = (_Errors(grid, strict, each, step) for each in (codes, grid.constant))
    still_right = map(_rate, own.still_right(), constant.still_right())
    forgiven = map(_rate, own.forgiven(), constant.forgiven())
    return PathRates(
        composition=_composition(grid, strict, codes),
        still_right=dict(zip(phases, still_right, strict=True)),
        forgiven=dict(zip(phases, forgiven, strict=True)),
        first_failure=_first_failures(grid, strict.rows[codes[strict.rows] != RIGHT], step, phases),
    )


class _Errors:
    """Each patient's first and last phase with an error.

    A phase's rate differs from the one before by a few patients, and only they are visited, so
    phases that differ by patient cost no more than shared ones.
    """

    def __init__(self, grid: Grid, strict: Measure, codes: Codes, step: Numbers) -> None:
        self._steps, self._clusters = int(step.max()) + 1, grid.clusters(strict)
        starts = np.unique(grid.column("patient")[strict.rows], return_index=True)[1]
        wrong, step = codes[strict.rows] != RIGHT, step[strict.rows]
        self._first = np.minimum.reduceat(np.where(wrong, step, self._steps), starts)
        self._last = np.maximum.reduceat(np.where(wrong, step, -1), starts)

    def still_right(self) -> Iterator[stats.RunningRate]:
        rate = stats.RunningRate(self._clusters.tolist())
        rate.change(self._clusters.tolist(), right=True)
        for patients in split(self._first, self._steps):
            rate.change(self._clusters[patients].tolist(), right=False)
            yield rate

    def forgiven(self) -> Iterator[stats.RunningRate]:
        rate = stats.RunningRate(self._clusters.tolist())
        rate.change(self._clusters[self._last < 0].tolist(), right=True)
        for patients in split(np.where(self._first == self._last, self._first, -1), self._steps):
            rate.change(self._clusters[patients].tolist(), right=True)
            yield rate
            rate.change(self._clusters[patients].tolist(), right=False)


def _rate(own: stats.RunningRate, constant: stats.RunningRate) -> Rate:
    baseline = constant.k / constant.n
    return interned(Rate(k=own.k, n=own.n, baseline=baseline, **vars(own.interval())))


def _composition(grid: Grid, strict: Measure, codes: Codes) -> Composition:
    tasks, patients = grid.rate(Measure(strict.rows), codes), grid.rate(strict, codes)
    return Composition(
        task_accuracy=tasks,
        strict=patients,
        independent=_if_independent(grid, strict.rows, codes[strict.rows] == RIGHT),
        gap=tasks.k / tasks.n - patients.k / patients.n,
    )


def _if_independent(grid: Grid, rows: Numbers, right: Flags) -> float:
    """Strict success if each task were right by a coin with the accuracy of its group.

    A small group's accuracy is little more than the outcome itself, so those pool by phase.
    """
    group, phase = grid.column("group")[rows], grid.column("phase")[rows]
    pooled = np.where(np.bincount(group)[group] >= _SMALLEST_GROUP, group, -1 - phase)
    pool = np.unique(pooled, return_inverse=True)[1]
    chance = (np.bincount(pool, weights=right) / np.bincount(pool))[pool]
    starts = np.unique(grid.column("patient")[rows], return_index=True)[1]
    return float(np.multiply.reduceat(chance, starts).mean())


def _first_failures(grid: Grid, wrong: Numbers, step: Numbers, phases: list[str]) -> FirstFailures:
    patients, first = np.unique(grid.column("patient")[wrong], return_index=True)
    rows, names = wrong[first], list(grid.task_ids)
    places = zip(patients, grid.column("task")[rows], strict=True)
    return FirstFailures(
        by_phase=dict(zip(phases, np.bincount(step[rows], minlength=len(phases)), strict=True)),
        patients={grid.patients[patient]: names[task] for patient, task in places},
    )
