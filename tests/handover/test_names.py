"""Patients and dates in paths. Each expected value is what a person would read, or a refusal."""

from pathlib import Path

import pytest

from carepath.handover.names import Names
from carepath.handover.roster import Roster
from carepath.handover.rows import Doubt

ROOT = Path("/handover")
AMBIGUOUS = "a date that is day-first or month-first"


def names_of(*patients, day_first=None):
    names = Names(ROOT, Roster(), day_first)
    for patient in patients:
        names.roster.add(patient, patient)
    return names


def outcome(read):
    try:
        return str(read())
    except Doubt as doubt:
        return doubt.reason


def day_of(names, path):
    return outcome(lambda: names.day(names.of_file(ROOT / path), "P01"))


@pytest.mark.parametrize(
    "name",
    [
        *("2024-01-13", "2024_01_13", "2024.1.13", "20240113", "MRI20240113", "20240113T0930"),
        *("20240113093015", "20240113_093015", "2024-01-13T09-30-15", "2024年1月13日"),
        *(
            "２０２４年０１月１３号",
            "13 Jan 2024",
            "13JAN2024",
            "13th January 2024",
            "Jan 13, 2024",
        ),
        *("2024-Jan-13", "13-01-2024", "01.13.2024", "13012024", "2024/01/13/note"),
        *("2024-01/note 2024-01-13", "2024/2024-01-13/note_20240113", "note 2024-01-13 (2)"),
        *("dob 1960-05-02/2024-01-13", "2024-01-13_v2", "病理2024-01-13报告"),
    ],
)
def test_the_usual_spellings_of_a_date(name):
    assert day_of(names_of("P01"), f"P01/{name}.txt") == "2024-01-13"


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("P01/note.txt", "no date"),
        ("P01/B20240112.pdf", "no date"),  # a specimen's number
        ("export 2024-06-01/P01/note.txt", "no date"),
        ("export 2024-06-01/P01/2024-01-13.txt", "2024-01-13"),
        ("2024-01-13/P01/note.txt", "2024-01-13"),
        ("P01/03-04-2024.txt", AMBIGUOUS),
        ("P01/03/04/2024/note.txt", AMBIGUOUS),
        ("P01/03042024.txt", AMBIGUOUS),
        ("P01/04-04-2024.txt", "2024-04-04"),
        ("P01/2024-04-03/03-04-2024.txt", "2024-04-03"),
        ("P01/2024-04/03-04-2024.txt", AMBIGUOUS),
        ("P01/2024-03.txt", "an unclear date"),
        ("P01/March 2024.txt", "an unclear date"),
        ("P01/2024年3月.txt", "an unclear date"),
        ("P01/13-01-24.txt", "an unclear date"),
        ("P01/2024-02-30.txt", "an unclear date"),
        ("P01/2024-01-13/later 3-Jun-24.txt", "an unclear date"),
        ("P01/2024-01-13/report 2024-01-20.txt", "two dates"),
        ("P01/2024-01-13/follow-up 2024-06.txt", "two dates"),
        ("P01/2024-01-13/follow-up 2025.txt", "two dates"),
        ("P01/2024-01-13_2024-02-20.txt", "two dates"),
        ("P01/20240113-20240220.txt", "two dates"),
        ("P01_12_2024-01-13.txt", "2024-01-13"),
        ("20231105/note.txt", "no date"),  # that is a patient's id
        ("20231105/2024-01-13.txt", "2024-01-13"),
    ],
)
def test_a_date_is_never_guessed(path, expected):
    assert day_of(names_of("P01", "20231105"), path) == expected


@pytest.mark.parametrize(
    ("day_first", "name", "expected"),
    [
        (True, "03-04-2024", "2024-04-03"),
        (False, "03-04-2024", "2024-03-04"),
        (False, "13-04-2024", "an unclear date"),
    ],
)
def test_the_order_of_day_and_month_is_the_users(day_first, name, expected):
    names = names_of("P01", day_first=day_first)
    assert day_of(names, f"P01/{name}.txt") == expected


@pytest.mark.parametrize(
    ("patients", "path", "expected"),
    [
        ("P001 P002", "reports/p-002 referral.txt", "P002"),
        ("P001 P002", "P2/note.txt", "P002"),
        ("P001 P002", "病理报告P002.pdf", "P002"),
        ("P1 P10", "P10_note.txt", "P10"),
        ("P1 P1-2", "P1-2_note.txt", "P1-2"),
        ("P1 P1-2024", "P1_2024-01-03.txt", "P1"),
        ("P001", "P001a/note.txt", "no patient"),
        ("P001", "XP001/note.txt", "an unknown patient"),
        ("P001 P002", "P001/P002_note.txt", "several patients"),
        ("P001 P002", "P099/copy of P001.txt", "several patients"),
        ("P007 P07", "P7/note.txt", "several patients"),
        ("007 7", "7/note.txt", "7"),
        ("007 7", "007/note.txt", "007"),
        ("001 002", "Patient 2/note.txt", "002"),
        ("001 002", "sub-002/note.txt", "002"),
        ("sub-01 sub-02", "reports/02_2024-01-03.txt", "sub-02"),
        ("001 002", "002/01_referral.txt", "002"),
        ("001 002", "002/visit 1/report_1.txt", "002"),
        ("001 002", "reports/01_referral.txt", "no patient"),
        ("001 002", "reports/report_2.txt", "no patient"),
        ("001 002", "reports/IMG_001.pdf", "no patient"),
        ("001 002", "reports/biopsy_002_2024-01-03.txt", "002"),
        ("001 002", "999/report_001.txt", "several patients"),
        ("001 002", "NPC17/report_001.txt", "several patients"),
        ("1 2 3", "notes/2024-01-03.txt", "no patient"),
        ("1 2 3", "3/T2/T1 2024-01-02.txt", "3"),
        ("2023 2024", "2024/note 2024-01-03.txt", "no patient"),
    ],
)
def test_a_patient_is_never_guessed(patients, path, expected):
    names = names_of(*patients.split())
    assert outcome(lambda: names.patient(names.of_file(ROOT / path))) == expected


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("data/NPC-012/visit2/t1.nii.gz", "NPC-012"),
        ("batch1/017/2024-01-03/T2.nii", "017"),
        ("report_P003_2024-01-03.txt", "P003"),
        ("Patient 4/mri.nii", "Patient 4"),
        ("sub-ab1/ses-01/anat/sub-ab1_ses-01_T1w.nii.gz", "sub-ab1"),
        ("nifti/T1_2024-01-03.nii", None),
        ("scans/cT3N1M0/image_0001.nii", None),
        ("P001/P002.nii", None),
    ],
)
def test_ids_are_found_where_no_header_and_no_spreadsheet_has_any(path, expected):
    assert names_of().of_file(ROOT / path).stranger() == expected
