"""A patient's dated record. Up to the choice of treatment its text comes from `Person` alone."""

import datetime
from collections.abc import Mapping
from typing import Any, Literal

from carepath.synth.cases import Disease, Person, stream
from carepath.synth.findings import Course, Findings
from carepath.synth.gold import Gold
from carepath.synth.wording import Writer

Entry = dict[str, Any]
# For each examination and station: the sequences taken, each with its `path`, `mask` and `width`.
ScanFiles = Mapping[tuple[str, str], Mapping[str, Mapping[str, Any]]]

STATIONS = ("nasopharynx", "neck")
EXAM_DAYS = {"baseline": 7, "response": 235, "late": 600}
CUTOFFS = {
    "workup": 2,
    "diagnosis": 14,
    "staging": 19,
    "treatment": 25,
    "toxicity": 52,
    "response": 238,
    "late": 605,
}
_EBV_DAYS = {
    "before_referral": (-3, -1),
    "pending_at_workup": (1, 6),
    "on_time": (4, 9),
    "late": (12, 22),
}
_KINDS = {
    "lab": ("bloods", "ebv", "renal", "audiogram", "counts", "old_result", "markers"),
    "pathology": ("histology", "stains", "neck_biopsy", "puncture"),
    "imaging": ("distant", "distant_after"),
    "treatment": ("started", "completed"),
}
_KIND_OF = {name: kind for kind, names in _KINDS.items() for name in names}


class Record:
    """Collects entries, and remembers which ids hold the last word on each subject."""

    def __init__(self, person: Person, writer: Writer) -> None:
        self.person = person
        self.writer = writer
        self.entries: list[Entry] = []
        self._subjects: dict[str, list[str]] = {}

    def date(self, day: int) -> datetime.date:
        return self.person.first_day + datetime.timedelta(day)

    def ids(self, *subjects: str) -> list[str]:
        """The entries on these subjects, leaving out those that the patient does not have."""
        return [id_ for subject in subjects for id_ in self._subjects.get(subject, [])]

    def status(self, subject: str, cutoff: datetime.date) -> Literal["known", "pending", "absent"]:
        entries = [entry for entry in self.entries if entry["id"] in self.ids(subject)]
        if not entries or entries[0]["at"] > cutoff:
            return "absent"
        return "pending" if entries[0].get("available_at", cutoff) > cutoff else "known"

    def is_corrected(self, subject: str) -> bool:
        return self.ids(subject) == [f"{subject}-corrected"]

    def add(
        self, name: str, day: int, text: str, *, id_: str | None = None, back: int | None = None
    ) -> Entry:
        id_ = id_ or name
        entry: Entry = {"id": id_, "at": self.date(day)}
        if back is not None:
            entry["available_at"] = self.date(back)
        entry |= {"kind": _KIND_OF.get(name, "note"), "label": self.writer.term("label", name)}
        entry["text"] = text
        self.entries.append(entry)
        self._subjects[id_] = [id_]
        return entry

    def correct(self, name: str, id_: str, day: int, text: str) -> None:
        text = self.writer.note("correction", copy=id_, text=text)
        self.add(name, day, text, id_=f"{id_}-corrected")["corrects"] = id_
        self._subjects[id_] = [f"{id_}-corrected"]

    def add_exam(self, exam: str, findings: Findings, files: ScanFiles) -> None:
        """With no files, as under `scans=false`, the written report is the entry's text."""
        term = self.writer.term
        for station in STATIONS:
            report = self._report(exam, station, findings)
            for sequence, file in files.get((exam, station), {"t1c": {}}).items():
                label = term(
                    "scan", "label", station=term("scan", station), sequence=term("scan", sequence)
                )
                id_ = f"mri-{exam}-{station}-{sequence}"
                entry = {"id": id_, "at": self.date(EXAM_DAYS[exam]), "kind": "imaging"}
                entry |= {"label": label, "text": report}
                if file:
                    entry["text"] = term("scan", "text", width=file["width"])
                    entry |= {"path": file["path"], "mask": file["mask"], "report": report}
                self.entries.append(entry)
                self._subjects.setdefault(f"{exam}-{station}", []).append(id_)

    def in_order(self) -> list[Entry]:
        return sorted(self.entries, key=lambda entry: entry["at"])

    def _report(self, exam: str, station: str, findings: Findings) -> str:
        note, term = self.writer.note, self.writer.term
        if station == "nasopharynx":
            if not findings.diameter_mm:
                return note("primary_none", copy=exam)
            names = self.writer.terms("structure")
            structures = self.writer.listed([names[s] for s in names if s in findings.invades])
            side, size = term("word", self.person.side), round(findings.diameter_mm)
            return note("primary", copy=exam, side=side, size=size, structures=structures)
        nodes = [
            term(
                "scan",
                "node",
                side=term("word", node.side),
                level=term("scan", node.level),
                short=round(node.short_mm),
                long=round(node.long_mm),
                height=term("scan", "below" if node.below_cricoid else "above"),
            )
            for node in findings.nodes
        ]
        return note("nodes" if nodes else "nodes_none", copy=exam, nodes="; ".join(nodes))


def write_record(
    record: Record, disease: Disease, course: Course, gold: Gold | None, files: ScanFiles
) -> None:
    _presentation(record)
    _pathology(record)
    record.add_exam("baseline", course.baseline, files)
    if gold is None or course.response is None:
        return
    distant_staging(record)
    _fitness(record)
    _treatment(record, gold)
    record.add_exam("response", course.response, files)
    note = record.writer.note
    if record.person.distant_lesions:
        finding = note("distant_stays" if disease.distant_persists else "distant_gone")
        record.add("distant_after", 236, note("distant_after", finding=finding))
    if course.late is not None:
        record.add("ebv", 234, note("ebv", copy=2, copies=0), id_="ebv-response", back=237)
        record.add_exam("late", course.late, files)
        copies = stream(disease.key, "ebv").randrange(1500, 9000, 100) * disease.ebv_rising
        record.add("ebv", 600, note("ebv", copy=3, copies=copies), id_="ebv-late", back=603)
        record.add("clinic", 604, note("clinic"))


