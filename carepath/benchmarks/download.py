"""What public cohorts share: finding their files, reading fixed tables, and stating the gaps."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from carepath._util.settings import UserPath
from carepath._util.wording import some
from carepath.cohort.source import CohortSource, Findings
from carepath.cohort.tables.sheets import Row, plain, read_table
from carepath.errors import InputError

T = TypeVar("T")

_DEPTHS = ("", "*/", "*/*/")
_TABLES = (".csv", ".tsv", ".xlsx")


def find_table(path: Path, word: str) -> Path | None:
    """The table in or below a folder whose name holds `word`."""
    for depth in _DEPTHS:
        found = sorted(
            file
            for file in path.glob(f"{depth}*")
            if file.suffix.lower() in _TABLES and word in plain(file.stem)
            if not file.name.startswith((".", "~$"))  # left by macOS and Excel
        )
        if len(found) > 1:
            raise InputError(f"{some(map(str, found))} look like the same table. Keep one.")
        if found:
            return found[0]
    return None


class Download(CohortSource):
    """A public data set, read from the folder into which it was downloaded."""

    path: UserPath
    """The folder of the download, or its main table."""
    scans: bool = True
    """Whether the model is shown the scans. Without them, only the main table is needed."""

    @property
    def folder(self) -> Path:
        return self.path.parent if self.path.is_file() else self.path

    def main_table(self, word: str, name: str) -> Path:
        found = self.path if self.path.is_file() else find_table(self.path, word)
        if found is None:
            raise InputError(
                f"cohort.path: {self.path} holds no {name}. "
                "Name the folder of the download, or that file itself."
            )
        return found

    def scan_folder(self, patients: str, example: str) -> Path | None:
        """The one whose subfolders match the pattern `patients`. None with `scans=false`."""
        if not self.scans:
            return None
        start = self.image_root or self.folder
        for depth in _DEPTHS:
            if folders := sorted(filter(Path.is_dir, start.glob(depth + patients))):
                return folders[0].parent.absolute()
        raise InputError(
            f"{start} holds no scans like {example}. Unpack them there, name their folder with "
            "cohort.image_root, or run on the text alone with cohort.scans=false."
        )

    def publish(self, findings: Findings, notes: Sequence[str], *caveats: str) -> None:
        """These name no patient or file, so they also stand in a report for sharing.

        Caveats change what a score means, and go with every table that leaves the report.
        """
        blind = [] if self.scans else ["cohort.scans=false: the model saw no scan."]
        findings.details["caveats"] = [*blind, *caveats]
        public = [*blind, *caveats, *notes]
        findings.notes += public
        findings.details["public_notes"] = public


@dataclass(frozen=True)
class Cells:
    """A row whose columns are known. A bad cell is a fault, and reads as missing."""

    row: Row
    headings: Mapping[str, str]
    findings: Findings

    def text(self, column: str) -> str | None:
        cell = unicodedata.normalize("NFKC", self.row.cells.get(column, ""))
        cell = cell.replace("\N{MINUS SIGN}", "-")
        return None if cell.upper() in ("", "NA") else cell

    def match(self, column: str, pattern: str, wanted: str) -> re.Match[str] | None:
        """For a cell that must be filled."""
        found = re.fullmatch(pattern, self.text(column) or "", re.IGNORECASE)
        if found is None:
            self.fault(column, f"is not {wanted}. Correct it.")
        return found

    def number(self, column: str) -> int | None:
        if self.text(column) is None:
            return None
        found = self.match(column, r"([+-]?\d{1,5})(?:[.,]00?)?", "a whole number or NA")
        return int(found[1]) if found else None

    def code(self, column: str, codes: Mapping[str, T], *, needed: bool = False) -> T | None:
        cell = self.text(column)
        if cell is None and not needed:
            return None
        typed = re.sub(r"(?<=\d)[.,]0+$", "", " ".join((cell or "").split())).casefold()
        for code, meaning in codes.items():
            if code.casefold() == typed:
                return meaning
        self.fault(column, f"is no known code. Use one of {some(codes, 12)}.")
        return None

    def fault(self, column: str, problem: str) -> None:
        cell = repr(self.row.cells[column][:80]) if column in self.row.cells else "an empty cell"
        place = f"{self.row.origin}, column {self.headings[column]!r}"
        self.findings.faults.append(f"{place}: {cell} {problem}")


def read_rows(
    path: Path,
    columns: Sequence[str],
    findings: Findings,
    *,
    sheet: str | None = None,
    shorten: Callable[[str], str] = str,
) -> Iterator[Cells]:
    """Every one of `columns` must be there. `shorten` cuts a heading down to its name."""
    known = {plain(column): column for column in columns}
    table = read_table(
        path, lambda heading: known.get(plain(shorten(heading))), findings, sheet=sheet
    )
    if missing := [column for column in columns if column not in table.columns]:
        raise InputError(
            f"{table.name}, row {table.header_row}: there is no column {some(map(repr, missing))}. "
            "Give the columns the headings that they have in the download."
        )
    if not table.rows:
        raise InputError(f"{table.name} has a header and no rows. Download it again.")
    return (Cells(row, table.columns, findings) for row in table.rows)


class LeftOut(dict[str, list[str]]):
    """Names of what was left out, by what they are and why."""

    def add(self, why: str, name: str) -> None:
        self.setdefault(why, []).append(name)

    def note(self, title: str) -> list[str]:
        counts = "; ".join(f"{why}: {len(names):,}" for why, names in self.items())
        return [f"{title}. {counts[0].upper()}{counts[1:]}."] if self else []

    def warnings(self) -> list[str]:
        return [f"{why[0].upper()}{why[1:]}: {', '.join(names)}." for why, names in self.items()]
