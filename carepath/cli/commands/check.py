"""Check the cohort and size the run, with no model call.

Takes the same keys as `run`. Every fault is listed, by file and place.
"""

import argparse

from carepath.cli import DONE, add_settings

arguments = add_settings


def main(args: argparse.Namespace) -> int:
    from carepath._util.console import show
    from carepath.api import configs_of
    from carepath.checks import scans, shortcuts, timeline
    from carepath.checks.reuse import check_reuse
    from carepath.checks.size import check_power, check_rubrics, check_size, check_window
    from carepath.engine.overlap import overlap_of
    from carepath.engine.plan import prepare

    checks = (check_size, check_power, scans.check, timeline.check, shortcuts.check, check_rubrics)
    for name, config in configs_of(args.settings).items():
        if name:
            show(f"\n{name}")
        plan = prepare(config)
        for check in checks:
            show(*check(plan))
        show(*check_reuse(plan))
        if config.trained_on:
            overlap_of(config.trained_on, plan.cohort, plan.renderer)
        # The default model is only a default: checking a cohort should not need it installed.
        if any(
            word.lstrip("+").startswith(("model", "experiment", "from=")) for word in args.settings
        ):
            plan.check()
            show(*check_window(plan))
    show("No faults found.")
    return DONE
