"""Retrieval, scored apart from answering, for every arm of a run that studies context."""

from collections.abc import Iterator

import numpy as np

from carepath._util.tokens import estimate_tokens
from carepath.cohort.episode import Episode
from carepath.cohort.times import not_after
from carepath.scoring.methods import methods_of, series_of
from carepath.scoring.orders import unordered_in
from carepath.scoring.outcomes import CONSTANT, FAILED, RIGHT, Outcomes, Play, columns
from carepath.scoring.results import Results
from carepath.scoring.usage import UsageCounter
from carepath.stats.values import Money, Rate, Record, Tokens, absent

CAUSES = ("not_retrieved", "partly_retrieved", "retrieved", "no_needs")
_SHORTEST = 500
_UNORDERED = "not_ordered"
_WRONG = (*CAUSES, _UNORDERED)


class Retrieval(Record):
    """`wrong` counts the wrong answers by what was retrieved for them.

    Evidence that was not ordered cannot be retrieved, so the rates leave it out. An entry that is
    `partly_shown` may have lost the very fact, so `recall` and `all_needs` do not count it.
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
    series: str | None = absent()
    """A name that the arms share which differ in their budget alone."""
    by_length: dict[str, Rate] | None = absent()
    """Task accuracy by the record's length at the cutoff: up to 500 tokens, 1000, and so on."""


def budgets(results: Results) -> dict[str, int]:
    """`context_tokens`, for the arms that have it."""
    return {arm: method.budget for arm, method in methods_of(results).items() if method.budget}


def studies_context(results: Results) -> bool:
    return any(m.budget or m.corpus or "needs" in m.uses for m in methods_of(results).values())


@columns(
    "budgeted", "binds", "tokens", "needs", "shown", "hits", "found", "partly", "cause", "length"
)
def retrieving(play: Play) -> Iterator[tuple[float, ...] | None]:
    """A task with no reply yet is left out, since it showed nothing."""
    if play.arm == CONSTANT:  # the record's length is the task's, and so is counted once
        yield from ((0,) * 9 + (length,) for length in _lengths(play.episode))
        return
    unordered = unordered_in(play.episode, play.results)
    for each in play.results:
        context = each.record.get("context", {})
        needs, shown = set(each.task.needs) - unordered, set(each.evidence)
        partly = needs & set(context.get("partial", ()))
        cause = (
            _cause(needs, shown, partly) if unordered.isdisjoint(each.task.needs) else _UNORDERED
        )
        budget = (True, context["binds"], context["tokens"]) if context else (0, 0, 0)
        sizes = map(len, (needs, shown, needs & shown, (needs & shown) - partly, partly))
        yield (*budget, *sizes, _WRONG.index(cause), 0) if each.reply else None


def retrieval(arm: Outcomes, usage: UsageCounter) -> Retrieval:
    rows, spent = arm.having(retrieving), usage.of_arm(arm.arm)
    needing, budgeted, plays = rows.where("needs"), rows.where("budgeted"), arm.per_patient().leads
    causes = rows["cause"][~np.isin(rows["status"], (RIGHT, FAILED))].astype(int)
    wrong = zip(_WRONG, np.bincount(causes, minlength=len(_WRONG)), strict=True)
    lengths = arm.constant["length"]
    limits = _SHORTEST * 2 ** np.ceil(np.log2(np.maximum(lengths / _SHORTEST, 1))).astype(int)
    return Retrieval(
        context_tokens=budgets(arm.table.run).get(arm.arm),
        recall=needing.ratio("found", "needs"),
        precision=needing.ratio("hits", "shown"),
        all_needs=needing.ratio(lambda rows: rows["found"] == rows["needs"]),
        budget_binds=budgeted.ratio("binds"),
        partly_shown=rows["partly"].sum(),
        evidence_tokens=_mean(budgeted["tokens"].sum(), len(budgeted)),
        tokens_per_patient=_mean(spent.input_tokens + spent.output_tokens or None, len(plays)),
        cost_per_patient=_mean(spent.cost, len(plays)),
        wrong={cause: number for cause, number in wrong if number or cause in CAUSES},
        series=series_of(arm.table.run, arm.arm),
        by_length={str(limit): arm.take(limits == limit).rate() for limit in np.unique(limits)},
    )


def _lengths(episode: Episode) -> Iterator[int]:
    """Of the text that each task could show, whatever was ordered."""
    sizes = [(entry, estimate_tokens(entry.text or "")) for entry in episode.timeline]
    for task in episode.tasks:
        known = (pair for pair in sizes if not_after(pair[0].arrives, task.cutoff))
        yield sum(size for entry, size in known if task.shows is None or entry.id in task.shows)


def _cause(needs: set[str], shown: set[str], partly: set[str]) -> str:
    if not needs:
        return "no_needs"
    if needs - shown - partly:
        return "not_retrieved"
    return "partly_retrieved" if partly else "retrieved"


def _mean(total: float | None, number: int) -> float | None:
    return total / number if total is not None and number else None
