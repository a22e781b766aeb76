"""The keys that give an arm a corpus, and the references that it then shows."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta
from functools import partial
from typing import Any

import numpy as np
from pydantic import Field, PrivateAttr, field_validator

from carepath._util.settings import UserPath
from carepath.arms.base import Arm, RunContext, Stage
from carepath.arms.context.lexical import best_piece
from carepath.arms.context.passages import Selection
from carepath.arms.context.queries import in_turn, query_of
from carepath.arms.corpus.index import Corpus, Rows, Scores
from carepath.arms.turn import Ask, Turn
from carepath.cohort.times import Time, not_after, parse_time
from carepath.cutoff import Entry
from carepath.errors import InputError

LEAST_BUDGET = 32
_LEAST_FOR_REFERENCES = 64  # a heading and a sentence or two
_KEYS = ("corpus", "corpus_tokens", "day_zero")


class Consulting(Arm):
    """An arm that has a budget, of which a share may go to a corpus."""

    context_tokens: int | None = Field(default=None, ge=LEAST_BUDGET)
    """This arm's own budget, in place of the run's `context_tokens`."""
    corpus: UserPath | None = None
    """A folder of guidelines or other documents, which is searched beside the record."""
    corpus_tokens: int | None = Field(default=None, ge=_LEAST_FOR_REFERENCES)
    """How much of the budget goes to the corpus, which by default is a quarter."""
    day_zero: date | None = None
    """The date of day 0, which a dated corpus needs where cutoffs are day numbers."""

    _name: str = PrivateAttr()
    _budget: int = PrivateAttr()
    _corpus: Corpus | None = PrivateAttr(default=None)

    @field_validator("day_zero", mode="before")
    @classmethod
    def _a_date(cls, value: object) -> object:
        if isinstance(when := value if value is None else parse_time(value), int):
            raise ValueError("give a date, such as 2019-03-01.")
        return when

    @property
    def opened(self) -> Corpus | None:
        return self._corpus

    @property
    def reference_tokens(self) -> int:
        """The same whatever is in force, so that a later edition takes no room from the record."""
        if self.corpus is None:
            return 0
        return self.corpus_tokens or max(self._budget // 4, _LEAST_FOR_REFERENCES)

    def prepare(self, context: RunContext) -> None:
        self._name, self._budget = context.name, self.context_tokens or context.context_tokens
        if self.corpus:
            self._corpus = Corpus.at(self.corpus)
        elif self.corpus_tokens or self.day_zero:
            key = "day_zero" if self.day_zero else "corpus_tokens"
            raise InputError(f"arms: {self._name} has {key} and no corpus. Add corpus=DIR to it.")

    def identity(self) -> dict[str, Any]:
        own = {k: v for k, v in super().identity().items() if k not in (*_KEYS, "context_tokens")}
        if self._corpus:
            own |= {"corpus": self._corpus.identity, "corpus_tokens": self.reference_tokens}
            own |= {"day_zero": self.day_zero and self.day_zero.isoformat()}
        return own

    def day_of(self, cutoff: Time) -> date:
        """The last day whose publications are known. A date stands at the end of its day."""
        if not isinstance(cutoff, int):
            day = date(cutoff.year, cutoff.month, cutoff.day)
            return day if not_after(day, cutoff) else day - timedelta(1)
        if self.day_zero:
            return date.fromordinal(min(max(self.day_zero.toordinal() + cutoff, 1), 10**6))
        if self._corpus and self._corpus.dated:
            raise InputError(
                f"The corpus {self.corpus} has dates, and this cohort's cutoffs are day numbers. "
                "Say when day 0 is with arm.NAME.day_zero=YYYY-MM-DD, for each arm that has it."
            )
        return date.min

    async def score_corpus(self, query: str, corpus: Corpus, rows: Rows) -> Scores:
        """How well each of these passages matches. One that scores 0 is never shown."""
        return corpus.bm25(query, rows)

    async def references(self, queries: Sequence[str], turn: Turn) -> list[Entry]:
        """The best passages of the editions in force, for the last message."""
        if not (corpus := self._corpus):
            return []
        rankings, rows = [], corpus.rows(self.day_of(turn.question.cutoff))
        for query in queries if len(rows) else ():
            scores = await self.score_corpus(query, corpus, rows)
            best = rows[np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)]]
            rankings.append(map(corpus.passages.__getitem__, best))
        selection = Selection(self.reference_tokens)
        selection.offer(in_turn(rankings), partial(best_piece, queries[0]))
        shown, earlier = selection.entries(), turn.record.get("references", ())
        turn.record["references"] = list(dict.fromkeys([*earlier, *(entry.id for entry in shown)]))
        return [replace(entry, id="", since=turn.question.index) for entry in shown]


class WholeRecord(Consulting):
    """The arm `full` once it has a corpus. The references follow whatever other arms show."""

    stage = Stage.PROMPT

    async def transform(self, turn: Turn, ask: Ask) -> Turn:
        references = await self.references([query_of(turn.question)], turn)
        return turn.with_entries([*turn.entries, *references])
