"""Whether confidence tells right answers from wrong ones, and means what it says."""

import numpy as np
from numpy.typing import NDArray

from carepath.stats.clusters import Floats
from carepath.stats.rates import clopper_pearson
from carepath.stats.values import Interval

Flags = NDArray[np.bool_]
Numbers = NDArray[np.intp]

UNKNOWN = Interval(value=None, low=None, high=None)
BINS = 10
_RESAMPLES = 1000


def auroc(confidence: Floats, right: Flags, clusters: Numbers) -> Interval:
    """The chance that a right answer is surer than a wrong one, with a tie as half.

    The variance is DeLong's, summed by cluster as in Obuchowski (1997), with one unseen cluster
    that is off by a half. The interval is that of a share with this variance, so it keeps its width
    at 1.
    """
    if right.all() or not right.any():
        return UNKNOWN
    hits, misses = confidence[right], confidence[~right]
    beats, beaten = _above(hits, misses), 1 - _above(misses, hits)
    value = float(beats.mean())
    influence = np.empty(len(right))
    influence[right], influence[~right] = (
        (beats - value) / len(hits),
        (beaten - value) / len(misses),
    )
    fewer = min(len(np.unique(clusters[of])) for of in (right, ~right))
    variance = (np.bincount(clusters, influence) ** 2).sum() + (0.5 / fewer) ** 2
    return clopper_pearson(value, max(fewer, value * (1 - value) / variance))


def bins_of(confidence: Floats) -> Numbers:
    """Of equal width. A value on an edge belongs to the lower bin, as in scikit-learn."""
    return np.linspace(0, 1, BINS + 1)[1:-1].searchsorted(confidence)


def ece(confidence: Floats, right: Flags, clusters: Numbers) -> Interval:
    """The mean distance between a bin's confidence and its share of right answers.

    Noise alone raises it, so its own resamples would all lie too high. It can be off by no more
    than its bins are together, and the interval reaches as far as that does in 95% of resamples of
    the clusters, or as far as the clusters that a sample of this size may have missed.
    """
    own = np.unique(clusters, return_inverse=True)[1]
    sizes = np.bincount(own)
    gaps = np.zeros((len(sizes), BINS))
    np.add.at(gaps, (own, bins_of(confidence)), right - confidence)
    seen, rng = gaps.sum(0) / len(right), np.random.default_rng(0)
    draws = (
        np.bincount(rng.integers(len(sizes), size=len(sizes)), minlength=len(sizes))
        for _ in range(_RESAMPLES)
    )
    errors = [np.abs(times @ gaps / (times @ sizes) - seen).sum() for times in draws]
    value, reach = min(1, np.abs(seen).sum()), max(np.quantile(errors, 0.95), 3 / len(sizes))
    return Interval(value=value, low=max(0, value - reach), high=min(1, value + reach))


def _above(values: Floats, others: Floats) -> Floats:
    """For each value, the share of the others that lie below it."""
    ordered = np.sort(others)
    below = ordered.searchsorted(values) + ordered.searchsorted(values, "right")
    return np.asarray(below / (2 * len(others)))
