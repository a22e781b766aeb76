"""Taking out of a text the names and identifiers that the export itself lists."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from carepath.handover.fhir.resource import extensions, first, items

_LETTER = "0-9A-Za-zÀ-ɏͰ-ԯ"  # Chinese sets no space around a name
_BREAK = r"[\s,.()/-]"


class Names:
    """`patients` are the versions of one Patient. `others` are clinicians' full names."""

    def __init__(self, patients: list[dict[str, Any]], others: Sequence[str] = ()) -> None:
        people = [*patients, *items(patients, "contact")]
        maiden = [*extensions(patients, "mothersMaidenName")]
        names = [*spellings(items(people, "name")), first(maiden, "valueString")]
        places = items(people, "address.line address.text address.postalCode")
        numbers = items(people, "id identifier.value telecom.value")
        full = [name for name in [*names, *others] if " " in name or not name.isascii()]
        full += [f"Dr {name.split()[-1]}" for name in others if " " in name]
        exact = {
            **{name: _phrase(name) for name in full if len(name) > 1},
            **{text: _number(text) for text in map(str, [*places, *numbers])},
            **{text: _birthday(text) for text in map(str, items(people, "birthDate"))},
        }
        # One word goes only with a capital, so that Mr Small keeps his small cell carcinoma.
        words = {word for name in names for word in re.split(r"[\s,]+", name) if len(word) > 1}
        words |= {str(town) for town in items(people, "address.city")}
        cased = (case for word in words for case in (word, word.title(), word.upper()))
        single = {word: re.escape(word) for word in cased if not word.islower()}
        self._written = _any_of(single | exact)
        self._coded = _any_of({text: _phrase(text) for text in exact if " " in text})

    def from_coded(self, text: str) -> str:
        """Whole names and addresses only: a word is a term here, and a number is a result."""
        return self._coded.sub("[removed]", text)

    def from_written(self, text: str) -> str:
        return self._written.sub("[removed]", text)


def spellings(names: Iterable[Any]) -> Iterator[str]:
    """Of each HumanName, in either order."""
    for name in names:
        given, family = [*map(str, items(name, "given"))], first(name, "family")
        for parts in ([*given, family], [*given[:1], family], [family, *given]):
            yield " ".join(parts).strip()
        if given and family and not family.isascii():
            yield family + "".join(given)
        yield re.sub(r"^(Mr|Mrs|Ms|Miss|Dr)\.? ", "", first(name, "text"))


def _phrase(text: str) -> str:
    words = map(re.escape, re.split(f"{_BREAK}+", text.strip(" ,.()")))
    return f"(?i:{f'{_BREAK}{{1,4}}'.join(words)})"


def _number(text: str) -> str:
    """However it is spaced. A short one goes only after its heading, as it may be a count."""
    digits = re.sub(r"\D", "", text)
    if len(digits) >= 7 and not re.search(r"[^\W\d]", text):
        country = rf"(?:\+?{digits[:-10]}{_BREAK}{{0,2}})?" if digits[:-10] else ""
        return country + r"\(?" + f"{_BREAK}{{0,2}}".join(digits[-10:])
    if len(text) < 5:
        return rf"(?i:MRN|ID|病案号|住院号)[\s:：#.]{{0,3}}{re.escape(text)}"
    bare = re.fullmatch(r"\D+(\d{5,})", text)
    return f"{_phrase(text)}|{bare[1]}" if bare else _phrase(text)


def _birthday(text: str) -> str:
    if not (found := re.fullmatch(r"(\d{4})-0?(\d+)-0?(\d+)", text)):
        return "(?!)"
    year, month, day = found[1], f"0?{found[2]}", f"0?{found[3]}"
    orders = (year, month, day), (day, month, year), (month, day, year)
    return "|".join("[-/.年月]".join(order) for order in orders)


def _any_of(patterns: dict[str, str]) -> re.Pattern[str]:
    longest = sorted(patterns, key=lambda text: (-len(text), text))
    either = "|".join(patterns[text] for text in longest) or "(?!)"
    start, end = (rf"(?<![{_LETTER}])(?<!\d\.)", rf"(?![{_LETTER}]|\.\d)")
    return re.compile(rf"(?:{start}|(?![\0-ԯ]))(?:{either})(?:{end}|(?<![\0-ԯ]))")
