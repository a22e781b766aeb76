"""An export holds final state. This splits each resource into facts, dated by when each was known.

Only the elements named here are read. So a status, a reason, a stage on a condition or a narrative,
any of which may have been written long afterwards, cannot reach a model.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta

from carepath.handover.fhir.attachments import attached_text
from carepath.handover.fhir.export import Record
from carepath.handover.fhir.mcode import edition, stage_part, treatment_kinds
from carepath.handover.fhir.names import Names, spellings
from carepath.handover.fhir.resource import (
    LeftOutError,
    Resource,
    extensions,
    first,
    items,
    result_of,
    value_of,
)
from carepath.handover.fhir.times import day, earliest, latest, read_time, times

TAKEN = "effectiveDateTime effectiveInstant effectivePeriod.start effectivePeriod.end"
BEGUN = "performedDateTime performedPeriod.start effectiveDateTime effectivePeriod.start"
_ENCOUNTER = "encounter context.encounter"
_WRITTEN = "date content.attachment.creation"
_AMENDED = {"amended", "corrected", "appended"}
_OPEN = {"planned", "arrived", "triaged", "in-progress", "onleave"}
_STAYS = {"IMP", "ACUTE", "NONAC", "SS", "OBSENC", "EMER"}
_NEVER = {"not-done", "not-taken", "preparation", "intended", "draft", "registered"}
_PATHOLOGY = {"SP", "CP", "PAT", "LP7839-6", "11526-1", "22637-3", "60568-3"}
_IMAGING = {"RAD", "CT", "NMR", "NMS", "RUS", "RX", "LP29684-5", "18748-4", "imaging"}
# Known as they are made: these categories, then weight, height, ECOG, Karnofsky and disease status.
_BEDSIDE = {"vital-signs", "exam", "survey", "social-history", "activity"}
_BEDSIDE |= {"29463-7", "8302-2", "89247-1", "89243-0", "88040-1", "97509-4"}

LeftOut = Counter[tuple[str, str]]
"""How many resources, by type and reason."""


@dataclass(frozen=True)
class Fact:
    """A `whole` fact is a document, which is an entry of its own. Others are lines of one."""

    at: date
    kind: str
    label: str
    text: str
    whole: bool = False
    withheld: bool = False
    """Nothing says when it was known. It may still give a gold."""


class Facts:
    """Reads one patient's resources."""

    def __init__(self, record: Record, left_out: LeftOut, turnaround: int | None) -> None:
        self.record, self.left_out, self._turnaround = record, left_out, turnaround
        self._issued: dict[Resource, date] = {}
        self._patients = [each.data for each in record.resources if each.type == "Patient"]
        self._names: dict[tuple[str, ...], Names] = {(): Names(self._patients)}
        self._listed: defaultdict[str, list[Resource]] = defaultdict(list)
        self.inner: list[Resource] = []
        """The results that reports and panels contain."""
        for holder in record.resources:
            self._list_under(holder, holder, set())

    def _list_under(self, holder: Resource, panel: Resource, seen: set[str]) -> None:
        for member in self.record.follow(panel, "result hasMember", "Observation"):
            if (key := key_of(member)) not in seen:
                seen.add(key)
                self.inner += [member] * (member.container is holder)
                self._listed[key].append(holder)
                self._list_under(holder, member, seen)

    def of(self, resource: Resource) -> list[Fact]:
        """Raises `LeftOutError`."""
        if (status := first(resource.data, "status")) in _NEVER:
            raise LeftOutError(f"the status {status}")
        if "modifierExtension" in resource.data:
            raise LeftOutError("an extension that changes its meaning")
        try:
            facts = list(READERS[resource.type](self, resource))
        except (AttributeError, TypeError):
            raise LeftOutError("a form that is not R4's") from None
        if not facts:
            raise LeftOutError("nothing to show")
        for note in items(resource.data, "note"):
            if first(note, "time") and (text := first(note, "text")):
                at = latest([facts[0].at, read_time(first(note, "time"))])
                text = f"{facts[0].text.splitlines()[0]}: {self.written(resource, text)}"
                facts.append(Fact(at, "note", "Comment", text))
        if not self._says_when_known(resource):
            facts = [self._after_turnaround(resource, fact, facts[0].at) for fact in facts]
        clean = self._names[()].from_coded
        return [replace(f, label=clean(f.label), text=clean(f.text)) for f in facts]

    def _says_when_known(self, resource: Resource) -> bool:
        """A test takes days to come back, and an onset is filled in afterwards."""
        data = resource.data
        if _amended(resource) or first(data, "issued recordedDate"):
            return True
        match resource.type:
            case "Observation":
                codes = resource.codes("category") | resource.codes("code")
                bedside = bool(codes & _BEDSIDE) or stage_part(resource).startswith("c")
                report = self.release(resource)[1]
                return bedside or bool(report and self._says_when_known(report))
            case "DocumentReference":
                return _kind(resource) == "note" or bool(first(data, _WRITTEN))
            case "Condition" | "AllergyIntolerance":
                return bool(_asserted(resource) or self.visit_end(resource))
        return resource.type != "DiagnosticReport"

    def _after_turnaround(self, resource: Resource, fact: Fact, start: date) -> Fact:
        if self._turnaround is None:
            return replace(fact, withheld=True)
        at = latest([fact.at, day(start) + timedelta(self._turnaround)])
        return replace(fact, at=at, label=_taken(fact.label, resource, at))

    def written(self, resource: Resource, text: str) -> str:
        """Free text, without the patient's names or those of whoever signed it."""
        if not text:
            return ""
        paths = "author authenticator performer resultsInterpreter requester"
        signers = self.record.follow(resource, paths, "Practitioner")
        displays = items(resource.data, " ".join(f"{path}.display" for path in paths.split()))
        named = [{"text": each} for each in displays]
        named += [name for signer in signers for name in items(signer.data, "name")]
        key = tuple(sorted(set(spellings(named))))
        if key not in self._names:
            self._names[key] = Names(self._patients, key)
        return self._names[key].from_written(text)

    def visit_end(self, resource: Resource) -> list[date]:
        """A visit that is over and has no end is taken to last its day, unless it is a stay."""
        visits = self.record.follow(resource, _ENCOUNTER, "Encounter")
        if ends := [end for visit in visits for end in times(visit, "period.end")]:
            return ends
        states = items([visit.data for visit in visits], "status class.code")
        if (_OPEN | _STAYS).intersection(map(str, states)):
            raise LeftOutError("an encounter that has not ended")
        return [day(start) for visit in visits for start in times(visit, "period.start")]

    def release(self, result: Resource) -> tuple[date, Resource | None]:
        """When a result came out, and the report that it came out with."""
        taken, issued = times(result, TAKEN), times(result, "issued")
        holders = [
            holder
            for holder in self._listed.get(key_of(result), ())
            # A report on a later examination only cites a result that was out already.
            if not issued or any(day(t) <= day(latest(issued)) for t in times(holder, TAKEN))
        ]
        if holders and all(first(h.data, "status") == "entered-in-error" for h in holders):
            raise LeftOutError("the status entered-in-error")
        holders = [h for h in holders if h.type == "DiagnosticReport" or "issued" in h.data]
        holders = [h for h in holders if h.type == "DiagnosticReport"] or holders
        dated = {self._issue(holder): holder for holder in sorted(holders, key=key_of)}
        if _amended(result):
            changed = [at for at, holder in dated.items() if _amended(holder)]
            issued += [*changed, *times(result, "meta.lastUpdated")]
            if not issued:
                raise LeftOutError("a correction at an unknown time")
        parts = self.record.follow(result, "hasMember derivedFrom", "Observation")
        later = [when for part in parts for when in times(part, TAKEN)]
        out = [earliest(dated)] if dated else []
        return latest([*taken, *issued, *out, *later]), dated[out[0]] if out else None

    def _note_end(self, note: Resource) -> list[date]:
        ends = self.visit_end(note) + times(note, "context.period.end")
        if not ends and items(note.data, _ENCOUNTER):
            raise LeftOutError("an encounter that is not in the export")
        return ends

    def _issue(self, report: Resource) -> date:
        if report in self._issued:
            return self._issued[report]
        issued = times(report, "issued") + times(report, "meta.lastUpdated") * _amended(report)
        if not issued and _amended(report):
            raise LeftOutError("a correction at an unknown time")
        if not issued:
            results = self.record.follow(report, "result", "Observation")
            issued = [when for result in results for when in times(result, f"issued {TAKEN}")]
            issued += self.visit_end(report)
        return self._issued.setdefault(report, latest([*times(report, TAKEN), *issued]))

    def observation(self, result: Resource) -> Iterator[Fact]:
        at, report = self.release(result)
        data = result.data
        if text := result_of(data):
            typed = items(data, "valueString component.valueString")
            text = self.written(result, text) if typed else text
            text = "(corrected) " * _amended(result) + text
            if stage_part(result):
                method = edition(result)
                yield Fact(at, "note", "Stage", f"{text} ({method})" if method else text)
            else:
                label = report.words("code") if report else "Observations"
                yield Fact(at, _kind(report or result), _taken(label, result, at), text)

    def report(self, report: Resource) -> Iterator[Fact]:
        at, kind, label = self._issue(report), _kind(report), report.words("code")
        said = self.written(report, first(report.data, "conclusion"))
        if said := "\n".join(filter(None, [said, report.words("conclusionCode")])):
            yield Fact(at, kind, _taken(label, report, at), f"Conclusion: {said}")
        if items(report.data, "presentedForm"):
            try:
                at = latest([at, *(self._note_end(report) if kind == "note" else ())])
                text = self.written(report, attached_text(self.record, report))
            except LeftOutError as reason:
                if not said:
                    raise
                self.left_out[report.type, str(reason)] += 1
                return
            yield Fact(at, kind, label, text, whole=True)
        elif not said and items(report.data, "result"):
            raise LeftOutError(SHOWN_BY_RESULTS)

    def document(self, note: Resource) -> Iterator[Fact]:
        """A note is stamped when it is opened, and goes on to tell of the whole visit."""
        stamps = times(note, f"{_WRITTEN} context.period.start")
        ends = self._note_end(note)
        if _amended(note) and not (changed := times(note, "meta.lastUpdated")):
            raise LeftOutError("a correction at an unknown time")
        ends = (ends or [day(latest(stamps))]) + (changed if _amended(note) else [])
        text = self.written(note, attached_text(self.record, note))
        yield Fact(latest([*stamps, *ends]), _kind(note), note.words("type"), text, whole=True)

    def condition(self, condition: Resource) -> Iterator[Fact]:
        known = [*times(condition, "recordedDate"), *map(read_time, _asserted(condition))]
        onset = times(condition, "onsetDateTime onsetPeriod.start onsetPeriod.end")
        at = latest(known or [*onset, *self.visit_end(condition)])
        if name := ", ".join(filter(None, [condition.words("code"), condition.words("bodySite")])):
            label = "Allergy" if condition.type == "AllergyIntolerance" else "Condition"
            yield Fact(at, "note", f"{label} recorded", name)
            if ends := times(condition, "abatementDateTime abatementPeriod.end"):
                yield Fact(latest([at, *ends]), "note", f"{label} abated", name)

    def procedure(self, procedure: Resource) -> Iterator[Fact]:
        """Also a medication that was given or taken. Its dose and outcome wait for its end."""
        data, name = procedure.data, self.name_of(procedure)
        ends = times(procedure, "performedPeriod.end effectivePeriod.end")
        at = latest(times(procedure, f"{BEGUN} occurrenceDateTime dateAsserted recorded") or ends)
        label = "Medication" if procedure.type.startswith("Medication") else procedure.type
        treats = label != "Procedure" or treatment_kinds(procedure, for_cancer=True)
        kind = "treatment" if treats else "note"
        if not name:
            return
        dose = self.written(procedure, first(data, "dosage.text"))
        single = dose and procedure.type.endswith("Administration") and "effectiveDateTime" in data
        yield Fact(at, kind, _taken(label, procedure, at), f"{name}: {dose}" if single else name)
        if ends:
            details = [procedure.words("outcome complication"), dose]
            details += [
                f"{first(each, 'url').rpartition('/')[2].removeprefix('mcode-')}: {value}"
                for each in extensions(data, "mcode-radiotherapy")
                if (value := value_of(each))
            ]
            end = latest([at, *ends])
            if any(details) or day(end) - day(at) > timedelta(days=1):
                yield Fact(end, kind, f"{label} ended", "\n  ".join(filter(None, [name, *details])))

    def order(self, order: Resource) -> Iterator[Fact]:
        at, data = latest(times(order, "authoredOn")), order.data
        verb = "proposed" if first(data, "intent") in ("proposal", "plan") else "ordered"
        verb = "ruled out" if data.get("doNotPerform") else verb
        dose = self.written(order, "; ".join(map(str, items(data, "dosageInstruction.text"))))
        drug = order.type == "MedicationRequest"
        kind, label = ("treatment", "Medication") if drug else ("note", "Service")
        if name := self.name_of(order):
            yield Fact(at, kind, f"{label} {verb}", f"{name}: {dose}" if dose else name)

    def imaging(self, study: Resource) -> Iterator[Fact]:
        if text := study.words("modality series.modality series.bodySite"):
            yield Fact(latest(times(study, "started series.started")), "note", "Scan taken", text)

    def family(self, history: Resource) -> Iterator[Fact]:
        at = latest(times(history, "date"))
        if text := history.words("condition.code"):
            yield Fact(at, "note", "Family history", f"{history.words('relationship')}: {text}")

    def name_of(self, resource: Resource) -> str:
        drugs = self.record.follow(resource, "medicationReference", "Medication")
        return (
            resource.words("code vaccineCode medicationCodeableConcept")
            or min(filter(None, (drug.words("code") for drug in drugs)), default="")
            or first(resource.data, "medicationReference.display")
        )


