"""What `check` says of a cohort's flags, and the file in which a person decides on them."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from carepath._util.wording import count
from carepath._util.written import Kind, OutFolder
from carepath.engine.plan import RunPlan
from carepath.errors import InputError
from carepath.flags.decisions import COLUMNS, Line, read_lines
from carepath.flags.flag import episode_key
from carepath.flags.review import default_file
from carepath.report.exports import csv_text

_SHOWN = 5
# People edit this file, so it is known by being read as one, and not by its hash.
_FLAGS = Kind("file of flags", "--flags file", start=b".")


def check(plan: RunPlan) -> Iterator[str]:
    flags, calendar = [flag for flag, _ in plan.review.open], plan.review.calendar
    if calendar.stand_in:
        yield "Most scans' headers have one and the same date, so those dates were not checked."
    elif calendar.shift is None:
        yield "Each patient's scan dates seem shifted, so they are only held against each other."
    elif calendar.shift:
        yield f"Most scans' headers are {calendar.shift:+,} days off, which is taken for a shift."
    if not flags:
        yield "No flag is open: no date, scan or text was found to give anything away."
        return
    codes = ", ".join(f"{n:,} {code}" for code, n in Counter(x.code for x in flags).most_common())
    patients = count(len({flag.episode for flag in flags}), "patient")
    yield f"warning: {count(len(flags), 'undecided flag')} on {patients}: {codes}. Most likely:"
    for flag in flags[:_SHOWN]:
        place = "/".join(filter(None, [flag.episode, *flag.tasks[:1], flag.entry]))
        yield f'  {place}: {flag.code}: "{flag.quote}" {flag.why}'


def write_flags(plan: RunPlan, file: Path) -> str:
    """Open flags come first. Whatever a person typed stays, here or in the cohort's own file."""
    file = file.expanduser().absolute()
    if file.suffix.lower() != ".csv":
        raise InputError(f"--flags writes CSV, and {file} is named otherwise. End it in .csv.")
    held = read_lines(file, plan.source.encoding) if file.is_file() and file.stat().st_size else []
    decided = {_place(line) for line in held if line.decision}
    held += [line for line in plan.review.decisions.lines if _place(line) not in decided]
    own = [*dict.fromkeys(name for line in held for name in line.cells if name not in COLUMNS)]
    typed = [line for line in held if line.decision or any(line[name] for name in own)]
    names = {episode_key(name): name for name in plan.cohort.ids}
    # `limit` and `cohort.ids` must not cost the other patients their rows.
    if plan.cohort.findings.partial:
        typed += [line for line in held if line.owner not in names and line not in typed]
    left: dict[tuple[str, ...], list[Line]] = {}
    for line in typed:
        left.setdefault(_place(line), []).append(line)
    rows, undecided = [], 0
    for flag, key in plan.review.open:
        new = (flag.episode, "".join(flag.tasks[:1]), flag.entry, flag.code, flag.quote)
        row = dict(zip(COLUMNS, (*new, "", flag.why, key), strict=True))
        if not any(line.decision for line in left.get((key, flag.code), ())):
            remarks = left.pop((key, flag.code), [Line("", {})])
            rows += [{name: line[name] for name in own} | row for line in remarks]
            undecided += 1
    for line in (line for lines in left.values() for line in lines):
        rows.append({**line.cells, "episode": names.get(line.owner, line["episode"])})
    header = [*COLUMNS, *own]
    text = csv_text([header, *([row.get(name, "") for name in header] for row in rows)])
    with OutFolder(file.parent, _FLAGS, private=True).open(file.name, listed=False) as out:
        out.write(text)
    if not undecided:
        return f"Wrote {file}. No flag is left to decide."
    is_read = file == (plan.source.flags or default_file(plan.source))
    return (
        f"Wrote {file}: {count(undecided, 'flag')} to decide. Put keep or drop in each `decision`"
        f"{'' if is_read else f', and add cohort.flags={file}'}."
    )


def _place(line: Line) -> tuple[str, ...]:
    if line["key"]:
        return line["key"].lower(), line["code"].lower()
    return tuple(line[name] for name in COLUMNS[:5])
