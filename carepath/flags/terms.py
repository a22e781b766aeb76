"""Wording as a set of terms, so that two ways to say one thing come out alike.

A term is a point on a scale (`t:3`), a word of the glossary, another word's stem, or two Chinese
characters. The glossary holds treatments, organs, common diagnoses and the vocabulary of reports.
"""

import re
import tomllib
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path

from carepath.flags.any_case import AnyCase

Terms = frozenset[str]
POINT = ":"

_WRITTEN = tomllib.loads(Path(__file__).with_name("glossary.toml").read_text(encoding="utf-8"))
_GLOSSARY: dict[str, str] = _WRITTEN["organs"] | _WRITTEN["others"]
ORGANS: Terms = frozenset(_WRITTEN["organs"])
TREATMENTS = frozenset(
    {"radio", "chemo", "surgery", "immuno", "targeted", "endocrine", "observation", "supportive"}
)

_BY_ENDING = {
    "surgery": ("ectomy",),
    "chemo": ("platin", "taxel", "rubicin", "tecan", "citabine", "phamide", "poside"),
    "immuno": ("limab", "lumab", "lizumab"),
    "targeted": ("tinib", "fenib", "parib", "ciclib"),
    "endocrine": ("rozole", "xifen", "relin", "lutamide"),
}

_ROMAN = {"I": "1", "II": "2", "III": "3", "IV": "4"}
_SPELLED = {"one": "1", "two": "2", "three": "3", "four": "4", "zero": "0"}
_NUMBERS = _ROMAN | _SPELLED | dict(zip("一二三四", "1234", strict=True))
_NUMBER = r"(IV|I{1,3}|[0-5一二三四]|one|two|three|four|zero)"
_IS = r"(?:\s*(?:[:=]|is|was|of|as|为|是))?\s*"
_TNM = re.compile(
    r"(?<![A-Za-z0-9])(?P<lead>[ycprmu]{0,3})(?:[TNM] ?(?:[0-4](?:[a-d][12]?|mi)?|is|[xX+])"
    r"[ycp]{0,2})+(?![A-Za-z0-9]|\.\d)|"
    r"(?<![a-z0-9])[ycp]{0,2}t[0-4][a-d]? ?n[0-3][a-c]?(?: ?m[01x])?"
)
_CATEGORY = re.compile(r"([tnm]) ?([0-4][a-d]?|is)")
_SCALES = {
    "stage": rf"(?:(?<!at this )stage(?: group(?:ing)?)?|(?:staged|staging|FIGO(?: \d{{4}})?|AJCC|"
    rf"Arbor|Lugano|分期)(?!{_IS}\d)){_IS}[cp]?{_NUMBER}(?: ?([a-c])\d?)?|"
    rf"{_NUMBER} ?(?:([a-c])\d?)? ?期",
    "grade": rf"(?:grade{_IS}|G(?=[1-4])){_NUMBER}()|{_NUMBER}() ?[级度]",
    "ecog": rf"(?:ECOG|PS|performance status)(?: PS| score|评分)?{_IS}{_NUMBER}()",
}
_SCALE = {
    name: re.compile(rf"(?<![a-z0-9])(?:{pattern})(?:(?<=[期级度])|(?![a-z0-9]|\.\d))", re.I)
    for name, pattern in _SCALES.items()
}
_ANY_SCALE = re.compile(r"stag|figo|ajcc|arbor|lugano|grade|g[1-4]|ecog|ps\b|performance|[期级度]")
_ANY_CATEGORY = re.compile(r"[tnm][0-4]|[TNM](?: ?[0-4]|is|$)|categ|classif|^node")
_GROUP = re.compile(r"\W*(IV|I{1,3})([A-Ca-c]?)\d?\W*")
_NAMED_CATEGORY = re.compile(
    rf"(?<![a-z])(?:([TNM])[- ]?(?:stage|category|classification|分期)|(tumou?r|nodal) "
    rf"(?:category|classification)){_IS}{_NUMBER}(?![a-z0-9])",
    re.I,
)
_STAGING = AnyCase(r"stag|categor|TNM|AJCC|UICC|classif|(?:up|down)grad|期")
_SEQUENCE = (
    r"weight|signal|hyper|hypo|iso|intens|flair|stir|sequence|imag|fat[- ]?s|contrast|gad|enhanc|"
    r"relax|map|bright|dark|spin|[tf]se\b|fs\b|wi?\b|dwi|axial|coronal|sagittal|shine|prolong|"
    r"shorten|appearance|characteristic|"
    r"加权|信号|序列|增强|压脂|抑脂|平扫|像"
)
_PLACE = (
    r"vertebr|spin[ea]|thoracic|level|bod(y|ies)|pedicle|dis[ck]\b|fracture|cord|root|rib\b|"
    r"dermatom|segment|thyro|tsh|hormone|[pn]mol|[nµup]g/|macrophage|椎|水平|平面|甲状腺|甲功|段"
)
_OTHER_AFTER = re.compile(
    rf"\*|\+ ?C|(?:[ ,/、及和-]+(?:and |or |to )?[TLC]?\d+)*[ -]*(?:\w+ )?(?:{_SEQUENCE}|{_PLACE})"
    r"|[ :=]*(?:is |was |of )?\d+\.\d",
    re.I,
)
_OTHER_BEFORE = AnyCase(
    r"(?:vertebr\w+|spine|level|body|fracture|metastas[ie]s|deposit|free|total|serum|axial|coronal|"
    r"sagittal|contrast|enhanced|gad\w*|focus|low|high|sequences?|ward|bed|room|block|slide|"
    r"\w*intense|signal|bright|dark|\bon|[CTL]\d+ ?[-/,])"
    r":? ?(?:of |at |in |on |the )*$|(?:[长短等椎]|游离|增强|序列:?)$"
)
_ELSEWHERE = AnyCase(
    r"vertebr|spine|spinal|degenerat|sclerotic|lytic|cord|ha?emangioma|\bfrom .+ to T|tsh|"
    r"thyrox|thyroid f|椎|甲功|甲状腺功"
)
_OF_SEQUENCES = AnyCase(
    r"sequence|weighted|flair|stir|dwi|signal|intens|technique|protocol|images|gad|T1.{1,6}T2"
    r"|序列|信号"
)
_AS_A_PLACE = re.compile(r"\b(?:of|at|in|on|into|above|below|through) (?:the )?$", re.I)
_ANOTHER_STAGE = AnyCase(
    r"CKD|AKI|kidney|renal(?! cell)|hypertens|pressure|ulcer|fibrosis|COPD|pathy|failure|edema|"
    r"prolapse|肾|血压|[压褥]疮|试验|研究|愈合|缝合|纤维化|增强"
)
_CANCER = re.compile(r"cancer|carcinoma|[SR]CC|SCLC|癌")

