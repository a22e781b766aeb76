"""Find why each answer was wrong, by asking the run's model again with one thing changed.

It writes causes.jsonl in the run folder, adds the causes to the report, and changes no score.

examples:
  carepath explain runs/a
  carepath explain runs/a arm=full episode=p01 all=true

keys:
  arm, episode, task                explain only this one
  all=true                          also find what each right answer rested on
  calls=32                          the most calls for one answer
  concurrency, budget, allow_hosts  as in `run`; the budget counts the run's own calls too
"""

import argparse

from carepath.cli import DONE, INCOMPLETE, add_settings


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run folder")
    add_settings(parser)


def main(args: argparse.Namespace) -> int:
    from carepath.explain.job import explain
    from carepath.report.blocks import Note
    from carepath.report.runs import Report, Run
    from carepath.report.sections.causes import causes
    from carepath.report.terminal import print_blocks
    from carepath.scoring.causes import FILE
    from carepath.store.folder import run_folder

    summary, finished = explain(args.run, *args.settings)
    folder = run_folder(args.run)
    said = f"Each answer is in {folder / FILE}, and marked on its case in report.html."
    if not finished:
        said = "INCOMPLETE: some answers are not explained yet. The same command resumes."
    print_blocks([*causes(Report([Run(summary.run.model, summary)])), Note(said)])
    return DONE if finished else INCOMPLETE
