"""One import: every file of a hand-over ends in a row of `events.csv` or of `unplaced.csv`."""

import os
import shlex
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from pydantic import Field

from carepath._util.files import Encoding
from carepath._util.files.text import cohort_text
from carepath._util.settings import Settings, UserPath
from carepath._util.wording import count, some
from carepath.cohort.paths import lies_within
from carepath.errors import InputError
from carepath.handover.bids import Acquired, is_bids_table
from carepath.handover.fhir import read_fhir
from carepath.handover.named import Placer
from carepath.handover.names import Names
from carepath.handover.owners import find_owners
from carepath.handover.roster import Roster, folded, key_of, runs_in
from carepath.handover.rows import Found, Unplaced
from carepath.handover.spreadsheet import Spreadsheet, find_spreadsheet, read_spreadsheet
from carepath.handover.studies import place_studies
from carepath.handover.tables import EVENTS, UNPLACED, check_tables, write_tables
from carepath.handover.walk import Files, sort_files
from imaging import ImagingError
from imaging.files import data_file, natural_key

_MOST_IN_A_CELL = 32_767  # in Excel


class Import(Settings):
    out: UserPath
    """The folder that gets the tables, outside the hand-over."""
    dates: Literal["day_first", "month_first"] | None = None
    """How to read a date such as 03-04-2024 in a path or a report."""
    turnaround_days: int | None = Field(default=None, ge=0, le=3650)
    """The most days that a result takes. Without it, one with no date of release is left out."""
    patients: UserPath | None = None
    """The spreadsheet with a row for each patient, if it is not found."""
    encoding: Encoding | None = None
    """The encoding of text files that are not Unicode."""


def import_handover(folder: Path, settings: Import) -> list[str]:
    """Write the tables. Returns the lines for the terminal."""
    root = Path(os.path.abspath(folder.expanduser()))  # noqa: PTH100, which would follow links
    if not root.is_dir():
        raise InputError(f"{folder} is not a folder. Name the folder that holds the hand-over.")
    if lies_within(settings.out, [root]):
        raise InputError(
            f"out={settings.out} lies within the hand-over, which is only read. Choose a folder "
            "outside it."
        )
    if settings.patients and not settings.patients.is_file():
        raise InputError(f"patients={settings.patients} is not a file. Check the path.")
    check_tables(settings.out)  # before the hand-over is read, which may take minutes
    with cohort_text(settings.encoding):
        found, sheet = _read(root, settings)
    if not (found.events or found.unplaced):
        raise InputError(f"{folder} holds no files. Check the path.")
    write_tables(found, root, settings.out)
    return [*_outcome(found, settings.out), *found.notes, *_next(root, found, sheet, settings)]


def _read(root: Path, settings: Import) -> tuple[Found, Spreadsheet | None]:
    found = Found()
    files = sort_files(root, found, settings.encoding)
    _read_records(files, found, settings.turnaround_days)
    acquired = Acquired(filter(is_bids_table, files.tables), found)
    sheet = _spreadsheet(root, files, found, settings.patients)
    day_first = None if settings.dates is None else settings.dates == "day_first"
    names = Names(root, Roster(), day_first)
    listed = sheet.patients if sheet else {p["patient"]: [p.get("mrn", "")] for p in found.patients}
    for patient, others in listed.items():
        for name in (patient, *others):
            names.roster.add(patient, name)
    names.born.update(sheet.born if sheet else {})
    owners = find_owners(dict.fromkeys((f.parent, h) for f, h in files.dicom.items()), names)
    names.meet(map(names.of_file, files.volumes))
    if not names.roster:
        names.meet(map(names.of_file, files.documents))
    names.survey([*files.volumes, *files.documents])

    recorded = len(found.events)
    place_studies(files, owners, names, found, settings.encoding)
    placer = Placer(names, acquired, found, settings.encoding)
    placer.place_volumes(files.volumes)
    placer.place_documents(files.documents, settings.turnaround_days)
    found.events[recorded:] = sorted(found.events[recorded:], key=lambda event: event.at)
    found.events.sort(key=lambda event: natural_key(event.patient))
    found.unplaced += _of_no_kind(files, found)
    found.notes += _on_patients(found, sheet, names)
    return found, sheet


def _read_records(files: Files, found: Found, turnaround: int | None) -> None:
    stems = {(file.parent, file.name.partition(".")[0]) for file in files.volumes}
    records = []
    for file in files.records:
        if (file.parent, file.name.partition(".")[0]) in stems:
            found.unplaced.append(Unplaced(file, "the description of a volume", ""))
        else:
            records.append(file)
    fhir = read_fhir(records, turnaround)
    found.events += fhir.events
    found.unplaced += fhir.unplaced
    found.patients += fhir.patients
    found.notes += fhir.notes


