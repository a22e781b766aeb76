"""An answer's probability, from the tokens in which a reply gives it."""

import math
import re
from collections.abc import Collection, Sequence

from carepath.answers import Form, Value
from carepath.answers.reasoning import first_turn
from carepath.confidence.tokens import Token, covering, probability
from carepath.request import Reply

Span = tuple[int, int]

_ANSWER = r"answer|答案"
_MARKUP = r"[\s*_`\"'(\[{$]*+"
_NEGLIGIBLE = math.log(0.001)
_NEAR = 80  # characters between a field's name, or the word "answer", and what it introduces


def answer_probability(reply: Reply, form: Form, value: Value) -> float | None:
    """`value` is in the labels that were offered. None if the reply has no tokens for it."""
    text = first_turn(reply.text).visible
    parts = value.items() if isinstance(value, dict) else [("", value)]
    own: set[int] = set()
    for name, part in parts:
        span = part is not None and _span(text, form.fields.get(name, form), part, name)
        if not (span and (found := covering(reply.logprobs, text, *span))):
            return None
        own.update(range(found.start, found.stop))
    return probability(reply.logprobs[index] for index in sorted(own))


def rival_probability(
    reply: Reply, form: Form, given: str, rivals: Collection[str]
) -> float | None:
    """That of these options together, written where and as the reply wrote its own.

    None unless that can be told from the alternatives to the answer's last token.
    """
    text = first_turn(reply.text).visible
    span = _span(text, form, given, "")
    if not (span and (found := covering(reply.logprobs, text, *span))):
        return None
    tokens, written = reply.logprobs[found], text[slice(*span)]
    by_label = written.casefold() == given.casefold()
    each = [
        probability(tokens)
        if rival == given
        else _in_place_of(tokens, written, rival if by_label else form.options[rival])
        for rival in rivals
    ]
    return None if None in each else min(1.0, sum(filter(None, each)))


def _in_place_of(tokens: Sequence[Token], written: str, rival: str) -> float | None:
    *shared, (last, _, others) = tokens
    start = "".join(token[0] for token in shared)
    before, found, after = (start + last).rpartition(written)
    wanted = before + rival + after
    if not (found and others and wanted.casefold().startswith(start.casefold())):
        return None
    rest = wanted[len(start) :]
    alike = [p for text, p in others.items() if text.casefold() == rest.casefold()]
    if (logprob := others.get(rest, max(alike, default=None))) is not None:
        return probability(shared) * math.exp(logprob)
    # Leaving out the least likely golds would hide the largest changes.
    begun = any(text.strip() and rest.startswith(text) for text in others)
    return 0.0 if not begun and min(others.values()) < _NEGLIGIBLE else None


def _span(text: str, form: Form, value: Value, field: str) -> Span | None:
    """Where a text gives this value: from the first to the last of the options that it names."""
    marker = r"(?<![a-z])" + re.escape(field).replace("_", "[_ ]") if field else _ANSWER
    if isinstance(value, dict):
        return _line(text, marker)
    items = [value] if isinstance(value, str) else value or ["none"]
    patterns = [_spellings(item, form) for item in items]
    if not (first := _deciding(text, re.compile("|".join(patterns)), marker)):
        return _line(text, marker)
    named = [re.compile(each).search(text, first.start()) for each in patterns]
    if None in named:
        return _line(text, marker)
    return first.start(), max(each.end() for each in named if each)


def _spellings(item: str, form: Form) -> str:
    """A lone letter keeps its case, and is no article."""
    wordings = sorted({item, form.options.get(item) or item}, key=len, reverse=True)
    each = (
        f"{x}(?! (?!and|or|is|because|as|since)[a-z])"
        if x in ("A", "I")
        else re.escape(x)
        if len(x) == 1
        else f"(?i:{re.escape(x)})"
        for x in wordings
    )
    return rf"(?<![A-Za-z\d])(?:y?[cp](?=[TNM]\d))?(?:{'|'.join(each)})(?![A-Za-z\d])"


def _deciding(text: str, spellings: re.Pattern[str], marker: str) -> re.Match[str] | None:
    """The mention on the last answer line, or else the one that opens the reply, or the last."""
    mentions = list(spellings.finditer(text))
    line = rf"(?:(?:{marker}){_MARKUP}[:：=]|\\boxed){_MARKUP}(?:(?:option|\\\w+){_MARKUP})*+\Z"
    sentence = rf"(?:{marker})(?: is| would be|是|为)[:：]?{_MARKUP}(?:option{_MARKUP})?\Z"
    for before in (line, sentence, rf"\A{_MARKUP}\Z"):
        introduces = re.compile(before, re.IGNORECASE)
        for mention in reversed(mentions):
            if introduces.search(text, max(0, mention.start() - _NEAR), mention.start()):
                return mention
    return mentions[-1] if mentions else None


def _line(text: str, marker: str) -> Span | None:
    """For an answer in words of its own: the rest of its line, or a reply of one line."""
    lines = list(re.finditer(rf"(?:{marker})[ *_`\"']*+[:：=]\s*+(.+)", text, re.IGNORECASE))
    return lines[-1].span(1) if lines else None if "\n" in text else (0, len(text))
