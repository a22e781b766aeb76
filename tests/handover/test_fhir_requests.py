"""What a run sends for an imported FHIR export: public samples, and seeded synthetic records."""

import csv
import json
import random
import re
from collections import Counter
from datetime import date, timedelta

from carepath.handover.fhir import read_fhir
from tests.handover.test_fhir import attachment, bundle, coded, ref
from tests.helpers import Server, cli, doc_blocks, doc_commands, summary


def rows(file):
    with file.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def sent(export, out, cutoffs, *keys):
    """The text of the request at each (patient, day), as a server received it."""
    assert cli("import", export, f"out={out}", *keys).code == 0
    (out / "patients.csv").unlink()
    cutoffs = sorted(set(cutoffs))
    lines = [f"{p},t{n},staging,{day},Case {n}?,x|y,A,true" for n, (p, day) in enumerate(cutoffs)]
    header = "patient,id,phase,cutoff,question,options,answer,standalone"
    (out / "tasks.csv").write_text("\n".join([header, *lines]))
    with Server() as server:
        model = "model=openai", "model.name=mock", f"model.base_url={server.url}"
        words = "cohort=tables", f"cohort.path={out}", "arms=[full]", f"out={out}-run"
        outcome = cli("run", *words, *model)
    assert outcome.code == 0, outcome.err
    texts = (json.dumps(each.json["messages"], ensure_ascii=False) for each in server.received)
    asked = {cutoffs[int(n[1])]: text for text in texts if (n := re.search(r"Case (\d+)\?", text))}
    assert sorted(asked) == cutoffs
    return asked


def notes_of(found):
    return Counter(event.patient[:8] for event in found.events if "# Chief Complaint" in event.text)


def test_the_counts_of_the_mcode_samples(shared):
    jenny, synthea = (
        read_fhir([shared / "data/fhir-mcode" / name])
        for name in ("jenny-m.json", "synthea-breast.json")
    )
    assert jenny.notes[:2] == [
        "FHIR: read 1 BodyStructure, 1 Condition, 2 DiagnosticReport, 2 FamilyMemberHistory, "
        "4 MedicationRequest, 22 Observation, 1 Organization, 1 Patient, 2 Practitioner, "
        "5 Procedure, 2 Specimen.",
        "Left out, for a second copy: 1 Procedure.",
    ]
    assert synthea.notes[:2] == [
        "FHIR: read 11 CarePlan, 11 CareTeam, 26 Condition, 156 DiagnosticReport, "
        "114 DocumentReference, 114 Encounter, 1 ImagingStudy, 78 Immunization, 3 Location, "
        "62 MedicationRequest, 4 MedicationStatement, 1,013 Observation, 3 Organization, "
        "1 Patient, 3 Practitioner, 3 PractitionerRole, 67 Procedure.",
        "Left out, for a second copy: 114 DocumentReference.",
    ]
    assert (notes_of(jenny), notes_of(synthea)) == ({}, {"mCODECQL": 114})
    assert lines_under(synthea, "Condition abated") == {"mCODECQL": 21}
    columns = "clinical_stage", "cT", "cN", "cM", "clinical_stage_date", "first_treatment_date"
    assert [[found.patients[0][column] for column in columns] for found in (jenny, synthea)] == [
        ["IIB", "T3", "N0", "M0", "2018-03-16", "2018-04-01"],
        ["IIIC", "T1", "N3", "M0", "2020-01-10", "2020-01-10"],
    ]


def lines_under(found, label):
    under = (event for event in found.events if event.label == label)
    return Counter(event.patient[:8] for event in under for _ in event.text.splitlines())


def test_the_counts_of_the_bulk_sample(shared):
    found = read_fhir(list((shared / "data/fhir-bulk").glob("*.ndjson")))
    assert found.notes == [
        "FHIR: read 58 Condition, 125 DocumentReference, 125 Encounter, 452 MedicationRequest, "
        "3 Patient, 631 Procedure."
    ]
    labels = "Condition recorded", "Procedure", "Medication ordered"
    counts = [notes_of(found), *(lines_under(found, label) for label in labels)]
    assert {patient: [each[patient] for each in counts] for patient in counts[0]} == {
        "129c6ac7": [90, 49, 587, 447],
        "3af3708d": [20, 6, 36, 3],
        "63ee2253": [15, 3, 8, 2],
    }
    assert lines_under(found, "Condition abated").total() == 40


