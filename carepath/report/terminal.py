"""Blocks in a terminal."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from rich.cells import cell_len
from rich.console import RenderableType
from rich.text import Text

from carepath._util.console import console, printable, show, table
from carepath._util.wording import count
from carepath.report.blocks import (
    LABEL,
    PAGE_ONLY,
    Block,
    Column,
    Figure,
    Matrix,
    Note,
    Plot,
    Table,
    fitting,
)
from carepath.report.runs import Report, Run
from carepath.report.sections import blocks_of
from carepath.report.sections.contrasts import brief_table
from carepath.report.sections.cost import cached_notes
from carepath.report.sections.headline import missing_notes, run_warnings, warnings_of
from carepath.report.sections.ranking import ranking
from carepath.report.sections.rubric import between_runs
from carepath.scoring.about import RunFacts
from carepath.scoring.comparison import Comparison
from carepath.scoring.summary import Summary

_LONGEST_CLASS = 12
_SHORT_HEADING = 11
_BETWEEN_COLUMNS = 3
_WIDE = 120
"""A narrower terminal has room for only the first finding."""

_Lines = list[str]
"""One printed column: its heading, then its cells."""


def print_summary(summary: Summary, *, verbose: bool = False) -> None:
    """The findings, one table and the warnings. `verbose` has every section."""
    run = summary.run
    _print_title(f"{run.model} on {run.cohort}", run, complete=summary.complete)
    report = Report([Run(run.model, summary)])
    blocks = blocks_of(report)
    if not verbose:
        notes = [block for block in blocks if isinstance(block, Note)]
        findings = [note for note in notes if note.finding]
        tables = [block for block in blocks if isinstance(block, Table) and block.brief]
        blocks = [
            *(findings if console().width >= _WIDE else findings[:1]),
            *(tables or [brief_table(report)]),
            *(block for block in blocks if isinstance(block, Table) and block.beside_brief),
            *cached_notes(summary),
            *(note for note in notes if note.warning),
            *missing_notes(summary),
        ]
    print_blocks(blocks)


def print_comparison(report: Report, found: Comparison) -> None:
    sentence, table, *rest = ranking(report)
    print_blocks([sentence])
    _print_title(count(len(found.runs), "run"), found, complete=found.complete)
    print_blocks([table, *map(Note, report.unranked), *rest, *between_runs(report)])
    print_blocks(run_warnings(report))


def print_parts(parts: Table, summaries: Mapping[str, Summary]) -> None:
    """The runs of a cohort's parts, with each warning said once. Few have strict results."""
    warnings = warnings_of(summaries, f"All {parts.header[0]}s", but="no_strict")
    missing = Report([Run(*named) for named in summaries.items()]).per_run(missing_notes)
    print_blocks([*warnings, parts, Note(f"This is {LABEL}."), *missing])


def print_table(of: Table, report: Report) -> None:
    print_blocks([of, Note(report.caveat), *run_warnings(report, but="cohort_caveat")])


def print_blocks(blocks: Iterable[Block]) -> None:
    screen, after_note = console(), False
    for block in filter(None, map(_shown, blocks)):
        if isinstance(block, Table) or not after_note:
            screen.print()
        if isinstance(block, Table):
            show(*_table(block, screen.width))
        else:
            text = Text(printable(block.text))
            if block.warning:
                text = Text.assemble(("warning: ", "bold yellow"), text)
            screen.print(text, soft_wrap=not screen.is_terminal)
        after_note = isinstance(block, Note)


def _print_title(subject: str, of: RunFacts | Comparison, *, complete: bool) -> None:
    patients = count(of.patients, "synthetic patient")
    if (synthetic := of.synthetic_patients) < of.patients:
        patients = count(of.patients, "patient") + f", {synthetic:,} synthetic" * bool(synthetic)
    show(f"\n{'' if complete else 'INCOMPLETE: '}{subject} ({patients}): {LABEL}")


