"""Which option a reply settles on.

A reply makes statements of differing force. The last of the most forceful decides, unless the
reply goes on to take it back. If that statement hedges or names no real option, nothing is read:
falling back on a weaker one would be a guess.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from carepath.answers.careful import language
from carepath.answers.careful.mentions import UNKNOWN, Mention, Options, options_in
from carepath.answers.careful.texts import declarations, declares, json_answer
from carepath.answers.patterns import pattern

_CHOOSING = pattern(
    r"\b(?:choose|chose|select|pick|go(?:ing)? with|opt for|recommend|favou?r|prefer|say"
    r"|(?:best|correct|right|appropriate|likely|preferred|final|my)(?: [a-z]+){1,3}? (?:is|are"
    r"|would be)|(?:is|be)(?= (?:option|choice)\b))\b"
    r"|^[ *#]*+(?:choice|option|conclusion|decision|selection|结论)[ *]*+:"
    r"|选择|首选|选(?![项择])|推荐|建议|倾向于?|(?:选项|方案|处理|策略|决策|医嘱|诊断|的)应?[是为]",
    re.I | re.M,
)
_CHANGING = pattern(
    r"\b(?:chang|switch|revis|correct)\w* (?:(?:my|the) (?:answer|choice) |it |that )?to\b"
    r"|\bI mean[t]?\b|改[为成选]|更正为",
    re.I,
)
_CONCLUDING = pattern(
    r"\b(?:so|thus|therefore|hence|it is|it's|should be|must be|leaves|actually|wait)\b,?"
    r"|(?<!thing )(?<!all )\bbut\b,?|\bno[,:]|\bon (?:reflection|second thoughts?)[,:]"
    r"|(?<=,)是|因此|所以|故|即|而是|应该?[是为]|综上,?|→|=>",
    re.I,
)
_PRAISE = pattern(
    r"[ *]*+(?:(?:is|are|seems|would be|remains) (?:\w+ly )?(?:the |my )?(?:one )?"
    r"(?:correct|right\b|best|better(?=\.|$)|answer|preferred"
    r"|most (?:appropriate|likely|suitable|accurate))"
    r"|fits best|(?:[是为]|才是?)?(?:最为?|更为?|才)(?:合适|合理|恰当|佳|优|符合|可能|适合)"
    r"|(?:[是为]|才是?|均|都)?(?:正确|对的|首选))",
    re.I,
)
_SECOND_GUESS = pattern(
    r"[-–](?=\w)| to | ?\| ?|[\s,;.。!*(\-–—]{0,12}+(?:(?:but|(?:al)?though|however|and|or)\b,? ?)?"
    r"(?:(?:maybe|perhaps|possibly|alternatively|otherwise|else|(?<=or )even),? "
    r"(?:also |it is |it's )?"
    r"|(?:(?:it|this|the answer) )?(?:could|may|might) (?:also |(?:just as )?well |equally )?be "
    r"|(?:但是?|不过)?(?:或者?|也许|也有?可能){1,2}是?|(?:/or|vs\.?|versus) |(?<=or ))",
    re.I,
)
_CONCEDING = pattern(
    r"[\s,;.。*(\-–—]{0,12}+(?:(?:but|(?:al)?though|however),? |但是?|不过)?", re.I
)
_UNSURE = r"(?:but )?I(?:'m| am) (?:not |un)(?:sure|certain)\b"
_GUESS_ENDS = pattern(
    rf"(?: (?:too|as well|instead))?[ *)]*+(?:[.。!\n]|\??\s*+$|,? (?={_UNSURE}))", re.I
)
_REBUTTAL = pattern(
    rf"[\s*]*+(?!{_UNSURE})(?:(?:but|however|yet|if|unless)\b|但|不过|然而|如果|若|[^.。\n]{{0,200}}"
    r"(?:\b(?:exclud|rul\w+ (?:\w+ )?out|against|unlikely|less likely)|排除|不支持))",
    re.I,
)
_ALSO_POSSIBLE = pattern(
    r" (?:is|remains|seems) (?:also |equally |still )?possible| (?:could|may|might) also be "
    r"(?:right|correct)|也有?可能",
    re.I,
)
_NO_CHOICE = pattern(
    r"[\s*]*+(?:none|neither|unknown|unclear|n/a|cannot|unable|无法|不确定|都不|均不)", re.I
)
_EMPTY_SET = pattern(
    r"[\s*]*+(?:none(?: of (?:these|them|the above|the options))?|\[ ?\]|(?<=\{)(?=\})|以上都不是)"
    r"(?=[ *.。}]*+(?:\n|$))",
    re.I,
)
_LINE = pattern(r"\S[^\n]*+")
_LINE_ENDS = pattern(r"[ \t.。!;*`]*+(?:\n|$)")
_SENTENCE_ENDS = pattern(r"[ \t]*+(?:[.。!\n]|$)")
_SET_OFF = pattern(r"[ \t]*+(?:[.。:,、(\-–—]|\n|$|because|since)")
_STANDS_ALONE = pattern(rf" ?(?:{language.COPULA})?[ \t]*+(?:[.。!:,;、(\-–—]|\n|$)")
_NEXT_ITEM = pattern(r"[^\n]{0,300}+\n(?=[^\n])")
_SHORT_REPLY = 300


class Force(IntEnum):
    PLACED = 1  # opens the reply, or is its only labelled line
    CHOSEN = 2  # "I would pick B", "B is best"
    DECLARED = 3  # "Answer: B", a box, a last line that is just B


class Statement(NamedTuple):
    force: Force
    mention: Mention


def one(text: str, wordings: Mapping[str, str], *, by_letter: bool = False) -> str | None:
    """With `by_letter`, a letter stands even beside another option's wording."""
    mention = settle(text, wordings, by_letter=by_letter)
    if mention is None or len(mention.labels) > 1 or UNKNOWN in mention.labels:
        return None
    return mention.labels[0]


