"""A patient's rows of the events table as a timeline, with the text of the documents they name."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from carepath._util.files.documents import SUFFIXES, read_document
from carepath.cohort.paths import lies_within
from carepath.cohort.source import Findings
from carepath.cohort.tables.columns import own_cells, prefixed
from carepath.cohort.tables.golds import parted
from carepath.cohort.tables.sheets import Row
from carepath.errors import InputError

_ORDER = "ordered_by_"


@dataclass(frozen=True)
class Files:
    """Paths start at `start`, and may lead only into it or into `roots`."""

    start: Path
    roots: tuple[Path, ...]
    encoding: str | None

    def names(self, cell: str) -> list[str]:
        """A file's own name may hold a semicolon."""
        names = parted(cell, "|;\n")
        whole = len(names) > 1 and os.path.lexists(self.start / cell)
        return [cell] if whole else names

    def text(self, name: str) -> str:
        if not _is_document(name):
            raise InputError(f"{name} stands beside a document. Give each a row of its own.")
        path = self.start / name.replace("\\", "/")
        if "\0" in name or not lies_within(path, [self.start, *self.roots]):
            raise InputError(
                f"{name} leaves the cohort folder. Move the file in, or set cohort.image_root."
            )
        if not os.path.lexists(path):
            raise InputError(
                f"{name} is missing from {self.start}. Correct it, or set cohort.image_root."
            )
        return read_document(path, self.encoding)


def timeline(rows: Sequence[Row], files: Files, findings: Findings) -> list[dict[str, Any]]:
    entries = []
    seen: Counter[str] = Counter()
    for row in rows:
        entry = own_cells(row)
        entry |= {key: files.names(entry[key]) for key in ("path", "mask") if key in entry}
        if "sequences" in entry:
            entry["sequences"] = parted(entry["sequences"], "|;\n")
        if any(map(_is_document, entry.get("path", ()))):
            try:
                texts = [entry.get("text"), *map(files.text, entry.pop("path"))]
                entry["text"] = "\n\n".join(filter(None, texts))
            except InputError as error:
                findings.faults.append(f"{row.origin}, column `path`: {error}")
        kind = entry.setdefault("kind", "imaging" if "path" in entry else "note").lower()
        seen[kind] += 1
        entry.setdefault("id", f"{kind}-{seen[kind]}")
        if order := {key: entry.pop(_ORDER + key) for key in prefixed(entry, _ORDER)}:
            entry["ordered_by"] = order
        entries.append(entry)
    return entries


def _is_document(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)