def test_no_trap_of_the_mcode_samples_is_sent_early(shared, tmp_path):
    jenny, other = "cancer-patient-jenny-m", "mCODECQLExample01"
    firsts = {  # the first day on which each may be sent
        (jenny, "2018-03-16"): ["malignant", "IIB"],
        (jenny, "2018-04-05"): [
            "Margin",
            "DCIS",
            "Sentinel",
            "2.5 centimeters",
            "HER2",
            "Estrogen",
        ],
        (jenny, "2018-10-25"): ["6000 cGy"],
        (jenny, "2020-03-15"): ["PALB2", "Genomics"],
        (other, "1954-06-02"): ["abated"],
        (other, "2020-01-10"): ["alignant neoplasm of breast", "Stage 3C"],
        (other, "2020-01-11"): ["biopsy of breast"],
    }
    eves = {key: (key[0], str(date.fromisoformat(key[1]) - timedelta(1))) for key in firsts}
    # Jenny's cancer has only an onset, so by default it is not sent at all.
    days, folder = [*firsts, *eves.values()], shared / "data/fhir-mcode"
    asked = sent(folder, tmp_path / "out", days, "turnaround_days=0")
    for key, traps in firsts.items():
        assert [trap for trap in traps if trap in asked[key]] == traps
        assert [trap for trap in traps if trap in asked[eves[key]]] == []
    assert not re.search("remission|3C|Adenocarcinoma", asked[jenny, "2020-03-15"])
    private = "Jenny|MRN1234|Anytown|Landon|Beier|mCODECQL|999-97|Hickle|1953-01-26\\\\n"
    assert not re.search(private, "".join(asked.values()))


def test_no_trap_of_the_bulk_sample_is_sent_early(shared, tmp_path):
    folder, cancer = shared / "data/fhir-bulk", "129c6ac7-8d06-89de-ad63-0204a93e76c3"
    visits, notes = (
        [json.loads(line) for line in (folder / f"{kind}.000.ndjson").read_text().splitlines()]
        for kind in ("Encounter", "DocumentReference")
    )
    ends = {f"Encounter/{visit['id']}": visit["period"]["end"][:10] for visit in visits}
    ended = [
        (ends[note["context"]["encounter"][0]["reference"]], note["date"][:10])
        for note in notes
        if note["subject"]["reference"].endswith(cancer)
    ]
    eves = [str(date.fromisoformat(end) - timedelta(1)) for end, stamp in ended if stamp < end]
    firsts = {
        "non-small cell": ("1984-10-30", "1984-10-31"),
        "stage 1": ("1984-10-31", "1984-11-01"),
        "neoplasm of breast": ("1989-04-09", "1989-04-10"),
        "died": ("1989-05-08", "1989-05-09"),
        "1989-05-13": ("1989-05-09", "1989-05-14"),
    }
    days = [*sorted(eves)[::5], *(day for pair in firsts.values() for day in pair)]
    asked = sent(folder, tmp_path / "out", [(cancer, day) for day in days])
    assert len(eves) >= 47
    for (_, day), text in asked.items():
        assert text.count("# Chief Complaint") == sum(end <= day for end, _ in ended)
        assert not re.search("Sumiko|Larue|Medhurst|129c6ac7", text)
    for trap, pair in firsts.items():
        assert [trap in asked[cancer, day].lower() for day in pair] == [False, True], trap


