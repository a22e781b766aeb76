"""What a sentence asserts and what it denies, less all that it only wonders about or recalls."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from carepath.flags.terms import Terms, terms_of

DENIED = "!"
"""Stands before a term that is denied."""

_SENTENCE = re.compile(r".{1,400}?(?:[。!?;}]+|\.(?=\s+[^a-z\d\s]|\s*$)|$)|.{1,400}(?:,|\b)|.{400}")
_HEADING = re.compile(r"[^\n.,:]{1,40}:")
_CLAUSE = re.compile(
    r"[,()]\s*|\s-\s|\b(?:but|however|although|whereas|so|therefore|because)\b|但是?|因此|故", re.I
)
_HEDGE = re.compile(
    r"\?|\b(?:if|whether|unless|versus|vs|either|possibl[ey]|possibility|may|might|could|would|"
    r"query|suspect\w*|suspici\w+|concern\w* for|equivocal|indeterminate|uncertain|unclear|"
    r"differential|r/o|to (?:rule out|exclude|assess|evaluate|confirm)|(?:evaluat|assess)\w* for|"
    r"(?:cannot|can't|not) (?:be )?(?:\w+ly )?(?:exclud|rul|assess|determin)\w*|risk of|"
    r"consider(?:ing|ation)?|be considered|options?|pending|awaited|leaflet|eligib\w+|"
    r"guidelines?|to (?:be )?discuss\w*|usually|typically|with or without|asked about|"
    r"depending|look(?:ing)? for|requested|been (?:sent|ordered))\b|"
    r"^\W*rule out|(?:[TNM][0-4][a-d]?|\bI+V?[ABC]?) ?(?:or|[-/或]) ?(?:T?[1-4](?!\.)|I+V?[ABC]?\b)"
    r"|是否|如果|若|可疑|疑似|怀疑|不除外|不排除|(?:不能|难以|无法)(?:完全)?[除排]|待[排查定除]|可能(?!性?大)|"
    r"鉴别|可考虑|可选|风险|必要时|指南",
    re.I,
)
_DOUBTS_ALL = re.compile(
    r"\?\s*$|^\W*(?:if|should|differential|options?)\b|^\W*(?:如果|若|鉴别)", re.I
)
_KIN = re.compile(
    r"\b(?:family history|FHx?|(?:grand)?(?:mother|father)|sister|brother|aunt|uncle|cousin)\b"
    r"|家族史|[父母]亲|其[父母兄弟姐妹]|哥哥|姐姐|弟弟|妹妹",
    re.I,
)
_HISTORY = re.compile(
    r"(?<!month )(?<!week )(?<!day )(?<!year )\bhistory of\b|\b(?:(?:past|medical|surgical) "
    r"history|PMHx?|h/o|prior(?! to)|former(?:ly)?|remote|childhood|"
    r"previous(?:ly(?! (?:well|healthy|fit|untreated)))?|"
    r"years? (?:ago|earlier|before)|as a child)\b(?! (?:imag|scan|report|stud|MRI|CT|letter))"
    r"|既往|曾|年前|(?<!现)病史(?!:)",
    re.I,
)
_YEAR = re.compile(r"(?<![\d.])((?:19|20)\d\d)(?:年|(?![\d.]\d| ?(?:m[gl]|c?gy|cop|ed))\b)", re.I)
_EDITION = re.compile(r"AJCC|UICC|WHO|FIGO|edition|版")
_DENIES_WHAT_FOLLOWS = re.compile(
    r"\b(?:no(?! (?:change|doubt))|not(?! only)|without|never|neither|nor|negative for|free of|"
    r"absence of|declin\w+|refus\w+|denie[sd]|unfit for|unsuitable for|rather than|instead of|"
    r"against|rules? out|excludes|(?:up|down)(?:staged|graded) from(?=.* to ))\b|n't"
    r"|无(?!法)|未(?!分化)|没有|否认|拒绝|排除|不(?:予|宜|适合|支持|考虑|是|符合|行|建议|伴|能耐受)|而非|并非",
    re.I,
)
_DENIES_WHAT_WENT_BEFORE = re.compile(
    r"\b(?:(?:is|are|was|were|been) (?:not|declined|refused)|not (?:seen|identified|detected|found|"
    r"present|indicated|given|recommended|needed)|ruled out|excluded|unlikely|absent|"
    r"contraindicated|omitted|withheld|(?<!node[ -])negative(?! for))\b|:\s*(?:no|none|nil)\W*$"
    r"|阴性|已排除|禁忌|未见$",
    re.I,
)
_RESUMES = re.compile(
    r"\b(?:to (?=[cpy]*[TNM]\d|stage)|consistent with|in keeping with|in favou?r of|"
    r"and (?:will|is|was|has|had|the|he|she|\w+ed)\b)|符合|改[行为]",
    re.I,
)
_LIST_GOES_ON = re.compile(r"^(?:\S+ ){0,2}(?:or|nor) |^(?:\S+ ?){1,2}$")


@dataclass(frozen=True)
class Statement:
    sentence: str
    clauses: tuple[Terms, ...]
    terms: Terms
    recalled: Terms
    """What it tells of the past or of relatives. This is not among `terms`."""


def sentences_of(text: str) -> Iterator[tuple[str, str]]:
    """Each with the heading that it stands under. A line that was only wrapped is joined."""
    heading = ""
    for line in re.sub(r"(?<=[a-z,]) *\n(?=[a-z])", " ", text).splitlines():
        if not line.strip() or _HEADING.match(line):
            heading = line if _HEADING.fullmatch(line.strip()) else ""
        yield from ((heading, each.strip()) for each in _SENTENCE.findall(line) if each.strip())


@lru_cache(maxsize=2**12)
def statement_of(sentence: str, heading: str = "", year: int | None = None) -> Statement:
    """`year` is when it was written, if that is known."""
    clauses: list[Terms] = []
    recalled: set[str] = set()
    past = bool(_KIN.search(heading) or _HISTORY.search(heading) or _is_old(sentence, year))
    past = past or bool(re.search(r"years? (?:ago|earlier)", sentence))
    plain = re.sub(r"\(-\)", " negative ", re.sub(r"\(\++\)", " positive ", sentence))
    denying = False
    for clause in () if _DOUBTS_ALL.search(sentence) else filter(None, _CLAUSE.split(plain)):
        if re.search(r"\b(?:now|currently|today|presents?)\b|现(?!病)|本次|目前", clause, re.I):
            past = False
        past = past or bool(_KIN.search(clause) or _HISTORY.search(clause))
        listed = denying and clause.isascii() and " or " in plain and _LIST_GOES_ON.match(clause)
        denying = bool(listed or _DENIES_WHAT_FOLLOWS.search(clause))
        if not _HEDGE.search(clause):
            terms = _denied(clause, sentence) if listed else _signed(clause, sentence)
            recalled.update(terms) if past else clauses.append(terms)
    terms = frozenset().union(*clauses)
    if {"chemo", "radio"} <= terms and "induction" in terms_of(sentence):  # said across clauses
        terms |= set() if DENIED + "induction" in terms else {"induction"}
    return Statement(sentence, tuple(clauses), terms, frozenset(recalled))


def _is_old(sentence: str, year: int | None) -> bool:
    years = [int(each) for each in _YEAR.findall(sentence)]
    return bool(year and years and max(years) < year - 1 and not _EDITION.search(sentence))


def _signed(clause: str, sentence: str) -> Terms:
    if denial := _DENIES_WHAT_WENT_BEFORE.search(clause):
        before, after = clause[: denial.start()], clause[denial.end() :]
        asserted, _, denied = before.rpartition(" and ")
        if "neg" in denial[0].lower():
            return terms_of(f"{asserted} , {after}", sentence) | _denied(denied, sentence)
        return terms_of(asserted, sentence) | _denied(f"{denied} {denial[0]}{after}", sentence)
    if not (denial := _DENIES_WHAT_FOLLOWS.search(clause)):
        return terms_of(clause, sentence)
    resumed = _RESUMES.search(clause, denial.end() + 2)
    end = resumed.start() if resumed else len(clause)
    around = terms_of(f"{clause[: denial.start()]} , {clause[end:]}", sentence)
    return around | _denied(clause[denial.end() : end], sentence)


def _denied(text: str, sentence: str) -> Terms:
    return frozenset(DENIED + term for term in terms_of(text, sentence))
