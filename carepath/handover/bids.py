"""The dates that a BIDS folder keeps in `scans.tsv` and `sessions.tsv`."""

import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from pathlib import Path

from carepath.cohort.source import Findings
from carepath.cohort.tables.sheets import read_table
from carepath.errors import InputError
from carepath.handover.rows import Found, Unplaced

_TABLE = re.compile(r"sub-[A-Za-z0-9]+(_ses-[A-Za-z0-9]+)?_(scans|sessions)\.tsv")
_COLUMNS = ("filename", "session_id", "acq_time")


def is_bids_table(file: Path) -> bool:
    return bool(_TABLE.fullmatch(file.name))


class Acquired:
    def __init__(self, tables: Iterable[Path], found: Found) -> None:
        self._days: defaultdict[Path, set[date]] = defaultdict(set)
        for file in tables:
            try:
                self._read(file)
                found.unplaced.append(Unplaced(file, "a BIDS table, read for its dates", ""))
            except InputError as error:
                found.unplaced.append(Unplaced.damaged(file, error))

    def _read(self, file: Path) -> None:
        for row in read_table(file, lambda h: h if h in _COLUMNS else None, Findings()).rows:
            name = row.cells.get("filename") or row.cells.get("session_id")
            if name and (when := row.cells.get("acq_time", "n/a")).lower() != "n/a":
                try:
                    self._days[file.parent / name].add(date.fromisoformat(when[:10]))
                except ValueError:
                    raise InputError(f"{row.origin}: write {when} like 2024-01-31.") from None

    def days_of(self, file: Path) -> set[date]:
        """The file's own, or else its session's."""
        return next(filter(None, map(self._days.get, (file, *file.parents))), set())
