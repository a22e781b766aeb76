"""A cohort under its decisions: what is dropped from it, and which flags are still open."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Self

from carepath._util.wording import count, some
from carepath.cohort.cohort import Cohort
from carepath.cohort.episode import Episode
from carepath.cohort.paths import source_of
from carepath.cohort.source import CohortSource
from carepath.errors import InputError, disk_is_full
from carepath.flags import dates, scans
from carepath.flags.answers import answer_flags
from carepath.flags.decisions import Decisions, key_of, read_lines, without
from carepath.flags.flag import STOPS, Flag, episode_key
from carepath.flags.shifts import commonest
from imaging import Description, ImagingError, Presentation, Renderer

FILE = "flags.csv"
_NEARLY_ALL = 0.8


def default_file(source: CohortSource) -> Path | None:
    return source.path and (source.path if source.path.is_dir() else source.path.parent) / FILE


@dataclass
class Review:
    cohort: Cohort
    """Without what was dropped."""
    decisions: Decisions
    renderer: Renderer
    presentation: Presentation
    """The run's own, so that the headers which size the run are not read again."""
    calendar: scans.Calendar = field(default_factory=scans.Calendar)
    """Known once the flags are."""

    @classmethod
    def of(
        cls, cohort: Cohort, source: CohortSource, renderer: Renderer, presentation: Presentation
    ) -> Self:
        default = default_file(source)
        file = source.flags or (default if default and default.is_file() else None)
        decisions = Decisions(read_lines(file, source.encoding) if file else ())
        review = cls(cohort, decisions, renderer, presentation)
        if decisions.lines:
            review._drop()
        return review

    @cached_property
    def open(self) -> list[tuple[Flag, str]]:
        """The undecided flags, most likely first, each with its key."""
        return sorted(self._undecided(), key=lambda each: -each[0].weight)

    def by_task(self) -> dict[str, dict[str, list[str]]]:
        """What a run stores: each patient's flagged tasks, with their codes and no quotation."""
        found: dict[str, dict[str, list[str]]] = {}
        for flag, _ in self.open:
            for task in flag.tasks:
                codes = found.setdefault(flag.episode, {}).setdefault(task, [])
                codes += [flag.code] * (flag.code not in codes)
        return found

    def check(self) -> None:
        """Stop a clinical run that may show a later scan, or another patient's."""
        found = (flag for flag, _ in (self.open if self._may_stop else ()) if flag.code in STOPS)
        if stops := [flag for flag in found if self.cohort[flag.episode].source == "clinical"]:
            lines = [f"  {x.episode}/{x.entry}: {x.code}: {x.why}" for x in stops[:20]]
            lines += [f"  and {len(stops) - 20:,} more."] * (len(stops) > 20)
            raise InputError(
                f"A clinical run stops at {count(len(stops), 'undecided flag')} on scans:\n"
                + "\n".join(lines)
                + "\nCorrect the record, or write the flags with `carepath check ... --flags "
                "FILE`, put keep or drop in each `decision`, and add cohort.flags=FILE. The "
                f"default is {FILE} in the cohort's folder."
            )

    @property
    def _may_stop(self) -> bool:
        return bool(self.cohort.facts.clinical and self.cohort.facts.scans)

    def _undecided(self) -> Iterator[tuple[Flag, str]]:
        """Shifted dates show only in the whole cohort, so whoever may have any waits for it."""
        waiting: dict[str, tuple[scans.Scans, dates.Mentions]] = {}
        in_headers, in_texts = [], []
        for episode in self.cohort:
            own = self._scans(episode)
            mentions, headers = dates.mentions_in(episode, None), scans.dated(episode, own)
            told = dates.dated(episode, mentions)
            in_texts += [(0, commonest(told)[0])] * bool(told)
            if headers or any(given > day for day, given in told):
                waiting[episode.id] = own, mentions
                in_headers += [headers] * (not isinstance(episode.tasks[0].cutoff, int))
            else:
                yield from self._of(episode, own, mentions, 0)
        self.calendar, (shift, alike) = scans.Calendar.of(in_headers), commonest(in_texts)
        shift *= alike > 2 and alike >= _NEARLY_ALL * len(self.cohort)
        for name, (own, mentions) in waiting.items():
            yield from self._of(self.cohort[name], own, mentions, shift)

    def _of(
        self, episode: Episode, own: scans.Scans, mentions: dates.Mentions, of_texts: int
    ) -> Iterator[tuple[Flag, str]]:
        of_scans = self.calendar.shift_of(episode, scans.dated(episode, own))
        if of_scans is not None and isinstance(episode.tasks[0].cutoff, int):
            mentions = dates.mentions_in(episode, of_scans)
        seen = set()
        for flag in chain(
            scans.patient_flags(episode, own, lambda e: self.renderer.patients(source_of(e))),
            scans.date_flags(episode, own, self.calendar),
            dates.later_flags(episode, mentions, [of_texts, of_scans or 0]),
            answer_flags(episode),
        ):
            key = key_of(flag, episode, own)
            if (key, flag.code) not in seen and not self.decisions.keeps(flag, key):
                seen.add((key, flag.code))
                yield flag, key

    def _scans(self, episode: Episode) -> scans.Scans:
        found: dict[str, Description] = {}
        for entry in (entry for entry in episode.timeline if entry.path):
            try:
                scan = self.renderer.describe(source_of(entry, episode.timeline), self.presentation)
            except ImagingError as error:  # sizing the run names every scan that cannot be read
                if disk_is_full(error):
                    raise
            else:
                found |= {entry.id: scan} if scan.dates or scan.patients else {}
        return found

    def _drop(self) -> None:
        whole, findings, gone = self.cohort, self.cohort.findings, Counter[str]()
        self.cohort, bereft = Cohort(findings), list[str]()
        for episode in whole:
            left: Episode | None = episode
            if self.decisions.of(episode.id):
                entries, tasks = self.decisions.dropped(episode, self._scans(episode))
                left = without(episode, entries, tasks) if entries or tasks else episode
                gone.update(entries=len(entries), tasks=len(tasks), patients=left is None)
                needy = (t.id for t in episode.tasks if entries.intersection(t.needs))
                bereft += (f"{episode.id}/{name}" for name in needy if name not in tasks)
            if left:
                self.cohort.add(left)
        if not self.cohort:
            raise InputError("The flags' decisions drop every task. Keep some.")
        if gone.total():
            counts = ", ".join(f"{noun} {number:,}" for noun, number in gone.items() if number)
            findings.notes.append(note := f"Dropped by decisions on flags: {counts}.")
            findings.details["public_notes"] = [*findings.details.get("public_notes", ()), note]
        if bereft:
            findings.warnings.append(
                f"Evidence was dropped that these tasks need: {some(bereft)}. They are still "
                "asked. To drop one too, add a row with its episode, its task and no entry."
            )
        known = set() if findings.partial else set(map(episode_key, whole.ids))
        strays = [line for line in self.decisions.lines if known and line.owner not in known]
        if outdated := [*self.decisions.outdated, *strays]:
            findings.warnings.append(
                f"Not applied, since the patient, entry or task is no longer the one that was "
                f"decided on: {some((line.origin for line in outdated), 5)}. `carepath check ... "
                "--flags FILE` adds a new row for whatever is still in doubt."
            )
