"""Make the table for a paper: one metric of any number of runs, such as models by arms.

examples:
  carepath table runs/a runs/b out=results.tex
  carepath table runs/sweep rows=slices metric=task_accuracy
  carepath table runs/sweep columns=strata.site metric=balanced_accuracy

keys:
  rows=model, columns=arm   model, arm, cohort, run, phase, group, strata.KEY, or a setting
  metric=strict             or all_diagnosis, all_treatment, task_accuracy, diagnosis_accuracy,
                            treatment_accuracy, balanced_accuracy or rubric_score
  arm=NAME                  only this arm
  out=FILE                  ending in .md, .tex, .html or .csv, or .pdf, .svg or .png for a figure
"""

import argparse
import re
from pathlib import Path

from carepath.cli import DONE, INCOMPLETE

_KEYS = ("rows", "columns", "metric", "arm", "out")


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "settings", nargs="+", metavar="RUN", help="a run or a folder of runs; or KEY=VALUE"
    )


def main(args: argparse.Namespace) -> int:
    from carepath._util.console import show
    from carepath._util.settings import unquote
    from carepath._util.wording import suggest
    from carepath.errors import InputError
    from carepath.report.outputs import opened, run_folders, table_format, write_pivot
    from carepath.report.pivot import Pivot
    from carepath.report.terminal import print_blocks, print_table

    given, paths = {}, []
    for word in args.settings:
        key, _, value = word.partition("=")
        # A sweep names its folders KEY=VALUE too.
        if not re.match(r"[\w.]+=", word) or (key not in _KEYS and Path(word).exists()):
            paths.append(word)
        elif key in _KEYS:
            given[key] = unquote(value)
        else:
            raise InputError(f"{key} is not a setting of `table`. {suggest(key, _KEYS)}")
    if not paths:
        raise InputError("Name a run, or a folder of runs: carepath table runs/a runs/b")
    out = Path(given["out"]).expanduser().absolute() if "out" in given else None
    if out:
        table_format(out)
    rows = given.get("rows", "arm" if given.get("columns") == "model" else "model")
    keys = rows, given.get("columns", "model" if rows == "arm" else "arm")
    with opened(run_folders(paths)) as runs:
        # A paper's reader never sees the folders, so the caption names models where that is enough.
        models = {run.manifest.model_name: run for run in runs.values()}
        named = models if len(models) == len(runs) and "run" not in keys else runs
        pivot = Pivot(named, keys, given.get("metric"), given.get("arm"))
    print_blocks(pivot.opening)
    print_table(pivot.table, pivot.report)
    if out:
        write_pivot(pivot, out, private=any(run.manifest.private for run in runs.values()))
        show(f"Table: {out}")
    return DONE if pivot.report.complete else INCOMPLETE
