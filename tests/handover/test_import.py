"""`carepath import` on hand-overs whose right reading is known by construction."""

import csv
import os
import random
import re
import shlex
import stat
from pathlib import Path

import nibabel
import numpy as np
import openpyxl
import pytest
from pydicom import uid

from imaging.discover import choose_volumes, read_headers
from imaging.records import Encoding
from tests.helpers import cli, summary
from tests.imaging.exports import SAGITTAL, at, enhanced, save, save_nifti, series

DIR, OUT = Path("handover"), Path("cohort")
SCAN = np.arange(8 * 8 * 4, dtype=np.int16).reshape(8, 8, 4)
UNSIGNED = "a report that does not say when it was signed"
QUESTION = """\
- {id: t, phase: staging, question: Which T?, options: [T1, T2], answer: {column: cT},
   cutoff: {column: Seen}}
"""


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scan(folder, patient="P1", day="20240110", number=1, name="T2", **elements):
    keys = {"PatientID": patient, "StudyDate": day, "SeriesNumber": number}
    keys |= {"StudyInstanceUID": f"1.2.{day or 0}", "SeriesInstanceUID": f"1.3.{day or 0}.{number}"}
    slices = series(SeriesDescription=name, **keys | elements)
    save(DIR / folder, slices, prefix=f"{patient}-{day}-{number}-")


def write(name, text=None):
    (DIR / name).parent.mkdir(parents=True, exist_ok=True)
    (DIR / name).write_text(f"A note of {len(name)} words." if text is None else text, "utf-8")


def volume(name, data=SCAN):
    (DIR / name).parent.mkdir(parents=True, exist_ok=True)
    save_nifti(DIR / name, data)


