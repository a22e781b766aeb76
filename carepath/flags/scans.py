"""Scans whose headers tell of a later day, or of another patient."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Self

from carepath._util.wording import count, some
from carepath.cohort.episode import Episode, Evidence
from carepath.cohort.times import moment, write_time
from carepath.flags.flag import Flag, showing
from carepath.flags.shifts import Dated, commonest, own_shift
from imaging import Description
from imaging.records import patient_mark

Scans = Mapping[str, Description]
"""One patient's, by entry."""
_FAR = 30  # days. A report may be filed somewhat later than its scan.


def dated(episode: Episode, scans: Scans) -> list[Dated]:
    days = {entry.id: moment(entry.at)[0] for entry in episode.timeline if entry.id in scans}
    return sorted({(days[name], own) for name, scan in scans.items() for own in _days(scan)})


@dataclass(frozen=True)
class Calendar:
    """How a cohort's headers stand to its timelines."""

    shift: int | None = 0
    """That of most scans. None if each patient has their own."""
    stand_in: int | None = None
    """A day that most headers give, whenever their scans were taken."""

    @classmethod
    def of(cls, patients: Sequence[list[Dated]]) -> Self:
        every = [pair for own in patients for pair in own]
        shift, alike = commonest(every)
        if alike > 1 and 2 * alike > len(every):
            return cls(shift)
        for given, times in Counter(own for _, own in every).most_common(1):
            if 2 * times > len(every) and len({day for day, own in every if own == given}) > 2:
                return cls(0, given)
        shifts = [found for found in map(own_shift, patients) if found is not None]
        firsts = [own[0][1] - own[0][0] for own in patients if own]
        both_ways = min(sum(x > _FAR for x in firsts), sum(x < -_FAR for x in firsts))
        each_their_own = (len(shifts) > 1 and 2 * sum(map(bool, shifts)) > len(shifts)) or (
            both_ways > 1 and 4 * both_ways >= len(firsts)
        )
        return cls(None if each_their_own else 0)

    def shift_of(self, episode: Episode, own: list[Dated]) -> int | None:
        """The days to take from this patient's headers. None if they say nothing."""
        if not (own := [pair for pair in own if pair[1] != self.stand_in]):
            return None
        if self.shift is None or isinstance(episode.tasks[0].cutoff, int):
            return commonest(own)[0]
        if any(given - day == self.shift for day, given in own):
            return self.shift
        return self.shift if (shift := own_shift(own)) is None else shift


def date_flags(episode: Episode, scans: Scans, calendar: Calendar) -> Iterator[Flag]:
    if (shift := calendar.shift_of(episode, dated(episode, scans))) is None:
        return
    for entry in (entry for entry in episode.timeline if entry.id in scans):
        given = max(_days(scans[entry.id]), default=None)
        if given in (None, calendar.stand_in, moment(entry.at)[0]) or given is None:
            continue
        if tasks := [t for t in showing(episode, entry) if given - shift > moment(t.cutoff)[0]]:
            late = count(given - shift - moment(tasks[0].cutoff)[0], "day")
            why = (
                f"The entry is dated {write_time(entry.at)}, but its header lies {late} after the "
                f"cutoff, {write_time(tasks[0].cutoff)}"
                f"{', when set against the other scans' * bool(shift)}."
            )
            quote, names = f"Study date {date.fromordinal(given)}", tuple(t.id for t in tasks)
            yield Flag(episode.id, names, entry.id, "scan_date", quote, why, 0.99)


def patient_flags(
    episode: Episode, scans: Scans, ids_in: Callable[[Evidence], Sequence[str]]
) -> Iterator[Flag]:
    """The patient is the one with the episode's id, else the one whom most studies name."""
    entries = [entry for entry in episode.timeline if entry.id in scans]
    studies = {(mark, entry.at) for entry in entries for mark in scans[entry.id].patients}
    ranked = Counter(mark for mark, _ in studies).most_common()
    if len(ranked) < 2:
        return
    own = patient_mark(episode.id)
    if own not in dict(ranked):
        own = ranked[0][0] if ranked[0][1] > ranked[1][1] else ""
    for entry in entries:
        if marks := set(scans[entry.id].patients) - {own}:
            others = [each.id for each in entries if set(scans[each.id].patients) - marks]
            yield Flag(
                *(episode.id, tuple(task.id for task in showing(episode, entry)), entry.id),
                "two_patients",
                f"Patient ID {', '.join(ids_in(entry))}",
                f"Another patient is named in {some(others, 3) or 'this same entry'}.",
                1 if own else 0.98,
            )


def _days(scan: Description) -> Iterator[int]:
    for text in scan.dates:
        with suppress(ValueError):  # such as the 00000000 of an anonymiser
            yield date.fromisoformat(text).toordinal()
