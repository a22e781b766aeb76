"""One task's request, rebuilt as it was sent, and then sent with one thing changed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

from carepath._util.hashing import seed_from
from carepath.arms.context.base import ContextArm
from carepath.arms.controls.base import Derived, Pictures, Volumes
from carepath.arms.controls.history import put_right
from carepath.arms.controls.lesion import ThroughLesion
from carepath.arms.layout import Stack, kept_of, name_of, sequences_of
from carepath.arms.turn import Ask, Handle, Handles, Turn
from carepath.cohort.episode import Episode
from carepath.cutoff import Entry, FileScan
from carepath.engine.caller import sent_of
from carepath.engine.driver import Session
from carepath.engine.episode import EpisodeLoop, Send
from carepath.engine.reuse import asked
from carepath.engine.variants import PlannedArm
from carepath.errors import InputError
from carepath.request import Reply, Request
from carepath.scoring.causes import ARM_PREFIX
from carepath.scoring.results import TaskResult
from imaging import Presentation

_HANDLES: Mapping[str, Handle] = {
    "gold": "gold",
    "shown": "orders",
    "lesion": "mask",
    "reports": "report",
}


@dataclass(frozen=True)
class Change:
    """Each field has the ids of what it changes. With none, it is the request on record."""

    gold: frozenset[str] = frozenset()
    shown: frozenset[str] = frozenset()
    lesion: frozenset[str] = frozenset()
    reports: frozenset[str] = frozenset()
    slices: frozenset[tuple[str, int]] = frozenset()
    """Pictures that are removed, each by its entry and its place among those sent."""
    removed: frozenset[str] = frozenset()

    @property
    def kinds(self) -> list[str]:
        return [each.name for each in fields(self) if getattr(self, each.name)]


class _Fixed(PlannedArm):
    """An arm that acts on its turn once, so that no retrieval or summary is done again."""

    def __init__(self, arm: PlannedArm, shown: Turn | None, uses: Sequence[Handle] = ()) -> None:
        vars(self).update(vars(arm), uses=sorted({*arm.uses, *uses}))
        self.shown = shown

    async def transform(self, turn: Turn, ask: Ask, episode: Episode) -> Turn:
        self.shown = self.shown or await super().transform(turn, ask, episode)
        return replace(self.shown, record={})


@dataclass(frozen=True)
class Subject:
    """A task in one arm and trial, with what can be changed in its request."""

    loop: EpisodeLoop
    turn: Turn
    """Before the arm acted."""
    shown: Turn
    """After it did."""
    pictures: Mapping[str, Pictures]
    """Those that were sent, by entry. A scan that was sent as a volume has none."""

    @classmethod
    async def rebuilt(
        cls, loop: EpisodeLoop, turn: Turn, result: TaskResult, session: Session
    ) -> Self:
        """Stops unless it makes the very request that is on record. It makes no call."""
        stored = {asked(call): call for call in map(session.stored.__getitem__, result.calls)}
        different = InputError(
            f"The request of task {turn.question.id} of episode {turn.episode}, in the arm "
            f"{loop.arm.name}, cannot be rebuilt as it was sent, so a changed answer would prove "
            "nothing. Use the same scans, plug-ins and release as the run, or explain a new run."
        )

        async def recall(request: Request) -> Reply:
            if (call := stored.get(asked(sent_of(request)))) is None:
                raise different
            return call.reply

        arm = _Fixed(loop.arm, None)
        await replace(loop, arm=arm).answer(turn, recall)
        shown = arm.shown or turn
        subject = cls(loop.copy(), turn, shown, await _pictures_sent(shown))
        if sent_of((await subject._answer(Change(), recall))[1]).messages != list(result.sent):
            raise different
        return subject

    async def ask(self, change: Change, repeat: int, session: Session) -> tuple[Reply, list[str]]:
        """The reply, and the keys of its calls, with the one that gave it last.

        A `repeat` has a step and a seed of its own, so no stored reply answers it and a model
        that samples draws afresh.
        """
        keys: dict[str, str] = {}

        async def send(request: Request) -> Reply:
            own = replace(request, arm=ARM_PREFIX + request.arm)
            if repeat:
                step = f"{request.step}#again{repeat}"
                own = replace(own, step=step, seed=seed_from(request.seed, step))
            keys[request.step] = (call := await session.call(own)).key
            return call.reply

        reply, last = await self._answer(change, send)
        return reply, [key for _, key in sorted(keys.items(), key=lambda at: at[0] == last.step)]

    @property
    def record(self) -> list[str]:
        """The patient's entries that were sent. A notice of a pending test is no evidence."""
        return list({e.id: 0 for e in self.shown.entries if e.id and not e.pending})

    @property
    def entries(self) -> list[str]:
        """Those that can be removed: the record's, and a corpus's documents."""
        return list({name: 0 for e in self.shown.entries if (name := _name(e)) and not e.pending})

    @property
    def wrong_answers(self) -> list[str]:
        tasks = self._handles("gold").tasks()
        history = self.shown.history
        return [p.question.id for p in history if put_right(p, tasks[p.question.index]) is not p]

    @property
    def left_out(self) -> list[str]:
        """The entries known at the cutoff that the request lacked, wholly or in part."""
        sent = {entry.id: entry for entry in self.shown.entries if not entry.pending}
        return [
            name
            for name, entry in self._known.items()
            if name not in sent
            or (entry.text or "") not in (sent[name].text or "")
            or (entry.scan and entry.scan is not sent[name].scan)
        ]

    @property
    def masked(self) -> list[str]:
        masks = self._handles("mask").masked()
        return [name for name, pictures in self.pictures.items() if pictures and name in masks]

    @property
    def reported(self) -> list[str]:
        return [name for name in self.pictures if name in self._handles("report").reports()]

    @property
    def withholds_scans(self) -> bool:
        """Pictures go only to a model that the run sends some to."""
        sees = self.loop.arm.presentation.kind in self.loop.plan.workload.media
        return not sees and any(e.scan for e in self.loop.turns[self.turn.question.index].entries)

    @property
    def _known(self) -> dict[str, Entry]:
        """From the cutoff's own view."""
        entries, blind = self.loop.turns[self.turn.question.index].entries, self.withholds_scans
        return {e.id: replace(e, scan=None) if blind else e for e in entries if not e.pending}

    def _handles(self, *declared: Handle) -> Handles:
        return Handles(frozenset(declared), self.loop.episode)

    async def _answer(self, change: Change, send: Send) -> tuple[Reply, Request]:
        """Through the episode loop, whose hindsight check opens only this change's handles."""
        uses = [_HANDLES[kind] for kind in change.kinds if kind in _HANDLES]
        arm = _Fixed(self.loop.arm, self._changed(change, self._handles(*uses)), uses)
        loop = replace(self.loop, arm=arm, unordered=self.loop.unordered - change.shown)
        answered = await loop.answer(replace(self.turn, record={}), send)
        return answered.reply, answered.requests[-1]

    def _changed(self, change: Change, handles: Handles) -> Turn:
        turn = self.shown
        if change.shown:
            return turn.with_entries(self._with(change.shown))
        if change.lesion:
            masks, renderer = handles.masked(), self.loop.plan.renderer
            return turn.with_entries(
                replace(e, scan=ThroughLesion(FileScan(masks[e.id], renderer)))
                if e.scan and e.id in change.lesion
                else e
                for e in turn.entries
            )
        history = tuple(
            put_right(past, handles.tasks()[past.question.index])
            if past.question.id in change.gold
            else past
            for past in turn.history
        )
        kept = (entry for entry in turn.entries if _name(entry) not in change.removed)
        entries = (self._entry(entry, change, handles) for entry in kept)
        # The pictures are fixed, or `max_pictures` would hand one scan's share to another.
        return replace(turn, history=history, entries=tuple(entries), max_pictures=None)

    def _entry(self, entry: Entry, change: Change, handles: Handles) -> Entry:
        if entry.scan is None:
            return entry
        if entry.id in change.reports:
            text = "\n".join(filter(None, (entry.text, handles.reports()[entry.id])))
            return replace(entry, scan=None, text=text)
        sent = enumerate(self.pictures[entry.id])
        kept = tuple(picture for at, picture in sent if (entry.id, at) not in change.slices)

        async def pictures(*_: object) -> Pictures:
            return kept

        return replace(entry, scan=Derived(entry.scan, pictures, _as_they_are))

    def _with(self, names: frozenset[str]) -> list[Entry]:
        """The request's entries, with these made whole or put in by their order of arrival."""
        known, entries = self._known, list(self.shown.entries)
        arrival = {name: place for place, name in enumerate(known)}
        beside = any(isinstance(part, ContextArm) for part in self.loop.arm.arms.values())
        for whole in (entry for name, entry in known.items() if name in names):
            places = [-1 if e.pending else arrival.get(e.id, -1) for e in entries]
            if (own := arrival[whole.id]) in places:
                at = places.index(own)
                entries[at] = replace(entries[at], text=whole.text, scan=whole.scan)
            else:
                at = next((at for at, place in enumerate(places) if place > own), len(entries))
                since = self.turn.question.index if beside else whole.since
                entries.insert(at, replace(whole, since=since))
        return entries


def _name(entry: Entry) -> str | None:
    """A corpus's document has no id, so it goes by its heading. A summary has no name."""
    return entry.label if str(entry.kind) == "reference" else entry.id


async def _pictures_sent(turn: Turn) -> dict[str, Pictures]:
    scans, presentation = {e.id: e.scan for e in turn.entries if e.scan}, turn.presentation
    if presentation.send_as == "volume":
        return dict.fromkeys(scans, ())
    drawn = [await scan.pictures(presentation) for scan in scans.values()]
    stacks = [Stack([*map(len, sequences_of(each))], any(map(name_of, each))) for each in drawn]
    kept = kept_of(stacks, turn.max_pictures, aligned=presentation.align_visits)
    return {
        name: tuple(each[at] for at in places)
        for name, each, places in zip(scans, drawn, kept, strict=True)
    }


async def _as_they_are(volumes: Volumes, _: Presentation) -> Volumes:
    return volumes
