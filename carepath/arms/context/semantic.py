"""Retrievers with an embedding model."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, PrivateAttr

from carepath.arms.base import RunContext
from carepath.arms.context.base import Retriever, best_first
from carepath.arms.context.encoders import DEFAULT_EMBEDDER, Embedder, Encoder, Reranker, cosines
from carepath.arms.context.lexical import bm25, later_repeats
from carepath.arms.context.passages import Passage, current
from carepath.arms.corpus.index import Corpus, Rows, Scores
from carepath.arms.turn import Turn
from carepath.cohort.times import moment
from carepath.cutoff import Entry
from carepath.models.local.sharing import Tenant

FUSION_OFFSET = 60  # the usual constant of reciprocal rank fusion

# What each kind of entry is worth in a phase. Anything not listed is worth 1.
_KINDS: Mapping[str, Mapping[str, float]] = {
    "diagnosis": {"note": 0.6, "treatment": 0.6, "lab": 0.8},
    "staging": {"note": 0.6, "treatment": 0.6, "lab": 0.8},
    "treatment": {"note": 0.6},
    "toxicity": {"note": 0.8, "imaging": 0.6, "pathology": 0.6},
    "follow_up": {"note": 0.6, "pathology": 0.8},
}
_STANDING = 0.5  # added to the relevance, which is at most 1, of a result that still stands
_OUTDATED = 0.6  # an earlier value of a test
_OLDEST = 0.7  # the first entry of the record, rising evenly to 1 for the last


class Dense(Retriever):
    """The passages nearest in meaning to the question."""

    embedder: str | None = None
    """This arm's own embedder, in place of the run's."""
    device: str = "auto"
    """Where it runs, such as `cpu` or `cuda:1`."""

    may_change = frozenset({"device"})
    _embedder: Embedder = PrivateAttr()

    def prepare(self, context: RunContext) -> None:
        super().prepare(context)
        name = self.embedder or context.embedder or DEFAULT_EMBEDDER
        self._embedder = Embedder.named(name, self.device)

    def identity(self) -> dict[str, Any]:
        return super().identity() | {role: e.identity for role, e in self._encoders().items()}

    def fetch(self) -> None:
        for encoder in self._encoders().values():
            encoder.fetch()

    def tenants(self) -> Mapping[str, Tenant]:
        return {e.name: e.tenant() for e in self._encoders().values() if e.device[:4] == "cuda"}

    def _encoders(self) -> dict[str, Encoder]:
        return {"embedder": self._embedder}

    async def rank(self, query: str, passages: Sequence[Passage], turn: Turn) -> Iterable[Passage]:
        return best_first(passages, await self._nearness(query, passages))

    async def score_corpus(self, query: str, corpus: Corpus, rows: Rows) -> Scores:
        name = f"{self._embedder.identity} {self._embedder.device}"
        held = corpus.vectors.get(name)
        if not held or (held.done() and (held.cancelled() or held.exception())):
            embedding = self._embedder.documents([passage.text for passage in corpus.passages])
            held = corpus.vectors[name] = asyncio.ensure_future(embedding)
        nearness = cosines(await asyncio.shield(held), (await self._embedder.queries([query]))[0])
        return 2 + nearness[rows].astype(np.float64)

    async def _nearness(self, query: str, passages: Sequence[Passage]) -> Scores:
        documents = await self._embedder.documents([passage.text for passage in passages])
        return cosines(documents, (await self._embedder.queries([query]))[0]).astype(np.float64)


class Hybrid(Dense):
    """Words and meaning, fused by rank."""

    reranker: str | None = None
    """A cross-encoder that reorders the best passages."""
    rerank_depth: int = Field(default=100, ge=1)
    """How many passages it reorders."""

    _reranker: Reranker | None = PrivateAttr(default=None)

    def prepare(self, context: RunContext) -> None:
        super().prepare(context)
        self._reranker = Reranker.named(self.reranker, self.device) if self.reranker else None

    def _encoders(self) -> dict[str, Encoder]:
        return super()._encoders() | ({"reranker": self._reranker} if self._reranker else {})

    async def rank(self, query: str, passages: Sequence[Passage], turn: Turn) -> Iterable[Passage]:
        return best_first(passages, await self._relevance(query, passages))

    async def score_corpus(self, query: str, corpus: Corpus, rows: Rows) -> Scores:
        meaning = await super().score_corpus(query, corpus, rows)
        passages = [corpus.passages[row] for row in rows] if self._reranker else []
        return await self._fused(query, passages, corpus.bm25(query, rows), meaning)

    async def _relevance(self, query: str, passages: Sequence[Passage]) -> Scores:
        words = np.array(bm25(query, [passage.text for passage in passages]))
        return await self._fused(query, passages, words, await self._nearness(query, passages))

    async def _fused(
        self, query: str, passages: Sequence[Passage], words: Scores, meaning: Scores
    ) -> Scores:
        """Above 0 and at most 1."""
        fused = (np.where(words > 0, reciprocal_ranks(words), 0) + reciprocal_ranks(meaning)) / 2
        if self._reranker:
            best = np.lexsort((-np.arange(len(fused)), -fused))[: self.rerank_depth]
            scores = await self._reranker.scores(query, [passages[i].text for i in best])
            untied = fused[best] + np.linspace(1e-9, 0, len(best))
            fused[best[np.argsort(-scores, kind="stable")]] = untied
        return fused


def reciprocal_ranks(scores: ArrayLike) -> Scores:
    """1 for the best score, and less with each one above. Equal scores get equal values."""
    negated = -np.asarray(scores)
    return FUSION_OFFSET / (FUSION_OFFSET + np.searchsorted(np.sort(negated), negated))


class TimelineRag(Hybrid):
    """Relevance, weighted by what still stands at the cutoff. Results are shown in date order.

    It knows time, phase and kind. It knows no disease and reads no entry's id.
    """

    async def rank(self, query: str, passages: Sequence[Passage], turn: Turn) -> Iterable[Passage]:
        entries = by_date(current(turn.entries))
        replaced = _corrections(entries)
        valid = [entry for entry in entries if entry.id not in replaced]
        place = {entry.id: position for position, entry in enumerate(entries)}
        relevance = _inherited(await self._relevance(query, passages), passages, replaced)
        standing, outdated, baselines = _series(valid)
        kinds = _KINDS.get(turn.question.phase, {})
        ages = [-1 if p.entry.id in replaced else place[p.entry.id] for p in passages]
        repeats = later_repeats([passage.body for passage in passages], ages)
        scores, best = [], relevance.max()
        for passage, score, copies in zip(passages, relevance, repeats, strict=True):
            entry = passage.entry
            if entry.id in standing:
                score += _STANDING / passage.parts
            else:
                score *= (_OUTDATED if entry.id in outdated else 1) / (1 + copies)
            recency = _OLDEST + (1 - _OLDEST) * (place[entry.id] + 1) / len(entries)
            # Fused ranks lie close together, so age alone could bury the one true match.
            scores.append(score if score == best else score * recency * kinds.get(entry.kind, 1))
        ranked = _with_baselines(best_first(passages, scores), baselines)
        last = [_marked(passage) for passage in ranked if passage.entry.id in replaced]
        return [passage for passage in ranked if passage.entry.id not in replaced] + last

    def arrange(self, entries: list[Entry]) -> list[Entry]:
        return by_date(entries)


def by_date(entries: Iterable[Entry]) -> list[Entry]:
    """By when each was taken, which for a late result is not when it arrived."""
    return sorted(entries, key=lambda entry: moment(entry.at))


def _corrections(entries: Sequence[Entry]) -> dict[str, str]:
    """For each corrected entry, the last correction in its chain."""
    direct = {entry.corrects: entry.id for entry in entries if entry.corrects}
    final = {}
    for name in direct:
        chain = [name]
        while chain[-1] in direct and direct[chain[-1]] not in chain:
            chain.append(direct[chain[-1]])
        if chain[-1] not in direct:  # entries that correct each other in a ring all stay
            final[name] = chain[-1]
    return final


def _inherited(scores: Scores, passages: Sequence[Passage], replaced: Mapping[str, str]) -> Scores:
    """A correction is as relevant as what it corrects, even if it says only "should read 45"."""
    floors: defaultdict[str, float] = defaultdict(float)
    for passage, score in zip(passages, scores, strict=True):
        if heir := replaced.get(passage.entry.id):
            floors[heir] = max(floors[heir], score)
    raised: Scores = np.maximum(scores, [floors[passage.entry.id] for passage in passages])
    return raised


def _series(entries: Sequence[Entry]) -> tuple[set[str], set[str], dict[str, str]]:
    """Which entries still stand, which are outdated, and each latest scan's baseline.

    A series is the entries of one kind and label. Its newest result stands, and so does a pending
    one. A baseline is the last scan of the series before any treatment, else the first.
    """
    series: defaultdict[tuple[str, str], list[Entry]] = defaultdict(list)
    for entry in entries:
        if not entry.pending and (entry.label or entry.kind != "note"):
            series[entry.kind, (entry.label or "").casefold()].append(entry)
    treated = next((moment(entry.at) for entry in entries if entry.kind == "treatment"), None)
    standing = {entry.id for entry in entries if entry.pending}
    outdated: set[str] = set()
    baselines = {}
    for (kind, label), (*earlier, newest) in series.items():
        standing.add(newest.id)
        if kind == "imaging" and earlier:
            untreated = [entry for entry in earlier if treated and moment(entry.at) <= treated]
            baselines[newest.id] = (untreated[-1] if untreated else earlier[0]).id
        if label and kind in ("lab", "imaging"):
            outdated |= {entry.id for entry in earlier if entry.at != newest.at}
    return standing, outdated, baselines


def _with_baselines(ranked: Sequence[Passage], baselines: Mapping[str, str]) -> list[Passage]:
    """A baseline's best passage moves up to just after the latest scan's."""
    best = {passage.entry.id: passage for passage in reversed(ranked)}
    paired = []
    for passage in ranked:
        paired.append(passage)
        if baseline := baselines.get(passage.entry.id):
            paired.append(best[baseline])
    return list(dict.fromkeys(paired))


def _marked(passage: Passage) -> Passage:
    entry = passage.entry
    label = f"{entry.label} (corrected later)" if entry.label else "corrected later"
    return replace(passage, entry=replace(entry, label=label))
