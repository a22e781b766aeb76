"""The table under all scores: a row for each task, arm and trial.

The patients are read once. A metric adds the `columns` that it needs, and is then a function of one
arm's `Outcomes`. The constant answer is played as one more arm, so every column has its baseline.
"""

from __future__ import annotations

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, get_args

import numpy as np

from carepath._util.ordering import stage_order
from carepath.cohort.episode import PHASE_ROLES, Episode
from carepath.cohort.scan_tasks import scan_tasks, scans_shown
from carepath.request import Status
from carepath.scoring.baseline import Baseline
from carepath.scoring.estimates import (
    Flags,
    Names,
    Numbers,
    Values,
    estimate,
    firsts,
    per_cluster,
    rate,
    rate_of_sums,
    split,
)
from carepath.scoring.results import Results, TaskResult
from carepath.stats.values import Mean, Rate

CONSTANT = ""
"""The arm of the constant answer, which has every patient in one trial."""
STATUSES: tuple[Status, ...] = get_args(Status)
"""The column `status` holds a wrong task's position here, and `RIGHT` for a right one."""
FAILED, RIGHT = STATUSES.index("failed"), len(STATUSES)

Played = Mapping[tuple[str, int], Sequence[TaskResult]]
"""One patient's results, by arm and trial."""
Named = Literal["task", "phase", "group"]
_OF_TASK = (
    *("patient", "cluster", "task", "phase", "group"),
    *("diagnosis", "treatment", "strict", "closed", "pictured", "on_scan"),
)
_OF_PLAY = ("arm", "trial")
_MOST_TRIALS = 2**16


class Play(NamedTuple):
    """One patient in one arm and trial. `others` are their results in all of them."""

    episode: Episode
    arm: str
    trial: int
    results: Sequence[TaskResult]
    others: Played
    table: Table


Fill = Callable[[Play], Iterable[Sequence[float] | None]]


class Columns(NamedTuple):
    names: tuple[str, ...]
    fill: Fill


def columns(*names: str) -> Callable[[Fill], Columns]:
    """For a function that gives these numbers for each task in turn, or None where it has none."""
    return lambda fill: Columns(names, fill)


def play_name(episode: str, trial: int, trials: int) -> str:
    return episode if trials == 1 else f"{episode} (trial {trial + 1})"


