"""NPCBench's image answers: a diagnosis, a stage, the invaded structures, one named structure.

Each is read carefully, whether it comes as JSON or as prose, and as the official scorer reads it.
"""

import re
from collections.abc import Collection
from typing import Any

from carepath.answers import Reader, careful
from carepath.answers.careful.records import field_texts
from carepath.answers.text import json_at
from carepath.benchmarks.npcbench import official

BINARY = "npcbench_binary"
STAGE_READERS = {"T": "npcbench_t_stage", "N": "npcbench_n_stage"}
STRUCTURES = "npcbench_structures"
STRUCTURE_ID = "npcbench_structure_id"

DIAGNOSES = {"0": "", "1": ""}
STAGES = {"T": ("T1", "T2", "T3", "T4"), "N": ("N0", "N1", "N2", "N3")}
NASOPHARYNX = "鼻咽"

# Chinese name to English id, in the order in which the benchmark's prompts list them.
STRUCTURE_IDS = {
    NASOPHARYNX: "nasopharynx",
    "腭帆提肌": "levator_veli_palatini",
    "咽旁间隙": "parapharyngeal_space",
    "头长肌": "longus_capitis",
    "翼内肌": "medial_pterygoid",
    "蝶窦": "sphenoid_sinus",
    "鼻腔": "nasal_passage",
    "颈动脉鞘": "carotid_sheath",
    "翼外肌": "lateral_pterygoid",
    "筛窦": "ethmoid_sinus",
    "上颌窦": "maxillary_sinus",
    "斜坡": "clivus",
    "海绵窦": "cavernous_sinus",
    "口咽": "oropharynx",
    "翼突基底部": "pterygoid_base",
    "蝶骨基底部": "sphenoid_base",
    "岩尖": "petrous_apex",
    "寰椎": "atlas",
    "枢椎": "axis",
}

# The structures that come as a left and a right one.
PAIRED = (
    *("腭帆提肌", "咽旁间隙", "头长肌", "翼内肌", "颈动脉鞘"),
    *("翼外肌", "上颌窦", "翼突基底部", "岩尖"),
)

_CANCER = (
    "carcinoma|cancer|malignant|malignancy|NPC|nasopharyngeal carcinoma|carcinoma is seen"
    "|carcinoma is present|癌|鼻咽癌|恶性|见癌|见癌细胞"
)
_BENIGN = (
    "benign|normal|no carcinoma|no cancer|no malignancy|no carcinoma is seen|not carcinoma"
    "|良性|正常|未见癌|未见癌细胞|未见恶性|非癌|无癌"
)
_DIAGNOSES = [
    (digit, word) for digit, said in (("1", _CANCER), ("0", _BENIGN)) for word in said.split("|")
]
_NUMBERED = re.compile(r"^[ *]{0,9}+\d[.、)][ *]{0,9}+(?=\S)", re.M)
_TNM = re.compile(
    r"(?<![A-Za-z])y?[cpr]?(T[\dx][a-d]?) ?[cp]?(N[\dx][a-d]?)(?: ?[cp]?M[01x])?", re.I
)
_MARK = r"""["'* ]{0,9}+[:=][\s*]{0,9}+(?:[\[{][^:\]}]{0,30}+:\s?)?[\["' ]{0,9}+"""
_YES = "1|true|yes|positive|invaded|involved|present|阳性|[左右双]?侧?受[侵累]|侵犯|是|有"
_NO = "0|false|no|null|negative|absent|阴性|未受[侵累]|未见侵犯|否|无"
_VERDICT = rf"""(?:(?:({_YES})|({_NO}))(?=[ \t]*+(?:["',;。}}\]\n]|//|$)))?"""
_STRUCTURE_LIST = re.compile(
    r"""(?:structure_invasion|involved_structures|受侵结构)["'* ]*+:""", re.I
)
_FREE_TEXT = re.compile(r'"[^"\n]{1,30}"\s?:\s?"[^"]{12,}+"?')
_SIDES = ("", "左侧", "右侧", "双侧", "左", "右", "left ", "right ", "bilateral ")
_NAMES = [
    *(
        (name, side + x)
        for name, en in STRUCTURE_IDS.items()
        for x in (name, en)
        for side in _SIDES
    ),
    *((name, f"{STRUCTURE_IDS[name]} {side}") for name in PAIRED for side in ("left", "right")),
    ("鼻腔", "nasal cavity"),
]


