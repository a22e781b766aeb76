"""An xlsx sheet's cells as the text that a person sees in them."""

import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import datetime, time
from decimal import ROUND_HALF_UP, Decimal, localcontext
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape
from openpyxl.worksheet.cell_range import CellRange

from carepath._util.wording import some
from carepath.cohort.source import Findings
from carepath.errors import InputError

MAX_UNPACKED_BYTES = 512 * 2**20
MAX_COLUMNS = 512
MAX_ROWS = 2**20  # as in Excel
# Only these are unescaped: openpyxl drops the guard that tells `tile_x1024_y0.png` from an escape.
_LINE_BREAK = re.compile("_x000[A-Da-d]_")
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([^"']+)""")


def read_sheet(
    path: Path, word: str | None, findings: Findings, is_header: Callable[[list[str]], bool]
) -> tuple[str, list[tuple[int, list[str]]]]:
    """The title and numbered rows of the sheet named with `word`, or of the only sheet in use."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"{path} unpacks to over {MAX_UNPACKED_BYTES >> 20} MiB. Save it as CSV."
                )
        with (
            warnings.catch_warnings(action="ignore"),  # about styles and extensions
            path.open("rb") as first,
            path.open("rb") as second,
            closing(openpyxl.load_workbook(first, read_only=True, data_only=True)) as values,
            closing(openpyxl.load_workbook(second, read_only=True)) as formulas,
        ):
            title = _choose(values, word, path, is_header)
            findings.warnings += [
                f"{path}, sheet {other} was passed over: the {word}s are read from {title} alone."
                for other in values.sheetnames
                if other != title and word and word in other.casefold()
            ]
            rows = list(_rows(values[title], formulas[title], f"{path}, sheet {title}"))
            _spread(rows, _merged(values[title]))
            return title, list(enumerate(rows, 1))
    except InputError:
        raise
    except Exception as error:  # a damaged workbook fails in the zip, XML or cell reader
        raise InputError(
            f"{path} cannot be read as a workbook ({error}). Save it again as .xlsx or CSV."
        ) from error


def _choose(
    workbook: Any, word: str | None, path: Path, is_header: Callable[[list[str]], bool]
) -> str:
    titles: list[str] = [sheet.title for sheet in workbook.worksheets]
    named = [title for title in titles if word and word in title.casefold()]
    exact = [title for title in named if title.strip().casefold() in (word, f"{word}s")]
    used = [t for t in titles if any(map(any, workbook[t].iter_rows(max_row=50, values_only=True)))]
    headed = [
        title
        for title in used
        if any(is_header([*map(_text, row)]) for row in workbook[title].iter_rows(max_row=50))
    ]
    for candidates in (exact, headed, named, used or titles[:1]):
        if len(candidates) == 1:
            return candidates[0]
    hint = f"Name the right one `{word}s`." if word else "Keep one."
    raise InputError(f"{path} has the sheets {some(titles)}. {hint}")


def _rows(values: Any, formulas: Any, name: str) -> Iterator[list[str]]:
    for sheet in (values, formulas):
        sheet.reset_dimensions()  # the stated size is often wrong
    for number, (cells, typed) in enumerate(zip(values.rows, formulas.rows, strict=True), 1):
        if number > MAX_ROWS:
            raise InputError(f"{name} has rows past {MAX_ROWS:,}. Save it again as .xlsx or CSV.")
        for cell, source in zip(cells[:MAX_COLUMNS], typed, strict=False):
            if source.data_type == "f" and cell.value is None and cell.data_type == "n":
                raise InputError(
                    f"{name}, cell {source.coordinate}: the formula has no saved result. "
                    "Open the file in a spreadsheet program and save it again."
                )
        yield [_text(cell) for cell in cells[:MAX_COLUMNS]]


def _merged(sheet: Any) -> list[CellRange]:
    """openpyxl lists merged cells only of a sheet that it holds whole, at many times the memory."""
    with sheet._get_source() as xml:
        return [CellRange(cells.decode()) for cells in _MERGED.findall(xml.read())]


def _spread(rows: list[list[str]], merged: list[CellRange]) -> None:
    """Gives every cell of a merged range the text that the range shows.

    A range that only makes a cell taller or wider adds no row or column: it does not spread into
    one that has no text of its own. Nor does a title or remark that is alone in its row.
    """
    covered = []
    width = max(map(len, rows), default=0)
    for area in merged:
        top, left = area.min_row - 1, area.min_col - 1
        shown = "".join(rows[top][left : left + 1]) if top < len(rows) else ""
        for row in range(top, min(area.max_row, len(rows))):
            rows[row] += [""] * (width - len(rows[row]))
            for column in range(left, min(area.max_col, width)):
                if (row, column) != (top, left):
                    rows[row][column] = ""  # LibreOffice keeps the text that a merge hides
                    covered.append((row, column, shown, row == top))
    own = [len(row) - row.count("") for row in rows] if covered else []
    in_use = {column for row in rows for column, cell in enumerate(row) if cell} if covered else ()
    for row, column, shown, beside in covered:
        if column in in_use and own[row] > beside:
            rows[row][column] = shown


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, datetime):
        whole_day = value.time() == time.min and "h" not in cell.number_format.lower()
        return value.date().isoformat() if whole_day else value.isoformat(" ", "seconds")
    if isinstance(value, bool) or not isinstance(value, int | float):
        return _LINE_BREAK.sub(lambda found: unescape(found[0]).strip("\r"), str(value)).strip()
    if found := re.fullmatch(r"(0+)(?:\.(0+))?(%?)", cell.number_format):  # 007, 1.10 and 45%
        with localcontext(rounding=ROUND_HALF_UP):  # Excel shows 2.5 as 3, and Python as 2
            digits = f"{Decimal(str(value)) * (100 if found[3] else 1):.{len(found[2] or '')}f}"
        return digits.zfill(len(found[0]) - len(found[3])) + found[3]
    return str(int(value)) if value == int(value) else f"{value:.15g}"