def rows(name):
    with (OUT / name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def shown(event, root=DIR):
    paths = [root / path for path in event["path"].split("|")]
    groups = read_headers(paths, Encoding())
    return choose_volumes(groups, event["series"] or None, several=len(paths) > 1)


class Imported:
    """Every import here must account for each file exactly once, by what a run would read."""

    def __init__(self, *words, root=DIR):
        outcome = cli("import", root, f"out={OUT}", *words)
        assert outcome.code == 0, outcome.err
        self.out, self.events = outcome.out, rows("events.csv")
        self.command = shlex.split(self.out.splitlines()[-1])[1:]
        self.left = {row["path"].strip(): row["reason"] for row in rows("unplaced.csv")}
        self.scans = [event for event in self.events if event["kind"] == "imaging"]
        placed = [root / e["path"].strip() for e in self.events if e not in self.scans]
        for event in self.scans:
            placed += {file for each in shown(event, root) for file in each.files}
        named = [*placed, *(root / row["path"].strip() for row in rows("unplaced.csv"))]
        files = [file for file in root.rglob("*") if file.is_symlink() or not file.is_dir()]
        assert sorted(named) == sorted(files)

    @property
    def placed(self):
        return [(event["patient"], event["at"], event["kind"]) for event in self.events]

    @property
    def reasons(self):
        return set(self.left.values())


def test_a_study_gets_one_row_with_one_volume_of_each_sequence():
    described = ["3-plane loc", "AX T1", "AX T2 FS", "AX DWI", "AX T1+C", "AX T2 FS repeat"]
    for number, name in enumerate(described, 1):
        scan(f"a/{number}", number=number, name=name)
    scan("a/7", number=7, name="SAG T1+C", orientation=SAGITTAL)
    scan("b", day="20240601", name="", Modality="CT")

    result = Imported()

    assert [list(event.values()) for event in result.events] == [
        ["P1", "2024-01-10", "", "imaging", "MRI", "", "a", "2+3+5", "T1|T2|T1 with contrast"],
        ["P1", "2024-06-01", "", "imaging", "CT", "", "b", "1", ""],
    ]
    assert result.reasons == {"a localizer", "a series that is not proposed"}
    assert "(AX DWI, axial, 4 slices), put 4 in" in (OUT / "unplaced.csv").read_text()


def test_sequences_of_another_place_are_not_shown_at_the_same_planes():
    scan("a", number=1, name="T2")
    far = series(SeriesDescription="T1 neck", SeriesNumber=2, StudyDate="20240110")
    for each in far:
        each.StudyInstanceUID, each.ImagePositionPatient[2] = (
            "1.2.20240110",
            -500 + each.InstanceNumber,
        )
    save(DIR / "a", far)
    assert [event["series"] for event in Imported().events] == ["1"]


@pytest.mark.parametrize(
    ("elements", "reason"),
    [
        ({"SOPClassUID": uid.SecondaryCaptureImageStorage}, "a screenshot, or an image with text"),
        ({"BurnedInAnnotation": "YES"}, "a screenshot, or an image with text"),
        ({"ImageType": ["DERIVED", "SCREEN SAVE"]}, "a screenshot, or an image with text"),
        ({"name": "Dose Report"}, "a screenshot, or an image with text"),
        ({"name": "T1 GTV mask"}, "a mask or segmentation"),
        ({"Modality": "SEG"}, "a mask or segmentation"),
        ({"Modality": "RTDOSE", "SOPClassUID": uid.RTDoseStorage}, "DICOM that is no scan"),
    ],
)
def test_what_could_state_the_answer_is_not_shown(elements, reason):
    scan("with", number=1)
    scan("with", number=2, **{"name": "T1"} | elements)
    scan("alone", day="20240202", **{"name": "T1"} | elements)
    result = Imported()
    assert [(event["path"], event["series"]) for event in result.events] == [("with", "1")]
    assert result.reasons == {reason}


def test_studies_that_share_a_folder_get_only_their_own_files():
    for patient, day in [("P1", "20240110"), ("P1", "20240601"), ("P2", "20240110")]:
        scan("flat", patient, day, number=3)
        scan("flat", patient, day, number=4, name="T1")
    for day in ("20240110", "20240601"):
        scan(f"nested/T2 {day[4:]}", "P3", day)
        scan(f"nested/T1 {day[4:]}", "P3", day, number=2, name="T1")
    echoes = [(n, at(z, MREchoSequence={"EffectiveEchoTime": n})) for n in (5, 9) for z in (0, 5)]
    save(DIR / "flat", [enhanced(echoes, PatientID="P4", StudyDate="20240301")])

    result = Imported()

    assert len(result.events) == 6
    for event in result.events:
        assert {(v.patient, v.date) for v in shown(event)} == {(event["patient"], event["at"])}
        assert len(shown(event)) == (1 if event["patient"] == "P4" else 2)
    assert result.events[3]["path"] == "nested/T1 0110|nested/T2 0110"


def test_dates_of_headers():
    scan("late", "P1", SeriesDate="20240111")
    scan("half-shifted", "P2", AcquisitionDate="20190303")
    scan("dummy", "P3", "19000101")
    scan("2024-02-02", "P4", None)
    scan("2024-03-03", "P5")
    result = Imported()
    assert [(e["patient"], e["at"], e["available_at"]) for e in result.events] == [
        ("P1", "2024-01-10", "2024-01-11"),
        ("P4", "2024-02-02", ""),
        ("P5", "2024-01-10", ""),
    ]
    assert result.reasons == {"two dates", "no date"}
    assert "For 1 study folder, the name has another date" in result.out


def test_ids_are_spelt_as_the_spreadsheet_spells_them():
    scan("a", "007")
    scan("b", "ab-12")
    scan("c", "0099")
    write("reports/007_2024-01-03.txt")
    write("reports/Ab12 2024-01-04.txt")
    write("list.csv", "Our patients\nID;cT;Seen\n7;T1;2024-02-01\nAB12;T2;2024-02-01\n8;T1;\n")
    result = Imported()
    assert [event["patient"] for event in result.events] == ["7", "7", "0099", "AB12", "AB12"]
    assert "in leading zeros were joined: 007 as 7." in result.out
    assert "list.csv has no row for 0099." in result.out
    assert "Nothing was placed for 8 of list.csv." in result.out
    assert result.command[-2:] == ["cohort.patients=handover/list.csv", "cohort.columns.patient=ID"]


def test_ids_that_differ_in_zeros_stay_apart_where_one_source_has_both():
    scan("a", "007")
    scan("b", "7", "20240111")
    scan("c", "008")
    for name in ("007", "7", "07", "008", "8"):
        write(f"reports/{name}/2024-01-03.txt")
    result = Imported()
    documents = [
        (e["patient"], e["path"].split("/")[1]) for e in result.events if e["kind"] == "note"
    ]
    assert sorted(documents) == [("007", "007"), ("008", "008"), ("7", "7")]
    assert result.reasons == {"several patients"}


def test_the_spreadsheet_joins_record_numbers_study_ids_and_names():
    scan("pacs/a", "88001")
    scan("pacs/b", "88002")
    write("reports/张三_病理_2024年1月3日.txt", "报告日期：2024年1月3日")
    write("reports/NPC-02 2024-01-04.txt")
    write("reports/李四_2024-01-05.txt")
    book = openpyxl.Workbook()
    for row in [
        ["序号", "患者编号", "放射科登记", "姓名", "cT"],
        [1, "NPC-01", 88001, "张三", "T1"],
        [2, "NPC-02", 88002, "李四", "T2"],
        [3, "NPC-03", 88003, "李四", "T2"],
    ]:
        book.active.append(row)
    book.save(DIR / "名单.xlsx")
    result = Imported()
    assert result.placed == [
        ("NPC-01", "2024-01-03", "pathology"),
        ("NPC-01", "2024-01-10", "imaging"),
        ("NPC-02", "2024-01-04", "note"),
        ("NPC-02", "2024-01-10", "imaging"),
    ]
    assert result.left["reports/李四_2024-01-05.txt"] == "several patients"
    assert result.command[-1] == "cohort.patients=handover/名单.xlsx"


@pytest.mark.parametrize("folders", [("NPC01", "NPC02"), ("Ann Lee", "Bo Chan")])
@pytest.mark.parametrize("with_sheet", [False, True])
def test_a_folder_joins_documents_to_headers_that_have_another_id(folders, with_sheet):
    for folder, mrn in zip(folders, ("88001", "88002"), strict=True):
        scan(f"scans/{folder}/MRI", mrn)
        write(f"reports/{folder}/2024-01-03.txt")
    write("reports/MRI 2024-01-03.txt")
    if with_sheet:
        write("sheet.csv", "patient,cT\n{},T1\n{},T2\n".format(*folders))
    result = Imported()
    first, second = folders if with_sheet else ("88001", "88002")
    assert [event["patient"] for event in result.events] == [first, first, second, second]
    assert result.left["reports/MRI 2024-01-03.txt"] == "no patient"


def test_a_misfiled_scan_belongs_to_neither_patient():
    scan("P1/a", "P1")
    scan("P2/a", "P2")
    scan("P2/b", "P1", "20240601")
    scan("P3/a", "P2", "20240601")
    result = Imported()
    assert [event["path"] for event in result.events] == ["P1/a", "P2/a"]
    assert result.reasons == {"the header and the folder name different patients"}


@pytest.mark.parametrize("header", ["", "Anonymous", "12345"])
def test_an_id_that_everybody_has_merges_nobody(header):
    scan("P1", header)
    scan("P2", header)
    assert [event["patient"] for event in Imported().events] == ["P1", "P2"]


def test_folders_that_number_studies_do_not_part_a_patient():
    scan("A1001", "88001")
    scan("A1002", "88001", "20240601")
    assert [event["patient"] for event in Imported().events] == ["88001", "88001"]


def test_one_header_in_two_patients_folders_is_placed_in_neither():
    scan("P1", "88001")
    scan("P2/a", "88002")
    scan("P2/b", "88001", "20240601")
    result = Imported()
    assert result.placed == [("88002", "2024-01-10", "imaging")]
    assert result.reasons == {"several patients"}


def test_a_folder_that_holds_other_days_dates_nothing():
    """It is then the day of admission or of export, and a later note would be shown too early."""
    scan("P1 2024-01-03/MRI", "P1", "20240110")
    scan("P2/2024-01-10/MRI", "P2", "20240110")
    write("P1 2024-01-03/follow-up.txt")
    write("P2/2024-01-10/report.txt")
    write("P2/2024-02-01/follow-up.txt")
    write("P2/2024-02-01/2024-09-09 relapse.txt")
    result = Imported()
    assert [e["path"] for e in result.events if e["kind"] == "note"] == ["P2/2024-01-10/report.txt"]
    assert list(result.left.values()) == ["two dates"] * 3


def test_two_people_under_one_id_are_not_placed():
    scan("P1/a", PatientBirthDate="19600101")
    scan("P1/b", day="20240601", PatientBirthDate="19750505")
    result = Imported()
    assert not result.events and result.reasons == {"one id for several people"}
    assert "Nothing could be placed" in result.out


def test_documents():
    scan("scans", PatientBirthDate="19600502")
    write("P1/2024-01-03 referral.md")
    write("P1/2024-01-03 referral - Copy.txt", (DIR / "P1/2024-01-03 referral.md").read_text())
    write("P1/labs/03-04-2024.txt")
    write("P1/19600502.txt")
    write("P1/2024-01-04.txt", " \n")
    write("P1/2024-01-05.pdf", "no PDF")
    write("P1/2024-01-06.doc")
    write("P1/answers 2024-01-07.txt")
    write("P1/a|b 2024-01-08.txt")
    write("P9/2024-01-03.txt")
    assert Imported().left == {
        "P1/2024-01-03 referral.md": "a second copy",
        "P1/labs/03-04-2024.txt": "a date that is day-first or month-first",
        "P1/19600502.txt": "no date",
        "P1/2024-01-04.txt": "cannot be read",
        "P1/2024-01-05.pdf": "cannot be read",
        "P1/2024-01-06.doc": "a document in another format",
        "P1/answers 2024-01-07.txt": "named like no part of a record",
        "P1/a|b 2024-01-08.txt": "a name that a table cannot hold",
        "P9/2024-01-03.txt": "an unknown patient",
    }
    result = Imported("dates=day_first")
    assert ("P1", "2024-04-03", "lab") in result.placed
    assert "cohort.dates=day_first" in result.command


@pytest.mark.parametrize(
    ("name", "text", "known"),
    [
        ("biopsy", "Collected: 2024-01-03   Reported: 2024-01-12", "2024-01-12"),
        ("biopsy", "Electronically signed by A. Roe, MD on 01/19/2024 14:02", "2024-01-19"),
        ("biopsy", "Electronically signed Jan 20, 2024", "2024-01-20"),
        ("biopsy", "Verified, Monday 22 January 2024", "2024-01-22"),
        ("biopsy", "Signed electronically - Tue, Jan 23, 2024", "2024-01-23"),
        ("biopsy", "Authorised 12-Jan-24\nAddendum (2 February 2024): EBER+", "2024-02-02"),
        ("biopsy", "| Taken | Report date |\n|-|-|\n| 2024/01/03 | 2024/01/09 |", "2024-01-09"),
        ("biopsy", "Date of report: 03/01/24", "2024-01-03"),
        ("biopsy", "Date reported: 09.01.2024", "2024-01-09"),  # September is too far
        ("biopsy", "Reported: 02/03/2024", "a date that is day-first or month-first"),
        ("biopsy", "Reported: 2031-01-09", "two dates"),
        ("biopsy", "An older one was reported on 2019-01-09.", UNSIGNED),
        ("scan001", "Surgical Pathology Report\nCarcinoma.", UNSIGNED),
        ("出院", "入院日期：2024年1月3日 出院日期：2024年1月20日", "2024-01-20"),
        ("discharge", "Discharged on 20 Jan 2024, follow-up 1 March 2024", "2024-01-20"),
        ("discharge", "Admitted on 2024-01-03.", UNSIGNED),
        ("MRI", "Verified by: A. Roe\n2024-01-05", "2024-01-05"),
        ("clinic", "Signed: A. Roe\nNext appointment 2024-03-01", "2024-01-03"),
        ("clinic", "Expected discharge date: 2024-01-20", "2024-01-03"),
        ("clinic", "She reported headaches, so MRI on 2024-01-20.", "2024-01-03"),
        ("clinic", "She reported one fall. MRI 2024-01-20.", "2024-01-03"),
    ],
)
def test_a_document_waits_until_it_was_signed(name, text, known):
    write(f"P1/2024-01-03 {name}.txt", text)
    result = Imported()
    assert [*(event["at"] for event in result.events), *result.reasons] == [known]
    if known == UNSIGNED:
        assert Imported("turnaround_days=10").events[0]["at"] == "2024-01-13"


@pytest.mark.parametrize("layout", ["own folder", "shared folder", "nifti"])
def test_each_sequence_follows_its_name(layout):
    if layout == "nifti":
        volume("P1/2024-01-10/cT2N0_t1_gd.nii"), volume("P1/2024-01-10/t2.nii")
    else:
        scan("P1", number=3, name="AX T1+C"), scan("P1", number=5, name="AX T2 carcinoma")
    if layout == "shared folder":
        scan("P1", day="20240601")
    write("sheet.csv", "patient,cT,Seen\nP1,T2,2024-02-01\n")
    result = Imported()
    (OUT / "questions.yaml").write_text(QUESTION)
    volumes = shown(result.scans[0])
    assert [bool(re.search("T1\\+C|gd", v.description + v.name)) for v in volumes] == [False, True]
    outcome = cli("show", *result.command[1:], "slices=1", "out=shown")
    assert outcome.code == 0, outcome.err
    assert re.search(r"T2:\n[^\n]+\.png.*\nT1 with contrast:\n[^\n]+\.png", outcome.out, re.S)
    if layout != "nifti":
        table = OUT / "events.csv"
        table.write_text(table.read_text().replace("5+3", "5"))
        outcome = cli("show", *result.command[1:], "out=shown")
        assert outcome.code == 2 and "has 2 names, and `series` picks 1" in outcome.err


def test_a_birthday_a_first_day_and_a_misfiled_letter_date_no_document():
    write("list.csv", "MRN,Date of birth,cT\n100234,02/05/1960,T1\n100235,,T2\nTotal,,2\n")
    write("100234_19600502.txt")
    write("100235_19710304.txt", "DOB: 04/03/1971. Relapse.")
    write("100234_20240103/six month review.txt")
    write("100234_20240103/MRI report.txt", "MRN: 100234. Her son has MRN 100235.")
    write("100234/2024-01-09 letter.txt", "MRN: 100235")
    write("100235/2024-01-06 total body PET.txt")
    result = Imported()
    assert result.placed == [("100234", "2024-01-03", "note"), ("100235", "2024-01-06", "note")]
    assert [path for path, reason in sorted(result.left.items()) if reason == "no date"] == [
        "100234_19600502.txt",
        "100234_20240103/six month review.txt",
        "100235_19710304.txt",
    ]
    assert "name different patients" in result.left["100234/2024-01-09 letter.txt"]


def test_a_lone_volume_in_a_folder_named_by_stage_gets_no_name():
    volume("T2/P1_2024-01-10.nii")
    assert [event["sequences"] for event in Imported().events] == [""]


def test_a_later_file_can_only_withdraw_a_date_that_a_folder_gave():
    write("P1/2024-01-03/letter.txt")
    write("P1/2024-01-03/2024-01-03 referral.txt")
    letter, referral = sorted(Imported().events, key=lambda event: "referral" in event["path"])
    write("P1/2024-01-03/2024-09-09 relapse.txt")
    result = Imported()
    assert result.events == [referral] and result.left[letter["path"]] == "two dates"


def test_an_encoding_is_named_and_passed_on():
    (DIR / "P1").mkdir(parents=True)
    (DIR / "P1/2024-01-03.txt").write_bytes("鼻咽肿物".encode("gb18030"))
    assert Imported().reasons == {"cannot be read"}
    assert "import with encoding=NAME" in rows("unplaced.csv")[0]["fix"]
    assert Imported("encoding=gb18030").command[-1] == "cohort.encoding=gb18030"


def test_volumes_and_their_masks():
    outline = (SCAN > 250).astype(np.uint8)  # not on the middle slice
    for name in ("t1.nii.gz", "t2.nii.gz", "t1ce.nii", "t2_seg.nii.gz", "adc.nii"):
        volume(f"VS-SEG-01/2024-01-10/{name}")
    volume("VS-SEG-01/2024-01-10/t2_reader1.nii.gz", outline)
    volume("VS-SEG-01/2024-01-10/lesion.nii.gz", outline * 0)
    volume("VS-SEG-01/2024-01-10/ct.nii")
    volume("VS-SEG-01/undated.nii")
    result = Imported()
    assert [(e["label"], [Path(p).name for p in e["path"].split("|")]) for e in result.events] == [
        ("MRI", ["t1.nii.gz", "t2.nii.gz", "t1ce.nii"]),
        ("CT", ["ct.nii"]),
    ]
    masks = {Path(path).name for path, why in result.left.items() if why.startswith("a mask")}
    assert masks == {"t2_seg.nii.gz", "t2_reader1.nii.gz", "lesion.nii.gz"}


def test_bids():
    for session in ("01/ses-a", "01/ses-b", "01/ses-c", "02/ses-20240505"):
        volume(f"sub-{session}/anat/sub-{session.replace('/', '_')}_T1w.nii.gz")
    volume("derivatives/x/sub-01/ses-a/anat/sub-01_ses-a_desc-brain_T1w.nii.gz")
    write("sub-01/ses-a/anat/sub-01_ses-a_T1w.json", "{}")
    sessions = "session_id\tacq_time\nses-a\t1920-01-10T09:00:00\nses-b\t1920-05-01\nses-c\tn/a\n"
    write("sub-01/sub-01_sessions.tsv", sessions)
    scans = "filename\tacq_time\nanat/sub-01_ses-b_T1w.nii.gz\t1920-05-02T10:00:00\n"
    write("sub-01/ses-b/sub-01_ses-b_scans.tsv", scans)
    write("participants.tsv", "participant_id\tage\nsub-01\t50\nsub-02\t60\n")
    result = Imported()
    assert [row[:2] for row in result.placed] == [
        ("sub-01", "1920-01-10"),
        ("sub-01", "1920-05-02"),
        ("sub-02", "2024-05-05"),
    ]
    assert result.left["sub-01/ses-c/anat/sub-01_ses-c_T1w.nii.gz"] == "no date"
    assert "cohort.patients=handover/participants.tsv" in result.command


def test_odd_files_are_named_and_harm_no_other(tmp_path):
    scan("a")
    scan("a/copy")
    scan("b", "P2")
    write("b/lost.dcm", "")
    scan("c", "P3")
    (tmp_path / "outside.txt").write_text("not theirs")
    (DIR / "c/P3 2024-01-03.txt").symlink_to(tmp_path / "outside.txt")
    (DIR / "loop").symlink_to(".")
    os.mkfifo(DIR / "pipe.txt")
    for name in (".DS_Store", "~$open.docx", "more.zip", "viewer.exe", "=cmd().bin"):
        write(name)
    result = Imported()
    assert [event["patient"] for event in result.events] == ["P1", "P3"]
    assert result.left["b/P2-20240110-1-0"] == "cannot be read"  # a slice may be lost
    assert result.left["c/P3 2024-01-03.txt"] == "a link that is not followed"
    assert "\n=" not in (OUT / "unplaced.csv").read_text()


def test_no_name_of_a_file_and_no_id_reaches_the_model():
    scan("MRN4711 Jane Roe/T4 tumour", "MRN4711", name="T2 carcinoma", PatientName="Roe^Jane")
    write(
        "MRN4711 Jane Roe/2024-01-03 biopsy; lymphoma.txt", "Tissue was taken.\nSigned 3 Jan 2024"
    )
    write("MRN4711 Jane Roe/2024-09-03 relapse.txt", "The tumour is back.")
    write("sheet.csv", "MRN,Name,cT,Seen\nMRN4711,Jane Roe,T2,2024-02-01\n")
    result = Imported()
    (OUT / "questions.yaml").write_text(QUESTION)
    outcome = cli("show", *result.command[1:], "out=shown")
    assert outcome.code == 0, outcome.err
    request = outcome.out[outcome.out.index("[2024-01-03]") :].casefold()
    assert "pathology\ntissue was taken." in request and "imaging: mri" in request
    for word in ("4711", "jane", "t4", "carcinoma", "lymphoma", "relapse", "is back"):
        assert word not in request


def test_no_later_file_changes_an_earlier_request():
    """The later files land anywhere, also in the earlier study's own folder."""
    scan("P1/scans", number=3)
    write("P1/2024-01-03 referral.txt")
    write("sheet.csv", "patient,cT,Seen\nP1,T2,2024-02-01\n")
    OUT.mkdir()
    (OUT / "questions.yaml").write_text(QUESTION)

    def request():
        outcome = cli("show", *Imported().command[1:], "slices=2", "out=shown")
        assert outcome.code == 0, outcome.err
        return outcome.out, [file.read_bytes() for file in sorted(Path("shown").glob("*.png"))]

    first, rng = request(), random.Random(0)
    assert "Referral" in first[0] and len(first[1]) == 2
    for month in range(3, 12):
        folder = rng.choice(["P1", "P1/scans", "P1/scans/more", "late/P1"])
        signed = f"Relapse. Reported on 2024-{month:02}-20."
        if month % 3 == 0:
            scan(folder, day=f"2024{month:02}15", number=rng.choice([2, 3]), values=(90, 9, 70, 7))
        elif month % 3 == 1:
            write(f"{folder}/2024-{month:02}-15 {rng.choice(['biopsy', 'MRI'])}.txt", signed)
        else:
            volume(f"{folder}/t2 2024-{month:02}-15.nii")
        assert request() == first
    assert len(rows("events.csv")) == 11


def test_pet_with_its_ct_and_volumes_in_two_files():
    scan("P1/a", number=2, name="CT lung", Modality="CT")
    scan("P1/a", number=3, name="CT soft tissue", Modality="CT")
    scan("P1/a", number=4, name="PET NAC", Modality="PT")
    scan("P1/a", number=5, name="PET AC", Modality="PT")
    for name in ("2024-03-03 t2", "undated"):
        nibabel.save(nibabel.AnalyzeImage(SCAN, np.eye(4)), DIR / f"P1/{name}.hdr")
    result = Imported()
    assert [(e["label"], e["path"], e["series"]) for e in result.events] == [
        ("PET/CT", "P1/a", "3+5"),
        ("MRI", "P1/2024-03-03 t2.hdr", ""),
    ]
    assert result.left["P1/undated.img"] == "no date"


def test_scans_join_a_fhir_export_by_record_number():
    scan("a", "88001")
    patient = (
        '{"resourceType": "Patient", "id": "x1", "identifier": [{"value": "88001", '
        '"type": {"coding": [{"code": "MR"}]}}]}'
    )
    write("fhir/Patient.ndjson", patient)
    assert cli("import", DIR, f"out={OUT}").code == 0
    assert [row["patient"] for row in rows("events.csv")] == [rows("patients.csv")[0]["patient"]]
    assert rows("events.csv")[0]["patient"] != "88001" and not rows("unplaced.csv")


def test_two_spreadsheets_that_fit_alike_are_left_to_the_user():
    scan("a")
    for name in ("old.csv", "new.csv"):
        write(name, "patient,cT\nP1,T1\n")
    result = Imported()
    assert "Any of new.csv, old.csv" in result.out and "cohort.patients" not in result.out
    assert Imported("patients=handover/new.csv").command[-1] == "cohort.patients=handover/new.csv"


def test_the_handover_is_only_read_and_the_tables_are_private():
    scan("a")

    def state():
        return {path: path.stat().st_mtime_ns for path in [DIR, *DIR.rglob("*")]}

    before = state()
    Imported()
    refused = cli("import", DIR, f"out={DIR}/tables")
    assert refused.code == 2 and "within the hand-over" in refused.err
    assert state() == before
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in [OUT, *OUT.iterdir()])


