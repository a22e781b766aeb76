"""What the finding on images rests on: the controls' contrasts, and the prompts' token counts."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from carepath.cohort.scan_tasks import scans_shown
from carepath.scoring.accumulator import Accumulator
from carepath.scoring.causes import own_calls
from carepath.scoring.fair_pairs import ON_SCAN, PICTURED, fair_contrasts, what_was_sent
from carepath.scoring.flagged import Stored, flags_of
from carepath.scoring.habits import BLIND_ARMS, parts_of
from carepath.scoring.outcomes import Table
from carepath.scoring.probes import ProbeCounter
from carepath.scoring.results import EpisodeResult, Results
from carepath.scoring.sight import CONTROLS, Tests
from carepath.scoring.sources import RunTable
from carepath.store.records import Call

_FEWEST_TOKENS = 4  # for a picture. One that is dropped may leave a separator behind.


class ImageTests(Accumulator):
    NEEDS = (RunTable, ProbeCounter)

    def __init__(self, results: Results, table: RunTable, probes: ProbeCounter) -> None:
        self._store, self.table, self.probes = results.store, table, probes
        table.include(what_was_sent)
        self.seeing, self.controls = _image_controls(parts_of(results))
        blind = (a for name in BLIND_ARMS for a, c in self.controls.items() if c == name)
        self.blind = next(blind, None)
        self._arrivals = Counter[bool]()
        self._counts: set[int] = set()

    def add(self, result: EpisodeResult) -> None:
        if self.blind and (arrived := self._arrived(result, self.blind)) is not None:
            self._arrivals[arrived] += 1
            if len(self._counts) < 2:
                self._counts.update(call.reply.usage.input for call in own_calls(result).values())

    @property
    def arrived(self) -> bool | None:
        """Counts that never vary are placeholders."""
        return self._arrivals[True] > self._arrivals[False] if len(self._counts) > 1 else None

    def settled(self) -> Tests:
        return tests_of(self.table, self.seeing, self.controls, flags_of(self.table.run))

    def _arrived(self, result: EpisodeResult, blind: str) -> bool | None:
        """At the first task with a scan, before the two arms' histories can differ."""
        played = (result.tasks.get((arm, 0), ()) for arm in (self.seeing, blind))
        for seen, unseen in zip(*played, strict=False):
            if scans_shown(result.episode, seen.task):
                if not (seen.reply and unseen.reply and seen.calls and unseen.calls):
                    return None
                return self._raised(*(result.calls[each.calls[-1]] for each in (seen, unseen)))
        return None

    def _raised(self, seen: Call, unseen: Call) -> bool | None:
        """Labels go with their pictures, and may count for as much as a token a byte."""
        more, fewer = seen.reply.usage.input, unseen.reply.usage.input
        if not (more and fewer):
            return None
        (media, text), (_, blind_text) = self._size(seen), self._size(unseen)
        spare = more - fewer - _FEWEST_TOKENS * media
        return None if not media or 0 <= spare < text - blind_text else spare >= 0

    def _size(self, call: Call) -> tuple[int, int]:
        """Its media, and the bytes of its text."""
        parts = [part for each in self._store.messages(call.messages) for part in each["parts"]]
        texts = [part.encode(errors="replace") for part in parts if isinstance(part, str)]
        return len(parts) - len(texts), sum(map(len, texts))


def tests_of(
    table: Table, seeing: str, controls: dict[str, str], flags: Stored | None = None
) -> Tests:
    """Given each control arm's control. Each set of tasks is a family, as each metric is."""
    sets = [ON_SCAN]
    if len(table.constant.where("pictured")) > len(table.constant.where("on_scan")):
        sets.append(PICTURED)
    return [
        (CONTROLS[controls[c.arm]], c)
        for tasks in sets
        for c in fair_contrasts(controls, table.arm(seeing), replace(tasks, flags=flags or {}))
        if c.n or c.unanswered or c.unchanged or c.given_away
    ]


def _image_controls(arms: Mapping[str, frozenset[str]]) -> tuple[str, dict[str, str]]:
    """The first arm with the patient's own scans, and the arms that add one control to it."""
    for seeing, own in arms.items():
        added = {arm: parts - own for arm, parts in arms.items() if parts > own}
        found = {arm: name for arm in added for name in CONTROLS if added[arm] == {name}}
        if found and own.isdisjoint(CONTROLS):
            return seeing, found
    return next(iter(arms)), {}
