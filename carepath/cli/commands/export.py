"""Write a run as training data, as logs for Inspect, or as its benchmark's prediction file.

example:
  carepath export runs/a format=inspect out=logs

keys:
  arm=NAME      which arm (default: the first, or all for Inspect)
  trial=N       which trial, counted from 0 (default 0)

training data, for TRL's SFTTrainer:
  format=sft
  out=DIR       gets train.jsonl, images/ and patients.jsonl, the record for a run's trained_on=
  replies=gold  the right answers (default); own: the model's; strict: its strict successes
  cohort.KEY=V  where golds must be played again, what from= asks for, such as cohort.flags=FILE

logs for Inspect AI's viewer and scanners (the extra `inspect`):
  format=inspect
  out=DIR         gets a log for each arm, with a sample for each patient and trial
  pictures=false  leaves the pictures out

predictions, without format=:
  out=FILE      default: predictions.jsonl in the run folder. A folder of a cohort's parts
                gives one file for each, in out= or in its `predictions`.
"""

import argparse
from collections.abc import Mapping
from pathlib import Path

from carepath.cli import DONE, INCOMPLETE, add_settings
from carepath.errors import InputError


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run folder")
    add_settings(parser)


def main(args: argparse.Namespace) -> int:
    from carepath.config.compose import parse_words
    from carepath.store.folder import run_folder

    keys = parse_words(args.settings)
    formats = {"sft": _training_data, "inspect": _inspect_logs, None: _predictions}
    chosen = keys.get("format", "sft" if "replies" in keys else None)
    if chosen not in formats:
        raise InputError(f"format={chosen} is not known. Choose format=sft or format=inspect.")
    return formats[chosen](run_folder(args.run), keys)


def _inspect_logs(run: Path, keys: Mapping[str, str]) -> int:
    import shlex

    from carepath._util.console import show
    from carepath.inspect_logs.export import InspectExport

    export = InspectExport.build(keys)
    done = export.write(run)
    show(*map(str, done.files))
    if not done.complete:
        show("  Incomplete: the logs have no totals. Finish the run, and export again.")
    if done.private:
        show("  They hold clinical episodes, so only you can read them.")
    show(f"To open them: inspect view --log-dir {shlex.quote(str(export.out))}")
    return DONE if done.complete else INCOMPLETE


def _training_data(run: Path, keys: Mapping[str, str]) -> int:
    from carepath._util.console import show
    from carepath._util.wording import count
    from carepath.config.inherit import word
    from carepath.training.export import TEXT, TRAIN, SftExport

    cohort = {key: value for key, value in keys.items() if key.startswith("cohort.")}
    export = SftExport.build({key: value for key, value in keys.items() if key not in cohort})
    done = export.write(run, [f"{key}={value}" for key, value in cohort.items()])
    show(
        f"{export.out / TRAIN}: {count(done.conversations, 'conversation')} of "
        f"{count(done.patients, 'patient')} in the arm {done.arm}, with {done.replies:,} "
        f"{'gold' if export.replies == 'gold' else 'of its own'} "
        f"{'answer' if done.replies == 1 else 'answers'} and {count(done.pictures, 'picture')}."
    )
    if not done.pictures:
        show(f"  For a text-only model, {TEXT} has the same as plain strings.")
    if done.repeats:
        show(
            f"  This arm rewrites earlier messages, so rows repeat "
            f"{count(done.repeats, 'answer')}, possibly without the evidence."
        )
    for reason, patients in done.left_out.items():
        show(f"  Left out: {count(patients, 'patient')} with {reason}.")
    if done.unused_tasks:
        why = "with no gold" if export.replies == "gold" else "at or after a cut or missing reply"
        show(f"  Left out: {count(done.unused_tasks, 'task')} {why}.")
    if done.incomplete:
        show("  Incomplete: the run lacks some results. Finish it, and export again.")
    if done.private:
        show("  It holds clinical episodes, so only you can read its files.")
    show(f"When you evaluate the trained model, add {word('trained_on', str(export.out))}")
    return INCOMPLETE if done.incomplete else DONE


def _predictions(run: Path, keys: Mapping[str, str]) -> int:
    from carepath._util.benchmarks import load
    from carepath._util.console import show
    from carepath._util.wording import count, some
    from carepath.store.store import FILE, Store

    parts = [] if (run / FILE).exists() else sorted(at.parent for at in run.glob(f"*/{FILE}"))
    with Store(parts[0] if parts else run) as store:
        own = load(store.manifest().cohort.details.get("benchmark"), "export")
    if own is None:
        raise InputError(
            f"{run} is not a run of a benchmark with a prediction file of its own. Its replies "
            "are in answers.jsonl, which model=replay reads as it is. For training data, add "
            "format=sft out=DIR."
        )
    outcomes = own.Export.build(keys).write(run, parts)
    for outcome in outcomes:
        show(f"{outcome.path}: {count(outcome.rows, 'row')}")
        if outcome.missing:
            show(f"  Incomplete: no reply for {some(outcome.missing, 20)}. Resume the run.")
        if outcome.missing or outcome.partial:
            show("  The official scorer refuses a file that lacks any of the part's rows.")
    return INCOMPLETE if any(outcome.missing for outcome in outcomes) else DONE
