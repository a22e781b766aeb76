"""Whether a reply states a short answer, in English or Chinese.

The gold is the one option, and the reader of choices accounts for the words around it. Here the
question's own words are framing too. No list of other answers exists, so whatever is not a reason
might be one.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import Literal, TypeAlias

from carepath.answers import careful, declining
from carepath.answers.careful import grammar, texts, words
from carepath.answers.careful.tokens import key_of, words_of
from carepath.answers.careful.units import Row
from carepath.answers.patterns import pattern
from carepath.answers.text import fold, narrow

Matching: TypeAlias = Literal["exact", "careful", "judge"]

_GOLD, _OTHER = "\0gold", "\0other"
# Naming one of a group denies the others.
_GROUPS = (
    ("left|lt|左", "right|rt|右", "bilateral|bilaterally|both|双|两"),
    ("axial|transverse|横断|轴位", "coronal|冠状", "sagittal|矢状"),
    ("ct", "mr|mri|磁共振", "x-ray|x光|x线", "ultrasound|超声", "pet"),
    ("t1", "t2", "flair", "dwi"),
)
# The left frontal lobe is on the left side, and an axial CT is in the axial plane.
_MAY_SAY_MORE = pattern(
    r"(?:left|right|左|右)\n.*(?:\bside\b|left or right|right or left|[哪一][侧边])"
    r"|(?:axial|coronal|sagittal)\n.*plane"
)
_ASKS_YES_OR_NO = pattern(r"(?:is|are|was|were|do|does|did|ha(?:s|ve))\b|.*(?:吗|是否|有无|有没有)")
_ASKS_FOR_ORDER = pattern(r"order|sequence|first|rank|respectively|顺序|依次|分别|先")
_ASKS_FOR_ADVICE = pattern(r"recommend|best|appropriate|order|should|next|treat|建议|推荐|应|治疗")
_SEPARATOR = pattern(r",? and |, ?|、|和")
_PICTURE = r"(?:image|picture|scan|slice|figure|photo)s?"
_AROUND_OR = pattern(r"\w+,? (?:or|versus|vs) (?:an? |the )?\w+|..(?:还是|或)..")
_UNDONE = pattern(r"(?<=[!|])W|(?<=[!|]a)W|W\(?,?\|")
_LEADS_UP = pattern(rf"(?:uv![af]*W,|r[^,.W]*,|[_f][afnxt_]*,)?[{words.FRAME}_:(\n]*+")
_REASONS = pattern(r"(?>(?:[,:(.\n-]*+(?:r[^.\n|~]*+|(?:t|u[xh])[^.\n!d|~]*+))*)[.\n)]*")
_LONGEST = 2000


def match(text: str, spellings: Sequence[str], question: str = "") -> bool | None:
    """True if `text` states one of the spellings as its one answer.

    False if it denies that answer, gives the opposite of a yes or no, or offers it as one of
    several. None if neither is certain, as with a synonym or an answer that is more exact.
    """
    if fold(text) in map(fold, spellings) and not narrow(text).endswith("?"):
        return True
    text, question = careful.plain(text), fold(question[-_LONGEST:])
    if (wanted := polarity(spellings[0], question)) is not None:
        return _yes_or_no(text, wanted, question)
    row = _Said(_without_acronyms(text, spellings), spellings, question)
    if row.states_gold():
        return True
    named = [at for at, unit in enumerate(row.units) if unit.labels == (_GOLD,)]
    return False if named and all(_UNDONE.match(row.symbols, at) for at in named) else None


def polarity(text: str, question: str = "", *, loosely: bool = False) -> bool | None:
    """Whether a text is a plain yes or a plain no, if it is either.

    It may be so in the question's own words, as "No effusion is seen" is to "Is there an effusion?"
    """
    folded = fold(text)
    if folded in words.YES or folded in words.NO:
        return folded in words.YES
    if not _ASKS_YES_OR_NO.match(question := fold(question)) or len(folded) > 200:
        return None
    asked, said = _content(re.sub("是否|有无|有没有|吗", "", question)), _content(folded)
    denied = said.count("!")
    if {"!", "|"} & set(asked) or denied > 1 or "?" in text or _ASKS_YES_OR_NO.match(folded):
        return None
    said = [word for word in said if word != "!"]
    in_part = (loosely and denied) or (not folded.isascii() and len(said) > 1)
    predicate = in_part and asked[-len(said) :] == said
    said = said[-len(asked) :] if loosely else said  # "a large effusion" is an effusion
    return not denied if said and (said == asked or predicate) else None


def answers_nothing(text: str, wanted: bool, question: str) -> bool:
    """Whether the rest of a reply shows that its yes or no was none: "No, I do not know"."""
    text = careful.plain(text)
    text = text[max((each.end() for each in words.MARKER.finditer(text)), default=0) :]
    clauses = re.split(r"[,.;!。\n]| and ", text[:_LONGEST])[1:]
    said = (polarity(clause, question, loosely=True) for clause in clauses)
    return bool(declining.TAKES_BACK.search(text)) or (not wanted) in said


def meaning(text: str, question: str = "") -> str:
    """The same for any two short answers that differ only in framing, spelling or list order."""
    for label in ("yes", "no"):
        if match(text, [label], question):
            return label
    row = Row(careful.plain(text), short=True)
    inner = re.fullmatch(r"(?:[afkpsuvn]*v[af]*|a*)(.+?)\.*", row.symbols, re.S)
    core = row.written(*inner.span(1)) if inner else text
    return min("".join(_keys(x)) for x in _orders(core, question)) or fold(text)


def _keys(text: str) -> list[str]:
    return list(map(key_of, words_of(text)))


def _content(text: str) -> list[str]:
    """The words that are no framing, with a sign for each denial and each "or"."""
    row = Row(text, short=True)
    return [
        unit.symbol if unit.symbol in "!|" else key_of(row.written(at, at + 1))
        for at, unit in enumerate(row.units)
        if unit.symbol not in "afkpsuvh.?" and not re.match(f"{_PICTURE}|图", text[unit.start :])
    ]


def _yes_or_no(text: str, wanted: bool, question: str) -> bool | None:
    """Only a yes or a no counts, or the question's own words. "No abnormality" may mean yes."""
    row = Row(text, texts.YES_AND_NO, short=True)
    given = grammar.settle(row)
    said = "yes" in given if given and len(given) == 1 else None
    if said is None and (found := texts.short_text(text)):
        said = polarity(found, question)
    if said is None:
        both = len(set(row.labels(0, len(row.units)))) > 1
        return False if both or re.search(r"W[.(]?\|", row.symbols) else None
    return said == wanted and not answers_nothing(text, said, question)