def several(text: str, wordings: Mapping[str, str]) -> list[str] | None:
    mention = settle(text, wordings, multiple=True)
    if mention is None or mention.hedged or UNKNOWN in mention.labels:
        return None
    return [label for label in wordings if label in mention.labels]


def settle(
    text: str, wordings: Mapping[str, str], *, by_letter: bool = False, multiple: bool = False
) -> Mention | None:
    text = json_answer(text)
    search = _settled_again if len(text) <= _SHORT_REPLY else _settled
    return search(text, options_in(text, wordings, by_letter=by_letter), multiple=multiple)


def _settled(text: str, options: Options, *, multiple: bool) -> Mention | None:
    mentions = list(options.everywhere(text))
    statements = [
        *_declared(text, options, mentions, multiple=multiple),
        *_chosen(text, options, mentions),
        *_placed(text, options, multiple=multiple),
    ]
    if not statements and multiple and _EMPTY_SET.match(text) and "\n" not in text.strip():
        return _only_mention(text, mentions) or Mention((), 0, len(text), by_label=False)
    if not statements:
        return _only_mention(text, mentions)
    # Of two that end together, as in "\boxed{A} or \boxed{B}", the longer holds the other.
    force, best = max(statements, key=lambda s: (s.force, s.mention.end, -s.mention.start))
    later = sorted(
        (each.mention for each in statements if each.mention.start >= best.end),
        key=lambda mention: mention.start,
    )
    correction = language.CORRECTION.search(text, best.end)
    if correction and later and later[-1].start >= correction.start():
        return later[-1]
    if _taken_back(text, best, mentions, corrected=correction is not None):
        return later[-1] if later else None
    if hedge := _hedge(text, options, best, [each.mention for each in statements]):
        return hedge
    if multiple and force is Force.CHOSEN:
        return _all_praised(text, mentions, best)
    return best


_settled_again = lru_cache(maxsize=1024)(_settled)


