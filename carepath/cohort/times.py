"""Times on a timeline: dates, date-times and whole day numbers."""

import re
import unicodedata
from datetime import date, datetime, time

Time = int | date | datetime

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_CLOCK = re.compile(r"[ T,]+(\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)? ?([ap]m)?$", re.IGNORECASE)


def parse_time(value: object, *, day_first: bool | None = None) -> Time:
    """Read a time in any usual spelling. 03/01/2024 needs `day_first`: it is never guessed."""
    if isinstance(value, date) or (type(value) is int and abs(value) < 10**7):
        return value
    text = unicodedata.normalize("NFKC", str(value)).strip()
    if re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d", text):
        return date.fromisoformat(text)
    if whole := re.fullmatch(r"([+-]?\d{1,7})(\.0+)?", text):
        return int(whole[1])
    if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
        return date.fromisoformat(text)
    if re.match(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]* ?(Z|[+-][\d:]+)?$", text):
        return datetime.fromisoformat(text[:11] + text[11:].replace(" ", ""))
    clock = _CLOCK.search(text) if len(text) < 64 else None
    day = _day(text[: clock.start()] if clock else text[:64], day_first)
    if clock is None:
        return day
    hour = int(clock[1])
    if clock[4]:
        hour = hour % 12 + (12 if clock[4].lower() == "pm" else 0)
    return datetime.combine(day, time(hour, int(clock[2]), int(clock[3] or 0)))


def _day(text: str, day_first: bool | None) -> date:
    if found := re.fullmatch(r"(\d{4}) ?[-/.年] ?(\d\d?) ?[-/.月] ?(\d\d?) ?日?", text):
        return date(int(found[1]), int(found[2]), int(found[3]))
    if found := re.fullmatch(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4})", text):
        first, second, year = map(int, found.groups())
        if day_first is None and first != second and max(first, second) <= 12:
            raise ValueError(
                f"{text} could be day-first or month-first. Write it as "
                f"{year}-{second:02}-{first:02} or {year}-{first:02}-{second:02}"
            )
        day_leads = first > 12 if day_first is None else day_first
        return date(year, second, first) if day_leads else date(year, first, second)
    plain = re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text.lower())
    words, numbers = re.findall(r"[a-z]{3,}", plain), re.findall(r"\d+", plain)
    months = [n for n, name in enumerate(_MONTHS, 1) for word in words if name.startswith(word)]
    if len(months) == 1 and sorted(map(len, numbers)) in ([1, 4], [2, 4]):
        day, year = sorted(map(int, numbers))
        return date(year, months[0], day)
    raise ValueError(
        f"{text!r} is not a time. Write a date (2024-01-31), a date and time "
        "(2024-01-31 14:00) or a whole day number"
    )


def moment(when: Time) -> tuple[int, time]:
    """A key to sort by. A time without a clock stands at the end of its day."""
    if isinstance(when, datetime):
        return when.toordinal(), when.time()
    return when.toordinal() if isinstance(when, date) else when, time.max


def not_after(first: Time, second: Time) -> bool:
    """Two times with zones compare as instants; anything else by its own wall clock."""
    if type(first) is type(second) and not isinstance(first, datetime):
        return first <= second  # type: ignore[operator]
    if isinstance(first, datetime) and isinstance(second, datetime):  # noqa: SIM102
        if first.tzinfo and second.tzinfo:
            return first <= second
    return moment(first) <= moment(second)


def write_time(when: Time) -> str:
    """As a model or a person reads it."""
    if isinstance(when, datetime):
        return when.isoformat(" ", "seconds" if when.second else "minutes")
    return when.isoformat() if isinstance(when, date) else f"Day {when}"
