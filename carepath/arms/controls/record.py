"""Controls that change which parts of the record are shown, or their order and dates."""

from dataclasses import replace

from carepath.answers import Value
from carepath.arms.base import Arm, Stage
from carepath.arms.controls.base import NO_SCAN, reordered, scans_of
from carepath.arms.turn import Ask, Turn
from carepath.cutoff import Entry


class NoImages(Arm):
    """The same words without the pictures."""

    stage = Stage.RECORD
    shows_pictures = False

    async def transform(self, turn: Turn, ask: Ask) -> Turn:
        return turn.with_entries(
            replace(entry, scan=None) if entry.scan else entry for entry in turn.entries
        )


class AllOrdered(Arm):
    """The record of a model that ordered everything, at that price. Its answers stay its own."""

    uses = frozenset({"orders"})
    stage = Stage.RECORD

    def order_by(self, turn: Turn, answer: Value | None) -> Value | None:
        form = turn.question.form.own or turn.question.form
        fields: Value = {name: list(part.options) for name, part in form.fields.items()}
        return fields or list(form.options)


class ReportOnly(Arm):
    """Each scan's written report in place of its pictures."""

    uses = frozenset({"report"})
    stage = Stage.RECORD
    shows_pictures = False

    def skip_reason(self, turns: list[Turn]) -> str | None:
        scans, reports = scans_of(turns), turns[0].handles.reports()
        if not scans:
            return NO_SCAN
        return None if all(entry.id in reports for entry in scans) else "a scan has no report"

    async def transform(self, turn: Turn, ask: Ask) -> Turn:
        reports = turn.handles.reports()

        def written(entry: Entry) -> Entry:
            text = "\n".join(filter(None, (entry.text, reports[entry.id])))
            return replace(entry, scan=None, text=text)

        return turn.with_entries(written(entry) if entry.scan else entry for entry in turn.entries)


class ImagesOnly(Arm):
    """The pictures under their headings, with no note or result."""

    stage = Stage.RECORD

    def skip_reason(self, turns: list[Turn]) -> str | None:
        if not scans_of(turns):
            return NO_SCAN
        written = any(entry.text or not entry.scan for turn in turns for entry in turn.entries)
        return None if written else "the timeline has no text to take away"

    async def transform(self, turn: Turn, ask: Ask) -> Turn:
        return turn.with_entries(replace(entry, text=None) for entry in turn.entries if entry.scan)


class ShuffledTimeline(Arm):
    """The visible entries change places, across messages too. Each keeps its date."""

    stage = Stage.ORDER

    def skip_reason(self, turns: list[Turn]) -> str | None:
        several = any(len({entry.id for entry in turn.entries}) > 1 for turn in turns)
        return None if several else "no task shows more than one entry"

    async def transform(self, turn: Turn, ask: Ask) -> Turn:
        # A notice that its result has overtaken would otherwise be able to follow that result.
        back = {entry.id for entry in turn.entries if not entry.pending}
        entries = [entry for entry in turn.entries if not (entry.pending and entry.id in back)]
        moved = reordered(entries, turn.rng("shuffled_timeline", len(entries)))
        places = zip(moved, entries, strict=True)
        return turn.with_entries(replace(entry, since=place.since) for entry, place in places)


class Undated(Arm):
    """The entries in order, without the times in their headings."""

    stage = Stage.RECORD

    def skip_reason(self, turns: list[Turn]) -> str | None:
        dated = any(
            entry.when and (entry.text or entry.pending or turn.question.prompt is None)
            for turn in turns
            for entry in turn.entries
        )
        return None if dated else "no entry is shown with a date"

    async def transform(self, turn: Turn, ask: Ask) -> Turn:
        return turn.with_entries(replace(entry, when=None) for entry in turn.entries)
