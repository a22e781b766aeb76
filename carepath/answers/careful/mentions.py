"""Finding where a text names an option, by label or by wording."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from carepath.answers.careful.language import OTHER_AND, OTHER_OR, SEQUENCE
from carepath.answers.patterns import pattern
from carepath.answers.text import narrow

_DRESSING = pattern(
    r"""(?:[\s*_`$#>"'“‘(\[{【「《:=]|\\[(\[]|\\[a-z]{2,12}\s?\{|<[a-z|][^<>\n]{0,60}>"""
    r"|[-–—•](?=\s)|(?:options?|choices?|letters?)\b|选项|(?-i:y?[cpr](?=[TNM]\d))){0,40}+",
    re.I,
)
_LATIN = "A-Za-zÀ-ÖØ-öø-ɏḀ-ỿ"
_CLOSING = pattern(
    rf"""(?:[*_`$"”’)\]}}】」》]|'(?![{_LATIN}])|\\[)\]]|</[a-z]+>|<\|\w+\|>|选项|项){{0,20}}+"""
)
_LEAD_IN = pattern(
    r"(?:(?:most |very )?(?:likely|probably)|clearly|definitely|therefore|thus|still|indeed"
    r"|actually|both|the|an?|to|I (?:think|believe)(?: it is| it's)?)\b,? ++"
    r"|(?:c'est(?: la)?|la|(?:la |a )?(?:opción|opção|opzione|alternativa|lett?e?r[ae])) ++|l'"
    r"|应该?[是为]|还是|仍[是为]?",
    re.I,
)
_BEFORE_WORDING = pattern(r"""[ \t.:,、*_"“(\-–—]{0,8}+""")
_JOINT = pattern(
    rf"[ \t]*+(?:,? ?(?P<either>\bor\b|或者?|还是|/|{OTHER_OR})"
    rf"|,? ?(?:\band\b|[&+、和与及]|以及|{OTHER_AND})|(?P<comma>[,;]))|(?P<space>[ \t]++)",
    re.I,
)
_STOP = pattern(
    r"[ \t]*+(?:$|[\n.,;:!。、)\]}*(/]|(?:and|or|but|because|since|only)\b|[和或与及但因]"
    rf"|{OTHER_OR}|{OTHER_AND})"
)
# "A" and "I" are words, unless what follows could not follow those words.
_WORD_FOLLOWS = pattern(
    r" (?!(?:is|was|and|or|as|because|since|given|with|for|but|seems|fits|only|are)\b"
    rf"|{OTHER_OR}|{OTHER_AND})[a-z\d]"
)
_TERM_FOLLOWS = pattern(
    rf"-[a-z]|'?[{_LATIN}]|\.[a-z\d]|\. coli|%| ?(?:cells?|symptoms|[cm]m|mg|Gy)\b"
    r"|细胞|超|型|期|级|反应蛋白|分期|加权|个|例|次|周|天"
)
_OTHER_ENDING = pattern(r"(?:[/–~-]| or |或)(\d[a-d]?|[B-Db-d])(?![A-Za-z\d])")
_UNIT = pattern(r"[.,]\d| ?(?:%|[cm]m\b|mg\b|Gy\b)")
_CAPITAL = pattern(rf"[A-Z](?!'?[{_LATIN}]|\d)")
_CAPITALS = pattern(r"[A-Z]{2,12}(?![A-Za-z0-9])")
_LOWER_CASE_STOP = pattern(r"[ \t]*+(?:$|[^\w\s]|\n|(?:and|or)\b|[和或])")
# For these characters `re.I` agrees with `str.lower`, but that it also takes İ, ı and ſ for ASCII.
_WORD = pattern(r"[!-~\u4e00-\u9fff]+")
_LIKE_ASCII = str.maketrans("İıſ", "iis")

# Stands for a letter that is no option.
UNKNOWN = "\0"


class Mention(NamedTuple):
    """One or several options named in a row. `hedged` marks "B or C"."""

    labels: tuple[str, ...]
    start: int
    end: int
    by_label: bool
    hedged: bool = False


def _key(text: str) -> str:
    return " ".join(narrow(text).lower().replace("’", "'").split()).rstrip(".。")


def _any_of(keys: list[str]) -> str:
    longest_first = sorted(filter(None, keys), key=len, reverse=True)
    choices = "|".join(re.escape(key).replace(r"\ ", r"\s{1,4}") for key in longest_first)
    return rf"(?:{choices or '(?!)'})(?!(?<=[a-z0-9])[a-z0-9]|(?<=\d)\.\d)"


class Options:
    """One task's options, ready for searching."""

    def __init__(self, options: tuple[tuple[str, str], ...], *, by_letter: bool = False) -> None:
        self.labels = {_key(label): label for label, _ in options}
        self.wordings: dict[str, tuple[str, ...]] = {}
        for label, wording in options:
            if _key(wording):
                self.wordings[_key(wording)] = (*self.wordings.get(_key(wording), ()), label)
        self.lettered = all(len(key) == 1 and key.isalpha() for key in self.labels)
        self.by_letter = by_letter
        self._label = re.compile(_any_of(list(self.labels)), re.I)
        self._wording = re.compile(_any_of(list(self.wordings)), re.I)
        either = _any_of([*self.labels, *self.wordings])
        self._anywhere = re.compile(rf"(?:(?<![a-z0-9])|(?![a-z0-9])){either}", re.I)

    def at(self, text: str, position: int) -> Mention | None:
        """The options named from `position` on, past any markup."""
        first = self._single(text, position)
        for _ in range(2):
            lead_in = None if first else _LEAD_IN.match(text, skip_dressing(text, position))
            if lead_in:
                position = lead_in.end()
                first = self._single(text, position)
        return self._extend(text, first) if first else None

    def everywhere(self, text: str) -> Iterator[Mention]:
        end = 0
        for found in self._anywhere.finditer(text):
            if found[0].upper() in ("T1", "T2") and SEQUENCE.match(text, found.end()):
                continue
            if found.start() >= end and (first := self._single(text, found.start())):
                mention = self._extend(text, first)
                end = mention.end
                yield mention

    def _extend(self, text: str, mention: Mention) -> Mention:
        """Take in "B, C and D". After a comma, a label that opens a new clause is left alone."""
        if shortened := self._shortened(text, mention):
            return shortened
        for _ in self.labels:
            joint = _JOINT.match(text, mention.end)
            following = self._single(text, joint.end()) if joint else None
            if joint is None or following is None or "\n" in text[joint.end() : following.start]:
                break
            if (joint["comma"] or joint["space"]) and not _STOP.match(text, following.end):
                break
            if joint["space"] and UNKNOWN in following.labels:
                break
            if joint["space"] and not (following.by_label and mention.by_label):
                break
            # A label given twice, as in "B,B", is a slip for some other set.
            slip = following.by_label and mention.by_label and following.labels[0] in mention.labels
            mention = mention._replace(
                labels=tuple(dict.fromkeys(mention.labels + following.labels)),
                end=following.end,
                hedged=mention.hedged or following.hedged or bool(joint["either"]) or slip,
            )
        return mention

    def _shortened(self, text: str, mention: Mention) -> Mention | None:
        """A second option given by its ending alone, as in "T2/3" and "stage IVA-B"."""
        ending = _OTHER_ENDING.match(text, mention.end)
        if not ending or _UNIT.match(text, ending.end()):
            return None
        written, tail = _key(text[mention.start : mention.end]), ending[1].lower()
        by_label = {key: (label,) for key, label in self.labels.items()}
        for key, labels in (by_label | self.wordings).items():
            stem = key.removesuffix(tail)
            if stem not in ("", key) and re.search(rf"{re.escape(stem)}\w{{1,2}}$", written):
                both = tuple(dict.fromkeys(mention.labels + labels))
                return mention._replace(labels=both, end=ending.end(), hedged=True)
        return None

    def _single(self, text: str, position: int) -> Mention | None:
        start = skip_dressing(text, position)
        label = self._label.match(text, start)
        # An option may itself open with what looks like markup, as ">5 cm" does.
        wordings = (self._wording.match(text, at) for at in range(position, start + 1))
        wording = next(filter(None, wordings), None)
        if wording and not (label and label.end() >= wording.end()):
            labels = self.wordings.get(_key(wording[0]), (UNKNOWN,))
            return Mention(labels, start, _closed(text, wording.end()), False, len(labels) > 1)
        if label:
            named = self.labels.get(_key(label[0]), UNKNOWN)
            return self._labelled(text, named, start, label.end())
        if not self.lettered:
            return None
        if run := _CAPITALS.match(text, start):
            letters = tuple(self.labels.get(letter, UNKNOWN) for letter in run[0].lower())
            if UNKNOWN not in letters and len(set(letters)) == len(letters):
                return Mention(letters, start, _closed(text, run.end()), True)
        # X is the placeholder of our own instruction, which a model may repeat.
        if (stray := _CAPITAL.match(text, start)) and stray[0] != "X":
            end = _closed(text, stray.end())
            if _STOP.match(text, end) or end > stray.end():
                return Mention((UNKNOWN,), start, end, True)
        return None

    def _labelled(self, text: str, label: str, start: int, end: int) -> Mention | None:
        """A label with the wording after it. "B. <the wording of C>" names both, so neither."""
        closed = _closed(text, end)
        gap = _BEFORE_WORDING.match(text, closed)
        wording = self._wording.match(text, gap.end() if gap else closed)
        if wording:
            worded = self.wordings.get(_key(wording[0]), ())
            after = _closed(text, wording.end())
            if label in worded:
                return Mention((label,), start, after, True)
            if text[after : after + 2].strip(" .。")[:1] in ("", "\n") and not self.by_letter:
                return Mention((label, *worded), start, after, True, hedged=True)
        written = text[start:end]
        if len(written) == 1 and closed == end:
            if _TERM_FOLLOWS.match(text, end) or (
                written in "AI" and _WORD_FOLLOWS.match(text, end)
            ):
                return None
            if written.islower() and not _LOWER_CASE_STOP.match(text, end):
                return None
        return Mention((label,), start, closed, True)


_options = lru_cache(maxsize=1024)(Options)


def options_in(text: str, wordings: Mapping[str, str], *, by_letter: bool = False) -> Options:
    """The options, for searching this text alone.

    Compiling wordings takes far longer than a search, and each patient may have their own. So they
    are left out where each has a word that the text lacks.
    """
    lower = (text if text.isascii() else text.translate(_LIKE_ASCII)).lower()
    for wording in wordings.values():
        if (key := _key(wording)) and all(word in lower for word in _WORD.findall(key)):
            return _options(tuple(wordings.items()), by_letter=by_letter)
    return _options(tuple((label, "") for label in wordings), by_letter=by_letter)


def skip_dressing(text: str, position: int) -> int:
    dressing = _DRESSING.match(text, position)
    return dressing.end() if dressing else position


def _closed(text: str, position: int) -> int:
    closing = _CLOSING.match(text, position)
    return closing.end() if closing else position
