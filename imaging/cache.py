"""The cache on disk: files named by content, and small records named by key.

Files appear by atomic rename and are never synced. Whatever a crash leaves behind fails its hash
when it is next wanted, and is made again. So is whatever is deleted, at any moment.
"""

import hashlib
import json
import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from imaging.errors import ImagingError
from imaging.records import Seal, read_file, seal_of

NIFTI = "application/x-nifti"

_SUFFIXES = {"image/png": ".png", "image/jpeg": ".jpg", NIFTI: ".nii"}
_REMEMBERED_FILES = 2048
_BACKDATE_NS = 2_000_000_000
_TRIES = 3

# Where a file lies, and what shows that it is untouched. There is no seal if it is already gone.
Kept = tuple[Path, Seal | None]


class Cache:
    """Private entries live in a folder of their own, so they never share a file with others."""

    def __init__(self, folder: Path, *, private: bool) -> None:
        self._folder = folder
        self._private = private
        self._root = folder / "private" if private else folder
        self._pictures = self._root / "pictures"
        self._records = self._root / "records"
        self._checked: dict[str, Kept] = {}

    def known(self, sha256: str) -> Kept | None:
        """A file that this process has checked and that nothing has touched since."""
        kept = self._checked.get(sha256)
        try:
            return kept if kept and seal_of(kept[0].stat()) == kept[1] else None
        except OSError:
            return None

    def find(self, sha256: str, media_type: str) -> Kept | None:
        """A file by its hash; None if it is absent or damaged."""
        if kept := self.known(sha256):
            return kept
        path = self._pictures / (sha256 + _SUFFIXES[media_type])
        found = _read(path)
        if found is None or hashlib.sha256(found[0]).hexdigest() != sha256:
            return None
        return self._remember(sha256, path, found[1])

    def put(self, data: bytes, sha256: str, media_type: str) -> Kept:
        path = self._pictures / (sha256 + _SUFFIXES[media_type])
        found = _read(path)
        status = found[1] if found and found[0] == data else self._write(path, data)
        return self._remember(sha256, path, status) if status else (path, None)

    def load(self, key: str) -> Any:
        """The record saved under `key`; None if it is absent or damaged."""
        found = _read(self._records / key)
        if found is None:
            return None
        checksum, _, body = found[0].partition(b"\n")
        return json.loads(body) if checksum == _checksum(key, body) else None

    def save(self, key: str, record: object) -> None:
        body = json.dumps(record).encode()
        self._write(self._records / key, _checksum(key, body) + b"\n" + body)

    def _remember(self, sha256: str, path: Path, status: os.stat_result) -> Kept:
        if len(self._checked) >= _REMEMBERED_FILES:
            self._checked.clear()
        kept = self._checked[sha256] = path, seal_of(status)
        return kept

    def _write(self, path: Path, data: bytes) -> os.stat_result | None:
        """None if the folder is deleted again and again, which is as if it were deleted after."""
        mode = 0o700 if self._private else 0o777
        try:
            for attempt in range(_TRIES):
                # `mkdir` raises the second for a folder that goes just after it was found.
                with suppress(FileNotFoundError, FileExistsError):
                    for folder in (self._folder, self._root, path.parent) if attempt else ():
                        folder.mkdir(mode, parents=folder is self._folder, exist_ok=True)
                    return self._replace(path, data)
            return None
        except OSError as error:
            raise ImagingError(
                f"{path.parent}: cannot write to the picture cache ({error.strerror}). "
                "Free some space or choose another cache folder."
            ) from error

    def _replace(self, path: Path, data: bytes) -> os.stat_result:
        """Write, then backdate, so that even a write in the same clock tick breaks the seal."""
        partial = f"{path}.{os.getpid()}-{threading.get_ident()}.part"
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | getattr(os, "O_BINARY", 0)
        handle = os.open(partial, flags, 0o600 if self._private else 0o666)
        try:
            try:
                rest = memoryview(data)
                while rest:  # a file object would add three system calls
                    rest = rest[os.write(handle, rest) :]
                earlier = os.fstat(handle).st_mtime_ns - _BACKDATE_NS
            finally:
                os.close(handle)
            os.utime(partial, ns=(earlier, earlier))
            status = os.stat(partial)  # noqa: PTH116 - a Path costs more than the call
            os.replace(partial, path)  # noqa: PTH105
        except OSError:
            Path(partial).unlink(missing_ok=True)
            raise
        return status


def _read(path: Path) -> tuple[bytes, os.stat_result] | None:
    try:
        return read_file(path)
    except OSError:
        return None


def _checksum(key: str, body: bytes) -> bytes:
    return hashlib.sha256(key.encode() + body).hexdigest().encode()


def key_of(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
