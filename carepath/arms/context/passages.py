"""Entries cut into passages, and chosen passages put back together within a budget."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import takewhile

from carepath._util.tokens import estimate_tokens
from carepath.arms.layout import entry_text
from carepath.cutoff import Entry

GAP = "[...]"
PASSAGE_TOKENS = 160
REMEMBERED_TEXTS = 1 << 15
_PIECE_TOKENS = 16  # the steps by which a passage is cut short
_AS_TEXT = "\0"
_SENTENCE_END = re.compile(r"(?<=\n)|(?<=\. )|(?<=。)")
_WORD = re.compile(r"[A-Za-z0-9]+|\w")

# From the best place for a cut to the worst: after a line, a sentence, a clause, a word, anywhere.
_BREAKS = tuple(
    re.compile(pattern)
    for pattern in (
        r"(?<=\n)(?!\n)",
        r"(?<=[.!?] )|(?<=[。！？])",
        r"(?<=[;,] )|(?<=[；，、])",
        r"(?<=\s)",
        r"",
    )
)


@dataclass(frozen=True, eq=False, slots=True)
class Passage:
    """What a retriever ranks: a short entry, one part of a long one, a scan or a pending test.

    Make one with `Passage(entry, text)`, and change one with `dataclasses.replace`.
    """

    entry: Entry
    text: str
    """What to search. In CarePath's own passages, the entry's kind and label, then `body`."""
    body: str = _AS_TEXT
    """What is shown under the entry's heading. It is `text` unless it is given."""
    number: int = 0
    """Its place among the entry's `parts`, from 0."""
    parts: int = 1

    def __post_init__(self) -> None:
        if self.body is _AS_TEXT:
            object.__setattr__(self, "body", self.text)


def passages_of(entries: Sequence[Entry], size: int) -> list[Passage]:
    """In order of arrival. The notice of a pending test goes once its result is there."""
    return [passage for entry in current(entries) for passage in chunks(entry, size)]


def chunks(entry: Entry, size: int) -> list[Passage]:
    pieces = _pieces(entry.kind, entry.label, entry.text, entry.pending, size)
    return [Passage(entry, *piece, number, len(pieces)) for number, piece in enumerate(pieces)]


def current(entries: Sequence[Entry]) -> list[Entry]:
    arrived = {entry.id for entry in entries if not entry.pending}
    return [entry for entry in entries if not (entry.pending and entry.id in arrived)]


@lru_cache(REMEMBERED_TEXTS)
def _pieces(
    kind: str, label: str | None, text: str | None, pending: bool, size: int
) -> tuple[tuple[str, str], ...]:
    title = kind.capitalize() + (f": {label}" if label else "") + (" (pending)" if pending else "")
    return tuple((f"{title}\n{body}".strip(), body) for body in split(text or "", size))


def split(text: str, size: int) -> list[str]:
    """Parts of at most `size` tokens that join up to the text again."""
    parts = [""]
    for atom in _atoms(text, size, 0):
        if parts[-1] and estimate_tokens(parts[-1] + atom) > size:
            parts.append("")
        parts[-1] += atom
    return parts


def _atoms(text: str, size: int, level: int) -> Iterator[str]:
    if estimate_tokens(text) <= size:
        yield text
    else:
        for piece in _BREAKS[level].split(text):
            yield from _atoms(piece, size, level + 1)


def excerpt(passages: Sequence[Passage]) -> Entry:
    """The entry of these passages, with a mark wherever text is left out."""
    entry, text, expected = passages[0].entry, "", 0
    ordered = sorted(passages, key=lambda passage: passage.number)
    whole = len(passages) == passages[0].parts
    if whole and "".join(passage.body for passage in ordered) == (entry.text or ""):
        return entry
    for before, passage in zip([None, *ordered], ordered, strict=False):
        if passage.number > expected:
            text = f"{text.rstrip()} {GAP} {passage.body.lstrip()}"
        elif before and before.body + passage.body not in (entry.text or ""):
            text = f"{text.rstrip()} {passage.body.lstrip()}"  # a retriever's own, or cut short
        else:
            text += passage.body
        expected = passage.number + 1
    if expected < passages[0].parts:
        text = f"{text.rstrip()} {GAP}"
    return replace(entry, text=re.sub(rf"{re.escape(GAP)}( {re.escape(GAP)})+", GAP, text.strip()))