def _declared(
    text: str, options: Options, mentions: list[Mention], *, multiple: bool
) -> Iterator[Statement]:
    for cue in (*declarations(text), *_CHANGING.finditer(text)):
        mention = options.at(text, cue.end())
        if mention is None and multiple and (none := _EMPTY_SET.match(text, cue.end())):
            mention = Mention((), cue.end(), none.end(), by_label=False)
        if mention is None and _NO_CHOICE.match(text, cue.end()):
            mention = Mention((UNKNOWN,), cue.end(), cue.end(), by_label=False)
        if mention is None or language.asked(text, mention.end):
            continue
        if not declares(cue, mention.end):
            continue
        if "\n" in text[cue.end() : mention.start] and _labels_a_line(text, mention):
            mention = _with_following_lines(text, options, mention, multiple=multiple)
        if language.dismissed(text, mention.end):
            continue
        if cue.lastgroup == "translated" and not _is_plain(text, mention, mentions):
            mention = mention._replace(labels=(UNKNOWN,))
        yield Statement(Force.DECLARED, mention)


def _is_plain(text: str, mention: Mention, mentions: list[Mention]) -> bool:
    """In another language, a word or a second option after the first may well take it back."""
    if not (_STANDS_ALONE.match(text, mention.end) or _PRAISE.match(text, mention.end)):
        return False
    first = bisect_left(mentions, mention.end, key=lambda each: each.start)
    return not any(
        other.labels != mention.labels
        and text.find("\n", mention.end, other.start) < 0
        and language.asserted(text, other.start, other.end)
        for other in mentions[first : first + 3]
    )


def _chosen(text: str, options: Options, mentions: list[Mention]) -> Iterator[Statement]:
    for cue in _CHOOSING.finditer(text):
        mention = options.at(text, cue.end())
        if mention and language.asserted(text, cue.start(), mention.end):
            # Advice that merely uses an option's words must not outweigh a stated letter.
            yield Statement(Force.CHOSEN if mention.by_label else Force.PLACED, mention)
    for cue in _CONCLUDING.finditer(text):
        mention = options.at(text, cue.end())
        concludes = mention and mention.by_label and _SENTENCE_ENDS.match(text, mention.end)
        if mention and concludes and language.asserted(text, cue.end(), mention.end):
            yield Statement(Force.CHOSEN, mention)
    for mention in mentions:
        if _praised(text, mention):
            yield Statement(Force.CHOSEN, mention)


def _praised(text: str, mention: Mention) -> bool:
    praise = _PRAISE.match(text, mention.end)
    return bool(praise and language.asserted(text, mention.start, praise.end()))


def _all_praised(text: str, mentions: list[Mention], best: Mention) -> Mention:
    """In a multi-select, "A is correct. B is wrong. C is correct." chooses two."""
    if not _praised(text, best):
        return best
    labels = {label for each in mentions if _praised(text, each) for label in each.labels}
    return best._replace(labels=tuple(labels))


def _placed(text: str, options: Options, *, multiple: bool) -> Iterator[Statement]:
    """Answers known by where they stand. A list that goes through the options is not one."""
    lines = [line.span() for line in _LINE.finditer(text) if line[0].strip("`$\\[] ")]
    opening = [(start, options.at(text, start)) for start, _ in lines]
    labelled = [each for _, each in opening if each and _labels_a_line(text, each)]
    first, last = (opening[0][1], opening[-1][1]) if opening else (None, None)
    named = {label for each in labelled for label in each.labels}
    bare = [each for each in labelled if _LINE_ENDS.match(text, each.end)]
    if multiple and len(bare) == len(labelled) > 1:
        if len(named) < len(options.labels):
            yield Statement(Force.PLACED, bare[0]._replace(labels=tuple(named), end=bare[-1].end))
        return
    # A first or last line stands out from a list only if the list names its option again.
    for mention, force in ((first, Force.PLACED), (last, Force.CHOSEN)):
        if mention and _LINE_ENDS.match(text, mention.end):
            others = [each.labels for each in labelled if each != mention]
            terse = mention.by_label and mention.end - mention.start <= 3
            if not others or mention.labels in others or (terse and len(bare) == 1):
                closing = terse and force is Force.CHOSEN
                yield Statement(Force.DECLARED if closing else force, mention)
    if labelled and named == set(labelled[0].labels) and not language.REFUSAL.search(text):
        yield Statement(Force.PLACED, labelled[0])
    elif first and not labelled and _SET_OFF.match(text, first.end) and not first.by_label:
        yield Statement(Force.PLACED, first)


