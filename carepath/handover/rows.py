"""What an import finds, as the rows of its tables."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self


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
    sequences: str = ""


@dataclass(frozen=True, slots=True)
class Unplaced:
    """A row of `unplaced.csv`. Rows are counted by `reason`, so only `fix` goes into detail."""

    file: Path
    reason: str
    fix: str
    """Empty where nothing needs doing."""

    @classmethod
    def damaged(cls, file: Path, error: Exception) -> Self:
        return cls(file, "cannot be read", cls.message(file, error))

    @staticmethod
    def message(file: Path, error: Exception) -> str:
        """The error without the folder that the row already has, and with the import's own key."""
        text = str(error).replace(str(file), file.name)
        return text.replace("name its encoding with cohort.", "import with ")


class Doubt(Exception):
    """A file cannot be placed without a guess."""

    def __init__(self, reason: str, fix: str) -> None:
        self.reason, self.fix = reason, fix

    def about(self, files: Iterable[Path]) -> list[Unplaced]:
        return [Unplaced(file, self.reason, self.fix) for file in files]


def cell_of(path: Path, root: Path, *, alone: bool = False) -> str:
    """A path as `events.csv` holds it. Raises `Doubt` if it would not be read back the same.

    A file that is `alone` in its cell is not parted at a semicolon.
    """
    text = path.relative_to(root).as_posix()
    changed = text != unicodedata.normalize("NFC", text).strip()
    if changed or (";" in text and not alone) or re.search(r"[|\\\x00-\x1f\ud800-\udfff]", text):
        raise Doubt(
            "a name that a table cannot hold",
            "Its path has one of ; | \\, an outer space, a loose accent or bytes that are not "
            "UTF-8. Rename it, and import again.",
        )
    # A spreadsheet would make a number or a date of a folder called 007 or 2024/01/03.
    return text if text == "." or re.search(r"[^\W\d_]", text) else f"./{text}"


@dataclass
class Found:
    events: list[Event] = field(default_factory=list)
    unplaced: list[Unplaced] = field(default_factory=list)
    patients: list[dict[str, str]] = field(default_factory=list)
    """The rows of `patients.csv`, each with the key `patient`."""
    notes: list[str] = field(default_factory=list)
    """Sentences for the terminal."""
