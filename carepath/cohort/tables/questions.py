"""Questions that are written once, to which each patient's row gives a gold and a cutoff."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any

from carepath._util.files import Location, line_of, read_data
from carepath._util.wording import some, suggest
from carepath.cohort.episode import Answerable, Task, as_keyword
from carepath.cohort.placeholders import fills_of
from carepath.cohort.source import Draft, Findings
from carepath.cohort.tables.columns import BLANKS
from carepath.cohort.tables.golds import (
    SEVERAL,
    CellError,
    alike,
    choice,
    options_of,
    parted,
    spellings,
)
from carepath.cohort.times import Time, parse_time
from carepath.cohort.validation import Fault, describe, validate
from carepath.errors import InputError

# A dash or "None" is no blank among golds: it may mean negative, or no treatment.
_NO_GOLD = {"", "na", "n/a", "nan", "null"}
_KEYS = {
    "cutoff": ("column", "plus_days"),
    "answer": ("column", "map"),
    "accept": ("column", "map"),
}

Cells = Mapping[str, str]
"""A patient's row, by `heading_key`."""


def heading_key(heading: str) -> str:
    """Case and spacing do not tell two headings apart, but signs do, as in `ER+` and `ER-`."""
    return re.sub(r"[\s_]+|-(?=\w)", "", unicodedata.normalize("NFKC", heading).casefold())


@dataclass(frozen=True)
class Column:
    """Where a key of a question gets its value. `several` is for an answer that is a set."""

    heading: str
    plus_days: int = 0
    map: Mapping[str, str | None] = field(default_factory=dict)
    several: bool = False

    def cell(self, cells: Cells) -> str:
        return cells.get(heading_key(self.heading), "")

    def time(self, cells: Cells) -> Time:
        if self.cell(cells).lower() in {"", *BLANKS}:
            problem = "there is a gold but no cutoff. Fill it in, or empty the gold too"
            raise CellError(self.heading, problem)
        try:
            when = parse_time(self.cell(cells))
            days = self.plus_days
            return when + days if isinstance(when, int) else when + timedelta(days)
        except (ValueError, OverflowError) as error:
            raise CellError(self.heading, str(error)) from None

    def golds(self, cell: str, options: dict[str, str], holds: str | None) -> list[str]:
        """The labels that a cell names, or the spellings of its text. None of them if blank."""
        if (key := next(iter(alike(cell, {key: key for key in self.map})), None)) is not None:
            return _meant(self.map[key], options)
        if cell.lower() in _NO_GOLD and not (cell and alike(cell, options)):
            return []
        try:
            if not options:
                return spellings(cell)
            if (
                self.several
                and not alike(cell, options)
                and len(items := parted(cell, SEVERAL)) > 1
            ):
                each = [self.golds(item, options, holds) for item in items]
                return [label for labels in each for label in labels] if all(each) else []
            if isinstance(label := choice(cell, options, holds), str):
                return [label]
        except CellError:
            raise
        except ValueError as error:
            if "is no option" not in str(error):
                raise CellError(self.heading, str(error)) from None
        raise CellError(
            self.heading,
            f"{cell!r} fits none of the options {some(map(repr, options.values()), 8)}. Correct "
            "it, or give it an option in the question's `map`; null there leaves the task out",
        )


def _meant(target: str | None, options: dict[str, str]) -> list[str]:
    """What a value of `map` stands for."""
    if target is None or not options:
        return spellings(target) if target else []
    labels = choice(target, options, "texts")
    return [labels] if isinstance(labels, str) else labels


@dataclass(frozen=True)
class Question:
    """`data` has a task's keys, with a `Column` where the sheet gives the value.

    `task` is the same with stand-ins for those. `labelled` names the fields (or "") whose options
    have the user's own labels: elsewhere a `D` in the sheet is not the fourth option.
    """

    data: dict[str, Any]
    task: Task
    origin: str
    rests_on: frozenset[str]
    labelled: frozenset[str]

    @property
    def columns(self) -> Iterator[tuple[str, Column]]:
        for _, part in _parts(self.data):
            yield from ((key, value) for key, value in part.items() if isinstance(value, Column))

    def has_cutoff(self, cells: Cells) -> bool:
        cutoff = self.data["cutoff"]
        return not isinstance(cutoff, Column) or cutoff.cell(cells).lower() not in {"", *BLANKS}

    def asked(self, cells: Cells, holds: str | None) -> dict[str, Any] | None:
        """The patient's task, or None if its gold is blank. Raises `CellError`."""
        task = _copy(self.data)
        blank = False
        for name, part in _parts(task):
            typed = self.task.fields[name] if name else self.task
            reading = holds or (None if name in self.labelled else "only_texts")
            _fill(part, typed.options, cells, reading)
            needed = self.task.fields[name].decides if name else typed.answer is not None
            blank |= needed and "answer" not in part
        if blank:
            return None
        if isinstance(task["cutoff"], Column):
            task["cutoff"] = task["cutoff"].time(cells)
        return task


def _fill(part: dict[str, Any], options: dict[str, str], cells: Cells, holds: str | None) -> None:
    others: list[Any] = []
    if isinstance(column := part.get("accept"), Column):
        del part["accept"]
        for item in parted(column.cell(cells)):
            labels = column.golds(item, options, holds)
            others += [labels] if labels and column.several else labels
    if isinstance(column := part.get("answer"), Column):
        del part["answer"]
        if golds := column.golds(column.cell(cells), options, holds):
            part["answer"] = golds if column.several else golds[0]
            others += [] if options else golds[1:]
    if others:
        fixed = part.get("accept") or []
        part["accept"] = [*(fixed if isinstance(fixed, list) else [fixed]), *others]


