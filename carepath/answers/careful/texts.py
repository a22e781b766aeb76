"""Answer markers, short text answers and named fields."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from carepath.answers.careful import language
from carepath.answers.patterns import pattern
from carepath.answers.text import fold, json_at, json_containers

DECLARATION = pattern(
    r"(?P<marked>\\boxed\s?\{|<(?:answer|boxed)>|<\|begin_of_box\|>"
    r"|^[ #*]{0,9}+(?:(?:final )?answer|(?:最终)?答案)[ *]{0,9}+$)"
    r"""|(?<![a-z])(?:answers?|final (?:choice|decision)|correct (?:option|choice)s?)"""
    r"""(?: (?:to|for) (?:this|the|your) question| here)?[ *_"']{0,9}+"""
    r"(?:[:=]|[-–—] |(?:is|are|would be|should be|must be|remains)\b[ *]{0,9}+:?)"
    r"""|(?:答案|正确选项|最终选择|答(?=:))[ *_"】\]]{0,9}+(?:应该?|仍)?[是为选]?:?"""
    rf"|(?P<translated>{language.TRANSLATED_MARKER})",
    re.I | re.M,
)
_ANSWER_KEYS = ("final_answer", "answer", "answers", "最终答案", "答案", "choice", "option", "box")
_OPTION_KEYS = ("choice", "option")  # these also head a remark on an option that was not chosen
_VERDICT_KEY = pattern(r"(?:is_?)?(?:correct|right|selected|chosen)|verdict|status|正确")
_AGAINST = pattern(r"false|no|wrong|incorrect|rejected|excluded|错误?|否", re.I)
_OBJECTION_KEY = pattern(r"why_(?:not|wrong|rejected)|rejected_because|rejection_reason")
_OTHERS_KEY = pattern(r"alternat|other|exclu|incorrect|distract|consider|ruled|排除")
_ANSWER_KEY = "(?:final[_ ])?answer"
_REPLY_KEY = pattern(r"answer|response|reply|output|result|text|content|conclusion|结论", re.I)
_ASIDE_KEY = pattern(
    r"why|reason|rationale|expla|justif|analysis|thought|think|note|comment|example|reject|wrong"
    r"|理由|原因|解释|解析|分析",
    re.I,
)
_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
_PLACEHOLDER = pattern(r"x|\.*|<.*>")
_RECORD = pattern(r"""\{\s*+["']""")
_LITERAL = pattern(
    rf"""(?<=[{{\[,:])(\s*+)({_STRING}|'(?:[^'\\\n]++|\\.)*+')(?=\s*+[:,}}\]])"""
    r"""|(?<=["']:) ?(True|False|None)(?=\s*+[,}])"""
)
_ESCAPE = pattern(r"""\\(["\\/nrtu'])|[\\"]""")
_ANSWER_LINE = pattern(r"[ *]*+[^\s`]")
_COPULA = pattern(rf"(?:{language.COPULA})[.。]?$")
_REST_OF_LINE = pattern(r"[\s*]{0,40}+([^\n]{0,1000})")
_WRAPPED = pattern(r"\\(?:boxed|text|textbf|mathrm)\s?\{(.*)\}|\"(.*)\"|“(.*)”|'(.*)'|\$(.*)\$")
_CLOSING_TAG = pattern(r"</(?:answer|boxed)>|<\|end_of_box\|>", re.I)
OR_THE_OTHER = pattern(r"(?:(?:or|maybe|perhaps|possibly),? ){1,2}(?:yes|no|not)")
_YES_OR_NO = pattern(
    rf"\**(yes|no)\**(?=[,.;!])(?!.\s?\(?{OR_THE_OTHER.pattern}(?:[.,!?)\n]|$))", re.I
)
_FIRST_SENTENCE = pattern(r"(?<=\w\w)\. (?=[A-Z])|。|, (?:because|since|as)\b")
_SHORT_LINE = 40
_DEEPEST = 8


def declarations(text: str) -> list[re.Match[str]]:
    """Beside "Answer:", a word such as "Réponse" more likely means the tumour's response."""
    cues = list(DECLARATION.finditer(text))
    if all(cue.lastgroup == "translated" or _in_prose(cue) for cue in cues):
        return cues
    return [cue for cue in cues if cue.lastgroup != "translated" or language.FINAL.search(cue[0])]


def declares(cue: re.Match[str], end: int) -> bool:
    """Whether a marker, with what follows it up to `end`, is put forward as the answer."""
    if cue.lastgroup == "marked":
        return not language.rejected(cue.string, cue.start())
    return not _in_prose(cue) or language.asserted(cue.string, cue.start(), end)


