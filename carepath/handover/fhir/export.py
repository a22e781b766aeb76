"""Bundles and bulk NDJSON, regrouped on disk so that one patient is in memory at a time."""

import gzip
import json
import re
import sqlite3
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from carepath._util.files.text import read_lines, read_text
from carepath.errors import InputError
from carepath.handover.fhir.resource import Resource, first, items

_TAIL = re.compile(r"([A-Z][A-Za-z]+(?:/[^/?]+|\?.+))(?:/_history/[^/]+)?$")
_MARKS = "birthDate", "identifier.value", "name.family name.given name.text"
_WHOLE = "Nothing was imported, since what is lost may be what dates a result or a note."


def is_fhir(file: Path) -> bool:
    """Told by its start, so that a damaged export is not passed over as some other JSON."""
    try:
        with gzip.open(file) if file.suffix.lower() == ".gz" else file.open("rb") as stream:
            return b'"resourceType"' in stream.read(2**20).replace(b"\0", b"")
    except (OSError, EOFError, zlib.error):
        return ".ndjson" in file.name.lower()


def resources_in(file: Path) -> Iterator[Resource]:
    try:
        if file.name.lower().removesuffix(".gz").endswith(".json"):
            yield from _unbundled(_parsed(read_text(file), file, 0), file)
            return
        for number, line in read_lines(file):
            if line.strip():
                yield from _unbundled(_parsed(line, file, number), file)
    except InputError as error:
        raise InputError(f"{error} {_WHOLE}") from error


def _parsed(text: str, file: Path, line: int) -> Any:
    try:
        data = json.loads(text, parse_float=str, parse_int=str, strict=False)
        if re.search(r"\\u[dD]", text):  # a text that was cut short may end in half a character
            return json.loads(json.dumps(data, ensure_ascii=False).encode(errors="replace"))
        return data
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{file}, line {line or getattr(error, 'lineno', 1)}: not valid JSON. Export the file "
            "again, or name it .ndjson if each line is a resource."
        ) from error


def _unbundled(data: Any, file: Path, url: str = "") -> Iterator[Resource]:
    if isinstance(data, list):
        for each in data:
            yield from _unbundled(each, file)
    elif first(data, "resourceType") == "Bundle":
        for entry in items(data, "entry"):
            for inner in items(entry, "resource"):
                yield from _unbundled(inner, file, first(entry, "fullUrl"))
    elif first(data, "resourceType"):
        yield Resource(data, file, url)


def _targets(reference: Any, kind: str) -> list[str]:
    """The names that a reference may mean, the most exact first."""
    if text := unquote(first(reference, "reference")):
        tail = _TAIL.search(text)
        return [text, tail[1]] if tail else [text, f"{kind}/{text}"]
    system, value = first(reference, "identifier.system"), first(reference, "identifier.value")
    return [f"{kind}?identifier={f'{system}|' * bool(system)}{value}"] if value else []


