"""What an arm works on: one task's view, the history that led to it, and its declared handles."""

from __future__ import annotations

import asyncio
import random
from collections.abc import Awaitable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol, Self, TypeVar

from carepath._util.hashing import seed_from
from carepath.answers import Value
from carepath.cohort.cohort import Cohort
from carepath.cohort.episode import Episode, Task
from carepath.cohort.paths import source_of
from carepath.cutoff import Entry, Question
from carepath.errors import InputError
from carepath.request import Message, Reply, Tool
from imaging import Presentation, Source

Handle = Literal["gold", "needs", "mask", "report", "donor", "orders"]
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Handles:
    """The only way from an arm to anything that a model in the `full` arm could not know.

    Opens only what the arm declares in `uses`; reports mark such arms.
    """

    declared: frozenset[Handle] = frozenset()
    _episode: Episode | None = None
    _cohort: Cohort | None = None

    def tasks(self) -> tuple[Task, ...]:
        """This patient's tasks, with their gold."""
        return self._open("gold").tasks

    def ordering_tasks(self) -> set[str]:
        """The ids of those of `tasks` whose answers order evidence."""
        return {entry.ordered_by.task for entry in self._open("gold").timeline if entry.ordered_by}

    def needs(self) -> dict[str, tuple[str, ...]]:
        """The evidence that each task rests on, by task id."""
        return {task.id: task.needs for task in self._open("needs").tasks}

    def reports(self) -> dict[str, str]:
        """The written reports, by entry id."""
        return {entry.id: entry.report for entry in self._open("report").timeline if entry.report}

    def masked(self) -> dict[str, Source]:
        """The scans that have a mask, by entry id."""
        timeline = self._open("mask").timeline
        return {entry.id: source_of(entry, timeline, mask=True) for entry in timeline if entry.mask}

    def cohort(self) -> Cohort:
        """Every patient, whole."""
        if self._cohort is None or "donor" not in self.declared:
            raise _undeclared("donor")
        return self._cohort

    def _open(self, handle: Handle) -> Episode:
        if self._episode is None or handle not in self.declared:
            raise _undeclared(handle)
        return self._episode


def _undeclared(handle: Handle) -> InputError:
    return InputError(f"An arm asked for {handle!r} without declaring it. Add it to its `uses`.")


@dataclass(frozen=True)
class Exchange:
    """An earlier task and the model's reply to it, without reasoning."""

    question: Question
    reply: str
    answer: Value | None
    laid_out: list[tuple[object, tuple[Message, Message]]] = field(
        default_factory=list, init=False, compare=False, repr=False
    )
    """Its two messages as a later turn last showed them, after what they were made from."""


@dataclass(frozen=True)
class Turn:
    episode: str
    question: Question
    entries: tuple[Entry, ...]
    history: tuple[Exchange, ...] = ()
    """Every earlier task. Stand-alone ones can fill a prompt but stay out of the conversation."""
    presentation: Presentation = field(default_factory=Presentation)
    max_pictures: int | None = None
    seed: int = 0
    handles: Handles = field(default_factory=Handles)
    record: dict[str, Any] = field(default_factory=dict)
    """JSON that is stored with the answer and reaches scoring, such as a donor's id."""
    picture_label: str | None = None
    """Text to send before each picture. `{}` is its number in the message, from 1."""
    suffix: str | None = None
    """Text to send after each question."""

    def with_entries(self, entries: Iterable[Entry]) -> Self:
        return replace(self, entries=tuple(entries))

    def without(self, entry_ids: Collection[str]) -> Self:
        if not entry_ids:
            return self
        return self.with_entries(entry for entry in self.entries if entry.id not in entry_ids)

    def rng(self, *purpose: object) -> random.Random:
        """Randomness that depends on the run's seed, the episode and `purpose` alone."""
        return random.Random(seed_from(self.seed, self.episode, *purpose))


class Ask(Protocol):
    """Send messages to the model. The reply is stored, and comes from the store on resuming.

    `notes_for` marks free text that an arm writes at that task, this one or an earlier one. Later
    tasks that ask for the same notes again get the same reply, with no new call. Notes for an
    entry belong to the first task that showed it.

    `model` is the name of an `aux` model to ask, in place of the model under test.
    """

    async def __call__(
        self,
        messages: Sequence[Message],
        *,
        step: str = "answer",
        tools: Sequence[Tool] = (),
        notes_for: Question | Entry | None = None,
        model: str | None = None,
    ) -> Reply: ...


async def all_of(steps: Iterable[Awaitable[_Result]]) -> list[_Result]:
    """Side by side. An error waits for the other steps, so that their replies are stored."""
    tasks = list(map(asyncio.ensure_future, steps))
    await asyncio.gather(*tasks, return_exceptions=True)
    return [task.result() for task in tasks]
