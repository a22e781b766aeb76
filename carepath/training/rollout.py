"""One patient's episode, driven from outside: the engine's loop, stopped at each request.

An arm's turn is played until it asks for a reply that has not been given. It can always be played
again with that reply in hand, as a resumed run would, so a rollout's state is a value that any
number of copies can share. The first copy to step goes on from where a built-in arm had stopped,
or a turn of many steps would cost their square.
"""

import asyncio
import os
import threading
import types
import weakref
from collections.abc import Callable, Coroutine, Generator, Mapping
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Self, cast

from carepath.arms.base import Arm
from carepath.arms.context.summary import CARRIED
from carepath.arms.turn import Turn
from carepath.cohort.episode import Task
from carepath.config.schema import Config
from carepath.engine.caller import MAX_REPLY_CHARACTERS
from carepath.engine.episode import EpisodeLoop, Send
from carepath.engine.plan import RunPlan
from carepath.errors import InputError
from carepath.request import Purpose, Reply, Request
from carepath.scoring.results import marked
from carepath.training.chat import Block, ChatMessage, chat_of, image_of
from imaging import ImagingError, Picture

_Call = tuple[str, ...]


class Grader(NamedTuple):
    """What a run's scoring needs to mark a reply to one task."""

    task: Task
    record: Mapping[str, Any]
    config: Config

    def is_right(self, reply: Reply) -> bool:
        config = self.config
        return marked(self.task, reply, self.record, config.extraction, config.matching).correct


@dataclass(frozen=True)
class State:
    loop: EpisodeLoop
    """Shared between copies, so it is copied before it takes a reply."""
    replies: Mapping[_Call, Reply] = field(default_factory=dict)
    marks: tuple[bool, ...] = ()
    request: Request | None = None
    """The one that waits for a reply."""
    record: Mapping[str, Any] = field(default_factory=dict)
    carried: object = None
    """What the arm `summary` had written by the end of the last task."""
    paused: list["_Playing"] = field(default_factory=list)
    """The turn that waits for that reply, until one copy takes it."""

    @property
    def grader(self) -> Grader:
        loop = self.loop
        return Grader(loop.episode.tasks[len(self.marks)], self.record, loop.plan.config)

    @property
    def asks_for_the_answer(self) -> bool:
        """Whether the reply to `request` is the task's answer as it stands, whatever it says.

        Of a plug-in's own hooks that cannot be known.
        """
        kinds = [type(part) for part in self.loop.arm.arms.values()]
        return (self.request is not None and self.request.purpose == Purpose("answer")) and all(
            kind.answer is Arm.answer and kind.transform.__module__.startswith("carepath.")
            for kind in kinds
        )

    async def after(self, request: Request, reply: Reply) -> "State":
        if self.asks_for_the_answer:
            return await self._answered(reply).at_next_request()
        state = replace(self, replies={**self.replies, _key(request): reply})
        return await state.at_next_request()

    async def at_next_request(self) -> "State":
        state = self
        while turn := state.loop.next_turn():
            turn.record[CARRIED] = state.carried
            playing = state.paused.pop() if state.paused else _Playing(state.loop, turn)
            found = await playing.until_it_lacks(state.replies)
            state = replace(state, record=dict(playing.record), paused=[])
            if isinstance(found, Request):
                state = replace(state, request=found)
                state.paused.extend([playing] * (playing.paused and not state.asks_for_the_answer))
                return state
            state = state._answered(found)
        return state

    def _answered(self, reply: Reply) -> "State":
        (loop := self.loop.copy()).take(reply)
        marks = (*self.marks, self.grader.is_right(reply))
        return State(loop, self.replies, marks, carried=self.record.get(CARRIED))


class _Playing:
    """One turn of an arm, driven by hand so that it can outlast a step without being a task.

    A plug-in is never left waiting, since it may hold a lock. Nor is a step beside others.
    """

    def __init__(self, loop: EpisodeLoop, turn: Turn) -> None:
        self.record, self.paused = turn.record, False
        self._ours = all(type(p).__module__.startswith("carepath.") for p in loop.arm.arms.values())
        self._driving = False
        self._replies: Mapping[_Call, Reply] = {}
        send = partial(_Playing._send, weakref.proxy(self))  # awaitable, by `types.coroutine`
        self._job = loop.answer(turn, cast(Send, send))

    @types.coroutine
    def until_it_lacks(
        self, replies: Mapping[_Call, Reply]
    ) -> Generator[Any, None, Reply | Request]:
        """The turn's answer, or the request that is not among `replies`."""
        self._replies, self.paused = replies, False
        advance: Callable[[], object] = partial(self._job.send, None)
        while True:
            self._driving = True
            try:
                awaited = advance()
            except StopIteration as finished:
                return cast(Reply, finished.value.reply)
            except _NoReply as lacking:
                return cast(Request, lacking.args[0])
            finally:
                self._driving = False
            if isinstance(awaited, Request):
                self.paused = True
                return awaited
            try:
                yield awaited  # to the event loop
                advance = partial(self._job.send, None)
            except BaseException as error:
                advance = partial(self._job.throw, error)

    @types.coroutine
    def _send(self, request: Request) -> Generator[Request, None, Reply]:
        while not (self._replies and (reply := self._replies.get(_key(request)))):
            if not (self._ours and self._driving):
                raise _NoReply(request)
            yield request
        return reply


