"""FHIR's forms and traps, one by one, on synthetic resources."""

import base64
import gzip
import json

import pytest

from carepath.errors import InputError
from carepath.handover.fhir import read_fhir

JO = {
    "resourceType": "Patient",
    "id": "p1",
    "gender": "female",
    "birthDate": "1960-02-03",
    "name": [{"family": "Small", "given": ["Josephine"]}, {"family": "张", "given": ["小梅"]}],
    "identifier": [{"system": "urn:h", "value": "H0048213", "type": {"coding": [{"code": "MR"}]}}],
    "telecom": [{"value": "+1 555-201-7788"}, {"value": "jo@example.org"}],
    "address": [{"line": ["12 Elm Street"], "city": "Anytown", "postalCode": "54321"}],
}


def ref(name):
    return {"reference": name}


def coded(code, text=None):
    return {"coding": [{"code": code}]} | ({"text": text} if text else {})


def resource(kind, name, **keys):
    own = {"resourceType": kind, "id": name, "subject": ref("Patient/p1"), "code": {"text": name}}
    return own | keys


def result(name, taken="2020-01-01", **keys):
    own = {"status": "final", "effectiveDateTime": taken, "valueBoolean": True}
    own |= {"category": [coded("exam")]}
    return resource("Observation", name, **own | keys)


def report(name, results, issued, taken="2020-01-01", **keys):
    keys |= {"result": [ref(each) for each in results], "issued": issued}
    return resource("DiagnosticReport", name, effectiveDateTime=taken, **keys)


def attachment(text, media="text/plain"):
    data = text if isinstance(text, bytes) else text.encode()
    return {"contentType": media, "data": base64.b64encode(data).decode()}


def note(name, text, date="2020-01-01T09:00:00Z", visit=None, **keys):
    content = [{"attachment": attachment(text) if isinstance(text, str) else text}]
    context = {"context": {"encounter": [visit]}} if visit else {}
    return resource("DocumentReference", name, date=date, content=content, **context | keys)


def bundle(*resources):
    entries = [each if "resource" in each else {"resource": each} for each in resources]
    return {"resourceType": "Bundle", "type": "collection", "entry": entries}


@pytest.fixture
def read(tmp_path):
    def read(*resources, patient=JO, turnaround=None):
        (file := tmp_path / "b.json").write_text(json.dumps(bundle(patient, *resources)))
        return read_fhir([file], turnaround)

    return read


def when(found, text):
    return [event.at for event in found.events if text in event.text]


def told(found):
    return "\n".join(found.notes)


VISIT = resource(
    "Encounter",
    "e1",
    identifier=[{"system": "urn:v", "value": "77"}],
    period={"start": "2020-01-01T08:00:00Z", "end": "2020-01-09T11:00:00Z"},
)


@pytest.mark.parametrize(
    "reference",
    [
        ref("Encounter/e1"),
        ref("Encounter/e1/_history/3"),
        ref("urn:uuid:0a1b"),
        ref("https://ehr.example.org/FHIR/R4/Encounter/e1"),
        ref("Encounter?identifier=urn:v|77"),
        ref("Encounter?identifier=urn%3Av%7C77"),
        ref("Encounter?identifier=77"),
        {"identifier": {"system": "urn:v", "value": "77"}},
        ref("#in"),
    ],
)
def test_a_note_waits_for_its_encounter_however_that_is_named(read, reference):
    stay = note("n", "Went home.", visit=reference, contained=[VISIT | {"id": "in"}])
    found = read({"fullUrl": "urn:uuid:0a1b", "resource": VISIT}, stay)
    assert when(found, "Went home") == ["2020-01-09 11:00:00+00:00"]


@pytest.mark.parametrize(
    "subject",
    ["urn:uuid:p1", "http://h.example.org/Patient/p1", "Patient?identifier=urn:h|H0048213"],
)
def test_a_patient_is_found_however_named(read, subject):
    assert when(read(result("ER", subject=ref(subject))), "ER") == ["2020-01-01"]


def test_a_result_waits_for_its_report_through_panels_and_containers(read):
    panel = resource("Observation", "panel", hasMember=[ref("Observation/ER")])
    listed = ["Observation/panel", "#PR"]
    found = read(result("ER"), panel, report("r", listed, "2020-01-05", contained=[result("PR")]))
    assert when(found, "ER: yes\nPR: yes") == ["2020-01-05"]
    assert found.events[-1].label == "r, of 2020-01-01"