SHOWN_BY_RESULTS = "no text but that of its results"
READERS: dict[str, Callable[[Facts, Resource], Iterator[Fact]]] = {
    "Observation": Facts.observation,
    "DiagnosticReport": Facts.report,
    "DocumentReference": Facts.document,
    "Condition": Facts.condition,
    "AllergyIntolerance": Facts.condition,
    "Procedure": Facts.procedure,
    "MedicationAdministration": Facts.procedure,
    "MedicationStatement": Facts.procedure,
    "Immunization": Facts.procedure,
    "MedicationRequest": Facts.order,
    "ServiceRequest": Facts.order,
    "ImagingStudy": Facts.imaging,
    "FamilyMemberHistory": Facts.family,
}


def key_of(resource: Resource) -> str:
    """The same for all versions of one resource."""
    outer = f"{key_of(resource.container)}#" if resource.container else ""
    return f"{outer}{resource.type}/{resource.id or id(resource.data)}"


def _amended(resource: Resource) -> bool:
    return not _AMENDED.isdisjoint(map(str, items(resource.data, "status docStatus")))


def _asserted(condition: Resource) -> list[str]:
    return items([*extensions(condition.data, "condition-assertedDate")], "valueDateTime")


def _kind(resource: Resource) -> str:
    codes = resource.codes("category") | resource.codes("code") | resource.codes("type")
    if codes & _PATHOLOGY:
        return "pathology"
    return "imaging" if codes & _IMAGING else "lab" if codes & {"LAB", "laboratory"} else "note"


def _taken(label: str, resource: Resource, at: date) -> str:
    """An entry is dated by when it was known, so its heading says if it is about an earlier day."""
    text = first(resource.data, f"{BEGUN} effectiveInstant occurrenceDateTime")
    taken = re.sub("T.*", "", text)
    about = f", of {taken}" if taken and taken < day(at).isoformat() else ""
    return label.removesuffix(about) + about
