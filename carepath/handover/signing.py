"""When a document was known. A report is often filed under the day of its biopsy or admission."""

import re
from collections.abc import Iterator
from datetime import date, timedelta

from carepath.handover.dates import BIRTH, Dated, days_in
from carepath.handover.roster import folded
from carepath.handover.rows import Doubt

_LONGEST = timedelta(days=120)  # beyond it, the name's date or the text's may have been shifted
_DATE_WORDS = (
    r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)[a-z]*"
    r"[., ]+(?:[a-z]{3,9}\.? )?\d|electronically|digitally"
)
_SIGNED = re.compile(
    r"\b(?:(?:signed|reported|authori[sz]ed|verified|validated|finali[sz]ed|issued|released|"
    r"resulted|amended|corrected|addendum|discharged)(?: ?(?:by|on|at|out|off|date|time))*"
    rf"(?:\b(?<=by|on|at|te|me)|[ ,–-]*(?=[:|(\d]|$|(?:{_DATE_WORDS}))| {{2}})|"
    r"(?:report|result|sign[- ]?out|signature|discharge|issue) (?:date|time)\b|"
    r"date(?:/time)? (?:of )?(?:report|signature|discharge|issue)\b)|"
    r"(?:报告|审核|签发|签名|发布|出院)(?:日期|时间)"
)
_AHEAD = re.compile(
    r"\b(?:to be|will|expected|estimated|planned|anticipated|next|follow|review|appointment|due|"
    r"print|export)|预计|计划|拟|预约|复[诊查]|打印|导出"
)
_SLOW = re.compile(
    r"(?<![a-z])(?:path|(?:histo|cyto)?pathology|histology|cytology|biopsy|molecular|genomics?|"
    r"ngs|discharge)(?![a-z])|病理|活检|基因|出院"
)
_SLOW_TITLE = re.compile(
    r"^\W*(?:\w+ ){0,2}(?:\w*(?:patho|histo|cyto)logy report|discharge (?:summary|letter))\W*$|"
    r"^\W*\w*(?:病理\w{0,4}报告单?|出院(?:小结|记录))\W*$",
    re.MULTILINE,
)
_ADD = "or add a row for it to events.csv."


def known_on(
    filed: date, name: str, text: str, day_first: bool | None, turnaround: int | None
) -> date:
    """The day of filing, or the last on which the text says that it was signed. Raises `Doubt`."""
    text, signed = folded(text), list[date]()
    for line in re.findall(rf"{BIRTH}.{{0,40}}", text):
        if any(each.birth and filed in each.days for each in days_in(line, None)):
            raise Doubt("no date", f"{filed} is the patient's birthday. Rename it, {_ADD}")
    for each in _signings(text, day_first):
        days = {filed} & each.days or {day for day in each.days if day > filed}
        near = {day for day in days if day - filed <= _LONGEST}
        if len(near) > 1:
            raise Doubt(
                "a date that is day-first or month-first",
                f"To say when it was signed ({each.text}), import with dates=day_first or "
                "dates=month_first.",
            )
        if days and not near:
            raise Doubt(
                "two dates",
                f"Its path has {filed}, and its text was signed on {each.text}. Rename it, {_ADD}",
            )
        signed += near
    if signed or not (_SLOW.search(name) or _SLOW_TITLE.search(text, 0, 500)):
        return max(signed, default=filed)
    if turnaround is None:
        raise Doubt(
            "a report that does not say when it was signed",
            f"{filed} may be the day of the biopsy or admission. Import with turnaround_days=N, "
            f"the most days from a name's date to the report (0 if they are the same), {_ADD}",
        )
    return filed + timedelta(turnaround)


def _signings(text: str, day_first: bool | None) -> Iterator[Dated]:
    """The dates after such words, or else on the next line, as under the headings of a table."""
    lines = [line for line in text.splitlines() if line.strip(" |-:")]
    for line, below in zip(lines, [*lines[1:], ""], strict=True):
        for found in _SIGNED.finditer(line):
            if not _AHEAD.search(line[max(0, found.start() - 13) : found.start()]):
                beside, under = (_AHEAD.split(x[:200])[0] for x in (line[found.end() :], below))
                yield from days_in(beside, day_first) or days_in(under, day_first)
