"""The patients table: a row for each patient, of which only the columns that are named are read."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from carepath._util.wording import count, some, suggest
from carepath.cohort.source import Findings
from carepath.cohort.tables.columns import BLANKS, PATIENTS, STRATUM, SUMS, check_source
from carepath.cohort.tables.dates import settle_dates
from carepath.cohort.tables.golds import CellError
from carepath.cohort.tables.questions import Question, heading_key
from carepath.cohort.tables.sheets import Row, Table, read_table
from carepath.cohort.times import moment, parse_time
from carepath.errors import InputError

_NAMED = "column "


def read_patients(
    path: Path,
    questions: Sequence[Question],
    findings: Findings,
    *,
    strata: Sequence[str],
    columns: Mapping[str, str],
    day_first: bool | None,
) -> Table | None:
    """None if it cannot be used. Raises `InputError` if it cannot be read."""
    wanted = {column.heading: each.origin for each in questions for _, column in each.columns}
    wanted |= dict.fromkeys(strata, "cohort.strata")
    keys, known = set(map(heading_key, wanted)), PATIENTS.headings(columns)

    def recognise(heading: str) -> str | None:
        own = PATIENTS.recognise(known, heading)
        named = own in (None, "source") and heading_key(heading) in keys
        return _NAMED + heading_key(heading) if named else own

    named = PATIENTS.renamed(columns)
    table = read_table(
        path, recognise, findings, sheet=PATIENTS.word, named=named.values(), any_sheet=True
    )
    PATIENTS.require(table)
    check_source(table, named="source" in named)
    headings = [*table.columns.values(), *table.others]
    missing = [heading for heading in wanted if recognise(heading) not in table.columns]
    if missing:
        raise InputError(
            "\n".join(
                f"{wanted[heading]}: {table.name} has no column {heading!r}. "
                + suggest(heading, headings)
                for heading in missing
            )
        )
    table.rows[:] = (row for row in table.rows if not SUMS.fullmatch(row.cells.get("patient", "")))
    for row in table.rows:
        if row.cells.get("cluster", "").lower() in BLANKS:
            del row.cells["cluster"]
        for heading in wanted:
            if cell := row.cells.get(recognise(heading) or ""):
                row.cells[_NAMED + heading_key(heading)] = cell
                if heading in strata:
                    row.cells[STRATUM + heading.strip().lower()] = cell
    cutoffs = (c.heading for each in questions for key, c in each.columns if key == "cutoff")
    times = list(dict.fromkeys(_NAMED + heading_key(heading) for heading in cutoffs))
    return table if settle_dates(table, times, findings, day_first=day_first) else None


@dataclass
class Asked:
    """A patient's tasks in order of time, and the questions that were left out."""

    tasks: list[dict[str, Any]] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    """Those of `left_out` that arose and count towards strict success."""
    ended_early: bool = False
    """Another such question never arose."""
    reordered: bool = False


def ask_all(
    name: str,
    sheet: Mapping[str, Sequence[Row]],
    with_events: Collection[str],
    questions: Sequence[Question],
    holds: str | None,
    findings: Findings,
) -> dict[str, Asked]:
    """For the whole table at once, so that its counts hold whichever patients are played."""
    asked = {
        patient: _ask(rows[0], questions, holds, findings)
        for patient, rows in sheet.items()
        if patient in with_events
    }
    _count_left_out(asked, findings)
    if not findings.faults and not any(each.tasks for each in asked.values()):
        findings.faults.append(
            f"{name}: no patient has both events and a gold. Its ids are {some(sheet, 3)}, and "
            f"those of the events {some(with_events, 3)}."
        )
    return asked


def _ask(row: Row, questions: Sequence[Question], holds: str | None, findings: Findings) -> Asked:
    cells = {k.removeprefix(_NAMED): v for k, v in row.cells.items() if k.startswith(_NAMED)}
    asked, treated = Asked(), False
    for question in questions:
        try:
            task = question.asked(cells, holds)
        except CellError as error:
            fault = f"{row.origin}, column `{error.column}`: {error}."
            findings.faults += [fault] * (fault not in findings.faults[-len(questions) :])
            task = None
        if task is not None and question.rests_on.isdisjoint(asked.left_out):
            asked.tasks.append(task)
            treated |= question.task.role == "treatment"
            continue
        asked.left_out.append(question.task.id)
        if question.task.role == "none":
            continue
        # Every patient meets the questions up to a first treatment. A relapse may never come.
        if treated and not question.has_cutoff(cells):
            asked.ended_early = True
        else:
            asked.unknown.append(question.task.id)
    in_order = sorted(asked.tasks, key=lambda task: moment(parse_time(task["cutoff"])))
    asked.tasks, asked.reordered = in_order, in_order != asked.tasks
    return asked


def _count_left_out(patients: Mapping[str, Asked], findings: Findings) -> None:
    """Notes go with the run, so they hold counts. Only warnings name patients."""
    left = Counter(name for asked in patients.values() for name in asked.left_out)
    if left:
        by_question = ", ".join(f"{name} {number:,}" for name, number in left.items())
        _say(
            f"Left out for a blank gold: {count(left.total(), 'task')} ({by_question}), among the "
            f"table's {count(len(patients), 'patient')}",
            (name for name, asked in patients.items() if asked.left_out),
            findings,
        )
    if empty := [name for name, asked in patients.items() if not asked.tasks]:
        _say(f"Left out, having no gold at all: {count(len(empty), 'patient')}", empty, findings)
    if partly := [name for name, asked in patients.items() if asked.tasks and asked.unknown]:
        text = (
            f"No strict result, as a gold that it needs is blank: {count(len(partly), 'patient')}"
        )
        _say(text, partly, findings)
    if short := [name for name, each in patients.items() if each.ended_early and not each.unknown]:
        text = "Strict success rests on fewer questions, as a later one has no gold and no cutoff"
        _say(f"{text}: {count(len(short), 'patient')}", short, findings)
    if moved := [name for name, asked in patients.items() if asked.reordered]:
        findings.warnings.append(
            f"The cutoffs put the questions in another order for: {some(moved)}."
        )


def _say(text: str, patients: Iterable[str], findings: Findings) -> None:
    findings.notes.append(f"{text}.")
    findings.warnings.append(f"{text}. Patient ids: {some(patients)}.")