def add_noise(record: Record, count: int) -> None:
    """Notes that decide nothing, spread from before the referral to the last visit.

    Most fall in the weeks of work-up and treatment, where they crowd the deciding entries.
    """
    rng = stream(record.person.key, "noise")
    last = CUTOFFS["response"] if record.person.has_carcinoma else CUTOFFS["treatment"]
    for number in range(1, count + 1):
        name = rng.choices(("routine", "misleading", "old_result"), (73, 24, 3))[0]
        day = rng.randint(*rng.choices(((-60, -1), (0, min(52, last)), (0, last)), (1, 6, 3))[0])
        facts = _normal_counts(record.person, number) | {"clearance": rng.randint(75, 120)}
        text = record.writer.note(
            name, copy=number, low=rng.randint(2, 9), high=rng.randint(55, 95), **facts
        )
        day = rng.randint(-2500, -800) if name == "old_result" else day
        record.add(name, day, text, id_=f"note-{number:04}")


def _normal_counts(person: Person, copy: object) -> dict[str, float]:
    rng = stream(person.key, "counts", copy)
    return {
        "neutrophils": round(rng.uniform(2.6, 6.0), 1),
        "platelets": rng.randint(170, 340),
        "haemoglobin": rng.randint(126, 150),
        "creatinine": rng.randint(100, 109) if person.clearance < 50 else rng.randint(72, 88),
    }


def _presentation(record: Record) -> None:
    person, note, term = record.person, record.writer.note, record.writer.term
    side, sex = term("word", person.side), term("word", person.sex)
    record.add("referral", 0, note("referral", age=person.age, sex=sex, side=side))
    record.add("endoscopy", 2, note("endoscopy", side=side))
    bloods = note("bloods", **_normal_counts(person, "baseline"))
    record.add("bloods", 0 if person.bloods_done else 4, bloods)
    taken, back = _EBV_DAYS[person.ebv_timing]
    record.add("ebv", taken, note("ebv", copies=person.ebv_copies), back=back)


def _pathology(record: Record) -> None:
    """Only stains can be wrong at first, and only where the microscopy fits either result."""
    diagnosis, note = record.person.diagnosis, record.writer.note
    alike = ("non_keratinising", "nk_t_lymphoma", "b_lymphoma")
    looks = "malignant" if diagnosis in alike else diagnosis
    record.add("histology", 4, note("histology", finding=note(f"histology_{looks}")), back=8)
    right = note("stains", finding=note(f"stains_{diagnosis}"))
    if diagnosis in alike and "stains" in record.person.corrected:
        mistaken = stream(record.person.key, "stains").choice([d for d in alike if d != diagnosis])
        record.add("stains", 8, note("stains", finding=note(f"stains_{mistaken}")), back=11)
        record.correct("stains", "stains", 13, right)
    else:
        record.add("stains", 8, right, back=11)


def distant_staging(record: Record) -> None:
    person, note = record.person, record.writer.note

    def report(count: int) -> str:
        finding = note("distant_some" if count else "distant_none", count=count)
        return note(
            "distant", test=record.writer.term("word", person.distant_test), finding=finding
        )

    if "distant" in person.corrected:
        record.add("distant", 15, report(0 if person.distant_lesions else 2), back=16)
        record.correct("distant", "distant", 18, report(person.distant_lesions))
    else:
        record.add("distant", 15, report(person.distant_lesions), back=17)


def _fitness(record: Record) -> None:
    person, note = record.person, record.writer.note
    right = note("renal", clearance=person.clearance)
    if "renal" in person.corrected:
        mistaken = 94 if person.clearance < 50 else 38
        record.add("renal", 18, note("renal", clearance=mistaken), back=20)
        record.correct("renal", "renal", 23, right)
    else:
        record.add("renal", 18, right, back=20)
    if person.has_audiogram:
        result = "audiogram_impaired" if person.hearing_grade else "audiogram_normal"
        record.add("audiogram", 21, note(result))
    nerves = note("nerves_impaired" if person.neuropathy_grade else "nerves_normal")
    hearing = "" if person.has_audiogram else note("hearing_untested")
    record.add("fitness", 22, note("fitness", nerves=nerves, hearing=hearing).strip())


def _treatment(record: Record, gold: Gold) -> None:
    person, note, term = record.person, record.writer.note, record.writer.term
    plan, toxicity = gold.staging.plan.then, gold.toxicity
    given = term("given", plan, platinum=term("word", gold.staging.platinum))
    schedule = "" if plan == "radiotherapy" else note("schedule_cycles")
    record.add("started", 30, note("started", plan=given, schedule=schedule).strip())
    record.add("counts", 37, note("counts", **_normal_counts(person, 37)), id_="counts-early")

    normal = _normal_counts(person, 51)
    measure = "neutrophils" if toxicity.event == "febrile_neutropenia" else toxicity.event
    right = note("counts", copy=51, **(normal | {measure: toxicity.value}))
    if "toxicity" in person.corrected and measure in normal:
        record.add("counts", 51, note("counts", copy=51, **normal))
        record.correct("counts", "counts", 52, right)
    else:
        record.add("counts", 51, right)
    states = {"mucositis": toxicity.value, "febrile_neutropenia": "fever"}
    finding = note(f"review_{states.get(toxicity.event, 'well')}")
    record.add("review", 52, note("review", finding=finding))
    record.add("completed", 150, note("completed"))
