"""An answer's probability, from the tokens in which a reply gives it."""

import math
import re
from collections.abc import Collection, Sequence

from carepath.answers import Form, Value, extract
from carepath.answers.reasoning import first_turn
from carepath.confidence.tokens import Token, core, covering, probability
from carepath.request import Reply

Span = tuple[int, int]
Mention = re.Match[str]

_ANSWER = r"answer|答案"
_MARKUP = r"[\s*_`\"'(\[{$-]*+"
_ONE_MORE = re.compile(r"\s*(?:[,，、;/&+和与]|and\b)")
_NEGLIGIBLE = math.log(0.001)
_NEAR = 80  # characters between a field's name, or the word "answer", and what it introduces
_TRIED = 8  # mentions, each of which costs a reading of the whole reply


def answer_probability(reply: Reply, form: Form, value: Value) -> float | None:
    """`value` is in the labels that were offered. None if the reply has no tokens for it."""
    text = first_turn(reply.text).visible
    parts = value.items() if isinstance(value, dict) else [("", value)]
    own, ended = set[int](), 1.0
    for name, part in parts:
        its = form.fields.get(name, form)
        span = part is not None and _span(text, its, part, name)
        if not (span and (found := covering(reply.logprobs, text, *span))):
            return None
        own.update(range(found.start, found.stop))
        ended *= _ending(reply.logprobs[found.stop - 1 :], text[slice(*span)], its)
    return ended * probability(reply.logprobs[index] for index in sorted(own))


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

    def weighed(rival: str) -> float | None:
        if rival == given:
            return answer_probability(reply, form, given)
        wording = rival if by_label else form.options[rival]
        if any(_in_place_of(tokens, written, x) is None for x in _longer(wording, form)):
            return None  # the tokens of T1 may be the start of T1a
        return _in_place_of(tokens, written, wording)

    each = list(map(weighed, rivals))
    return None if None in each else min(1.0, sum(filter(None, each)))


def _ending(tokens: Sequence[Token], written: str, form: Form) -> float:
    """The chance that an answer ends with the first of these, and grows into no other answer."""
    if len(tokens) < 2 or not tokens[0][0][-1].isalnum():
        return 1.0
    chosen, _, others = tokens[1]
    longer = _longer(written, form)

    def grows(text: str) -> bool:
        if form.kind == "choices" and (_ONE_MORE.match(text) or text.strip() in form.options):
            return True
        return bool(text.strip()) and any(x.startswith((written + text).casefold()) for x in longer)

    return max(0.0, 1 - sum(math.exp(p) for x, p in others.items() if x != chosen and grows(x)))


def _longer(wording: str, form: Form) -> list[str]:
    """The labels that begin with this label, or the texts that begin with this text."""
    start, labels = wording.casefold(), [label.casefold() for label in form.options]
    kin = labels if start in labels else map(str.casefold, form.options.values())
    return [each for each in kin if each != start and each.startswith(start)]


def _in_place_of(tokens: Sequence[Token], written: str, rival: str) -> float | None:
    *shared, (last, _, others) = tokens
    start = "".join(token[0] for token in shared)
    before, found, after = (start + last).rpartition(written)
    wanted = before + rival + after
    if not (found and others and wanted.casefold().startswith(start.casefold())):
        return None
    rest = wanted[len(start) :]
    if alike := [p for text, p in others.items() if core(text) == core(rest)]:
        return probability(shared) * math.exp(max(alike))
    # Leaving out the least likely golds would hide the largest changes.
    begun = any(core(text) and core(rest).startswith(core(text)) for text in others)
    return 0.0 if not begun and min(others.values()) < _NEGLIGIBLE else None


def _span(text: str, form: Form, value: Value, field: str) -> Span | None:
    """Where a text gives this value: from the first to the last of the options that it names."""
    marker = r"(?<![a-z])" + re.escape(field).replace("_", "[_ ]") if field else _ANSWER
    if isinstance(value, dict):
        return _line(text, marker)
    items = [value] if isinstance(value, str) else value or ["none"]
    line = rf"(?:(?:{marker}){_MARKUP}[:：=]|\\boxed){_MARKUP}(?>(?:(?:option|\\\w+){_MARKUP})*)\Z"
    sentence = rf"(?:{marker})(?: is| would be|是|为)[:：]?{_MARKUP}(?:option{_MARKUP})?\Z"
    patterns = [_spellings(item, form, on_line=True) for item in items]
    if not (first := _introduced([*re.finditer("|".join(patterns), text)], line)):
        patterns = [_spellings(item, form, on_line=False) for item in items]
        mentions = [*re.finditer("|".join(patterns), text)]
        first = _introduced(mentions, sentence) or _deciding(mentions, form, items)
    if not first or None in (
        named := [re.compile(x).search(text, first.start()) for x in patterns]
    ):
        return _line(text, marker)
    return first.start(), max(each.end() for each in named if each)


def _spellings(item: str, form: Form, *, on_line: bool) -> str:
    """In prose a lone letter keeps its case, and is no article. On an answer line, AC is a set."""
    letters = "".join(label for label in form.options if len(label) == 1 and label.isupper())
    each = []
    for x in sorted({item, form.options.get(item) or item}, key=len, reverse=True):
        if len(x) > 1 or (on_line and x not in "AI"):
            each.append(f"(?i:{re.escape(x)})")
        elif x in "AI":
            letter = r"(?! (?!and|or|is|because|as|since)[a-z])"
            each.append(f"{x}|{x.lower()}{letter}" if on_line else x + letter)
        else:
            each.append(re.escape(x))
    if on_line and form.kind == "choices" and item in letters:
        each.append(f"[{letters}]{{0,25}}{item}[{letters}]*+")
    return rf"(?<![A-Za-z\d])(?:y?[cp](?=[TNM]\d))?(?:{'|'.join(each)})(?![A-Za-z\d])"


def _introduced(mentions: Sequence[Mention], before: str) -> Mention | None:
    """The last that follows such words."""
    follows = re.compile(before, re.IGNORECASE).search
    found = (x for x in mentions[::-1] if follows(x.string, max(0, x.start() - _NEAR), x.start()))
    return next(found, None)


def _deciding(mentions: Sequence[Mention], form: Form, items: Collection[str]) -> Mention | None:
    """The first in whose place another option changes what is read. Later ones only repeat it."""
    if len(mentions) < 2:
        return mentions[0] if mentions else None
    text, other = mentions[0].string, next((x for x in form.options if x not in items), "none")
    read = extract(text, form)
    for each in (mentions[0], *mentions[1:][-_TRIED:]):
        if extract(text[: each.start()] + other + text[each.end() :], form) != read:
            return each
    return mentions[-1]


def _line(text: str, marker: str) -> Span | None:
    """For an answer in words of its own: the rest of its line, or a reply of one line."""
    lines = list(re.finditer(rf"(?:{marker})[ *_`\"']*+[:：=]\s*+(.+)", text, re.IGNORECASE))
    return lines[-1].span(1) if lines else None if "\n" in text else (0, len(text))
