"""The lowest threshold at which the patients who are kept can be shown to fail rarely enough.

This is Learn-then-Test (Angelopoulos et al. 2021). Each candidate threshold is tested against "more
than `risk` of those kept fail", and the tests share one 5% chance of a false certificate.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betaincc

from carepath.confidence.calibration import Flags, Numbers
from carepath.stats.clusters import Floats
from carepath.stats.significance import ALPHA

STEPS = 10
_MOST_PATIENTS = 1_000_000


class Candidate(NamedTuple):
    threshold: float
    steps: int
    """How many of the STEPS lead to it, as several do where patients tie."""
    worth: float
    """The number of independent patients that those kept are worth."""
    wrong: float
    """The share of them that fail, counted by episodes or by clusters, whichever is worse."""


def thresholds(confidence: Floats, steps: int) -> Floats:
    """Falling: those that keep the surest 1, 2 ... of `steps` equal parts, with all who tie."""
    falling = np.sort(confidence)[::-1]
    return np.asarray(falling[-(-np.arange(1, steps + 1) * len(falling) // steps) - 1])


def candidates(confidence: Floats, failed: Flags, clusters: Numbers) -> Iterator[Candidate]:
    """They are chosen without a look at who failed. No threshold keeps a confidence of 0.

    A cluster's patients and trials are taken to fail together, so they are worth Kish's count.
    Only the share by clusters can be guaranteed: a sample may lack the rare, large clusters that
    hold most episodes. That by episodes must pass too.
    """
    if confidence.any():
        found, steps = np.unique(thresholds(confidence[confidence > 0], STEPS), return_counts=True)
        for threshold, times in zip(found[::-1].tolist(), steps[::-1].tolist(), strict=True):
            kept = confidence >= threshold
            own = np.unique(clusters[kept], return_inverse=True)[1]
            sizes, failures = np.bincount(own), np.bincount(own, failed[kept])
            wrong = max(failures.sum() / sizes.sum(), (failures / sizes).mean())
            yield Candidate(threshold, times, sizes.sum() ** 2 / (sizes @ sizes), wrong)


def certified(found: Sequence[Candidate], risk: float, scale: float = 1) -> float | None:
    """By the fallback procedure of Wiens (2003), from the strictest threshold down.

    Each step has an equal part of the 5%. A test that succeeds hands what it had to the next, and
    so does one with too few patients to succeed. One that fails loses it, but ends nothing: a fixed
    sequence would end at the first, whose few patients prove little.
    """
    best, level = None, 0.0
    for each in found:
        level += ALPHA * each.steps / STEPS
        worth = each.worth * scale
        if _p(worth, each.wrong, risk) <= level:
            best = each.threshold
        elif _p(worth, 0, risk) <= level:
            level = 0.0
    return best


def fewest(risk: float) -> int:
    """How many patients it takes if all are kept and none fails."""
    return math.ceil(math.log(ALPHA) / math.log1p(-risk))


def needed(found: Sequence[Candidate], risk: float, patients: int) -> int | None:
    """About how many patients like these would give a certificate. None if no number would."""
    more = patients
    while found and more < _MOST_PATIENTS:
        more += 1 + more // 50
        if certified(found, risk, more / patients) is not None:
            return more
    return None


def _p(patients: float, wrong: float, risk: float) -> float:
    """The binomial chance of so few failures, where the true share is `risk`."""
    return float(betaincc(patients * wrong + 1, patients * (1 - wrong), risk)) if wrong < 1 else 1.0
