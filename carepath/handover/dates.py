"""The dates in a file's path."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from carepath.handover.rows import Doubt

_MONTHS = (
    *("jan(?:uary)?", "feb(?:ruary)?", "mar(?:ch)?", "apr(?:il)?", "may", "june?", "july?"),
    *("aug(?:ust)?", "sep(?:t|tember)?", "oct(?:ober)?", "nov(?:ember)?", "dec(?:ember)?"),
)
_Y, _M = r"(?P<y>(?:19|20|21)\d\d)", r"(?P<m>1[0-2]|0?[1-9])"
_D, _TH, _GAP = r"(?P<d>\d\d?)", "(?:st|nd|rd|th)?", "[-_., ]{0,2}"
_NAMED = rf"(?<![a-z])(?P<m>{'|'.join(_MONTHS)})(?![a-z])"
_EITHER = r"(?<![a-z])(?P<a>\d\d?)(?P<s>[-_. /])(?P<b>\d\d?)(?P=s)"
_CLOCK = r"(?:t\d\d[-:.]\d\d(?:[-:.]\d\d)?|[t_]?\d{6}|t\d{4})?"


def _patterns(*patterns: str) -> list[re.Pattern[str]]:
    """In a look-ahead, so that readings which overlap are all found."""
    return [re.compile(rf"(?<!\d)(?=(?P<all>{each})(?!\d))", re.ASCII) for each in patterns]


_DAYS = _patterns(
    rf"{_Y}(?P<s>[-_. ]){_M}(?P=s){_D}{_CLOCK}",
    rf"(?<![^/]){_Y}/(?P<m>\d\d)/(?P<d>\d\d)(?=/)",
    rf"(?<!(?<![a-z0-9])[a-z]){_Y}(?P<m>0[1-9]|1[0-2])(?P<d>[0-3]\d){_CLOCK}",  # not B20240112
    rf"{_Y} ?年[ /]?{_M} ?月[ /]?{_D} ?[日号]?",
    rf"(?<![a-z]){_D}{_TH}{_GAP}{_NAMED}{_GAP}{_Y}",
    rf"{_NAMED}{_GAP}{_D}{_TH}[-_., ]{{1,2}}{_Y}",
    rf"{_Y}{_GAP}{_NAMED}{_GAP}{_D}",
    rf"{_EITHER}{_Y}",
    rf"(?<![a-z])(?P<a>[0-3]\d)(?P<b>[0-3]\d){_Y}",
)
_LESS = _patterns(
    r"(?<![a-z])(?P<short>\d\d?(?P<s>[-.])\d\d?(?P=s)\d\d)(?!\.\d)",
    rf"(?P<short>\d\d?{_GAP}{_NAMED}{_GAP}\d\d)",
    rf"{_Y}[-_.年]{_M}月?",
    rf"{_NAMED}{_GAP}{_Y}",
    rf"(?<![a-z]){_M}[-.]{_Y}",
    rf"(?<![a-z]){_Y}年?",
)
BIRTH = r"(?<![a-z])(?:d\.?o\.?b|born|(?:date ?of ?)?birth(?: ?da(?:te|y))?|出生(?:日期)?|生日)"
_BIRTH = re.compile(rf"{BIRTH}[-_.:| ]*$")
_RENAME = "Put one date, like 2024-01-31, in its name, or add a row for it to events.csv."


class Dated(NamedTuple):
    """A stretch of a path. One that names no day has `within`, the start of its ISO form."""

    start: int
    end: int
    text: str
    days: frozenset[date] = frozenset()
    within: str | None = None
    birth: bool = False


def dates_in(path: str, day_first: bool | None) -> list[Dated]:
    """`path` is in lower case."""
    found: list[Dated] = []
    for match in (match for pattern in _DAYS for match in pattern.finditer(path)):
        if match.groupdict().get("a") and "s" not in match.groupdict() and not _days(match, None):
            continue  # eight digits that are some other number
        birth = bool(_BIRTH.search(path, 0, match.start()))
        found.append(Dated(*match.span("all"), match["all"], _days(match, day_first), birth=birth))
    for match in (match for pattern in _LESS for match in pattern.finditer(path)):
        start, end = match.span("all")
        if not any(start < other.end and other.start < end for other in found):
            parts = match.groupdict()
            month = f"-{_month(parts['m']):02}" if "m" in parts else ""
            within = None if "short" in parts else parts["y"] + month
            birth = bool(_BIRTH.search(path, 0, start))
            found.append(Dated(start, end, match["all"], within=within, birth=birth))
    return sorted(found, key=lambda each: each.start)


def days_in(text: str, day_first: bool | None) -> list[Dated]:
    """The whole dates in a line of text in lower case, where a slash parts no folders."""
    text = text.replace("/", "-")
    text = re.sub(r"(?<![\d.-])(\d\d?([-.])(?:\d\d?|[a-z]{3})\2)(\d\d)(?!\d)", r"\g<1>20\3", text)
    return [each for each in dates_in(text, day_first) if each.days]


def one_day(dates: Sequence[Dated]) -> date:
    """The one day that all of a path's dates name. Raises `Doubt`."""
    if not dates:
        raise Doubt("no date", _RENAME)
    for each in dates:
        if not each.days and each.within is None:
            raise Doubt(
                "an unclear date",
                f"{each.text} has a short year, is no day, or is against dates=. {_RENAME}",
            )
    full = [each for each in dates if each.days]
    if not full:
        raise Doubt("an unclear date", f"{dates[-1].text} names no day. {_RENAME}")
    days = frozenset.intersection(*(each.days for each in full))
    days = frozenset(d for d in days if all(str(d).startswith(e.within or "") for e in dates))
    if not days:
        texts = " and ".join(dict.fromkeys(each.text for each in dates))
        raise Doubt("two dates", f"Its path has {texts}. {_RENAME}")
    # 03-04-2024 beside 2024-04-03 is settled. Beside 2024-04 it could as well be misfiled.
    if all(len(each.days) > 1 for each in full):
        raise Doubt(
            "a date that is day-first or month-first",
            f"To say what {full[0].text} is, import with dates=day_first or dates=month_first.",
        )
    return min(days)


def _days(match: re.Match[str], day_first: bool | None) -> frozenset[date]:
    def readings() -> Iterator[tuple[int, int]]:
        if "a" not in match.groupdict():
            yield _month(match["m"]), int(match["d"])
            return
        if day_first is not False:
            yield int(match["b"]), int(match["a"])
        if day_first is not True:
            yield int(match["a"]), int(match["b"])

    days = set()
    for month, day in readings():
        with suppress(ValueError):
            days.add(date(int(match["y"]), month, day))
    return frozenset(days)


def _month(text: str) -> int:
    if text.isdigit():
        return int(text)
    return next(number for number, name in enumerate(_MONTHS, 1) if name.startswith(text[:3]))
