"""`run.sqlite`, and the pictures beside it.

The journal is SQLite's rollback journal. Write-ahead logging needs shared memory, which SQLite
documents as not working on network file systems, where cluster users keep their runs.
"""

import json
import logging
import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self, TextIO

from carepath._util.files import replacing
from carepath._util.wording import some
from carepath.cohort.cohort import unpack
from carepath.cohort.episode import Episode
from carepath.cohort.probes import DOCUMENT as PROBES
from carepath.errors import InputError, StopRun
from carepath.request import MediaFile
from carepath.store.records import FORMAT, REUSED, SCHEMA, Call, Row, TurnRecord
from imaging import ImagingError

log = logging.getLogger("carepath")

FILE = "run.sqlite"
VERDICTS = "verdicts.jsonl"
CONFIG = "config.yaml"
_PAGE = 64


class DifferentRun(InputError):
    """The run in a folder cannot go on under these settings."""


class Store:
    """Safe to share between threads. Reads are short, so a reader never holds up a live run."""

    def __init__(self, folder: Path, *, create: bool = False, read_only: bool = False) -> None:
        self.folder = folder
        self.sources: Sequence[Store] = ()
        """The runs whose replies this one may take."""
        self._read_only = read_only
        self.images = folder / "images"
        self._lock = threading.RLock()
        if not create and not (folder / FILE).is_file():
            raise no_run_in(folder)
        address = (folder / FILE).absolute().as_uri() + ("?mode=ro" if read_only else "")
        with self._guard():
            self._db = sqlite3.connect(address, timeout=60, check_same_thread=False, uri=True)
        try:
            self._ready(create)
        except BaseException:
            self._db.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            with suppress(sqlite3.Error):
                self._db.execute("PRAGMA journal_mode = DELETE")
            self._db.close()

    def write(self, rows: Iterable[Row], media: Iterable[MediaFile] = ()) -> None:
        """One durable transaction. A row replaces any with the same key."""
        with self._guard():
            for part in media:
                self._keep(part)
            with self._db:
                # Many rows to a statement, since each statement waits its turn for the GIL.
                for table, page in _pages(rows):
                    marks = ",".join([f"({','.join('?' * len(page[0]))})"] * len(page))
                    query = f"INSERT OR REPLACE INTO {table} VALUES {marks}"
                    self._db.execute(query, [value for values in page for value in values])

    @property
    def private(self) -> bool:
        """Whether the run holds clinical episodes, or may hold replies from a run that does."""
        meta = self.meta()
        return bool(meta.get("facts", {}).get("clinical") or meta.get("private"))

    @contextmanager
    def output(self, name: str) -> Iterator[TextIO]:
        """Write a file beside the store: whole or not at all, and a clinical run's in private."""
        with replacing(self.folder / name) as file:
            if self.private:
                Path(file.name).chmod(0o600)
            yield file

    def clear(self) -> None:
        """Forget a start that stored no reply."""
        with self._guard(), self._db:
            if self.meta().get("judges"):
                (self.folder / VERDICTS).unlink(missing_ok=True)
            self._db.execute("DELETE FROM meta WHERE key != ?", (CONFIG,))
            self._db.execute("DELETE FROM documents WHERE kind = ?", (PROBES,))
            for table in ("episodes", "turns"):
                self._db.execute(f"DELETE FROM {table}")

    def meta(self) -> dict[str, Any]:
        return {key: json.loads(value) for key, value in self._select("SELECT * FROM meta")}

    def set_meta(self, values: Mapping[str, Any]) -> None:
        self.write(meta_rows(values))

    def changes(self) -> int:
        """A number that moves whenever another connection has written."""
        return int(self._select("PRAGMA data_version")[0][0])

    def has_calls(self) -> bool:
        return bool(self._select("SELECT 1 FROM calls LIMIT 1"))

    def calls_made(self) -> int:
        """Without those that were reused."""
        query = "SELECT count(*) FROM calls WHERE NOT instr(reply, ?)"
        return int(self._select(query, f'"{REUSED}":true')[0][0])

    def episode_hashes(self) -> dict[str, str]:
        return dict(self._select("SELECT id, hash FROM episodes ORDER BY position"))

    def episodes(self) -> Iterator[Episode]:
        return (unpack(body) for (body,) in self._paged("body", "episodes"))

    def episode(self, episode_id: str) -> Episode | None:
        rows = self._select("SELECT body FROM episodes WHERE id = ?", episode_id)
        return unpack(rows[0][0]) if rows else None

    def calls(self, episode_id: str, agent: str | None = None) -> dict[str, Call]:
        query = "SELECT * FROM calls WHERE episode = ? AND agent = coalesce(?, agent)"
        rows = self._select(query, episode_id, agent)
        return {call.key: call for call in map(Call.from_row, rows)}

    def all_calls(self) -> Iterator[Call]:
        return map(Call.from_row, self._paged("*", "calls"))

    def turns(self, episode_id: str) -> dict[tuple[str, int, str], TurnRecord]:
        """By arm, trial and task."""
        rows = self._select("SELECT * FROM turns WHERE episode = ?", episode_id)
        return {(turn.arm, turn.trial, turn.task): turn for turn in map(TurnRecord.from_row, rows)}

    def settled(self, arm: str) -> int:
        """How many of an arm's turns, over all trials, have a result."""
        query = "SELECT count(*) FROM turns WHERE arm = ? AND state != 'failed'"
        return int(self._select(query, arm)[0][0])

    def messages(self, digests: Sequence[str]) -> list[dict[str, Any]]:
        """A call's request as sent. Media are `{kind: the file's name under images/}`."""
        bodies: dict[str, str] = {}
        for page in (digests[at : at + _PAGE] for at in range(0, len(digests), _PAGE)):
            marks = ",".join("?" * len(page))
            query = f"SELECT digest, body FROM messages WHERE digest IN ({marks})"
            bodies.update(self._select(query, *page))
        return [json.loads(bodies[digest]) for digest in digests]

    def documents(self, kind: str, episode_id: str) -> dict[str, Any]:
        """In the order in which they were last written."""
        query = "SELECT key, body FROM documents WHERE kind = ? AND episode = ? ORDER BY rowid"
        return {key: json.loads(body) for key, body in self._select(query, kind, episode_id)}

    def delete_document(self, kind: str, episode_id: str, key: str) -> None:
        query = "DELETE FROM documents WHERE kind = ? AND episode = ? AND key = ?"
        with self._guard(), self._db:
            self._db.execute(query, (kind, episode_id, key))

    def _select(self, query: str, *values: object) -> list[Any]:
        with self._guard():
            return self._db.execute(query, values).fetchall()

    def _paged(self, columns: str, table: str) -> Iterator[Sequence[Any]]:
        query = f"SELECT rowid, {columns} FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT {_PAGE}"
        last = -1
        while rows := self._select(query, last):
            last = rows[-1][0]
            yield from (row[1:] for row in rows)

    def _ready(self, create: bool) -> None:
        version = self._select("PRAGMA user_version")[0][0]
        if version > FORMAT:
            raise InputError(
                f"{self.folder / FILE} has format {version}, which is newer than this CarePath "
                f"reads ({FORMAT}). Upgrade CarePath."
            )
        if version == 0 and (not create or self._select("SELECT 1 FROM sqlite_master")):
            raise InputError(f"{self.folder / FILE} holds no CarePath run. Choose another folder.")
        if self._read_only:
            return
        self._select("PRAGMA journal_mode = TRUNCATE")
        self._select("PRAGMA synchronous = FULL")
        if version == 0:
            with self._guard():
                self._db.executescript(f"BEGIN; {SCHEMA} PRAGMA user_version = {FORMAT}; COMMIT;")

    def _keep(self, part: MediaFile) -> None:
        try:
            os.link(part.path, f"{self.images}{os.sep}{part.path.name}")
        except FileExistsError:
            pass
        except OSError:  # the cache is on another disk, or gone
            target = self.images / part.path.name
            if target.exists():
                return
            try:
                data = part.read()
            except ImagingError as error:
                log.warning("A reply is stored without its picture %s: %s", target.name, error)
                return
            draft = target.with_suffix(".part")
            draft.touch(0o600 if self.private else 0o666)
            draft.write_bytes(data)
            draft.replace(target)

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (sqlite3.OperationalError, OSError) as error:
            raise StopRun(
                f"{self.folder / FILE} cannot be used: {error}. Free some disk space or check "
                "the folder's permissions; what was stored is kept."
            ) from error
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"{self.folder / FILE} is damaged or is no CarePath run ({error}). "
                "Restore it from a copy, or choose another folder."
            ) from error


def _pages(rows: Iterable[Row]) -> Iterator[tuple[str, list[tuple[Any, ...]]]]:
    """Each table's rows in their order, a few at a time."""
    pages: dict[str, list[tuple[Any, ...]]] = {}
    for table, values in rows:
        pages.setdefault(table, []).append(values)
        if len(pages[table]) == _PAGE:
            yield table, pages.pop(table)
    yield from pages.items()


def no_run_in(folder: Path) -> InputError:
    hint = "Name the folder that a run wrote."
    if inner := sorted(path.parent.name for path in folder.glob(f"*/{FILE}")):
        hint = f"Name one of the runs inside it: {some(inner, 12)}."
    elif any(part.startswith("out=") for part in folder.parts):
        hint = "This command's output is set with --out PATH."
    return InputError(f"{folder} holds no {FILE}. {hint}")


def meta_rows(values: Mapping[str, Any]) -> list[Row]:
    return [("meta", (key, json.dumps(value))) for key, value in values.items()]
