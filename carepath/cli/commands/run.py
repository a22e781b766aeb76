"""Play, score and report. The same command again resumes.

examples:
  carepath run                          the synthetic demo on a small local model
  carepath run model=oracle             the same, with no model to download
  carepath run cohort=folder cohort.path=DIR 'arms=[full,no_images]' \\
      model=openai model.name=NAME model.base_url=http://127.0.0.1:8000/v1 out=runs/a
  carepath run -m model=vllm model.name=A,B,C jobs=3 out=runs/sweep

keys (the manual's page "Keys" explains each):
  patients   cohort, cohort.path, limit
  model      model, model.name, model.base_url, model.max_tokens, judge, aux
  arms       arms, experiment, arm.NAME.KEY, probes, prompt, vote, context_tokens, embedder
  pictures   slices, plane, image_size, max_pictures, window, mri_window, marks, captions,
             montage, send_as, slice_labels, align_visits
  scoring    extraction, matching, confidence, risk, on_overflow, trained_on
  running    out, seed, trials, concurrency, executor, budget, allow_hosts, config_dir
  sweeps     jobs, for how many runs of -m play at once, each on GPUs of its own
  earlier    from=RUN takes a run's settings and replies, and reuse=RUN its replies alone
"""

import argparse
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from carepath.cli import DONE, INCOMPLETE, add_settings, add_sweep, is_sweep

if TYPE_CHECKING:
    from carepath.scoring.summary import Summary


def arguments(parser: argparse.ArgumentParser) -> None:
    add_sweep(parser)
    parser.add_argument("--sweep-fd", type=int, help=argparse.SUPPRESS)
    parser.add_argument("-v", "--verbose", action="store_true", help="print every table")
    add_settings(parser)


def main(args: argparse.Namespace) -> int:
    from carepath.api import run_all

    if args.sweep_fd is not None:
        from carepath.cli.sweep.process import play_for_sweep

        return play_for_sweep(args.sweep_fd)
    if is_sweep(args):
        from carepath.cli.sweep.run import run_sweep

        return run_sweep(args.settings, verbose=args.verbose)
    runs = run_all(args.settings)
    print_runs(runs, verbose=args.verbose)
    return DONE if all(summary.complete for _, summary in runs.values()) else INCOMPLETE


def print_runs(runs: Mapping[str, tuple[Path, "Summary"]], *, verbose: bool) -> None:
    """What `run_all` gives."""
    from carepath._util.console import show
    from carepath._util.wording import count
    from carepath.report.sections.own_scores import parts_table
    from carepath.report.terminal import print_parts, print_summary

    summaries = {name: summary for name, (_, summary) in runs.items()}
    if parts := None if "" in runs else parts_table(summaries):
        print_parts(parts, summaries)
    for folder, summary in runs.values():
        if verbose or not parts:
            print_summary(summary, verbose=verbose)
        if not verbose and (reused := sum(u.reused or 0 for u in summary.usage.values())):
            calls = count(sum(usage.calls for usage in summary.usage.values()), "call")
            show(f"Reused from earlier runs: {reused:,} of {calls}.")
        show(f"Report: {folder / 'report.html'}")
