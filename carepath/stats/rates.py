"""95% intervals for one rate."""

from collections import Counter
from collections.abc import Iterable

from numpy.typing import ArrayLike
from scipy.special import betaincinv

from carepath.stats.clusters import Moments, cluster_sums
from carepath.stats.values import Interval

_TAIL = 0.025


def exact_interval(k: int, n: int) -> Interval:
    """`k` successes among `n` independent patients, with the Clopper-Pearson interval."""
    if not 0 <= k <= n:
        raise ValueError(f"{k} successes of {n} is impossible")
    if n == 0:
        return Interval(value=None, low=None, high=None)
    return clopper_pearson(float(k / n), n)


def clustered_interval(right: ArrayLike, total: ArrayLike) -> Interval:
    """`sum(right) / sum(total)`, given one pair of sums per cluster; they may be fractional.

    The interval is Clopper-Pearson's at the effective sample size, after Korn and Graubard.
    It stays inside [0, 1], keeps its width at 0% and 100%, and equals `exact_interval` when
    each cluster is one yes-or-no item. It is never narrower than if all items were independent.
    """
    sizes, sums = cluster_sums(total, right)
    if len(sizes) == 0:
        return Interval(value=None, low=None, high=None)
    return _from_moments(Moments.of(sums, sizes))


class RunningRate:
    """`clustered_interval` of fixed items that turn right and wrong, at a constant cost a change.

    An item is given as its cluster. All are wrong at first.
    """

    def __init__(self, items: Iterable[int]) -> None:
        self._sizes, self._right = Counter(items), Counter[int]()
        self._squared_sizes = sum(size**2 for size in self._sizes.values())
        self._squares = self._products = 0
        self.k, self.n = 0, self._sizes.total()

    def change(self, items: Iterable[int], *, right: bool) -> None:
        step = 1 if right else -1
        for cluster in items:
            self._squares += 2 * step * self._right[cluster] + 1
            self._products += step * self._sizes[cluster]
            self._right[cluster] += step
            self.k += step

    def interval(self) -> Interval:
        k, n, sizes = self.k, self.n, self._squared_sizes
        residuals = (n * n * self._squares - 2 * k * n * self._products + k * k * sizes) / n**2
        return _from_moments(Moments(len(self._sizes), n, k, sizes, residuals))


def _from_moments(of: Moments) -> Interval:
    rate = min(max(of.total / of.items, 0.0), 1.0)
    worth = of.effective_size(item_variance=rate * (1 - rate), span=1)
    return clopper_pearson(rate, min(worth, max(of.items, of.clusters)))


def clopper_pearson(rate: float, n: float) -> Interval:
    right, wrong = rate * n, (1 - rate) * n
    low = float(betaincinv(right, wrong + 1, _TAIL)) if right > 0 else 0.0
    high = float(betaincinv(right + 1, wrong, 1 - _TAIL)) if wrong > 0 else 1.0
    return Interval(value=rate, low=low, high=high)
