"""MTBBench's answer tag."""

import re
from dataclasses import replace

from carepath.answers import Form, Reader, Value, careful

NAME = "mtbbench"

_TAG = re.compile(r"\[ANSWER:\s*+([A-Z])(?=[)\]\s])")
_BARE = re.compile(r"\s*+([A-Z])(?=[)\] ]|$)")
_WORDED = re.compile(
    r"(\[ANSWER: *+|\A)([A-Z])\)(?! (?:or|and|is)\b)"
    r"(?>(?:(?!\b[A-Z]\)|\b(?:incorrect|wrong)\b)[^\]\n])*)(?=\]|\Z)"
)


def _careful(text: str, form: Form) -> "Value | None":
    """In its tags the words after a letter are free, unless they name another or disown it."""
    plain = replace(form, reader=None)
    return careful.read(text, plain) or careful.read(_WORDED.sub(r"\1\2", text), plain)


def _official(reply: str, form: Form) -> str | None:
    """The last tag counts. MTBBench's logs keep only a tag's inside, so that is read too."""
    letters = _TAG.findall(reply)
    if not letters and (bare := _BARE.match(reply)):
        letters = [bare[1]]
    return letters[-1] if letters and letters[-1] in form.options else None


READERS = {
    NAME: Reader(
        _careful,
        _official,
        reads_reasoning=True,
        instruction="End your reply with [ANSWER: X], where X is the letter of your choice.",
        line="[ANSWER: {}]",
    )
}
