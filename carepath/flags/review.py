"""A cohort under its decisions: what is dropped from it, and which flags are still open."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Self

from carepath._util.hashing import digest
from carepath._util.version import __version__
from carepath._util.wording import count, some
from carepath.cohort.cohort import Cohort
from carepath.cohort.episode import Episode
from carepath.cohort.paths import source_of
from carepath.cohort.source import CohortSource
from carepath.errors import InputError, disk_is_full
from carepath.flags import scans
from carepath.flags.decisions import Decisions, key_of, read_lines, without
from carepath.flags.flag import Flag, episode_key
from imaging import Description, ImagingError, Presentation, Renderer

FILE = "flags.csv"

Keyed = tuple[Flag, str]
"""A flag with its key."""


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
    dev: Cohort | None = None
    examples: set[str] = field(default_factory=set)
    """The patients of `dev` who are shown as worked examples."""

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
    def open(self) -> list[Keyed]:
        """The undecided flags, most likely first. Of worked examples, only those on scans."""
        from carepath.flags.texts import text_flags  # whose patterns take a while to compile

        on_texts = (self._undecided(*each) for each in text_flags(self.cohort, *self._headers))
        found = [*self._on_scans, *(each for own in on_texts for each in own)]
        return sorted(found, key=lambda each: -each[0].weight)

    @property
    def calendar(self) -> scans.Calendar:
        return self._headers[1]

    def by_task(self) -> dict[str, dict[str, list[str]]]:
        """What a run stores: each patient's flagged tasks, with their codes and no quotation."""
        found: dict[str, dict[str, list[str]]] = {}
        for flag, _ in self.open:
            for task in flag.tasks if flag.episode in self.cohort else ():
                codes = found.setdefault(flag.episode, {}).setdefault(task, [])
                codes += [flag.code] * (flag.code not in codes)
        return found

    def basis(self) -> str:
        """A hash of all that the flags follow from: records, headers, decisions and rules."""
        whole = sha256()
        for file in sorted(filter(Path.is_file, Path(__file__).parent.iterdir())):
            whole.update(file.read_bytes())
        for name in self.cohort.ids:
            whole.update(self.cohort.packed(name))
        headers = [
            (name, entry, scan.dates, scan.patients)
            for name, own in self._headers[0].items()
            for entry, scan in own.items()
        ]
        decided = [dict(line.cells) for line in self.decisions.lines]
        return digest(__version__, whole.hexdigest(), headers, self.calendar, decided)

    def check(self) -> None:
        """Stop at a lapsed `drop`, and a clinical run at a later scan or another patient's."""
        # No rule raised a row that was typed by hand, so none would raise it again.
        if lapsed := [x for x in self.decisions.outdated if x.decision == "drop" and not x["key"]]:
            raise InputError(
                f"{some((line.origin for line in lapsed), 5)}: the entry to drop no longer holds "
                "the quotation. Empty the `quote` to drop it anyway, or delete the row to show it."
            )
        found = (flag for flag, _ in (self._on_scans if self.cohort.facts.clinical else ()))
        if stops := [flag for flag in found if self._episode(flag.episode).source == "clinical"]:
            lines = [f"  {x.episode}/{x.entry}: {x.code}: {x.why}" for x in stops[:20]]
            lines += [f"  and {len(stops) - 20:,} more."] * (len(stops) > 20)
            raise InputError(
                f"A clinical run stops at {count(len(stops), 'undecided flag')} on scans:\n"
                + "\n".join(lines)
                + "\nCorrect the record, or write the flags with `carepath check ... --flags "
                "FILE`, put keep or drop in each `decision`, and add cohort.flags=FILE. The "
                f"default is {FILE} in the cohort's folder."
            )

    @cached_property
    def _headers(self) -> tuple[dict[str, scans.Scans], scans.Calendar]:
        """By patient. All of `dev` counts, since a shift of dates is told from the whole cohort."""
        found, dated = {}, []
        for cohort in (each for each in (self.cohort, self.dev) if each and each.facts.scans):
            for episode in cohort:
                if own := self._scans(episode):
                    found[episode.id] = own
                    if not isinstance(episode.tasks[0].cutoff, int):
                        dated.append(scans.dated(episode, own))
        return found, scans.Calendar.of(dated)

    @cached_property
    def _on_scans(self) -> list[Keyed]:
        found: list[Keyed] = []
        for name, own in self._headers[0].items():
            if name in self.cohort or name in self.examples:
                episode = self._episode(name)
                named = scans.patient_flags(
                    episode, own, lambda entry: self.renderer.patients(source_of(entry))
                )
                late = scans.date_flags(episode, own, self.calendar)
                found += self._undecided(episode, [*named, *late])
        return found

    def _episode(self, name: str) -> Episode:
        return (self.dev if self.dev and name in self.examples else self.cohort)[name]

    def _undecided(self, episode: Episode, flags: Iterable[Flag]) -> Iterator[Keyed]:
        seen = set()
        for flag in flags:
            key = key_of(flag, episode, self._headers[0].get(episode.id, {}))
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
