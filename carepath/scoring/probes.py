"""The probes' rates: a table for each kind, apart from the run's own."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from carepath.cohort.probes import PROBES
from carepath.scoring.accumulator import Accumulator
from carepath.scoring.metrics import Metric, metric_of
from carepath.scoring.outcomes import Table
from carepath.scoring.results import EpisodeResult, Results
from carepath.stats.values import RunWarning, Share

_UNANSWERED = ("refused", "truncated", "overflow")
"""Not `unparsed` or `abstained`: naming another colour, or none, shows that it does not see."""


class ProbeCounter(Accumulator):
    def __init__(self, results: Results) -> None:
        self._tables = {kind: Table(results.arms, results.trials) for kind in PROBES}
        self._golds = defaultdict[tuple[str, str], Counter[object]](Counter)
        self._statuses = {arm: Counter[str]() for arm in results.arms}

    def add(self, result: EpisodeResult) -> None:
        for (arm, _), results in result.probes.items():
            self._statuses[arm].update(each.status for each in results)
        for kind, table in self._tables.items():
            found = {
                at: [r for r in of if r.task.group == kind] for at, of in result.probes.items()
            }
            if found := {at: results for at, results in found.items() if results}:
                tasks = tuple(each.task for each in next(iter(found.values())))
                probed = result.episode.model_copy(update={"timeline": (), "tasks": tasks})
                table.add_patient(probed, found)
                for arm, _ in found:
                    self._golds[arm, kind].update(task.answer for task in tasks)

    def of_arm(self, arm: str) -> dict[str, Metric] | None:
        rates = {}
        for kind, table in self._tables.items():
            if golds := self._golds[arm, kind]:
                constant = Share(max(golds.values()) / golds.total())
                rate = metric_of(table.arm(arm))
                rates[kind] = rate.model_copy(update={"baseline": constant})
        return rates or None

    def mostly_unanswered(self, arm: str) -> bool:
        statuses = self._statuses[arm]
        return 2 * sum(statuses[name] for name in _UNANSWERED) > statuses.total()

    def warnings(self) -> Iterator[RunWarning]:
        for arm, statuses in self._statuses.items():
            if odd := [f"{statuses[name]:,} {name}" for name in _UNANSWERED if statuses[name]]:
                text = f"{arm}: probes counted as wrong: {', '.join(odd)}."
                yield RunWarning(code="unanswered", text=text, shareable=True)
