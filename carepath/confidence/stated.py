"""The line in which a model is asked to say how sure it is."""

import re
from dataclasses import replace

from carepath.answers.reasoning import first_turn
from carepath.answers.text import narrow
from carepath.request import Message, Reply

INSTRUCTION = (
    '\n\nAfter your answer, add one more line, "Confidence: N%", where N is the chance, from 0 to '
    "100, that your whole answer is right."
)
STATED = "stated"
"""In the details of a task's reply: what was taken out of its text."""

_NAME = r"(?:my )?(?:confidence(?: level| score)?|置信度|信心)[ *_\"]{0,4}[:：]"
_NUMBER = r"[\s*_\"]{0,9}+(\d{1,3}+(?>(?:[.,]\d{1,9}+)?)) ?+(?>([%％]|/ ?100)?)"
_STATEMENT = re.compile(rf"{_NAME}{_NUMBER}(?!\d| ?(?:[-–~/]|to|out of) ?\d)", re.IGNORECASE)
_LINE = re.compile(
    rf"^[ *_#>-]*+{_NAME}(?>(?:{_NUMBER})?)(?!.*(?:answer[ *]*:|答案)).*+\n?", re.I | re.M
)
_ASIDE = re.compile(rf"(?:[,;]\s{{0,9}}| )?[(\[\"]?{_NAME}{_NUMBER}[)\]\"]?", re.IGNORECASE)


def asking(messages: tuple[Message, ...]) -> tuple[Message, ...]:
    """Only the question at hand asks for the line, since the earlier replies are shown without."""
    for at in reversed(range(len(messages))):
        if (last := messages[at]).role == "user":
            asks = replace(last, parts=(*last.parts, INSTRUCTION))
            return (*messages[:at], asks, *messages[at + 1 :])
    return messages


def set_apart(reply: Reply) -> Reply:
    """So the answer is read, and later turns are asked, as if the line had never been written."""
    visible = first_turn(reply.text).visible
    if not (found := [*_STATEMENT.finditer(visible)] or [*_LINE.finditer(visible)]):
        return reply
    reasoning = reply.text.rpartition(visible)[0]
    text = reasoning + _ASIDE.sub("", _LINE.sub("", visible)).rstrip()
    return replace(reply, text=text, details={**reply.details, STATED: found[-1][0]})


def stated_probability(reply: Reply) -> float | None:
    """A bare number is a percentage, as was asked, unless it is a fraction. A bare 1 is either."""
    if not (found := _STATEMENT.search(reply.details.get(STATED, ""))):
        return None
    number = float(narrow(found[1]).replace(",", "."))
    if found[2] or number > 1:
        return number / 100 if number <= 100 else None
    return None if found[1] == "1" else number
