"""Which changes to try on one request, and when a changed answer is believed."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, cycle
from typing import Any, NamedTuple, TypeVar

from carepath.explain.changes import Change, Subject
from carepath.scoring.causes import Cause, Finding, Proof, Slice

_Item = TypeVar("_Item")
_UNCHANGED = Change()
_FIRST_REPEATS = 2
_CONFIRMATIONS, _MORE_IF_SAMPLED = 5, 4
"""Repeats of the changed and the unchanged request by turns. A model that is right by chance, with
any probability p, passes the first five and the two before at most p³(1-p)⁴ < 1% of the time."""
_SHORT_RECORD = 12


class Outcome(NamedTuple):
    right: bool
    answer: str
    """The same for the same answer in other words."""
    calls: Sequence[str]


class _OutOfCalls(Exception):
    pass


class _Unstable(Exception):
    pass


async def fewest(
    items: Sequence[_Item], enough: Callable[[frozenset[_Item]], Awaitable[bool]]
) -> list[_Item]:
    """Of items that are `enough` together, those that cannot be spared.

    Halving finds the last one that is needed. It is then kept while the search goes on among those
    before it, which is how a fact that is stated twice is found.
    """
    found: list[_Item] = []
    while items and not (found and await enough(frozenset(found))):
        low, high = 0, len(items)
        while high - low > 1:
            middle = (low + high) // 2
            if await enough(frozenset([*found, *items[:middle]])):
                high = middle
            else:
                low = middle
        found.insert(0, items[low])
        items = items[:low]
    return found


def partings(items: Sequence[_Item]) -> Iterator[list[_Item]]:
    """Halves by each bit of an item's place, so that of any two items some half has just one."""
    bits = list(range((len(items) - 1).bit_length()))
    for bit in bits[-1:] + bits[:-1]:
        for side in (0, 1):
            yield [item for at, item in enumerate(items) if at >> bit & 1 == side]
    if len(items) <= _SHORT_RECORD:
        yield from ([item] for item in items)


