"""BM25 over English and Chinese.

There is no index. Term statistics come from the texts of each call, so that nothing outside a view
can move a score; what is remembered is each text's own terms, which depend on no other.
"""

import math
import re
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache

import Stemmer

from carepath.answers.text import narrow
from carepath.arms.context.passages import REMEMBERED_TEXTS

K1, B = 1.2, 0.75

_ALIKE = 0.6  # the share of their terms that two texts must have in common
_BLOCK = 256  # texts compared with the rest at once
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0002fa1f"
_RUNS = re.compile(rf"[{_UNSPACED}]+")
_WORDS = re.compile(rf"\d+\.\d+|[^\W_{_UNSPACED}]+")
_STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        "a an and are as at be been by did do does for from had has have how if in into is it its "
        "of on or s should than that the their then there these this those to was were what when "
        "where which who why will with would",
    )
)


def terms(text: str) -> list[str]:
    """Stemmed words; and for scripts without spaces, each character and each pair of them."""
    folded = narrow(text).casefold()
    found = [_stem(word) for word in _WORDS.findall(folded) if word not in _STOP_WORDS]
    if not folded.isascii():
        for run in _RUNS.findall(folded):
            found += map(sys.intern, (*run, *map(str.__add__, run, run[1:])))
    return found


@lru_cache(1 << 16)
def _stem(word: str) -> str:
    return str(Stemmer.Stemmer("english", 0).stemWord(word))


@lru_cache(REMEMBERED_TEXTS)
def _counted(text: str) -> tuple[Mapping[str, int], int]:
    found = terms(text)
    return Counter(found), len(found)


def bm25(query: str, texts: Sequence[str]) -> list[float]:
    """Each text's score, by Lucene's formula. A term repeated in the query counts once."""
    documents = [_counted(text) for text in texts]
    mean_length = sum(length for _, length in documents) / max(len(documents), 1) or 1
    postings: dict[str, list[tuple[int, float]]] = {term: [] for term in terms(query)}
    wanted = postings.keys()
    for position, (counts, length) in enumerate(documents):
        damping = K1 * (1 - B + B * length / mean_length)
        for term in wanted & counts.keys():
            postings[term].append((position, counts[term] / (counts[term] + damping)))
    scores = [0.0] * len(documents)
    for matches in postings.values():
        rarity = math.log(1 + (len(documents) - len(matches) + 0.5) / (len(matches) + 0.5))
        for position, weight in matches:
            scores[position] += rarity * weight
    return scores


def best_piece(query: str, pieces: Sequence[str]) -> int:
    scores = bm25(query, pieces)
    return scores.index(max(scores))


def later_repeats(texts: Sequence[str], times: Sequence[int]) -> list[int]:
    """For each text, how many later ones say much the same, numbers aside.

    Such are a note copied forward, and the next value of a measurement.
    """
    import numpy as np
    from scipy.sparse import csr_array

    columns: dict[str, int] = {}
    rows = [
        [columns.setdefault(term, len(columns)) for term in _counted(text)[0] if term[0] > "9"]
        for text in texts
    ]
    sizes, when = np.array([len(row) for row in rows]), np.array(times)
    indices = np.array([column for row in rows for column in row], np.int64)
    has = csr_array(
        (np.ones(len(indices), np.int32), indices, np.r_[0, sizes.cumsum()]),
        shape=(len(rows), len(columns) + 1),
    )
    repeats: list[int] = []
    for start in range(0, len(rows), _BLOCK):
        block = slice(start, start + _BLOCK)
        shared = (has[block] @ has.T).toarray()
        alike = shared > _ALIKE * (sizes[block, None] + sizes - shared)
        repeats += (alike & (when > when[block, None])).sum(axis=1).tolist()
    return repeats
