"""A running summary, kept by the model under test."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from pydantic import Field

from carepath._util.tokens import estimate_tokens
from carepath.answers import split_reasoning
from carepath.arms.base import RunContext
from carepath.arms.context.base import ContextArm, beside_the_question
from carepath.arms.context.passages import GAP, Passage, Selection, chunks, cost, passages_of, split
from carepath.arms.context.queries import query_of
from carepath.arms.layout import entry_text
from carepath.arms.turn import Ask, Turn
from carepath.cutoff import Entry
from carepath.request import Message

_PROMPT = """\
You keep a running summary of one patient's record. Later questions will be answered from it \
alone, without the record.

Summary so far:
{summary}

New entries:
{entries}

Write the updated summary, and nothing else, in at most {words} words, in the language of the \
record. Keep findings, diagnoses, treatments and the latest value of each test, with dates. \
Let a correction replace what it corrects. Leave out routine matters."""


CARRIED = "summary_so_far"
"""A key of `turn.record`, under which an environment hands one turn's `Progress` to the next."""


class Progress(NamedTuple):
    """`read` has each passage that the summary covers, with the task at which it was read."""

    summary: str = ""
    cut: bool = False
    read: Sequence[tuple[str, Entry, str]] = ()


class RunningSummary(ContextArm):
    """The model folds each task's new text into its summary, then answers from the summary.

    It writes without seeing the question. Pictures cannot be summarised, so the newest scans are
    shown beside it, in up to a quarter of the budget.
    """

    aux: str | None = Field(default=None, exclude_if=lambda name: name is None)
    """The aux model that writes the summary, in place of the model under test."""

    def prepare(self, context: RunContext) -> None:
        super().prepare(context)
        context.known_aux(self.aux)

    async def transform(self, turn: Turn, ask: Ask) -> Turn:
        scans = Selection(self.record_tokens // 4, turn.max_pictures)
        pictured = [replace(entry, text=None) for entry in turn.entries if entry.scan]
        for passage in reversed(passages_of(pictured, self.record_tokens)):
            scans.offer([passage])
        shown = scans.entries()[::-1]
        # Notices of pending tests stay, or a result would change the steps that came before it.
        size = self.passage_tokens
        written = [p for e in turn.entries for p in chunks(e, size) if p.body or not e.scan]
        text, cut = await self._summarise(turn, written, ask)
        if text:
            note = Entry("", "note", "running summary", turn.question.cutoff, None, 0)
            room = self.record_tokens - scans.tokens - cost(note) - 1
            if estimate_tokens(text) > room:
                text, cut = f"{split(text, room - 2)[0].rstrip()} {GAP}", True
            shown.insert(0, replace(note, text=text))
        shown += await self.references([query_of(turn.question)], turn)
        turn.record["context"] = {
            "tokens": sum(map(cost, shown)),
            "binds": cut or scans.binds,
            "partial": list(dict.fromkeys(p.entry.id for p in written if p.body)) if text else [],
        }
        return beside_the_question(turn, shown)

    async def _summarise(
        self, turn: Turn, passages: Sequence[Passage], ask: Ask
    ) -> tuple[str, bool]:
        """The summary, and whether it was ever cut. A run has earlier tasks' steps in its store."""
        asked = {past.question.index: past.question for past in turn.history}
        read = [(asked.get(p.entry.since, turn.question).id, p.entry, p.body) for p in passages]
        summary, cut, done = turn.record.get(CARRIED) or Progress()
        if read[: len(done)] != done:  # another arm, or a stand-alone task, changed the record
            summary, cut, done = Progress()
        for since, entries in self._batches(passages[len(done) :]):
            question = asked.get(since, turn.question)
            prompt = _PROMPT.format(
                summary=summary or "(none yet)",
                entries="\n\n".join(map(entry_text, entries)),
                words=self.record_tokens // 2,
            )
            messages = [Message("user", (prompt,))]
            reply = await ask(messages, step="summary", notes_for=question, model=self.aux)
            text = "" if reply.finish == "refused" else split_reasoning(reply.text)[1]
            kept, *lost = split(text.strip(), self.record_tokens)
            summary = kept or summary
            cut = cut or bool(lost) or not kept or reply.finish == "length"
        if CARRIED in turn.record:
            turn.record[CARRIED] = Progress(summary, cut, read)
        return summary, cut

    def _batches(self, passages: Sequence[Passage]) -> Iterator[tuple[int, list[Entry]]]:
        """The text that each task brought, a budget's worth at a time, after the task's index."""
        for since, group in groupby(passages, key=lambda passage: passage.entry.since):
            batch = Selection(self.record_tokens)
            for passage in group:
                if not batch.take(passage):
                    if batch.tokens:
                        yield since, batch.entries()
                    batch = Selection(self.record_tokens)
                    if not batch.take(passage):  # its heading alone is too long
                        yield since, [replace(passage.entry, text=passage.body)]
            if batch.tokens:
                yield since, batch.entries()
