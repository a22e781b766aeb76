"""Every file of a hand-over, sorted by the reader that it goes to."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from carepath._util.files.documents import SUFFIXES
from carepath._util.progress import progress
from carepath.cohort.paths import lies_within
from carepath.handover.headers import Header, read_header
from carepath.handover.rows import Found, Unplaced
from imaging import ImagingError
from imaging.files import is_litter, natural_key
from imaging.kinds import head_of, kind_of, misnamed
from imaging.records import Encoding

_RECORDS = (".json", ".ndjson", ".jsonl", ".json.gz", ".ndjson.gz", ".jsonl.gz")
_TABLES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls")
_ARCHIVES = (".zip", ".tar", ".tgz", ".tar.gz", ".7z", ".rar")
_OTHER_DOCUMENTS = (".doc", ".rtf", ".odt", ".wps", ".html", ".htm")


@dataclass
class Files:
    dicom: dict[Path, Header] = field(default_factory=dict)
    volumes: list[Path] = field(default_factory=list)
    documents: list[Path] = field(default_factory=list)
    tables: list[Path] = field(default_factory=list)
    records: list[Path] = field(default_factory=list)
    """JSON, which may be FHIR."""
    halves: list[Path] = field(default_factory=list)
    """Files of no known kind. Some hold the voxels of a header beside them."""
    strays: list[Path] = field(default_factory=list)
    """Links that are not followed. A row cannot name a folder that holds one."""


def sort_files(root: Path, found: Found, encoding: str | None) -> Files:
    files = Files()
    paths = list(_walk(root, root, files, found))
    shared: dict[Header, Header] = {}  # a series has one header for all its files
    with progress("files", len(paths)) as advance:
        for file in paths:
            try:
                kind = kind_of(head_of(file), file)
                if kind in ("dicom", "dicom.gz") and file.name.upper() != "DICOMDIR":
                    header = read_header(file, Encoding(encoding))
                    files.dicom[file] = shared.setdefault(header, header)
                elif kind in ("nifti", "analyze", "nrrd", "metaimage"):
                    files.volumes.append(file)
                elif left := _sort(file, kind, files):
                    found.unplaced.append(Unplaced(file, *left))
            except ImagingError as error:
                found.unplaced.append(Unplaced.damaged(file, error))
            advance()
    return files


def _sort(file: Path, kind: str, files: Files) -> tuple[str, str] | None:
    """The reason and the fix, if no reader takes the file."""
    name = file.name.lower()
    if name == "dicomdir":
        return "an index of DICOM files", ""
    if kind == "picture":
        return "a picture", (
            "It may be a screenshot, a mask or a page. If it is a scan or a slide with nothing "
            "written on it, add a row for it to events.csv."
        )
    if fault := misnamed(file):
        raise fault
    if name.endswith(_ARCHIVES):
        return "an archive", "Unpack it, and import again."
    if name.endswith(_OTHER_DOCUMENTS):
        return "a document in another format", "Save it as .docx, .pdf or .txt, and import again."
    readers = ((SUFFIXES, files.documents), (_TABLES, files.tables), (_RECORDS, files.records))
    next((taken for ends, taken in readers if name.endswith(ends)), files.halves).append(file)
    return None


def _walk(folder: Path, root: Path, files: Files, found: Found) -> Iterator[Path]:
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: natural_key(entry.name))
    except OSError as error:
        fix = f"{error.strerror}. Get access to it, and import again."
        found.unplaced.append(Unplaced(folder, "a folder that cannot be read", fix))
        files.strays.append(folder)
        return
    for entry in entries:
        path = folder / entry.name
        if is_litter(entry.name) or entry.name.startswith("~$"):
            found.unplaced.append(Unplaced(path, "a hidden or system file", ""))
        elif entry.is_dir(follow_symlinks=False):
            yield from _walk(path, root, files, found)
        elif entry.is_file(follow_symlinks=False) or (path.is_file() and lies_within(path, [root])):
            yield path
        else:
            fix = "A cohort reads only files within its folder. Copy them in, and import again."
            found.unplaced.append(Unplaced(path, "a link that is not followed", fix))
            files.strays.append(path)
