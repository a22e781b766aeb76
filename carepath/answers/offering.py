"""A task's options offered in another way: each under the next letter, or not at all.

Both are pure functions of the task's form, so a stored reply is read again without the arm.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Literal

from carepath.answers.form import Form, Value
from carepath.answers.patterns import pattern
from carepath.answers.text import fold

Offer = Literal["rotated", "withheld"]
RECORD_KEY = "options"
"""Under which a turn's record names its offer."""

_NAMES_OTHERS = pattern(r"\b[A-H](?:,| and| or| &|\s?[和或与、])\s?[A-H]\b(?!-)", re.ASCII)


def offered(form: Form, offer: Offer) -> Form:
    """The form under this offer, or the very same one where the offer cannot apply."""
    if form.own:
        return form
    if not form.fields:
        return _rotated(form) if offer == "rotated" else _withheld(form)
    fields = {name: offered(part, offer) for name, part in form.fields.items()}
    return form if fields == form.fields else replace(form, fields=fields, own=form)


def recorded_form(form: Form, record: Mapping[str, object]) -> Form:
    """The form in which a stored turn was asked, given its task's own."""
    offer = record.get(RECORD_KEY)
    return offered(form, offer) if offer == "rotated" or offer == "withheld" else form


def has_letters(form: Form) -> bool:
    return len(form.options) > 1 and all(len(x) == 1 and x.isalpha() for x in form.options)


def withholds(form: Form) -> bool:
    return bool(form.own and form.kind == "text") or any(map(withholds, form.fields.values()))


def readable(form: Form) -> Form:
    """A plain form that reads replies to this one. A withheld letter was never seen: it is none."""
    if form.own and form.kind == "text":
        texts = dict.fromkeys(form.stands_for, "")
        return Form(form.own.kind, texts if has_letters(form.own) else form.own.options)
    fields = {name: readable(part) for name, part in form.fields.items()}
    return replace(form, fields=fields, own=None, stands_for={})


def as_own(form: Form, value: Value) -> Value:
    """A value that was read with `readable`, in the task's own labels and their order."""
    if isinstance(value, dict):
        return _each_field(form, value, as_own)
    if isinstance(value, str):
        return form.stands_for.get(value, value)
    meant = {form.stands_for.get(label, label) for label in value}
    return [label for label in form.own.options if label in meant] if form.own else value


def as_offered(form: Form, value: Value) -> Value:
    """The reverse of `as_own`."""
    if isinstance(value, dict):
        return _each_field(form, value, as_offered)
    names = {own: name for name, own in form.stands_for.items()}
    return names.get(value, value) if isinstance(value, str) else [names.get(x, x) for x in value]


def _each_field(
    form: Form, value: Mapping[str, Value | None], change: Callable[[Form, Value], Value]
) -> Value:
    return {name: part and change(form.fields[name], part) for name, part in value.items()}


def _rotated(form: Form) -> Form:
    if not (has_letters(form) and _stand_alone(form)):
        return form
    letters = list(form.options)
    stands_for = dict(zip(letters, [letters[-1], *letters[:-1]], strict=True))
    options = {letter: form.options[own] for letter, own in stands_for.items()}
    return replace(form, options=options, own=form, stands_for=stands_for)


def _withheld(form: Form) -> Form:
    if not form.options or form.reader or (has_letters(form) and not _stand_alone(form)):
        return form
    names = {(text if has_letters(form) else label): label for label, text in form.options.items()}
    return Form("text", own=form, stands_for=names)


def _stand_alone(form: Form) -> bool:
    """Whether each option has a text of its own, and none is like "A and C"."""
    texts = [text for label, text in form.options.items() if text not in ("", label)]
    distinct = len(set(map(fold, texts))) == len(form.options)
    return distinct and not any(map(_NAMES_OTHERS.search, texts))
