"""The files that are written from a store: those beside it, and reports of several runs."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from carepath._util.written import SHARED_FIGURE, SHARED_TABLE, Kind, OutFolder
from carepath.errors import InputError
from carepath.report.blocks import Table
from carepath.report.exports import as_csv, exports, table_files
from carepath.report.figures import FORMATS, pivot_figure, report_figures, require_figures
from carepath.report.html.overview import table_page
from carepath.report.html.page import CaseBlocks, address, write_page
from carepath.report.pivot import Pivot
from carepath.report.runs import Report, Run, distinct_names
from carepath.report.sections import blocks_of
from carepath.report.sections.own_scores import parts_table
from carepath.report.sharing import Strata, for_sharing, without_path
from carepath.scoring import causes
from carepath.scoring.comparison import comparison_of
from carepath.scoring.confidence import source_of_confidence
from carepath.scoring.disputes import golds_to_check
from carepath.scoring.pairing import paired
from carepath.scoring.ranking import Contest, Scored
from carepath.scoring.results import Results
from carepath.scoring.rows import answer_rows, verdict_rows
from carepath.scoring.summary import Summariser, Summary
from carepath.store.folder import runs_in
from carepath.store.store import FILE, Store

_LINE = json.JSONEncoder(ensure_ascii=False)
_PAGE = rb'<!doctype html>.{,300}<meta name="generator" content="CarePath">'
_REPORT = Kind("full report", "--out", _PAGE + rb'.*data-tab="cases">Cases</a>')
_SHARED_REPORT = Kind("report for sharing", "--out", _PAGE + rb".*>Results</a></nav>", shared=True)
_TABLE = Kind("table of a full report", "--tables folder")
_FIGURE = Kind("figure of a full report", "--figures folder")
_PIVOT = Kind("table for a paper", "out=")
_PARTS = Kind("table of parts", "out= folder", rb"\xef\xbb\xbf\w+,arm,metric,score %")


def write_run(store: Store) -> Summary:
    """Write the answers, any verdicts, `summary.json` and `report.html`, in one pass."""
    results = Results(store)
    summariser = Summariser(results)
    rows = {"answers.jsonl": partial(answer_rows, source=source_of_confidence(results))} | (
        {"verdicts.jsonl": verdict_rows} if results.judges else {}
    )
    if causes.is_explained(results):
        rows[causes.FILE] = partial(causes.cause_rows, results)
    with CaseBlocks(store.folder) as cases:
        with ExitStack() as stack:
            files = [(stack.enter_context(store.output(n)), r) for n, r in rows.items()]
            for result in results.episodes():
                summariser.add(result)
                cases.add(result, results)
                for file, rows_of in files:
                    file.writelines(_LINE.encode(row) + "\n" for row in rows_of(result))
        summary = summariser.result()
        with store.output("summary.json") as out:
            summary.write(out)
        with store.output("report.html") as out:
            report = Report([Run.of(results, summary)])
            write_page(out, report, [f"{store.images.name}/"], cases=cases)
    return summary


def write_parts(summaries: Mapping[str, Summary], folder: Path) -> None:
    if table := parts_table(summaries):
        OutFolder(folder, _PARTS).write({f"{table.header[0]}s.csv": as_csv(table)})


def write_report(
    folders: Sequence[Path],
    page: Path,
    *,
    cases: bool = True,
    tables: Path | None = None,
    figures: Path | None = None,
) -> Report:
    """It only reads the runs, so they may still be going on."""
    if page.suffix.lower() not in (".html", ".htm") or page.is_dir():
        raise InputError(f"{page} is no name for a page. Give --out a file name ending in .html.")
    if not cases and _is_a_runs_own(page):
        raise InputError(f"{page} is that run's own full report. Choose another --out.")
    for folder, kind in ((tables, SHARED_TABLE), (figures, SHARED_FIGURE)):
        if folder and not cases:
            _check_for_sharing(folder, kind)
    if figures:
        require_figures()
    with ExitStack() as stack:
        stored = [Results(stack.enter_context(Store(folder))) for folder in folders]
        private = cases and any(results.store.private for results in stored)
        place = OutFolder(page.parent, _REPORT if cases else _SHARED_REPORT, private=private)
        out = stack.enter_context(place.open(page.name, listed=not _is_a_runs_own(page)))
        blocks = stack.enter_context(CaseBlocks(page.parent)) if cases else None
        report = _report(stored, blocks)
        images = [address(results.store.images, page) if cases else "" for results in stored]
        write_page(out, report, images, cases=blocks)
        if figures:
            kind = _FIGURE if cases else SHARED_FIGURE
            OutFolder(figures, kind, private=private).write(report_figures(report), only=True)
        if tables:
            write_tables(report, tables, private=private)
        return report


def _report(stored: Sequence[Results], blocks: CaseBlocks | None) -> Report:
    """Without `blocks` for the cases, one for sharing."""
    strata = [Strata(clinical=results.store.private) for results in stored]
    scored = [
        Scored.of(run, partial(blocks.add, results=run, run=at) if blocks else strata[at].add)
        for at, run in enumerate(stored)
    ]
    names = distinct_names([_names(run.results, run.summary, bool(blocks)) for run in scored])
    named = paired(dict(zip(names, scored, strict=True)))
    report = Report.of(named)
    if len(named) > 1:
        contest = Contest(named)
        report = Report.of(named, comparison_of(contest), golds_to_check(contest) if blocks else ())
    return report if blocks else for_sharing(report, strata)


def write_tables(report: Report, folder: Path, *, private: bool = False) -> None:
    tables = [block for block in blocks_of(report) if isinstance(block, Table)]
    files = table_files(tables, report.caveat, complete=report.complete)
    kind = _TABLE if report.cases else SHARED_TABLE
    OutFolder(folder, kind, private=private).write(files, only=True)


def run_folders(paths: Iterable[str]) -> list[Path]:
    """The runs that these paths stand for, each once."""
    return list({run.resolve(): run for path in paths for run in runs_in(path)}.values())


def folder_names(folders: Sequence[Path]) -> list[str]:
    """The shortest endings of the paths that tell them apart. A run named twice is numbered."""
    paths = [folder.resolve() for folder in folders]
    length = 1
    while len({path.parts[-length:] for path in paths}) < len(set(paths)):
        length += 1
    names = [str(Path(*path.parts[-length:])) for path in paths]
    return [f"{name} ({i + 1})" if name in names[:i] else name for i, name in enumerate(names)]


@contextmanager
def opened(folders: Sequence[Path]) -> Iterator[dict[str, Results]]:
    """The runs, by their folders' names."""
    with ExitStack() as stack:
        stores = (stack.enter_context(Store(folder)) for folder in folders)
        yield dict(zip(folder_names(folders), map(Results, stores), strict=True))


