"""Cohorts kept as episode files. Whatever their folder holds is read, or named."""

import os
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

from carepath._util.files import Location, json_lines, line_of, parse_json, read_data
from carepath._util.resources import EPISODES
from carepath._util.settings import UserPath
from carepath.cohort.episode import values_under
from carepath.cohort.paths import lies_within
from carepath.cohort.source import CohortSource, Draft, Findings
from carepath.errors import InputError

_SUFFIXES = (".yaml", ".yml", ".json", ".jsonl", ".jsonl.gz")
_LITTER = re.compile(  # what systems and tools leave in any folder
    r"\.ds_store|thumbs\.db|desktop\.ini|__macosx|\._.*|\.git(attributes|ignore|keep)?"
    r"|\.carepath-written",
    re.I,
)
_ABOUT = re.compile(r"(readme|licen[cs]e)(\.md|\.txt)?|flags\.csv", re.I)
_STORE = "run.sqlite"
_RUN_FILE = re.compile(  # by its path within the run's folder
    r"run\.sqlite-\w+|\.lock|(summary|audit)\.json|(answers|verdicts)\.jsonl|report\.html"
    r"|images/[0-9a-f]{64}\.[\w.]+"
)
_PACKED = re.compile(r".*(?<!\.nii)\.(zip|tar|t?gz|bz2|xz|zst|7z|rar|parquet)", re.I)
_EPISODE_KEY = re.compile(rb"""\b(timeline["']?\s*+:|tasks["']?\s*+:\s*+(\[\s*+\{|-))""", re.I)
_NOT_USED = "is no YAML, JSON or JSONL file by its ending, and no episode names it"
_LOST = (
    "Patients may be missing: the cohort folder holds files, links or folders that were empty or "
    "not read. `carepath check` names them."
)


class Folder(CohortSource):
    """Episodes that are written as YAML, JSON or JSONL."""

    path: UserPath
    """A file of episodes, or a folder that holds such files at any depth."""

    def read(self, findings: Findings) -> Iterator[Draft]:
        if not self.path.exists():
            raise InputError(f"cohort.path: {self.path} does not exist. Check the path.")
        if not self.path.is_dir():
            with _as_fault(findings):
                yield from _drafts(self.path, self.path.parent, findings)
            return
        listing = _Listing(self.path, self.image_root, findings)
        for file in listing.episode_files:
            with _as_fault(findings):
                drafts = _drafts(file, self.path, findings)
                first = next(drafts, None)
                if first is None:
                    listing.lose(file, "holds no episode, as it is empty")
                elif _is_episode(first) or _holds_an_episode(file):
                    for draft in chain([first], drafts):
                        listing.keep_scans(draft)
                        yield draft
                else:
                    listing.other_data.append(file)
        listing.name_the_rest()

    def survey(self) -> Iterator[Any]:
        return (draft.data for draft in self.read(Findings()))


class Demo(Folder):
    """The synthetic patients that ship with CarePath."""

    path: UserPath = EPISODES / "demo"