LAB = {"category": [coded("laboratory")]}
PATHOLOGY = {"type": coded("11526-1"), "context": {"period": {"start": "2020-01-01"}}}


@pytest.mark.parametrize(
    "resources",
    [
        [result("Early", **LAB)],
        [result("Early", category=None)],
        [result("Early", **LAB), report("r", ["Observation/Early"], None)],
        [report("r", [], None, conclusion="Early")],
        [report("r", [], None, presentedForm=[attachment("Early")])],
        [note("n", "Early", date=None, **PATHOLOGY)],
        [resource("Condition", "Early", onsetDateTime="2020-01-01")],
    ],
)
def test_what_has_no_date_of_release_waits_for_a_stated_turnaround(read, resources):
    found = read(*resources)
    assert found.events == [] and "for no `issued` or `recordedDate`: 1 " in told(found)
    assert when(read(*resources, turnaround=14), "Early") == ["2020-01-15"]


def test_a_weight_is_known_at_once_and_a_withheld_stage_still_gives_its_gold(read):
    weight = result("Weight", category=[coded("vital-signs")])
    found = read(weight, stage("21899-0", "pT2", category=None), turnaround=None)
    assert (when(found, "Weight"), when(found, "pT2")) == (["2020-01-01"], [])
    assert found.patients[0]["pT"] == "T2"


def test_a_note_of_a_stay_with_no_known_end_is_left_out(read):
    stay = VISIT | {"status": "finished", "class": {"code": "IMP"}, "period": {"start": "2020"}}
    found = read(stay, *(note(n, "Went home.", visit=ref(f"Encounter/{n}")) for n in ("e1", "e2")))
    assert found.events == []
    assert "not in the export: 1 DocumentReference" in told(found)
    assert "has not ended: 1 DocumentReference" in told(found)


def test_a_report_that_cites_an_issued_result_does_not_move_it(read):
    old = result("ER", issued="2020-01-03T10:00:00Z")
    found = read(old, report("r", ["Observation/ER"], "2021-01-05", taken="2021-01-01"))
    assert when(found, "ER") == ["2020-01-03 10:00:00+00:00"]


def test_a_correction_is_dated_by_its_own_time_or_left_out(read):
    found = read(
        result("ER", status="corrected", issued="2020-01-03", meta={"lastUpdated": "2020-03-01"}),
        result("PR", status="amended"),
        result("AR", status="amended"),
        report("first", ["Observation/PR", "Observation/AR"], "2020-01-03"),
        report("second", ["Observation/AR"], "2020-02-01", status="amended"),
        note("n", "Addendum", docStatus="amended"),
    )
    assert [when(found, text) for text in ("ER", "PR", "AR")] == [
        ["2020-03-01"],
        [],
        ["2020-02-01"],
    ]
    assert "a correction at an unknown time: 1 DocumentReference, 1 Observation." in told(found)


def test_a_later_version_adds_nothing_before_it_was_stored(read):
    old = resource("Condition", "c", code={"text": "Lump"}, recordedDate="2020-01-01")
    new = old | {"code": {"text": "Lymphoma"}, "meta": {"lastUpdated": "2020-02-01"}}
    found = read(new, old, old)
    assert (when(found, "Lump"), when(found, "Lymphoma")) == (["2020-01-01"], ["2020-02-01"])
    assert "a second copy: 1 Condition." in told(found)
    found = read(new | {"meta": {}}, old)
    assert found.events == [] and "have no `lastUpdated`: 2 Condition." in told(found)


def test_what_cannot_be_shown_is_counted_by_type_and_reason(read):
    found = read(
        result("a"),
        result("a", status="entered-in-error"),
        result("b"),
        report("r", ["Observation/b"], "2020-01-02", status="entered-in-error"),
        result("c"),
        report("s", ["Observation/c"], "02/01/2020"),
        result("d", subject=ref("Patient/other")),
        result("e", modifierExtension=[{"url": "negated"}]),
        resource("Condition", "f", recordedDate="2020-01-01", verificationStatus=coded("refuted")),
        resource("Procedure", "g", performedDateTime="2020-01-01", status="not-done"),
        resource("Procedure", "h", performedString="as a child"),
        resource("Condition", "unset", recordedDate="1900-01-01T00:00:00Z"),
        resource("Claim", "i"),
        resource("Encounter", "open", status="in-progress"),
        note("j", "So far.", visit=ref("Encounter/open")),
        note("k", {"contentType": "text/plain", "url": "letters/k.txt"}),
        note("l", attachment("x", "image/tiff")),
        note("m", attachment(b"%PDF-1.4 cut short", "application/pdf")),
    )
    assert found.events == []
    assert [line.removeprefix("Left out, for ") for line in found.notes[1:]] == [
        "a date that cannot be read: 1 Condition, 1 DiagnosticReport, 1 Observation.",
        "a type that is not read: 1 Claim.",
        "an attachment that is not in the export: 1 DocumentReference.",
        "an attachment that is not text, HTML, Word or PDF: 1 DocumentReference.",
        "an attachment with no readable text: 1 DocumentReference.",
        "an encounter that has not ended: 1 DocumentReference.",
        "an extension that changes its meaning: 1 Observation.",
        "no date: 1 Procedure.",
        "no one patient of this export: 1 Observation.",
        "the status entered-in-error: 1 DiagnosticReport, 3 Observation.",
        "the status not-done: 1 Procedure.",
        "the status refuted: 1 Condition.",
    ]


