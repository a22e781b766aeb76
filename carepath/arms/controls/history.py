"""Controls that change the earlier answers which a later task is shown."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from pydantic import PrivateAttr

from carepath.answers import Value, write_own_answer
from carepath.arms.base import Arm, RunContext, Stage
from carepath.arms.turn import Ask, Exchange, Turn
from carepath.cohort.constants import Rule, answer_by, commonest_golds
from carepath.cohort.episode import Answerable, Task
from carepath.cohort.gold import gold_of, is_right, same_answer
from carepath.cutoff import Question, questions_of
from carepath.request import Reply

_NO_HISTORY = "no task is shown an earlier answer"


class NoHistory(Arm):
    """All the visible evidence in one message, with no earlier question or answer."""

    stage = Stage.HISTORY

    def skip_reason(self, turns: list[Turn]) -> str | None:
        return None if _quoted([turn.question for turn in turns]) else _NO_HISTORY

    async def transform(self, turn: Turn, ask: Ask) -> Turn:
        return replace(turn, history=())


class GoldHistory(Arm):
    """Right answers in place of the model's.

    A reply that gave the gold stays as it was, so this arm makes the same requests as one without
    it until the model's first error. An open answer has no gold, and stays too. Orders follow
    the history that is shown, so the gold places them.
    """

    uses = frozenset({"gold"})
    stage = Stage.HISTORY

    def skip_reason(self, turns: list[Turn]) -> str | None:
        quoted = _quoted([turn.question for turn in turns])
        return None if any(question.form.kind != "open" for question in quoted) else _NO_HISTORY

    def order_by(self, turn: Turn, answer: Value | None) -> Value | None:
        task = turn.handles.tasks()[turn.question.index]
        return put_right(Exchange(turn.question, "", answer), task).answer

    async def transform(self, turn: Turn, ask: Ask) -> Turn:
        tasks = turn.handles.tasks()
        history = (put_right(past, tasks[past.question.index]) for past in turn.history)
        return replace(turn, history=tuple(history))


class WrongHistory(Arm):
    """One earlier diagnosis is replaced by a wrong one. Its own task keeps the model's answer.

    It is never one that orders evidence, since the record would then contradict the history.
    """

    uses = frozenset({"gold"})
    stage = Stage.RECORD  # after gold_history, which would undo it
    _texts: dict[tuple[str, str], list[str]] = PrivateAttr()

    def prepare(self, context: RunContext) -> None:
        """A short text has no options, so its wrong answers are other patients' right ones."""
        texts = defaultdict(set)
        for episode in context.cohort or ():
            for task in (task for task in episode.tasks if task.role == "diagnosis"):
                for name, part in _deciding(task):
                    if not part.options and isinstance(part.answer, str):
                        texts[task.group, name].add(part.answer)
        self._texts = {key: sorted(found) for key, found in texts.items()}

    def skip_reason(self, turns: list[Turn]) -> str | None:
        return None if self._plant(turns[0]) else "no later task is shown a diagnosis to falsify"

    async def transform(self, turn: Turn, ask: Ask) -> Turn:
        if (planted := self._plant(turn)) is None or planted[0] >= turn.question.index:
            return turn
        index, field, wrong = planted
        history = list(turn.history)
        for position, past in enumerate(history):
            if past.question.index == index:
                own = past.answer if isinstance(past.answer, dict) else {}
                history[position] = _saying(past, own | {field: wrong} if field else wrong)
                turn.record["planted"] = {"task": past.question.id, "answer": wrong}
        return replace(turn, history=tuple(history))

    def _plant(self, turn: Turn) -> tuple[int, str, Value] | None:
        """The task's index, its field if any, and the wrong answer. Work-up is the last resort."""
        tasks, rng = turn.handles.tasks(), turn.rng("wrong_history")
        quoted, ordering = _quoted(questions_of(tasks)), turn.handles.ordering_tasks()
        order = [q.index for q in quoted if q.role == "diagnosis" and q.id not in ordering]
        rng.shuffle(order)
        for index in sorted(order, key=lambda index: tasks[index].phase == "workup"):
            task = tasks[index]
            for name, part in _deciding(task):
                wrong = _wrong(part, self._texts.get((task.group, name), ()), rng)
                if wrong is not None:
                    return index, name, wrong
        return None


class ConstantDiagnosis(Arm):
    """Diagnosis tasks get their group's commonest answer without a call; care is the model's."""

    uses = frozenset({"gold"})
    _commonest: dict[str, Rule] = PrivateAttr()

    def prepare(self, context: RunContext) -> None:
        self._commonest = commonest_golds(context.cohort or ())

    def skip_reason(self, turns: list[Turn]) -> str | None:
        fixed = any(_is_closed_diagnosis(turn.question) for turn in turns)
        return None if fixed else "there is no diagnosis task with a gold answer"

    async def answer(self, turn: Turn, ask: Ask) -> Reply:
        if not _is_closed_diagnosis(turn.question):
            return await super().answer(turn, ask)
        task = turn.handles.tasks()[turn.question.index]
        value = answer_by(task, self._commonest.get(task.group, {}))
        return Reply("No answer." if value is None else write_own_answer(turn.question.form, value))


def _is_closed_diagnosis(question: Question) -> bool:
    return question.role == "diagnosis" and question.form.kind != "open"


def _quoted(questions: Sequence[Question]) -> list[Question]:
    """The tasks whose answers a later task is shown, in the conversation or in its prompt."""
    filled = {fill.task for question in questions for fill in question.fills.values()}
    chat = [question.id for question in questions if not question.standalone][:-1]
    return [question for question in questions if question.id in {*filled, *chat}]


def put_right(past: Exchange, task: Task) -> Exchange:
    gold = gold_of(task)
    if gold is None:
        return past
    if not isinstance(gold, dict):
        return past if same_answer(task, past.answer, gold) else _saying(past, gold)
    own = past.answer if isinstance(past.answer, dict) else {}
    wrong = {
        name: value
        for name, value in gold.items()
        if value is not None and not same_answer(task.fields[name], own.get(name), value)
    }
    return _saying(past, {name: wrong.get(name, own.get(name)) for name in gold}) if wrong else past


def _saying(past: Exchange, value: Value) -> Exchange:
    return Exchange(past.question, write_own_answer(past.question.form, value), value)


def _deciding(task: Task) -> list[tuple[str, Answerable]]:
    fields: list[tuple[str, Answerable]] = [(n, f) for n, f in task.fields.items() if f.decides]
    return fields or ([] if task.rubric else [("", task)])


def _wrong(part: Answerable, texts: Sequence[str], rng: random.Random) -> Value | None:
    """A random wrong answer. For a set, that is the gold with one option added or taken out."""
    gold = gold_of(part)
    values: list[Value] = list(part.options or texts)
    if isinstance(gold, list):
        toggled = ({*gold} ^ {label} for label in part.options)
        values = [[x for x in part.options if x in chosen] for chosen in toggled if chosen]
    rng.shuffle(values)
    return next((value for value in values if not is_right(part, value)), None)
