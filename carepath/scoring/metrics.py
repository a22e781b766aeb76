"""One arm's metrics: overall, by phase and by stratum."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np

from carepath import stats
from carepath.scoring.estimates import estimate
from carepath.scoring.outcomes import Outcomes
from carepath.stats.values import Interval, Rate, Record, absent, interned

Measure = Callable[[Outcomes], Outcomes]
"""Picks the rows that a metric counts, and says whether it counts them by patient."""

METRICS: Mapping[str, Measure] = {
    "strict": lambda arm: arm.where("strict").per_patient(),
    "all_diagnosis": lambda arm: arm.where("diagnosis").per_patient(),
    "all_treatment": lambda arm: arm.where("treatment").per_patient(),
    "task_accuracy": lambda arm: arm,
    "diagnosis_accuracy": lambda arm: arm.where("diagnosis"),
    "treatment_accuracy": lambda arm: arm.where("treatment"),
}


class Trials(Record):
    """`k` is each trial's number right. `pass_k` is the chance of being right in all of k."""

    k: list[int]
    pass_k: dict[str, Interval]
    flip_rate: Interval


class Metric(Rate):
    """A rate over all trials, with how it varies between `trials` where there are several."""

    trials: Trials | None = absent()


class PhaseRates(Record):
    task_accuracy: Rate
    all_right: Rate


def overall(arm: Outcomes) -> dict[str, Metric]:
    return {name: metric_of(measure(arm)) for name, measure in METRICS.items()}


def leading(metrics: Iterable[Mapping[str, Metric]]) -> list[str]:
    """Task accuracy, after the most demanding metric per patient that there is a count for."""
    counted = {name for each in metrics for name, metric in each.items() if metric.n}
    per_patient = [name for name in ("strict", "all_diagnosis", "all_treatment") if name in counted]
    return [*per_patient[:1], "task_accuracy"]


def metric_of(rows: Outcomes) -> Metric:
    return Metric(**dict(rows.rate()), trials=_trials(rows))


def by_phase(arm: Outcomes) -> dict[str, PhaseRates]:
    return {
        phase: interned(PhaseRates(task_accuracy=rows.rate(), all_right=rows.per_patient().rate()))
        for phase, rows in arm.by("phase")
    }


def by_stratum(arm: Outcomes) -> dict[str, dict[str, dict[str, Rate]]]:
    return {
        key: {
            value: {name: measure(rows).rate() for name, measure in METRICS.items()}
            for value, rows in arm.by_stratum(key)
        }
        for key in arm.table.strata
    }


def _trials(rows: Outcomes) -> Trials | None:
    """A result that is missing in some trials would pass for an answer that flips."""
    if (trials := rows.table.trials) == 1 or not rows.complete:
        return None
    right, leads = rows.counted(rows["right"]), rows.leads
    _, first, item, seen = np.unique(leads["item"], True, True, True)
    successes = np.bincount(item[right], minlength=len(first))[seen == trials]
    clusters, possible = leads["cluster"][first[seen == trials]], range(trials + 1)
    passes = {k: [stats.pass_k(n, trials, k) for n in possible] for k in possible[1:]}
    flips = [stats.flip_share(n, trials) for n in possible]
    return Trials(
        k=np.bincount(leads["trial"][right], minlength=trials).tolist(),
        pass_k={str(k): estimate(np.take(v, successes), clusters) for k, v in passes.items()},
        flip_rate=estimate(np.take(flips, successes), clusters),
    )
