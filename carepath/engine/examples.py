"""Worked examples: tasks of `dev` patients, each with what was known then and its gold."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from carepath._util.hashing import digest, seed_from
from carepath._util.wording import count
from carepath.answers import write_own_answer
from carepath.arms.context.base import ContextArm, best_first
from carepath.arms.context.passages import Selection, passages_of
from carepath.arms.layout import joined, messages_of
from carepath.arms.turn import Exchange, Turn
from carepath.cohort.cohort import Cohort, load_cohort
from carepath.cohort.episode import Episode, Task
from carepath.cohort.gold import gold_of
from carepath.cohort.orders import orders_of
from carepath.cohort.source import CohortSource, Findings
from carepath.cutoff import Entry, Question
from carepath.engine.hashes import EpisodeHashes
from carepath.engine.sizes import sizes_of
from carepath.engine.variants import PlannedArm
from carepath.errors import InputError
from carepath.request import Message
from imaging import Renderer

_OPENING = "Example {}, about another patient:"
_CLOSING = "The examples end here. All that follows is about one new patient."

Place = tuple[str, int]
"""An episode, and the index of one of its tasks."""


def split_cohort(source: CohortSource, limit: int | None) -> tuple[Cohort, Cohort]:
    """The patients to score, and all of `dev`, whatever `limit` and `cohort.ids` choose."""
    if source.split == "dev":
        raise InputError(
            "prompt.examples come from the dev split, which so cannot be scored. "
            "Remove cohort.split=dev."
        )
    try:
        scored = load_cohort(source.model_copy(update={"split": "test"}), limit=limit)
        dev = load_cohort(source.model_copy(update={"split": "dev", "ids": None}))
    except InputError as error:
        if "leave no patient" not in str(error):
            raise
        raise InputError(
            "prompt.examples needs patients in both splits: examples come from dev, a fifth of "
            "the cohort, and only the others are scored. Use more patients, or no examples."
        ) from error
    scored.findings.notes.append(
        f"Worked examples come from the dev split ({count(len(dev), 'patient')}), which is scored "
        "in no arm."
    )
    return scored, dev


class Examples:
    """One arm's examples. A task gets the same ones for every patient, from its own group if the
    dev split has enough. They depend on the seed, and never on the patient's record or gold.
    """

    def __init__(self, arm: PlannedArm, dev: Cohort, renderer: Renderer, *, clinical: bool) -> None:
        """Without `clinical`, the run is not held to `allow_hosts`, so no such patient is shown."""
        self._arm, self.number = arm, arm.config.prompt.examples
        self.cohort = Cohort(Findings())
        """The patients who are shown."""
        self._places = defaultdict[tuple[str, ...], dict[str, int]](dict)
        self._shown: dict[tuple[Place, int, int | None], list[Message]] = {}
        for name in sorted(dev.ids, key=lambda name: seed_from(arm.config.seed, "example", name)):
            episode = dev[name]
            if (clinical or episode.source != "clinical") and self._offer(episode):
                self.cohort.add(episode)
        if (found := len(self._places[()])) < self.number:
            raise InputError(
                f"prompt.examples={self.number} needs as many dev patients with a gold answer, "
                f"and this cohort has {found}. Ask for fewer."
            )
        self.sizes = sizes_of(self.cohort, renderer, arm.config)
        hashes = EpisodeHashes(self.cohort, renderer, self.sizes.hashes).all()
        self.identity = digest(list(hashes.items()))

    @property
    def most_text(self) -> int:
        """About how many tokens a task's examples hold at most."""
        longest = self.sizes.most_text.text_tokens
        return min(longest, self._budget or longest) * self.number

    @property
    def _budget(self) -> int | None:
        """In a context arm, each example has the arm's budget for its newest evidence."""
        parts = self._arm.arms.values()
        return min((part.budget for part in parts if isinstance(part, ContextArm)), default=None)

    async def before(
        self,
        messages: Sequence[Message],
        question: Question,
        turns: Callable[[Episode], list[Turn]],
    ) -> list[Message]:
        """The messages after this question's examples. An open question has no gold to show."""
        if question.form.kind == "open" or not messages:
            return list(messages)
        most = self._arm.config.max_pictures
        if not self._arm.shows_pictures:
            most = 0
        elif most is not None:
            most = max(most - sum(len(message.pictures) for message in messages), 0) // self.number
        places: dict[str, int] = {}
        for kind in _kinds(question):
            places |= {k: v for k, v in self._places.get(kind, {}).items() if k not in places}
        examples = []
        for number, place in enumerate(list(places.items())[: self.number], 1):
            if (key := (place, number, most)) not in self._shown:
                self._shown[key] = await self._example(*key, turns)
            examples += self._shown[key]
        return [*examples, _opened(messages[0], _CLOSING), *messages[1:]]

    def _offer(self, episode: Episode) -> bool:
        """Whether any of the patient's tasks is still needed."""
        needed = False
        for index, task in enumerate(episode.tasks):
            for kind in _kinds(task) if gold_of(task) is not None else ():
                if len(places := self._places[kind]) < self.number:
                    places.setdefault(episode.id, index)
                    needed = True
        return needed

    async def _example(
        self, place: Place, number: int, most: int | None, turns: Callable[[Episode], list[Turn]]
    ) -> list[Message]:
        episode = self.cohort[place[0]]
        *earlier, turn = turns(episode)[: place[1] + 1]
        golds = [gold_of(task) for task in episode.tasks]
        orders = orders_of(episode)
        turn = self._arm.own_turn(
            turn.without(orders.unordered(orders.placed_by(episode, gold_of)))
        )
        shown = replace(
            turn,
            question=replace(turn.question, standalone=True),
            # For a prompt that quotes earlier answers. A stand-alone question shows no history.
            history=tuple(Exchange(t.question, "", golds[t.question.index]) for t in earlier),
            entries=tuple(self._entries(turn.entries, pictures=most != 0)),
            max_pictures=most or None,
        )
        [asked] = await messages_of(shown)
        answer = write_own_answer(turn.question.form, golds[place[1]] or [])
        # Its ids are another patient's, so they are no evidence of this one's.
        asked = replace(_opened(asked, _OPENING.format(number)), evidence=())
        return [asked, Message("assistant", (answer,))]

    def _entries(self, entries: Sequence[Entry], *, pictures: bool) -> Sequence[Entry]:
        if not pictures:
            entries = [replace(entry, scan=None) for entry in entries]
        if (budget := self._budget) is None:
            return entries
        passages, newest = passages_of(entries, budget // 2), Selection(budget)
        newest.offer(best_first(passages, [0] * len(passages)))
        return newest.entries()[::-1]


def _kinds(task: Task | Question) -> list[tuple[str, ...]]:
    """What an example should share with the task, the best first."""
    kind = task.form.kind
    return [(kind, task.phase, task.group), (kind, task.phase), (kind,), ()]


def _opened(message: Message, text: str) -> Message:
    return replace(message, parts=joined([text, *message.parts]))