def _in_prose(cue: re.Match[str]) -> bool:
    return not (cue.lastgroup == "marked" or cue[0].rstrip(" *").endswith(":"))


def as_json(text: str) -> str:
    """Mend records written as Python prints them, or with LaTeX's bare backslashes."""

    def escaped(sign: re.Match[str]) -> str:
        return "'" if sign[1] == "'" else sign[0] if sign[1] else f"\\{sign[0]}"

    def mended(literal: re.Match[str]) -> str:
        if word := literal[3]:
            return "null" if word == "None" else word.lower()
        return f'{literal[1]}"{_ESCAPE.sub(escaped, literal[2][1:-1])}"'

    return _LITERAL.sub(mended, text) if _RECORD.search(text) else text


def json_answer(text: str) -> str:
    """Rewrite each answer given in JSON as a plain answer line.

    Other strings go, so that an "explanation" cannot be mistaken for the answer.
    """
    pieces = []
    position, answered = 0, False
    for start, end, value in json_containers(text):
        prose = text[position:start]
        answered = _stands_answered(prose, before=answered)
        given = list(_given(value))
        standing = [each for each in given if each.stands and (each.outright or not answered)]
        pairs = (f'"answer": {json.dumps(each.text, ensure_ascii=False)}' for each in standing)
        pieces += [prose, " ".join(pairs) if given else _without_asides(text[start:end])]
        position = end
    # What is left of broken JSON is read pair by pair.
    text = "".join([*pieces, text[position:]])
    text = _pairs(r"\w{1,40}+").sub(lambda pair: _without_asides(pair[0]), text)
    text = past_contradiction(text, _ANSWER_KEY)
    return _pairs(_ANSWER_KEY).sub(lambda pair: f"\nAnswer: {_value_of(pair)}\n", text)


class _Given(NamedTuple):
    """What JSON holds under an answer key."""

    text: str
    stands: bool
    """Not marked as wrong, nor filed among the reasons or the alternatives."""
    outright: bool
    """Firm enough to replace an answer line before it."""


def _given(value: Any, depth: int = 0, *, stands: bool = True) -> Iterator[_Given]:
    if depth > _DEEPEST or not isinstance(value, list | dict):
        return
    if isinstance(value, list):
        for item in value:
            yield from _given(
                item, depth + (len(value) > 1 or isinstance(item, list)), stands=stands
            )
        return
    record = {key.lower().replace(" ", "_"): item for key, item in value.items()}
    if key := next((name for name in _ANSWER_KEYS if name in record), None):
        remark = key in _OPTION_KEYS
        against = any(
            (_VERDICT_KEY.fullmatch(name) and _AGAINST.fullmatch(str(item)))
            or (remark and _OBJECTION_KEY.fullmatch(name))
            for name, item in record.items()
        )
        yield _Given(_as_text(record[key]), stands and not against, not (depth or remark))
        return
    for name, item in record.items():
        aside = _ASIDE_KEY.search(name) or _OTHERS_KEY.search(name)
        yield from _given(item, depth + 1, stands=stands and not aside)


def _stands_answered(prose: str, *, before: bool) -> bool:
    """Whether an answer line has been given, and not taken back, by the end of this prose."""
    cues = (cue for cue in DECLARATION.finditer(prose) if not _in_prose(cue))
    ends = [cue.end() for cue in cues if _ANSWER_LINE.match(prose, cue.end())]
    since = prose[ends[-1] :] if ends else prose
    changed = language.CORRECTION.search(since) or language.FINAL.search(since)
    return bool(ends or before) and not changed


def _without_asides(source: str) -> str:
    """JSON with no answer key, less its explanations and the strings that merely quote a marker."""
    key = ""

    def kept(string: re.Match[str]) -> str:
        nonlocal key
        if string["key"]:
            key = string[0]
            return key
        quotes = DECLARATION.search(string[0]) and not _REPLY_KEY.search(key)
        return '""' if quotes or _ASIDE_KEY.search(key) else string[0]

    return re.sub(rf"{_STRING}(?P<key>\s*+:)?", kept, source)


