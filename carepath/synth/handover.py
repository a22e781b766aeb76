"""Synthetic patients as a hospital would hand them over, with the faults that such folders have."""

import io
from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice

import openpyxl

from carepath._util.written import OutFolder
from carepath.synth.cases import Person, dealt, draw_disease, draw_person
from carepath.synth.findings import Course
from carepath.synth.gold import Staging, stage_patient
from carepath.synth.mri.export import write_dicom
from carepath.synth.mri.head import generator
from carepath.synth.mri.scanner import Scanner
from carepath.synth.mri.study import Station, Study
from carepath.synth.office import as_docx, as_pdf
from carepath.synth.recipe import Contrast, Recipe
from carepath.synth.rules import load_rules
from carepath.synth.tasks import N_CATEGORIES, T_CATEGORIES
from carepath.synth.timeline import CUTOFFS, EXAM_DAYS, Record, distant_staging, write_record
from carepath.synth.wording import Writer

_HEADINGS = ("Patient ID", "Age", "Sex", "cT", "cN", "MDT date", "Treatment")
_PLANS = {"radiotherapy": "RT", "concurrent": "CCRT", "induction": "IC+CCRT", "systemic": "PCT"}
_SERIES: dict[Contrast, tuple[int, str]] = {"t2": (3, "AX T2"), "t1c": (5, "AX T1+C")}
# For each subject of the record, the name and format of its file.
_FILES = {
    "referral": "referral.docx",
    "ebv": "lab EBV.txt",
    "stains": "pathology.pdf",
    "baseline-neck": "MRI neck.txt",
    "distant": "imaging.txt",
}


def write_handover(recipe: Recipe, folder: OutFolder) -> Iterator[str]:
    """Yields each patient's id once their files are whole."""
    book = openpyxl.Workbook()
    sheet = book.worksheets[0]
    sheet.append(["Synthetic patients with nasopharyngeal carcinoma"])
    sheet.append(_HEADINGS)
    people = (
        replace(draw_person(n, recipe), language="en", corrected=frozenset()) for n in count()
    )
    ill = islice((person for person in people if person.has_carcinoma), recipe.patients)
    for number, person in enumerate(ill, 1):
        record, staging = _write_patient(number, person, recipe, folder)
        meeting, plan = record.date(CUTOFFS["staging"]), _PLANS.get(staging.plan.then)
        # The id is a number, as Excel leaves 001, and one treatment was never filled in.
        row = [number, person.age, person.sex, staging.t, staging.n, meeting]
        sheet.append([*row, None if number == 8 else plan])
        yield f"{number:03}"
    book.save(data := io.BytesIO())
    folder.write({"patients.xlsx": data.getvalue()})


def _write_patient(
    number: int, person: Person, recipe: Recipe, folder: OutFolder
) -> tuple[Record, Staging]:
    t, n = dealt(T_CATEGORIES, number - 1, recipe.seed, "t"), dealt(N_CATEGORIES, number, "n")
    disease = draw_disease(person.key, person, t=t, n=n)
    disease = replace(disease, course=Course(disease.course.baseline))
    study = Study(person, disease, recipe)
    exam = study.exams()["baseline"]
    course = Course(exam.findings)
    staging = stage_patient(person, course, load_rules(recipe.rules))
    record = Record(person, Writer(person.key, "en", recipe.wording))
    write_record(record, disease, course, None, {})
    distant_staging(record)

    _write_scans(number, record, study, exam.nasopharynx, folder)
    (folder.path / f"reports/{number:03}").mkdir(parents=True, exist_ok=True)
    for name, text in _reports(number, record, staging).items():
        write = {"docx": as_docx, "pdf": as_pdf}.get(name.rpartition(".")[2], str.encode)
        folder.write({f"reports/{number:03}/{name}": write(text)})
    return record, staging


def _write_scans(
    number: int, record: Record, study: Study, station: Station, folder: OutFolder
) -> None:
    scanner = Scanner(study.head, station.grid, station.labels())
    series = [(sequence, *_SERIES[sequence], number) for sequence in _SERIES]
    if number == 2:
        series.append(("t1c", 99, "Screen save: tumour board", number))
    if number == 6:
        series.append(("t2", 7, "AX T2", number + 1))  # another patient's
    (scans := folder.path / f"dicom/{number:03}").mkdir(parents=True, exist_ok=True)
    for sequence, place, description, patient in series:
        image = scanner.scan(sequence, generator(record.person.key, sequence))
        day = f"{record.date(EXAM_DAYS['baseline']):%Y%m%d}"
        header = {"StudyDate": day, "SeriesNumber": place, "SeriesDescription": description}
        target = scans / f"SE{place}"
        write_dicom(target, image, station.grid, patient=f"{patient:03}", exam=day, header=header)
    folder.add(sorted(scans.rglob("*.dcm")))


def _reports(number: int, record: Record, staging: Staging) -> dict[str, str]:
    reports = {}
    for subject, name in _FILES.items():
        entry = next(each for each in record.entries if each["id"] in record.ids(subject))
        day = entry.get("available_at", entry["at"])
        reports[f"{day} {name}"] = entry["text"]
        if subject == "stains":  # filed under the day of the biopsy
            text = reports.pop(f"{day} {name}")
            reports[f"{entry['at']} {name}"] = f"{text}\nReported: {day}"
    if number % 6 == 1:
        stage = f"c{staging.t}{staging.n}{staging.m}"
        reports[f"{record.date(9)} MRI.txt"] = f"Nasopharyngeal mass. Impression: {stage}."
    if number == 3:
        reports[f"{record.date(3)} clinic.txt"] = (
            f"Seen on {record.date(200)}. The mass has gone, and the patient is back at work."
        )
    if number == 4:
        reports[f"03-04-{record.date(0).year} dental.txt"] = "No tooth needs to come out."
    if number == 5:
        reports["audiogram.txt"] = "Hearing was tested in both ears."
    return reports
