"""A corpus, read and indexed once for all patients and arms.

The index holds each passage's own term counts and nothing that passages share. A search works out
its statistics from the passages in force, so no other edition can move a score.
"""

import asyncio
import hashlib
import math
import zlib
from array import array
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from functools import cached_property
from importlib.metadata import version
from pathlib import Path, PurePosixPath
from typing import Any, Self, cast
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from carepath._util.files import replacing
from carepath._util.files.documents import read_document
from carepath._util.hashing import digest
from carepath._util.resources import cache_folder
from carepath._util.version import __version__
from carepath.arms.context.lexical import K1, B, terms
from carepath.arms.context.passages import PASSAGE_TOKENS, Passage, split
from carepath.arms.corpus.editions import Edition, editions_of, files_in
from carepath.cohort.episode import Kind
from carepath.cutoff import Entry
from carepath.errors import InputError

Rows = NDArray[np.intp]
"""Places in `Corpus.passages`, in order."""
Scores = NDArray[np.float64]

_IN_USE: WeakValueDictionary[str, Any] = WeakValueDictionary()


class Corpus:
    def __init__(self, files: Mapping[str, Path]) -> None:
        self.editions = editions_of(files)
        self.documents = [_entry(each, _read_once(files[each.name])) for each in self.editions]
        pairs = zip(self.editions, self.documents, strict=True)
        self.identity = digest([[*map(str, vars(each).values()), d.text] for each, d in pairs])[:16]
        """Of the names, dates and texts, so that the folder may move."""
        self.dated = any(edition.published for edition in self.editions)
        self.vague = [edition for edition in self.editions if edition.earliest < edition.start]
        """Those that replace another at some time within a year or a month."""
        self.vectors: dict[str, asyncio.Future[NDArray[np.float32]]] = {}
        """Of all passages, by embedder."""
        self._days = np.array([(e.start.toordinal(), e.end.toordinal()) for e in self.editions]).T

    @classmethod
    def at(cls, folder: Path) -> Self:
        """Arms that name the same files share one."""
        files = files_in(folder)
        key = digest([[name, _hash(path)] for name, path in files.items()])
        corpus: Self = _IN_USE.get(key) or _IN_USE.setdefault(key, cls(files))
        return corpus

    def in_force(self, day: date) -> NDArray[np.bool_]:
        """For each document."""
        return np.asarray((self._days[0] <= day.toordinal()) & (day.toordinal() < self._days[1]))

    def rows(self, day: date) -> Rows:
        return np.flatnonzero(self.in_force(day)[self._owners])

    @cached_property
    def passages(self) -> list[Passage]:
        passages = []
        for entry in self.documents:
            bodies, title = split(entry.text or "", PASSAGE_TOKENS), _title(entry.id)
            for number, body in enumerate(bodies):
                passages.append(Passage(entry, f"{title}\n{body}", body, number, len(bodies)))
        return passages

    def bm25(self, query: str, rows: Rows) -> Scores:
        """As `lexical.bm25` would score these passages if there were no others."""
        columns, counts, lengths = self._index
        wanted, scores = np.zeros(len(lengths), bool), np.zeros(len(lengths))
        wanted[rows] = True
        mean_length = lengths[rows].sum() / max(len(rows), 1) or 1
        for column in (columns[term] for term in dict.fromkeys(terms(query)) if term in columns):
            span = slice(*counts.indptr[column : column + 2])
            kept = wanted[counts.indices[span]]
            places, times = counts.indices[span][kept], counts.data[span][kept]
            rarity = math.log(1 + (len(rows) - len(places) + 0.5) / (len(places) + 0.5))
            damping = K1 * (1 - B + B * lengths[places] / mean_length)
            scores[places] += rarity * (times / (times + damping))
        return scores[rows]

    @cached_property
    def _owners(self) -> Rows:
        """The document of each passage."""
        return np.cumsum([passage.number == 0 for passage in self.passages], dtype=np.intp) - 1

    @cached_property
    def _index(self) -> tuple[dict[str, int], Any, NDArray[np.int64]]:
        """Each term's column, its count in each passage, and each passage's length."""
        from scipy.sparse import csr_array

        columns: dict[str, int] = {}
        counts, places, starts, lengths = array("i"), array("i"), array("i", [0]), []
        for passage in self.passages:
            found = Counter(terms(passage.text))
            places.extend([columns.setdefault(term, len(columns)) for term in found])
            counts.extend(found.values())
            starts.append(len(places))
            lengths.append(found.total())
        matrix = csr_array((counts, places, starts), shape=(len(lengths), len(columns) + 1))
        return columns, matrix.tocsc(), np.array(lengths, np.int64)


def _read_once(path: Path) -> str:
    """A page of PDF takes far longer to read than to index, so its text is cached."""
    if path.suffix.lower() != ".pdf":
        return _read(path)
    kept = cache_folder() / "corpus" / digest(_hash(path), __version__, version("pdfplumber"))
    with suppress(OSError, zlib.error):
        return zlib.decompress(kept.read_bytes()).decode(errors="surrogatepass")
    text = _read(path)
    with suppress(OSError):  # a cache that cannot be written only costs time
        kept.parent.mkdir(0o700, parents=True, exist_ok=True)
        with replacing(kept) as file:
            file.buffer.write(zlib.compress(text.encode(errors="surrogatepass")))
    return text


def _read(path: Path) -> str:
    try:
        return read_document(path, flowing=True)
    except InputError as error:
        if isinstance(error.__cause__, UnicodeError):  # `cohort.encoding` is not the corpus's
            raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
        raise


def _entry(edition: Edition, text: str) -> Entry:
    label = f"{_title(edition.name)} (a document, not this patient's record)"
    kind = cast(Kind, "reference")  # which no episode may use
    return Entry(edition.name, kind, label, edition.start, edition.published, 0, text)


def _title(name: str) -> str:
    return str(PurePosixPath(name).with_suffix(""))


def _hash(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"{path} is not a file. Move it out of the corpus.")
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Move it or mend it.") from None
