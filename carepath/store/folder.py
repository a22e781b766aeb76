"""Owning a run folder while writing to it. Whatever else the folder holds is left as it is."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from carepath._util.files import read_text, replacing
from carepath._util.written import Kind, OutFolder
from carepath.errors import InputError
from carepath.store.store import CONFIG, FILE, LOCK, VERDICTS, Store, lock, no_run_in

_OUTPUTS = ("summary.json", "answers.jsonl", "report.html")
_ORDER = "run-order.txt"


def run_folder(path: str | os.PathLike[str]) -> Path:
    """The folder that a user means, who may have named a file in it."""
    folder = Path(path).expanduser().absolute()
    return folder.parent if folder.is_file() and (folder.parent / FILE).is_file() else folder


def runs_in(path: str | os.PathLike[str]) -> list[Path]:
    """That run, or those in a folder of runs or of parts' folders.

    A sweep's runs come in the order that was typed, and others by name, with slices=4 before 16.
    """
    folder = run_folder(path)
    depths = () if (folder / FILE).is_file() else ("*", "*/*")
    inner = [file.parent for depth in depths for file in folder.glob(f"{depth}/{FILE}")]
    order = _order(folder) if inner else []
    place = {name: index for index, name in enumerate(order)}
    inner.sort(key=_by_number)
    inner.sort(key=lambda run: place.get(run.relative_to(folder).parts[0], len(order)))
    return inner or [folder]


def keep_order(folder: Path, names: Sequence[str]) -> None:
    """Note a sweep's order in its folder. Runs of earlier sweeps into it keep their places."""
    typed, again = iter(names), set(names)
    order = [next(typed) if name in again else name for name in _order(folder)]
    OutFolder(folder, Kind("sweep", "out= folder")).check_neighbours()
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(folder / _ORDER) as out:
        out.writelines(f"{name}\n" for name in (*order, *typed))


def _order(folder: Path) -> list[str]:
    lines = read_text(folder / _ORDER).splitlines() if (folder / _ORDER).is_file() else []
    return list(dict.fromkeys(filter(None, map(str.strip, lines))))


def _by_number(path: Path) -> list[str | int]:
    return [int(x) if i % 2 else x for i, x in enumerate(re.split(r"(\d+)", str(path)))]


@contextmanager
def writing(folder: Path, *, create: bool = False, private: bool = False) -> Iterator[Store]:
    """The store, under the folder's lock."""
    if not (folder / FILE).is_file():
        if not create:
            raise no_run_in(folder)
        refuse_to_overwrite(folder, *_OUTPUTS)
        OutFolder(folder, Kind("run", "out= folder")).check_neighbours()
        if (folder / LOCK).is_file() and (folder / LOCK).stat().st_size:
            refuse_to_overwrite(folder, LOCK)
    with ExitStack() as stack:
        try:
            for made in (folder, folder / "images"):
                made.mkdir(0o700 if private else 0o777, parents=True, exist_ok=True)
            stack.enter_context(lock(folder))
            if private and not (folder / FILE).exists():
                (folder / FILE).touch(0o600)
        except OSError as error:
            raise InputError(
                f"{folder} cannot be written: {error.strerror}. Choose another out= folder."
            ) from error
        store = stack.enter_context(Store(folder, create=create, locked=True))
        for name in (*_OUTPUTS, VERDICTS, CONFIG):
            for draft in folder.glob(f".{name}.{'[0-9a-f]' * 8}.part"):
                draft.unlink()
        if private or store.private:
            for path in (folder / FILE, folder / LOCK):
                path.chmod(path.stat().st_mode & 0o700)
        yield store


def check_verdicts_file(store: Store) -> None:
    """Until a run has a judge, a `verdicts.jsonl` in its folder is the user's own."""
    if not store.meta("judges"):
        refuse_to_overwrite(store.folder, VERDICTS)


def refuse_to_overwrite(folder: Path, *names: str) -> None:
    for name in names:
        if (folder / name).exists():
            raise InputError(
                f"{folder} holds a {name} that is not this run's, and would be overwritten. "
                "Move it, or choose another out= folder."
            )
