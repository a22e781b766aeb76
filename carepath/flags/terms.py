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
    "stage": rf"(?:(?<!at this )stage(?: group(?:ing)?| at diagnosis)?|"
    rf"(?:(?:re)?staged(?: \w+){{0,2}}(?= as)|staged|"
    rf"staging|FIGO(?: \d{{4}})?|AJCC|Arbor|Lugano|分期)(?!{_IS}\d)){_IS}[cp]?{_NUMBER}"
    rf"(?:[ -]?([a-c])\d?)?|{_NUMBER} ?(?:([a-c])\d?)? ?期|"
    r"(?-i:(IV|I{1,3})([A-C]))\d?(?= \w*(?:SCLC|cancer|carcinoma|disease))",
    "grade": rf"(?:grade{_IS}|G(?=[1-4])){_NUMBER}()|{_NUMBER}() ?[级度]",
    "ecog": rf"(?:ECOG|PS|performance status)(?: PS| score|评分)?{_IS}{_NUMBER}()",
}
_SCALE = {
    name: re.compile(rf"(?<![a-z0-9])(?:{pattern})(?:(?<=[期级度])|(?![a-z0-9]|\.\d))", re.I)
    for name, pattern in _SCALES.items()
}
_ANY_SCALE = re.compile(
    r"stag|figo|ajcc|arbor|lugano|grade|g[1-4]|ecog|ps\b|performance|[期级度]|\bi[iv]*[abc]\d?\b"
)
_ANY_CATEGORY = re.compile(r"[tnm][0-4]|[TNM](?: ?[0-4]|is|$)|categ|classif|^node")
_GROUP = re.compile(r"\W*(IV|I{1,3})([A-Ca-c]?)\d?\W*")
_NAMED_CATEGORY = re.compile(
    rf"(?<![a-z])(?:([TNM])[- ]?(?:stage|category|classification|分期)|(tumou?r|nodal) "
    rf"(?:category|classification)){_IS}{_NUMBER}(?![a-z0-9])",
    re.I,
)
_STAGING = AnyCase(r"stag|categor|TNM|AJCC|UICC|classif|(?:up|down)grad|期")
_CANCER = (
    r"(?:cancer|tumou?r|(?<!her|ngi|mat|lip|auc)(?<!\bst)oma\b|malignan|(?:adeno|\b)ca\b|"
    rf"{'|'.join(_WRITTEN['cancers'])}|"
    r"\b[IC][DLR]C\b|癌|[肿巴肉素]瘤)"
)
_IN_TNM = AnyCase(r"T ?[0-4x]\w{0,3}[ ,/]*[ycp]*N ?[0-3x]|N[0-3x]\w?[ ,/]*[cp]?M[01x]")
_ENDS = (
    r"(?!,? (?:and )?[TL]\d|: \w)\s*(?:$|[^\w\s*+/-]|- |可能|"
    r"(?:by|on|per|rather|and|with|as|at|after|because|due|given|status)\b)"
)
_FOUND_TO_BE = (
    r"\b(?:this|it|now|likely|therefore|so|hence|i\.e|(?:suggest|indicat|represent|confirm|"
    r"favou?r|amount|correspond|agree|diagnos|class|clinical|radiological|pathological|"
    r"provisional)\w*|felt|reported|(?:keeping|consistent|compatible) with|criteria for|"
    r"impression|conclusion|summary|final|overall|dx|MDT|FIGO|AJCC|UICC|TNM)"
    r"|符合|考虑|判断|评估|诊断|提示|临床|病理|属"
)
_LINK = (
    r"(?:[ :=(,.|-]|\b(?:is|are|was|has|as|at|to|on|of|with|be|an?|least|remains)\b|[为是属达已])*"
)
_ITS_CANCER = (  # the noun that follows, as in `T3 low rectal cancer`
    r"\)? (?:(?!(?:and|with|in|for|of|the|to|signal|weighted|bright|dark|\w*intense|intermediate)"
    rf"\b)[\w+/-]+ ){{0,4}}\w*(?:{_CANCER}|primary)(?!s| signal| marker)"
)
_OF_A_CATEGORY = AnyCase(  # here and below, @ stands where the point is written
    r"(?:stag(?:ed?|es)\b|(?<!for )staging|categor\w+|classifi\w+|(?:up|down)grad\w+|分期)"
    rf"(?:[^,@]{{0,24}}\b(?:as|is|to|from))?{_LINK}@(?:{_ENDS}| to )|"
    rf"(?:{_FOUND_TO_BE}|{_CANCER}|lesion|primary|neck|axilla|nodes|status|disease|原发灶)"
    rf"{_LINK}(?<!on )(?<!at )(?<!of )@(?:{_ENDS}| lesion)|"
    rf"(?<!low )(?<!high )(?<!intermediate )@{_ITS_CANCER}|@(?:期|转移|淋巴)|"
    r"@ (?:disease|larynx|stag|categ|nod|spread|extension|involvement|by (?:AJCC|TNM|UICC))|"
    r"(?:inva[ds]|involve|encase|extension|extend|ero[ds]|confined|node|nodal|侵|累及|局限|转移|"
    r"淋巴结肿)(?:(?!vertebr|spin|pedicle|椎)[^@])*(?:[(,=]| -) ?@(?:\)|[.。]?$)"
)
_OF_A_STAGE = AnyCase(
    rf"@{_ITS_CANCER}|@的?[^\W与及和伴]{{0,5}}癌|(?:{_CANCER}|\bca \w+) ?@|(?<!gold )@ disease|"
    rf"(?:{_FOUND_TO_BE}|(?:{_CANCER}|[NM][0-3x]\w?|metasta\w+|mets|转移)(?: of the [a-z ]{{1,20}}|"
    r"\(\w+)?|^\W*|\b(?:s?he|(?:her|him)(?: in)?|(?:^|the |his |her )disease|advanced|shows?|given|"
    r"prognostic|working|outcome|CNLC|Arbor|Lugano)|目前|病情|影像学?|最终|总体?)(?: \d+)?"
    rf"{_LINK}(?:分期{_LINK})?@期?(?:{_ENDS}| \d| \w*(?:resect|operab))"
)
_NAMES_CANCER_STAGING = AnyCase(r"group|FIGO|AJCC|Arbor|Lugano")
_OF_ANOTHER_ILLNESS = AnyCase(rf"^(?!.*{_CANCER}).*(?:CKD|GFR|COPD|kidney|pressure|sacr|肾|血压)")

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


