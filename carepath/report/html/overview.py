"""Blocks in HTML: the page's banner and its results."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, groupby
from pathlib import Path

from markupsafe import Markup

from carepath._util.web.markup import joined, packed, tag
from carepath._util.web.shell import ASSETS, opening
from carepath.report.blocks import LABEL, Block, Figure, Note, Plot, Series, Table, figure
from carepath.report.exports import exports, slug
from carepath.report.panels import panels_of
from carepath.report.runs import Report
from carepath.report.sections import sections_of
from carepath.report.sections.headline import UNFLAGGED, run_warnings

_FORMATS = {"csv": "CSV", "md": "Markdown", "tex": "LaTeX"}
MOST_ROWS = 2000
"""Of one table, since patients may each have their own phases or classes."""


def banner(report: Report) -> Markup:
    flags = [tag(f"span.flag.{flag.split()[-1]}", flag) for flag in report.flags]
    line = tag("p.standing", flags, tag("span", f"{report.patients} · This is {LABEL}."))
    return joined([tag("h1", report.title), line])


def results(report: Report) -> Markup:
    sections = list(sections_of(report))
    links = [tag("a", title, href=f"#results?at={slug(title)}") for title, _ in sections]
    changed = tag("a", "The tasks on which the runs differ", href="#cases?failure=changed")
    ends = {"Ranking": tag("p.remarks", changed)} if report.cases else {}
    body = [
        tag("section", tag("h2", title), _blocks(blocks, report), ends.get(title), id=slug(title))
        for title, blocks in sections
    ]
    return joined([tag("nav.contents", links, aria_label="Sections"), tag("div.sections", body)])


def table_page(table: Table, report: Report, above: Sequence[Note | Table]) -> str:
    """One table below its runs' ranking and above their warnings, on a page that has no script."""
    warnings = [tag("li", note.text) for note in run_warnings(report)]
    body = tag(
        "main",
        [*map(_plain, above)],
        tag("h2", table.title),
        _plain(table),
        tag("p.note", report.caveat),
        tag("ul.remarks.warning", warnings) if warnings else None,
    )
    styles = ASSETS / "base.css", Path(__file__).parent / "assets" / "results.css"
    return f"{opening(table.title, styles, served=False)}{body}</body></html>\n"


def _plain(block: Note | Table) -> Markup:
    if isinstance(block, Note):
        return tag("p.remarks.finding", block.text)
    return tag("div.block.table", tag("div.scroll", _grid(block)), tag("p.note", block.note))


def _own_notes(notes: Sequence[Note]) -> Iterator[Markup]:
    for run, own in groupby(notes, lambda note: note.run):
        items = tag("ul.remarks", [tag("li", x.text.removeprefix(f"{run}: ")) for x in own])
        yield tag("details.block.table.own", tag("summary", tag("h3", run)), items)


def _blocks(blocks: Sequence[Block], report: Report) -> Iterator[Markup]:
    """Neighbouring plots stand side by side, and neighbouring notes make one list."""
    for _, group in groupby(blocks, lambda b: (type(b), isinstance(b, Note) and _kind(b))):
        members = list(group)
        yield from (_table(block, report) for block in members if isinstance(block, Table))
        notes = [block for block in members if isinstance(block, Note)]
        yield from _own_notes([note for note in notes if note.run])
        if notes := [note for note in notes if not note.run]:
            items = [tag("li", note.text) for note in notes]
            yield tag(f"ul.remarks{_kind(notes[0])}", items)
        if plots := [block for block in members if isinstance(block, Plot)]:
            choices = dict.fromkeys(plot.choice for plot in plots if plot.choice)
            options = [tag("option", choice, value=choice) for choice in choices]
            menu = tag("label.choice", "Show ", tag("select", options)) if options[1:] else None
            yield tag("div.plots", menu, [_plot(plot, report) for plot in plots])


def _kind(note: Note) -> str:
    return ".warning" * note.warning + ".finding" * note.finding