_MEANINGS = {
    way.strip(): tuple(meaning.split())
    for meaning, ways in _GLOSSARY.items()
    for way in ways.split(",")
}
_MEANINGS |= {way: ("induction", *_MEANINGS[way]) for way in ("induction gp", "gp induction")}
_LONGEST_FIRST = sorted(_MEANINGS, key=len, reverse=True)
_PHRASES = [way for way in _LONGEST_FIRST if " " in way]
_OPENS = {
    first: tuple(term for way in _PHRASES if way.split()[0] == first for term in _MEANINGS[way])
    for first in (way.split()[0] for way in _PHRASES)
}
_CHINESE = "|".join(way for way in _LONGEST_FIRST if not way.isascii())
_MEANINGS = {way.replace(" ", ""): meaning for way, meaning in _MEANINGS.items()}
_WORD = rf"(?=[a-z])(?:{'|'.join(_PHRASES).replace(' ', '[ -]?')})\b|[a-z]+|\d+(?:\.\d+)?"
_WORDS = re.compile(_WORD, re.I | re.A)
_ANY_WORDS = re.compile(rf"{_CHINESE}|(?a:{_WORD})|(?:(?!{_CHINESE})[^\W\da-z_])+", re.I)
_CHEMO_FIRST = AnyCase(
    r"(?:\bchemo(?:therapy)?\b|cycles).{0,40}(?:then|followed by|before).{0,24}(?:radi|RT)"
    r"|(?:then|followed by|before|prior to).{0,24}(?:surg|resect|ectomy)"
    r"|先.{0,12}(?<!放)化疗.{0,8}[再后]"
)
_JSON_KEY = re.compile(r'"\w+":')
_ENDING = re.compile(r"(?<=\w{4})(?:ations?|ately|ate[ds]?|ions?|ing|ed|al|ic|es|e|s)$")
_NOT_A_RESPONSE = re.compile(  # a receptor, a ligand, a dose, or `PR bleeding`
    r"(?:[CP]R|[SP]D)(?=[ :]*(?:[-+][\dL,]|[-+]$|[\d±<>阳阴])| (?!(?:by|after|on|per|to|in|with|at|"
    r"and|since|following|was|is|as|of)\b)[a-z])"
)


@lru_cache(maxsize=2**6)
def narrowed(text: str) -> str:
    """Full-width letters and Roman numerals as plain ones."""
    return text if text.isascii() else unicodedata.normalize("NFKC", text).replace("–", "-")


def terms_of(text: str, sentence: str = "") -> Terms:
    """Of narrowed text. The `sentence` around it tells a category T2 from a sequence."""
    points, text = _points(_JSON_KEY.sub(" ", text), sentence or text)
    return _words(text).union(points)


@lru_cache(maxsize=2**12)
def _words(text: str) -> Terms:
    found, last = set[str](), ""
    text = _NOT_A_RESPONSE.sub(lambda found: found[0].lower(), text)
    for word in (_WORDS if text.isascii() else _ANY_WORDS).findall(text):
        if meaning := _meaning(word):
            found.update((f"non{meaning[0]}", *meaning[1:]) if last == "non" else meaning)
            last = meaning[0]
    if "chemo" in found and found & {"radio", "surgery"} and _CHEMO_FIRST.search(text):
        found.add("induction")
    return frozenset(found - {"non"})