class Table:
    """Add every patient before reading an `arm`. One that does not apply to them has no rows."""

    run: Results
    """Of a table that holds one run's own arms."""

    def __init__(self, arms: Sequence[str], trials: int, baseline: Baseline | None = None) -> None:
        self.arms, self.trials = list(arms), trials
        self.baseline = baseline or Baseline({})
        self.patients: list[str] = []
        self.names = defaultdict[str, Names](Names)
        """For each column that holds names, the numbers that stand for them."""
        self.strata: defaultdict[str, defaultdict[str, list[int]]]
        self.strata = defaultdict(lambda: defaultdict(list))
        self._tasks, self._plays = array("i"), array("i")
        self._status, self._item, self._play = bytearray(), array("i"), array("i")
        self._added: dict[Columns, tuple[array[int], array[float]]] = {}
        self._arms: dict[str, Values] = {}
        self._owners: dict[str, Columns] = {}

    def include(self, more: Columns) -> None:
        self._added.setdefault(more, (array("i"), array("d")))
        for name in more.names:
            if self._owners.setdefault(name, more) is not more:
                raise ValueError(f"two metrics have a column {name!r}")

    def changes_nothing(self, arm: str, against: str) -> bool:
        """Whether the two sent the same requests, so that their contrast tests nothing."""
        return False

    def add_patient(self, episode: Episode, played: Played) -> None:
        patient, first, names = len(self.patients), len(self._tasks) // len(_OF_TASK), self.names
        self.patients.append(episode.id)
        for key, value in episode.strata.items():
            self.strata[key][value].append(patient)
        on_scan, strict = {task.id for task in scan_tasks(episode)}, episode.has_strict
        for task in episode.tasks:
            self._tasks.extend((patient, names["cluster"][episode.cluster], names["task"][task.id]))
            self._tasks.extend((names["phase"][task.phase], names["group"][task.group]))
            roles = task.role == "diagnosis", task.role == "treatment"
            self._tasks.extend((*roles, strict and any(roles), not task.rubric))
            self._tasks.extend((bool(scans_shown(episode, task)), task.id in on_scan))
        constant = (CONSTANT, 0), [self.baseline.result(task) for task in episode.tasks]
        for (arm, trial), results in (constant, *played.items()):
            play = Play(episode, arm, trial, results, played, self)
            for more, (rows, values) in self._added.items():
                for row, found in enumerate(more.fill(play), len(self._status)):
                    if found is not None:
                        rows.append(row)
                        values.extend(found)
            self._status.extend(map(_status, results))
            self._item.extend(range(first, first + len(results)))
            self._play.extend([len(self._plays) // len(_OF_PLAY)] * len(results))
            self._plays.extend((names["arm"][arm], trial))

    def arm(self, name: str) -> Outcomes:
        if name not in self._arms:
            arms = self.column("arm", np.arange(len(self._status)))
            self._arms[name] = np.flatnonzero(arms == self.names["arm"][name]).astype(np.intc)
        return Outcomes(self, name, self._arms[name])

    @cached_property
    def constant(self) -> Outcomes:
        """Its rows are the cohort's tasks, in order."""
        return self.arm(CONSTANT)

    @cached_property
    def statuses(self) -> Values:
        return np.frombuffer(self._status, np.uint8)

    def column(self, name: str, rows: Numbers) -> Values:
        """`item` numbers the cohort's tasks, and `play` each patient in each arm and trial."""
        if name == "right":
            return np.asarray(self.statuses.take(rows) == RIGHT)
        if name in self._own:
            values, by = self._own[name]
            return values[rows if by is None else by.take(rows)]
        more = self._owners[name]
        (filled, at), found = self.filled(more, rows), np.zeros(len(rows))
        values = np.frombuffer(self._added[more][1])
        found[filled] = values[at * len(more.names) + more.names.index(name)]
        return found

    @cached_property
    def _own(self) -> dict[str, tuple[Values, Values | None]]:
        """Each column's values and, if they are a task's or a play's, which that is for a row."""
        item, play = np.frombuffer(self._item, np.intc), np.frombuffer(self._play, np.intc)
        own: dict[str, tuple[Values, Values | None]]
        own = {"status": (self.statuses, None), "item": (item, None), "play": (play, None)}
        for names, flat, by in ((_OF_TASK, self._tasks, item), (_OF_PLAY, self._plays, play)):
            whole = np.frombuffer(flat, np.intc).reshape(-1, len(names))
            own |= {name: (whole[:, at], by) for at, name in enumerate(names)}
        return own

    def filled(self, more: Columns, rows: Numbers) -> tuple[Flags, Numbers]:
        """Which of these rows have values in those columns, and where they are kept."""
        return _find(rows, np.frombuffer(self._added[more][0], np.intc))

    @cached_property
    def phases(self) -> list[str]:
        """Our own phases keep their usual order. Others go by how far along they are on average."""
        patient, phase, names = (
            self.constant["patient"],
            self.constant["phase"],
            self.names["phase"],
        )
        position = np.arange(len(patient)) - np.searchsorted(patient, patient)
        along = np.bincount(phase, weights=position) / np.bincount(phase)
        usual = (name for name in PHASE_ROLES if name in names)
        order = sorted(names, key=lambda name: along[names[name]])
        return [next(usual) if name in PHASE_ROLES else name for name in order]


Of = str | Callable[["Outcomes"], Values]
"""A column, or a function of some."""


@dataclass(frozen=True)
class Outcomes:
    """Some rows of one arm, by patient, trial and task. A column is 0 where it has no value."""

    table: Table
    arm: str
    rows: Numbers
    whole: bool = False
    """Whether a patient's rows in one trial count as one, which is right only if they all are."""

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, of: Of) -> Values:
        return self.table.column(of, self.rows) if isinstance(of, str) else of(self)

    @property
    def complete(self) -> bool:
        """Whether every row has a result. A figure that would blame the model for one waits."""
        return FAILED not in self["status"]

    def take(self, places: Numbers | Flags) -> Outcomes:
        return Outcomes(self.table, self.arm, self.rows[places], self.whole)

    def where(self, of: Of) -> Outcomes:
        return self.take(self[of] != 0)

    def named(self, column: Named, names: Iterable[str]) -> Outcomes:
        return self.take(np.isin(self[column], [self.table.names[column][x] for x in names]))

    def having(self, more: Columns) -> Outcomes:
        return self.take(self.table.filled(more, self.rows)[0])

    def per_patient(self, whole: bool = True) -> Outcomes:
        return Outcomes(self.table, self.arm, self.rows, whole)

    @property
    def constant(self) -> Outcomes:
        """The constant answer's row for each of these."""
        return self.table.constant.take(self["item"])

    def by(self, column: Named) -> Iterator[tuple[str, Outcomes]]:
        """Every name in the cohort, though it may have no row here. Phases come in path order."""
        names = self.table.names[column]
        places = split(self[column], len(names))
        order = self.table.phases if column == "phase" else names
        return ((name, self.take(places[names[name]])) for name in order)

    def by_trial(self) -> list[Outcomes]:
        return [*map(self.take, split(self["trial"], self.table.trials))]

    def by_stratum(self, key: str) -> Iterator[tuple[str, Outcomes]]:
        starts = self._starts
        for value, patients in sorted(
            self.table.strata[key].items(), key=lambda x: stage_order(x[0])
        ):
            yield (
                value,
                self.take(np.concatenate([np.arange(*starts[p : p + 2]) for p in patients])),
            )

    def paired(self, other: Outcomes) -> tuple[Outcomes, Outcomes]:
        """Both, on the tasks and trials that they share. Their tables must have one cohort."""
        shared, places = _find(self._keys, other._keys)
        return self.take(shared), other.take(places)

    @cached_property
    def leads(self) -> Outcomes:
        """The first row of each thing that is counted."""
        return self.take(self._firsts) if self.whole else self

    def counted(self, values: Values, join: np.ufunc = np.logical_and) -> Values:
        """From a value for each row, one for each thing that is counted."""
        return join.reduceat(values, self._firsts) if self.whole else values

    def rate(self, of: Of = "right", join: np.ufunc = np.logical_and) -> Rate:
        """The share that is 1 in a column of 0 and 1. `join` makes one of a patient's rows."""
        own, constant, clusters = self[of], self.constant[of], self["cluster"]
        if self.whole:
            at = firsts(self["play"])
            own, constant, clusters = (
                join.reduceat(own, at),
                join.reduceat(constant, at),
                clusters[at],
            )
        return rate(own, clusters, constant if self["closed"].any() else None)

    def ratio(self, part: Of, total: Of | None = None) -> Rate:
        """Of two columns' sums, or of one's and the rows, where no constant has a meaning."""
        totals = np.ones(len(self)) if total is None else self[total]
        return rate_of_sums(*per_cluster(self["cluster"], self[part], totals)[:2], baseline=None)

    def mean(self, of: Of) -> Mean:
        found = estimate(self[of], self["cluster"])
        return Mean(**dict(found), baseline=self.constant[of].mean() if len(self) else None)

    @cached_property
    def _firsts(self) -> Numbers:
        return firsts(self["play"])

    @cached_property
    def _keys(self) -> Numbers:
        """They rise from row to row, and are the same in every arm."""
        play = self["patient"].astype(np.intp) * _MOST_TRIALS + self["trial"]
        return np.asarray(play * len(self.table.constant) + self["item"])

    @cached_property
    def _starts(self) -> Numbers:
        return self["patient"].searchsorted(np.arange(len(self.table.patients) + 1))


def _find(wanted: Values, ordered: Values) -> tuple[Flags, Numbers]:
    """Which of these are among the ordered values, and where those stand."""
    at = ordered.searchsorted(wanted)
    found = ordered.searchsorted(wanted, "right") > at
    return found, at[found]


def _status(result: TaskResult) -> int:
    if result.missing:
        return FAILED
    return RIGHT if result.correct else STATUSES.index(result.status)
