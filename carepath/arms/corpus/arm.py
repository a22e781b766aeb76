"""The keys that give an arm a corpus, and the references that it then shows."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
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
from carepath.cohort.episode import Episode
from carepath.cohort.times import Time, not_after, parse_time
from carepath.cutoff import Entry
from carepath.errors import InputError

LEAST_BUDGET = 32
_LEAST_FOR_REFERENCES = 64  # a heading and a sentence or two
_SHIFTED = 2100  # de-identified records are often moved to this year or beyond
_KEYS = ("corpus", "corpus_tokens", "day_zero")


class Consulting(Arm):
    """An arm that has a budget, of which a share may go to a corpus."""

    context_tokens: int | None = Field(default=None, ge=LEAST_BUDGET)
    """This arm's own budget, in place of the run's `context_tokens`."""
    corpus: UserPath | None = None
    """A folder of guidelines or other documents, which is searched beside the record."""
    corpus_tokens: int | None = Field(default=None, ge=_LEAST_FOR_REFERENCES)
    """How much of the budget goes to the corpus, which by default is a quarter."""
    day_zero: date | str | None = None
    """The date of day 0, which a dated corpus needs where cutoffs are day numbers. `meta.KEY` or
    `strata.KEY` reads each patient's own, and a date holds for them all."""

    _name: str = PrivateAttr()
    _budget: int = PrivateAttr()
    _corpus: Corpus | None = PrivateAttr(default=None)
    _day_zeros: dict[str, date] = PrivateAttr(default_factory=dict)

    @field_validator("day_zero", mode="before")
    @classmethod
    def _a_date(cls, value: object) -> object:
        if value is None or str(value).startswith(("meta.", "strata.")):
            return value
        if not (day := _day(value)):
            raise ValueError("give a date, such as 2019-03-01, or meta.KEY or strata.KEY.")
        return day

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
            own |= {"day_zero": self.day_zero and str(self.day_zero)}
        return own

    def read_day_zeros(self, cohort: Iterable[Episode]) -> None:
        if isinstance(self.day_zero, str) and not self._day_zeros:
            group, _, key = self.day_zero.partition(".")
            days = ((each.id, _day(getattr(each, group).get(key))) for each in cohort)
            self._day_zeros = {name: day for name, day in days if day}

    def day_of(self, episode: str, cutoff: Time) -> date:
        """The last day whose publications are known. Raises where the edition would be a guess."""
        if not (self._corpus and self._corpus.dated):
            return date.min
        if isinstance(cutoff, int):
            day = date.fromordinal(min(max(self._zero(episode).toordinal() + cutoff, 1), 10**6))
        else:
            day = date(cutoff.year, cutoff.month, cutoff.day)
            day -= timedelta(not not_after(day, cutoff))  # a date stands at the end of its day
        if day.year >= _SHIFTED:
            raise InputError(
                f"Episode {episode} has a cutoff in {day.year}, so its dates cannot choose the "
                f"editions of {self.corpus}. Use day numbers, with arm.NAME.day_zero."
            )
        for edition in self._corpus.vague:
            if edition.earliest <= day < min(edition.start, edition.end):
                raise InputError(
                    f"Episode {episode} has a cutoff in {edition.published}, so {edition.name} "
                    "may or may not have replaced the edition before it. Write the day on which "
                    f"it was published in the index.csv of {self.corpus}."
                )
        return day

    def _zero(self, episode: str) -> date:
        if isinstance(self.day_zero, date):
            return self.day_zero
        if episode in self._day_zeros:
            return self._day_zeros[episode]
        if self.day_zero:
            raise InputError(
                f"day_zero: episode {episode} has no date under {self.day_zero}. Give it one, "
                "such as 2019-03-01."
            )
        raise InputError(
            f"The corpus {self.corpus} has dates, and this cohort's cutoffs are day numbers. For "
            "each arm that has it, name each patient's date of day 0 with "
            "arm.NAME.day_zero=meta.KEY or strata.KEY. Only if all began on the same day, use "
            "arm.NAME.day_zero=YYYY-MM-DD."
        )

    async def score_corpus(self, query: str, corpus: Corpus, rows: Rows) -> Scores:
        """How well each of these passages matches. One that scores 0 is never shown."""
        return corpus.bm25(query, rows)

    async def references(self, queries: Sequence[str], turn: Turn) -> list[Entry]:
        """The best passages of the editions in force, for the last message."""
        if not (corpus := self._corpus):
            return []
        rankings, rows = [], corpus.rows(self.day_of(turn.episode, turn.question.cutoff))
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


def _day(value: object) -> date | None:
    with suppress(ValueError):
        if isinstance(when := parse_time(value), date):
            return date(when.year, when.month, when.day)
    return None
