"""`cohort.needs`: the entries that a model's right answers rested on, as their tasks' `needs`."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from carepath._util.files import read_text
from carepath.cohort.episode import Episode
from carepath.cohort.source import Findings
from carepath.cohort.validation import validate
from carepath.errors import InputError

MODEL_NEEDS = "model_needs"
"""In a task's `meta`. What a model relied on may be a leak, so such needs excuse no flag."""
_FIX = "Give cohort.needs the causes.jsonl that `carepath explain RUN all=true` wrote"
_NOTE = (
    "Some tasks' needs are model-labelled: they are the entries that one model's right answers "
    "rested on, and no person has checked them."
)


class _Row(BaseModel, coerce_numbers_to_str=True, defer_build=True):
    episode: str
    task: str
    relied_on: list[str] = []


class ModelNeeds:
    """Of several rows for a task, the first that names any entry counts."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._rows: dict[tuple[str, str], tuple[int, list[str]]] = {}
        self._episodes: set[str] = set()
        self.matched = False
        for line, text in enumerate(read_text(file).split("\n"), 1):
            if not text.strip():
                continue
            try:
                row = _Row.model_validate_json(text)
            except ValidationError:
                raise InputError(
                    f"{file}, line {line}: this is no JSON object with `episode`, `task` and the "
                    f"list `relied_on`. {_FIX}."
                ) from None
            self._episodes.add(row.episode)
            if row.relied_on:
                self._rows.setdefault((row.episode, row.task), (line, row.relied_on))
        if not self._rows:
            raise InputError(f"{file} has no row with any `relied_on`. {_FIX}.")

    def add_to(self, episode: Episode, findings: Findings) -> Episode:
        self.matched |= episode.id in self._episodes
        data, lines = episode.as_data(), {}
        for index, task in enumerate(episode.tasks):
            if not task.needs and (row := self._rows.get((episode.id, task.id))):
                lines[index], data["tasks"][index]["needs"] = row
                data["tasks"][index]["meta"] = task.meta | {MODEL_NEEDS: True}
        if not lines:
            return episode
        labelled, _, faults = validate(data)
        for place, fault in faults:
            line = next((lines[at] for at in place if at in lines), min(lines.values()))
            findings.faults.append(f"{self._file}, line {line}: relied_on: {fault}")
        if _NOTE not in findings.notes:
            findings.notes.append(_NOTE)
            findings.details["public_notes"] = [*findings.details.get("public_notes", ()), _NOTE]
        return labelled or episode

    def check(self) -> None:
        if not self.matched:
            raise InputError(f"{self._file} names none of these patients. {_FIX} for this cohort.")
