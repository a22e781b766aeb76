"""Wording as a set of terms, so that two ways to say one thing come out alike.

A term is a point on a scale (`t:3`), a word of the glossary, another word's stem, or two Chinese
characters. The glossary holds treatments, organs, common diagnoses and the vocabulary of reports.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

Terms = frozenset[str]
POINT = ":"

# What is meant: the ways to write it. Capitals are matched as they are, and the rest in any case.
_ORGANS = {
    "lung": "lung, pulmonary, bronchial, bronchus, upper lobe, lower lobe, 肺, 支气管",
    "liver": "liver, hepatic, 肝",
    "breast": "breast, mammary, 乳腺, 乳房, 乳",
    "stomach": "stomach, gastric, 胃",
    "bowel": "bowel, colorectal, colon, colonic, sigmoid, rectum, rectal, 结直肠, 结肠, 直肠",
    "oesophagus": "oesophagus, oesophageal, esophagus, esophageal, 食管",
    "pancreas": "pancreas, pancreatic, 胰腺, 胰",
    "prostate": "prostate, prostatic, 前列腺",
    "kidney": "kidney, renal, 肾",
    "bladder": "bladder, 膀胱",
    "cervix": "cervix, cervical, 宫颈",
    "ovary": "ovary, ovarian, 卵巢",
    "thyroid": "thyroid, 甲状腺",
    "nasopharynx": "nasopharynx, nasopharyngeal, 鼻咽",
    "larynx": "larynx, laryngeal, 喉",
    "skin": "skin, cutaneous, 皮肤",
}
_GLOSSARY = _ORGANS | {
    "radio": "radiotherapy, radiation, irradiation, irradiated, RT, XRT, EBRT, IMRT, VMAT, "
    "external beam, brachytherapy, gy, tomotherapy, 放疗, 放射治疗, 调强, 照射",
    "radio stereotactic": "stereotactic body, SBRT, SABR, SRS",
    "radio adjuvant": "PORT",
    "chemo": "chemotherapy, chemo, cytotoxic, platinum, FLOT, FOLFIRI, FOLFIRINOX, CHOP, ABVD, "
    "化疗, 化学治疗, 铂类",
    "chemo radio": "chemoradiotherapy, chemoradiation, radiochemotherapy, chemoirradiation, "
    "chemort, chemorad, CRT, 放化疗, 化放疗",
    "concurrent chemo radio": "CCRT, cCRT",
    "concurrent": "concurrent, concomitant, simultaneous, synchronous, alongside, 同步, 同期",
    "induction": "induction, neoadjuvant, neo adjuvant, pre operative, pre op, 诱导, 新辅助, 术前",
    "induction chemo": "IC, ICT, NACT, NAC, 先行化疗",
    "adjuvant": "adjuvant, post operative, post op, consolidation, 辅助, 术后, 巩固",
    "alone": "alone, only, monotherapy, sole, single modality, 单纯, 单独, 单药, 仅",
    "surgery": "surgery, surgical, resection, resected, excision, excised, operation, 手术, 切除, "
    "根治术, Whipple, TME, WLE",
    "palliative": "palliative, palliation, 姑息",
    "supportive": "supportive, BSC, hospice, comfort care, comfort measures, 支持治疗, 对症支持",
    "observation": "observation, surveillance, active surveillance, watchful waiting, "
    "watch and wait, 观察, 主动监测",
    "immuno": "immunotherapy, checkpoint inhibitor, pd 1 inhibitor, pd 1, pd l1 inhibitor, "
    "pembro, 免疫治疗, 帕博利珠, 纳武利尤, 特瑞普利, 卡瑞利珠, 替雷利珠, 信迪利",
    "targeted": "targeted, TKI, 靶向, 替尼",
    "endocrine": "endocrine, hormone therapy, hormones, hormonal, ADT, androgen deprivation, "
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
    "stable": "stable, stability, SD, 稳定",
    "progression": "progression, progressive, progressed, PD, 进展",
    "recurrence": "recurrence, recurrent, recurred, relapse, relapsed, 复发",
    "metastasis": "metastasis, metastases, metastatic, mets, 转移",
    "distant": "distant, 远处",
    "invasion": "invasion, invades, invading, invaded, infiltration, infiltrates, involvement, "
    "invasive, infiltrating, involves, involved, erosion, erodes, eroded, 侵犯, 受侵, 累及, 浸润",
    "node": "node, nodes, nodal, lymph, lymphadenopathy, adenopathy, 淋巴结",
    "tumour": "tumour, tumor, mass, lesion, primary, 肿瘤, 肿物, 肿块, 病灶",
    "cancer": "cancer, carcinoma, ca, 癌",
    "squamous": "squamous, 鳞状细胞, 鳞状, 鳞",
    "squamous cancer": "SCC, SqCC",
    "adeno cancer": "adenocarcinoma, adenoca, 腺癌",
    "smallcell": "small cell, 小细胞",
    "smallcell lung cancer": "SCLC",
    "nonsmallcell lung cancer": "NSCLC",
    "adeno lung cancer": "LUAD",
    "adeno pancreas ductal cancer": "PDAC",
    "nasopharynx cancer": "NPC",
    "kidney cancer": "RCC",
    "clearcell": "clear cell, 透明细胞",
    "clearcell kidney cancer": "ccRCC",
    "hepatocellular liver": "hepatocellular, 肝细胞",
    "hepatocellular liver cancer": "HCC",
    "ductal": "ductal, special type, NST, 导管",
    "invasion ductal cancer": "IDC",
    "invasion lobular cancer": "ILC",
    "ductal cancer situ": "DCIS",
    "diffuse large b lymphoma": "DLBCL, 弥漫大B细胞淋巴瘤",
    "gastrointestinal stromal tumour": "GIST",
    "glioblastoma": "GBM, 胶质母细胞瘤",
    "lymphoma": "淋巴瘤",
    "melanoma": "黑色素瘤",
    "tuberculosis": "TB, 结核",
    "papillary": "乳头状",
    "neuroendocrine": "神经内分泌",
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
    "kidneyfunction": "renal function, kidney function, 肾功能",
    "liverfunction": "liver function, hepatic function, 肝功能",
    "lungfunction": "lung function, pulmonary function, 肺功能",
    "": "best, care, 最佳, 营养支持治疗, upfront, doublet, curative, intent, "
    "a, an, the, of, to, in, on, at, by, for, and, or, with, plus, then, followed, as, is, "
    "are, was, were, be, has, have, had, does, do, did, there, this, that, it, its, any, what, "
    "which, from, patient, s, disease, therapy, treatment, type, cell, based, status, "
    "evidence, show, shows, seen, present, definitive, radical, 是否, 有无, 存在, 患者, 治疗, "
    "方案, 联合, 序贯, 根治性, 疾病, 状态, 什么, 如何, 细胞, "
    "的, 性, 型, 加, 及, 和, 与, 后, 吗, 是, 有, 该",
}
ORGANS = frozenset(_ORGANS)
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
_STAGING = re.compile(r"stag|categor|TNM|AJCC|UICC|classif|(?:up|down)grad|期", re.I)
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
_OTHER_BEFORE = re.compile(
    r"(?:vertebr\w+|spine|level|body|fracture|metastas[ie]s|deposit|free|total|serum|axial|coronal|"
    r"sagittal|contrast|enhanced|gad\w*|focus|low|high|sequences?|ward|bed|room|block|slide|"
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
    r"CKD|AKI|kidney|renal(?! cell)|hypertens|pressure|ulcer|fibrosis|COPD|pathy|failure|edema|"
    r"prolapse|肾|血压|[压褥]疮|试验|研究|愈合|缝合|纤维化|增强",
    re.I,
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
_CHEMO_FIRST = re.compile(
    r"(?:\bchemo(?:therapy)?\b|cycles).{0,40}(?:then|followed by|before).{0,24}(?:radi|RT)"
    r"|(?:then|followed by|before|prior to).{0,24}(?:surg|resect|ectomy)"
    r"|先.{0,12}(?<!放)化疗.{0,8}[再后]",
    re.I,
)
_JSON_KEY = re.compile(r'"\w+":')
_ENDING = re.compile(r"(?<=\w{4})(?:ations?|ately|ate[ds]?|ions?|ing|ed|al|ic|es|e|s)$")
_NOT_A_RESPONSE = re.compile(  # a receptor, a ligand, a dose, or `PR bleeding`
    r"(?:[CP]R|[SP]D)(?=[ :]*(?:[-+][\dL,]|[-+]$|[\d±<>阳阴])| (?!(?:by|after|on|per|to|in|with|at|"
    r"and|since|following|was|is|as|of)\b)[a-z])"
)


def narrowed(text: str) -> str:
    """Full-width letters and Roman numerals as plain ones."""
    return text if text.isascii() else unicodedata.normalize("NFKC", text).replace("–", "-")


def terms_of(text: str, sentence: str = "") -> Terms:
    """Of narrowed text. The `sentence` around it tells a category T2 from a sequence."""
    points, text = _points(_JSON_KEY.sub(" ", text), sentence or text)
    found, last = set(points), ""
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
    kinds = (each for each in map(terms_of, _GLOSSARY) if term in each)
    return term not in TREATMENTS and any(each & TREATMENTS for each in (terms_of(term), *kinds))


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
