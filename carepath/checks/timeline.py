"""What the format allows but a slip of the hand explains better: a wrong year, a copied path."""

from collections import defaultdict
from collections.abc import Iterator

from carepath._util.wording import some
from carepath.cohort.episode import Episode
from carepath.cohort.gold import gold_of
from carepath.cohort.orders import orders_of
from carepath.cohort.times import not_after
from carepath.engine.plan import RunPlan


def check(plan: RunPlan) -> Iterator[str]:
    concerned: dict[str, list[str]] = defaultdict(list)
    owners: dict[int, str] = {}
    for episode in plan.cohort:
        for doubt, name in (*_doubts(episode), *_borrowed(episode, owners)):
            concerned[doubt].append(f"{episode.id}/{name}")
    for doubt, names in concerned.items():
        yield f"warning: {some(names, 5)}: {doubt}"


def _doubts(episode: Episode) -> Iterator[tuple[str, str]]:
    for entry in episode.timeline:
        if not (entry.text or entry.path or entry.label or entry.report):
            yield "the entry is empty. Add its `text` or `path`.", entry.id
        if entry.path and not any(not_after(entry.arrives, t.cutoff) for t in episode.tasks):
            yield "the scan arrives after every cutoff, so no task sees it.", entry.id
    orders = orders_of(episode)
    unordered = orders.unordered(orders.placed_by(episode, gold_of))
    for task in episode.tasks:
        if unordered.intersection(task.needs):
            yield "the task needs evidence that the gold answers do not order.", task.id
        known = any(not_after(entry.at, task.cutoff) for entry in episode.timeline)
        if episode.timeline and not known and task.prompt is None:
            yield "the cutoff lies before all of the patient's evidence.", task.id


def _borrowed(episode: Episode, owners: dict[int, str]) -> Iterator[tuple[str, str]]:
    for entry in (entry for entry in episode.timeline if entry.path):
        if owners.setdefault(hash((entry.path, entry.series)), episode.cluster) != episode.cluster:
            yield "another patient has this scan. Correct it, or give both one `cluster`.", entry.id
