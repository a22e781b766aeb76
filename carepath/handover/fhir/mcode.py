"""Cancers, stages and treatments. Stages go by code, as mCODE renames its profiles."""

import re

from carepath.handover.fhir.resource import Resource, first, items, value_of

_CODES = {  # LOINC, then SNOMED CT
    "clinical_stage": {"21908-9", "399537006"},
    "cT": {"21905-5", "399504009"},
    "cN": {"21906-3", "399534004"},
    "cM": {"21907-1", "399387003"},
    "pathological_stage": {"21902-2", "399588009"},
    "pT": {"21899-0", "384625004"},
    "pN": {"21900-6", "371494008"},
    "pM": {"21901-4", "371497001"},
}
_EDITIONS = {"444256004": "6", "443830009": "7", "897275008": "8", "1269566009": "9"}
_ROMAN = {"1": "I", "2": "II", "3": "III", "4": "IV"}
_GROUP = re.compile(
    r"(?i)(?:^|\bstage )(?:([yr][cp]?)|[cp])?(IV|I{1,3}|[0-4])([A-C]\d?|is|S)?(?!\w)"
)
_CATEGORY = r"\b(?:([yr][cp]?)|[cp])?({}(?:is|[Xxa]|[0-4](?:mi|[a-e]\d?)?))(?!\w)"
_CANCER = re.compile(r"(?i)malignan|cancer|(carcin|sarc|lymph|melan|myel|blast|gli)oma|leuka?emia")
_NO_CANCER = re.compile(r"(?i)suspect|history|screening|risk|benign|pre-?(malig|cancer)|hypert")
_DIAGNOSTIC = re.compile(r"(?i)biopsy|aspirat|diagnostic|plann|simulation|consult|referral")
_TREATMENTS = {
    "surgery": r"ectomy|resection|excision|surgical-procedure",
    "radiotherapy": r"radiotherapy|radiation[ -](therapy|procedure)|brachytherapy|chemoradi",
    "systemic": r"chemo|immunotherapy|cancer-related-medication",
}


def stage_part(observation: Resource) -> str:
    """The column of `patients.csv` that it fills, if any."""
    codes = observation.codes("code")
    return next((column for column, own in _CODES.items() if own & codes), "")


def stage_value(observation: Resource) -> str:
    """In one spelling, as a gold needs: IIB for `2B`, T3 for `cT3`. A y or an r prefix stays."""
    column = stage_part(observation)
    paths = "valueCodeableConcept.text valueCodeableConcept.coding.display valueString"
    for text in map(str, items(observation.data, f"{paths} valueCodeableConcept.coding.code")):
        if column.endswith("stage"):
            if group := stage_group(text):
                return group
        elif found := re.search(_CATEGORY.format(column[1]), text):
            return (found[1] or "") + found[2].replace("x", "X")
    return value_of(observation.data)


def stage_group(text: str) -> str:
    if not (found := _GROUP.search(text)):
        return ""
    group = _ROMAN.get(found[2], found[2]) + (found[3] or "")
    return (found[1] or "").lower() + group.upper().replace("0IS", "0is")


def edition(observation: Resource) -> str:
    code = first(observation.data, "method.coding.code")
    return f"AJCC {_EDITIONS[code]}" if code in _EDITIONS else observation.words("method")


def is_cancer(resource: Resource, path: str = "code") -> bool:
    if "mcode-primary-cancer" in " ".join(map(str, items(resource.data, "meta.profile"))):
        return True
    codings = items(resource.data, f"{path}.coding")
    if any("icd" in first(c, "system") and re.match(r"C\d\d", first(c, "code")) for c in codings):
        return True
    words = resource.words(path)
    return bool(_CANCER.search(words)) and not _NO_CANCER.search(words)


def treatment_kinds(resource: Resource, *, for_cancer: bool) -> list[str]:
    """A drug or an operation may be for anything, so it needs mCODE's profile or `for_cancer`."""
    drug = resource.type.startswith("Medication")
    name = "" if drug else resource.words("code").lower()
    if _DIAGNOSTIC.search(name) or not (drug or resource.type == "Procedure"):
        return []
    profiles = " ".join(str(p) for p in items(resource.data, "meta.profile") if "mcode" in str(p))
    return [
        kind
        for kind, pattern in _TREATMENTS.items()
        if re.search(pattern, profiles)
        or (re.search(pattern, name) and (for_cancer or kind != "surgery"))
        or (drug and for_cancer and kind == "systemic")
    ]