def table_format(file: Path) -> str:
    extension = file.suffix.lower()[1:]
    if extension not in ("md", "tex", "html", "csv", *FORMATS) or file.is_dir():
        raise InputError(
            f"out={file} must be a file name ending in .md, .tex, .html or .csv, or for a figure "
            "in .pdf, .svg or .png."
        )
    if extension in FORMATS:
        require_figures()
    if _is_a_runs_own(file):
        raise InputError(f"{file} is that run's own report. Choose another out=.")
    return extension


def write_pivot(pivot: Pivot, file: Path, *, private: bool) -> None:
    content: str | bytes
    match extension := table_format(file):
        case "csv":
            content = pivot.csv()
        case "html":
            content = table_page(pivot.table, pivot.report, pivot.opening)
        case "md" | "tex":
            content = exports(pivot.table, pivot.caveat, name=file.stem)[extension]
        case _:
            content = pivot_figure(pivot, extension)
    OutFolder(file.parent, _PIVOT, private=private).write({file.name: content})


def _names(results: Results, summary: Summary, cases: bool) -> list[str]:
    """Folders may be named after patients, so a page without cases numbers its runs instead."""
    model, folder = results.manifest.model_name, results.store.folder
    if not cases:
        model, part = without_path(model), summary.benchmark and summary.benchmark.part
        return [model, f"{model} ({part})" if part else model]
    return [model, f"{model} ({folder.name})", f"{model} ({folder.parent.name}/{folder.name})"]


def _is_a_runs_own(page: Path) -> bool:
    return page.name.lower() == "report.html" and (page.parent / FILE).exists()


def _check_for_sharing(folder: Path, kind: Kind) -> None:
    """Such files are passed on as a folder, so it may hold no run and no other output of ours."""
    place = OutFolder(folder, kind)
    kinds, shared = place.kinds(), (SHARED_TABLE.name, SHARED_FIGURE.name, _SHARED_REPORT.name)
    files = {file.name: file for file in sorted(folder.glob("*")) if file.is_file()}
    for name, file in files.items():
        is_table = all(f"{file.stem}.{extension}" in files for extension in ("csv", "md", "tex"))
        is_page = file.suffix in (".html", ".htm") and place.starts_as(name, _REPORT)
        if kinds.get(name) not in shared and (name in (*kinds, FILE) or is_table or is_page):
            raise InputError(
                f"{folder} holds {name}, which is not known to be fit for sharing and would be "
                f"passed on with the rest. Choose another {kind.key}."
            )