class _Listing:
    """What a cohort folder holds, and what became of it."""

    def __init__(self, root: Path, image_root: Path | None, findings: Findings) -> None:
        self.episode_files: list[Path] = []
        self.other_data: list[Path] = []
        """Files with an episode's ending that turn out to hold something else."""
        self._root = root
        self._image_root = image_root
        self._findings = findings
        # As text, since there is one for every picture and a `Path` is several times the size.
        self._other_files: list[str] = []
        self._scans: set[str] = set()
        self._real_folder = lru_cache(64)(os.path.realpath)
        self._walk()

    def _walk(self) -> None:
        """Links to folders come last, so that a folder is read once, under its own name."""
        folders = deque([self._root])
        seen: dict[str, Path] = {}
        while folders:
            folder = folders.popleft()
            if (first := seen.setdefault(os.path.realpath(folder), folder)) != folder:
                self._pass_over(folder, f"is the same folder as {first}")
                continue
            inner = self._list(folder)
            folders.extend(path for path in inner if path.is_symlink())
            folders.extendleft(path for path in reversed(inner) if not path.is_symlink())

    def _list(self, folder: Path) -> list[Path]:
        """Sorts a folder's files, and returns its folders."""
        try:
            with os.scandir(folder) as found:
                entries = [entry for entry in found if not _LITTER.fullmatch(entry.name)]
            runs = [run for run in (folder, folder.parent) if (run / _STORE).is_file()]
        except OSError as error:
            self.lose(folder, f"cannot be read ({error.strerror})")
            return []
        inner = []
        for entry in sorted(entries, key=lambda entry: os.path.normcase(entry.name)):
            path = folder / entry.name
            if any(_RUN_FILE.fullmatch(path.relative_to(run).as_posix()) for run in runs):
                continue
            try:
                inner += [path] if self._sort(path, entry) else []
            except OSError as error:
                self.lose(path, f"cannot be read ({error.strerror})")
        return inner

    def _sort(self, path: Path, entry: os.DirEntry[str]) -> bool:
        """True for a folder to enter."""
        is_folder = path.is_dir() if entry.is_symlink() else entry.is_dir()
        is_episodes = not is_folder and path.name.lower().endswith(_SUFFIXES)
        if path.name.startswith(".") or (path.name.startswith("~$") and not is_folder):
            self._pass_over(path, "is hidden")
        elif entry.is_symlink() and (problem := self._link_problem(path)):
            if is_episodes:
                self._findings.faults.append(f"{path}: this link {problem}. Copy the file in.")
            elif self._image_root and path.exists() and lies_within(path, [self._image_root]):
                self._pass_over(path, "is a link into cohort.image_root, which holds only scans")
            else:
                self.lose(path, f"is a link that {problem}", " Copy in what it should hold.")
        elif is_folder:
            return True
        elif path.name == _STORE:
            self._pass_over(path, "is a run, with the files that it wrote")
        elif is_episodes:
            self.episode_files.append(path)
        elif not _ABOUT.fullmatch(path.name):
            self._other_files.append(str(path))
        return False

    def _link_problem(self, link: Path) -> str | None:
        if not link.exists():
            return "leads nowhere"
        return None if lies_within(link, [self._root]) else "leaves the cohort folder"

    def _pass_over(self, path: Path, reason: str, fix: str = "") -> None:
        self._findings.warnings.append(f"{path} {reason}, so it was passed over.{fix}")

    def lose(self, path: Path, reason: str, fix: str = "") -> None:
        """Pass over what may have held patients. Every report says so, but not by name."""
        self._pass_over(path, reason, fix)
        if _LOST not in self._findings.notes:
            self._findings.notes.append(_LOST)

    def keep_scans(self, draft: Draft) -> None:
        start = self._image_root or draft.base
        for entry in values_under(draft.data, "timeline"):
            for name in _texts([*values_under(entry, "path"), *values_under(entry, "mask")]):
                with suppress(OSError, ValueError):  # no possible path, which the loader reports
                    self._scans.add(self._real(str(start / name.strip().replace("\\", "/"))))

    def name_the_rest(self) -> None:
        """Left unnamed are the episodes' scans, and the sidecars that share their names."""
        stems = {_stem(scan) for scan in self._scans} if self.other_data else ()
        for file in self.other_data:
            if _stem(self._real_file(str(file))) not in stems and not self._is_scan(str(file)):
                self._name(file, "holds no episode at its top level")
        for name in self._other_files:
            if not self._is_scan(name):
                self._name(Path(name), _NOT_USED)

    def _name(self, file: Path, reason: str) -> None:
        (self.lose if _may_hold_patients(file) else self._pass_over)(file, reason)

    def _is_scan(self, file: str) -> bool:
        real = self._real_file(file)
        return real in self._scans or not self._scans.isdisjoint(map(str, Path(real).parents))

    def _real(self, path: str) -> str:
        return self._real_folder(path) if os.path.isdir(path) else self._real_file(path)  # noqa: PTH112

    def _real_file(self, file: str) -> str:
        """Only its folder is resolved: a linked file keeps its name. A DICOMDIR is its folder."""
        parent, name = os.path.split(file)
        folder = self._real_folder(parent)
        return folder if name.upper() == "DICOMDIR" else os.path.join(folder, name)  # noqa: PTH118


def _may_hold_patients(file: Path) -> bool:
    """Whether it is packed, cannot be opened, or has an episode's keys near its start."""
    if _PACKED.fullmatch(file.name) or not file.is_file():
        return True
    try:
        with file.open("rb") as data:
            return bool(_EPISODE_KEY.search(data.read(65_536).replace(b"\0", b"")))  # or UTF-16
    except OSError:
        return True


def _stem(path: str) -> str:
    return os.path.splitext(path.removesuffix(".gz"))[0]  # noqa: PTH122


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


@contextmanager
def _as_fault(findings: Findings) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        findings.faults.append(str(error))


def _is_episode(draft: Draft) -> bool:
    keys = draft.data if isinstance(draft.data, dict) else ()
    return any(key.lower() in ("tasks", "timeline") for key in keys)


def _holds_an_episode(file: Path) -> bool:
    """One bad record at the top must not hide the patients below it."""
    return any(map(_is_episode, _drafts(file, file.parent, Findings())))


def _drafts(file: Path, root: Path, findings: Findings) -> Iterator[Draft]:
    if ".jsonl" in file.name.lower():
        for number, line in json_lines(file):
            try:
                data = parse_json(line, str(file), line=number, literal=True)
            except InputError as error:
                findings.faults.append(str(error))
            else:
                yield Draft(data, f"{file}, line {number}", file.parent, (root,))
        return
    for index, document in enumerate(read_data(file)):
        places: dict[Location, Any] = {(index,): document}
        if isinstance(document, list):
            places = {(index, position): data for position, data in enumerate(document)}
        for start, data in places.items():
            if data is not None:
                yield Draft(data, str(file), file.parent, (root,), partial(_locate, file, start))


def _locate(file: Path, start: Location, locations: Sequence[Location]) -> list[str]:
    lines = line_of(file, [(*start, *at) for at in locations])
    return [f"{file}, line {line}" if line else str(file) for line in lines]
