"""Texts that tell of something as past, though it lies after the cutoff."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from carepath.cohort.episode import Episode, Evidence, Task
from carepath.cohort.times import moment, not_after, write_time
from carepath.flags.any_case import AnyCase
from carepath.flags.flag import Flag, is_needed, quoted, showing
from carepath.flags.shifts import Dated, own_shift
from carepath.flags.statements import sentences_of, statement_of
from carepath.flags.terms import narrowed

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"\b(?P<m>{'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b\.?"
_YEAR, _DAY = r"(?P<y>(?:19|20)\d\d)", r"(?P<d>\d\d?)(?:st|nd|rd|th)?"
_SPELLINGS = [
    re.compile(rf"(?<![\d.])(?:{spelling})(?!\d)", re.I)
    for spelling in (
        rf"{_YEAR} ?[-/.年] ?(?P<m>\d\d?) ?[-/.月] ?(?P<d>\d\d?)",
        rf"(?P<d>\d\d?)(?P<either>[-/.])(?P<m>\d\d?)(?P=either){_YEAR}",
        r"(?P<d>\d\d?)(?P<either>/)(?P<m>\d\d?)/(?P<y>\d\d)(?!/)",
        rf"{_DAY}(?: of |[ -]){_MONTH}[ ,-]+{_YEAR}",
        rf"{_MONTH} {_DAY},? {_YEAR}",
        rf"{_MONTH},? (?:of )?{_YEAR}",
        rf"{_YEAR} ?年 ?(?P<m>\d\d?) ?月",
        rf"(?:\b(?:in|since|on) |\()(?P<m>\d\d?)/{_YEAR}",
        rf"\b(?:in|during|since|early|mid|late|spring|summer|autumn|fall)[ -]{_YEAR}\b|"
        r"(?P<year>(?:19|20)\d\d)年",
    )
]
_DAY_NUMBER = re.compile(r"(?<!cycle \d )(?<!cycle \d, )\bday \+?(\d{1,4})\b|第(\d{1,4})天", re.I)
_HAS_A_DATE = re.compile(r"19\d\d(?!\d)|20\d\d(?!\d)|/\d\d?/\d\d|ay \+?\d|第\d+天")
_CLAUSE = re.compile(r",(?! ?\d{4}\b(?![-/.年]\d))|\b(?:and|but)\b", re.I)
_AHEAD = AnyCase(
    r"^\s*for\b|\b(?:recommend|advis|suggest)\w*|"
    r"\b(?:book|schedul|plan|arrang|request|order|appointment|appt|expect|anticipat|await|expir|"
    r"propos|postpon|defer|rebook|reschedul|tentativ|provisional|print|export|download|retriev)\w*"
    r"|\b(?:given a date|review date|will|shall|should|due|next|until|valid|return|upcoming|listed|"
    r"slot|please|repeat|"
    r"to (?:be|start|begin|attend|have|come|see|undergo|commence)|set for|RTC)\b"
    r"|预约|约于|已约|拟|计划|将|定于|安排|预计|下次|届时|建议|请|嘱|有效[期至]|打印|导出|待"
)
_PAST = AnyCase(
    r"\b(?:(?<![-\w])(?<!be )\w{3,}ed(?! (?:for|to|with|by)\b)(?!-)|"
    r"show(?:ed|s)|reveal(?:ed|s)|demonstrate[ds]|confirm(?:ed|s)(?! (?:with|for))|found|underwent|"
    r"received|attended|died|death|deceased|passed away|developed|recurred|relapsed|progressed|"
    r"returned|presented|(?<!be )(?:completed|started|began|performed|done|seen|given|"
    r"reviewed|admitted|discharged|diagnosed|signed|reported|noted|treated)|"
    r"s/p|status post|uneventful|clear|normal|negative|positive|stable|well|alive|"
    r"had|was|were|remain(?:ed|s)|no (?:evidence|recurrence))\b"
    r"|于[-\d年月日./ ]+[行予在]|\d[月日]?[行予]|术后"
    r"|示|见|已(?!预?约|安排)|完成|结束|死亡|去世|出院|确诊|发现|接受了|出现|良好|好转|均正常|"
    r"平稳|稳定|情况可|诉|无不适"
)
_OUTCOME = AnyCase(
    r"show(?:ed|s)\b|revealed|demonstrated|attended|underwent|took place|as planned|提示|显示|"
    r"已于.{4,14}完成|(?:was|were) (?:performed|done|completed|given(?! a)|started)"
)
_DATELINE = AnyCase(
    r"(?<!surgery )(?<!start )(?<!review )\bdate[ds]?\b|日期|时间|^\W*\d[\d\W年月日]+[:,]|"
    r"^\W*\d\d? \w+ \d{4} ?[,-]|(?:20\d\d|[-/.]\d\d|\d日)[^\d:,]{0,12}: ?[^\W\d]"
)
_MAY_BE_BOOKED = AnyCase(
    r"follow|review|clinic|visit|\b(?:is|are|to|by|for|from|start|surgery)\b|复[诊查]|随[访诊]|"
    r"门诊"
)
_FROM_NOW = AnyCase(r"\b(?:in (?:[a-z]+ )?\d{4}|by \d)")
_BOOKED_WITHIN = 30, 180
"""Days. A bare date that is nearer is taken for a booking; the second, if it reads like one."""

_SPAN = r"(?:\d+|an?|one|two|three|four|five|six|nine|twelve)[ -](?:week|month|year)s?"
_TREATED = (
    r"(?:chemo|radi(?:o|ation)|treatment(?! for)|surgery|\w+ectomy|resection|operat|C?C?RT\b|IMRT)"
)
_FILLER = r"(?:the|his|her|of|end|\w+ing|completion|radical|definitive|curative|concurrent|primary)"
_AFTER_TREATMENT = AnyCase(
    rf"(?<!for )\b{_SPAN} (?:\w+ )?(?:after|post|since|following|"
    rf"from)[ -](?:{_FILLER} ){{0,5}}?{_TREATED}"
    rf"|(?:completed|finished) (?:(?:\w+ ){{1,3}}?(?!treat)|(?:{_FILLER} )*){_TREATED}"
    rf"|{_TREATED}\w* (?:was )?(?:completed|ended)"
    rf"|\b(?:post|end[ -]of)[ -]?(?:treatment (?:MRI|CT|PET|scan|imag|change)|chemo|radio|C?C?RT\b)"
    rf"|{_SPAN} (?:follow-?up|review|surveillance).{{0,60}}(?:recurr|relaps|remission)"
    r"|(?:[放化]疗|治疗(?=结束|完成)|(?<!活检|穿刺)术)(?:结束|"
    r"完成)?后 ?[\d一二两三四五六半]+ ?[个余]*[周月年]"
    r"|(?:[放化]疗|治疗(?=结束|完成))(?:结束|完成)?后(?:复查|随访|改变)|已完成.{0,8}[放化治]疗"
)
_MAY_LOOK_BACK = re.compile("week|month|year|completed|finished|ended|post|end.of|后|完成")
_ASKS_OF_AFTERWARDS = AnyCase(
    r"recurr|relaps|restag|residual|salvage|respon|adjuvant|after|post|复发|残留|疗效|后"
)
_NO_TIME_TO_TREAT = 60  # days from the start of the record


class Mention(NamedTuple):
    """`day` is the earliest that the words can mean. `slack` is 0 where a word says `past`."""

    day: int
    sentence: str
    slack: int


Mentions = dict[str, list[Mention]]
"""One patient's, by entry."""


