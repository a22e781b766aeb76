"""The report's page, written as a stream."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Self, TextIO
from urllib.parse import quote

from markupsafe import Markup

from carepath._util.ordering import stage_order
from carepath._util.web.markup import packed, tag
from carepath._util.web.shell import ASSETS, data_block, opening, plotting_library
from carepath.report.html import overview
from carepath.report.html.record import case_record, grid_row
from carepath.report.runs import Report
from carepath.scoring.results import EpisodeResult, Results

_OWN = Path(__file__).parent / "assets"
_ASSETS = (
    *(ASSETS / name for name in ("base.css", "dom.js", "scroller.js")),
    *(_OWN / name for name in ("results.css", "cases.css", "plots.js", "source.js", "grid.js")),
    *(_OWN / name for name in ("who.js", "review.js", "causes.js", "case.js", "app.js")),
)
_BATCH = 16


class CaseBlocks:
    """Cases, packed a few at a time into a scratch file until the results above them are known.

    The page unpacks a batch only when one of its patients is opened.
    """

    def __init__(self, folder: Path) -> None:
        # Beside the report, since the system's scratch folder may be less private.
        self._file = tempfile.TemporaryFile("w+", encoding="ascii", dir=folder)  # noqa: SIM115
        self._rows: list[object] = []
        self._records: list[object] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def add(self, case: EpisodeResult, results: Results, run: int = 0) -> None:
        self._rows.append(grid_row(case, results, run=run))
        self._records.append(case_record(case, results))
        if len(self._rows) == _BATCH:
            self._flush()

    def copy_to(self, out: TextIO) -> None:
        self._flush()
        self._file.seek(0)
        shutil.copyfileobj(self._file, out)

    def _flush(self) -> None:
        if self._rows:
            self._file.write(data_block("rows", packed(self._rows)))
            self._file.write(data_block("records", packed(self._records)))
            self._rows, self._records = [], []


def write_page(
    out: TextIO,
    report: Report,
    images: Sequence[str],
    *,
    cases: CaseBlocks | None = None,
    version: str | None = None,
    results: Markup | None = None,
) -> None:
    """`images` has the address of each run's pictures.

    A page with a `version` is served: it asks for its cases, and for any later version.
    `results` stands in place of the report's own.
    """
    served = version is not None
    title = f"{report.title} · CarePath"
    out.write(opening(title, _ASSETS, served=served))
    out.write(_frame(report, version, results or overview.results(report)))
    about = {"lanes": lanes(report), "images": images, "served": served, "cases": report.cases}
    out.write(data_block("about", packed(about | {"strata": _strata(report)})))
    if cases:
        cases.copy_to(out)
    out.write(plotting_library())
    out.write("</body></html>\n")


def lanes(report: Report) -> list[dict[str, str | int | None]]:
    """Every arm and trial of every run. `slot` is its place among a patient's lanes in its run.

    Lanes with the same `match` are held against each other by the filter for changed tasks.
    """
    runs = {run.name: index for index, run in enumerate(report.runs)}
    compared = report.comparison.runs if report.comparison else {}
    cohorts = {(name, run.arm): run.cohort for name, run in compared.items()}
    shared = report.comparison.trials if report.comparison else 0
    return [
        {
            "label": arm.label + (f" · trial {trial + 1}" if trials > 1 else ""),
            "colour": arm.colour,
            "run": runs[arm.run.name],
            "slot": list(arm.run.summary.arms).index(arm.name) * trials + trial,
            "arm": arm.name,
            "trial": trial,
            "match": None if cohort is None or trial >= shared else f"{cohort} {trial}",
        }
        for arm in report.arms
        for trials, cohort in [(arm.run.summary.run.trials, cohorts.get((arm.run.name, arm.name)))]
        for trial in range(trials)
    ]


def _strata(report: Report) -> list[str]:
    """In the order in which the grid's menu lists them."""
    found = {
        f"{key}: {value}": (key, stage_order(value))
        for arm in report.arms
        for key, values in arm.scores.by_stratum.items()
        for value in values
    }
    return sorted(found, key=found.__getitem__)


def address(folder: Path, page: Path) -> str:
    """How a page on disk reaches a folder: relatively, so that the two can move together."""
    try:
        relative = Path(os.path.relpath(folder.resolve(), page.resolve().parent))
    except ValueError:  # another drive
        return folder.as_uri() + "/"
    return quote(os.fsencode(relative.as_posix())) + "/"


def _frame(report: Report, version: str | None, results: Markup) -> Markup:
    tabs = [tag("a", "Results", href="#results", data_tab="results")]
    if report.cases:
        tabs.append(tag("a", "Cases", href="#cases", data_tab="cases"))
    live = version and tag("span.live", "live", id="live", role="status", data_version=version)
    bar = tag("div.bar", tag("span.brand", "CarePath"), tag("nav.tabs", tabs), live)
    return tag("header.top", bar, tag("div", overview.banner(report), id="banner")) + tag(
        "main",
        tag("noscript", tag("p.warning", "Plots, exports and cases need JavaScript.")),
        tag("div", results, id="results"),
        tag("div", id="cases", hidden=True),
        tag("div", id="case", hidden=True),
    )
