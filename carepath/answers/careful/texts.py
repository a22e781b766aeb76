"""Short text answers. The place gives the text, and the grammar accounts for what is around it."""

import re

from carepath.answers import declining
from carepath.answers.careful import grammar, words
from carepath.answers.careful.options import Spellings
from carepath.answers.careful.units import Row
from carepath.answers.patterns import pattern

YES_AND_NO: Spellings = (*(("yes", x) for x in words.YES), *(("no", x) for x in words.NO))

_REST_OF_LINE = pattern(r"[\s*]{0,40}+([^\n]{0,1000})")
_WRAPPED = pattern(r"\\(?:boxed|text|textbf|mathrm)\s?\{(.*)\}|\"(.*)\"|“(.*)”|'(.*)'|\$(.*)\$")
_CLOSING_TAG = pattern(r"</(?:answer|boxed)>|<\|end_of_box\|>", re.I)
_IN_BRACES = pattern(r"\A((?>(?:[^{}]|\{(?>(?:[^{}]|\{[^{}]*+\})*)\})*))\}.*")
_COPULA = pattern(r"(?:です|である|だ|입니다|이다)[.。]?$")
_FIRST_SENTENCE = pattern(r"(?<=\w\w)\. (?=[A-Z])|。|, (?:because|since|as)\b")
_YES_OR_NO = pattern(r"\**(yes|no)\**(?=[,.;!])", re.I)
_SHORT_LINE = 40


def short_text(text: str, *, whole: bool = False) -> str | None:
    """What follows the last marker; with no marker, a reply that is itself a short answer.

    A yes or no is given without its reason, unless `whole`.
    """
    text = text.strip()
    marked = words.MARKER.search(text)
    said = _declared(text) if marked else text
    if said and not whole and (plain := _YES_OR_NO.match(said)) and _settles(text, YES_AND_NO):
        return plain[1]
    said = said if marked else _unmarked(text)
    stands = said and (said == _undressed(text) or _settles(text, (("it", said),)))
    return said if said and stands and not said.endswith("?") else None


def _settles(text: str, spellings: Spellings) -> bool:
    return len(grammar.settle(Row(text, spellings, short=True)) or ()) == 1


def _declared(text: str) -> str | None:
    row = Row(text, short=True)
    for at, _ in reversed(list(grammar.declarations(row))):
        symbol, start, end, _ = row.units[at]
        rest = _REST_OF_LINE.match(text, end)
        said = _CLOSING_TAG.split(rest[1])[0] if rest else ""
        if text[end - 1] == "{":
            said = _IN_BRACES.sub(r"\1", said)
        elif text[start - 1 : start] == "[":
            said = said.rpartition("]")[0] or said
        elif symbol == words.PROSE:
            said = _FIRST_SENTENCE.split(_COPULA.sub("", said))[0]
        if (said := _undressed(said)) and not said.startswith('X"'):  # our own instruction
            return said
    return None


def _unmarked(text: str) -> str | None:
    lines = [line for line in map(_undressed, text.splitlines()) if line]
    short = {x for x in (*lines[:1], *lines[-1:]) if len(x) <= _SHORT_LINE and x[-1] != ":"}
    said = set(lines) if len(lines) == 1 else short
    return said.pop() if len(said) == 1 and not declining.EXCUSE.search(text) else None


def _undressed(said: str) -> str:
    """Without emphasis and quotes. The star of "T2*" is no emphasis."""
    for _ in range(4):
        said = re.sub(r"\*\*|`", "", said).strip().rstrip(".。").strip()
        said = wrapped[wrapped.lastindex or 0] if (wrapped := _WRAPPED.fullmatch(said)) else said
    return said
