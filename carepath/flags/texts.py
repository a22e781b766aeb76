"""The flags on a whole cohort's texts."""

from collections.abc import Iterator, Mapping

from carepath.cohort.cohort import Cohort
from carepath.cohort.episode import Episode
from carepath.flags import dates, scans
from carepath.flags.answers import answer_flags
from carepath.flags.flag import Flag
from carepath.flags.shifts import commonest

_NEARLY_ALL = 0.8


def text_flags(
    cohort: Cohort, headers: Mapping[str, scans.Scans], calendar: scans.Calendar
) -> Iterator[tuple[Episode, list[Flag]]]:
    """Shifted dates show only in the whole cohort, so whoever may have any waits for it."""
    waiting: dict[str, tuple[int | None, dates.Mentions, list[Flag]]] = {}
    in_texts = []
    for episode in cohort:
        mentions, answers = dates.mentions_in(episode, None), [*answer_flags(episode)]
        told = dates.dated(episode, mentions)
        own = scans.dated(episode, headers.get(episode.id, {}))
        in_texts += [(0, commonest(told)[0])] * bool(told)
        if own or any(given > day for day, given in told):
            waiting[episode.id] = calendar.shift_of(episode, own), mentions, answers
        else:
            yield episode, [*dates.later_flags(episode, mentions, [0]), *answers]
    shift, alike = commonest(in_texts)
    shift *= alike > 2 and alike >= _NEARLY_ALL * len(cohort)
    for name, (of_scans, mentions, answers) in waiting.items():
        episode = cohort[name]
        if of_scans is not None and isinstance(episode.tasks[0].cutoff, int):
            mentions = dates.mentions_in(episode, of_scans)
        yield episode, [*dates.later_flags(episode, mentions, [shift, of_scans or 0]), *answers]