def exported(seed, now):
    """A seeded synthetic record, as it stood at the end of the day `now`.

    Every text holds `day<N>`, the day on which it became known.
    """
    draw = random.Random(seed)
    zone = draw.choice(["Z", "+08:00", "-05:00"])
    patient = {"resourceType": "Patient", "id": f"p{seed}", "gender": "male", "birthDate": "1950"}
    resources = [patient]

    def add(kind, name, since, *changes, **keys):
        state = {"resourceType": kind, "id": name, "subject": ref(f"Patient/p{seed}")} | keys
        for day, change in changes:
            state |= change if day <= now else {}
        resources.extend([state] * (since <= now))

    def words(day):
        return {"text": f"day{day}"}

    def story(n):
        a, b, c = sorted(draw.randrange(1, 29) for _ in range(3))
        clock = draw.choice(["", "T00:00:00", "T09:30:00", "T09:30:00", "T23:59:00"])
        at = {d: f"2020-02-{d:02}{clock and clock + zone}" for d in (a, b, c)}
        later = {"text": {"div": f"day{c}"}, "reasonCode": [words(c)], "note": [words(c)]}
        over, period = later | {"status": "completed"}, {"start": at[a], "end": at[b]}
        match draw.randrange(6):
            case 0:
                done = {"status": "finished", "period": period}
                add("Encounter", f"e{n}", a, (b, done), status="in-progress")
                visit, first, last = (
                    ref(f"Encounter/e{n}"),
                    *map(attachment, ("Open", f"day{b} {n}")),
                )
                own = {"date": at[a], "context": {"encounter": [visit]}}
                changes = (b, {"content": [{"attachment": last}]}), (c, {"status": "superseded"})
                add(
                    "DocumentReference",
                    f"n{n}",
                    a,
                    *changes,
                    content=[{"attachment": first}],
                    **own,
                )
                copy = {"effectiveDateTime": at[a], "issued": at[a], "presentedForm": [last]}
                add("DiagnosticReport", f"r{n}", b, encounter=visit, **copy)
            case 1:
                own = {"code": words(b), "effectiveDateTime": at[a]}
                final = {"status": "final", "valueString": f"day{b}"}
                add("Observation", f"o{n}", a, (b, final), status="registered", **own)
                add(
                    "DiagnosticReport",
                    f"r{n}",
                    b,
                    issued=at[b],
                    result=[ref(f"Observation/o{n}")],
                    **own,
                )
                fixed = {"status": "corrected", "valueString": f"day{c}", "issued": at[c]}
                add("Observation", f"o{n}", c, meta={"lastUpdated": at[c]}, **own | fixed)
            case 2:
                own = {"code": words(b), "onsetDateTime": at[a], "recordedDate": at[b]}
                final = {"abatementDateTime": at[c], "stage": [{"summary": words(c)}]}
                final |= {
                    "clinicalStatus": coded("remission"),
                    "note": [words(c) | {"time": at[c]}],
                }
                add("Condition", f"c{n}", b, (c, later | final), **own)
            case 3:
                own = {"code": words(a), "performedPeriod": {"start": at[a]}}
                final = {"performedPeriod": period, "outcome": words(b)}
                add("Procedure", f"s{n}", a, (b, final), (c, over), **own)
            case 4:
                own = {"medicationCodeableConcept": words(a), "authoredOn": at[a]}
                add("MedicationRequest", f"m{n}", a, (c, over | {"status": "stopped"}), **own)
                own = {"medicationCodeableConcept": words(b), "effectivePeriod": period}
                add("MedicationStatement", f"t{n}", b, (c, over), dateAsserted=at[b], **own)
            case 5:
                own = {"code": coded("21908-9"), "effectiveDateTime": at[a], "issued": at[b]}
                add("Observation", f"o{n}", b, valueCodeableConcept=words(b), **own)
                cites = {"effectiveDateTime": "2020-03-01", "issued": "2020-03-01"}
                add("DiagnosticReport", f"r{n}", 30, result=[ref(f"Observation/o{n}")], **cites)

    add("Condition", "first", 1, code=words(1), recordedDate="2020-02-01")
    for n in range(12):
        story(n)
    patient |= {"deceasedDateTime": "2020-02-29"} if now >= 29 else {}
    return resources


def test_a_later_export_changes_no_earlier_request(tmp_path):
    cutoffs = {seed: random.Random(-seed).randrange(2, 28) for seed in range(60)}
    asking = [(f"p{seed}", f"2020-02-{day:02}") for seed, day in cutoffs.items()]
    for name in ("then", "final"):
        (tmp_path / name).mkdir()
    final = []
    for seed, day in cutoffs.items():
        (tmp_path / f"then/{seed}.json").write_text(json.dumps(bundle(*exported(seed, day))))
        final += exported(seed, 30)
    random.Random(0).shuffle(final)
    for n in range(5):
        (tmp_path / f"final/{n}.ndjson").write_text("\n".join(map(json.dumps, final[n::5])))
    then, later = (sent(tmp_path / n, tmp_path / f"{n}-out", asking) for n in ("then", "final"))
    assert then == later
    last = dict(asking)
    tables = [rows(tmp_path / f"{name}-out/events.csv") for name in ("then", "final")]
    assert tables[0] == [row for row in tables[1] if row["at"][:10] <= last[row["patient"]]]
    assert len(tables[1]) > 1.5 * len(tables[0]) > 600
    for (_, day), text in later.items():
        assert max(map(int, re.findall(r"day(\d+)", text))) <= int(day[-2:])


def test_the_guide(shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "export").symlink_to(shared / "data/fhir-mcode")
    first, *others = doc_commands("docs/fhir.md")
    assert cli(*first).code == 0
    (tmp_path / "cohort/questions.yaml").write_text(doc_blocks("docs/fhir.md", "yaml")[0])
    for words in others:
        assert (outcome := cli(*words)).code == 0, outcome.err
    assert summary("runs/fhir")["arms"]["full"]["metrics"]["task_accuracy"]["n"] == 4
