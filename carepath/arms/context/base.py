"""The context budget, the seam for retrievers, and those that need no model."""

import inspect
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

from pydantic import Field

from carepath.arms.base import RunContext
from carepath.arms.context.lexical import best_piece, bm25
from carepath.arms.context.passages import PASSAGE_TOKENS, Passage, Selection, chunks, cost, current
from carepath.arms.context.queries import in_turn, next_query, query_of
from carepath.arms.corpus.arm import LEAST_BUDGET, Consulting
from carepath.arms.turn import Ask, Turn
from carepath.cutoff import Entry
from carepath.errors import InputError


class ContextArm(Consulting):
    """An arm that shows at most `context_tokens` of the record and the corpus at a time."""

    _version: ClassVar[int] = 1
    """Raised with any change to what the arm chooses or says, so that no run mixes two."""

    chunk_tokens: int = Field(default=PASSAGE_TOKENS, ge=16)
    """The most tokens in one passage of a long note."""

    @property
    def budget(self) -> int:
        return self._budget

    @property
    def record_tokens(self) -> int:
        return self._budget - self.reference_tokens

    @property
    def passage_tokens(self) -> int:
        """For an arm that reads a budget at a time, so that any one passage can be shown."""
        return min(self.chunk_tokens, self.record_tokens // 2)

    def prepare(self, context: RunContext) -> None:
        facts = context.facts
        if not facts.notes and (not facts.scans or facts.prompted_tasks == facts.tasks):
            raise InputError(
                f"arms: {context.name} has nothing to retrieve. This cohort has no notes: each "
                "task's text is all in its own question or prompt. Use 'arms=[full]', or a cohort "
                "with a written timeline, such as one from `carepath synth`."
            )
        super().prepare(context)
        if self.record_tokens < LEAST_BUDGET:
            beside = f" beside corpus_tokens={self.reference_tokens}" * bool(self.corpus)
            raise InputError(
                f"context_tokens={self._budget} has no room for a note{beside}. "
                f"Give {LEAST_BUDGET + self.reference_tokens} or more."
            )

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"context_tokens": self._budget, "version": self._version}


class Retriever(ContextArm):
    """Subclass this and write `rank`. Fields become `arm.NAME.*` keys.

    Chunking, the budget, pictures, history and the record of what was shown are done here, the
    same way for every retriever.
    """

    _version: ClassVar[int] = 2

    rewrites: int = Field(default=0, ge=0, le=10)
    """How many times a model may read the best results and write a new query."""
    aux: str | None = None
    """The aux model that writes those queries, in place of the model under test."""

    def prepare(self, context: RunContext) -> None:
        super().prepare(context)
        context.known_aux(self.aux)

    @abstractmethod
    async def rank(self, query: str, passages: Sequence[Passage], turn: Turn) -> Iterable[Passage]:
        """The passages worth showing, the best first. They come oldest first, and never empty.

        One that is returned with another `text` or `body` is shown in those words.
        """

    def chunk(self, entry: Entry) -> Iterable[Passage | str]:
        """The passages of an entry that has text, in order. They must not depend on the budget."""
        return chunks(entry, self.chunk_tokens)

    def arrange(self, entries: list[Entry]) -> list[Entry]:
        """The order in which the chosen entries are shown. They come in order of arrival."""
        return entries

    async def transform(self, turn: Turn, ask: Ask) -> Turn:
        passages = [passage for entry in current(turn.entries) for passage in self._cut(entry)]
        query = query_of(turn.question)
        found: dict[str, Sequence[Passage]] = {query: await self._ranked(query, passages, turn)}
        for _ in range(self.rewrites):
            if not (another := await next_query(turn.question, found, ask, self.aux)):
                break
            found[another] = await self._ranked(another, passages, turn)
            turn.record["queries"] = list(found)[1:]
        queries = list(found)[::-1]
        selection = Selection(self.record_tokens, turn.max_pictures)
        selection.offer(in_turn([found[q] for q in queries]), partial(self._centre, queries[0]))
        references = await self.references(queries, turn)
        turn.record["context"] = {
            "tokens": selection.tokens + sum(map(cost, references)),
            "binds": selection.binds,
            "partial": selection.partial(turn.entries),
        }
        arrival = {entry.id: position for position, entry in enumerate(turn.entries)}
        chosen = sorted(selection.entries(), key=lambda entry: arrival[entry.id])
        return beside_the_question(turn, [*self.arrange(chosen), *references])

    def _centre(self, query: str, pieces: list[str]) -> int:
        """Which piece to keep of the passage that does not fit."""
        return best_piece(query, pieces)

    def _cut(self, entry: Entry) -> list[Passage]:
        if not entry.text or type(self).chunk is Retriever.chunk:
            return chunks(entry, self.chunk_tokens)
        given: Any = self.chunk(entry)
        own = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        if odd := [each for each in own if not isinstance(each, Passage | str)]:
            raise InputError(
                f"{type(self).__name__}.chunk gave a {type(odd[0]).__name__}. Return a list of "
                "texts or of Passage(entry, text), from a method that is not async."
            )
        made = [Passage(entry, each) if isinstance(each, str) else each for each in own]
        made = [passage for passage in made if passage.body.strip()]
        return [replace(passage, number=n, parts=len(made)) for n, passage in enumerate(made)]

    async def _ranked(self, query: str, passages: Sequence[Passage], turn: Turn) -> list[Passage]:
        if not passages:
            return []
        given = {(passage.entry.id, passage.number): passage for passage in passages}
        visible = {entry.id for entry in turn.entries}
        ranking: Any = self.rank(query, passages, turn)
        ranking = await ranking if inspect.isawaitable(ranking) else ranking
        ranked = list(ranking) if isinstance(ranking, Iterable) else [ranking]
        for passage in ranked:
            if not (isinstance(passage, Passage) and passage.entry.id in visible):
                raise InputError(
                    f"{type(self).__name__}.rank gave a {type(passage).__name__} that is none of "
                    "its passages. Return the Passage objects that it received, the best first."
                )
        return [_as_changed(p, given.get((p.entry.id, p.number), p)) for p in ranked]


