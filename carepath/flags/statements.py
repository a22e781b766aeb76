"""What a sentence asserts and what it denies, less all that it only wonders about or recalls."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from carepath.flags.any_case import AnyCase
from carepath.flags.terms import POINT, Terms, terms_of

DENIED = "!"
"""Stands before a term that is denied."""

_END = re.compile(
    r"[。!?;}.](?:(?<=\.)(?=\s+(?:[^a-z\d\s]|\d+(?:[-/.]\d+[-/.]|年|\w* [A-Z][a-z]+ \d)))|"
    r"(?<!\.)(?<![ (:]\?)(?<!^\?)[。!?;}]*)"
)
_PIECE = re.compile(r".{1,400}$|.{1,400}(?:,|\b)|.{400}")
_HEADING = re.compile(r"[^\n.,:]{1,40}:|(?i:plan)$")
_CLAUSE = re.compile(
    r"[,()]\s*|\s-\s|\b(?:but|however|although|whereas|so|therefore|because|who|(?=until|unless)|"
    r"(?=to (?:discuss|assess|evaluate|exclude|rule))|(?:with|and) (?=(?:an? )?(?:possib|suspect))|"
    r"and (?=(?:he|she|we|I|they|it|this|his|her|will)\b))\b|但是?|因此|故|(?<=禁忌)[症证]?后",
    re.I,
)
_HEDGE = AnyCase(
    r"\?|\b(?:if|whether|unless|versus|vs|either|possibl[ey]|possibility|(?<!\d )may(?! \d)|might|"
    r"could|would(?! (?:call|recommend|like|suggest|favou?r|advise|benefit))|until|in (?:case|"
    r"the event) of|in case|should \w+ be (?:needed|required)|(?:to be|not been) (?:decided|"
    r"started)|"
    r"(?:screening|surveillance) for|(?:cancer|carcinoma|[HS]CC) (?:screening|"
    r"surveillance|antigen)|query|suspect\w*|suspici\w+|concern\w* for|equivocal|indeterminate|"
    r"uncertain|unclear|differential|r/o|to (?:rule out|exclude|assess|evaluate|confirm)|"
    r"(?:evaluat|assess)\w* for|(?:cannot|can't|not) (?:be )?(?:\w+ly )?(?:exclud|rul|assess|"
    r"determin)\w*|risk of|consider(?:ing|ation)?|be considered|options|an option|pending|awaited|"
    r"eligib\w+|guidelines?|to (?:be )?discuss\w*|usually|typically|with or without|"
    r"depend\w+|(?:aim|goal|hope)\b.* to|look(?:ing)? for|requested|been (?:sent|"
    r"ordered))\b|^\W*rule out|(?:[TNM][0-4][a-d]?|\bI+V?[ABC]?) ?(?:or|[-/或]) ?(?:T?[1-4](?!\.)|"
    r"I+V?[ABC]?\b)|是否|如果|若|可疑|疑似|怀疑|不除外|不排除|(?:不能|难以|无法)(?:完全)?[除排]|"
    r"待[排查定除]|可能(?!性?大)|鉴别|可考虑|可选|风险|必要时|指南|直至|筛查|抗原"
)
_DOUBTS_ALL = AnyCase(  # or speaks of people in general
    r"\?\s*$|^\W*(?:if|should|differential|options?)\b|^\W*(?:如果|若|鉴别)|\b(?:patients|people|"
    r"women|cancers|tumou?rs (?:are|that|need)|early tumou?rs|generally|often|sometimes|defines|"
    r"is defined|means (?:that|the)|trial is|risks include|criteria:)|"
    r"(?:多数|部分|对于.{0,12}|期)患者|通常|一般(?!情况|状)|是指|适用于|入组标准"
)
_KIN = AnyCase(
    r"\b(?:family history|FHx?|(?:grand)?(?:mother|father)|sister|brother|aunt|uncle|cousin)\b"
    r"|\b(?:wife|husband|son|daughter|friend) (?:had|died|is receiving)|家族史|[父母]亲|"
    r"其[父母兄弟姐妹]|哥哥|"
    r"姐姐|弟弟|妹妹"
)
_HISTORY = AnyCase(
    r"(?<!month )(?<!week )(?<!day )(?<!year )\bhistory of\b|\b(?:(?:past|medical|surgical) "
    r"history|PMHx?|h/o|prior(?! to)|former(?:ly)?|remote|childhood|"
    r"previous(?:ly(?! (?:well|healthy|fit|untreated)))?|"
    r"years? (?:ago|earlier|before)|as a child)\b(?! (?:imag|scan|report|stud|MRI|CT|letter))"
    r"|既往|曾|年前|(?<![现要])病史(?![:摘特汇简])"
)
_NOW = AnyCase(
    r"\b(?:now|currently|today|present(?:s|ing)?|newly|recently|referred|found to have)\b"
    r"|(?<![发出表])现(?!病)|本次|目前"
)
_YEAR = re.compile(r"(?<![\d.])((?:19|20)\d\d)(?:年|(?![\d.]\d| ?(?:m[gl]|c?gy|cop|ed))\b)", re.I)
_EDITION = re.compile(r"AJCC|UICC|WHO|FIGO|edition|版")
_DENIES_WHAT_FOLLOWS = AnyCase(
    r"\b(?:no(?! (?:change|doubt|special))|not(?! only)|without|never(?![- ]smok)|neither|nor|"
    r"negative for|free of|absence of|declin\w+|refus\w+|denie[sd]|unfit for|unsuitable for|"
    r"rather than|instead of|against|rules? out|excludes|"
    r"(?:up|down)(?:stag|grad)\w+ (?:\w+ ){0,3}from(?=.* to ))\b|n't"
    r"|无(?![法痛])|未(?!分化)|没有|否认|拒绝|排除|不(?:予|宜|适合|支持|考虑|是|符合|行|建议|伴|"
    r"能耐受)|而非|并非"
)
_DENIES_WHAT_WENT_BEFORE = AnyCase(
    r"\b(?:(?:is|are|was|were|been) (?:not|declined|refused)|not (?:seen|identified|detected|found|"
    r"present|indicated|given|recommended|needed)|ruled out|excluded|unlikely|absent|"
    r"contraindicated|omitted|withheld|(?<!node[ -])negative(?! for))\b|:\s*(?:no|none|nil)\W*$"
    r"|(?<!三)阴性|已排除|禁忌|未见$"
)
_RESUMES = AnyCase(
    r"\b(?:to (?=[cpy]*[TNM]\d|stage)|consistent with|in keeping with|in favou?r of|"
    r"and (?:is|was|has|had|the|an?|\w+ed)\b)|符合|改[行为]"
)
_LIST_GOES_ON = re.compile(r"^(?:\S+ ){0,2}(?:or|nor) |^(?:\S+ ?){1,2}$")


@dataclass(frozen=True)
class Statement:
    sentence: str
    clauses: Mapping[str, Terms]
    terms: Terms
    recalled: Terms
    """What it tells of the past or of relatives. This is not among `terms`."""
    heading: str = ""


@lru_cache(maxsize=2**6)  # dates and answers are looked for in the same texts, one after the other
def sentences_of(text: str) -> tuple[tuple[str, str], ...]:
    """Each with the heading that it stands under. A line that was only wrapped is joined."""
    heading, found = "", []
    unwrapped = re.sub(r"(?<=[a-z,]) *\n(?=[a-z])", " ", text) if "\n" in text else text
    for line in unwrapped.splitlines():
        if not line.strip() or _HEADING.match(line):
            heading = line if _HEADING.fullmatch(line.strip()) else ""
        for sentence in _END.sub(lambda end: end[0] + "\n", line).split("\n"):
            for piece in _PIECE.findall(sentence) if len(sentence) > 400 else [sentence]:
                if piece := piece.strip():
                    found.append((heading, piece))
    return tuple(found)


@lru_cache(maxsize=2**12)
def statement_of(sentence: str, heading: str = "", year: int | None = None) -> Statement:
    """`year` is when it was written, if that is known."""
    clauses: dict[str, Terms] = {}
    recalled: set[str] = set()
    past = bool(_KIN.search(heading) or _HISTORY.search(heading) or _is_old(sentence, year))
    past = past or bool(re.search(r"years? (?:ago|earlier)|when s?he was \d", sentence))
    plain = re.sub(r"\(\++\)", " positive ", sentence).replace("(-)", " negative ")
    denying, whole = False, f"{heading} {sentence}".lstrip()
    doubted = _DOUBTS_ALL.search(sentence) or _HEDGE.search(heading)
    parts = [] if doubted else [*filter(None, _CLAUSE.split(plain))]
    for at, clause in enumerate(parts):
        past = past and not _NOW.search(clause)
        past = past or bool(_KIN.search(clause) or _HISTORY.search(clause))
        listed = denying and _LIST_GOES_ON.match(clause) and " or " in " ".join(["", *parts[at:]])
        denial = _DENIES_WHAT_FOLLOWS.search(clause)
        denying = bool(listed or denial)
        if not _HEDGE.search(clause):
            terms = _denied(clause, whole) if listed else _signed(clause, whole, denial)
            recalled.update(terms) if past else clauses.update({clause: terms})
    terms = frozenset().union(*clauses.values())
    if "chemo" in terms and "induction" in terms_of(sentence):  # said across clauses
        terms |= set() if DENIED + "induction" in terms else {"induction"}
    return Statement(sentence, clauses, terms, frozenset(recalled), heading)


def _is_old(sentence: str, year: int | None) -> bool:
    years = [int(each) for each in _YEAR.findall(sentence)]
    return bool(year and years and max(years) < year - 1 and not _EDITION.search(sentence))


def _signed(clause: str, sentence: str, of_what_follows: re.Match[str] | None) -> Terms:
    if denial := _DENIES_WHAT_WENT_BEFORE.search(clause):
        before, after = clause[: denial.start()], clause[denial.end() :]
        asserted, _, denied = before.rpartition(" and ")
        if denial[0] in ("negative", "阴性"):  # of one test, as in `cT2 HER2-negative`
            if before.endswith("-") or re.match(r" (?!on|in|by|at|and)\w", after):
                asserted, _, denied = before.strip().rpartition(" ")
            points = {term for term in terms_of(denied, sentence) if POINT in term}
            return terms_of(f"{asserted} , {after}", sentence) | points | _denied(denied, sentence)
        denied += f" {clause[denial.start() :]}"
        return terms_of(asserted, sentence) | _denied(denied, sentence)
    if not (denial := of_what_follows):
        return terms_of(clause, sentence)
    resumed = _RESUMES.search(clause, denial.end() + 2)
    end = resumed.start() if resumed else len(clause)
    around = terms_of(f"{clause[: denial.start()]} , {clause[end:]}", sentence)
    return around | _denied(clause[denial.end() : end], sentence)


def _denied(text: str, sentence: str) -> Terms:
    return frozenset(DENIED + term for term in terms_of(text, sentence))
