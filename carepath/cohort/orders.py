"""Evidence that exists only if an answer orders it. The loop and scoring share this one rule."""

from collections.abc import Callable, Collection, Set
from dataclasses import dataclass

from carepath.answers import Value
from carepath.cohort.episode import Episode, Evidence, Order, Task
from carepath.cohort.gold import label_of

RECORD_KEY = "ordered"
"""Under which an ordering task's record lists the entries that its answer ordered."""


@dataclass(frozen=True)
class Orders:
    """One patient's. Entries go by their ids."""

    by_task: dict[str, list[tuple[str, Order]]]
    """The entries that each task can order."""
    requires: dict[str, frozenset[str]]
    """For each entry that may not exist, those to be ordered: itself, and any that it corrects."""
    tasks: dict[str, frozenset[str]]
    """For the same entries, the tasks that order them."""

    def placed(self, task: Task, answer: Value | None) -> list[str]:
        """The entries that this answer orders. One that could not be read orders nothing."""
        offered = self.by_task.get(task.id, ())
        return [name for name, order in offered if _holds(task, answer, order)]

    def placed_by(self, episode: Episode, answer: Callable[[Task], Value | None]) -> set[str]:
        ordering = (task for task in episode.tasks if task.id in self.by_task)
        return {name for task in ordering for name in self.placed(task, answer(task))}

    def unordered(self, placed: Collection[str]) -> frozenset[str]:
        """The entries that do not exist, where only these were ordered."""
        offered = {name for each in self.by_task.values() for name, _ in each}
        return self.without(offered.difference(placed))

    def without(self, declined: Set[str]) -> frozenset[str]:
        """These entries and their corrections."""
        return frozenset(name for name, needed in self.requires.items() if needed & declined)


NO_ORDERS = Orders({}, {}, {})


def orders_of(episode: Episode) -> Orders:
    ordered = {entry.id: entry.ordered_by for entry in episode.timeline if entry.ordered_by}
    if not ordered:
        return NO_ORDERS
    by_task: dict[str, list[tuple[str, Order]]] = {}
    for name, order in ordered.items():
        by_task.setdefault(order.task, []).append((name, order))
    corrections: dict[str, list[Evidence]] = {}
    for entry in episode.timeline:
        if entry.corrects:
            corrections.setdefault(entry.corrects, []).append(entry)
    requires: dict[str, frozenset[str]] = {}
    for name in ordered:
        reached = [name]
        for each in reached:
            requires[each] = requires.get(each, frozenset()) | {name}
            reached += (entry.id for entry in corrections.get(each, ()) if entry.id != name)
    tasks = {name: frozenset(ordered[o].task for o in all_) for name, all_ in requires.items()}
    return Orders(by_task, requires, tasks)


def cost_of(episode: Episode, unordered: Collection[str]) -> float:
    """Each entry that exists is charged once, whether or not any task comes to see it."""
    return sum(entry.cost or 0.0 for entry in episode.timeline if entry.id not in unordered)


def _holds(task: Task, answer: Value | None, order: Order) -> bool:
    options = (task.fields[order.field] if order.field else task).options
    if isinstance(answer, dict):
        answer = answer.get(order.field or "")
    labels = [answer] if isinstance(answer, str) else answer or ()
    return label_of(order.option, options) in labels
