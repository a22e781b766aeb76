"""The spreadsheet with a row for each patient, among a hand-over's tables."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path

from carepath._util.wording import some
from carepath.cohort.source import Findings
from carepath.cohort.tables.columns import EVENTS, SUMS
from carepath.cohort.tables.sheets import plain, read_table
from carepath.errors import InputError
from carepath.handover.dates import BIRTH, days_in
from carepath.handover.roster import Key, folded, key_of, unpadded
from carepath.handover.rows import Found, Unplaced

_ID = re.compile(
    r"(patient|pat|pt|subject|participant|case|study|research|hospital|anon\w*|pacs|dicom|record)"
    r"(id|no|nr|number|code)|patient|subject|participant|case|id|pid|mrn|medicalrecordnumber|"
    r"患者|(患者|病人|病例|研究|受试者)?(编号|id)|(住院|门诊|病案|病历|影像)号"
)
_NAME = re.compile(r"(patient|full)?name|(患者|病人)?姓名")
_USUAL = re.compile(r"age|sex|gender|c?[tnm]?(stage)?|diagnosis(date)?|年龄|性别|诊断|.?分期")
_DISTINCT = 0.8  # a patient who is listed twice is a fault for `check` to name


@dataclass(frozen=True)
class Spreadsheet:
    file: Path
    heading: str
    """That of the column of ids."""
    patients: dict[str, list[str]]
    """Each patient's id, with their other ids and their name."""
    matched: int
    born: dict[str, set[date]]
    """The days that each patient's date of birth can mean."""

    @property
    def has_usual_heading(self) -> bool:
        return EVENTS.headings({}).get(plain(self.heading)) == "patient"


def find_spreadsheet(
    tables: Sequence[Path], ids: Collection[Key], words: Collection[Key], found: Found
) -> Spreadsheet | None:
    """The table that has most of the patients. `ids` are the headers', and `words` the paths'."""
    sheets = []
    for file in tables:
        try:
            sheets.append(read_spreadsheet(file, ids, words))
        except InputError as error:
            fix = Unplaced.message(file, error)
            found.unplaced.append(Unplaced(file, "a table that is not read", fix))
    most = max((sheet.matched for sheet in sheets), default=0)
    best = [sheet for sheet in sheets if sheet.matched == most > 0]
    if len(best) > 1:
        found.notes.append(
            f"Any of {some(sheet.file.name for sheet in best)} could be the spreadsheet of "
            "patients. Import with patients=FILE, so that ids are spelt as it spells them."
        )
    chosen = best[0] if len(best) == 1 else None
    for sheet in (sheet for sheet in sheets if sheet is not chosen):
        fix = (
            f"Its column {sheet.heading!r} has {sheet.matched} of the ids in headers and paths. "
            "If it is the spreadsheet of patients, import with patients=FILE."
        )
        found.unplaced.append(Unplaced(sheet.file, "a table that is not read", fix))
    return chosen


def read_spreadsheet(file: Path, ids: Collection[Key], words: Collection[Key]) -> Spreadsheet:
    """A column holds ids if its heading says so, or if it has most of the headers' ids."""
    columns = _columns(file)
    loose = {*map(unpadded, ids), *map(unpadded, words)}
    matched: dict[str, int] = {}
    for heading, cells in columns.items():
        filled = [key_of(cell) for cell in cells if cell]
        telling = sum(key in ids and len("".join(key)) > 2 for key in filled)
        is_id = _ID.fullmatch(plain(heading)) or (ids and 2 * telling >= len(ids))
        if is_id and filled and len(set(filled)) >= _DISTINCT * len(filled):
            matched[heading] = len({key for key in filled if unpadded(key) in loose})
    if not matched:
        raise InputError(
            f"{file} has no column with one id for each patient. If it is the spreadsheet of "
            "patients, give that column the heading `patient`."
        )
    usual = EVENTS.headings({})
    heading = max(matched, key=lambda h: (usual.get(plain(h)) == "patient", matched[h]))
    # Beside another id, a column that runs 1, 2, 3 may only number the rows.
    others = [
        cells
        for other, cells in columns.items()
        if other in matched or _NAME.fullmatch(plain(other))
        if other != heading and cells != [str(n + 1) for n in range(len(cells))]
    ]
    rows = zip(columns[heading], *others, strict=True)
    patients = {p: list(filter(None, rest)) for p, *rest in rows if p and not SUMS.fullmatch(p)}
    born = {
        patient: {day for each in days_in(folded(cell), None) for day in each.days}
        for other in [other for other in columns if re.search(BIRTH, folded(other))][:1]
        for patient, cell in zip(columns[heading], columns[other], strict=True)
    }
    return Spreadsheet(file, heading, patients, max(matched.values()), born)


def _columns(file: Path) -> dict[str, list[str]]:
    """Read once to find the header under any title, and again for all its columns."""

    def known(heading: str) -> str | None:
        usual = any(words.fullmatch(plain(heading)) for words in (_ID, _NAME, _USUAL))
        return heading if usual else None

    read = partial(read_table, file, findings=Findings(), sheet="patient", any_sheet=True)
    table = read(known)
    counts = Counter([*table.columns.values(), *table.others])
    table = read(lambda heading: heading if counts[heading] == 1 else None)
    return {name: [row.cells.get(name, "") for row in table.rows] for name in table.columns}
