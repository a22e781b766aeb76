"""Paired differences between arms, and what may be concluded from them."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from carepath import stats
from carepath.scoring.estimates import Values, paired_test
from carepath.scoring.metrics import METRICS, Measure
from carepath.scoring.outcomes import FAILED, RIGHT, STATUSES, Outcomes, Table
from carepath.stats import significance
from carepath.stats.values import Conclusion, Contrast, Points, PValue, Share

ALPHA = significance.ALPHA
MARGIN = 0.05
"""Two arms are called equivalent only if the whole interval lies this close to zero."""


class RateContrast(Contrast):
    """`value` is the arm's rate and `reference` the other's, on the `n` items that both have."""

    value: Share | None
    reference: Share | None
    n: int
    patients: int
    left_out: int
    gained: int
    lost: int
    gained_by_status: dict[str, int]
    lost_by_status: dict[str, int]


class GapContrast(Contrast):
    """Of composition gaps, each of which is task accuracy less strict success."""

    value: Points | None
    reference: Points | None
    patients: int


C = TypeVar("C", bound=Contrast)
R = TypeVar("R", bound=RateContrast)


def contrasts(table: Table) -> list[RateContrast]:
    """Each arm against the first, in each metric. A metric's contrasts are one family."""
    against, *arms = map(table.arm, table.arms)
    families = [
        settle([rate_contrast(arm, against, *named) for arm in arms]) for named in METRICS.items()
    ]
    return [contrast for of_arm in zip(*families, strict=True) for contrast in of_arm]


def gap_contrasts(table: Table) -> list[GapContrast]:
    """Whether each arm narrows the first arm's composition gap."""
    against, *arms = (METRICS["strict"](table.arm(name)) for name in table.arms)
    return settle([_gap_contrast(*arm.paired(against)) for arm in arms])


def unsettled(kind: type[C], test: stats.PairedTest | None, *, missing: bool, **keys: Any) -> C:
    """A contrast with no interval yet, since that depends on its family: see `settle`."""
    tested = None if missing else test
    keys = dict.fromkeys(("low", "high", "p_adjusted", "confidence")) | keys
    keys = {"delta": test and test.delta, "p": tested and tested.p()} | keys
    verdict = "incomplete" if missing else "inconclusive" if test else "not_applicable"
    contrast = kind(**keys, verdict=verdict)
    contrast._test = tested
    return contrast


def settle(family: Sequence[C]) -> list[C]:
    """These contrasts with their intervals and verdicts, corrected together by Holm's method."""
    tests = [each._test for each in family if each._test]
    ps = [test.p(ALPHA / len(tests)) for test in tests]
    steps = zip(ps, stats.holm(ps), stats.holm_levels(ps), strict=True)
    return [_settled(each, *next(steps)) if each._test else each for each in family]


def verdict_of(low: float, high: float) -> Conclusion:
    if low > 0 or high < 0:
        return "higher" if low > 0 else "lower"
    return "equivalent" if max(-low, high) <= MARGIN else "inconclusive"


def _settled(contrast: C, p: float, adjusted: float, level: float) -> C:
    """The verdict is read from the interval, so that the two cannot disagree."""
    found = contrast._test.at(level)
    verdict = verdict_of(found.low, found.high)
    own = {"p": PValue(p), "p_adjusted": PValue(adjusted), "confidence": Share(1 - level)}
    settled = contrast.model_copy(update=dict(found) | own | {"verdict": verdict})
    settled._test = None
    return settled


def rate_contrast(arm: Outcomes, against: Outcomes, metric: str, measure: Measure) -> RateContrast:
    return contrast_of(RateContrast, arm, against, measure, metric=metric)


def contrast_of(
    kind: type[R], arm: Outcomes, against: Outcomes, measure: Measure, **keys: Any
) -> R:
    """Trials pair up by their number, and all of a patient's trials are one cluster."""
    pair = measure(arm).paired(measure(against))
    new, old = map(_statuses, pair)
    changes = (new == RIGHT).astype(int) - (old == RIGHT)
    gained, lost = old[changes > 0], new[changes < 0]
    patients = len(np.unique(pair[0]["patient"]))
    return _tested(
        *(kind, *pair, paired_test(changes, pair[0].leads["cluster"])),
        **keys,
        value=np.mean(new == RIGHT) if patients else None,
        reference=np.mean(old == RIGHT) if patients else None,
        n=len(new),
        patients=patients,
        left_out=len(np.unique(measure(arm.table.constant)["patient"])) - patients,
        gained=len(gained),
        lost=len(lost),
        gained_by_status=_by_status(gained),
        lost_by_status=_by_status(lost),
    )


def _gap_contrast(arm: Outcomes, against: Outcomes) -> GapContrast:
    """The gap is a mean over patients, if each one's right tasks count against the mean number."""
    tasks, trials = arm.counted(np.ones(len(arm)), np.add), arm.table.trials
    usual = tasks.mean() if arm else 1

    def gaps(rows: Outcomes) -> Values:
        right = rows.counted(rows["right"].astype(int), np.add)
        return np.asarray((right / usual - (right == tasks)).reshape(-1, trials).mean(axis=1))

    new, old = gaps(arm), gaps(against)
    reach = tasks.max(initial=1) / usual  # no patient's gap can move by more
    test = paired_test(np.round(new - old, 12), arm.leads["cluster"][::trials], reach=reach)
    return _tested(
        *(GapContrast, arm, against, test),
        metric="composition_gap",
        value=new.mean() if arm else None,
        reference=old.mean() if arm else None,
        patients=len(new),
    )


def _tested(
    kind: type[C], new: Outcomes, old: Outcomes, test: stats.PairedTest | None, **keys: Any
) -> C:
    """Equal requests share replies, which shows no equivalence."""
    missing = any(FAILED in rows["status"] for rows in (new, old))
    idle = new.table is old.table and new.table.changes_nothing(new.arm, old.arm)
    if test and idle and not missing:
        keys["delta"] = test.delta
        test = None
    return unsettled(kind, test, missing=missing, arm=new.arm, against=old.arm, **keys)


def _statuses(rows: Outcomes) -> Values:
    """A patient who is not wholly right has the status of their first wrong task."""
    status = np.append(rows["status"], RIGHT)
    wrong = np.where(rows["right"], len(rows), np.arange(len(rows)))
    return np.asarray(status[rows.counted(wrong, np.minimum)])


def _by_status(wrong: Values) -> dict[str, int]:
    counts = np.bincount(wrong, minlength=len(STATUSES)).tolist()
    return dict(zip(STATUSES, counts, strict=True))
