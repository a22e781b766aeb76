"""Scores apart from the tasks that had an undecided flag when the run was last played."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from carepath._util.wording import count
from carepath.scoring.accumulator import Accumulator
from carepath.scoring.estimates import Flags
from carepath.scoring.metrics import METRICS, Metric, metric_of
from carepath.scoring.outcomes import Outcomes
from carepath.scoring.results import Results
from carepath.scoring.sources import RunTable
from carepath.stats.values import RunWarning
from carepath.store.records import FLAGS

Stored = dict[str, dict[str, list[str]]]
"""The codes of the undecided flags, by episode and task."""


def flags_of(results: Results) -> Stored:
    return results.store.meta(FLAGS) or {}


def unflagged(arm: Outcomes, flags: Stored) -> dict[str, Metric]:
    """A metric that counts patients leaves out those with a flag on any task."""
    tasks = arm.take(~flagged(arm, flags))
    patients = [at for at, name in enumerate(arm.table.patients) if name in flags]
    clean = arm.take(~np.isin(arm["patient"], patients))
    return {
        name: metric_of(measure(clean if measure(arm).whole else tasks))
        for name, measure in METRICS.items()
    }


def flagged(arm: Outcomes, flags: Stored, code: str | None = None) -> Flags:
    """For each row, whether its task has a flag, or one with this code."""
    names = dict(arm.table.names["task"])
    places = [
        at * len(names) + names[task]
        for at, patient in enumerate(arm.table.patients)
        for task, codes in flags.get(patient, {}).items()
        if task in names and (code is None or code in codes)
    ]
    return np.isin(arm["patient"].astype(np.int64) * len(names) + arm["task"], places)


class Flagged(Accumulator):
    NEEDS = (RunTable,)

    def __init__(self, results: Results, table: RunTable) -> None:
        self._flags, self._table = flags_of(results), table

    @staticmethod
    def applies(results: Results) -> bool:
        return bool(flags_of(results))

    def of_arm(self, arm: str) -> dict[str, Metric]:
        return unflagged(self._table.arm(arm), self._flags)

    def warnings(self) -> Iterator[RunWarning]:
        tasks = [codes for own in self._flags.values() for codes in own.values()]
        codes = Counter(code for own in tasks for code in own).most_common()
        text = (
            f"The record may mislead or give the answer away in {count(len(tasks), 'task')} of "
            f"{count(len(self._flags), 'patient')} ({', '.join(f'{c} {n:,}' for c, n in codes)}). "
            "The unflagged scores leave them out. `carepath check ... --flags FILE` lists them."
        )
        yield RunWarning(code="flagged", text=text, shareable=True)
