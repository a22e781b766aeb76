"""Who the patients are, and every id by which a hand-over calls each of them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator

Key = tuple[str, ...]

TOKEN = re.compile(r"[0-9]+|[a-z]+|[^\W0-9a-z_]+")
TITLES = {"sub", "subj", "subject", "patient", "pt", "case", "id", "mrn", "患者", "病人", "病例"}
_MOST_TOKENS = 24  # a UUID


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def key_of(name: str) -> Key:
    """`P-001` and `p001` are one id, and so are `sub-01`, `Patient 01` and `01`."""
    tokens = TOKEN.findall(folded(name))
    while len(tokens) > 1 and tokens[0] in TITLES:
        del tokens[0]
    return tuple(tokens)


def unpadded(key: Key) -> Key:
    return tuple(token.lstrip("0") or "0" if token.isdigit() else token for token in key)


def shape_of(key: Key) -> Key:
    """What the ids of one hospital share: their letters, or without any their length."""
    return tuple("#" * (len(t) if len(key) == 1 else 1) if t.isdigit() else t for t in key)


def runs_in(text: str) -> Iterator[tuple[int, int, Key]]:
    """Each run of words in a folded path that could be an id. `p001a` does not hold `p001`."""
    tokens = list(TOKEN.finditer(text))

    def parted(at: int) -> bool:
        if at in (0, len(tokens)):
            return True
        before, after = tokens[at - 1], tokens[at]
        return before.end() < after.start() or not (before[0] + after[0]).isascii()

    for first, token in enumerate(tokens):
        if parted(first) or tokens[first - 1][0] in TITLES:
            for last in range(first, min(first + _MOST_TOKENS, len(tokens))):
                if "/" in text[token.start() : tokens[last].end()]:
                    break
                if parted(last + 1):
                    key = tuple(each[0] for each in tokens[first : last + 1])
                    yield token.start(), tokens[last].end(), key


class Roster:
    """A patient is spelt as the first source that knows them, which is the spreadsheet."""

    def __init__(self) -> None:
        self.shapes: set[Key] = set()
        self._exact: defaultdict[Key, set[str]] = defaultdict(set)
        self._unpadded: defaultdict[Key, set[str]] = defaultdict(set)

    def add(self, patient: str, name: str) -> None:
        if key := key_of(name):
            self._exact[key].add(patient)
            self._unpadded[unpadded(key)].add(patient)
            self.shapes.add(shape_of(key))

    def exactly(self, key: Key) -> frozenset[str]:
        return frozenset(self._exact.get(key, ()))

    def but_for_zeros(self, key: Key) -> frozenset[str]:
        """A spreadsheet makes 7 of 007."""
        return frozenset(self._unpadded.get(unpadded(key), ()))

    def __bool__(self) -> bool:
        return bool(self._exact)