def mentions_in(episode: Episode, anchor: int | None) -> Mentions:
    """A timeline of day numbers takes dates only with an `anchor`: the date of its day 0."""
    numbered = isinstance(episode.tasks[0].cutoff, int)
    found = {
        entry.id: [*_mentions(text, numbered, anchor if numbered else 0)]
        for entry in episode.timeline
        if _HAS_A_DATE.search(text := narrowed(entry.text or ""))
    }
    return {name: own for name, own in found.items() if own}


def dated(episode: Episode, mentions: Mentions) -> list[Dated]:
    """A text is taken to be written on the last day that it tells of."""
    told = (entry for entry in episode.timeline if entry.id in mentions)
    return [(moment(entry.at)[0], max(mentions[entry.id]).day) for entry in told]


def later_flags(episode: Episode, mentions: Mentions, shifts: list[int]) -> Iterator[Flag]:
    """`shifts` are those of the patient's scans and the cohort's texts, which this may share."""
    own = dated(episode, mentions)
    shared = (shift for shift in shifts if any(abs(b - a - shift) <= 7 for a, b in own))
    shift = max(0, own_shift(own) or 0, *shared)
    for entry in (entry for entry in episode.timeline if entry.text):
        told, said = mentions.get(entry.id, ()), [*_after_treatment(entry)]
        tasks = showing(episode, entry) if told or said else []
        late = {task.id: [m for m in told if _is_after(m, shift, task)] for task in tasks}
        if names := tuple(name for name in late if late[name]):
            first, cutoff = late[names[0]], write_time(episode.task(names[0]).cutoff)
            why = f"An entry of {write_time(entry.at)} tells of a day after the cutoff, {cutoff}."
            weight = 0.5 if all(each.slack for each in first) else 0.9
            quote = quoted([each.sentence for each in first])
            yield Flag(episode.id, names, entry.id, "later_date", quote, why, weight)
        elif names := tuple(t.id for t in tasks if said and _is_untreated(episode, t, entry)):
            why = "It looks back on treatment, and the timeline has none by the cutoff."
            yield Flag(episode.id, names, entry.id, "later_date", quoted(said), why, 0.55)


