"""The visible record as an agent's tools see it.

Entries go by their number in this view, so a later entry has no name by which to ask for it, and
the episode's own ids are never sent.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, get_args

from carepath._util.tokens import estimate_tokens
from carepath._util.wording import count
from carepath.answers.text import narrow
from carepath.arms.context.base import ContextArm, best_first
from carepath.arms.context.lexical import bm25
from carepath.arms.context.passages import Passage, Selection, current, excerpt, passages_of
from carepath.arms.layout import entry_text, heading_of, scan_parts
from carepath.arms.turn import Turn
from carepath.cutoff import Entry, Scan
from carepath.request import Part
from imaging import ImagingError, Presentation
from imaging.records import Plane, spread

SEARCH_RESULTS = 8
_LISTED_ALIKE = 10


@dataclass(frozen=True)
class Result:
    parts: tuple[Part, ...]
    evidence: tuple[str, ...] = ()
    has_references: bool = False


class Misuse(Exception):
    """A call that cannot be served. The message goes to the model, which may try again."""


class Chart:
    """Serves one task, and keeps count of what it has shown. No text is over the budget."""

    def __init__(self, turn: Turn, arm: ContextArm) -> None:
        self._references = partial(arm.references, turn=turn)
        self.tokens = 0
        self.binds = False
        self._entries = current(turn.entries)
        self._numbers = {entry.id: number for number, entry in enumerate(self._entries, 1)}
        self._passages = passages_of(self._entries, arm.passage_tokens)
        self._presentation = turn.presentation
        self._pictures_left = turn.max_pictures
        self._budget = arm.record_tokens
        self._seen: dict[str, set[int]] = {}

    async def index(self) -> str:
        """Every entry if they fit; else scans, then the newest few under each heading."""
        if not self._entries:
            return "The record is empty."
        lines = {entry.id: await self._heading(entry) for entry in self._entries}
        costs = {name: estimate_tokens(line) + 1 for name, line in lines.items()}
        crowded = sum(costs.values()) > self._budget
        listed, left = set(), self._budget
        for entry in _foremost(self._entries) if crowded else self._entries:
            if costs[entry.id] <= left:
                listed.add(entry.id)
                left -= costs[entry.id]
        self.tokens += self._budget - left
        index = ["Index of the record:", *(line for name, line in lines.items() if name in listed)]
        if unlisted := len(lines) - len(listed):
            index.append(f"Not listed, but open to search and read: {unlisted} more.")
        return "\n".join(index)

    async def serve(self, name: str, arguments: Mapping[str, Any]) -> Result:
        tools = {"search": self._search, "read": self._read, "view": self._view}
        try:
            if name not in tools:
                raise Misuse(f"There is no such tool. Use {', '.join(tools)}.")
            result = await tools[name](arguments)
        except Misuse as misuse:
            return Result((str(misuse),))
        self.tokens += sum(estimate_tokens(part) for part in result.parts if isinstance(part, str))
        return result

    def partial(self) -> list[str]:
        """The ids of the entries that were opened, but not all of their text or their scan."""
        parts = {p.entry.id: p.parts * bool(p.body) + bool(p.entry.scan) for p in self._passages}
        return [name for name, seen in self._seen.items() if len(seen) < parts[name]]

    async def _search(self, arguments: Mapping[str, Any]) -> Result:
        query = arguments.get("query")
        if not isinstance(query, str) or not query.strip():
            raise Misuse("Give the words to search for.")
        scores = bm25(query, [passage.text for passage in self._passages])
        matches = min(SEARCH_RESULTS, sum(score > 0 for score in scores))
        selection = Selection(self._budget)
        best = [p for p in best_first(self._passages, scores)[:matches] if selection.take(p)]
        found = await self._show(best) if best else Result(())
        references = [entry_text(entry) for entry in await self._references([query])]
        parts = (*found.parts, *references) or ("Nothing matches.",)
        return Result(parts, found.evidence, has_references=bool(references))

    async def _read(self, arguments: Mapping[str, Any]) -> Result:
        entry = self._entry(arguments)
        pages: list[list[Passage]] = [[]]
        selection = Selection(self._budget)
        for passage in (passage for passage in self._passages if passage.entry is entry):
            if not selection.take(passage) and pages[-1]:
                pages.append([])
                selection = Selection(self._budget)
                selection.take(passage)
            pages[-1].append(passage)
        page = next(iter(_numbers(arguments.get("page"))), 1)
        if not 1 <= page <= len(pages):
            raise Misuse(f"That entry has {count(len(pages), 'page')}.")
        result = await self._show(pages[page - 1])
        if len(pages) == 1:
            return result
        return replace(result, parts=(f"{result.parts[0]}\n(page {page} of {len(pages)})",))

    async def _view(self, arguments: Mapping[str, Any]) -> Result:
        entry = self._entry(arguments)
        if entry.scan is None:
            raise Misuse("That entry has no images.")
        plane: Any = str(arguments.get("plane") or self._presentation.plane).strip().lower()
        if plane not in ("acquired", *get_args(Plane)):
            raise Misuse(f"The planes are {', '.join(get_args(Plane))}.")
        presentation = replace(self._presentation, plane=plane)
        try:
            depth = await entry.scan.depth(presentation)
        except ImagingError:  # its message names files
            raise Misuse("That scan cannot be shown in that plane.") from None
        asked = list(dict.fromkeys(_numbers(arguments.get("slices"))))
        if not all(1 <= number <= depth for number in asked):
            raise Misuse(f"In that plane the slices are 1 to {depth}.")
        if len(asked) > presentation.slices:
            raise Misuse(f"Ask for at most {count(presentation.slices, 'slice')} at a time.")
        if asked:
            presentation = replace(presentation, indices=tuple(number - 1 for number in asked))
        which = f"slices {', '.join(map(str, asked))}" if asked else "an overview"
        where = "" if plane == "acquired" else f", {plane}"
        title = f"{self._title(entry)}: {which} of {count(depth, 'slice')}{where}"
        return await self._draw(entry.id, entry.scan, presentation, title)

    async def _draw(self, name: str, scan: Scan, presentation: Presentation, title: str) -> Result:
        if self._pictures_left == 0:
            self.binds = True
            raise Misuse("No more pictures can be shown for this question.")
        pictures = await scan.pictures(presentation)
        if self._pictures_left is not None:
            if len(pictures) > self._pictures_left:
                self.binds = True
                title += f" (the picture limit leaves {self._pictures_left} of {len(pictures)})"
                pictures = tuple(pictures[i] for i in spread(self._pictures_left, len(pictures)))
            self._pictures_left -= len(pictures)
        self._seen.setdefault(name, set()).add(-1)
        return Result((title, *scan_parts(pictures, presentation)), (name,))

    def _entry(self, arguments: Mapping[str, Any]) -> Entry:
        asked = narrow(str(arguments.get("entry"))).strip().lstrip("#")
        if re.fullmatch(r"[0-9]{1,9}(\.0)?", asked) and 1 <= float(asked) <= len(self._entries):
            return self._entries[int(float(asked)) - 1]
        raise Misuse("There is no such entry. Give its number from the index or a search.")

    async def _show(self, passages: Sequence[Passage]) -> Result:
        by_entry: dict[str, list[Passage]] = {}
        for passage in passages:
            by_entry.setdefault(passage.entry.id, []).append(passage)
            if passage.body:
                self._seen.setdefault(passage.entry.id, set()).add(passage.number)
        entries = [excerpt(taken) for taken in by_entry.values()]
        texts = [f"{await self._heading(entry)}\n{entry.text or ''}".strip() for entry in entries]
        return Result(("\n\n".join(texts),), tuple(entry.id for entry in entries if entry.text))

    def _title(self, entry: Entry) -> str:
        return f"#{self._numbers[entry.id]} {heading_of(entry)}"

    async def _heading(self, entry: Entry) -> str:
        if entry.scan is None:
            return self._title(entry)
        depth = await entry.scan.depth(self._presentation)
        return f"{self._title(entry)} (images: {count(depth, 'slice')})"


def _foremost(entries: Sequence[Entry]) -> list[Entry]:
    seen: Counter[tuple[str, str | None]] = Counter()
    ranked = []
    for entry in reversed(entries):
        seen[entry.kind, entry.label] += 1
        if entry.scan or seen[entry.kind, entry.label] <= _LISTED_ALIKE:
            ranked.append((0 if entry.scan else seen[entry.kind, entry.label], entry))
    return [entry for _, entry in sorted(ranked, key=lambda pair: pair[0])]


def _numbers(value: Any) -> list[int]:
    """Whole numbers from a number, a list or text. `3-5` is a range."""
    numbers: list[int] = []
    pattern = r"(-?[0-9]{1,9})(?:\.[0-9]+)?(?: ?- ?([0-9]{1,5}))?"
    for first, last in re.findall(pattern, narrow(str(value))[:500]):
        numbers += range(int(first), int(last) + 1) if last and int(first) >= 0 else [int(first)]
    return numbers