@pytest.mark.parametrize(
    ("taken", "issued", "known"),
    [
        ("2020", None, "2020-12-31"),
        ("2020-02", None, "2020-02-29"),
        ("2020-02-01T00:00:00Z", None, "2020-02-01"),
        ("2020-02-01T09:00:00+08:00", "2020-02-02T23:00:00Z", "2020-02-03 07:00:00+08:00"),
        ("2020-02-01T22:00:00-05:00", "2020-02-02T01:00:00Z", "2020-02-01 22:00:00-05:00"),
    ],
)
def test_a_time_is_the_last_that_it_can_mean(read, taken, issued, known):
    assert when(read(result("ER", taken, issued=issued)), "ER") == [known]


def test_utc_follows_the_zone_of_the_record_so_far(read):
    found = read(result("ER", "2020-02-01T09:00:00+08:00"), result("PR", "2020-02-02T23:00:00Z"))
    assert when(found, "PR") == ["2020-02-03 07:00:00+08:00"]


def test_copies_of_a_note_are_one_and_equal_words_of_another_day_are_not(read):
    form = [attachment("No change.")]
    found = read(
        VISIT,
        note("a", "No change.", visit=ref("Encounter/e1")),
        report("copy", [], "2020-01-01T09:00:00Z", presentedForm=form),
        note("b", "No change.", date="2020-05-01T09:00:00Z"),
    )
    assert when(found, "No change") == ["2020-01-09 11:00:00+00:00", "2020-05-01"]


def test_attachments_of_each_kind(read):
    page = "<html><head><title>x</title></head><table><tr><td>WBC</td><td>4 &lt; 10<sup>9</sup>"
    binary = {"resourceType": "Binary", "id": "b"} | attachment("From a binary.")
    found = read(
        note("a", attachment(page + "</td></tr></table><p>Next</p></html>", "text/html")),
        note("b", attachment("鼻咽癌".encode("gb18030"), "text/plain; charset=GB18030")),
        note("c", {"url": "Binary/b"}),
        binary,
    )
    texts = {event.text for event in found.events[1:]}
    assert texts == {"WBC | 4 < 10^9 |\nNext", "鼻咽癌", "From a binary."}


def test_names_and_identifiers_leave_a_note_and_medicine_stays(read):
    private = (
        "Josephine Small; SMALL, JOSEPHINE; josephine small; Mrs Small; 患者张小梅女; H0048213; "
        "MRN 0048213; (555) 201 7788; 5552017788; JO@example.org; 12 Elm street, Anytown 54321; "
        "born 03/02/1960; Ada Quill; Dr. Quill"
    )
    kept = "A small cell carcinoma of 0.54321 cm. Smaller now."
    signed = note("n", f"{private}\n{kept}", author=[{"display": "Dr. Ada Quill"}])
    count = result("Small cells", valueQuantity={"value": 54321})
    del count["valueBoolean"]
    *_, written, counted = sorted(read(signed, count).events, key=lambda e: e.text[0] == "S")
    left, medicine = written.text.replace("[removed]", "_").split("\n")
    assert left == "_; _; _; Mrs _; 患者_女; _; MRN _; _; _; _; _, _ _; born _; _; _"
    assert (medicine, counted.text) == (kept, "Small cells: 54321")


def stage(code, value, taken="2020-01-10", **keys):
    found = result(f"{code}{value}{taken}", taken, code=coded(code), **keys)
    del found["valueBoolean"]
    return found | {"valueCodeableConcept": coded(value)}


CANCER = resource("Condition", "c", code={"text": "Carcinoma of colon"}, recordedDate="2020-01-05")


