"""Prove a model's set-up with a few made-up requests, and exit with 1 if it is broken.

Takes the same keys as `run`. The cohort only sets how large the requests are: nothing of a patient
is sent, and nothing is stored.

example:
  carepath doctor model=openai model.name=my-vlm model.base_url=http://127.0.0.1:8000/v1
"""

import argparse

from carepath.cli import DONE, GATE_NOT_MET, add_settings


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the checks as JSON")
    add_settings(parser)


def main(args: argparse.Namespace) -> int:
    import json

    from carepath._util.console import show
    from carepath.api import configs_of
    from carepath.checks.doctor import Check, examine
    from carepath.engine.loop import run_async
    from carepath.engine.plan import prepare

    checks: list[Check] = []

    def tell(check: Check) -> None:
        checks.append(check)
        if not args.json:
            show(f"{check.status:<7} {check.name:<8}  {check.detail}")

    plans = {name: prepare(config) for name, config in configs_of(args.settings).items()}
    name = max(plans, key=lambda name: plans[name].sizes.most_pixels.pixels)
    if name and not args.json:
        show(f"Sized for {name}, whose requests hold the most pixels.")
    run_async(examine(plans[name], tell))
    failed = [check.name for check in checks if check.status == "fail"]
    if args.json:
        print(json.dumps({"ok": not failed, "checks": [c._asdict() for c in checks]}, indent=1))
    else:
        show(f"The set-up is broken: {', '.join(failed)}." if failed else "The set-up works.")
    return GATE_NOT_MET if failed else DONE