def _shown(block: Block) -> Table | Note | None:
    """As much of a block as the terminal has."""
    if isinstance(block, Note):
        return block
    if isinstance(block, Plot):
        title = block.title + (f" ({block.choice})" if block.choice else "")
        if block.terminal and isinstance(block.data, Matrix):
            return _matrix(title, block.data, block.note)
        return None
    rows = block.rows[block.terminal_rows or (PAGE_ONLY if block.folded else slice(None))]
    if len(rows) == len(block.rows) or not rows:
        return block if rows else None
    title = f"{block.title} ({len(rows):,} of the report's {len(block.rows):,} rows)"
    return replace(block, title=title, rows=rows)


def _table(of: Table, width: int) -> Iterator[RenderableType]:
    columns = of.columns[: of.terminal_columns]
    names = max(1, next((i for i, column in enumerate(columns) if column.figures), 1))
    left = [lines for column in columns[:names] for lines in _printed(column)]
    if names > 1:
        first = left[0]
        left[0] = ["" if i > 1 and text == first[i - 1] else text for i, text in enumerate(first)]
    yield Text(printable(of.title), style="bold")
    groups = [_printed(column) for column in columns[names:]]
    width += _BETWEEN_COLUMNS - _width(left)
    # Columns that do not fit go into a further table below, so that no figure is broken.
    for index, fitted in enumerate(fitting(groups, width, lambda x: _width(map(_narrowed, x)))):
        part = [column for group in fitted for column in group]
        if _width(part) > width:
            part = [*map(_narrowed, part)]
        header, *lines = map(list, zip(*left, *part, strict=True))
        lines = [line for line in lines if not index or {*line[len(left) :]} - {"", "–"}]
        made = table(None, header, lines, left=len(left))
        made.show_edge = False
        for column, (_, *cells) in zip(made.columns, (*left, *part), strict=True):
            if all(cell[:1].isalpha() for cell in cells):
                column.justify = "left"
        yield from ("", made) if index else (made,)
    if of.note:
        yield of.note


def _printed(column: Column) -> list[_Lines]:
    """Counts stand before their figure; intervals and baselines get columns of their own."""
    heading = column.heading
    if re.match(r"(?!Brier|Holm)[A-Z][a-z-]+(?![\w-])", heading):  # a word, and no name
        heading = heading[0].lower() + heading[1:]
    texts = (f"{x.counts} {x.text}".strip() if isinstance(x, Figure) else x for x in column.cells)
    printed = [[heading, *("–" if text is None else text for text in texts)]]
    intervals = [x.interval if isinstance(x, Figure) else "" for x in column.cells]
    if any(intervals):
        printed.append(["95% CI", *intervals])
    if constants := column.constants:
        printed.append(["constant", *(str(x or "") for x in constants.cells)])
    return printed


def _narrowed(column: _Lines) -> _Lines:
    heading, *cells = column
    room = max(_SHORT_HEADING, *map(cell_len, cells))
    return [textwrap.fill(heading, room, break_long_words=False), *cells]


def _width(columns: Iterable[_Lines]) -> int:
    lines = ("\n".join(column).split("\n") for column in columns)
    return sum(max(map(cell_len, each)) + _BETWEEN_COLUMNS for each in lines)


def _matrix(title: str, of: Matrix, note: str) -> Table:
    """Long headings are numbered, so that their columns stay narrow."""
    columns, rows = list(of.columns), list(of.rows)
    if max(map(cell_len, columns)) > _LONGEST_CLASS:
        numbers = {name: str(number) for number, name in enumerate(columns, 1)}
        key = "; ".join(f"{number}: {name}" for name, number in numbers.items() if name not in rows)
        rows = [f"{numbers[name]}: {name}" if name in numbers else name for name in rows]
        columns, note = list(numbers.values()), f"{key}. {note}".strip()
    corner = f"{of.side} \\ {of.axis}".lower() if of.axis else ""
    cells = ([text.replace("\n", " ") or "0" for text in row] for row in of.text)
    lines = [[name, *row] for name, row in zip(rows, cells, strict=True)]
    return Table(title, [corner, *columns], lines, note)