def _spreadsheet(root: Path, files: Files, found: Found, named: Path | None) -> Spreadsheet | None:
    tables = [file for file in files.tables if not is_bids_table(file)]
    ids = {key_of(header.patient) for header in set(files.dicom.values())} - {()}
    if named or found.patients:
        sheet = read_spreadsheet(named, ids, ()) if named else None
        fix = "Only one spreadsheet of patients is read."
        others = (file for file in tables if not (named and file.samefile(named)))
        found.unplaced += [Unplaced(file, "a table that is not read", fix) for file in others]
    else:
        paths = {*files.volumes, *files.documents, *(file.parent for file in files.dicom)}
        parts = {part for path in paths for part in path.relative_to(root).parts}
        words = {key_of(" ".join(key)) for part in parts for *_, key in runs_in(folded(part))}
        sheet = find_spreadsheet(tables, ids, words, found)
    own = (file for file in tables if sheet and file.samefile(sheet.file))
    found.unplaced += [Unplaced(file, "the spreadsheet of patients", "") for file in own]
    return sheet


def _of_no_kind(files: Files, found: Found) -> Iterator[Unplaced]:
    """The voxels of a header file share its fate."""
    left = {row.file: row for row in found.unplaced} if files.halves else {}
    headers = {}
    for file in files.volumes:
        try:
            headers[data_file(file)] = file
        except ImagingError:
            continue
    for file in files.halves:
        if file not in headers:
            yield Unplaced(file, "a file of no known kind", "If it is a report, save it as text.")
        elif row := left.get(headers[file]):
            yield Unplaced(file, row.reason, row.fix)


def _on_patients(found: Found, sheet: Spreadsheet | None, names: Names) -> Iterator[str]:
    if names.respelt:
        pairs = (f"{names.respelt[p]} as {p}" for p in sorted(names.respelt, key=natural_key))
        yield f"Ids that differ only in leading zeros were joined: {some(pairs, 3)}."
    placed = dict.fromkeys(event.patient for event in found.events)
    if sheet and (absent := [patient for patient in placed if patient not in sheet.patients]):
        yield f"{sheet.file.name} has no row for {some(absent, 5)}."
    if sheet and (empty := [patient for patient in sheet.patients if patient not in placed]):
        yield f"Nothing was placed for {some(empty, 5)} of {sheet.file.name}."
    if long := sum(len("|".join(event.path)) > _MOST_IN_A_CELL for event in found.events):
        yield (
            f"In {count(long, 'row')}, `path` lists more files than a spreadsheet's cell holds, "
            f"since studies share a folder. Edit {EVENTS} with a text editor."
        )


def _outcome(found: Found, out: Path) -> Iterator[str]:
    scans = sum(event.kind == "imaging" and bool(event.path) for event in found.events)
    patients = count(len({event.patient for event in found.events}), "patient")
    rows = f"{count(len(found.events), 'row')} for {patients}"
    yield f"{_typed(out / EVENTS)} has {rows}, {scans:,} of them with scans."
    if found.unplaced:
        yield f"{_typed(out / UNPLACED)} names {count(len(found.unplaced), 'other file')}:"
        reasons = Counter(row.reason for row in found.unplaced)
        for reason in sorted(reasons, key=lambda reason: (-reasons[reason], reason)):
            yield f"{reasons[reason]:7,}  {reason}"


def _next(root: Path, found: Found, sheet: Spreadsheet | None, settings: Import) -> Iterator[str]:
    if not found.events:
        yield f"Nothing could be placed. Follow the column `fix` of {UNPLACED}, and import again."
        return
    keys = {"path": _typed(settings.out), "image_root": _typed(root)}
    if sheet:
        keys["patients"] = _typed(sheet.file)
        keys["columns.patient"] = "" if sheet.has_usual_heading else sheet.heading
    keys |= {"dates": settings.dates or "", "encoding": settings.encoding or ""}
    words = [f"cohort.{key}={value}" for key, value in keys.items() if value]
    if not (sheet or found.patients or any(settings.out.glob("patients.*"))):
        yield f"Put a row for each patient in {_typed(settings.out / 'patients.csv')}."
    yield f"Write the questions in {_typed(settings.out / 'questions.yaml')}. Then run:"
    yield f"  {shlex.join(['carepath', 'check', 'cohort=tables', *words])}"


def _typed(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
