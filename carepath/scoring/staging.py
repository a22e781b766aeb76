"""Confusion tables and balanced accuracy for the staging tasks that have one answer."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from carepath._util.ordering import stage_order
from carepath.answers import Value, fold
from carepath.cohort.episode import Answerable
from carepath.cohort.gold import gold_of, is_right
from carepath.scoring.accumulator import Accumulator
from carepath.scoring.estimates import Names
from carepath.scoring.measures import balanced
from carepath.scoring.results import EpisodeResult, Results, TaskResult
from carepath.scoring.sources import RunTable
from carepath.stats.values import Mean, Record, absent

NO_ANSWER, OTHER_TEXT = "(none)", "(other)"
_MOST_SQUARE = 20


class ConfusionCell(Record):
    gold: str
    given: str
    count: int


class Confusion(Record):
    """`labels` are the gold classes and `columns` the answers.

    Up to 20 labels, `counts` has a row for each. Beyond that, `cells` lists those that are not 0.
    """

    labels: list[str]
    columns: list[str]
    counts: list[list[int]] | None = absent()
    cells: list[ConfusionCell] | None = absent()
    balanced_accuracy: Mean
    """The mean of the classes' recalls."""


class _Table:
    """Classes go by their text, since options may be lettered differently for each patient."""

    def __init__(self) -> None:
        self._spellings: dict[str, str] = {}
        self._offered: set[str] = set()
        self._cells: Counter[tuple[str, str]] = Counter()
        self._classes = Names()
        self._rows = array("i")

    def __len__(self) -> int:
        return self._cells.total()

    def add(
        self, part: Answerable, answer: Value | None, constant: Value | None, cluster: int
    ) -> None:
        right = is_right(part, answer)
        gold = self._name(part, gold_of(part))
        given = gold if right and not part.options else self._name(part, answer)
        if part.options:
            self._offered.add(given)
        self._cells[gold, given] += 1
        self._rows.extend((cluster, self._classes[gold], right, is_right(part, constant)))

    def result(self) -> Confusion:
        labels = sorted(self._classes, key=stage_order)
        known = dict.fromkeys([*labels, *sorted(self._offered - {NO_ANSWER}, key=stage_order)])
        cells: Counter[tuple[str, str]] = Counter()
        for (gold, given), number in self._cells.items():
            cells[gold, given if given in known or given == NO_ANSWER else OTHER_TEXT] += number
        other = [OTHER_TEXT] if any(given == OTHER_TEXT for _, given in cells) else []
        columns = [*known, *other, NO_ANSWER]
        counts = listed = None
        if len(labels) <= _MOST_SQUARE:
            counts = [[cells[gold, given] for given in columns] for gold in labels]
        else:
            pairs = sorted(cells, key=lambda pair: [*map(stage_order, pair)])
            listed = [ConfusionCell(gold=a, given=b, count=cells[a, b]) for a, b in pairs]
        return Confusion(
            labels=labels,
            columns=columns,
            counts=counts,
            cells=listed,
            balanced_accuracy=self._balanced(),
        )

    def _name(self, part: Answerable, value: Value | None) -> str:
        if not isinstance(value, str):
            return NO_ANSWER
        text = part.options.get(value) or value
        return self._spellings.setdefault(fold(text), text)

    def _balanced(self) -> Mean:
        clusters, classes, right, constant = np.array(self._rows, np.intp).reshape(-1, 4).T
        return balanced(np.zeros_like(classes), classes, clusters, right, constant)


class Staging(Accumulator):
    NEEDS = (RunTable,)

    def __init__(self, results: Results, table: RunTable) -> None:
        self._tables = {arm: defaultdict[str, _Table](_Table) for arm in results.arms}
        self._clusters, self._baseline = Names(), table.baseline

    def add(self, result: EpisodeResult) -> None:
        cluster = self._clusters[result.episode.cluster]
        for at, task in enumerate(result.episode.tasks):
            if task.phase != "staging":
                continue
            constants = {name: x for name, _, x in single_answers(self._baseline.result(task))}
            for (arm, _), results in result.tasks.items():
                for name, part, answer in single_answers(results[at]):
                    self._tables[arm][name].add(part, answer, constants[name], cluster)

    def of_arm(self, arm: str) -> dict[str, Confusion]:
        return {name: table.result() for name, table in self._tables[arm].items() if len(table) > 1}


def single_answers(result: TaskResult) -> Iterator[tuple[str, Answerable, Value | None]]:
    task = result.task
    if isinstance(task.answer, str):
        yield task.group, task, result.answer
    given = result.answer if isinstance(result.answer, dict) else {}
    for name, field in task.fields.items():
        if field.decides and isinstance(field.answer, str):
            yield f"{task.group}.{name}", field, given.get(name)