def _careful_carcinoma(text: str) -> str | None:
    """The number of a numbered list is no answer: "1. No carcinoma is seen" means 0."""
    prose = _NUMBERED.sub("", text)
    return careful.one(re.sub(r"\A[^,01若如]{1,20},(?=未见癌)", "", prose), _DIAGNOSES)


def _under(text: str, *names: str) -> str:
    """What the reply gives under one of these keys as an answer line, else all of it."""
    given = set(field_texts(text, names).values())
    return f"Answer: {' or '.join(given)}" if given else text


def _careful_stage(text: str, axis: str) -> str | None:
    """cT3 is T3, N3b is N3, and T3N1M0 is either."""
    text = _TNM.sub(lambda tnm: tnm[1 if axis == "T" else 2], text)
    keys = (f"{axis}_stage", f"{axis}_category", f"{axis}分期", axis)
    spellings = [(x, x + sub) for x in STAGES[axis] for sub in "abc"]
    stated = re.sub(r"^Answer: (?=\d$)", f"Answer: {axis}", _under(text, *keys))
    return careful.one(stated, spellings)


def _careful_structures(text: str) -> list[str] | None:
    """The structures marked as invaded, in the reply's last list of them, even if it is cut off."""
    lists = {found[0].lower(): found.end() for found in _STRUCTURE_LIST.finditer(text)}
    found: set[str] = set()
    for start in lists.values():
        rest = _FREE_TEXT.sub("", text[start:]).lstrip()
        if rest.startswith("{"):
            for name, spelling in _NAMES:
                marks = re.findall(rf'"{spelling}{_MARK}{_VERDICT}', rest, re.I)
                if marks and not any(marks[-1]):
                    return None
                found.update([name] if marks and marks[-1][0] else [])
        elif (
            listed := careful.several(f"Answer: {rest[: rest.find(']') + 1] or rest}", _NAMES)
        ) is None:
            return None
        else:
            found.update(listed)
    return [x for x in STRUCTURE_IDS if x in found] if lists else careful.several(text, _NAMES)


def _careful_structure_id(text: str, known: Collection[str]) -> str | None:
    """Sides are ignored."""
    keys = ("structure_id", "structure_name", "structure", "anatomy", "结构")
    found = STRUCTURE_IDS.get(careful.one(_under(text, *keys), _NAMES) or "")
    return found if found in known else None


_STRING = r'"(?>(?:[^"\\\x00-\x1f]++|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*)"'
_POSITIVE = (1, "1", "yes", "Yes", "阳性", "受侵")
_OTHER_KEYS = ("structure", "structure_name", "anatomy", "target_structure")
_INNER_KEYS = ("structure_id", "structure", "name", "label", "answer", "value")
_GAPS = re.compile(r"[\s_-]+")


def _stage_tokens(axis: str) -> re.Pattern[str]:
    key = rf"[{axis}{axis.lower()}](?:[_ ]stage)?"
    return re.compile(
        rf'(?:\A|(?<=[\n,{{]))[^\S\n]*+(?P<key>"{key}"|{key})\s*+:\s*+'
        rf'(?P<value>{_STRING}|(?!")[^\s,}}]*+)?'
        rf'|{_STRING}|(?P<broken>")|(?>(?:\{{\}})+)|(?P<opens>\{{++)|(?P<closes>\}}++)'
    )


_STAGE_TOKENS = {axis: _stage_tokens(axis) for axis in STAGES}


