"""The `careful` policy: what an attentive reader would take as the answer."""

from collections import deque
from collections.abc import Callable

from carepath.answers.careful import choices, texts
from carepath.answers.form import Extracted, Form, Value
from carepath.answers.patterns import pattern
from carepath.answers.reasoning import first_turn
from carepath.answers.text import narrow

_END_LENGTH = 12_000
_MARKER = pattern(r"[Aa]nswer|ANSWER|答案|\\boxed")
_INVISIBLE = pattern("[\u200b-\u200d\u2060\ufeff\r]")


def extract(reply: str, form: Form) -> Extracted:
    _, visible, cut_off = first_turn(reply)
    if cut_off or not visible:
        return Extracted(None, cut_off)
    return Extracted(visible if form.kind == "open" else read(visible, form))


def read(visible: str, form: Form) -> "Value | None":
    """Read text that holds no reasoning."""
    if form.kind == "fields":
        return read_fields(visible, form, special=read)
    text = _tidy(visible)
    if reader := form.own_reader:
        return reader.careful(text, form)
    if form.kind == "choice":
        return choices.one(text, form.options)
    if form.kind == "choices":
        return choices.several(text, form.options)
    return texts.short_text(text)


def read_fields(
    visible: str, form: Form, *, special: Callable[[str, Form], "Value | None"]
) -> "Value | None":
    """Read each field after its name. One with a reader of its own goes to `special` instead."""
    text = _tidy(visible)
    stated = texts.field_texts(text, form.fields)
    values: dict[str, Value | None] = {}
    for name, part in form.fields.items():
        if part.reader:
            values[name] = special(visible, part)
        elif name in stated:
            values[name] = read(stated[name] if part.fields else f"Answer: {stated[name]}", part)
        else:
            values[name] = read(text, part) if len(form.fields) == 1 else None
    return values if any(value is not None for value in values.values()) else None


def _tidy(text: str) -> str:
    """Of a runaway reply, keep both ends and the last few answer markers between them."""
    if len(text) > 3 * _END_LENGTH:
        markers = deque(_MARKER.finditer(text, _END_LENGTH, len(text) - _END_LENGTH), maxlen=20)
        middle = [text[marker.start() - 100 : marker.end() + 300] for marker in markers]
        text = "\n…\n".join([text[:_END_LENGTH], *middle, text[-_END_LENGTH:]])
    return texts.as_json(_INVISIBLE.sub("", narrow(text)).replace("’", "'"))
