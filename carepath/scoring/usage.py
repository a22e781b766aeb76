"""Tokens, cost and a reader's time, totalled from the stored calls: resuming changes none."""

from array import array
from collections import Counter, defaultdict
from dataclasses import astuple, fields
from operator import sub
from statistics import median

from carepath.request import Usage
from carepath.scoring.accumulator import Accumulator
from carepath.scoring.causes import lost_in_explaining, own_calls
from carepath.scoring.results import EpisodeResult, Results
from carepath.serving.billing import ESTIMATE
from carepath.stats.values import Money, Record, Seconds, absent
from carepath.store.records import MODEL, Call

_KINDS = [field.name for field in fields(Usage)]


class Estimate(Record):
    """Calls that were billed and that the server gave no counts for."""

    calls: int
    input_tokens: int
    output_tokens: int
    cost: Money | None


class Totals(Record):
    """An arm's usage is what it would take alone. The run's counts a shared call once."""

    calls: int
    reused: int | None = absent()
    """Of the run's `calls`, those taken from other runs. Their tokens and cost are counted too."""
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    cache_written_tokens: int
    cost: Money | None
    """With that of `estimated` and `lost`, whose tokens are not in the counts above."""
    estimated: Estimate | None = absent()
    """Replies that came without usage."""
    lost: Estimate | None = absent()
    """Requests whose reply timed out or broke off, or that tested the server.

    They belong to no arm, nor to `calls`.
    """

    @property
    def cached_share(self) -> float | None:
        """None without a hit, since a server that does not count them reports none either."""
        # Some servers leave cached tokens out of their count.
        apart = self.cached_tokens if self.cached_tokens > self.input_tokens else 0
        return self.cached_tokens / (self.input_tokens + apart) if self.cached_tokens else None


class Reading(Record):
    """How long a person took, in a run of `model=human`."""

    tasks: int
    seconds: Seconds
    median_seconds: Seconds | None


class UsageCounter(Accumulator):
    def __init__(self, results: Results) -> None:
        self._prices = results.manifest.prices
        self._agents = defaultdict[str, Counter[str]](Counter, {MODEL: Counter()})
        self._arms = {
            arm: defaultdict[str, Counter[str]](Counter, {MODEL: Counter()}) for arm in results.arms
        }
        for agent, service in results.manifest.services.items():
            later, spent = lost_in_explaining(results) if agent == MODEL else (0, Usage())
            if lost := service.lost_replies - later:
                own = Usage(*map(sub, astuple(service.lost_usage), astuple(spent)))
                _guess(self._agents[agent], "lost", lost, own)

    def add(self, result: EpisodeResult) -> None:
        for call in own_calls(result).values():
            _count(self._agents[call.agent], call)
        for (arm, _), tasks in result.tasks.items():
            for key in {key for each in tasks for key in each.calls}:
                _count(self._arms[arm][result.calls[key].agent], result.calls[key])

    def overall(self) -> dict[str, Totals]:
        return {
            agent: self._totals(agent, counts).model_copy(update={"reused": counts["reused"]})
            for agent, counts in self._agents.items()
        }

    def of_arm(self, arm: str) -> Totals:
        """With the calls of further models, each at its own price. One with none leaves no cost."""
        agents = self._arms[arm]
        costs = [self._totals(agent, counts).cost for agent, counts in agents.items()]
        cost = None if None in costs else Money(sum(filter(None, costs)))
        return self._totals(MODEL, sum(agents.values(), Counter())).model_copy(
            update={"cost": cost}
        )

    def _totals(self, agent: str, counts: Counter[str]) -> Totals:
        prices = self._prices.get(agent)
        usage = Usage(*(counts[kind] for kind in _KINDS))
        guesses = {}
        for name in ("estimated", "lost"):
            if calls := counts[name]:
                given, made = counts[f"{name} input"], counts[f"{name} output"]
                cost = prices and prices.cost(Usage(given, made))
                guesses[name] = Estimate(
                    calls=calls, input_tokens=given, output_tokens=made, cost=cost
                )
        cost = prices and prices.cost(usage) + sum(guess.cost or 0 for guess in guesses.values())
        tokens = {f"{kind}_tokens": counts[kind] for kind in _KINDS}
        return Totals(calls=counts["calls"], **tokens, cost=cost, **guesses)


def _guess(counts: Counter[str], name: str, calls: int, usage: Usage) -> None:
    counts.update({name: calls, f"{name} input": usage.input, f"{name} output": usage.output})


def _count(counts: Counter[str], call: Call) -> None:
    counts["calls"] += 1
    counts["reused"] += call.reused
    for kind, tokens in vars(call.reply.usage).items():
        counts[kind] += tokens
    if ESTIMATE in call.reply.details:
        _guess(counts, "estimated", 1, Usage(*call.reply.details[ESTIMATE]))


class ReadingTimes(Accumulator):
    def __init__(self, results: Results) -> None:
        self._seconds = {arm: array("d") for arm in results.arms}

    @staticmethod
    def applies(results: Results) -> bool:
        return results.manifest.model.backend == "human"

    def add(self, result: EpisodeResult) -> None:
        for (arm, _), tasks in result.tasks.items():
            for each in (each for each in tasks if each.reply):
                replies = (c.reply for key in each.calls if (c := result.calls[key]).agent == MODEL)
                self._seconds[arm].append(sum(r.details["reading_seconds"] for r in replies))

    def of_arm(self, arm: str) -> Reading:
        seconds = self._seconds[arm]
        middle = round(median(seconds), 2) if seconds else None
        return Reading(tasks=len(seconds), seconds=round(sum(seconds), 2), median_seconds=middle)
