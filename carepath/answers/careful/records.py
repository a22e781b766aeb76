"""Answers given as JSON or as named fields, rewritten as plain answer lines."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

from carepath.answers.careful.words import FINAL, MARKER, in_prose
from carepath.answers.patterns import pattern
from carepath.answers.text import fold, json_at, json_containers

_ANSWER_KEY = pattern(r"(?:final[_ ])?answers?|(?:最终)?答案|box", re.I)
# These may also head a remark on an option that was not chosen.
_OPTION_KEY = pattern(r"choice|(?:selected_)?option|label|diagnosis|prediction", re.I)
_REPLY_KEY = pattern(r"response|reply|output|result|text|content|data|conclusion|结论", re.I)
_VERDICT_KEY = pattern(r"(?:is_?)?(?:correct|right|selected|chosen)|verdict|正确|why_not|reject.*")
_STRING = r'"(?>(?:[^"\\\n]++|\\.)*)"'
_PAIR = pattern(rf'"([^"\n]{{1,40}}+)"\s{{0,9}}+:\s{{0,9}}+({_STRING}|-?[\d.]++)')
_LITERAL = pattern(
    rf"""(?<=[{{\[,:])(\s*+)({_STRING}|'(?>(?:[^'\\\n]++|\\.)*)')(?=\s*+[:,}}\]])"""
    r"""|(?<=["']:) ?(True|False|None)(?=\s*+[,}])"""
)
_ESCAPE = pattern(r"""\\(["\\/nrtu'])|[\\"]""")
_LEADS = pattern(r'(?:^|[\n.。])[\W\d]*(?:(?:final|answer|答案)\W*)*\Z|"\Z', re.I)
_NEXT = pattern(r"\n\W*+(?:final )?(?:answer|答案)", re.I)
_CHANGED = pattern(rf"\b(?:wait|actually|correction|mistake)|等等|更正|{FINAL.pattern}", re.I)


def as_json(text: str) -> str:
    """Mend records written as Python prints them, or with LaTeX's bare backslashes."""

    def escaped(sign: re.Match[str]) -> str:
        return "'" if sign[1] == "'" else sign[0] if sign[1] else f"\\{sign[0]}"

    def mended(literal: re.Match[str]) -> str:
        if word := literal[3]:
            return "null" if word == "None" else word.lower()
        return f'{literal[1]}"{_ESCAPE.sub(escaped, literal[2][1:-1])}"'

    return _LITERAL.sub(mended, text) if re.search(r"""\{\s*+["']""", text) else text


def json_answer(text: str) -> str:
    """Each answer given in JSON becomes an answer line, and its other strings go."""
    pieces, position, answered = [], 0, False
    for start, end, value in json_containers(text):
        if "{" in text[start:end] and ":" in text[start:end]:
            prose = text[position:start]
            lines = (x for x in MARKER.finditer(prose) if re.match(r" *\w", prose[x.end() :][:9]))
            answered = (answered or not all(map(in_prose, lines))) and not _CHANGED.search(prose)
            pairs = (f'"{key}": {json.dumps(said)}' for key, said in _given(value, answered))
            pieces += [prose, *pairs]
            position = end
    # What is left of broken JSON is read pair by pair.
    text = "".join([*pieces, text[position:]])
    if past := _contradiction(text, _ANSWER_KEY):
        text = text[past:] if MARKER.search(text, past) else ""
    return _PAIR.sub(_as_line, text)


def _given(value: Any, answered: bool, depth: int = 0) -> Iterator[tuple[str, str]]:
    """What stands under an answer key, in a record that nothing marks as another candidate."""
    for record in value if isinstance(value, list) else [value]:
        if not isinstance(record, dict) or depth > 4:
            continue
        verdicts = (str(x).lower() for key, x in record.items() if _VERDICT_KEY.fullmatch(key))
        if set(verdicts) <= {"true", "yes", "correct", "正确"}:
            keys = [*filter(_ANSWER_KEY.fullmatch, record)]
            keys = keys or [*filter(_OPTION_KEY.fullmatch, () if answered else record)]
            yield from (("answer", _as_text(record[key])) for key in keys[-1:])
            for key in () if keys else filter(_REPLY_KEY.fullmatch, record):
                yield from _given(record[key], answered, depth + 1)
                yield from [(key, record[key])] if isinstance(record[key], str) else ()


def _as_line(pair: re.Match[str]) -> str:
    if _ANSWER_KEY.fullmatch(pair[1]):
        return f"\nAnswer: {_value_of(pair)}\n"
    return f"\n{_value_of(pair)}\n" if _REPLY_KEY.fullmatch(pair[1]) else ""


def _contradiction(text: str, key: re.Pattern[str]) -> int | None:
    """The end of JSON that gives a key two values, with no word of correction between them."""
    given, position = set[str](), 0
    for pair in _PAIR.finditer(text):
        said = fold(_value_of(pair))
        if key.fullmatch(pair[1]) and not re.fullmatch(r"x|\.*|<.*>", said):  # or a placeholder
            given = {said} if _CHANGED.search(text, position, pair.start(2)) else {*given, said}
            position = pair.end()
    return position if len(given) > 1 else None


def _value_of(pair: re.Match[str]) -> str:
    return _as_text(found[0]) if (found := json_at(pair[2], 0)) else pair[2].strip('"')


def _as_text(value: Any) -> str:
    if isinstance(value, list) or (isinstance(value, dict) and "text" in value):
        items = value.values() if isinstance(value, dict) else value  # {"letter": ..., "text": ...}
        return ", ".join(x if isinstance(x, str) else json.dumps(x) for x in items) or "[]"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def field_texts(text: str, names: Iterable[str]) -> dict[str, str]:
    """What last follows each field's name, in JSON or on a line that a name opens."""
    spelt = {x: "[ _-]?".join(map(re.escape, re.split(r"[ _-]", x))) for x in names}
    ordered = sorted(spelt, key=len, reverse=True)
    key = "|".join(f"({spelt[name]})" for name in ordered) or "(?!)"
    keys = re.finditer(rf"""(?i)(?<![a-z0-9_])(?:{key})["'* ]{{0,9}}+[:=|][ *]{{0,9}}+""", text)
    found: dict[str, str] = {}
    position, in_line = 0, False
    for named, following in pairwise([*keys, None]):
        if named and named.start() >= position:
            before = text[max(0, named.start() - 20) : named.start()]
            rest = text[named.end() : named.end() + 2000]
            said = rest[: following.start() - named.end()] if following else rest
            leads, in_line = in_line or _LEADS.search(before), "\n" not in said
            said = re.sub(r"[ ,;|]++$|\n[\W\d]*+\Z", "", _NEXT.split(said)[0], flags=re.M)
            if before.endswith('"') and (value := json_at(rest, 0)):
                said = "" if value[0] is None else _as_text(value[0])
                position = named.end() + value[1]
            if leads and not said.startswith("X (X is"):
                found[ordered[(named.lastindex or 1) - 1]] = said
    doubled = (name for name in spelt if _contradiction(text, re.compile(spelt[name], re.I)))
    return found | dict.fromkeys(doubled, "")