def _plot(plot: Plot, report: Report) -> Markup:
    panels = [{"name": name, **vars(data)} for name, data in panels_of(plot.data, report).items()]
    spec = {
        "kind": type(plot.data).__name__.lower(),
        "title": plot.full_title,
        "subject": report.subject(models=len(report.runs) == 1),
        "caveat": f"{plot.note} {report.caveat}",
        "panels": panels,
    }
    return tag(
        "figure.block" + ".wide" * (len(panels) > 1),
        tag("header", tag("h3", plot.title), _downloads({"svg": "SVG"})),
        tag(
            "div.plot",
            data_plot=json.dumps(spec, default=_drawn),
            role="img",
            aria_label=plot.title,
        ),
        tag("p.note", plot.note) if plot.note else None,
        data_name=slug(plot.full_title),
        data_choice=plot.choice,
    )


def _drawn(series: Series) -> dict[str, object]:
    points = [
        x and {"unit": x.unit, "value": x.value, "low": x.low, "high": x.high, "text": str(x)}
        for x in map(figure, series.points)
    ]
    return vars(series) | {"points": points}


def _table(table: Table, report: Report) -> Markup:
    note, whole = table.note, len(table.rows) <= MOST_ROWS
    if not whole:
        note += (
            f" These are the first {MOST_ROWS:,} of {len(table.rows):,} rows. "
            "`carepath report RUN --tables DIR` writes them all."
        )
        table = replace(table, rows=table.rows[:MOST_ROWS])
    if table.meters:
        note += " The band is the 95% interval, and the tick is the constant."
    return tag(
        "details.block.table",
        tag("summary", tag("h3", table.title)),
        _downloads(_FORMATS) if whole else None,
        _meters(table) if table.meters else tag("div.scroll", _grid(table), tabindex="0"),
        tag("p.note", note) if note else None,
        open=not table.folded,
        data_name=slug(table.title),
        data_exports=whole and packed(exports(table, report.caveat, complete=report.complete)),
    )


def _grid(table: Table) -> Markup:
    kinds = [".figure" if column.figures else "" for column in table.columns]
    columns = list(zip(kinds, table.columns, strict=True))
    head = [tag(f"th{kind}", column.heading, scope="col") for kind, column in columns]
    rows = [
        tag("tr", [tag(f"td{kind}", _cell(column.cells[row])) for kind, column in columns])
        for row in range(len(table.rows))
    ]
    return tag("table", tag("thead", tag("tr", head)), tag("tbody", rows))


def _cell(cell: str | Figure | None) -> list[str]:
    if not isinstance(cell, Figure):
        return ["–" if cell is None else cell]
    asides = cell.aside, cell.constant and f"constant {cell.constant}"
    spans = [tag("span", " ", aside) for aside in asides if aside]
    return [cell.text, tag("small", spans) if spans else ""]


def _meters(table: Table) -> Markup:
    names, *columns = table.columns
    heads = tag("div.score.heads", tag("div"), [tag("b", column.heading) for column in columns])
    arms = [*accumulate(not str(name).endswith(UNFLAGGED) for name in names.cells)]
    rows = [
        tag(
            f"div.score.c{(arms[row] - 1) % 10}",
            tag("div.name", tag("i.swatch"), str(name)),
            [_meter(column.cells[row]) for column in columns],
        )
        for row, name in enumerate(names.cells)
    ]
    return tag("div.scores", heads, rows)


def _meter(of: str | Figure | None) -> Markup:
    if not isinstance(of, Figure):
        return tag("div.meter", tag("span.facts", of or "does not apply"))
    low, high = of.low or 0, of.high or 0
    facts = of.counts, f"CI {of.interval}", of.constant and f"constant {of.constant}"
    track = tag(
        "div.track",
        tag("i.band", style=f"left:{low:.2%};width:{high - low:.2%}"),
        None if of.baseline is None else tag("i.tick", style=f"left:{of.baseline:.2%}"),
        tag("i.dot", style=f"left:{of.value:.2%}"),
    )
    numbers = tag("span.facts", [tag("span", fact, " ") for fact in facts if fact])
    return tag("div.meter", tag("strong", of.text, " "), numbers, track)


def _downloads(formats: dict[str, str]) -> Markup:
    buttons = [tag("button", name, data_save=key) for key, name in formats.items()]
    return tag("span.downloads", buttons)
