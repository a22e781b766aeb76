"""One patient's conversations in a stored run, with the replies that are to be learned."""

import logging
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

from carepath.answers import Form, split_reasoning, write_own_answer
from carepath.answers.offering import recorded_form
from carepath.cohort.episode import Episode, Task
from carepath.cohort.gold import gold_of
from carepath.cohort.placeholders import fills_of
from carepath.config import components
from carepath.config.inherit import word
from carepath.engine.episode import EpisodeLoop
from carepath.engine.loop import run_async
from carepath.engine.plan import RunPlan, prepare
from carepath.engine.saved import configure
from carepath.errors import InputError
from carepath.request import MediaFile, Reply, Request
from carepath.scoring.results import EpisodeResult, Results, TaskResult
from carepath.store.records import MODEL
from imaging import ImagingError

log = logging.getLogger("carepath")

Replies = Literal["gold", "own", "strict"]
Conversation = list[dict[str, Any]]
"""Messages as they are stored: see `Message.data`."""


class Conversations(NamedTuple):
    all: list[Conversation]
    replies: int
    """How many of the patient's tasks they answer."""
    read: Callable[[str], bytes]
    """A picture, by its name."""


class _Asked(NamedTuple):
    task: Task
    messages: Conversation
    quoted: str
    """Its reply, as later requests have it."""
    target: str | None
    """What is to be learned in its place, if anything."""


class _OtherReplies(Exception):
    """A request has assistant turns that are not the replies to the patient's earlier tasks."""


class Reader:
    """Reads the store alone wherever that gives the conversation.

    Gold answers cannot always be put in the place of the model's: they may order other evidence,
    or fill a later prompt differently. Such a patient goes through the episode loop again.
    """

    def __init__(
        self, results: Results, arm: str, trial: int, replies: Replies, cohort: Sequence[str] = ()
    ) -> None:
        """`cohort` has the user's `cohort.*` words, for files that a run may not hand on."""
        self._cohort = cohort
        self._store, self._arm, self._trial, self._replies = results.store, arm, trial, replies
        parts = results.manifest.arms[arm].parts
        self._plug_in = not all(components.find_config("arm", part, ()) for part in parts)

    def conversations(self, result: EpisodeResult) -> Conversations:
        tasks = result.tasks[self._arm, self._trial]
        try:
            if self._replies != "gold" or self._takes_gold(result.episode, tasks):
                return _joined((self._stored(each, result) for each in tasks), self._picture)
        except _OtherReplies:
            if self._replies != "gold":
                raise self._other_replies() from None
        try:
            return run_async(self._played(result.episode))
        except _OtherReplies:
            raise self._other_replies() from None

    def _takes_gold(self, episode: Episode, tasks: Sequence[TaskResult]) -> bool:
        """Whether the stored requests are those that gold answers would have led to."""
        closed = [each for each in tasks if not each.task.rubric]
        if any(each.status in ("failed", "overflow") for each in closed):
            return False
        is_open = [bool(task.rubric) for task in episode.tasks if not task.standalone]
        if is_open != sorted(is_open):  # later requests quote a reply that has no gold
            return False
        ids = [task.id for task in episode.tasks]
        orders = any(entry.ordered_by for entry in episode.timeline)
        if any(fills_of(each.task, ids) for each in closed) or self._plug_in or orders:
            return all(each.extracted == gold_of(each.task) for each in closed)
        return True

    def _stored(self, each: TaskResult, result: EpisodeResult) -> _Asked:
        said = split_reasoning(each.reply.text)[1].strip() if each.reply else ""
        quoted = said or "(no answer)"
        if each.status in ("failed", "overflow") or not each.calls:
            return _Asked(each.task, [], quoted, None)
        call = result.calls[each.calls[-1]]
        if call.purpose.kind == "agent" or call.options.get("tools") or call.agent != MODEL:
            raise self._refusal("its answers come from look-ups or from another model")
        if self._replies == "gold":
            target = _gold(each.task, recorded_form(each.task.form, each.record))
        else:
            whole = each.reply == call.reply and call.reply.finish == "stop"
            target = said if said and whole and each.status != "truncated" else None
        return _Asked(each.task, self._store.messages(call.messages), quoted, target)

    def _picture(self, name: str) -> bytes:
        return (self._store.images / name).read_bytes()

    @cached_property
    def _plan(self) -> RunPlan:
        words = [f"from={self._store.folder}", "model=oracle", f"arms=[{self._arm}]", "judge=null"]
        log.info("Playing the gold answers, which lead to other requests than those stored.")
        try:
            plan = prepare(configure([*words, *self._cohort]))
            now, stored = plan.hashes.all(), self._store.episode_hashes()
        except (InputError, ImagingError) as error:
            raise self._cannot_play(f"That failed: {error}") from error
        if any(name not in now or plan.hashes.has_changed(name, stored[name]) for name in stored):
            raise self._cannot_play("Its cohort has changed since.")
        return plan

    async def _played(self, episode: Episode) -> Conversations:
        episode = self._plan.cohort[episode.id]
        tasks = _with_gold(episode)
        episode = episode.model_copy(update={"tasks": tuple(tasks.values())})
        files: dict[str, MediaFile] = {}
        asked = []

        async def send(request: Request) -> Reply:
            if request.aux or request.purpose.kind != "answer":
                raise self._refusal("gold answers would need calls to a model")
            return Reply(_gold(tasks[request.task], request.form) or "")

        loop = EpisodeLoop.start(self._plan, episode, self._trial + 1)[-1]
        while tasks and (turn := loop.next_turn()):
            reply, _, requests = await loop.answer(turn, send)
            sent = requests[-1].messages if requests else ()
            files |= {file.path.name: file for message in sent for file in message.files}
            messages, target = [message.data for message in sent], reply.text if sent else None
            asked.append(_Asked(tasks[turn.question.id], messages, reply.text, target))
            loop.take(reply)
        return _joined(asked, lambda name: files[name].read())

    def _cannot_play(self, reason: str) -> InputError:
        return InputError(
            f"With gold answers, the patients of {self._store.folder} must be played again. "
            f"{reason}\nUse replies=own, or export this run, with any keys that it needs:\n"
            f"  carepath run {word('from', str(self._store.folder))} model=oracle"
        )

    def _other_replies(self) -> InputError:
        return self._refusal(
            "it shows worked examples or rewritten answers as the model's, and a trainer would "
            "learn those too"
        )

    def _refusal(self, reason: str) -> InputError:
        return InputError(
            f"The arm {self._arm} cannot be exported with replies={self._replies}: {reason}. "
            "Choose another with arm=NAME, or export a run with 'arms=[full]' and no examples."
        )


