"""Models that read nothing: the floor and the ceiling of a cohort."""

from __future__ import annotations

import random
from abc import abstractmethod

from pydantic import PrivateAttr

from carepath.answers import Form, Value, write_own_answer
from carepath.answers.declining import PASSED
from carepath.answers.matching import Matching
from carepath.cohort.cohort import Cohort
from carepath.cohort.constants import constant_answer
from carepath.cohort.episode import Episode, Task
from carepath.cohort.gold import gold_of
from carepath.cohort.probes import answers_of, deal, is_probe, probe_task
from carepath.models.base import Model, Workload
from carepath.request import Reply, Request


class Baseline(Model):
    accepts = frozenset({"image", "video", "volume"})

    _cohort: Cohort = PrivateAttr()
    _matching: Matching = PrivateAttr()
    _seed: int = PrivateAttr()
    _dealt: dict[str, tuple[str, str]] = PrivateAttr()
    _open: dict[str, Episode] = PrivateAttr(default_factory=dict)

    @abstractmethod
    def choose(self, task: Task, request: Request) -> Value | None: ...

    async def start(self, workload: Workload) -> None:
        self._cohort, self._seed, self._dealt = workload.cohort, workload.seed, {}
        self._matching = workload.matching

    async def generate(self, request: Request) -> Reply:
        if request.episode not in self._open:
            self._open[request.episode] = self._cohort[request.episode]
        task = self._task(request)
        value = self.choose(task, request)
        form = request.form if request.form.own else task.form
        return Reply(PASSED if value is None else write_own_answer(form, value))

    def _task(self, request: Request) -> Task:
        if not is_probe(request.task):
            return self._open[request.episode].task(request.task)
        self._dealt = self._dealt or deal(self._cohort, self._seed)
        return probe_task(request.task, answers_of(*self._dealt[request.episode])[request.task])

    def _constant(self, task: Task) -> Value | None:
        return constant_answer(task, self._cohort.constants(self._matching))

    def finished(self, episode: str) -> None:
        self._open.pop(episode, None)


class Oracle(Baseline):
    """Gives the gold. For a rubric task it recites the criteria."""

    def choose(self, task: Task, request: Request) -> Value | None:
        return "\n".join(criterion.text for criterion in task.rubric) or gold_of(task)


class Majority(Baseline):
    """Gives the best constant answer of the task's group, and so earns each rate's baseline."""

    def choose(self, task: Task, request: Request) -> Value | None:
        return self._constant(task)


class Random(Baseline):
    """Picks among the options, the same way for the same seed, patient, task and trial.

    A cohort may list, as `guesses`, the possible answers of a task group that shows no options.
    """

    def choose(self, task: Task, request: Request) -> Value | None:
        rng = random.Random(request.seed)
        guesses: list[str] = self._cohort.findings.details.get("guesses", {}).get(task.group, [])
        return rng.choice(guesses) if guesses else _draw(task.form, rng)


def _draw(form: Form, rng: random.Random) -> Value | None:
    labels = list(form.options)
    if form.fields:
        return {name: _draw(field, rng) for name, field in form.fields.items()}
    if form.kind == "choices":
        chosen = rng.randrange(1, 2 ** len(labels))
        return [label for bit, label in enumerate(labels) if chosen >> bit & 1]
    return rng.choice(labels) if labels else None
