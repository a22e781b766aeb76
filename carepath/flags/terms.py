"""Wording as a set of terms, so that two ways to say one thing come out alike.

A term is a point on a scale (`t:3`), a word of the glossary, another word's stem, or two Chinese
characters. The glossary holds treatments and the vocabulary of reports, and names no disease.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

Terms = frozenset[str]

# What is meant: the ways to write it. Capitals are matched as they are, and the rest in any case.
_GLOSSARY = {
    "radio": "radiotherapy, radiation, irradiation, irradiated, RT, XRT, EBRT, IMRT, VMAT, SBRT, "
    "gy, tomotherapy, 放疗, 放射治疗, 调强, 照射",
    "radio adjuvant": "PORT",
    "chemo": "chemotherapy, chemo, cytotoxic, platinum, 化疗, 化学治疗, 铂类",
    "chemo radio": "chemoradiotherapy, chemoradiation, radiochemotherapy, chemoirradiation, "
    "chemort, chemorad, CRT, 放化疗, 化放疗",
    "concurrent chemo radio": "CCRT, cCRT",
    "concurrent": "concurrent, concomitant, simultaneous, synchronous, alongside, 同步, 同期",
    "induction": "induction, neoadjuvant, neo adjuvant, preoperative, 先行化疗, 诱导, 新辅助",
    "induction chemo": "IC, ICT, NACT, NAC",
    "adjuvant": "adjuvant, post operative, post op, consolidation, 辅助, 术后, 巩固",
    "alone": "alone, only, monotherapy, sole, single modality, 单纯, 单独, 单药, 仅",
    "surgery": "surgery, surgical, resection, resected, excision, excised, operation, 手术, 切除, "
    "根治术",
    "palliative": "palliative, palliation, 姑息",
    "supportive": "supportive, BSC, hospice, comfort care, comfort measures, 支持治疗, 对症支持",
    "observation": "observation, surveillance, watchful waiting, watch and wait, 观察",
    "immuno": "immunotherapy, checkpoint inhibitor, pd 1 inhibitor, pd 1, pd l1 inhibitor, "
    "pembrolizumab, nivolumab, toripalimab, camrelizumab, tislelizumab, durvalumab, atezolizumab, "
    "免疫治疗, 帕博利珠, 纳武利尤, 特瑞普利, 卡瑞利珠, 替雷利珠",
    "targeted": "targeted, TKI, 靶向",
    "endocrine": "endocrine, hormone therapy, hormonal, ADT, tamoxifen, letrozole, anastrozole, "
    "内分泌, 他莫昔芬, 来曲唑",
    "chemo cisplatin": "cisplatin, cis, cisplatinum, CDDP, DDP, 顺铂",
    "chemo carboplatin": "carboplatin, carbo, 卡铂",
    "chemo oxaliplatin": "oxaliplatin, 奥沙利铂",
    "chemo nedaplatin": "nedaplatin, 奈达铂",
    "chemo gemcitabine": "gemcitabine, gem, 吉西他滨",
    "chemo docetaxel": "docetaxel, 多西他赛, 多西紫杉醇",
    "chemo paclitaxel": "paclitaxel, taxol, 紫杉醇",
    "chemo fluorouracil": "fluorouracil, fu, 氟尿嘧啶",
    "chemo capecitabine": "capecitabine, 卡培他滨",
    "chemo pemetrexed": "pemetrexed, 培美曲塞",
    "chemo temozolomide": "temozolomide, TMZ, 替莫唑胺",
    "chemo gemcitabine cisplatin": "gp regimen, induction gp, gp induction, gp方案",
    "chemo docetaxel cisplatin fluorouracil": "TPF",
    "chemo oxaliplatin fluorouracil": "FOLFOX, mFOLFOX",
    "chemo oxaliplatin capecitabine": "CAPOX, XELOX",
    "targeted cetuximab": "cetuximab, 西妥昔",
    "targeted bevacizumab": "bevacizumab, 贝伐珠",
    "targeted trastuzumab": "trastuzumab, herceptin, 曲妥珠",
    "complete response": "CR, cCR, pCR, CMR, 完全缓解",
    "partial response": "PR, 部分缓解",
    "response": "response, remission, responded, 缓解",
    "stable": "stable, SD, 稳定",
    "progression": "progression, progressive, progressed, PD, 进展",
    "recurrence": "recurrence, recurrent, recurred, relapse, relapsed, 复发",
    "metastasis": "metastasis, metastases, metastatic, mets, 转移",
    "distant": "distant, 远处",
    "invasion": "invasion, invades, invading, invaded, infiltration, infiltrates, involvement, "
    "involves, involved, erosion, erodes, eroded, 侵犯, 受侵, 累及, 浸润",
    "node": "node, nodes, nodal, lymph, lymphadenopathy, adenopathy, 淋巴结",
    "tumour": "tumour, tumor, mass, lesion, primary, 肿瘤, 肿物, 肿块, 病灶",
    "cancer": "cancer, carcinoma, ca, 癌",
    "squamous": "squamous, 鳞状细胞, 鳞状, 鳞",
    "squamous cancer": "SCC, SqCC",
    "adeno cancer": "adenocarcinoma, adenoca, 腺癌",
    "smallcell": "small cell, 小细胞",
    "keratin": "keratinising, keratinizing, keratinised, keratinized, 角化",
    "undifferentiated": "undifferentiated, 未分化",
    "well differentiated": "高分化",
    "moderate differentiated": "中分化",
    "poor differentiated": "低分化",
    "benign": "benign, 良性",
    "malignant": "malignant, malignancy, 恶性",
    "left": "left, 左侧, 左",
    "right": "right, 右侧, 右",
    "bilateral": "bilateral, both sides, 双侧, 两侧",
    "mutation": "mutation, mutant, mutated, 突变",
    "wildtype": "wildtype, wild type, 野生",
    "high": "high, elevated, raised, increased, prolonged, above, 升高, 增高, 偏高",
    "low": "low, reduced, decreased, below, 降低, 减少, 偏低",
    "normal": "normal, unremarkable, 正常",
    "n:0": "node negative",
    "non": "non, 非",
    "": "best, care, 最佳, "
    "a, an, the, of, to, in, on, at, by, for, and, or, with, plus, then, followed, as, is, "
    "are, was, were, be, has, have, had, does, do, did, there, this, that, it, its, any, what, "
    "which, from, patient, s, disease, therapy, treatment, type, cell, based, status, "
    "evidence, show, shows, seen, present, definitive, radical, 是否, 有无, 存在, 患者, 治疗, "
    "方案, 联合, 序贯, 根治性, 疾病, 状态, 什么, 如何, 细胞, "
    "的, 性, 型, 加, 及, 和, 与, 后, 吗, 是, 有, 该",
}
TREATMENTS = frozenset(
    {"radio", "chemo", "surgery", "immuno", "targeted", "endocrine", "observation", "supportive"}
)

_ROMAN = {"I": "1", "II": "2", "III": "3", "IV": "4"}
_SPELLED = {"one": "1", "two": "2", "three": "3", "four": "4", "zero": "0"}
_NUMBERS = _ROMAN | _SPELLED | dict(zip("一二三四", "1234", strict=True))
_NUMBER = r"(IV|I{1,3}|[0-5一二三四]|one|two|three|four|zero)"
_IS = r"(?:\s*(?:[:=]|is|was|of|为|是))?\s*"
_TNM = re.compile(
    r"(?<![A-Za-z0-9])(?P<lead>[ycprmu]{0,3})(?:[TNM] ?(?:[0-4][a-d]?(?:mi)?|is|[xX])[ycp]{0,2})+"
    r"(?![A-Za-z0-9]|\.\d)|(?<![a-z0-9])[ycp]{0,2}t[0-4][a-d]? ?n[0-3][a-c]?(?: ?m[01x])?"
)
_CATEGORY = re.compile(r"([tnm]) ?([0-4][a-d]?|is)")
_SCALES = {
    "stage": rf"stage(?: group(?:ing)?)?{_IS}[cp]?{_NUMBER} ?([a-c])?|{_NUMBER} ?([a-c])? ?期",
    "grade": rf"(?:grade{_IS}|G(?=[1-4])){_NUMBER}()|{_NUMBER}() ?[级度]",
    "ecog": rf"(?:ECOG|PS|performance status)(?: PS| score|评分)?{_IS}{_NUMBER}()",
}
_SCALE = {
    name: re.compile(rf"(?<![a-z0-9])(?:{pattern})(?:(?<=[期级度])|(?![a-z0-9]|\.\d))", re.I)
    for name, pattern in _SCALES.items()
}
_ANY_SCALE = re.compile(r"stage|grade|g[1-4]|ecog|ps\b|performance|[期级度分]")
_NAMED_CATEGORY = re.compile(
    rf"(?<![a-z])(?:([TNM])[- ]?(?:stage|category|classification|分期)|(tumou?r|nodal) "
    rf"(?:category|classification)){_IS}{_NUMBER}(?![a-z0-9])",
    re.I,
)
_STAGING = re.compile(r"stag|categor|TNM|AJCC|UICC|classif|分期|期", re.I)
_SEQUENCE = (
    r"weight|signal|hyper|hypo|iso|intens|flair|stir|sequence|imag|fat[- ]?s|contrast|gad|enhanc|"
    r"relax|map|bright|dark|spin|[tf]se\b|fs\b|wi?\b|dwi|axial|coronal|sagittal|shine|prolong|"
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
_OTHER_BEFORE = re.compile(
    r"(?:vertebr\w+|spine|level|body|fracture|metastas[ie]s|deposit|free|total|serum|axial|coronal|"
    r"sagittal|contrast|enhanced|gad\w*|focus|low|high|sequences?|"
    r"\w*intense|signal|bright|dark|\bon|[CTL]\d+ ?[-/,])"
    r":? ?(?:of |at |in |on |the )*$|(?:[长短等椎]|游离|增强|序列:?)$",
    re.I,
)
_ELSEWHERE = re.compile(
    r"vertebr|spine|spinal|degenerat|sclerotic|lytic|cord|ha?emangioma|\bfrom .+ to T|tsh|"
    r"thyrox|thyroid f|椎|甲功|甲状腺功",
    re.I,
)
_OF_SEQUENCES = re.compile(
    r"sequence|weighted|flair|stir|dwi|signal|intens|technique|protocol|images|gad|T1.{1,6}T2"
    r"|序列|信号",
    re.I,
)
_AS_A_PLACE = re.compile(r"\b(?:of|at|in|on|into|above|below|through) (?:the )?$", re.I)
_ANOTHER_STAGE = re.compile(
    r"CKD|kidney|renal|hypertens|pressure|ulcer|fibrosis|COPD|肾|血压|压疮|试验|研究", re.I
)

_MEANINGS = {
    way.strip(): tuple(meaning.split())
    for meaning, ways in _GLOSSARY.items()
    for way in ways.split(",")
}
_MEANINGS |= {way: ("induction", *_MEANINGS[way]) for way in ("induction gp", "gp induction")}
_LONGEST_FIRST = sorted(_MEANINGS, key=len, reverse=True)
_PHRASES = "|".join(way.replace(" ", "[ -]?") for way in _LONGEST_FIRST if " " in way)
_CHINESE = "|".join(way for way in _LONGEST_FIRST if not way.isascii())
_MEANINGS = {way.replace(" ", ""): meaning for way, meaning in _MEANINGS.items()}
_WORD = rf"(?:{_PHRASES})\b|[a-z]+|\d+(?:\.\d+)?"
_WORDS = re.compile(_WORD, re.I | re.A)
_ANY_WORDS = re.compile(rf"{_CHINESE}|(?a:{_WORD})|(?:(?!{_CHINESE})[^\W\da-z_])+", re.I)
_CHEMO_FIRST = re.compile(
    r"(?:\bchemo(?:therapy)?\b|cycles).{0,40}(?:then|followed by).{0,24}(?:radi|RT)"
    r"|先.{0,12}(?<!放)化疗.{0,8}[再后]",
    re.I,
)
_JSON_KEY = re.compile(r'"\w+":')
_ENDING = re.compile(r"(?<=\w{4})(?:ations?|ately|ate[ds]?|ions?|ing|ed|al|ic|es|e|s)$")
_NOT_A_RESPONSE = re.compile(
    r"\bPR(?=[ :(]*(?:[-+\d]|pos|neg|interval|[阳阴]))|(?<=ER[/ ])PR|PD(?=-?L)"
)


def narrowed(text: str) -> str:
    """Full-width letters and Roman numerals as plain ones."""
    return text if text.isascii() else unicodedata.normalize("NFKC", text).replace("–", "-")


def terms_of(text: str, sentence: str = "") -> Terms:
    """Of narrowed text. The `sentence` around it tells a category T2 from a sequence."""
    points, text = _points(_JSON_KEY.sub(" ", text), sentence or text)
    found, last = set(points), ""
    for word in (_WORDS if text.isascii() else _ANY_WORDS).findall(_NOT_A_RESPONSE.sub("pr", text)):
        if meaning := _meaning(word):
            found.update((f"non{meaning[0]}", *meaning[1:]) if last == "non" else meaning)
            last = meaning[0]
    if {"chemo", "radio"} <= found and _CHEMO_FIRST.search(text):
        found.add("induction")
    return frozenset(found - {"non"})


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
    return (_stem(plain), "surgery") if plain.endswith("ectomy") else (_stem(plain),)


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
    for scale, pattern in _SCALE.items() if _ANY_SCALE.search(text.lower()) else ():
        points += _on_scale(scale, pattern, text)
        text = pattern.sub(" ", text)
    return points, text


def _on_scale(scale: str, pattern: re.Pattern[str], text: str) -> Iterator[str]:
    for found in pattern.finditer(text):
        number, letter = [*filter(None, found.groups()), ""][:2]
        near = text[max(found.start() - 24, 0) : found.end() + 24]
        if scale != "stage" or not _ANOTHER_STAGE.search(near) or "cancer" in near:
            yield f"{scale}:{_digit(number)}{letter.lower()}"


def _digit(number: str) -> str:
    return _NUMBERS.get(number.upper()) or _NUMBERS.get(number.lower(), number)


def _means_something_else(found: re.Match[str], sentence: str) -> bool:
    """A lone T2 may be a sequence, T3 a vertebra or a hormone, and M1 an artery's segment."""
    before = found.string[max(found.start() - 40, 0) : found.start()]
    if re.search(r"(?:stag\w+|category|分期)\W*(?:is |as |为)?$", before, re.I):
        return False
    if _OTHER_AFTER.match(found.string, found.end()) or _OTHER_BEFORE.search(before):
        return True
    if found[0][0] != "T" or _STAGING.search(sentence):
        return False
    if re.match(r" ?(?:tumou?r|disease|cancer|carcinoma|primary)", found.string[found.end() :]):
        return False
    if _AS_A_PLACE.search(before):
        return not re.search(r"(?:diagnosis|features|suggestive|typical) of $", before, re.I)
    return bool(_ELSEWHERE.search(sentence) or (found[0] < "T3" and _OF_SEQUENCES.search(sentence)))