def _orders(gold: str, question: str) -> list[str]:
    """A plain list in every order, unless its order may be the point.

    In "left kidney and liver" the side may or may not reach the second item, so that is none.
    """
    items = _SEPARATOR.split(gold)
    plain = re.search("[,、]", gold) or " " not in "".join(items)
    if len(items) > 5 or not plain or _ASKS_FOR_ORDER.search(question) or re.search(r"\d", gold):
        return [gold]
    joints = (", ", ", "), (", ", " and "), (", ", ", and "), ("、", "、"), ("、", "和")
    orders = permutations(items) if items[1:] else ()
    return [gold, *(a.join(x[:-1]) + b + x[-1] for x in orders for a, b in joints)]


class _Said(Row):
    """A reply, with the gold as one option and the question's words as framing."""

    def __init__(self, text: str, spellings: Sequence[str], question: str) -> None:
        golds = [(_GOLD, each) for gold in spellings for each in _orders(narrow(gold), question)]
        super().__init__(text, (*golds, *_rivals(" ".join(spellings).lower())), short=True)
        self._own = _keys(" ".join(spellings))
        asked = set(_keys(_AROUND_OR.sub(" ", question)))
        for found in re.finditer("[xth_]", self.symbols):
            at = found.start()
            word, pairs = self.written(at, at + 1), (self.written(x, x + 2) for x in (at - 1, at))
            whole = word.isascii() or any(x in question for x in pairs if x[1:])  # a Chinese word
            if whole and key_of(word.lower()) in asked:
                self._recast(at, at + 1, "n")
        for found in re.finditer("n(?=a?W)", self.symbols):
            # Right before the gold, a word may make it another answer: "above the pons".
            word = self.written(*found.span()).lower()
            if word not in ("stage", "grade", *re.findall(r"(?:which|what) (\w+)", question)):
                self._recast(*found.span(), "x")
        for found in re.finditer(r"(?:(?<=[,W])|\Auv)!(a?)([xnW]{1,4})(?=[,.]|\Z)", self.symbols):
            # "Not the vertebral artery" rules out another answer. "Not an artery" does not.
            other = self.written(*found.span(2))
            new = set(_keys(other)) - {*self._own, *asked} and (found[1] or not other.isascii())
            if new and _GOLD not in self.labels(*found.span()):
                self._recast(*found.span(2), "f")
                self._recast(found.end() - 1, found.end(), "W", (_OTHER,))
        for found in re.finditer("[cp]", "" if _ASKS_FOR_ADVICE.search(question) else self.symbols):
            if _ASKS_FOR_ADVICE.search(self.written(*found.span()).lower()):
                self._recast(*found.span(), "x")  # "MRI is recommended" is not "this is an MRI"
        if _MAY_SAY_MORE.match(f"{fold(spellings[0])}\n{question}"):
            for found in re.finditer(r"(?<=W)x{1,3}", self.symbols):
                self._recast(*found.span(), "n")

    def _recast(self, start: int, end: int, symbol: str, labels: tuple[str, ...] = ()) -> None:
        for at in range(start, end):
            self.units[at] = self.units[at]._replace(symbol=symbol, labels=labels)
        self.symbols = self.symbols[:start] + symbol * (end - start) + self.symbols[end:]

    def states_gold(self) -> bool:
        """Only an answer line is matched apart from the rest of the reply."""
        place = grammar.place_of(self)
        if place is None or place.labels != frozenset([_GOLD]):
            return False
        before, rest = self.symbols[: place.start], self.symbols[place.end :]
        if place.force is grammar.Force.DECLARED:
            before, rest = "", re.split(r"[.\n]", rest)[0]
        reason = place.end, place.end + len(rest)
        # "The basilar artery, which joins the vertebral artery" names a second artery.
        rival = _OTHER in self.labels(*reason) or self._own[-1] in _keys(self.written(*reason))
        return bool(_LEADS_UP.fullmatch(before) and _REASONS.fullmatch(rest)) and not rival


def _rivals(gold: str) -> Iterator[tuple[str, str]]:
    for group in _GROUPS:
        others = [x for x in group if not re.search(rf"(?<![a-z])(?:{x})(?![a-z])", gold)]
        if len(others) < len(group):
            yield from ((_OTHER, word) for word in "|".join(others).split("|"))


def _without_acronyms(text: str, spellings: Sequence[str]) -> str:
    """Either of "computed tomography (CT)" and "CT (computed tomography)" is the answer CT."""
    for short in (x for x in map(str.strip, spellings) if 1 < len(x) < 7 and x.isalpha()):
        spelt = "[ -]".join(rf"{letter}[a-z]++" for letter in short)
        text = re.sub(rf"\b{spelt} \({short}\)|\b{short} \({spelt}\)", short, text, flags=re.I)
    return re.sub(r"(?<=\w)-sided\b", " side", text)
