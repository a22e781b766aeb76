"""Check the cohort and size the run, with no model call.

Takes the same keys as `run`. Every fault is listed, by file and place. With -m, every run of a
sweep is checked, and their sizes and prices are added up. Flags are doubts about the record, such
as a scan from after the cutoff or a report that states the answer; --flags writes them to a file.

example:
  carepath check cohort=tables cohort.path=cohort --flags cohort/flags.csv
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from carepath.cli import DONE, add_settings, add_sweep, is_sweep
from carepath.errors import InputError

if TYPE_CHECKING:
    from rich.console import RenderableType

    from carepath.engine.plan import RunPlan


def arguments(parser: argparse.ArgumentParser) -> None:
    add_sweep(parser)
    text = "write the flags to this CSV file, for a person to keep or drop; decisions in it stay"
    parser.add_argument("--flags", type=Path, metavar="FILE", help=text)
    add_settings(parser)


def main(args: argparse.Namespace) -> int:
    from carepath._util.console import show
    from carepath.api import configs_of
    from carepath.checks.flags import write_flags
    from carepath.engine.plan import prepare

    if is_sweep(args):
        from carepath.cli.sweep.check import check_sweep

        if args.flags:
            raise InputError("--flags is for one cohort. Remove -m, and give each key one value.")
        return check_sweep(args.settings)
    configs, undecided = configs_of(args.settings), 0
    if args.flags and len(configs) > 1:
        raise InputError("--flags is for one cohort, and this has several parts. Choose one.")
    for name, config in configs.items():
        if name:
            show(f"\n{name}")
        plan = prepare(config)
        # Before anything can stop the check, since this file is the way past a stop.
        written = write_flags(plan, args.flags) if args.flags else None
        try:
            for remark in remarks_on(plan, args.settings):
                show(remark)
        finally:
            if written:
                show(written)
        undecided += len(plan.review.open)
    if not undecided:
        show("No faults found.")
    else:
        hint = "" if args.flags else " Add --flags FILE to decide on them."
        show(f"Nothing stops a run, but tasks with undecided flags will be scored apart.{hint}")
    return DONE


def remarks_on(plan: "RunPlan", words: Sequence[str]) -> Iterator["RenderableType"]:
    """A fault is raised."""
    from carepath.checks import flags, scans, shortcuts, timeline
    from carepath.checks.reuse import check_reuse
    from carepath.checks.size import check_power, check_rubrics, check_size, check_window
    from carepath.engine.overlap import overlap_of

    checks = (check_size, check_power, scans.check, timeline.check, shortcuts.check, check_rubrics)
    for check in (*checks, check_reuse, flags.check):
        yield from check(plan)
    plan.review.check()
    if plan.config.trained_on:
        overlap_of(plan.config.trained_on, plan.cohort, plan.renderer)
    # The default model is only a default: checking a cohort should not need it installed.
    if any(word.lstrip("+").startswith(("model", "experiment", "from=")) for word in words):
        plan.check()
        yield from check_window(plan)
