"""Writing into a user's folder, where only our own unchanged files may be replaced.

A CSV file or a picture cannot say who wrote it, so the folder keeps a list, which moves with it.
Each line has the hashes of a file's name and content, and the kind of output. Lines are only
added, and before their file appears, so neither a crash nor a second command can disown a file.
"""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from carepath._util.files import replacing
from carepath.errors import InputError

LIST = ".carepath-written"
_START = 2**20


@dataclass(frozen=True)
class Kind:
    """An output replaces only one of its own kind."""

    name: str
    key: str
    """What the user types to choose another place."""
    start: bytes | None = None
    """A pattern by which such a file is known where the list does not have its name."""
    shared: bool = False


SHARED_TABLE = Kind("table for sharing", "--tables folder", shared=True)
SHARED_FIGURE = Kind("figure for sharing", "--figures folder", shared=True)


class OutFolder:
    """With `private`, what is written or made can be read by its owner alone."""

    def __init__(self, path: Path, kind: Kind, *, private: bool = False) -> None:
        self.path, self._kind, self._private = path, kind, private
        self._listed: defaultdict[str, dict[str, str]] = defaultdict(dict)
        text = b""
        with suppress(OSError):  # none, or another user's: then no file is known as ours
            text = (path / LIST).read_bytes()
        for name, content, of in re.findall(rb"(\w{16}) (\w{32}) ([\w ]+)\r?\n", text):
            self._listed[name.decode()][content.decode()] = of.decode()

    def write(self, files: Mapping[str, str | bytes], *, only: bool = False) -> None:
        """All or none. With `only`, other files of this kind go, so that two sets never mix."""
        contents = {
            name: data.encode(errors="backslashreplace") if isinstance(data, str) else data
            for name, data in files.items()
        }
        with self._errors():
            for name, data in contents.items():
                if not self._holds(name, data):
                    self.check(name)
            self.check_neighbours()
            for name, data in contents.items():
                with self._replacing(name) as out:
                    out.buffer.write(data)
            for name, kind in self.kinds().items() if only else ():
                if kind == self._kind.name and name not in contents:
                    (self.path / name).unlink()

    @contextmanager
    def open(self, name: str, *, listed: bool = True) -> Iterator[TextIO]:
        """For a long text. One that a run also writes is not `listed`, but known by its start."""
        with self._errors():
            self.check(name)
            self.check_neighbours()
            with self._replacing(name, listed=listed) as out:
                yield out

    def check(self, name: str) -> None:
        """Raise unless `name` is free, empty, or this kind of output as it was written."""
        file, own = self.path / name, self._kind
        with self._errors():
            if not os.path.lexists(file):
                return
            if file.is_symlink() or not file.is_file():
                problem = "is a folder or a link"
            elif not file.stat().st_size or (kind := self._kind_of(name)) == own.name:
                return
            elif kind:
                problem = f"is a {kind}, not a {own.name}"
            elif self._is_listed(name):
                problem = "has been changed since CarePath wrote it"
            elif self.starts_as(name, own):
                return
            else:
                problem = f"is not known as a {own.name} that CarePath wrote"
        raise InputError(f"{file} {problem}, so it was kept. Move it, or choose another {own.key}.")

    def check_all(self) -> None:
        """As `check`, for every file on the list, at any depth."""
        for file in self.path.rglob("*") if self._listed else ():
            if self._is_listed(name := file.relative_to(self.path).as_posix()):
                self.check(name)

    def kinds(self) -> dict[str, str]:
        """The kind of each file here that is as it was written."""
        names = [file.name for file in self.path.glob("*") if file.is_file()]
        return {name: kind for name in names if (kind := self._kind_of(name))}

    def starts_as(self, name: str, kind: Kind) -> bool:
        with (self.path / name).open("rb") as file:
            return bool(kind.start and re.match(kind.start, file.read(_START), re.DOTALL))

    def add(self, files: Iterable[Path]) -> None:
        """List files that other code has written here."""
        for file in files:
            self._list(file.relative_to(self.path).as_posix(), file)

    def check_neighbours(self) -> None:
        """Files for sharing are passed on as a folder, so nothing else may come to lie in it."""
        shared = {SHARED_TABLE.name, SHARED_FIGURE.name}
        listed = (kind for kinds in self._listed.values() for kind in kinds.values())
        if self._kind.shared or shared.isdisjoint(listed):
            return
        if shared.intersection(self.kinds().values()):
            raise InputError(
                f"{self.path} holds files for sharing, and a {self._kind.name} would be passed "
                f"on with them. Choose another {self._kind.key}."
            )

    @contextmanager
    def _replacing(self, name: str, *, listed: bool = True) -> Iterator[TextIO]:
        self.path.mkdir(0o700 if self._private else 0o777, parents=True, exist_ok=True)
        with replacing(self.path / name) as out:
            if self._private:
                Path(out.name).chmod(0o600)
            yield out
            out.flush()
            if listed:
                self._list(name, Path(out.name))

    def _list(self, name: str, file: Path) -> None:
        known, content = self._listed[_key(name)], _hash(file)
        if known.get(content) != self._kind.name:
            known[content] = self._kind.name
            if not (self.path / LIST).exists():
                (self.path / LIST).touch(0o600 if self._private else 0o666)
            with suppress(PermissionError), (self.path / LIST).open("ab") as lines:
                lines.write(f"{_key(name)} {content} {self._kind.name}\n".encode())

    def _holds(self, name: str, data: bytes) -> bool:
        """Whoever wrote it, nothing is lost by writing the same again."""
        file = self.path / name
        same_size = file.is_file() and not file.is_symlink() and file.stat().st_size == len(data)
        return same_size and file.read_bytes() == data

    def _is_listed(self, name: str) -> bool:
        return bool(self._listed.get(_key(name)))

    def _kind_of(self, name: str) -> str | None:
        known = self._listed.get(_key(name))
        return known.get(_hash(self.path / name)) if known else None

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(
                f"{self.path} cannot be written: {error.strerror}. Choose another {self._kind.key}."
            ) from error


def _key(name: str) -> str:
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:16]


def _hash(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:32]
