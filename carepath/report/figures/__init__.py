"""Figures for a paper, drawn by matplotlib, which is the extra `figures` and is imported late."""

from collections import defaultdict

from carepath._util.extras import require
from carepath.report.blocks import Figure, Plot, Rows, Series
from carepath.report.exports import slug
from carepath.report.panels import Panels, panels_of
from carepath.report.pivot import Pivot
from carepath.report.runs import Report, distinct_names
from carepath.report.sections import blocks_of

FORMATS = ("pdf", "svg", "png")


def require_figures() -> None:
    require("figures", {"matplotlib": "matplotlib"})


def report_figures(report: Report) -> dict[str, bytes]:
    """A PDF for each of the page's plots, by file name, with a page for each choice in its menu."""
    from carepath.report.figures.kinds import draw
    from carepath.report.figures.sheet import saved

    plots = defaultdict[str, list[Plot]](list)
    for block in blocks_of(report):
        if isinstance(block, Plot):
            plots[block.title].append(block)
    # Among several runs, each label names its own.
    subject = report.subject(models=len(report.runs) == 1)
    names = distinct_names([[slug(title)] for title in plots])
    return {
        f"{slug(name)}.pdf": saved(
            (
                draw(
                    plot.full_title, subject, panels_of(plot.data, report), plot.note, report.caveat
                )
                for plot in pages
            ),
            "pdf",
        )
        for name, pages in zip(names, plots.values(), strict=True)
    }


def pivot_figure(pivot: Pivot, extension: str) -> bytes:
    """The table for a paper, with a panel for each column and a point for each cell."""
    from carepath.report.figures.kinds import draw
    from carepath.report.figures.sheet import saved

    table = pivot.grid
    first, *columns = table.columns
    rows = [str(name) for name in first.cells]
    cells = {x.heading: [c if isinstance(c, Figure) else None for c in x.cells] for x in columns}
    if len(rows) == 1:  # one panel reads better than several of one row each
        rows, cells = [*cells], {rows[0]: [only for (only,) in cells.values()]}
    panels: Panels = {
        x: Rows(rows, [0] * len(rows), [Series("", points)]) for x, points in cells.items()
    }
    subject = pivot.report.subject(models="model" not in pivot.keys)
    return saved(
        (draw(table.title, subject, each, table.note, pivot.caveat) for each in [panels]),
        extension,
    )