def _as_changed(passage: Passage, original: Passage) -> Passage:
    """With the retriever's words in its body, wherever in the passage it wrote them."""
    if passage is original:
        return passage
    entry = replace(passage.entry, text=original.entry.text)
    if passage.body != original.body:
        return replace(passage, entry=entry)
    if passage.text != original.text:
        title = original.text.removesuffix(original.body.rstrip())
        return replace(passage, entry=entry, body=passage.text.removeprefix(title))
    if passage.entry.text != entry.text:
        return Passage(entry, passage.entry.text or "")
    return passage


def beside_the_question(turn: Turn, entries: Iterable[Entry]) -> Turn:
    """Evidence goes in the last message, so that earlier ones hold questions and answers alone."""
    return turn.with_entries(replace(entry, since=turn.question.index) for entry in entries)


def best_first(passages: Sequence[Passage], scores: Iterable[float]) -> list[Passage]:
    """Of equals, the newest entry comes first, and within an entry its first part."""
    keys = [
        (-float(score), passage.number - position, passage.number)
        for position, (passage, score) in enumerate(zip(passages, scores, strict=True))
    ]
    return [passages[position] for position in sorted(range(len(keys)), key=keys.__getitem__)]


class Latest(Retriever):
    """An unbroken run of the newest evidence."""

    async def rank(self, query: str, passages: Sequence[Passage], turn: Turn) -> Iterable[Passage]:
        return passages[::-1]

    def _centre(self, query: str, pieces: list[str]) -> int:
        return len(pieces) - 1


class Bm25(Retriever):
    """The passages that share the rarest words with the question."""

    async def rank(self, query: str, passages: Sequence[Passage], turn: Turn) -> Iterable[Passage]:
        return best_first(passages, bm25(query, [passage.text for passage in passages]))


class OracleEvidence(Retriever):
    """The ceiling: just the evidence that the task `needs`."""

    uses = frozenset({"needs"})

    def skip_reason(self, turns: list[Turn]) -> str | None:
        return None if any(turns[0].handles.needs().values()) else "no task names its needs"

    async def rank(self, query: str, passages: Sequence[Passage], turn: Turn) -> Iterable[Passage]:
        needs = turn.handles.needs()[turn.question.id]
        needed = [passage for passage in passages if passage.entry.id in needs]
        return sorted(needed, key=lambda passage: passage.number)