@lru_cache(maxsize=2**12)
def is_detail(term: str) -> bool:
    """Whether it is a drug, an operation or a technique, such as cisplatin."""
    return term not in TREATMENTS and bool(term in _of_treatments() or terms_of(term) & TREATMENTS)


@cache
def _of_treatments() -> Terms:
    return frozenset().union(*(each for each in map(terms_of, _GLOSSARY) if each & TREATMENTS))


@lru_cache(maxsize=2**12)
def hints_of(sentence: str) -> Terms:
    """Far quicker than its terms, and has them all, with POINT for any point on a scale."""
    return frozenset().union(*map(_hints, sentence.split()))


@lru_cache(maxsize=2**15)
def _hints(word: str) -> Terms:
    opened = (each for part in re.findall("[a-z]+", word.lower()) for each in _OPENS.get(part, ()))
    found = frozenset(map(_stem, opened)).union(*map(terms_of, {word, word.lower()}))
    is_point = _ANY_SCALE.search(word.lower()) or _ANY_CATEGORY.search(word)
    return found | {f"non{term}" for term in found} | ({POINT} if is_point else set())


@lru_cache(maxsize=2**15)
def _meaning(word: str) -> tuple[str, ...]:
    plain = re.sub("[ -]", "", word.lower())
    for way in (word, plain, plain.removesuffix("s"), plain.removesuffix("ly")):
        if way in _MEANINGS and (way in (plain, word) or len(way) > 3):
            return tuple(map(_stem, _MEANINGS[way]))
    if plain[0] >= "\u3400":
        return tuple(plain[at : at + 2] for at in range(max(len(plain) - 1, 1)))
    if plain.startswith("non") and plain[3:] in _MEANINGS:
        return tuple(f"non{x}" for x in _meaning(plain[3:]))
    return (_stem(plain), *(kind for kind, ends in _BY_ENDING.items() if plain.endswith(ends)))


def _stem(word: str) -> str:
    if word in _GLOSSARY or word in TREATMENTS:
        return word
    spelled = word.replace("ae", "e").replace("oe", "e").replace("iz", "is")
    return _ENDING.sub("", re.sub(r"(?<=\w{4})ly$", "", spelled))


def _points(text: str, sentence: str) -> tuple[list[str], str]:
    """The points on scales that a text states, and the text without them."""
    points: list[str] = []

    def category(found: re.Match[str]) -> str:
        named = _CATEGORY.findall(found[0].lower())
        if len(named) > 1 or found["lead"] or not _means_something_else(found, sentence):
            points.extend(f"{letter}:{value}" for letter, value in named)
        return " "

    def named(found: re.Match[str]) -> str:
        points.append(f"{(found[1] or found[2])[0].lower()}:{_digit(found[3])}")
        return " "

    text = _TNM.sub(category, text)
    if _STAGING.search(text):
        text = _NAMED_CATEGORY.sub(named, text)
    if (group := _GROUP.fullmatch(text)) and re.search(r"N\w+ ?c?M[01]", sentence):
        points.append(f"stage:{_digit(group[1])}{group[2].lower()}")  # as in cT2N2M0 (IIIA)
    for scale, pattern in _SCALE.items() if _ANY_SCALE.search(text.lower()) else ():
        points += _on_scale(scale, pattern, text)
        text = pattern.sub(" ", text)
    return points, text


def _on_scale(scale: str, pattern: re.Pattern[str], text: str) -> Iterator[str]:
    for found in pattern.finditer(text):
        number, letter = [*filter(None, found.groups()), ""][:2]
        near = text[max(found.start() - 24, 0) : found.end() + 24]
        if scale != "stage" or not _ANOTHER_STAGE.search(near) or _CANCER.search(near):
            yield f"{scale}:{_digit(number)}{letter.lower()}"


def _digit(number: str) -> str:
    return _NUMBERS.get(number.upper()) or _NUMBERS.get(number.lower(), number)


def _means_something_else(found: re.Match[str], sentence: str) -> bool:
    """A lone T2 may be a sequence, T3 a vertebra or a hormone, and M1 an artery's segment."""
    before = found.string[max(found.start() - 40, 0) : found.start()]
    after = found.string[found.end() :]
    if re.search(r"(?:stag\w+|category|分期)\W*(?:is |as |为)?$", before, re.I):
        return False
    if re.match(rf" (?:(?!{_SEQUENCE})\w+ ){{1,2}}(?:cancer|carcinoma|SCC)", after):
        return False
    if _OTHER_AFTER.match(after) or _OTHER_BEFORE.search(before):
        return True
    if found[0][0] != "T" or _STAGING.search(sentence):
        return False
    if re.match(r" ?(?:tumou?r|disease|cancer|carcinoma|primary)", after):
        return False
    if _AS_A_PLACE.search(before):
        return not re.search(r"(?:diagnosis|features|suggestive|typical) of $", before, re.I)
    return bool(_ELSEWHERE.search(sentence) or (found[0] < "T3" and _OF_SEQUENCES.search(sentence)))