class _NoReply(BaseException):
    """No Exception, so that it passes through an arm that catches errors."""


def _key(request: Request) -> _Call:
    return request.task, request.step, *(message.digest for message in request.messages)


class Stepper:
    """Gives an environment's arms and scans one event loop, as in a run, whoever calls."""

    def __init__(self, plan: RunPlan) -> None:
        kinds = [type(part) for arm in plan.arms for part in arm.arms.values()]
        plain = all(kind.transform is Arm.transform and kind.answer is Arm.answer for kind in kinds)
        self._never_waits = plain and not (plan.cohort.facts.scans or plan.examples)
        self._loop, self._lock = asyncio.new_event_loop(), threading.Lock()
        self._process = os.getpid()
        self._thread = ThreadPoolExecutor(1, "carepath-step")
        weakref.finalize(self, self._loop.close)

    def check_process(self) -> None:
        if os.getpid() != self._process:
            raise InputError(
                "This environment was made before a fork, and shares its open files with another "
                "process. Start workers with the `spawn` method, which makes it again in each."
            )

    def run(self, job: Coroutine[Any, Any, State]) -> State:
        if self._never_waits:  # text alone, where the event loop would only cost time
            with self._lock:
                try:
                    job.send(None)
                except StopIteration as finished:
                    return cast(State, finished.value)
            raise RuntimeError("A turn of text waited for something.")
        try:
            if asyncio._get_running_loop():  # a thread runs one loop at a time
                return self._thread.submit(self._run, job).result()
            return self._run(job)
        except ImagingError as error:
            raise InputError(str(error)) from error

    def _run(self, job: Coroutine[Any, Any, State]) -> State:
        with self._lock:
            return self._loop.run_until_complete(job)


class Rollout:
    """One play of one episode. `Environment.reset` makes it."""

    def __init__(self, loop: EpisodeLoop, stepper: Stepper, files: object = None) -> None:
        """`files` stands for scans that last only while it is held."""
        self._stepper, self._files = stepper, files
        self._state = stepper.run(State(loop).at_next_request())

    @property
    def done(self) -> bool:
        return self._state.request is None

    @property
    def task(self) -> str:
        """The id of the task that is being asked."""
        self._request()
        return self._state.grader.task.id

    @property
    def messages(self) -> list[ChatMessage]:
        """What a run would send at this turn. Each reading makes it afresh, pictures included."""
        return chat_of(self._request().messages, _image)

    @property
    def marks(self) -> dict[str, bool]:
        """Whether each task so far was right, by its id."""
        tasks = self._state.loop.episode.tasks
        return {task.id: right for task, right in zip(tasks, self._state.marks, strict=False)}

    @property
    def strict(self) -> bool | None:
        """Whether every diagnosis and treatment task was right. None without both roles."""
        episode = self._state.loop.episode
        if not self.done:
            raise InputError(f"Episode {episode.id} has tasks left. Read `strict` once it is done.")
        marks = zip(episode.tasks, self._state.marks, strict=True)
        return all(right for t, right in marks if t.role != "none") if episode.has_strict else None

    @property
    def cost(self) -> float:
        """The price of the patient's evidence, by the orders so far."""
        return self._state.loop.cost

    def step(self, reply: str, *, truncated: bool = False) -> float:
        """Give the reply to `messages`: 1.0 if it makes the task right, else 0.0.

        `truncated` says that it was cut off at the token limit.
        """
        request, before = self._request(), self._state
        self._stepper.check_process()
        self._state = self._stepper.run(before.after(request, reply_of(reply, truncated=truncated)))
        return float(any(self._state.marks[len(before.marks) :][:1]))

    def copy(self) -> Self:
        """A rollout that goes on from this turn by itself."""
        return copy(self)

    def __deepcopy__(self, memo: object) -> Self:
        return copy(self)

    def _request(self) -> Request:
        if self._state.request is None:
            raise InputError(
                f"Episode {self._state.loop.episode.id} is done. Check `done` before each turn, "
                "and play it again with `reset`."
            )
        return self._state.request


def reply_of(text: object, *, truncated: bool) -> Reply:
    if not isinstance(text, str):
        raise InputError(
            f"A reply is the model's text, and this is a {type(text).__name__}. Decode the new "
            'tokens of one completion, and give "" where the model said nothing.'
        )
    if len(text) > MAX_REPLY_CHARACTERS:
        raise InputError(
            f"The reply is over the limit of {MAX_REPLY_CHARACTERS:,} characters. "
            "Limit the tokens that the model may write."
        )
    return Reply(text, "length" if truncated else "stop")


def _image(picture: Picture) -> Block:
    return {"type": "image", "image": image_of(picture.read())}