def _official_stage(text: str, axis: str) -> str | None:
    """Keys inside strings or nested objects do not count. A broken string ends the search."""
    values = set()
    depth = 0
    for token in _STAGE_TOKENS[axis].finditer(text, 0, len(text) if ":" in text else 0):
        kind = token.lastgroup
        if kind == "broken":
            break
        if kind == "opens":
            depth += len(token[0])
        elif kind == "closes":
            depth = max(0, depth - len(token[0]))
        elif kind and depth <= 1:
            values.add(token["value"] or "")
    stages = set(map(_stage_value, values)) or {official.unwrap(text, 2).upper().strip(" .。")}
    found = stages.pop()
    return found if found in STAGES[axis] and not stages else None


def _stage_value(raw: str) -> str:
    quoted = json_at(raw, 0) if raw.startswith('"') else None
    return "".join((quoted[0] if quoted else raw).split()).upper()


def _official_structures(text: str) -> list[str] | None:
    payload = _payload(text)
    if payload is None:
        return None
    marks = payload.get("structure_invasion") or payload.get("structure_invasion_19")
    marks = marks if isinstance(marks, dict) else {}
    entries = payload.get("involved_structures")
    listed = " ".join(map(str, entries)) if isinstance(entries, list) else ""
    found = []
    for name in STRUCTURE_IDS:
        mark = marks.get(name)
        if isinstance(mark, list | dict):
            return None
        if (mark.strip() if isinstance(mark, str) else mark) in _POSITIVE or name in listed:
            found.append(name)
    return found


def _spellings() -> dict[str, str]:
    spellings = {}
    for chinese, english in STRUCTURE_IDS.items():
        names = [english] if chinese == NASOPHARYNX else [english, chinese]
        if chinese in PAIRED:
            names += [f"{english}_left", f"{english}_right", f"左侧{chinese}", f"右侧{chinese}"]
        spellings.update({_GAPS.sub("", name): english for name in names})
    return spellings


_SPELLINGS = _spellings()


def _official_structure_id(text: str, known: Collection[str]) -> str | None:
    payload = _payload(text) or {}
    value = payload.get("structure_id")
    if value is None:
        value = next((payload[key] for key in _OTHER_KEYS if key in payload), None)
    if isinstance(value, dict):
        value = next((value[key] for key in _INNER_KEYS if key in value), None)
    if not isinstance(value, str):
        return None
    name = _GAPS.sub("_", value.lower()).strip("_")
    unsided = name.removesuffix("_left").removesuffix("_right")
    found = _SPELLINGS.get(name.replace("_", ""), unsided)
    return found if found in known else None


def _payload(text: str) -> dict[str, Any] | None:
    """The reply's JSON object. Every brace outside it must open an equal one."""
    payload = None
    source = ""
    start = text.find("{")
    while start >= 0:
        if not source or not text.startswith(source, start):
            decoded = json_at(text, start)
            if decoded is None or (source and decoded[0] != payload):
                return None
            is_first = not source
            payload, source = decoded[0], text[start : decoded[1]]
            if is_first and "{" not in text[start:].replace(source, ""):
                break  # only copies follow
        start = text.find("{", start + len(source))
    return payload


def _stage_reader(axis: str) -> Reader:
    return Reader(
        lambda text, form: _careful_stage(text, axis),
        lambda text, form: _official_stage(text, axis),
        json_key=f"{axis}_stage",
    )


READERS = {
    BINARY: Reader(
        lambda text, form: _careful_carcinoma(text),
        lambda text, form: official.one(text, DIAGNOSES),
    ),
    **{name: _stage_reader(axis) for axis, name in STAGE_READERS.items()},
    STRUCTURES: Reader(
        lambda text, form: _careful_structures(text),
        lambda text, form: _official_structures(text),
        json_key="structure_invasion",
        json_value=lambda names: dict.fromkeys(names, 1),
    ),
    STRUCTURE_ID: Reader(
        lambda text, form: _careful_structure_id(text, form.options),
        lambda text, form: _official_structure_id(text, form.options),
        json_key="structure_id",
    ),
}
