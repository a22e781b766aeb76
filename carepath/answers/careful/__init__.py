"""The `careful` policy: `units` turns a reply into symbols, and `grammar` accounts for them."""

import re
from collections import deque
from collections.abc import Callable, Iterable

from carepath.answers import declining
from carepath.answers.careful import grammar, records, texts
from carepath.answers.careful.options import Spellings
from carepath.answers.careful.units import Row
from carepath.answers.form import Extracted, Form, Value
from carepath.answers.patterns import pattern
from carepath.answers.reasoning import first_turn
from carepath.answers.text import narrow

_END_LENGTH = 5_000
_MARKER = pattern(r"[Aa]nswer|ANSWER|答案|\\boxed")
_INVISIBLE = pattern("[\u200b-\u200d\u2060\ufeff\r]")
# The "c" of cT3 and the "yp" of ypN1 say how a stage was found, and not which it is.
_STAGE_PREFIX = pattern(r"(?<![A-Za-z])y?[cpr](?=[TNM]\d)")
_NUMBERED = pattern(r"^ *+\d\d?[.)] (?=\S)", re.M)
_WORDS = pattern(r"(?>(?:(?!answer)[a-z\d]++(?: (?=.)|\Z))+)", re.I | re.A)
_NEXT_QUESTION = pattern(r"\n\n(?:Question|Q):")  # a base model may ask itself another
_NONE = "none|none of these|none of them|none of the above|none of the options|[]|以上都不是"


def extract(reply: str, form: Form) -> Extracted:
    _, visible, cut_off = first_turn(reply)
    if cut_off or not visible or form.kind == "open":
        return Extracted(None if cut_off else visible or None, cut_off)
    return Extracted(None if answers_twice(visible, form) else read(visible, form))


def answers_twice(visible: str, form: Form) -> bool:
    """Whether it answers, goes on to a question of its own, and then answers otherwise."""
    first, *more = _NEXT_QUESTION.split(visible, maxsplit=1)
    answered = bool(more) and "Answer:" in first
    return answered and read(first, form) not in (None, read(visible, form))


def read(visible: str, form: Form) -> "Value | None":
    """Read text that holds no reasoning."""
    if form.kind == "fields":
        return read_fields(visible, form, special=read)
    if reader := form.own_reader:
        return reader.careful(tidy(visible), form)
    # The last line that the prompt asks for needs no grammar.
    before, marker, said = visible.rpartition("Answer: ")
    simple = _WORDS.fullmatch(said) if form.kind == "text" else said in form.options
    if marker and simple and before[-2:] in ("", ".\n", "\n\n"):
        return [said] if form.kind == "choices" else said
    if declining.no_means_cannot(visible) and not any(
        map(declining.no_means_cannot, form.options.values())
    ):
        return None
    if form.kind == "text":
        return texts.short_text(plain(visible))
    return (one if form.kind == "choice" else several)(tidy(visible), form.options.items())


def one(text: str, spellings: Iterable[tuple[str, str]]) -> str | None:
    """The one option that a text chooses. A label may come with several wordings."""
    chosen = _chosen(text, tuple(spellings), sets=False)
    return next(iter(chosen)) if chosen and len(chosen) == 1 else None


def several(text: str, spellings: Iterable[tuple[str, str]]) -> list[str] | None:
    """The options that a text chooses, in their own order. It may say that none applies."""
    offered = tuple(spellings)
    taken = {wording.lower().rstrip(".") for pair in offered for wording in pair}
    none = tuple(("", wording) for wording in _NONE.split("|") if wording not in taken)
    chosen = _chosen(text.replace("\\boxed{}", "\\boxed{[]}"), offered + none, sets=True)
    if not chosen or ("" in chosen and len(chosen) > 1):
        return None
    return [label for label in dict(offered) if label in chosen]


def _chosen(text: str, spellings: Spellings, *, sets: bool) -> frozenset[str] | None:
    text, named = records.json_answer(text), [x for pair in spellings for x in pair]
    text = text if any(map(_STAGE_PREFIX.search, named)) else _STAGE_PREFIX.sub("", text)
    text = text if any(map(str.isdigit, named)) else _NUMBERED.sub("", text)
    return grammar.settle(Row(text, spellings, sets=sets))


def read_fields(
    visible: str, form: Form, *, special: Callable[[str, Form], "Value | None"]
) -> "Value | None":
    """Read each field after its name. One with a reader of its own goes to `special` instead."""
    text = tidy(visible)
    stated = records.field_texts(text, form.fields)
    values: dict[str, Value | None] = {}
    for name, part in form.fields.items():
        if part.reader:
            values[name] = special(visible, part)
        elif name in stated and part.kind == "text":
            values[name] = texts.short_text(f"Answer: {stated[name]}", whole=True)
        elif name in stated:
            values[name] = read(stated[name] if part.fields else f"Answer: {stated[name]}", part)
        else:
            values[name] = read(text, part) if len(form.fields) == 1 else None
    return values if any(value is not None for value in values.values()) else None


def plain(text: str) -> str:
    """Tidied, and with any answer in JSON as an answer line."""
    return records.json_answer(tidy(text))


def tidy(text: str) -> str:
    """In plain characters, and with any JSON mended."""
    text = _shortened(narrow(_shortened(text)))
    return records.as_json(_INVISIBLE.sub("", text).replace("’", "'"))


def _shortened(text: str) -> str:
    """Of a runaway reply, keep both ends and the last few answer markers between them."""
    if len(text) <= 4 * _END_LENGTH:
        return text
    markers = deque(_MARKER.finditer(text, _END_LENGTH, len(text) - _END_LENGTH), maxlen=20)
    middle = [text[marker.start() - 100 : marker.end() + 300] for marker in markers]
    return " … \n".join([text[:_END_LENGTH], *middle, text[-_END_LENGTH:]])