def past_contradiction(text: str, key: str) -> str:
    """JSON that gives `key` two values, with no word of correction between, answers nothing.

    Then only an answer that is declared afterwards is left.
    """
    given: set[str] = set()
    position, contradicted = 0, False
    for pair in _pairs(key).finditer(text):
        if _PLACEHOLDER.fullmatch(value := fold(_value_of(pair))):
            continue
        between = text[position : pair.start()]
        if language.CORRECTION.search(between) or language.FINAL.search(between + pair[0]):
            given.clear()
        given.add(value)
        position, contradicted = pair.end(), len(given) > 1
    if not contradicted:
        return text
    return text[position:] if DECLARATION.search(text, position) else ""


def _pairs(key: str) -> re.Pattern[str]:
    return re.compile(rf'"(?:{key})"\s{{0,9}}+:\s{{0,9}}+(?P<value>{_STRING}|-?[\d.]++)', re.I)


def _value_of(pair: re.Match[str]) -> str:
    decoded = json_at(pair["value"], 0)
    return _as_text(decoded[0]) if decoded else pair["value"].strip('"')


def _as_text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(x if isinstance(x, str) else json.dumps(x) for x in value) or "[]"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def short_text(text: str) -> str | None:
    """What follows the last marker; with no marker, a reply that is itself a short answer."""
    text = json_answer(text).strip()
    for cue in reversed(declarations(text)):
        if not declares(cue, cue.end()):
            continue
        rest = _REST_OF_LINE.match(text, cue.end())
        value = _CLOSING_TAG.split(rest[1])[0] if rest else ""
        if cue[0].endswith("{"):
            value = _up_to_closing_brace(value)
        elif text[cue.start() - 1 : cue.start()] == "[":
            value = value.rpartition("]")[0] or value
        elif cue.lastgroup == "translated":
            value = _COPULA.sub("", value)
        value = _undress(_FIRST_SENTENCE.split(value)[0] if _in_prose(cue) else value)
        if value and not value.startswith('X"'):  # our own instruction, repeated
            return value
    return _unmarked(text)


def _unmarked(text: str) -> str | None:
    if yes_or_no := _YES_OR_NO.match(text):
        return yes_or_no[1]
    lines = [line for line in map(_undress, text.splitlines()) if line]
    if not lines or language.REFUSAL.search(text) or DECLARATION.search(text):
        return None
    if len(lines) == 1:
        return lines[0]
    short = {x for x in (lines[0], lines[-1]) if len(x) <= _SHORT_LINE and not x.endswith(":")}
    return short.pop() if len(short) == 1 else None


def _up_to_closing_brace(value: str) -> str:
    depth = 1
    for brace in re.finditer(r"[{}]", value):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return value[: brace.start()]
    return value


def _undress(value: str) -> str:
    """Drop emphasis and quotes. The star of "T2*" is no emphasis."""
    for _ in range(4):
        value = re.sub(r"\*\*|`", "", value).strip().rstrip(".。").strip()
        wrapped = _WRAPPED.fullmatch(value)
        if wrapped is None:
            break
        value = wrapped[wrapped.lastindex or 0]
    return value


def field_texts(text: str, names: Iterable[str]) -> dict[str, str]:
    """What last follows each field's name, in `name: value` lines or in JSON, even if cut off."""
    ordered = sorted(names, key=len, reverse=True)
    spelt = ["[ _-]?".join(map(re.escape, re.split(r"[ _-]", name))) for name in ordered]
    alternatives = "|".join(f"({spelling})" for spelling in spelt) or "(?!)"
    key = re.compile(rf"""(?<![a-z0-9_])(?:{alternatives})["'* ]{{0,9}}+[:=|][ *]{{0,9}}+""", re.I)
    found: dict[str, str] = {}
    own_line: set[str] = set()
    keys = list(key.finditer(text))
    position = 0
    for match, following in zip(keys, [*keys[1:], None], strict=False):
        name = ordered[(match.lastindex or 1) - 1]
        before = text[max(0, match.start() - 12) : match.start()].rpartition("\n")[2]
        leads = not before.strip(" -*#|") or before.endswith('"')
        if match.start() < position or (name in own_line and not leads):
            continue
        rest = text[match.end() : match.end() + 2000]
        decoded = json_at(rest, 0) if before.endswith('"') else None
        if decoded:
            value = "" if decoded[0] is None else _as_text(decoded[0])
            position = match.end() + decoded[1]
        else:
            line = rest[: following.start() - match.end()] if following else rest
            value = line.lstrip().partition("\n")[0].strip(" ,;|")
        if not value.startswith("X (X is"):
            found[name] = value
            own_line.update([name] if leads else [])
    doubled = (n for n, s in zip(ordered, spelt, strict=True) if not past_contradiction(text, s))
    return found | dict.fromkeys(doubled, "")
