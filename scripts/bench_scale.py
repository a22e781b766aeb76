"""How `run`, reuse, `score` and `report` grow with the cohort, in three arms.

Synthetic patients of 5 turns and 2 small pictures, answered by `model=random`, so that all of the
cost is the harness's. In the `ordinary` cohort all patients have the same options and phases. In
the `worst`, each has option texts and two phase names of their own, which the summary must list.

`reuse` is `run from=` the first run. Both include start-up, scoring and the report, and both start
with an empty cache. It exits 1 if reuse takes longer than the run, or if ten times the replies take
over 1.5 times the memory.
"""

import argparse
import json
import math
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from harness.measure import CAREPATH, Cost, machine, measure
from harness.workload import PHASES, write_workload

ARMS = ("full", "no_images", "swapped_images")
TASKS = len(PHASES) * len(ARMS)
CALLS = TASKS - (len(ARMS) - 1)
"""For each patient. The first task has no picture yet, so its arms share a call."""
COHORTS = ("ordinary", "worst")
COMMANDS = ("run", "reuse", "score", "report")
OUTPUTS = ("summary.json", "report.html")
FLAT = 1.5


def own_names(file: Path) -> None:
    episodes = [json.loads(line) for line in file.read_text().splitlines()]
    for episode in episodes:
        for task in episode["tasks"]:
            task["options"] = {
                k: f"{text} of {episode['id']}" for k, text in task["options"].items()
            }
        for task, role in zip(episode["tasks"][-2:], ("treatment", "none"), strict=True):
            task |= {"phase": f"{task['phase']} of {episode['id']}", "role": role}
    file.write_text("".join(json.dumps(episode) + "\n" for episode in episodes))


def costs_at(cohort: str, replies: int, names: Sequence[str]) -> dict[str, Cost]:
    """Of each command, on enough patients for that many replies."""
    patients, costs = math.ceil(replies / CALLS), {}
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        write_workload(work / "cohort", patients, 2, 32)
        if cohort == "worst":
            own_names(work / "cohort" / "episodes.jsonl")
        keys = ["cohort=folder", f"cohort.path={work / 'cohort'}", f"arms=[{','.join(ARMS)}]"]
        commands: dict[str, list[object]] = {
            "run": ["run", *keys, "model=random", f"out={work / 'run'}"],
            "reuse": ["run", f"from={work / 'run'}", f"out={work / 'reuse'}"],
            "score": ["score", work / "run"],
            "report": ["report", work / "run"],
        }
        for name in names:
            env = {"CAREPATH_CACHE": str(work / f"cache of {name}")}
            costs[name] = cost = measure([*CAREPATH, *commands[name]], env)
            each = 1000 * cost.cpu / (patients * TASKS)
            figures = f"{cost.wall:9.1f}{cost.cpu:8.1f}{each:16.2f}{cost.mebibytes:11.0f}"
            print(f"{name:8}{patients:9,}{figures}   {outcome(work, name, replies)}", flush=True)
    return costs


def outcome(work: Path, name: str, replies: int) -> str:
    """What a command did. A run that falls short of the replies ends the benchmark."""
    if name not in ("run", "reuse"):
        file = work / "run" / OUTPUTS[name == "report"]
        return f"{file.name} of {file.stat().st_size / 1e6:.1f} MB"
    usage = json.loads((work / name / "summary.json").read_text())["usage"]["model"]
    made, reused = usage["calls"] - usage["reused"], usage["reused"]
    said = f"{made:,} replies made, {reused:,} reused"
    wanted, other = (made, reused) if name == "run" else (reused, made)
    if wanted < replies or other:
        sys.exit(f"{name}: {said}, where {replies:,} of one kind were due.")
    return said


def is_met(cohort: str, replies: int, names: Sequence[str]) -> bool:
    print(f"\nThe {cohort} cohort")
    print("command  patients   wall s   CPU s   CPU ms a task   peak MiB", flush=True)
    small, large = (costs_at(cohort, each, names) for each in (replies // 10, replies))
    for name in names:
        print(
            f"{name:8}at ten times the size: {large[name].cpu / small[name].cpu:.1f}x the CPU, "
            f"{large[name].mebibytes / small[name].mebibytes:.2f}x the memory"
        )
    made, reused = large["run"], large["reuse"]
    wall, cpu = reused.wall / made.wall, reused.cpu / made.cpu
    growth = reused.mebibytes / small["reuse"].mebibytes
    verdicts = {
        f"reuse takes {wall:.2f}x the run's time and {cpu:.2f}x its CPU": max(wall, cpu) <= 1,
        f"its memory grows {growth:.2f}x, of at most {FLAT}x": growth <= FLAT,
    }
    for text, met in verdicts.items():
        print(f"{'Met' if met else 'NOT MET'}: {text}", flush=True)
    return all(verdicts.values())


def main() -> None:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("--replies", type=int, default=100_000, help="and a tenth of that")
    parser.add_argument("--cohort", choices=COHORTS, help="by default, both")
    parser.add_argument("--reuse", action="store_true", help="leave out `score` and `report`")
    args = parser.parse_args()
    if args.replies < 20 * CALLS:
        parser.error(f"--replies must be at least {20 * CALLS}, so that each patient has a donor")
    print(machine())
    names = COMMANDS[:2] if args.reuse else COMMANDS
    met = [is_met(name, args.replies, names) for name in COHORTS if args.cohort in (None, name)]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
