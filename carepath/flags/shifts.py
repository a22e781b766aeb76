"""Telling dates that were shifted to hide who a patient is from dates that are wrong."""

from collections import Counter
from collections.abc import Collection, Iterable

Dated = tuple[int, int]
"""The day of an entry on the timeline, and the day that its own header or text gives."""


def commonest(dated: Iterable[Dated]) -> tuple[int, int]:
    """The commonest shift, or of several the earliest entry's, and how many have it."""
    return next(iter(Counter(own - day for day, own in sorted(dated)).most_common(1)), (0, 0))


def own_shift(dated: Collection[Dated]) -> int | None:
    """One patient's. It takes two days to show one, since a single wrong date looks the same."""
    shift, days = commonest(set(dated))
    return shift if days > 1 and 2 * days >= len(set(dated)) else None
