"""Write a page of results and cases, for one run or several.

examples:
  carepath report runs/a                         runs/a/report.html
  carepath report runs/a --no-cases              runs/a/report-no-cases.html, for sharing
  carepath report runs/a runs/b --out ab.html    both side by side, and ranked
  carepath report runs/sweep                     every run in a folder, in its report.html
"""

import argparse
from pathlib import Path

from carepath.cli import DONE


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", metavar="RUN", help="a run, or a folder of runs")
    parser.add_argument(
        "--out", "-o", type=Path, metavar="FILE", help="for several runs, default ./comparison.html"
    )
    parser.add_argument(
        "--no-cases",
        action="store_true",
        help="for sharing: no patient's id, text or images, and no small strata",
    )
    parser.add_argument(
        "--tables",
        type=Path,
        metavar="DIR",
        help="also write the tables as CSV, Excel, Markdown and LaTeX",
    )
    parser.add_argument(
        "--figures", type=Path, metavar="DIR", help="also write each plot as a PDF for a paper"
    )


def main(args: argparse.Namespace) -> int:
    from carepath._util.console import show
    from carepath.report.outputs import run_folders, write_report
    from carepath.store.folder import run_folder

    folders = run_folders(args.runs)
    named = {run_folder(path).resolve(): run_folder(path) for path in args.runs}
    stem = next(iter(named.values())) / "report" if len(named) == 1 else Path("comparison")
    default = stem.with_name(stem.name + ("-no-cases" if args.no_cases else "") + ".html")
    page = (args.out or default).expanduser().absolute()
    tables = args.tables and args.tables.expanduser().absolute()
    figures = args.figures and args.figures.expanduser().absolute()
    report = write_report(folders, page, cases=not args.no_cases, tables=tables, figures=figures)
    show(f"Report: {page}" + (f" ({', '.join(report.flags)})" if report.flags else ""))
    if tables:
        show(f"Tables: {tables}")
    if figures:
        show(f"Figures: {figures}")
    return DONE
