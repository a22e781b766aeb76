"""Writing what an import found, without losing what a person has typed since the last one."""

import codecs
import csv
import io
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from pathlib import Path

from carepath._util.written import Kind, OutFolder
from carepath.handover.rows import Event, Found

EVENTS, UNPLACED, PATIENTS = "events.csv", "unplaced.csv", "patients.csv"
_KIND = Kind("table of an import", "out=FOLDER")


def check_tables(out: Path) -> None:
    folder = OutFolder(out, _KIND, private=True)
    for name in (EVENTS, UNPLACED):
        folder.check(name)


def write_tables(found: Found, root: Path, out: Path) -> None:
    """All or none. A table that is no longer as it was written stops the import."""
    names = [each.name for each in fields(Event)]
    if not any(event.id for event in found.events):
        names.remove("id")
    events = (
        {name: getattr(event, name) for name in names} | {"path": "|".join(event.path)}
        for event in found.events
    )
    # The rarest reasons come first, or thousands of slices would bury one undated report.
    counts = Counter(row.reason for row in found.unplaced)
    rows = sorted(found.unplaced, key=lambda row: (not row.fix, counts[row.reason], row.reason))
    unplaced = (
        {"path": row.file.relative_to(root).as_posix(), "reason": row.reason, "fix": row.fix}
        for row in rows
    )
    tables = {EVENTS: _csv(names, events), UNPLACED: _csv(["path", "reason", "fix"], unplaced)}
    if found.patients:
        columns = dict.fromkeys(column for row in found.patients for column in row)
        tables[PATIENTS] = _csv(list(columns), found.patients)
    OutFolder(out, _KIND, private=True).write(tables, only=True)


def _csv(columns: Sequence[str], rows: Iterable[Mapping[str, str]]) -> bytes:
    """A spreadsheet needs a byte-order mark to read anything but ASCII."""
    stream = io.TextIOWrapper(io.BytesIO(), "utf-8", "backslashreplace", newline="")
    writer = csv.DictWriter(stream, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows({column: _as_text(cell) for column, cell in row.items()} for row in rows)
    data = stream.detach().getvalue()
    return data if data.isascii() else codecs.BOM_UTF8 + data


def _as_text(cell: str) -> str:
    """A space keeps a spreadsheet from running the cell as a formula. CarePath reads past it."""
    return " " + cell if cell.lstrip().startswith((*"=+-@＝＋－＠",)) else cell
