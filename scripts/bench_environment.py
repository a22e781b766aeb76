"""How many steps a second `carepath.Environment` takes on text, and whether its memory grows.

Speed is in CPU time, on synthetic patients without scans, and `messages` is read at every step.
Memory is resident size (Linux), over patients of five turns. No two rollouts are the same.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import count, cycle, islice
from pathlib import Path

from harness.measure import machine
from harness.workload import PHASES, write_workload

import carepath
from carepath.synth.cohort import write_cohort
from carepath.synth.recipe import Recipe

GROUP = 8
Replies = Callable[[], Iterator[str]]


def answer_lines() -> Iterator[str]:
    return (f"Answer: {letter}" for letter in cycle("ABCD"))


def sentences() -> Iterator[str]:
    return (f"Note {n} points this way.\n{line}" for n, line in zip(count(), answer_lines()))


def play(env: carepath.Environment, ids: Iterable[str], group: int, replies: Iterator[str]) -> int:
    """The number of steps."""
    steps = 0
    for episode_id in ids:
        for _ in range(group):
            rollout = env.reset(episode_id)
            while not rollout.done:
                steps += bool(rollout.messages)
                rollout.step(next(replies))
    return steps


def speed(words: list[str], patients: int, group: int, replies: Replies) -> float:
    """In an environment of its own, so that every patient is met for the first time."""
    env = carepath.Environment(*words)
    began = time.process_time()
    steps = play(env, islice(env.episodes, patients), group, replies())
    return steps / (time.process_time() - began)


def mebibytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20


def report_speed(work: Path, patients: int) -> None:
    list(write_cohort(Recipe(patients=patients, scans=False, out=work / "synthetic")))
    cohorts = {"folder": [f"cohort.path={work / 'synthetic'}"], "fresh": ["synth.scans=false"]}
    print("patients   rollouts of each   steps a second: answer line   sentence and answer line")
    for name, words in cohorts.items():
        for group in (GROUP, 1):
            short, long = (speed(words, patients, group, r) for r in (answer_lines, sentences))
            print(f"{name:11}{group:16}{short:30,.0f}{long:27,.0f}", flush=True)


def report_memory(work: Path, rollouts: int) -> None:
    """There are more patients than the environment keeps at hand."""
    write_workload(work / "short", 500, 0, 0)
    env = carepath.Environment(f"cohort.path={work / 'short'}")
    lines = answer_lines()
    replies = (reply for first in sentences() for reply in (first, *islice(lines, len(PHASES) - 1)))
    ids, sizes = cycle(env.episodes), []
    for _ in range(10):
        play(env, islice(ids, rollouts // 10 // GROUP), GROUP, replies)
        sizes.append(mebibytes())
    print(f"\nMiB after each tenth of {rollouts:,} rollouts:", *(f"{size:.1f}" for size in sizes))
    print(f"last against first: {sizes[-1] / sizes[0]:.2f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patients", type=int, default=100, metavar="N")
    parser.add_argument("--rollouts", type=int, default=100_000, metavar="N")
    args = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as folder:
        report_speed(Path(folder), args.patients)
        report_memory(Path(folder), args.rollouts)


if __name__ == "__main__":
    main()
