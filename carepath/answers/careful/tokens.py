"""A text as words and signs, without its markup."""

import re
from typing import NamedTuple

from carepath.answers.patterns import pattern
from carepath.answers.text import narrow

HYPHEN = "‐"
"""Stands for a hyphen inside a word, as opposed to a minus sign, a range or a dash."""

_LETTER = "A-Za-zÀ-ÖØ-öø-ɏḀ-ỿͰ-ԯ"
_TOKEN = pattern(
    r"(?P<row>^ *+\|(?=.*\|))|(?P<markup>^[ \t]*+[-*•] |^> (?=\*\*)|\*\*+|[`$#_{}\"“”‘]"
    r"|[✅✔☑⭐🎯👉👍😊📌💡🔹\ufe0f]|</(?:answer|boxed)>|<\|end_of_box\|>"
    r"|</?(?:b|i|u|em|strong|p|br|span|div|code)\b[^<>\n]{0,60}+>|\\[(\[\]),;! ]"
    r"|\\(?:(?:text|math)[a-z]{0,4}+|left|right|q?quad|displaystyle)\b)"
    r"|(?P<short>(?<=[A-Za-z])(?:n't|'(?:[stdm]|re|ll))\b)"
    rf"|(?P<word>[Cc]an(?='t)|[A-Za-z]{{2,6}}(?=n't)|[CcDd]'[a-zè]{{1,20}}+"
    rf"|[{_LETTER}][{_LETTER}\d]*+(?:(?<=\d)\.\d++)?)"
    rf"|(?P<number>(?:(?<![{_LETTER}\d)%°])[-+−–]\$?)?"
    rf"(?:\d++(?>(?:,\d{{3}}(?!\d))*)(?>(?:\.\d++)*)|(?<![\w.)])\.\d++))"
    rf"|(?P<hyphen>(?<=[{_LETTER}])[-‐‑](?=[{_LETTER}\d])|(?<=\d)[-‐‑](?=[{_LETTER}]))"
    r"|(?P<dash>(?<!\S)(?:--?|–)(?= \D)|(?<!\d)—|—(?!\d))"
    r"|\^\{?\\circ|\\[a-z]++|[^\s'\\]|\n",
    re.M,
)
_SIGNS = {"markup": "", "hyphen": HYPHEN, "dash": "—", "–": "-", "^\\circ": "°", "^{\\circ": "°"}
_SIGNS |= {"n't": "not", "'t": "not", "'d": "would", "'m": "am", "'re": "are", "'ll": "will"}
_SIGNS |= {"\\sqrt": "√", "\\pi": "π", "\\times": "×", "row": "reason"}
_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve"
_KEYS = {word: f"{n} " for n, word in enumerate(_NUMBERS.split())}
# With the spaces gone, "a typical" must not be "atypical", nor "1 2" be "12".
_KEYS |= {"a": "a ", "an": "a ", "in": "in ", "the": "", HYPHEN: "", "。": "."}
_PLURAL = pattern(r"(?<=ss)es$|(?<=[a-z]{2}[^suiy])s$|(?<=[a-z][aeou]y)s$")
_DIGITS = pattern(r"(?<=\d)(?![\d.])")


class Token(NamedTuple):
    word: str
    """In lower case."""
    start: int
    end: int
    capitals: bool
    joined: bool
    """Whether it is of one word with the token before it, as both parts of "non-small" are."""


def tokens_of(text: str, start: int = 0, end: int | None = None) -> list[Token]:
    """A minus that touches a number is part of it, and the star of "T2*" is no emphasis."""
    tokens: list[Token] = []
    italic, word_end = False, -1
    for found in _TOKEN.finditer(text, start, len(text) if end is None else end):
        kind, word, at = found.lastgroup, found[0].lower(), found.start()
        if word == "*" and (italic or not text[at - 1 : at].isalnum()):
            italic, word = not italic, ""
        elif kind == "short":
            verb = word == "'s" and tokens and tokens[-1].word in ("it", "that", "there")
            word = "is" if verb else _SIGNS.get(word, "")
        elif kind == "number":
            word = re.sub("[$,]", "", word).replace("−", "-").replace("–", "-")
        elif kind != "word":
            word = _SIGNS.get(kind or word, word)
        if word:
            inside, stop = kind in ("word", "number", "hyphen"), found.end()
            tokens.append(Token(word, at, stop, found[0].isupper(), inside and at == word_end))
            word_end = stop if inside else -1
    return tokens


def words_of(text: str) -> tuple[str, ...]:
    """Of a text on one line, whose first dash is no bullet."""
    line = " ".join(narrow(text).replace("’", "'").split())
    return tuple(token.word for token in tokens_of(f"x {line}")[1:])


def key_of(word: str) -> str:
    """What is left to compare of a word: a plural is its singular, and "two" is "2"."""
    if word in _KEYS:
        return _KEYS[word]
    if word.isalpha():
        return _PLURAL.sub("", word.replace("ies", "y") if len(word) > 5 else word)
    return _DIGITS.sub(" ", re.sub(r"(?<=\d)\.0+$", "", word))