def _is_after(mention: Mention, shift: int, task: Task) -> bool:
    return mention.day - shift - moment(task.cutoff)[0] > mention.slack


def _mentions(text: str, numbered: bool, anchor: int | None) -> Iterator[Mention]:
    for heading, sentence in sentences_of(text):
        if not _HAS_A_DATE.search(sentence):
            continue
        ahead = bool(_AHEAD.search(heading))
        for clause in _CLAUSE.split(sentence):
            ahead = bool(_AHEAD.search(clause)) or (ahead and not _PAST.search(clause))
            if not _HAS_A_DATE.search(clause) or (ahead and not _OUTCOME.search(clause)):
                continue
            bare = not (_DATELINE.search(sentence) or _PAST.search(clause))
            bare = bare and bool(_AHEAD.search(sentence) or not _PAST.search(sentence))
            if bare and _FROM_NOW.search(clause):
                continue
            booked = bare and (_MAY_BE_BOOKED.search(heading + sentence) or _AHEAD.search(sentence))
            slack = _BOOKED_WITHIN[bool(booked)] * bare
            if anchor is not None:
                yield from (Mention(day - anchor, sentence, slack) for day in _days(clause))
            for found in _DAY_NUMBER.finditer(clause) if numbered else ():
                yield Mention(int(found[1] or found[2]), sentence, slack)


def _days(text: str) -> Iterator[int]:
    for spelling in _SPELLINGS:
        for found in spelling.finditer(text):
            parts = found.groupdict()
            year, named = int(parts["y"] or parts["year"]), parts.get("m", "1").lower()
            month = _MONTHS.index(named) + 1 if named in _MONTHS else int(named)
            day, readings = int(parts.get("d", 1)), []
            year += 0 if year > 99 else 2000 if year < 40 else 1900
            for pair in [(month, day), (day, month)][: 1 + ("either" in parts)]:
                with suppress(ValueError):
                    readings.append(date(year, *pair).toordinal())
            yield from sorted(readings)[:1]
            text = text.replace(found[0], " ", 1)
        if not _HAS_A_DATE.search(text):
            return


def _is_untreated(episode: Episode, task: Task, entry: Evidence) -> bool:
    """Whether the task comes before any treatment that the episode knows of, and is about it."""
    if task.phase not in ("workup", "diagnosis", "staging", "treatment") or is_needed(task, entry):
        return False
    start = 0 if isinstance(entry.at, int) else min(moment(each.at)[0] for each in episode.timeline)
    given = [each.at for each in episode.timeline if each.kind == "treatment"]
    decided = [each.cutoff for each in episode.tasks if each.phase == "treatment"]
    return not (
        moment(entry.at)[0] - start > _NO_TIME_TO_TREAT
        or any(not_after(at, task.cutoff) for at in given)
        or any(not not_after(entry.at, at) for at in decided)
        or _ASKS_OF_AFTERWARDS.search(task.question or "")
    )


def _after_treatment(entry: Evidence) -> Iterator[str]:
    if entry.kind == "treatment" or not _MAY_LOOK_BACK.search((entry.text or "").lower()):
        return
    year = entry.at.year if isinstance(entry.at, date) else None
    for heading, sentence in sentences_of(narrowed(entry.text or "")):
        found = _MAY_LOOK_BACK.search(sentence.lower()) and _AFTER_TREATMENT.search(sentence)
        if found and not _AHEAD.search(heading + sentence):
            said = statement_of(sentence, heading, year)
            denied = re.search(r"(?i)\b(?:no|not|never|before)\b|[无未]", sentence[: found.start()])
            if said.clauses and not said.recalled and not denied:
                yield sentence