def _copy(data: dict[str, Any]) -> dict[str, Any]:
    """With keys as the format spells them, and deep enough to fill in."""
    copy = {as_keyword(key): value for key, value in data.items()}
    if isinstance(fields := copy.get("fields"), dict):
        copy["fields"] = {k: _copy(v) if isinstance(v, dict) else v for k, v in fields.items()}
    return copy


def _parts(data: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    yield "", data
    if isinstance(fields := data.get("fields"), dict):
        yield from ((name, part) for name, part in fields.items() if isinstance(part, dict))


def read_questions(path: Path, findings: Findings) -> list[Question] | None:
    """None if the file has faults. Each is named once, by its line, and not for every patient."""
    places, written = _listed(path)

    def locate(locations: Sequence[Location]) -> list[str]:
        lines = line_of(path, [(*places[int(at[1])], *at[2:]) for at in locations])
        return [f"{path}, line {line}" if line else str(path) for line in lines]

    faults: list[Fault] = []
    stand_ins, labelled = [_copy(data) for data in written], []
    for index, (data, stand_in) in enumerate(zip(written, stand_ins, strict=True)):
        own = {name for name, part in _parts(data) if isinstance(part.get("options"), dict)}
        labelled.append(frozenset(own))
        for (name, part), (_, trial) in zip(_parts(data), _parts(stand_in), strict=True):
            at: Location = ("tasks", index, "fields", name) if name else ("tasks", index)
            faults += [((*at, key), f"{problem}.") for key, problem in _read_columns(part, trial)]
    draft = Draft({"id": "any", "tasks": stand_ins}, str(path), locate=locate)
    episode, _, found = validate(draft.data)
    # Which entries there are, and which cutoff comes first, differs by patient.
    faults += [(at, text) for at, text in found if not re.search(_BY_PATIENT, text)]
    if faults or episode is None:
        findings.faults += describe(draft, faults)
        return None
    ids = {task.id for task in episode.tasks}
    origins = locate([("tasks", index) for index in range(len(written))])
    return [
        Question(data, task, origin, _rests_on(task, ids), own)
        for data, task, origin, own in zip(written, episode.tasks, origins, labelled, strict=True)
    ]


_BY_PATIENT = "is not in the timeline|cutoffs are out of order|dates are mixed|has no zone"


def _rests_on(task: Task, ids: set[str]) -> frozenset[str]:
    quoted = (fill.task for fill in fills_of(task, ids).values())
    return frozenset([*quoted, *(task.fits.given if task.fits else ())])


def _listed(path: Path) -> tuple[list[Location], list[dict[str, Any]]]:
    """A list, which may stand under `questions`, or one question in each document."""
    found: dict[Location, Any] = {}
    for number, data in enumerate(read_data(path)):
        at: Location = (number,)
        if isinstance(data, dict) and [*map(as_keyword, data)] in (["questions"], ["tasks"]):
            at, data = (number, *data), next(iter(data.values()))
        items = dict(enumerate(data)) if isinstance(data, list) else {}
        found |= {(*at, i): item for i, item in items.items()} if items else {at: data}
    found = {at: item for at, item in found.items() if item not in (None, [])}
    if not found or not all(isinstance(item, dict) for item in found.values()):
        raise InputError(f"{path} should be a list of questions, each starting like `- id: stage`.")
    return list(found), [_copy(item) for item in found.values()]


def _read_columns(part: dict[str, Any], trial: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Puts a `Column` in `part` and a stand-in in `trial`. Yields each faulty key and why."""
    options: dict[str, str] | None = None
    try:
        if isinstance(part.get("options"), str):
            part["options"] = trial["options"] = options_of(part["options"], {})
        options = Answerable.model_validate({"options": part.get("options")}).options
    except ValueError:
        pass  # the check of the stand-in names it
    for key in (key for key in _KEYS if key in part):
        several = isinstance(part[key], list) and len(part[key]) == 1 and key != "cutoff"
        if not isinstance(given := part[key][0] if several else part[key], dict):
            continue
        first = next(iter(options or ()), "A")
        trial[key] = {"cutoff": 0, "answer": [first] if several else first, "accept": []}[key]
        try:
            part[key] = _column(_copy(given), _KEYS[key], options, several=several)
        except ValueError as error:
            yield key, str(error)
    if "column" in map(as_keyword, options or ()):
        yield "options", "no column is sent to a model. Write the options here"


def _column(
    given: dict[str, Any], keys: Sequence[str], options: dict[str, str] | None, *, several: bool
) -> Column:
    for key in (key for key in given if key not in keys):
        hint = suggest(key, keys) if given[key] else "Put quotes around a heading with a comma."
        raise ValueError(f"unknown key {key!r}. {hint.removesuffix('.')}")
    if not isinstance(heading := given.get("column"), str) or not heading_key(heading):
        raise ValueError("name a heading of the patients table, like {column: Stage}")
    if not (
        days := re.fullmatch(r"([+-]?\d{1,5})(\.0+)?", str(given.get("plus_days") or 0).strip())
    ):
        raise ValueError("`plus_days` should be a whole number, with no unit")
    values = given.get("map") or {}
    if not isinstance(values, dict) or any(isinstance(v, list | dict) for v in values.values()):
        raise ValueError("`map` should give an option for each value, like {1: Yes, 0: No}")
    for value, target in values.items() if options is not None else ():
        if len(_meant(target, options or {})) > 1 and options and not several:
            raise ValueError(f"`map` gives {value!r} several options. Give it one")
    return Column(heading, int(days[1]), values, several)
