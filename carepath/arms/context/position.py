"""The whole record, with the evidence that a task needs moved to one place in it."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from carepath.arms.base import Arm, Stage
from carepath.arms.context.passages import cost, current
from carepath.arms.turn import Ask, Turn
from carepath.cutoff import Entry


class Position(Arm):
    """The entries move across messages too. Each keeps its date, and the rest stay as they are."""

    uses = frozenset({"needs"})
    stage = Stage.ORDER

    @abstractmethod
    def place(self, rest: Sequence[Entry]) -> int:
        """How many of the other entries come first."""

    def skip_reason(self, turns: list[Turn]) -> str | None:
        return None if any(turns[0].handles.needs().values()) else "no task names its needs"

    async def transform(self, turn: Turn, ask: Ask) -> Turn:
        needs = turn.handles.needs().get(turn.question.id, ())
        moved = [entry for entry in current(turn.entries) if entry.id in needs]
        rest = [entry for entry in turn.entries if entry.id not in needs]
        at = self.place(rest)
        since = turn.question.index if at == len(rest) else rest[at].since if at else 0
        moved = [replace(entry, since=since) for entry in moved]
        return turn.with_entries([*rest[:at], *moved, *rest[at:]])


class NeedsFirst(Position):
    """The needed evidence opens the first message."""

    def place(self, rest: Sequence[Entry]) -> int:
        return 0


class NeedsMiddle(Position):
    """The needed evidence has half of the record's other text before it."""

    def place(self, rest: Sequence[Entry]) -> int:
        before = [0, *accumulate(map(cost, rest))]
        return min(range(len(before)), key=lambda at: abs(2 * before[at] - before[-1]))


class NeedsLast(Position):
    """The needed evidence stands just before the question."""

    def place(self, rest: Sequence[Entry]) -> int:
        return len(rest)