def shortened(passage: Passage, centre: Callable[[list[str]], int]) -> Iterator[Passage]:
    """Ever longer stretches of a passage, which grow around the piece that `centre` chooses.

    A retriever's own words keep their sentences whole, since the check for hindsight reads those.
    """
    if passage.body in (passage.entry.text or ""):
        pieces = split(passage.body, _PIECE_TOKENS)
    else:
        pieces = [piece for piece in _SENTENCE_END.split(passage.body) if piece] or [""]
    first = last = middle = centre(pieces)
    for at in sorted(range(len(pieces)), key=lambda at: abs(at - middle))[:-1]:
        first, last = min(first, at), max(last, at)
        kept = "".join(pieces[first : last + 1])
        before, after = f"{GAP} " * (first > 0), last + 1 < len(pieces)
        yield replace(passage, body=before + (f"{kept.rstrip()} {GAP}" if after else kept))


def cost(entry: Entry) -> int:
    """Tokens with the heading and the blank line that follows. Pictures have their own budget."""
    return estimate_tokens(entry_text(entry)) + 1


class Selection:
    """Passages within a budget. A scan beyond `most_scans` is shown by its text alone."""

    def __init__(self, budget: int, most_scans: int | None = None) -> None:
        self.tokens = 0
        self.binds = False
        """Whether something on offer was left out."""
        self._budget = budget
        self._scans_left = most_scans
        self._taken: dict[str, list[Passage]] = {}
        self._unpictured: set[str] = set()

    def offer(
        self, ranked: Iterable[Passage], centre: Callable[[list[str]], int] = lambda pieces: 0
    ) -> None:
        """Take an unbroken run of the ranking, so that a larger budget holds all that this does.

        The first passage that does not fit is cut to the room that is left, and ends the run.
        """
        for passage in ranked:
            if self.take(passage):
                continue
            self.binds = True
            if passage.body or not self._lacks_pictures(passage):
                if fitting := list(takewhile(self._fits, shortened(passage, centre))):
                    self.take(fitting[-1])
                return

    def take(self, passage: Passage) -> bool:
        """Whether the passage is now in the selection."""
        name = passage.entry.id
        siblings = self._taken.get(name, [])
        if any((taken.number, taken.body) == (passage.number, passage.body) for taken in siblings):
            return True
        if self.tokens + (added := self._added(passage)) > self._budget:
            return False
        if self._lacks_pictures(passage):
            if not passage.body:
                return False
            self.binds = True
            self._unpictured.add(name)
        elif passage.entry.scan and not siblings and self._scans_left is not None:
            self._scans_left -= 1
        self._taken[name] = [*siblings, passage]
        self.tokens += added
        return True

    def entries(self) -> list[Entry]:
        """In the order taken."""
        shown = map(excerpt, self._taken.values())
        return [replace(e, scan=None) if e.id in self._unpictured else e for e in shown]

    def partial(self, originals: Iterable[Entry]) -> list[str]:
        """The ids of the entries of which something is left out, or is put in other words."""
        texts = {entry.id: entry.text or "" for entry in current(list(originals))}
        return [
            name
            for name, taken in self._taken.items()
            if name in self._unpictured
            or len(taken) < taken[0].parts
            or _lacks(excerpt(taken).text or "", texts[name])
        ]

    def _lacks_pictures(self, passage: Passage) -> bool:
        fresh = passage.entry.id not in self._taken
        return bool(passage.entry.scan and fresh and self._scans_left == 0)

    def _fits(self, passage: Passage) -> bool:
        return self.tokens + self._added(passage) <= self._budget

    def _added(self, passage: Passage) -> int:
        siblings = self._taken.get(passage.entry.id, [])
        return cost(excerpt([*siblings, passage])) - (cost(excerpt(siblings)) if siblings else 0)


def _lacks(shown: str, original: str) -> bool:
    """By its words in order, since a retriever's own passages may overlap or drop separators."""
    words = iter(_WORD.findall(shown))
    return shown != original and not all(word in words for word in _WORD.findall(original))
