"""`run -m`: play the runs, then print each one's results and their comparison."""

import argparse
import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from carepath._util.console import show
from carepath.cli import BAD_INPUT, DONE, INCOMPLETE
from carepath.cli.commands import compare
from carepath.cli.commands.run import print_runs
from carepath.cli.sweep.plan import folder_name, plan_sweep
from carepath.cli.sweep.schedule import Ended, play
from carepath.errors import InputError
from carepath.report.blocks import Note
from carepath.report.runs import Report, Run
from carepath.report.sections.headline import scores_table, with_unflagged
from carepath.report.terminal import print_blocks
from carepath.scoring.summary import Summary
from carepath.store.folder import keep_order

_Done = Sequence[tuple[str, Path, Summary]]


def run_sweep(words: Sequence[str], *, verbose: bool = False) -> int:
    """A run that fails does not stop the others."""
    sweep = plan_sweep(words)
    if sweep.out:
        keep_order(sweep.out, [folder_name(run.label) for run in sweep.runs])
    ended, done = play(sweep), []
    for number, (label, end) in enumerate(ended.items(), 1):
        show(f"\n[{number}/{len(ended)}] {label}: {end.state}")
        parts = {name: (folder, _summary(folder)) for name, folder in end.folders.items()}
        if parts:
            print_runs(parts, verbose=verbose)
        if end.code == DONE:
            done += [(f"{label} {name}".strip(), *part) for name, part in parts.items()]
    if done:
        _print_scores(done)
        _print_comparisons(done)
        places = shlex.join(_near(folder) for _, folder, _ in done)
        print_blocks([Note(f"For a table of every arm: carepath table {places}")])
    _print_failures(ended)
    codes = [end.code for end in ended.values()]
    return BAD_INPUT if BAD_INPUT in codes else INCOMPLETE if any(codes) else DONE


def _summary(folder: Path) -> Summary:
    return Summary.model_validate_json((folder / "summary.json").read_bytes())


def _print_scores(done: _Done) -> None:
    rows = [
        row
        for label, _, summary in done
        for arm in Report([Run(label, summary)]).arms
        for row in with_unflagged([label, arm.label], arm.scores.metrics, arm.scores.unflagged)
    ]
    trials = (summary.run.trials for _, _, summary in done)
    scores = scores_table("Every arm of each run", ["Run", "Arm"], rows, trials)
    print_blocks([scores.with_constant_row()])


def _print_comparisons(done: _Done) -> None:
    """What `carepath compare` says of the runs on each cohort."""
    by_cohort = defaultdict[str, list[str]](list)
    for _, folder, summary in done:
        by_cohort[summary.run.cohort_hash].append(str(folder))
    compare.arguments(parser := argparse.ArgumentParser())
    for folders in (each for each in by_cohort.values() if len(each) > 1):
        try:
            compare.main(parser.parse_args(folders))
        except InputError as error:
            print_blocks([Note(f"These runs are not compared. {error}", warning=True)])


def _print_failures(ended: Mapping[str, Ended]) -> None:
    if failed := [f"{label}: {end.state}" for label, end in ended.items() if end.code]:
        hint = "Those runs are not compared. The same command resumes them."
        print_blocks([*(Note(text, warning=True) for text in failed), Note(hint)])


def _near(folder: Path) -> str:
    return str(folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder)
