"""Retrieval, scored apart from answering, for every arm of a run that has a context arm."""

from collections import Counter, defaultdict

import numpy as np

from carepath.scoring.accumulator import Accumulator
from carepath.scoring.contrasts import GapContrast, gap_contrasts
from carepath.scoring.grid import RunGrid, rate_of_sums
from carepath.scoring.orders import unordered_in
from carepath.scoring.results import EpisodeResult, Results, TaskResult
from carepath.scoring.usage import UsageCounter
from carepath.scoring.values import Money, Rate, Record, Tokens

CAUSES = ("not_retrieved", "partly_retrieved", "retrieved", "no_needs")
_RATES = ("recall", "precision", "all_needs", "budget_binds")


class Retrieval(Record):
    """`wrong` counts the wrong answers by what was retrieved for them.

    Evidence that was not ordered cannot be retrieved, so the rates leave it out.
    """

    context_tokens: int | None
    recall: Rate
    precision: Rate
    all_needs: Rate
    budget_binds: Rate
    partly_shown: int
    evidence_tokens: Tokens | None
    tokens_per_patient: Tokens | None
    cost_per_patient: Money | None
    wrong: dict[str, int]


class RetrievalCounter(Accumulator):
    NEEDS = (RunGrid, UsageCounter)

    def __init__(self, results: Results, grid: RunGrid, usage: UsageCounter) -> None:
        self._grid, self._usage, self._budgets = grid, usage, _budgets(results)
        self._tallies = {arm: _Tally() for arm in results.arms}

    @staticmethod
    def applies(results: Results) -> bool:
        return bool(_budgets(results))

    def add(self, result: EpisodeResult) -> None:
        for (arm, trial), tasks in result.tasks.items():
            tally = self._tallies[arm]
            tally.counts["plays"] += 1
            unordered = unordered_in(result.episode, tasks)
            for each in tasks:
                if trial == 0 and each.reply is not None:
                    tally.add(each, result.episode.cluster, unordered)

    def of_arm(self, arm: str) -> Retrieval:
        counts, usage = self._tallies[arm].counts, self._usage.of_arm(arm)
        tokens, lacking = usage.input_tokens + usage.output_tokens, counts["not_ordered"]
        return Retrieval(
            context_tokens=self._budgets.get(arm),
            **self._tallies[arm].rates(),
            partly_shown=counts["partly_shown"],
            evidence_tokens=_mean(counts["tokens"], counts["budgeted"]),
            tokens_per_patient=_mean(tokens or None, counts["plays"]),
            cost_per_patient=_mean(usage.cost, counts["plays"]),
            wrong={cause: counts[cause] for cause in CAUSES}
            | ({"not_ordered": lacking} if lacking else {}),
        )

    def gaps(self) -> list[GapContrast]:
        return gap_contrasts(self._grid)


def _budgets(results: Results) -> dict[str, int]:
    """`context_tokens`, for the arms that have it."""
    return {
        arm: part["context_tokens"]
        for arm in results.arms
        for part in results.meta["arm_settings"][arm].values()
        if "context_tokens" in part
    }


class _Tally:
    """One arm's first trial. A task with no reply yet is left out, since it showed nothing."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._sums: dict[str, defaultdict[str, list[int]]] = {
            name: defaultdict(lambda: [0, 0]) for name in _RATES
        }

    def add(self, result: TaskResult, cluster: str, unordered: frozenset[str]) -> None:
        context = result.record.get("context", {})
        needs, shown = set(result.task.needs) - unordered, set(result.evidence)
        partly = needs & set(context.get("partial", ()))
        if context:
            self._rate("budget_binds", cluster, context["binds"], 1)
            self.counts.update(budgeted=1, tokens=context["tokens"])
        if needs:
            self._rate("recall", cluster, len(needs & shown), len(needs))
            self._rate("precision", cluster, len(needs & shown), len(shown))
            self._rate("all_needs", cluster, needs <= shown, 1)
            self.counts["partly_shown"] += len(partly)
        if not (result.correct or result.missing):
            lacking = unordered.intersection(result.task.needs)
            self.counts["not_ordered" if lacking else _cause(needs, shown, partly)] += 1

    def rates(self) -> dict[str, Rate]:
        """None of them rests on an answer, so none has a baseline."""
        return {
            name: rate_of_sums(*np.array([*sums.values()]).reshape(-1, 2).T, baseline=None)
            for name, sums in self._sums.items()
        }

    def _rate(self, name: str, cluster: str, right: int, total: int) -> None:
        sums = self._sums[name][cluster]
        sums[0] += right
        sums[1] += total


def _cause(needs: set[str], shown: set[str], partly: set[str]) -> str:
    if not needs:
        return "no_needs"
    if needs - shown - partly:
        return "not_retrieved"
    return "partly_retrieved" if partly else "retrieved"


def _mean(total: float | None, number: int) -> float | None:
    return total / number if total is not None and number else None