class Export:
    """SQLite's unnamed database is a private file, which is gone however the import ends."""

    def __init__(self) -> None:
        self.types: Counter[str] = Counter()
        self._patients: dict[str, tuple[Path, list[set[str]]]] = {}
        self._ids: defaultdict[str, set[str]] = defaultdict(set)
        self._db = sqlite3.connect("")
        self._db.executescript(
            "CREATE TABLE resources (subject, type, file, url, body);"
            "CREATE TABLE shared (name, resource);"
        )

    def close(self) -> None:
        self._db.close()

    def add(self, resource: Resource) -> None:
        self.types[resource.type] += 1
        subject = self._subject(resource)
        row = json.dumps(subject), resource.type, json.dumps(str(resource.file)), resource.url
        added = self._db.execute(
            "INSERT INTO resources VALUES (?, ?, ?, ?, ?)", (*row, json.dumps(resource.data))
        )
        if not subject:
            names = [(name, added.lastrowid) for name in resource.names()]
            self._db.executemany("INSERT INTO shared VALUES (?, ?)", names)

    def _subject(self, resource: Resource) -> list[str]:
        if resource.type == "Patient":
            # A contained patient's id holds only within its container.
            own = "" if resource.container else resource.id
            if not (patient := own or first(resource.data, "identifier.value")):
                return []
            self._check_same(patient, resource)
            for name in {f"Patient/{patient}", *(() if resource.container else resource.names())}:
                self._ids[name].add(patient)
            return [f"Patient/{patient}"]
        for reference in items(resource.data, "subject patient"):
            if not first(reference, "reference").startswith("#"):
                return _targets(reference, "Patient")
            for inner in _contained(resource, reference):
                if inner.type == "Patient" and (value := first(inner.data, "identifier.value")):
                    self.add(inner)
                    return [f"Patient/{value}"]
        return []

    def _check_same(self, patient: str, resource: Resource) -> None:
        marks = [set(map(str, items(resource.data, paths))) for paths in _MARKS]
        file, known = self._patients.setdefault(patient, (resource.file, marks))
        for mine, theirs in zip(marks, known, strict=True):
            if mine and theirs and mine.isdisjoint(theirs):
                raise InputError(
                    f"{file} and {resource.file} give the id Patient/{patient} to two "
                    "people, whose records would be mixed. Import each source on its own."
                )

    def records(self) -> Iterator["Record"]:
        """By patient id. What belongs to no one patient is in no record."""
        self._db.executescript(
            "CREATE INDEX by_subject ON resources (subject); CREATE INDEX by_name ON shared (name);"
        )
        subjects = defaultdict(list)
        for (subject,) in self._db.execute("SELECT DISTINCT subject FROM resources"):
            ids = next((self._ids[n] for n in json.loads(subject) if n in self._ids), set())
            if len(ids) == 1:
                subjects[min(ids)].append(subject)
        for patient in sorted(subjects):
            rows = (self._read("subject = ?", subject) for subject in subjects[patient])
            yield Record(patient, (resource for found in rows for resource in found), self)

    def __len__(self) -> int:
        return len(self._patients)

    def shared(self, name: str) -> list[Resource]:
        """Medications, attachments, practitioners and all else that names no patient."""
        return self._read("rowid IN (SELECT resource FROM shared WHERE name = ?)", name)

    def _read(self, where: str, value: str) -> list[Resource]:
        rows = self._db.execute(f"SELECT body, file, url FROM resources WHERE {where}", (value,))
        return [Resource(json.loads(body), Path(json.loads(at)), url) for body, at, url in rows]


class Record:
    """One patient's resources. A reference never leads into another patient's."""

    def __init__(self, patient: str, resources: Iterable[Resource], export: Export) -> None:
        self.patient, self._export = patient, export
        self.resources = list(resources)
        self._named = defaultdict(list)
        for resource in self.resources:
            for name in resource.names():
                self._named[name].append(resource)

    def follow(self, resource: Resource, paths: str, kind: str) -> list[Resource]:
        """What the references at `paths` lead to, in every version that the export holds."""
        references = items(resource.data, paths)
        return [found for each in references for found in self.resolve(resource, each, kind)]

    def resolve(self, resource: Resource, reference: Any, kind: str) -> list[Resource]:
        if first(reference, "reference").startswith("#"):
            return [inner for inner in _contained(resource, reference) if inner.type == kind]
        for name in _targets(reference, kind):
            if found := [each for each in self._named.get(name, ()) if each.type == kind]:
                return found
            if found := [each for each in self._export.shared(name) if each.type == kind]:
                # Bundles that were made apart may each have a Medication/1.
                return [each for each in found if each.file == resource.file] or found
        return []


def _contained(resource: Resource, reference: Any) -> list[Resource]:
    outer, name = resource.container or resource, first(reference, "reference")[1:]
    inner = (each for each in items(outer.data, "contained") if first(each, "id") == name)
    return [Resource(each, outer.file, container=outer) for each in inner]
