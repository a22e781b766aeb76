"""How each arm of a run chooses its context, whatever the arm is called."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from carepath.scoring.habits import parts_of
from carepath.scoring.outcomes import Table
from carepath.scoring.results import Results
from carepath.stats.values import RunWarning

NEWEST = frozenset({"latest"})
_BUDGETS = ("context_tokens", "corpus_tokens")


class Method(NamedTuple):
    choosers: frozenset[str]
    """Its parts that have a budget. An arm that shows the whole record has none."""
    budget: int | None
    corpus: str | None
    rest: frozenset[str]
    """All else that sets it apart from `full`."""
    uses: list[str]

    @property
    def retrieves(self) -> bool:
        return bool(self.choosers - NEWEST or self.corpus)


def methods_of(run: Results) -> dict[str, Method]:
    """By arm, in the order of their names."""
    methods = {}
    for arm, parts in sorted(parts_of(run).items()):
        facts = run.manifest.arms[arm]
        budgets = _by_part(facts.settings, "context_tokens")
        corpus = min(_by_part(facts.settings, "corpus").values(), default=None)
        budget, rest = min(budgets.values(), default=None), parts.difference(budgets)
        methods[arm] = Method(frozenset(budgets), budget, corpus, rest, facts.uses)
    return methods


def series_of(run: Results, arm: str) -> str:
    """One name for the arms that differ in their budget alone: `bm25`, for `bm25_500`."""
    methods = methods_of(run)

    def rest(name: str) -> object:
        parts = run.manifest.arms[name].settings.values()
        keys = [{k: v for k, v in of.items() if k not in _BUDGETS} for of in parts]
        return methods[name].choosers, methods[name].rest, keys

    alike = [name for name in methods if rest(name) == rest(arm)]
    stems = {re.sub(r"[-_]\d+k?$", "", name) for name in alike}
    stem = stems.pop() if len(stems) == 1 and len(alike) > 1 else ""
    return stem if stem in alike or (stem and stem not in methods) else alike[0]


def broken_latest(table: Table) -> Iterator[RunWarning]:
    """Stored runs may hold version 1 of `latest`, which a finding would take for the newest."""
    for arm in table.arms:
        if table.run.manifest.arms[arm].settings.get("latest", {}).get("version") == 1:
            yield RunWarning(
                code="outdated_arm",
                text=f"The arm {arm} was played by an earlier CarePath, which passed over long new "
                "notes for short old ones. It is not the newest evidence, so play it again in a "
                "new run before you compare anything with it.",
                shareable=True,
            )


def _by_part(settings: dict[str, dict[str, Any]], key: str) -> dict[str, Any]:
    return {name: keys[key] for name, keys in settings.items() if keys.get(key)}
