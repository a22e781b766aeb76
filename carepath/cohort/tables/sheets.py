"""A CSV, TSV or xlsx file as rows of text, found under whatever lies above its header."""

import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from carepath._util.files import read_text
from carepath._util.files.text import MAX_CHARACTERS
from carepath._util.wording import some
from carepath.cohort.source import Findings
from carepath.errors import InputError

HEADER_WITHIN = 50  # rows that hold something
_DELIMITERS = ",;\t|"
_PADDING = " \0\ufeff\u200b"
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"

Line = tuple[int, list[str]]
Recognise = Callable[[str], str | None]


@dataclass(frozen=True)
class Row:
    """`cells` holds only those that are filled, by the column's own name."""

    origin: str
    cells: dict[str, str]


@dataclass(frozen=True)
class Table:
    name: str
    columns: dict[str, str]
    """Each recognised column, and its heading as typed."""
    others: list[str]
    rows: list[Row]
    header_row: int = 1


@lru_cache(maxsize=256)  # a question set has its headings in every row
def plain(heading: str) -> str:
    """`Patient ID`, `patient-id` and `PatientId` are one heading."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", heading).casefold())


def _is_workbook(path: Path) -> bool:
    if not path.is_file():
        raise InputError(f"{path} is not a file. Check the path.")
    with path.open("rb") as file:
        start = file.read(4)
    if start == _OLD_EXCEL:
        raise InputError(f"{path} is an old .xls file or has a password. Save it as .xlsx or CSV.")
    return start == _ZIP


def read_table(
    path: Path,
    recognise: Recognise,
    findings: Findings,
    *,
    sheet: str | None = None,
    named: Collection[str] = (),
    any_sheet: bool = False,
    stands_alone: Callable[[str], bool] = lambda cell: False,
) -> Table:
    """`recognise` gives a heading's column name. The header is the row with the most of those.

    In a workbook with several sheets, `sheet` is a word in the name of the one to read. `named` are
    headings that the user chose, and another heading for one of their columns is left unread. With
    `any_sheet`, the only sheet that has a header will do, whatever its name. A row of one cell is
    a remark, unless that cell `stands_alone`.
    """
    if _is_workbook(path):
        from carepath.cohort.tables.workbook import read_sheet

        title, lines = read_sheet(
            path, sheet, findings, lambda cells: any_sheet and _score(cells, recognise) > 1
        )
        name = f"{path}, sheet {title}"
    else:
        name, lines = str(path), _read_delimited(path, recognise)
    lines = [(number, cells) for number, cells in _tidied(lines) if any(cells)]
    if not lines:
        raise InputError(f"{name} is empty. It needs a header and a row for each entry.")
    scores = [_score(cells, recognise) for _, cells in lines[:HEADER_WITHIN]]
    start = scores.index(max(scores))
    headings = lines[start][1]
    columns = _columns(headings, recognise, named)
    for column in filter(None, columns):
        if columns.count(column) > 1:
            twins = [h for h, c in zip(headings, columns, strict=True) if c == column]
            raise InputError(
                f"{name}, row {lines[start][0]}: the columns {some(map(repr, twins))} all mean "
                f"`{column}`. Rename or remove all but one."
            )
    pairs = list(zip(columns, headings, strict=True))
    return Table(
        name,
        {column: heading for column, heading in pairs if column},
        [heading for column, heading in pairs if heading and not column],
        list(_rows(name, lines[start + 1 :], pairs, findings, stands_alone)),
        lines[start][0],
    )


def _columns(
    headings: Sequence[str], recognise: Recognise, named: Collection[str]
) -> list[str | None]:
    chosen = {plain(heading) for heading in named}
    taken = {recognise(heading) for heading in headings if plain(heading) in chosen}
    found = ((heading, recognise(heading) if heading else None) for heading in headings)
    return [None if c in taken and plain(h) not in chosen else c for h, c in found]


def _tidied(lines: list[Line]) -> Iterator[Line]:
    """Text that looks the same becomes the same: accents are composed and padding goes."""
    for number, cells in lines:
        yield number, [unicodedata.normalize("NFC", cell).strip(_PADDING) for cell in cells]


def _score(cells: Sequence[str], recognise: Recognise) -> int:
    """One-letter names do not count: in a row of data they are answers."""
    return len({recognise(cell) for cell in cells if 1 < len(cell) < 80} - {None})


def _rows(
    name: str,
    lines: list[Line],
    header: list[tuple[str | None, str]],
    findings: Findings,
    stands_alone: Callable[[str], bool],
) -> Iterator[Row]:
    for number, cells in lines:
        origin = f"{name}, row {number}"
        filled = [cell for cell in cells if cell]
        if filled == [heading for _, heading in header if heading]:
            continue  # the header again, where exports were joined
        if any(cells[len(header) :]):
            findings.faults.append(
                f"{origin}: there are more cells than the header has columns. "
                "Put quotes around text that holds the separator."
            )
        elif (len(filled) == 1 and not stands_alone(filled[0])) or (
            filled[0].startswith("# ") and "?" not in filled[0]
        ):
            findings.warnings.append(f"{origin} was taken for a remark and passed over.")
        else:
            pairs = zip(header, cells, strict=False)
            yield Row(origin, {column: cell for (column, _), cell in pairs if column and cell})


def _read_delimited(path: Path, recognise: Recognise) -> list[Line]:
    text = read_text(path)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CHARACTERS))
    head = list(itertools.islice(filter(str.strip, io.StringIO(text)), HEADER_WITHIN))

    def fit(delimiter: str) -> int:
        rows = (next(csv.reader([line], delimiter=delimiter)) for line in head)
        return max((_score(cells, recognise) for cells in rows), default=0)

    delimiter = max(_DELIMITERS, key=fit)
    lines: list[Line] = []
    try:
        lines.extend(_split(text, delimiter, quoted=True))
    except csv.Error as error:
        if delimiter == "\t":  # tab-separated text often has no quoting at all
            return list(_split(text, delimiter, quoted=False))
        raise InputError(
            f"{path}, row {len(lines) + 1}: a quote is not closed where it should be ({error}). "
            'Put the whole cell in quotes, and write a quote inside it as "".'
        ) from error
    return lines


def _split(text: str, delimiter: str, *, quoted: bool) -> Iterator[Line]:
    """Rows are numbered as a spreadsheet would show them."""
    text = re.sub(rf'(?<=") +(?={re.escape(delimiter)}|$)', "", text, flags=re.MULTILINE)
    reader = csv.reader(
        io.StringIO(text),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    for number, cells in enumerate(reader, 1):
        yield number, [_unguarded(cell.strip()) for cell in cells]


def _unguarded(cell: str) -> str:
    """`="007"` and `'007` are how people stop a spreadsheet from dropping zeros."""
    found = re.fullmatch(r"""="([^"]*)"|'(\d+)""", cell)
    return (found[1] or found[2] or "") if found else cell