def test_the_columns_hold_the_first_staging_and_treatment(read):
    why = {"reasonReference": [ref("Condition/c")]}
    drug = {"contained": [resource("Medication", "Oxaliplatin")], "code": None}
    drug |= {"medicationReference": ref("#Oxaliplatin"), **why}
    found = read(
        CANCER,
        stage("21908-9", "3"),
        stage("21908-9", "c3B", method=coded("1269566009")),
        stage("21905-5", "cT4a"),
        stage("21906-3", "cN1"),
        stage("21906-3", "cN2"),
        stage("21907-1", "cM1", "2022-01-01"),
        stage("384625004", "ypT2", "2020-06-01", issued="2020-06-09"),
        resource("Procedure", "Excisional biopsy", performedDateTime="2020-01-06", **why),
        resource("Procedure", "Tonsillectomy", performedDateTime="2020-01-07"),
        resource("MedicationRequest", "x", authoredOn="2020-01-20", status="cancelled", **drug),
        resource("MedicationRequest", "y", authoredOn="2020-02-01", **drug),
        resource("Procedure", "Colectomy", performedDateTime="2020-06-01", **why),
    )
    assert {column: cell for column, cell in found.patients[0].items() if cell} == {
        "patient": "p1",
        "mrn": "H0048213",
        "sex": "female",
        "birth_year": "1960",
        "diagnosis": "Carcinoma of colon",
        "diagnosis_date": "2020-01-05",
        "stage": "IIIB",
        "stage_date": "2020-01-10",
        "clinical_stage": "IIIB",
        "cT": "T4a",
        "clinical_edition": "AJCC 9",
        "clinical_stage_date": "2020-01-10",
        "pT": "ypT2",
        "pathological_stage_date": "2020-06-09",
        "first_treatment": "Oxaliplatin",
        "first_treatment_kind": "systemic",
        "first_treatment_date": "2020-02-01",
    }
    assert found.notes[-1].endswith("only part of a date: 1 cN.")


def test_part_of_a_date_is_no_cutoff(read):
    found = read(CANCER, resource("Procedure", "Radiotherapy", performedDateTime="2020-01"))
    row = found.patients[0]
    assert (row["first_treatment"], row["first_treatment_date"]) == ("Radiotherapy", "")


def test_bulk_files_read_as_the_bundle_does(read, tmp_path):
    resources = [VISIT, note("n", "Home.", visit=ref("Encounter/e1")), result("ER"), CANCER]
    files = [tmp_path / name for name in ("a.NDJSON.GZ", "z.ndjson", "manifest.json")]
    lines = "\r\n".join(map(json.dumps, resources[::-1]))
    files[0].write_bytes(gzip.compress(f"\ufeff{lines}\r\n\r\n".encode()))
    files[1].write_text(json.dumps(JO), encoding="utf-16")
    files[2].write_text('{"transactionTime": "2020"}')
    bulk, whole = read_fhir(files), read(*resources)
    assert (bulk.events, bulk.patients) == (whole.events, whole.patients) and len(bulk.events) == 4
    assert [(row.file, row.reason) for row in bulk.unplaced] == [(files[2], "not FHIR")]


def test_half_a_character_is_a_question_mark(read):
    assert read(result("ER \ud83d")).events[-1].text == "ER ?: yes"


def test_a_damaged_file_stops_the_import(tmp_path):
    (file := tmp_path / "Encounter.ndjson").write_text(f"{json.dumps(VISIT)}\n" + '{"resourceT')
    with pytest.raises(InputError, match=r"Encounter\.ndjson, line 2: not valid JSON"):
        read_fhir([file])


def test_one_id_for_two_people_stops_the_import(read):
    with pytest.raises(InputError, match="Patient/p1 to two people"):
        read(JO | {"birthDate": "1971-01-01"})


def test_bundles_that_reuse_ids_stay_apart(tmp_path):
    for n, end in enumerate(["2020-01-09", "2020-01-02"]):
        own = {"subject": ref(f"Patient/{n}")}
        visit = resource("Encounter", "1", period={"end": end}, **own)
        stay = note("1", "Home.", visit=ref("Encounter/1"), **own)
        data = bundle({"resourceType": "Patient", "id": str(n)}, visit, stay)
        (tmp_path / f"{n}.json").write_text(json.dumps(data))
    found = read_fhir(list(tmp_path.iterdir()))
    assert [(e.patient, e.at) for e in found.events] == [("0", "2020-01-09"), ("1", "2020-01-02")]
