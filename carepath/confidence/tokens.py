"""Asking a back end for log-probabilities, and what is kept of them."""

import codecs
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from carepath.answers import Form
from carepath.answers.reasoning import first_turn
from carepath.errors import InputError
from carepath.request import Reply, Request

Token = tuple[str, float, Mapping[str, float]]
"""Its text, its log-probability, and those of the likeliest tokens in its place."""
Step = tuple[int, float, Mapping[int, float]]
"""The same by the tokens' numbers, from a model in process."""

LOGPROBS = "logprobs"
"""In the settings of a request, so that a reply without them is never taken for one with."""
ALTERNATIVES = 10
OTHER_WAYS = "Use confidence=stated, or confidence=votes with vote=5."
_IMPOSSIBLE = -9999.0  # JSON has no infinity
_BROKEN = "\ufffd"
_CONTEXT = 6  # tokens or characters


def wants_logprobs(request: Request) -> bool:
    """An open answer and an arm's notes have no confidence."""
    return bool(request.settings.get(LOGPROBS)) and request.form.kind != "open"


def whole_characters(pieces: Iterable[tuple[bytes, float, Mapping[str, float]]]) -> Iterator[Token]:
    """The tokens that share a character become one. vLLM gives all but the last as no bytes."""
    decoder, text, before = codecs.getincrementaldecoder("utf-8")("replace"), "", list[float]()
    others: Mapping[str, float] = {}
    for piece, logprob, others in pieces:
        text += decoder.decode(piece)
        if decoder.getstate()[0] or not text:
            before.append(logprob)
        else:
            yield text, sum(before) + logprob, {} if before else others
            text, before = "", []
    if len(before) == 1 and not decoder.getstate()[0]:  # llama.cpp's end of the reply has no text
        yield "", before[0], others


def decoded(steps: Sequence[Step], decode: Callable[[list[int]], str], form: Form) -> list[Token]:
    """Each is decoded after those before it, since a tokenizer may drop a first token's space."""
    numbers, tokens, start = [step[0] for step in steps], list[Token](), 0
    for end, (_, _, others) in enumerate(steps, 1):
        context = numbers[max(0, start - _CONTEXT) : start]
        known = len(decode(context))
        text = decode(context + numbers[start:end])[known:]
        if text.endswith(_BROKEN) and end - start < _CONTEXT:
            continue
        named = others if end - start == 1 and _may_choose(text, tokens, form) else {}
        rivals = {
            decode([*context, n])[known:]: named[n] for n in sorted(named, key=named.__getitem__)
        }
        tokens.append((text, sum(step[1] for step in steps[start:end]), rivals))
        start = end
    return tokens


def as_stored(request: Request, reply: Reply) -> Reply:
    """Without the reasoning's tokens, and with alternatives only at and after a possible option.

    Raises InputError if the reply lacks the log-probabilities that were asked for.
    """
    if not (reply.logprobs or wants_logprobs(request)):
        return reply
    visible, tokens = first_turn(reply.text).visible, reply.logprobs
    if not visible or reply.finish == "refused" or reply.tool_calls:
        return replace(reply, logprobs=())
    if not tokens or not all(logprob < 1e-3 for _, logprob, _ in tokens):
        raise InputError(
            "confidence=logprobs: the model replied without log-probabilities, so its server "
            f"ignores the request for them. {OTHER_WAYS}"
        )
    whole = covering(tokens, visible, 0, len(visible))
    kept = list[Token]()
    for text, logprob, others in tokens[whole.start if whole else 0 :]:
        named = others if _may_choose(text, kept, request.form) else {}
        kept.append((text, _short(logprob), {k: _short(v) for k, v in named.items()}))
    return replace(reply, logprobs=kept)


def covering(tokens: Sequence[Token], text: str, start: int, end: int) -> slice | None:
    """The tokens that wrote `text[start:end]`. None if they spell something else.

    A server's tokens may begin with the reasoning, end with a control token and differ from the
    text in their spaces. Where they garble a character too, the place is found by what precedes it.
    """
    owners = [index for index, token in enumerate(tokens) for _ in _bare(token[0])]
    spelt, whole = "".join(_bare(token[0]) for token in tokens), _bare(text)
    first, last = len(_bare(text[:start])), len(_bare(text[:end]))
    if first == last:
        return None
    if (shift := spelt.rfind(whole)) < 0:
        near, shift = whole[max(0, first - _CONTEXT) : last], len(spelt)
        for _ in range(1 + whole.count(near, last)):
            if (shift := spelt.rfind(near, 0, shift)) < 0:
                return None
        shift += len(near) - last
    return slice(owners[shift + first], owners[shift + last - 1] + 1)


def probability(tokens: Iterable[Token]) -> float:
    return math.exp(sum(logprob for _, logprob, _ in tokens))


def core(token: str) -> str:
    """What a token says, whatever its case and the marks around it."""
    return token.strip(" \n.,:;*()[]{}\"'").casefold()


def _bare(text: str) -> str:
    return "".join(text.replace(_BROKEN, "").split())


def _short(logprob: float) -> float:
    """By significant digits, since a sure model's answers differ only in the sixth decimal."""
    return float(f"{min(0.0, max(logprob, _IMPOSSIBLE)):.6g}")


def _may_choose(text: str, before: Sequence[Token], form: Form) -> bool:
    """Whether this token or the one before it may name an option."""
    parts = form.fields.values() or [form]
    spellings = [x.casefold() for part in parts for pair in part.options.items() for x in pair]
    said = filter(None, map(core, (text, *(token[0] for token in before[-1:]))))
    return any(x.endswith(each) or x in each.split() for each in said for x in spellings)