@pytest.mark.parametrize("name", ["events.csv", "unplaced.csv"])
@pytest.mark.parametrize(
    "edit",
    [lambda data: data + b"x,y\n", lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n")],
)
def test_a_table_is_replaced_only_as_it_was_written(name, edit):
    scan("a")
    Imported()
    scan("b", "P2")
    assert len(Imported().events) == 2
    (OUT / name).write_bytes(edit((OUT / name).read_bytes()))
    before = {path: path.read_bytes() for path in OUT.iterdir()}
    scan("c", "P3")
    outcome = cli("import", DIR, f"out={OUT}")
    assert outcome.code == 2 and f"{name} has been changed" in outcome.err
    assert {path: path.read_bytes() for path in OUT.iterdir()} == before


def test_real_exports_as_one_untidy_folder(shared):
    """The patients and dates are those that pydicom reads in the headers."""
    result = Imported(root=shared / "data/imaging")
    assert [(e["patient"], e["at"], e["label"]) for e in result.events] == [
        ("12343@hucheng", "2022-07-11", "MRI"),
        ("77654033", "1995-09-03", "CT"),
        ("77654033", "2001-01-01", "Radiograph"),
        ("98890234", "2001-01-01", "CT"),
        ("cd200917a", "2020-09-17", "MRI"),
        ("d2n_Philips_3T_R571", "2021-09-02", "MRI"),
        ("VS-SEG-001", "1994-09-04", "MRI"),
    ]
    assert result.left["nifti/brain1_label.nii.gz"] == "a mask or segmentation"
    by_folder = {path.split("/")[1]: why for path, why in result.left.items() if "/data/" in path}
    assert by_folder["siemens_sag_t1"] == "one id for several people"  # crlab has two birthdays
    assert by_folder["made_rle"] == "no date"  # 1 January 1970
    assert by_folder["ge_localizer"] == "a localizer"
    patients = dict.fromkeys(event["patient"] for event in result.events)
    sheet = "".join(f"{patient},T1,2030-01-01\n" for patient in patients)
    (OUT / "patients.csv").write_text(f"patient,cT,Seen\n{sheet}")
    (OUT / "questions.yaml").write_text(QUESTION)
    outcome = cli("run", *result.command[1:], "model=oracle", "slices=2", "arms=[full]", "out=run")
    assert outcome.code == 0, outcome.err
    assert summary("run")["arms"]["full"]["metrics"]["task_accuracy"]["k"] == len(patients)
