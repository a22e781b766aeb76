"""Rank runs, and say whether the best is settled.

Every pair is compared patient by patient, with Holm's correction for the number of pairs.

examples:
  carepath compare runs/sweep
  carepath compare runs/before runs/after --changed
"""

import argparse

from carepath.cli import DONE, INCOMPLETE


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", metavar="RUN", nargs="+", help="a run, or a folder of runs")
    parser.add_argument("--arm", help="the arm to compare (default: the one that most runs have)")
    parser.add_argument(
        "--overlap", action="store_true", help="if the cohorts differ, use the patients in common"
    )
    parser.add_argument(
        "--changed",
        action="store_true",
        help="list the tasks right in one run and wrong in another",
    )
    parser.add_argument("--json", action="store_true", help="print every figure as JSON")


def main(args: argparse.Namespace) -> int:
    import json

    from carepath._util.console import show
    from carepath.errors import InputError
    from carepath.report.blocks import Note
    from carepath.report.outputs import opened, run_folders
    from carepath.report.runs import Report
    from carepath.report.sections.ranking import changed_table, verdict
    from carepath.report.terminal import print_blocks, print_comparison
    from carepath.scoring.comparison import comparison_of, contest_of
    from carepath.scoring.disputes import changed_tasks, golds_to_check

    with opened(run_folders(args.runs)) as runs:
        if len(runs) < 2:
            raise InputError("compare needs two runs or more: carepath compare runs/a runs/b")
        contest = contest_of(runs, arm=args.arm, overlap=args.overlap)
        found, golds = comparison_of(contest), golds_to_check(contest)
        changed = changed_tasks(contest) if args.changed else []
    if args.json:
        lists = {"golds_to_check": golds} | ({"changed": changed} if args.changed else {})
        tasks = {key: [each.data() for each in listed] for key, listed in lists.items()}
        print(json.dumps({"finding": verdict(found)} | found.data() | tasks, indent=1))
    else:
        print_comparison(Report.of(contest.runs, found, golds), found)
        if found.differs_in:
            show(f"\nThe runs differ in: {', '.join(found.differs_in)}.")
        if args.changed:
            none = Note("No task is right in one run and wrong in another.")
            print_blocks([changed_table(changed, found.trials) if changed else none])
    return DONE if found.complete else INCOMPLETE
