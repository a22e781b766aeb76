"""One doubt, and the key that ties a decision to the very evidence that it was made on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from carepath._util.hashing import digest
from carepath.cohort.episode import Episode, Evidence, Task
from carepath.cohort.gold import gold_of, texts_of
from carepath.cohort.needs import MODEL_NEEDS
from carepath.cohort.times import not_after
from imaging import Description

Code = Literal["scan_date", "two_patients", "later_date", "answer_in_text", "gold_conflict"]
"""Undecided, the first two stop a clinical run. The others are scored apart."""

_MOST_QUOTED = 300


@dataclass(frozen=True)
class Flag:
    episode: str
    tasks: tuple[str, ...]
    """Those that it casts doubt on."""
    entry: str
    """Empty where the doubt is about a question's own words."""
    code: Code
    quote: str
    why: str
    weight: float
    """From 0 to 1. It only orders flags, the most likely first, and is no probability."""


def showing(episode: Episode, entry: Evidence) -> list[Task]:
    """The tasks that can see an entry, if everything is ordered."""
    ids = [task.id for task in episode.tasks]
    first = ids.index(entry.ordered_by.task) + 1 if entry.ordered_by else 0
    return [
        task
        for task in episode.tasks[first:]
        if not_after(entry.arrives, task.cutoff) and (task.shows is None or entry.id in task.shows)
    ]


def is_needed(task: Task, entry: Evidence) -> bool:
    """Whether the task is meant to be answered from this entry."""
    return entry.id in task.needs and not task.meta.get(MODEL_NEEDS)


def quoted(sentences: Sequence[str]) -> str:
    text = " … ".join(dict.fromkeys(" ".join(sentence.split()) for sentence in sentences))
    return text if len(text) <= _MOST_QUOTED else text[: _MOST_QUOTED - 1] + "…"


def episode_key(episode: str) -> str:
    """It starts with a letter, so that no spreadsheet takes it for a number."""
    return f"k{digest(episode)[:10]}"


def entry_key(entry: Evidence, scan: Description | None) -> str:
    header = scan and (scan.dates, scan.patients)
    return digest(entry.id, str(entry.at), entry.label, entry.text, header)[:8]


def task_key(task: Task) -> str:
    """The order of the options does not count, so a decision outlasts a shuffle."""
    golds = [texts_of(part, gold_of(part)) for part in task.fields.values() or [task]]
    return digest(task.id, str(task.cutoff), task.question, golds)[:8]