def _with_gold(episode: Episode) -> dict[str, Task]:
    """Without open questions, and the tasks whose prompts are filled from one."""
    ids, kept = [task.id for task in episode.tasks], dict[str, Task]()
    for task in episode.tasks:
        if not task.rubric and all(fill.task in kept for fill in fills_of(task, ids).values()):
            kept[task.id] = task
    return kept


def _gold(task: Task, form: Form) -> str | None:
    return None if (gold := gold_of(task)) is None else write_own_answer(form, gold)


def _joined(asked: Iterable[_Asked], read: Callable[[str], bytes]) -> Conversations:
    """A request that only goes on from an earlier one and its reply takes that one's place."""
    found: list[Conversation] = []
    history: list[_Asked] = []
    replies = 0
    for each in asked:
        quotes = [m["parts"] for m in each.messages if m["role"] == "assistant"]
        earlier = history[-len(quotes) :] if quotes else []
        if quotes != [[past.quoted] for past in earlier]:
            raise _OtherReplies
        if all(past.target for past in (*earlier, each)):
            targets = (_reply(past) for past in earlier)
            whole = [next(targets) if m["role"] == "assistant" else m for m in each.messages]
            whole.append(_reply(each))
            found = [*(old for old in found if old != whole[: len(old)]), whole]
            replies += 1
        if not each.task.standalone:
            history.append(each)
    return Conversations(found, replies, read)


def _reply(asked: _Asked) -> dict[str, Any]:
    return {"role": "assistant", "parts": [asked.target]}
