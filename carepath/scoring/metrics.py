"""One arm's metrics: overall, by phase and by stratum."""

import numpy as np

from carepath import stats
from carepath.scoring.grid import RIGHT, Grid, Measure, estimate
from carepath.scoring.values import Interval, Rate, Record, absent, interned


class Trials(Record):
    """`k` is each trial's number right. `pass_k` is the chance of being right in all of k."""

    k: list[int]
    pass_k: dict[str, Interval]
    flip_rate: Interval


class Metric(Rate):
    """A rate, with how it varies between `trials` where there are several."""

    trials: Trials | None = absent()


class PhaseRates(Record):
    task_accuracy: Rate
    all_right: Rate


def overall(grid: Grid, arm: str) -> dict[str, Metric]:
    return {
        name: Metric(**dict(_rate(grid, arm, measure)), trials=_over_trials(grid, arm, measure))
        for name, measure in grid.measures().items()
    }


def by_phase(grid: Grid, arm: str) -> dict[str, PhaseRates]:
    return {
        phase: interned(
            PhaseRates(
                task_accuracy=_rate(grid, arm, Measure(rows)),
                all_right=_rate(grid, arm, Measure(rows, whole=True)),
            )
        )
        for phase, rows in grid.phases.items()
    }


def by_stratum(grid: Grid, arm: str) -> dict[str, dict[str, dict[str, Rate]]]:
    return {
        key: {
            value: {name: _rate(grid, arm, m) for name, m in grid.measures(patients).items()}
            for value, patients in sorted(values.items())
        }
        for key, values in grid.strata.items()
    }


def _rate(grid: Grid, arm: str, measure: Measure) -> Rate:
    return grid.rate(grid.played(measure, arm), grid.codes(arm))


def _over_trials(grid: Grid, arm: str, measure: Measure) -> Trials | None:
    if (trials := grid.trials) == 1:
        return None
    measure = grid.played(measure, arm)
    right = np.array([grid.items(measure, grid.codes(arm, t)) == RIGHT for t in range(trials)])
    successes, clusters, possible = right.sum(axis=0), grid.clusters(measure), range(trials + 1)
    passes = {k: [stats.pass_k(n, trials, k) for n in possible] for k in possible[1:]}
    flips = [stats.flip_share(n, trials) for n in possible]
    return Trials(
        k=right.sum(axis=1).tolist(),
        pass_k={str(k): estimate(np.take(v, successes), clusters) for k, v in passes.items()},
        flip_rate=estimate(np.take(flips, successes), clusters),
    )