def _labels_a_line(text: str, mention: Mention) -> bool:
    set_off = _SET_OFF.match(text, mention.end) or not text[mention.end - 1].isalnum()
    verdict = mention.end + (text[mention.end : mention.end + 1] in (":", ","))
    return mention.by_label and bool(set_off) and not language.dismissed(text, verdict)


def _with_following_lines(
    text: str, options: Options, first: Mention, *, multiple: bool
) -> Mention:
    """Under a heading "Answer:", one option a line is a set, or no single choice."""
    mention = first
    for _ in options.labels:
        item = _NEXT_ITEM.match(text, mention.end)
        following = options.at(text, item.end()) if item else None
        if following is None or not _labels_a_line(text, following):
            break
        labels = tuple(dict.fromkeys(mention.labels + following.labels))
        mention = mention._replace(labels=labels, end=following.end, hedged=not multiple)
    return mention


def _taken_back(text: str, best: Mention, mentions: list[Mention], *, corrected: bool) -> bool:
    """An explanation may well say "B is not toxic", so a retraction needs a word like "wait"."""
    return corrected and any(
        mention.start >= best.end
        and mention.labels == best.labels
        and (language.dismissed(text, mention.end) or language.denied(text, mention.start))
        for mention in mentions
    )


def _hedge(text: str, options: Options, best: Mention, stated: list[Mention]) -> Mention | None:
    """The answer with its second guess, whichever of them `best` is, unless it is said again."""
    before = max((m for m in stated if m.end <= best.start), key=lambda m: m.end, default=None)
    for first in filter(None, (best, before)):
        guess = _second_guess(text, options, first)
        if guess and not any(m.start >= guess.end and m.labels == best.labels for m in stated):
            return first._replace(labels=first.labels + guess.labels, hedged=True)
    return None


def _second_guess(text: str, options: Options, best: Mention) -> Mention | None:
    """Another option offered right after the answer, and left standing: "B. Or maybe C"."""
    for opening, closing in ((_SECOND_GUESS, _GUESS_ENDS), (_CONCEDING, _ALSO_POSSIBLE)):
        cue = opening.match(text, best.end)
        guess = options.at(text, cue.end()) if cue else None
        other = guess and set(guess.labels) - {UNKNOWN, *best.labels}
        closed = closing.match(text, guess.end) if guess and other else None
        if closed and closing is not _GUESS_ENDS:
            closed = _GUESS_ENDS.match(text, closed.end())
        if closed and not _REBUTTAL.match(text, closed.end()):
            return guess
    return None


def _only_mention(text: str, mentions: list[Mention]) -> Mention | None:
    """A short reply that puts forward one option and no other, as in "It is on the left."."""
    if language.REFUSAL.search(text):
        return None
    short = len(text) <= _SHORT_REPLY
    meant = [
        mention
        for mention in mentions
        if (text.endswith("**", 0, mention.start) or (short and _is_wording(mention, text)))
        and language.asserted(text, mention.start, mention.end)
    ]
    return meant[0] if meant and len({mention.labels for mention in meant}) == 1 else None


def _is_wording(mention: Mention, text: str) -> bool:
    """A lone letter in prose is too often something else, and so is the "no" of "no doubt"."""
    written = text[mention.start : mention.end].lower()
    if written in ("yes", "no", "none", "是", "否", "有", "无"):
        return bool(_SET_OFF.match(text, mention.end))
    return len(written.strip("*)]\"'")) > 1
