"""What an import finds, as the rows of its tables."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, slots=True, kw_only=True)
class Event:
    """A row of `events.csv`. Times are in ISO form, and `path` starts at the hand-over.

    A model sees `label` and `text`, so neither may hold a file's name or a patient's id.
    """

    patient: str
    id: str = ""
    at: str
    available_at: str = ""
    kind: str
    label: str = ""
    text: str = ""
    path: tuple[str, ...] = ()
    series: str = ""


@dataclass(frozen=True, slots=True)
class Unplaced:
    """A row of `unplaced.csv`. Rows are counted by `reason`, so only `fix` goes into detail."""

    file: Path
    reason: str
    fix: str


@dataclass
class Found:
    events: list[Event] = field(default_factory=list)
    unplaced: list[Unplaced] = field(default_factory=list)
    patients: list[dict[str, str]] = field(default_factory=list)
    """The rows of `patients.csv`, each with the key `patient`."""
    notes: list[str] = field(default_factory=list)
    """Sentences for the terminal."""
