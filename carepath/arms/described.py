"""The arm in which one model puts the scans into words, and another reasons over the words."""

from dataclasses import replace

from pydantic import Field

from carepath.answers import Form, split_reasoning
from carepath.arms.base import Arm, RunContext, Stage
from carepath.arms.controls.base import NO_SCAN, scans_of
from carepath.arms.layout import messages_of
from carepath.arms.turn import Ask, Turn, all_of
from carepath.cutoff import Entry
from carepath.errors import InputError

POORLY_DESCRIBED = "poorly_described"
"""The key of a task's record that lists the scans with no whole description."""

_INSTRUCTION = (
    "Describe these images for a colleague who cannot see them: what they show, and each "
    "abnormality with its side, size and extent. Say only what you can see."
)


class Described(Arm):
    """Each scan is described once, from its heading and pictures, without record or question."""

    aux: str | None = None
    """The aux model that describes the scans. By default it is the run's only aux model or,
    where there is none, the model under test."""
    instruction: str = Field(default=_INSTRUCTION, min_length=1)
    """What that model is asked about each scan."""

    stage = Stage.DESCRIPTION

    def prepare(self, context: RunContext) -> None:
        if self.aux is None and len(context.aux_has_tools) > 1:
            raise InputError(
                f"arms: {context.name} needs to know which aux model describes the scans. "
                f"Add arm.{context.name}.aux={next(iter(context.aux_has_tools))}."
            )
        self.aux = context.known_aux(self.aux) or next(iter(context.aux_has_tools), None)

    def pictures_go_to(self) -> set[str | None]:
        return {self.aux}

    def picture_ceiling(self, per_scan: int) -> int:
        return per_scan

    def skip_reason(self, turns: list[Turn]) -> str | None:
        return None if scans_of(turns) else NO_SCAN

    async def transform(self, turn: Turn, ask: Ask) -> Turn:
        entries = await all_of(self._in_words(entry, turn, ask) for entry in turn.entries)
        return turn.with_entries(entries)

    async def _in_words(self, entry: Entry, turn: Turn, ask: Ask) -> Entry:
        if entry.scan is None:
            return entry
        question = replace(turn.question, text=self.instruction, form=Form("open"), prompt=None)
        scan = (replace(entry, text=None),)
        alone = replace(turn, question=question, entries=scan, history=(), suffix=None)
        reply = await ask(
            await messages_of(alone), step="describe", notes_for=entry, model=self.aux
        )
        said = "" if reply.finish == "refused" else split_reasoning(reply.text)[1].strip()
        if not said or reply.finish != "stop":
            turn.record.setdefault(POORLY_DESCRIBED, []).append(entry.id)
        text = f"The images, as a model described them: {said or '(no description)'}"
        return replace(entry, scan=None, text="\n".join(filter(None, (entry.text, text))))
