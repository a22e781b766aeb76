"""The columns of the tables, and the headings that people give them."""

import difflib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from carepath._util.wording import some
from carepath.cohort.source import Findings
from carepath.cohort.tables.sheets import Row, Table, plain
from carepath.errors import InputError

OPTION, STRATUM = "option ", "stratum "
ORDER_COLUMNS = ("ordered_by_task", "ordered_by_option", "cost")
OF_THE_PATIENT = ("patient", "source", "cluster", STRATUM)
BLANKS = {"na", "n/a", "#n/a", "nan", "nat", "null", "none", "-", "--", "—", "\\n"}

SUMS = re.compile(r"(?i)((grand |sub-?)?totals?|sum|mean|median|average|[合总小]计|平均值?)\W*")
"""What stands in the column of ids below the last patient."""

_SOURCES = ("synthetic", "public", "clinical")
_PATIENT = {
    "patient": "patient_id episode episode_id subject subject_id case case_id 患者 患者编号",
    "source": "",
    "cluster": "",
}
_EVENTS = {
    "id": "event event_id evidence_id entry_id",
    "at": "date day time datetime event_date 日期 时间",
    "available_at": "available available_on available_date result_date reported_at 报告日期",
    "kind": "type event_type 类型",
    "label": "",
    "text": "note notes 内容",
    "path": "paths image images image_path image_paths scan scan_path file 路径 影像",
    "series": "",
    "sequences": "",
    "mask": "masks mask_path",
    "report": "",
    "corrects": "",
    **dict.fromkeys(ORDER_COLUMNS, ""),
}
_TASKS = {
    "id": "task task_id question_id",
    "phase": "阶段",
    "cutoff": "cutoff_date cutoff_day date day at 截止日期",
    "question": "问题",
    "options": "choices 选项",
    "answer": "gold correct_answer 答案",
    "accept": "",
    "needs": "",
    "group": "",
    "role": "",
    "standalone": "",
    "prompt": "",
}


@dataclass(frozen=True)
class Layout:
    """`word` names the table in files and sheets; `spellings` lists each column's other names."""

    word: str
    spellings: Mapping[str, str]
    required: tuple[str, ...]
    times: tuple[str, ...]

    def headings(self, columns: Mapping[str, str]) -> dict[str, str]:
        known = {
            plain(spelling): column
            for column, others in self.spellings.items()
            for spelling in (column, *others.split())
        }
        return known | {plain(own): name for name, own in self.renamed(columns).items()}

    def recognise(self, known: Mapping[str, str], heading: str) -> str | None:
        if column := known.get(plain(heading)):
            return column
        if found := re.fullmatch(r"strat(?:um|a)[\s.:_-]+(.+)", heading.strip(), re.IGNORECASE):
            return STRATUM + found[1].lower()
        found = re.fullmatch(r"(?:option|choice|选项)?([a-z])", plain(heading))
        return OPTION + found[1].upper() if found and "options" in self.spellings else None

    def renamed(self, columns: Mapping[str, str]) -> dict[str, str]:
        """Those of the user's `cohort.columns` that this table has."""
        return {name: heading for name, heading in columns.items() if name in self.spellings}

    def check(self, table: Table, findings: Findings) -> None:
        """A near miss stops the run: an unread `available_at` would show results too early."""
        absent = {plain(column): column for column in self.spellings if column not in table.columns}
        absent.pop("sequences", None)  # an export's SEQUENCE numbers its rows
        if not table.columns.keys() & set(ORDER_COLUMNS):
            # Exports have an ORDERED_BY of their own, which names a doctor.
            absent = {key: column for key, column in absent.items() if column not in ORDER_COLUMNS}
        known = self.headings({})
        for heading in (heading for heading in table.others if plain(heading) not in known):
            for near in difflib.get_close_matches(plain(heading), absent, n=1, cutoff=0.8):
                raise InputError(
                    f"{table.name}: is the column {heading!r} meant to be `{absent[near]}`? "
                    "Give it that name, or one unlike it."
                )
        self.require(table)
        if table.others:
            findings.warnings.append(
                f"{table.name}: these columns are not read, so no model sees them: "
                f"{some(table.others)}."
            )

    def require(self, table: Table) -> None:
        if missing := [column for column in self.required if column not in table.columns]:
            raise InputError(
                f"{table.name}: no column for {some(missing)}. The header has "
                f"{some([*table.columns.values(), *table.others], 20)}. Rename a column, or name "
                f"it with cohort.columns.{missing[0]}=HEADING."
            )


EVENTS = Layout("event", _PATIENT | _EVENTS, ("patient", "at"), ("at", "available_at"))
TASKS = Layout(
    "task", _PATIENT | _TASKS, ("patient", "id", "phase", "cutoff", "answer"), ("cutoff",)
)
PATIENTS = Layout("patient", _PATIENT, ("patient",), ())


def check_source(table: Table, *, named: bool) -> None:
    """Exports have a SOURCE for where a fact came from. Ours holds our words, or near misses."""
    first: dict[str, Row] = {}
    for row in table.rows:
        if (cell := row.cells.get("source", "-")).lower() not in BLANKS:
            first.setdefault(cell, row)
    if named or any(difflib.get_close_matches(c.lower(), _SOURCES, cutoff=0.85) for c in first):
        for cell in (cell for cell in first if cell.lower() not in _SOURCES):
            raise InputError(
                f"{first[cell].origin}: source: {cell!r} should be synthetic, public or clinical. "
                "If the column means something else, rename it."
            )
    elif first:
        pass_over(table, "source")


def pass_over(table: Table, column: str) -> None:
    table.others.append(table.columns.pop(column))
    for row in table.rows:
        row.cells.pop(column, None)


def prefixed(cells: dict[str, str], prefix: str) -> dict[str, str]:
    return {name.removeprefix(prefix): cells[name] for name in cells if name.startswith(prefix)}


def own_cells(row: Row) -> dict[str, Any]:
    return {k: v for k, v in row.cells.items() if not k.startswith((*OF_THE_PATIENT, OPTION))}
