"""The file in which a person keeps or drops what was flagged, and what follows from it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from carepath._util.files.text import cohort_text
from carepath._util.wording import count, some
from carepath.cohort.episode import UNKNOWN_GOLDS, Episode, Task
from carepath.cohort.placeholders import fills_of
from carepath.cohort.source import Findings
from carepath.cohort.tables.sheets import plain, read_table
from carepath.cohort.validation import validate
from carepath.errors import InputError
from carepath.flags.flag import Flag, entry_key, episode_key, quoted, task_key
from carepath.flags.scans import Scans

COLUMNS = ("episode", "task", "entry", "code", "quote", "decision", "why", "key")


@dataclass(frozen=True)
class Line:
    """A row of the file. `cells` has the person's own columns too."""

    origin: str
    cells: Mapping[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    @property
    def decision(self) -> str:
        return plain(self["decision"])

    @property
    def keys(self) -> list[str]:
        """Of its episode, entry and task. Each is empty in a row that was typed by hand."""
        return [*self["key"].lower().split("-"), "", ""][:3]

    @property
    def owner(self) -> str:
        """By the key if there is one, since a spreadsheet turns the id 007 into 7."""
        return self.keys[0] or episode_key(self["episode"])


def read_lines(file: Path, encoding: str | None) -> list[Line]:
    def read(known: Mapping[str, str]) -> tuple[list[str], list[Line]]:
        findings = Findings()
        with cohort_text(encoding):
            table = read_table(file, lambda heading: known.get(plain(heading)), findings)
        if lacking := [name for name in (*COLUMNS[:3], "decision") if name not in table.columns]:
            raise InputError(
                f"{file} is no file of flags: it lacks the column {some(lacking)}. Restore the "
                "header, or name another file. `carepath check --flags FILE` writes one."
            )
        if findings.faults:
            raise InputError("\n".join(findings.faults))
        return table.others, [Line(row.origin, row.cells) for row in table.rows]

    ours = {name: name for name in COLUMNS}
    others, lines = read(ours)
    if others:
        _, lines = read({plain(heading): heading for heading in others} | ours)
    if faults := [
        f"{line.origin}: the decision {line['decision']!r} should be keep, drop or empty."
        for line in lines
        if line["decision"] and line.decision not in ("keep", "drop")
    ]:
        raise InputError("\n".join(faults))
    return lines


def key_of(flag: Flag, episode: Episode, scans: Scans) -> str:
    entry = entry_key(episode.evidence(flag.entry), scans.get(flag.entry)) if flag.entry else "x"
    task = task_key(episode.task(flag.tasks[0])) if flag.tasks else "x"
    return f"{episode_key(episode.id)}-{entry}-{task}"


class Decisions:
    def __init__(self, lines: Sequence[Line] = ()) -> None:
        self.lines = [line for line in lines if line.decision]
        self.outdated: list[Line] = []
        """Those whose entry or task is no longer what it was."""
        self._of = defaultdict[str, list[Line]](list)
        for line in self.lines:
            self._of[line.owner].append(line)

    def of(self, episode: str) -> list[Line]:
        return self._of.get(episode_key(episode), []) if self._of else []

    def keeps(self, flag: Flag, key: str) -> bool:
        return any(
            line.decision == "keep"
            and line["code"].lower() in (flag.code, "")
            and (line["key"].lower() == key if line["key"] else _names(line, flag))
            for line in self.of(flag.episode)
        )

    def dropped(self, episode: Episode, scans: Scans) -> tuple[set[str], set[str]]:
        """The ids of the entries and of the tasks to leave out."""
        entries = {entry_key(each, scans.get(each.id)): each.id for each in episode.timeline}
        tasks = {task_key(each): each.id for each in episode.tasks}
        gone: tuple[set[str], set[str]] = set(), set()
        for line in self.of(episode.id):
            column, known = ("entry", entries) if line["entry"] else ("task", tasks)
            _, of_entry, of_task = line.keys
            name: str | None = line[column]
            if line["key"]:
                was = entries.get(of_entry) if line["entry"] else tasks.get(of_task)
                if line.decision == "keep" and of_task not in (*tasks, "x"):
                    was = None  # the same text may give another gold away
                name = name if was and name in known.values() else was
            elif name not in known.values():
                raise InputError(
                    f"{line.origin}: {episode.id} has no {column} {name!r}. Correct the row."
                )
            elif line["entry"] and not _still_says(episode, line):
                name = None
            if name is None:
                self.outdated.append(line)
            elif line.decision == "drop":
                gone[column == "task"].add(name)
        return gone


def _names(line: Line, flag: Flag) -> bool:
    same = line["entry"] == flag.entry and line["task"] in ("", *flag.tasks)
    return same and plain(line["quote"]) in ("", plain(flag.quote))


def _still_says(episode: Episode, line: Line) -> bool:
    """Without a key, the quotation ties a row to its text."""
    entry = episode.evidence(line["entry"])
    text = plain(quoted([entry.label or ""]) + (entry.text or ""))
    return bool(entry.path) or all(plain(part) in text for part in line["quote"].split("…"))


def without(episode: Episode, entries: set[str], tasks: set[str]) -> Episode | None:
    """None if no task is left. What only pointed at a dropped entry or task goes with it."""
    data = episode.as_data()
    data["timeline"] = [each for each in data.get("timeline", ()) if each["id"] not in entries]
    data["tasks"] = [each for each in data["tasks"] if each["id"] not in tasks]
    for entry in data["timeline"]:
        if entry.get("corrects") in entries:
            del entry["corrects"]
    for task in data["tasks"]:
        for key in task.keys() & {"needs", "shows"}:
            task[key] = [name for name in task[key] if name not in entries]
        if "fits" in task and tasks.intersection(task["fits"]["given"]):
            del task["fits"]
    # Fewer questions would make strict success easier.
    if lost := [task.id for task in episode.tasks if task.id in tasks and task.role != "none"]:
        data["meta"] = episode.meta | {UNKNOWN_GOLDS: [*episode.meta.get(UNKNOWN_GOLDS, ()), *lost]}
    if not data["tasks"]:
        return None
    left, _, faults = validate(data)
    if faults or any(_quoting(episode, tasks)):
        raise InputError(
            f"{episode.id}: {count(len(tasks), 'task')} cannot be dropped ({some(sorted(tasks))}), "
            "since a later prompt or an ordered entry rests on the answer. Drop that too, or drop "
            "the flagged entry instead."
        )
    return left


def _quoting(episode: Episode, dropped: set[str]) -> Iterator[Task]:
    names = {task.id for task in episode.tasks}
    for task in (task for task in episode.tasks if task.id not in dropped):
        if any(fill.task in dropped for fill in fills_of(task, names).values()):
            yield task
