"""Replies recorded elsewhere, played through the same engine."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import PrivateAttr

from carepath._util.files import read_jsonl
from carepath._util.settings import UserPath
from carepath._util.wording import count, some
from carepath.cohort.cohort import Cohort
from carepath.cohort.shuffle import OPTION_ORDER
from carepath.errors import CallError, InputError
from carepath.models.base import Model, StoredReply, Workload
from carepath.request import Finish, Reply, Request

log = logging.getLogger("carepath")

_ID_KEYS = ("sample_id", "id", "item_id", "request_id")
_FINISHES: Mapping[str, Finish] = {"length": "length", "truncated": "length", "refused": "refused"}
_MOST_FAULTS = 20


class _Key(NamedTuple):
    episode: str
    task: str
    arm: str | None
    trial: int | None


class RowFault(Exception):
    """What is wrong with one row, and the fix."""


def numbered_rows(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each row of a JSONL file with its line, and with its keys in lower case."""
    for line, row in read_jsonl(path, literal=True):
        yield line, {key.strip().lower(): value for key, value in row.items()}


def scope_of(row: Mapping[str, Any]) -> tuple[str | None, int | None]:
    """The arm and the trial that a row serves. Where it names none, it serves every one."""
    trial = "" if row.get("trial") is None else str(row["trial"]).strip().removesuffix(".0")
    if trial and not (trial.isdecimal() and len(trial) < 10):
        raise RowFault("`trial` should be a whole number, counted from 0.")
    return _name(row, "arm"), int(trial) if trial else None


def scopes(arm: str | None, trial: int | None) -> list[tuple[str | None, int | None]]:
    """The scopes of the rows that can serve this arm and trial, the narrowest first."""
    return [(arm, trial), (arm, None), (None, trial), (None, None)]


class Replay(Model):
    """JSONL of `{episode, task, response}`, or a benchmark's `{id, response}` that names the task.

    A row with `arm` or `trial` serves only that one. A folder holds one file for each part.
    """

    path: UserPath
    """The JSONL file of recorded replies."""

    may_change = Model.may_change | {"path"}
    shares_replies = False
    accepts = frozenset({"image", "video", "volume"})

    _file: Path = PrivateAttr()
    _replies: dict[_Key, Reply] | None = PrivateAttr(default=None)

    def check(self, workload: Workload) -> None:
        if self._replies is None:
            self._file = _file_for(self.path, workload.cohort)
            self._replies = _read(self._file, _Places(workload.cohort))

    async def start(self, workload: Workload) -> None:
        self.check(workload)

    def confirm(self, stored: Iterable[StoredReply]) -> None:
        changed = [
            f"{old.episode}/{old.task}"
            for old in stored
            if (new := self._find(*old[:4])) is None or new.text != old.text
        ]
        if changed:
            raise InputError(
                f"{self._file} differs from the replies stored in this run, at {some(changed)}. "
                "Choose another out= folder."
            )

    async def generate(self, request: Request) -> Reply:
        reply = self._find(request.episode, request.task, request.arm, request.trial)
        if reply is None:
            raise CallError(f"{self._file} has no row for it")
        return reply

    def _find(self, episode: str, task: str, arm: str, trial: int) -> Reply | None:
        replies = self._replies or {}
        found = (replies.get(_Key(episode, task, *scope)) for scope in scopes(arm, trial))
        return next(filter(None, found), None)


