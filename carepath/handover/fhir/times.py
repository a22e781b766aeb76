"""FHIR's times, each read as the last moment that it can mean."""

import calendar
import re
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta, timezone

from carepath.cohort.times import moment, not_after
from carepath.handover.fhir.resource import LeftOutError, Resource, items

_TIME = re.compile(r"(\d{4})(?:-(\d\d)(?:-(\d\d)(T.+)?)?)?")


def read_time(text: str) -> date:
    """2018-03 is 31 March. Midnight is its whole day, since exports write it for "unknown"."""
    try:
        # Databases write 0001-01-01, 1900-01-01 or 9999-12-31 where they have no date.
        if not (found := _TIME.fullmatch(text)) or not "1900" < found[1] < "9999":
            raise ValueError
        if found[4]:
            when = datetime.fromisoformat(text).replace(microsecond=0)
            return when.date() if when.time() == time.min else when
        year, month = int(found[1]), int(found[2] or 12)
        return date(year, month, int(found[3] or calendar.monthrange(year, month)[1]))
    except ValueError:
        raise LeftOutError("a date that cannot be read") from None


def times(resource: Resource, paths: str) -> list[date]:
    return [read_time(str(text)) for text in items(resource.data, paths)]


def latest(candidates: Iterable[date]) -> date:
    """Servers stamp in UTC, so the result takes the zone of any candidate that has a local one."""
    if not (found := list(candidates)):
        raise LeftOutError("no date")
    zone = next(filter(None, map(offset, found)), None)
    last, *others = (local(when, zone) for when in found)
    for when in others:
        last = last if not_after(when, last) else when
    return last


def earliest(candidates: Iterable[date]) -> date:
    return min(candidates, key=moment)


def offset(when: date) -> timedelta | None:
    return when.utcoffset() if isinstance(when, datetime) else None


def local(when: date, zone: timedelta | None) -> date:
    if zone and isinstance(when, datetime) and when.utcoffset() == timedelta(0):
        when = when.astimezone(timezone(zone))
        return when.date() if when.time() == time.min else when
    return when


def day(when: date) -> date:
    return when.date() if isinstance(when, datetime) else when
