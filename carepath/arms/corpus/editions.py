"""A corpus folder's files, and from `index.csv` the days on which each is in force."""

import calendar
import graphlib
import logging
import os
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime
from pathlib import Path

from carepath._util.files.documents import SUFFIXES
from carepath._util.wording import some, suggest
from carepath.cohort.source import Findings
from carepath.cohort.tables.sheets import Row, plain, read_table
from carepath.cohort.times import parse_time
from carepath.errors import InputError

log = logging.getLogger("carepath")

INDEX = "index.csv"
_COLUMNS = {name: name for name in ("file", "published", "replaces")}
_LITTER = re.compile(r"\..*|~\$.*|thumbs\.db|desktop\.ini|__macosx", re.IGNORECASE)
_MONTHS = ("%Y-%m", "%Y/%m", "%m/%Y", "%m.%Y", "%B %Y", "%b %Y", "%Y年%m月")


@dataclass(frozen=True)
class Edition:
    """It is in force from `start` up to the day before `end`."""

    name: str
    published: str | None = None
    start: date = date.min
    end: date = date.max
    earliest: date = date.max
    """If it replaces another, the first day that `published` may mean."""


def files_in(folder: Path) -> dict[str, Path]:
    """By their paths within the folder, in order, with any index."""
    if not folder.is_dir():
        raise InputError(f"The corpus {folder} is not a folder. Check the path.")
    files = {}
    for parent, folders, names in os.walk(folder, onerror=_unreadable, followlinks=True):
        folders[:] = [name for name in folders if not _LITTER.fullmatch(name)]
        for path in (Path(parent, name) for name in names if not _LITTER.fullmatch(name)):
            name = _name(path.relative_to(folder).as_posix())
            files[INDEX if name.lower() == INDEX else name] = path
    if not files.keys() - {INDEX}:
        raise InputError(f"The corpus {folder} has no documents. Add {', '.join(SUFFIXES)} files.")
    return dict(sorted(files.items()))


def editions_of(files: Mapping[str, Path]) -> list[Edition]:
    """An edition ends when any later one in its chain starts."""
    names = [name for name in files if name != INDEX]
    if INDEX not in files:
        log.warning("The corpus has no %s, so each document is in force at every cutoff.", INDEX)
        return [Edition(name) for name in names]
    rows, editions, earliest = _rows(files), {}, {}
    for name, row in rows.items():
        published, earliest[name], start = _period(row)
        editions[name] = Edition(name, published, start)
    heirs: dict[str, list[str]] = {name: [] for name in rows}
    for name, row in rows.items():
        for old in _replaced(row, files):
            if not editions[name].published or editions[name].start < earliest[old]:
                raise InputError(
                    f"{row.origin}: {name} replaces {old}, so it needs a `published` date that "
                    "is not before that document's."
                )
            heirs[old].append(name)
            editions[name] = replace(editions[name], earliest=earliest[name])
    try:
        newest_first = list(graphlib.TopologicalSorter(heirs).static_order())
    except graphlib.CycleError as ring:
        chain = " replaces ".join(ring.args[1])
        raise InputError(f"{files[INDEX]}: {chain}. Correct `replaces`.") from None
    for name in newest_first:
        ends = (min(editions[heir].start, editions[heir].end) for heir in heirs[name])
        editions[name] = replace(editions[name], end=min(ends, default=date.max))
    return [editions[name] for name in names]


def _rows(files: Mapping[str, Path]) -> dict[str, Row]:
    """A document that the index lacks might be a new edition, so it is never taken as undated."""
    index, findings = files[INDEX], Findings()
    table = read_table(
        index,
        lambda heading: _COLUMNS.get(plain(heading)),
        findings,
        stands_alone=lambda cell: cell.lower().endswith(SUFFIXES),
    )
    misnamed = [other for other in table.others if plain(other).startswith(("rep", "supersed"))]
    if not {"file", "published"} <= table.columns.keys() or (misnamed and len(table.columns) < 3):
        raise InputError(
            f"{index} has the columns {some([*table.columns.values(), *table.others])}. Name "
            "them `file`, `published` and `replaces`, of which the last is optional."
        )
    if findings.faults:
        raise InputError(findings.faults[0])
    rows: dict[str, Row] = {}
    for row in table.rows:
        if (name := _known(row.cells.get("file", ""), row, files)) in rows:
            raise InputError(f"{row.origin}: {name} is listed twice. Keep one row.")
        rows[name] = row
    if unlisted := [name for name in files if name not in rows and name != INDEX]:
        raise InputError(
            f"{index} does not list {some(unlisted)}. Add a row for each, or move it out. Leave "
            "`published` empty only for a document that holds at any date."
        )
    return rows


def _replaced(row: Row, files: Mapping[str, Path]) -> list[str]:
    cell = row.cells.get("replaces", "")
    names = [cell] if _name(cell) in files else re.split(r"[;\n]", cell)
    return [_known(name, row, files) for name in names if name.strip()]


def _known(typed: str, row: Row, files: Mapping[str, Path]) -> str:
    if (name := _name(typed)) not in files or name == INDEX:
        hint = suggest(name, [known for known in files if known != INDEX])
        raise InputError(f"{row.origin}: the corpus has no file {typed.strip()!r}. {hint}")
    return name


def _period(row: Row) -> tuple[str | None, date, date]:
    """The date as it is shown, and the first and last day that it may mean."""
    if not (text := unicodedata.normalize("NFKC", row.cells.get("published", ""))):
        return None, date.min, date.min
    if year := re.fullmatch(r"([12]\d{3})(\.0+|年)?", text):
        return year[1], date(int(year[1]), 1, 1), date(int(year[1]), 12, 31)
    for pattern in _MONTHS:
        try:
            first = datetime.strptime(text, pattern).date()
        except ValueError:
            continue
        days = calendar.monthrange(first.year, first.month)[1]
        return first.isoformat()[:7], first, first.replace(day=days)
    try:
        when = parse_time(text)
    except ValueError as error:
        if "day-first" in str(error):
            raise InputError(f"{row.origin}: {error}.") from None
        when = 0
    if isinstance(when, int) or getattr(when, "tzinfo", None):  # its day depends on the place
        raise InputError(
            f"{row.origin}: {text!r} is no date. Write `published` as 2024-01-31, 2024-01 or 2024."
        )
    day = date(when.year, when.month, when.day)
    return day.isoformat(), day, day


def _name(path: str) -> str:
    return unicodedata.normalize("NFC", path.strip()).replace("\\", "/").removeprefix("./")


def _unreadable(error: OSError) -> None:
    raise InputError(f"{error.filename} cannot be read: {error.strerror}. Move it or mend it.")