@dataclass
class Search:
    """For one answer. The same replies always lead it the same way, so it resumes from a store."""

    subject: Subject
    ask: Callable[[Change, int], Awaitable[Outcome | None]]
    """Takes a change and which repeat of it this is. None if the request is too long."""
    recorded: Outcome
    needs: Sequence[str]
    most_calls: int
    sampled: bool
    proofs: list[Proof] = field(default_factory=list)
    _seen: dict[Change, list[Outcome]] = field(default_factory=dict)
    _calls: set[str] = field(default_factory=set)
    _found: dict[str, Any] = field(default_factory=dict)
    _decisive: list[Change] = field(default_factory=list)
    """The narrowest changes so far that turn the answer."""

    async def finding(self, twins: Sequence[Outcome] = ()) -> Finding:
        """`twins` are the run's other answers to the same request, in its other trials."""
        right, self._seen[_UNCHANGED] = self.recorded.right, [self.recorded]
        plain: dict[str, Any] = {"cause": None if right else "unexplained"}
        try:
            for twin in twins:
                self._compare(_UNCHANGED, twin)
            for _ in range(_FIRST_REPEATS):
                await self._repeat(_UNCHANGED)
            try:
                await (self._reliance() if right else self._cause())
            except _OutOfCalls:
                self._found["out_of_calls"] = True
            await self._confirm()
        except _OutOfCalls:
            self._found = {"out_of_calls": True}
        except _Unstable:
            self._found = {"cause": None if right else "unstable", "stable": False}
        return Finding(**plain | self._found, calls=len(self._calls))

    async def _cause(self) -> None:
        subject = self.subject
        if await self._turns(Change(gold=frozenset(wrong := subject.wrong_answers)), "carried"):
            self._found["carried_from"] = await fewest(
                wrong, lambda tasks: self._turns(Change(gold=tasks), "carried")
            )
            return
        left_out = frozenset(subject.left_out)
        tests: list[tuple[Change, Cause]] = [
            (Change(shown=left_out.intersection(self.needs)), "not_shown"),
            (Change(shown=left_out), "not_shown"),
            (Change(lesion=frozenset(subject.masked)), "not_shown"),
            (Change(reports=frozenset(subject.reported)), "perception"),
        ]
        for change, cause in tests:
            if await self._turns(change, cause):
                return
        if misleading := await self._misleading():
            self._found["misled_by"] = misleading
            await self._slices([misleading])

    async def _misleading(self) -> list[str]:
        entries = self.subject.entries
        suspects = [] if self.needs else await self._suspects()
        # Without the suspects it may be wrong because the right answer rests on them as well.
        kept = {*self.needs, *suspects}
        turned = [[name for name in entries if name in each.removed] for each in self._decisive]
        others = [[name for name in entries if name not in kept]] * bool(kept)
        for part in chain(turned, others, () if self.needs else partings(entries)):
            if await self._cured(frozenset(part)):
                return await fewest(part, self._cured)
        return []

    async def _suspects(self) -> list[str]:
        """What the wrong answer rests on, then what the next wrong one does, until one is right.

        This shows by halves for any answer but the model's blind guess.
        """
        entries, found = self.subject.entries, frozenset[str]()

        async def moves(names: frozenset[str]) -> bool:
            before, after = [await self._try(Change(removed=found | x)) for x in (found, names)]
            await self._cured(found | names)
            return bool(before and after and before.answer != after.answer)

        while not await self._cured(found):
            rest = [name for name in entries if name not in found]
            if len(rest) < 2 or not await moves(frozenset(rest)):
                break
            found = found.union(await fewest(rest, moves))
        return [name for name in entries if name in found]

    async def _cured(self, names: frozenset[str]) -> bool:
        """An answer that is right with nothing left of the record is a guess."""
        record = self.subject.record
        guess = bool(record) and names.issuperset(record)
        return not guess and await self._turns(Change(removed=names), "distraction")

    async def _reliance(self) -> None:
        """Each group is a fact, in all the entries that state it. The answer needs every group."""
        own = {entry.id for entry in self.subject.turn.entries}
        entries = [name for name in self.subject.record if name in own]
        rest, groups = entries, list[list[str]]()

        async def turns(names: frozenset[str]) -> bool:
            return await self._turns(Change(removed=names))

        while await turns(frozenset(rest)):
            # A second fact hints at more, and few entries are then tried sooner one by one.
            later = entries[entries.index(groups[0][-1]) + 1 :] if len(groups) == 1 else []
            singles = later if len(later) <= _SHORT_RECORD else []
            found = [[name] for name in singles if await turns(frozenset([name]))]
            groups += found or [await fewest(rest, turns)]
            rest = [name for name in rest if name not in chain(*groups)]
        self._decisive = [Change(removed=frozenset(group)) for group in groups]
        self._found["relied_on"] = [name for name in entries if name not in rest]
        await self._slices(groups)

    async def _slices(self, groups: Sequence[Sequence[str]]) -> None:
        """The pictures whose removal does what the removal of their whole scans did."""
        sent, found, changes = self.subject.pictures, [], []
        for group in groups:
            texts = Change(removed=frozenset(name for name in group if not sent.get(name)))
            rest = [(name, at) for name in group for at in range(len(sent.get(name, ())))]

            async def turns(slices: frozenset[tuple[str, int]], texts: Change = texts) -> bool:
                return await self._turns(replace(texts, slices=slices))

            while rest and await turns(frozenset(rest)):
                found += (own := await fewest(rest, turns))
                changes.append(replace(texts, slices=frozenset(own)))
                rest = [each for each in rest if each not in own and self.recorded.right]
        self._decisive += changes
        self._found["pictures"] = [
            Slice(entry=name, number=at + 1, file=sent[name][at].path.name)
            for name, at in sorted(found)
        ]

    async def _turns(self, change: Change, cause: Cause | None = None) -> bool:
        """Whether it makes a wrong answer right, or a right one wrong."""
        outcome = await self._try(change)
        turned = outcome is not None and outcome.right != self.recorded.right
        if turned and cause:
            self._found["cause"], self._decisive = cause, [change]
        return turned

    async def _try(self, change: Change) -> Outcome | None:
        if change not in self._seen:
            outcome = await self._ask(change, 0, spare=_CONFIRMATIONS)
            self._seen[change] = [outcome] if outcome else []
        return next(iter(self._seen[change]), None)

    async def _confirm(self) -> None:
        changes = cycle(self._decisive)
        with suppress(_OutOfCalls):  # only the further ones can run out, since calls were spared
            for number in range(_CONFIRMATIONS + _MORE_IF_SAMPLED * self.sampled):
                if number % 2:
                    await self._repeat(_UNCHANGED)
                elif self._decisive:
                    await self._repeat(next(changes))
        for change in self._decisive:
            self._prove(change, self._seen[change][0])

    async def _repeat(self, change: Change) -> None:
        if outcome := await self._ask(change, len(self._seen[change])):
            self._seen[change].append(outcome)
            self._compare(change, outcome)

    def _compare(self, change: Change, outcome: Outcome) -> None:
        """Once a right answer has lost its evidence, any wrong guess is as good as another."""
        first = self._seen[change][0]
        if outcome.right != first.right or (
            change == _UNCHANGED and not first.right and outcome.answer != first.answer
        ):
            for each in (outcome,) if change == _UNCHANGED else (first, outcome):
                self._prove(change, each)
            raise _Unstable

    async def _ask(self, change: Change, repeat: int, spare: int = 0) -> Outcome | None:
        if len(self._calls) + (1 + spare) * self.subject.loop.arm.vote > self.most_calls:
            raise _OutOfCalls
        if (outcome := await self.ask(change, repeat)) is None:
            self._found["too_long"] = True
        else:
            self._calls.update(key for key in outcome.calls if key not in self.recorded.calls)
        return outcome

    def _prove(self, change: Change, outcome: Outcome) -> None:
        kind = next(iter(change.kinds), "again")
        names = {name for name, _ in change.slices} or getattr(change, kind, set())
        beside, call = sorted(change.removed if change.slices else ()), outcome.calls[-1]
        self.proofs.append(
            Proof(change=kind, names=sorted(names), beside=beside, call=call, right=outcome.right)
        )
