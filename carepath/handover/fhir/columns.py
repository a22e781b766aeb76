"""A patient's row of `patients.csv`: the golds and cutoffs that `questions.yaml` can name."""

import re
from datetime import date, timedelta

from carepath.handover.fhir.facts import BEGUN, TAKEN, Fact, Facts
from carepath.handover.fhir.mcode import (
    edition,
    is_cancer,
    stage_group,
    stage_part,
    stage_value,
    treatment_kinds,
)
from carepath.handover.fhir.resource import Resource, first, items
from carepath.handover.fhir.times import day

COLUMNS = (
    *("patient", "mrn", "sex", "birth_year", "diagnosis", "diagnosis_date", "stage", "stage_date"),
    *("clinical_stage", "cT", "cN", "cM", "clinical_edition", "clinical_stage_date"),
    *("pathological_stage", "pT", "pN", "pM", "pathological_edition", "pathological_stage_date"),
    *("first_treatment", "first_treatment_kind", "first_treatment_date", "death_date"),
)
_STAGINGS = "clinical", "pathological"
_RECORDED = "recordedDate onsetDateTime"
_WINDOW = timedelta(days=122)  # AJCC's four months. A later category belongs to a restaging.

Dated = list[tuple[Resource, Fact]]
"""Resources with the first fact of each, in order of time."""


def row_of(facts: Facts, dated: Dated, doubts: list[str]) -> dict[str, str]:
    """A cell that the export leaves open is blank, and its column is added to `doubts`."""
    patient = [each.data for each in facts.record.resources if each.type == "Patient"]
    numbers = (
        first(identifier, "value")
        for identifier in items(patient, "identifier")
        if "MR" in items(identifier, "type.coding.code")
    )
    row = dict.fromkeys(COLUMNS, "") | {
        "patient": facts.record.patient,
        "mrn": next(numbers, ""),
        "sex": first(patient, "gender"),
        "birth_year": first(patient, "birthDate")[:4],
        "death_date": first(patient, "deceasedDateTime")[:10],
    }
    stages = [pair for pair in dated if pair[0].type == "Observation" and stage_part(pair[0])]
    cancers = [pair for pair in dated if pair[0].type == "Condition" and is_cancer(pair[0])]
    about = {stage: facts.record.follow(stage, "focus", "Condition") for stage, _ in stages}
    staged = next(filter(None, about.values()), [])
    stages = [pair for pair in stages if about[pair[0]] in ([], staged)]
    for name in _STAGINGS:
        row |= _stage(name, [pair for pair in stages if stage_part(pair[0])[0] == name[0]], doubts)
    cancers = [pair for pair in cancers if pair[0] in staged] or cancers
    groups = [(row[f"{name}_stage_date"], row[f"{name}_stage"]) for name in _STAGINGS]
    if not stages:  # some exports have it only in a diagnosis, such as "Lung cancer, stage 1"
        groups = [(_date(c, _RECORDED, f.at), stage_group(c.words("code"))) for c, f in cancers]
    row["stage_date"], row["stage"] = next((pair for pair in groups if pair[1]), ("", ""))
    if cancers:
        cancer, fact = cancers[0]
        row["diagnosis"] = cancer.words("code")
        row["diagnosis_date"] = _date(cancer, _RECORDED, fact.at)
        onset = first(cancer.data, "onsetDateTime recordedDate")[:10] or row["diagnosis_date"]
        row |= _first_treatment(facts, dated, onset)
    for column in (column for column in COLUMNS if column.endswith("_date")):
        if 0 < len(row[column]) < 10:  # any day chosen for a cutoff could be too late
            row[column] = ""
            doubts.append(column)
    return row


def _date(resource: Resource, paths: str, at: date) -> str:
    """The day of `at`, unless that only stands for the end of a month or a year."""
    written = first(resource.data, paths)
    return written if 0 < len(written) < 10 else day(at).isoformat()


def _stage(name: str, stages: Dated, doubts: list[str]) -> dict[str, str]:
    """The first staging. Of IIIC and III at once the finer stands; of II and III, neither."""
    if not stages:
        return {}
    opening, start = stages[0][0], stages[0][1].at
    stages = [(stage, fact) for stage, fact in stages if day(fact.at) - day(start) <= _WINDOW]
    row = {
        f"{name}_stage_date": _date(opening, f"issued {TAKEN}", start),
        f"{name}_edition": next(filter(None, (edition(stage) for stage, _ in stages)), ""),
    }
    for column in {stage_part(stage) for stage, _ in stages}:
        own = [(stage, day(fact.at)) for stage, fact in stages if stage_part(stage) == column]
        values = {stage_value(stage) for stage, on in own if on == own[0][1]}
        finest = max(values, key=len)
        if all(re.match(rf"{re.escape(value)}(?![IV])", finest) for value in values):
            row[column] = finest
        else:
            doubts.append(column)
    return row


def _first_treatment(facts: Facts, dated: Dated, onset: str) -> dict[str, str]:
    """All that began on the first day of treatment. A drug begins when it is ordered."""
    begun = [
        (start, facts.name_of(resource), kind)
        for resource, _ in dated
        if (start := first(resource.data, f"{BEGUN} authoredOn")[:10]) >= onset[: len(start)]
        for kind in _treatment_kinds(facts, resource)
        if start
    ]
    if not begun:
        return {}
    start = min(begun)[0]
    opening = [each for each in begun if each[0] == start]
    return {
        "first_treatment": " + ".join(sorted({name for _, name, _ in opening})),
        "first_treatment_kind": " + ".join(sorted({kind for _, _, kind in opening})),
        "first_treatment_date": start,
    }


def _treatment_kinds(facts: Facts, resource: Resource) -> list[str]:
    data = resource.data
    unmeant = first(data, "intent") in ("proposal", "plan") or data.get("doNotPerform")
    if unmeant or first(data, "status") == "cancelled":
        return []
    reasons = facts.record.follow(resource, "reasonReference", "Condition")
    for_cancer = is_cancer(resource, "reasonCode") or any(map(is_cancer, reasons))
    return treatment_kinds(resource, for_cancer=for_cancer)
