"""Events, with tasks or with patients and questions, joined by patient into episodes."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

from pydantic import field_validator

from carepath._util.files import Location
from carepath._util.settings import UserPath
from carepath._util.wording import count, some, suggest
from carepath.answers import fold
from carepath.cohort.episode import UNKNOWN_GOLDS
from carepath.cohort.source import Draft, Findings
from carepath.cohort.tables.columns import (
    BLANKS,
    EVENTS,
    OF_THE_PATIENT,
    OPTION,
    PATIENTS,
    STRATUM,
    TASKS,
    Layout,
    check_source,
    own_cells,
    pass_over,
    prefixed,
)
from carepath.cohort.tables.dates import settle_dates
from carepath.cohort.tables.events import Files, timeline
from carepath.cohort.tables.golds import CellError, TypedGolds, parted
from carepath.cohort.tables.patients import Asked, ask_all, read_patients
from carepath.cohort.tables.questions import Question, read_questions
from carepath.cohort.tables.sheets import Row, Table, plain, read_table
from carepath.errors import InputError

_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".csv.gz", ".tsv.gz")
_QUESTIONS = ("questions.yaml", "questions.yml")
_NO_TABLES = ("unplaced.csv", "flags.csv")  # which CarePath writes beside them
# Where "None" or "N/A" may be just what was meant.
_WORDED = ("patient", "id", "text", "question", "options", "answer", OPTION, STRATUM)


class Tables(TypedGolds):
    """`path` is a folder with the files `events` and `tasks`, or a workbook with those sheets."""

    events: UserPath | None = None
    """The events table, if it is not `events` in `cohort.path`."""
    tasks: UserPath | None = None
    """The tasks table, if it is not `tasks` in `cohort.path`."""
    patients: UserPath | None = None
    """A table with a row for each patient, none of whose columns is sent to a model."""
    questions: UserPath | None = None
    """A YAML file that has each question once, in place of the tasks table."""
    strata: list[str] = []
    """The headings of the patients table by which results are also broken down."""
    dates: Literal["day_first", "month_first"] | None = None
    """How to read a date such as 03/01/2024, which is otherwise refused."""
    source: Literal["synthetic", "public", "clinical"] | None = None
    """The source of patients whose rows state none. They are otherwise `clinical`."""
    columns: dict[str, str] = {}
    """Reads your heading as one of CarePath's columns, as in `cohort.columns.patient=MRN`.

    It wins over any usual spelling in the same table.
    """

    @field_validator("columns")
    @classmethod
    def _known(cls, columns: dict[str, str]) -> dict[str, str]:
        known = {*EVENTS.spellings, *TASKS.spellings}
        for name in columns.keys() - known:
            raise ValueError(f"there is no column `{name}`. {suggest(name, known)}")
        return columns

    def read(self, findings: Findings) -> Iterator[Draft]:
        return self._drafts(findings, chosen=None if self.ids is None else set(self.ids))

    def survey(self) -> Iterator[Any]:
        return (draft.data for draft in self._drafts(Findings(), chosen=set()))

    def _drafts(self, findings: Findings, chosen: set[str] | None) -> Iterator[Draft]:
        """Only the chosen patients get a timeline, since documents are slow to read."""
        questions_file = self._questions_file()
        files = {EVENTS.word: self.events or self._find(EVENTS)}
        if not questions_file:
            files[TASKS.word] = self.tasks or self._find(TASKS)
        if questions_file or self.patients or self.strata:
            files[PATIENTS.word] = self.patients or self._find(PATIENTS)
        questions = read_questions(questions_file, findings) if questions_file else []
        if questions is None:
            return
        tables = self._tables(files, questions, findings)
        if len(tables) < len(files):
            return
        self._name_unread(list(files.values()), list(tables.values()), findings)
        rows = {word: _by_patient(table, findings) for word, table in tables.items()}
        events, sheet = rows[EVENTS.word], rows.get(PATIENTS.word, {})
        word = PATIENTS.word if questions else TASKS.word
        if not rows[word]:
            findings.faults.append(
                f"{tables[word].name}: there is no {word} under the header. Add one."
            )
        findings.faults += [
            f"{row.origin}: {patient!r} is also in {first.origin}. Keep one row for each patient."
            for patient, (first, *others) in sheet.items()
            for row in others
        ]
        _check_join(events, rows[word], findings, of_sheet=bool(questions))
        every_row = [row for table in tables.values() for row in table.rows]
        _check_spellings(every_row, ("cluster", STRATUM), findings)
        if questions:
            asked = ask_all(
                tables[word].name, sheet, events.keys(), questions, self.answers, findings
            )
        else:
            asked = {}
            _check_spellings(tables[word].rows, ("id", "group"), findings)
        base = files[EVENTS.word].parent
        roots = (self.path,) if self.path and self.path.is_dir() else ()
        named = Files(self.image_root or base, (base, *roots), self.encoding)
        for patient, own in rows[word].items():
            if patient not in events or (questions and not asked[patient].tasks):
                continue
            if PATIENTS.word in tables and patient not in sheet:
                findings.faults.append(
                    f"{own[0].origin}: {patient!r} has no row in {tables[PATIENTS.word].name}. "
                    "Add one, or write the id the same way everywhere."
                )
            data: dict[str, Any] = {"id": patient, "source": self.source}
            data |= _about_patient([*events[patient], *own, *sheet.get(patient, ())], findings)
            if chosen is None or patient in chosen:
                data["timeline"] = timeline(events[patient], named, findings)
            if questions:
                data |= _as_asked(asked[patient], events[patient], findings)
                own = own[:1] * len(data["tasks"])
            else:
                data["tasks"] = [self._task(row, findings) for row in own]
            yield Draft(data, own[0].origin, base, roots, partial(_locate, events[patient], own))

    def _questions_file(self) -> Path | None:
        if self.questions and self.tasks:
            raise InputError("cohort.questions stands in place of cohort.tasks. Give one of them.")
        folder = self.path or (self.events and self.events.parent)
        if self.questions or self.tasks or not (folder and folder.is_dir()):
            return self.questions
        files = _files_in(folder)
        found = [file for file in files if file.name.lower() in _QUESTIONS]
        rivals = [f for f in _tables_in(folder) if found and f.name.lower().startswith("tasks.")]
        if len(found + rivals) > 1:
            raise InputError(
                f"{folder} has {some(file.name for file in found + rivals)}. Keep one, or choose "
                "with cohort.questions=FILE or cohort.tasks=FILE."
            )
        return next(iter(found), None)

    def _tables(
        self, files: dict[str, Path], questions: Sequence[Question], findings: Findings
    ) -> dict[str, Table]:
        """Those that can be used."""
        tables = {}
        for layout in (layout for layout in (EVENTS, TASKS, PATIENTS) if layout.word in files):
            try:
                if table := self._table(files[layout.word], layout, questions, findings):
                    tables[layout.word] = table
            except InputError as error:
                findings.faults += str(error).split("\n")
        return tables

    def _task(self, row: Row, findings: Findings) -> dict[str, Any]:
        task = own_cells(row)
        if "needs" in task:
            task["needs"] = parted(task["needs"], "|;,\n")
        try:
            if "answer" not in task:
                raise CellError("answer", "it is empty. Fill it in, or remove the row")
            asked = self.asked(task, dict(sorted(prefixed(row.cells, OPTION).items())))
        except CellError as error:
            findings.faults.append(f"{row.origin}, column `{error.column}`: {error}.")
            asked = {"answer": "?"}  # so that the loader goes on to name the row's other faults
        task = {key: cell for key, cell in task.items() if key not in ("options", "accept")}
        return task | {key: value for key, value in asked.items() if value or key == "answer"}

    def _name_unread(self, files: list[Path], tables: list[Table], findings: Findings) -> None:
        """A second events table, or a heading that was named and is not there."""
        if self.path and self.path.is_dir():
            names = " and ".join(dict.fromkeys(file.name for file in files))
            read = {os.path.realpath(file) for file in files}
            findings.warnings += [
                f"{file} was passed over: only {names} are read."
                for file in _tables_in(self.path)
                if os.path.realpath(file) not in read and not _is_report(file)
            ]
        headings = {plain(heading) for table in tables for heading in table.columns.values()}
        findings.faults += [
            f"cohort.columns.{name}: neither table has the heading {heading!r}. Check its "
            "spelling, or remove the key."
            for name, heading in self.columns.items()
            if plain(heading) not in headings
        ]

    def _find(self, layout: Layout) -> Path:
        key = f"cohort.{layout.word}s"
        if self.path is None:
            raise InputError(f"cohort=tables needs cohort.path=FOLDER_OR_WORKBOOK, or {key}=FILE.")
        if not self.path.exists():
            raise InputError(f"cohort.path: {self.path} does not exist. Check the path.")
        if not self.path.is_dir():
            if self.path.suffix.lower().startswith(".xls"):
                return self.path
            raise InputError(
                f"cohort.path: {self.path} can hold only one of the two tables. Name their "
                "folder, or give cohort.events=FILE and cohort.tasks=FILE."
            )
        files = [file for file in _tables_in(self.path) if not file.name.startswith(".")]
        named = [file for file in files if layout.word in file.name.lower()]
        exact = [file for file in named if file.name.lower().startswith(f"{layout.word}s.")]
        found = exact or named or [file for file in files if ".xls" in file.suffix.lower()]
        if len(found) != 1:
            choice = f"any of {some(file.name for file in found)}" if found else "no file"
            raise InputError(
                f"{self.path}: {choice} could be the {layout.word}s table. "
                f"Keep one named {layout.word}s.csv, .tsv or .xlsx, or add {key}=FILE."
                + " Or write a questions.yaml in its place."
                * (layout is TASKS and not found)
            )
        return found[0]

    def _table(
        self, path: Path, layout: Layout, questions: Sequence[Question], findings: Findings
    ) -> Table | None:
        day_first = None if self.dates is None else self.dates == "day_first"
        if layout is PATIENTS:
            return read_patients(
                path,
                questions,
                findings,
                strata=self.strata,
                columns=self.columns,
                day_first=day_first,
            )
        recognise = partial(layout.recognise, layout.headings(self.columns))
        named = layout.renamed(self.columns)
        table = read_table(path, recognise, findings, sheet=layout.word, named=named.values())
        check_source(table, named="source" in named)
        if "cost" in table.columns and not ("ordered_by_task" in table.columns or "cost" in named):
            pass_over(table, "cost")  # an export's own, for billing
        layout.check(table, findings)
        for row in table.rows:
            for column, cell in list(row.cells.items()):
                meant = column.startswith(_WORDED) or (column, cell.lower()) == ("accept", "none")
                if cell.lower() in BLANKS and not meant:
                    del row.cells[column]
        return table if settle_dates(table, layout.times, findings, day_first=day_first) else None


def _files_in(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"{folder} cannot be read: {error.strerror}.") from error


def _tables_in(folder: Path) -> list[Path]:
    tables = (file for file in _files_in(folder) if file.name.lower().endswith(_SUFFIXES))
    return [
        file
        for file in tables
        if file.name not in _NO_TABLES and not file.name.startswith(("._", "~$"))
    ]


def _is_report(file: Path) -> bool:
    return file.suffix.lower() == ".txt" and not re.search("event|task", file.name.lower())


def _by_patient(table: Table, findings: Findings) -> dict[str, list[Row]]:
    rows: dict[str, list[Row]] = {}
    for row in table.rows:
        if "patient" in row.cells:
            rows.setdefault(row.cells["patient"], []).append(row)
        elif row.cells:
            findings.faults.append(f"{row.origin}: the patient is missing. Write it in each row.")
    return rows


def _check_join(
    events: dict[str, list[Row]], tasks: dict[str, list[Row]], findings: Findings, *, of_sheet: bool
) -> None:
    """007 and 7 are never joined: they may be two patients.

    A hospital's sheet often lists more patients than it hands over, so those are only counted.
    """
    loose_events, absent = {_loosely(name): name for name in events}, []
    only_events = {_loosely(name): name for name in events if name not in tasks}
    known = {_loosely(name): name for name in tasks}
    for patient in (name for name in tasks if name not in events):
        twin = only_events.pop(_loosely(patient), None) or loose_events.get(_loosely(patient))
        if of_sheet and not twin:
            absent.append(patient)
            continue
        hint = _respell(twin) if twin else "Add their events, or correct the id."
        findings.faults.append(f"{tasks[patient][0].origin}: {patient!r} has no events. {hint}")
    for loose in [loose for loose in only_events if loose in known]:
        patient = only_events.pop(loose)
        findings.faults.append(
            f"{events[patient][0].origin}: {patient!r} has no tasks. {_respell(known[loose])}"
        )
    if left := [name for name in events if name not in tasks and _loosely(name) in only_events]:
        findings.warnings.append(f"Left out, having no tasks: {some(left)}.")
        findings.notes.append(f"Left out, having no tasks: {count(len(left), 'patient')}.")
    if absent:
        findings.warnings.append(f"Left out, having no events: {some(absent)}.")
        findings.notes.append(f"Left out, having no events: {count(len(absent), 'patient')}.")


def _loosely(patient: str) -> str:
    return patient.casefold().removesuffix(".0").lstrip("0")


def _respell(twin: str) -> str:
    return (
        f"The other table has {twin!r}; write the id the same way everywhere. "
        "A spreadsheet keeps leading zeros if the column is formatted as text."
    )


def _check_spellings(rows: Sequence[Row], columns: tuple[str, ...], findings: Findings) -> None:
    """`Site A` and `site a` would make two strata, groups or clusters."""
    first: dict[tuple[str, str], str] = {}
    for row in rows:
        for column in (column for column in row.cells if column.startswith(columns)):
            cell = row.cells[column]
            if (other := first.setdefault((column, fold(cell)), cell)) != cell:
                fault = (
                    f"The column `{column}` has both {other!r} and {cell!r}. Spell them alike if "
                    "they are the same, or else less alike."
                )
                findings.faults += [fault] * (fault not in findings.faults)


def _about_patient(rows: Sequence[Row], findings: Findings) -> dict[str, Any]:
    """These may stand in any of a patient's rows, as long as they agree."""
    found: dict[str, str] = {}
    for row in rows:
        for column, cell in row.cells.items():
            if column.startswith(OF_THE_PATIENT) and found.setdefault(column, cell) != cell:
                findings.faults.append(
                    f"{row.origin}: {column} is {cell!r} here and {found[column]!r} in another "
                    "row of this patient. Make them agree."
                )
    data: dict[str, Any] = {key: found[key] for key in ("source", "cluster") if key in found}
    if strata := prefixed(found, STRATUM):
        data["strata"] = strata
    return data


def _as_asked(asked: Asked, events: Sequence[Row], findings: Findings) -> dict[str, Any]:
    findings.faults += [
        f"{row.origin}: {task!r} orders this entry, and has no gold for this patient. "
        "Fill the gold in, or remove the order."
        for row in events
        if (task := row.cells.get("ordered_by_task")) in asked.left_out
    ]
    meta = {"meta": {UNKNOWN_GOLDS: asked.unknown}} if asked.unknown else {}
    return {"tasks": asked.tasks} | meta


def _locate(events: list[Row], tasks: list[Row], locations: Sequence[Location]) -> list[str]:
    def origin(at: Location) -> str:
        rows = events if at[:1] == ("timeline",) else tasks
        return rows[at[1] if len(at) > 1 and isinstance(at[1], int) else 0].origin

    return [origin(at) for at in locations]
