"""What reviewers store with a run: labels of rubric criteria, and notes on tasks."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import NamedTuple

from pydantic import BaseModel

from carepath._util.hashing import canonical
from carepath.scoring.rubric.verdicts import VERDICTS, Verdict
from carepath.store.records import document_row
from carepath.store.store import Store


class Spot(NamedTuple):
    """One criterion of one of a patient's replies."""

    task: str
    arm: str
    trial: int
    criterion: str


class Change(BaseModel, defer_build=True):
    verdict: Verdict
    at: str | None = None


class Label(BaseModel, defer_build=True):
    """`verdict` is the first that its reviewer gave, and is never overwritten."""

    verdict: Verdict
    at: str | None = None
    seen: bool = False
    """Whether the page had already shown the reviewer a judge's verdict on it."""
    changes: list[Change] = []

    @property
    def latest(self) -> Verdict:
        return self.changes[-1].verdict if self.changes else self.verdict


class Note(BaseModel, defer_build=True):
    reviewer: str
    task: str
    text: str
    at: str
    """With its reviewer, this names the note."""
    edited: str | None = None


def person(name: str) -> str:
    """What a reviewer's name is compared by."""
    return " ".join(name.split()).casefold()


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


class Reviews:
    """One patient's labels and notes, as they were stored when this was made."""

    def __init__(self, store: Store, episode: str) -> None:
        self._store, self._episode = store, episode
        self.notes = {
            key: Note(**body) for key, body in sorted(store.documents("note", episode).items())
        }
        self._labels = {
            key: Label(**body)
            for key, body in store.documents("label", episode).items()
            if body.get("verdict") in VERDICTS
        }
        self._keys: dict[tuple[str, Spot], list[str]] = {}
        for key in self._labels:
            name, *spot = json.loads(key)
            self._keys.setdefault((person(name), Spot(*spot)), []).append(key)

    @property
    def labels(self) -> Mapping[tuple[str, Spot], Label]:
        """One for each person and spot, under the name as it was first typed."""
        return {
            (json.loads(keys[0])[0], spot): self._merged(keys)
            for (_, spot), keys in self._keys.items()
        }

    def labelled_by(self, reviewer: str) -> frozenset[Spot]:
        return frozenset(spot for name, spot in self._keys if name == person(reviewer))

    def label(self, reviewer: str, spot: Spot, verdict: Verdict, *, seen: bool) -> None:
        if not (keys := self._keys.get((person(reviewer), spot))):
            label = Label(verdict=verdict, at=now(), seen=seen)
            self._write("label", canonical([reviewer, *spot]), label)
        elif (label := self._labels[keys[-1]]).latest != verdict:
            label.changes.append(Change(verdict=verdict, at=now()))
            self._write("label", keys[-1], label)

    def own_note(self, reviewer: str, at: str) -> str | None:
        """Its key."""
        mine = (key for key, n in self.notes.items() if person(n.reviewer) == person(reviewer))
        return next((key for key in mine if self.notes[key].at == at), None)

    def save_note(self, note: Note, key: str | None = None) -> None:
        self._write("note", key or canonical([note.at, note.reviewer]), note)

    def delete_note(self, key: str) -> None:
        self._store.delete_document("note", self._episode, key)

    def _merged(self, keys: list[str]) -> Label:
        """A store may hold a label for each spelling of a name. The later ones are changes."""
        first, *later = (self._labels[key] for key in keys)
        changes = list(first.changes)
        for label in later:
            changes += [Change(verdict=label.verdict, at=label.at), *label.changes]
        return first.model_copy(update={"changes": changes})

    def _write(self, kind: str, key: str, body: BaseModel) -> None:
        row = document_row(kind, self._episode, key, body.model_dump(exclude_defaults=True))
        self._store.write([row])