class _Places:
    """The cohort's tasks. Where only some patients run, a row may be for one of the others."""

    def __init__(self, cohort: Cohort) -> None:
        self._cohort = cohort
        self._episodes: dict[str, set[str]] = {}
        self._orders: dict[tuple[str, str], str] = {}
        for episode in cohort:
            for task in episode.tasks:
                if OPTION_ORDER in task.meta:
                    self._orders[episode.id, task.id] = task.meta[OPTION_ORDER]
                self._episodes.setdefault(task.id, set()).add(episode.id)

    def of(self, row: Mapping[str, Any]) -> tuple[str, str] | None:
        """The episode and task that a row answers; None if that patient is left out."""
        episode, task = _name(row, "episode"), _name(row, "task")
        if episode and task:
            if episode in self._episodes.get(task, ()):
                return episode, task
            if episode in self._cohort:
                raise RowFault(f"episode {episode} has no task {task!r}. Correct or remove it.")
            return self._unknown(f"episode {episode!r}")
        names = [name for key in _ID_KEYS if (name := _name(row, key))]
        if not names:
            raise RowFault("add `episode` and `task`, or the benchmark's `id` or `sample_id`.")
        task = next((name for name in names if name in self._episodes), None)
        if task is None:
            return self._unknown(f"task {names[0]!r}")
        if len(self._episodes[task]) > 1:
            raise RowFault(f"several patients have a task {task!r}. Give `episode` and `task`.")
        return next(iter(self._episodes[task])), task

    def check_order(self, place: tuple[str, str], row: Mapping[str, Any]) -> None:
        """A reply's letters mean something only in the order that its model was shown."""
        if _name(row, OPTION_ORDER) != self._orders.get(place):
            raise RowFault(
                f"by its `{OPTION_ORDER}`, it answers another order of options. Set "
                "cohort.shuffle_options as it was when the reply was made."
            )

    def _unknown(self, what: str) -> tuple[str, str] | None:
        if not self._cohort.findings.partial:
            raise RowFault(f"unknown row: the cohort has no {what}. Correct or remove it.")
        return None


def _file_for(path: Path, cohort: Cohort) -> Path:
    part = cohort.findings.part
    if not (part and path.is_dir()):
        return path
    names = [f"{part}{end}.jsonl{gz}" for end in ("", "-responses") for gz in ("", ".gz")]
    files = {file.name.lower(): file for file in path.iterdir()}
    return next((files[name.lower()] for name in names if name.lower() in files), path / names[0])


def _read(file: Path, places: _Places) -> dict[_Key, Reply]:
    replies: dict[_Key, Reply] = {}
    lines: dict[_Key, int] = {}
    faults, left_out, answered = [], 0, False
    for line, row in numbered_rows(file):
        answered |= "response" in row
        try:
            if (place := places.of(row)) is None:
                left_out += 1
                continue
            places.check_order(place, row)
            key = _Key(*place, *scope_of(row))
            if lines.setdefault(key, line) != line:
                raise RowFault(f"duplicate of line {lines[key]} ({'/'.join(place)}). Remove one.")
            if reply := _reply(row):
                replies[key] = reply
        except RowFault as fault:
            faults.append(f"{file}, line {line}: {fault}")
    if faults:
        more = [f"... and {len(faults) - _MOST_FAULTS} more."] * (len(faults) > _MOST_FAULTS)
        heading = f"model.path has {count(len(faults), 'faulty row')}:"
        raise InputError("\n".join([heading, *faults[:_MOST_FAULTS], *more]))
    if not lines:
        raise InputError(f"{file} holds no rows for these patients. Check model.path.")
    if not answered:
        raise InputError(f"{file}: no row has a `response`. Put each reply's text under that key.")
    if left_out:
        log.info("%s: passed over %s of patients not chosen.", file, count(left_out, "row"))
    return replies


def _name(row: Mapping[str, Any], key: str) -> str | None:
    value = row.get(key)
    return value.strip() or None if isinstance(value, str) else None


def _reply(row: Mapping[str, Any]) -> Reply | None:
    """A row of a run's own `answers.jsonl` keeps its outcome, and a failed call is no reply."""
    text = row.get("response")
    if not isinstance(text, str | None):
        raise RowFault("`response` should be the reply's raw text, in quotes, or null.")
    status = _name(row, "status") if "episode" in row else None
    if status == "failed":
        return None
    if "episode" in row and "response" not in row:
        raise RowFault("it has no `response`. Put the reply's text under that key.")
    return Reply(text or "", _FINISHES.get(status or _name(row, "finish_reason") or "", "stop"))