def around_treatment(text: str) -> tuple[str, str]:
    """What stands before the first treatment that it names, and the rest."""
    words = _ANY_WORDS.finditer(text)
    at = next((x.start() for x in words if not TREATMENTS.isdisjoint(_meaning(x[0]))), 0)
    return text[:at], text[at:]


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
        if found["lead"] or _is_a_category(found, sentence):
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
        points += _on_scale(scale, pattern, text, sentence)
        text = pattern.sub(" ", text)
    return points, text


def _on_scale(scale: str, pattern: re.Pattern[str], text: str, sentence: str) -> Iterator[str]:
    for found in pattern.finditer(text):
        number, letter = [*filter(None, found.groups()), ""][:2]
        if scale != "stage" or _is_a_stage(found, sentence):
            yield f"{scale}:{_digit(number)}{letter.lower()}"


def _digit(number: str) -> str:
    return _NUMBERS.get(number.upper()) or _NUMBERS.get(number.lower(), number)


def _is_a_category(found: re.Match[str], sentence: str) -> bool:
    """A lone T2 may be a sequence, a vertebra or a ward, so words must tie it to a cancer."""
    near = _around(found, sentence)
    before, _, after = near.partition("@")
    return bool(_IN_TNM.search(before[-8:] + found[0] + after[:8]) or _OF_A_CATEGORY.search(near))


def _is_a_stage(found: re.Match[str], sentence: str) -> bool:
    """Many illnesses have stages, so it must be said of a cancer or of the patient."""
    near = _around(found, sentence)
    is_tied = _NAMES_CANCER_STAGING.search(found[0]) or _OF_A_STAGE.search(near)
    return bool(is_tied and not _OF_ANOTHER_ILLNESS.search(near))


def _around(found: re.Match[str], sentence: str) -> str:
    """The words on both sides, with @ in its place. It was found in a part of the sentence."""
    at = sentence.find(found.string)
    at = at + found.start() if at >= 0 else sentence.find(found[0])
    return f"{sentence[max(at - 70, 0) : at]}@{sentence[at + len(found[0]) :][:50]}"
