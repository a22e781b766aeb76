"""Text handling that both policies share. Everything here takes linear time."""

import json
import unicodedata
from collections.abc import Iterator
from typing import Any

from carepath.answers.patterns import pattern

_CHUNK = 512
_IDLE_SPACE = pattern(r" (?:(?<=[\u3000-\u9fff] )|(?=[\u3000-\u9fff])|(?<=\d )(?=[a-z%]))")
_JSON_START = pattern(r'\{(?=\s*+["}])|\[(?=\s*+[-\d"\[\]{tfnNI])')


def narrow(text: str) -> str:
    """NFKC, which turns full-width letters and punctuation into plain ones."""
    return text if text.isascii() else "".join(narrow_pieces(text))


def narrow_pieces(text: str) -> Iterator[str]:
    """Piece by piece, because normalising a long run of combining marks is quadratic."""
    for at in range(0, len(text), _CHUNK):
        yield unicodedata.normalize("NFKC", text[at : at + _CHUNK])


def fold(text: str) -> str:
    """The normal form of a short answer: case, width, spacing and end punctuation are lost.

    Signs and inner punctuation stay, since "-1" is not "1" and "1.5" is not "15". A space next
    to a Chinese character, or between a number and its unit, carries no meaning.
    """
    spaced = " ".join(narrow(text).casefold().split())
    joined = _IDLE_SPACE.sub("", spaced) if " " in spaced else spaced
    return joined.rstrip(" .。!?,;:、") or joined


def same_text(a: str, b: str) -> bool:
    """Whether two short answers are the same once folded."""
    return fold(a) == fold(b)


def _without_contradiction(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs) and any(found[key] != value for key, value in pairs):
        raise ValueError("one key has two values")
    return found


_DECODER = json.JSONDecoder(object_pairs_hook=_without_contradiction)


def json_at(text: str, start: int) -> tuple[Any, int] | None:
    """The JSON value that opens at `start`, and its end."""
    try:
        return _DECODER.raw_decode(text, start)
    except (ValueError, RecursionError):
        return None


def json_containers(text: str) -> Iterator[tuple[int, int, Any]]:
    """Each outermost JSON object or array in the text, as (start, end, value).

    A failed attempt may have scanned far, so attempts draw on an allowance that grows with the
    text. Only a reply with thousands of broken openings uses it up; the rest is then prose.
    """
    allowance = 1_000_000 + len(text)
    position = 0
    while allowance > 0 and (opening := _JSON_START.search(text, position)):
        start = opening.start()
        try:
            value, position = _DECODER.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            reached = getattr(error, "pos", len(text))
            allowance -= 100 + reached - start + reached // 32
            position = start + 1
        else:
            allowance -= 40
            yield start, position, value
