"""A table as CSV, Markdown and LaTeX. Users' and models' text stays text in each."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, count
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from carepath.report.blocks import Column, Figure, Table
from carepath.report.latex import as_latex
from carepath.report.runs import CONTROL, distinct_names
from carepath.report.sections.headline import CONTROL_NOTE

_MAIN = ("Ranked runs", "Scores", "Paired contrasts")


def exports(table: Table, caveat: str, *, complete: bool = True, name: str = "") -> dict[str, str]:
    """By file extension. `caveat` says what kind of result this is, wherever it is pasted."""
    table = _with_control_note(table)
    return {
        "csv": as_csv(table, complete=complete),
        "md": f"{as_markdown(table)}\n\n{_markdown(_caption(table, caveat))}\n",
        "tex": as_latex({slug(name) or slug(table.title): table}, caveat),
    }


def table_files(tables: Sequence[Table], caveat: str, *, complete: bool) -> dict[str, str | bytes]:
    """What a paper starts from has files of its own. The rest make one appendix."""
    tables = [*map(_with_control_note, tables)]
    names = distinct_names([[slug(table.title)] for table in tables])
    files: dict[str, str | bytes] = {"tables.xlsx": as_workbook(tables, caveat, complete=complete)}
    rest = {}
    for name, table in zip(map(slug, names), tables, strict=True):
        if table.title in _MAIN or table.brief:
            texts = exports(table, caveat, complete=complete, name=name)
            files |= {f"{name}.{extension}": text for extension, text in texts.items()}
        else:
            rest[name] = table
    parts = (
        f"## {_markdown(x.title)}\n\n{as_markdown(x)}\n\n{_markdown(f'{x.note} {caveat}')}\n"
        for x in rest.values()
    )
    return files | {"appendix.md": "\n".join(parts), "appendix.tex": as_latex(rest, caveat)}


def as_workbook(tables: Sequence[Table], caveat: str, *, complete: bool = True) -> bytes:
    """A sheet for each table, laid out as its CSV. The first lists them, with their captions."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    book = Workbook(write_only=True)

    def add(name: str, lines: list[Sequence[object]]) -> None:
        sheet = book.create_sheet(name)
        sheet.freeze_panes, sheet.sheet_format.defaultColWidth = "A2", 20

        def cell(value: object) -> object:
            if not isinstance(value, str):
                return value
            text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", value))
            text.data_type = "s"  # or one that starts with = would be a formula
            return text

        for line in _headed(lines, complete=complete):
            sheet.append([*map(cell, line)])

    # Excel allows a sheet's name 31 characters.
    names = distinct_names([[slug(table.title)[:26].rstrip("-")] for table in tables])
    listed = [[name, _caption(table, caveat)] for name, table in zip(names, tables, strict=True)]
    add("Contents", [["Sheet", "Caption"], *listed])
    for name, table in zip(names, tables, strict=True):
        add(name, _unrounded(table))
    book.save(dated := io.BytesIO())
    # Without its dates, the same tables give the same file.
    with ZipFile(dated) as parts, ZipFile(out := io.BytesIO(), "w") as undated:
        for name in parts.namelist():
            part = parts.read(name)
            if name == "docProps/core.xml":
                part = re.sub(rb"<dcterms:(\w+).*?</dcterms:\1>", b"", part)
            undated.writestr(ZipInfo(name), part, ZIP_DEFLATED)
    return out.getvalue()


def as_csv(table: Table, *, complete: bool = True) -> str:
    # The byte-order mark makes Excel read Chinese as UTF-8.
    text = csv_text(_unrounded(table), complete=complete)
    return "\ufeff" + text.removeprefix("\ufeff")


def csv_text(lines: Iterable[Sequence[object]], *, complete: bool = True) -> str:
    """Plain ASCII needs no byte-order mark, and has none."""
    out = io.StringIO()
    csv.writer(out).writerows(map(inert, row) for row in _headed(lines, complete=complete))
    return "\ufeff" * (not out.getvalue().isascii()) + out.getvalue()


def _headed(lines: Iterable[Sequence[object]], *, complete: bool) -> list[Sequence[object]]:
    """A heading that is taken gets a number."""
    header, *rows = lines
    if not complete:  # a CSV file has no caption, and one row may be copied alone
        header, rows = [*header, "warning"], [[*row, "incomplete"] for row in rows]
    taken: dict[str, str] = {}
    for heading in (str(heading) or "Name" for heading in header):
        names = chain([heading], (f"{heading} ({n})" for n in count(2)))
        name = next(name for name in names if name.casefold() not in taken)
        taken[name.casefold()] = name
    return [[*taken.values()], *rows]


def as_markdown(table: Table) -> str:
    """The grid alone, with no title or note."""
    columns = _with_baselines(table)
    header, *rows = ([*map(_markdown, line)] for line in _lines(columns))
    rule = ["--:" if column.figures else ":--" for column in columns]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def slug(title: str) -> str:
    """The name of a block's files, or of a section's place on the page."""
    return re.sub(r"[\W_]+", "-", title.lower()).strip("-")[:80]


def inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, str) and re.match(r"\s*[=+\-@＝＋－＠]|[\t\r\n]", value):
        return "'" + value
    return value


def _with_control_note(table: Table) -> Table:
    """Away from the page, no other table explains the mark."""
    texts = (x for x in chain(table.header, *table.rows) if isinstance(x, str))
    if CONTROL in table.note or not any(CONTROL in text for text in texts):
        return table
    return replace(table, note=f"{table.note} {CONTROL_NOTE}".strip())


def _caption(table: Table, caveat: str) -> str:
    return " ".join(filter(None, [f"{table.title}.", table.note, caveat]))


def _unrounded(table: Table) -> list[Sequence[object]]:
    """Each part of a figure has a column of its own."""
    columns: list[list[object]] = []
    for column in _with_baselines(table):
        if not column.figures:
            columns.append([column.heading, *column.cells])
        values = [cell.values if isinstance(cell, Figure) else {} for cell in column.cells]
        for key in dict.fromkeys(key for value in values for key in value):
            heading = column.heading if key == "value" else f"{column.heading} {key}"
            columns.append([heading, *(value.get(key) for value in values)])
    return [*zip(*columns, strict=True)]


def _with_baselines(table: Table) -> list[Column]:
    pairs = [(column, column.constants) for column in table.columns]
    if sum(constants is not None for _, constants in pairs) == 1:
        pairs = [(column, c and replace(c, heading="Constant baseline")) for column, c in pairs]
    return [column for pair in pairs for column in pair if column]


def _lines(columns: list[Column]) -> Iterator[tuple[str, ...]]:
    texts = ([c.heading, *("–" if x is None else str(x) for x in c.cells)] for c in columns)
    return zip(*texts, strict=True)


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<!\w)_|_(?!\w)", r"\\\g<0>", " ".join(text.split()))
