"""Which files a path stands for."""

import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from imaging.errors import MAX_FILES, ImagingError, reading, unreadable
from imaging.packed import members_of, open_file
from imaging.records import Source

IMAGE_SUFFIXES = (".dcm", ".ima", ".nii", ".nii.gz", ".png", ".jpg", ".jpeg", ".tif", ".tiff")

_LITTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin"}
_DIGITS = re.compile(r"([0-9]+)")
_PAIRED = re.compile(r"(.+)\.(hdr|img)(\.gz)?", re.IGNORECASE)
_DATA_FILE = re.compile(rb"^(?:ElementDataFile\s*=|data ?file:)\s*(?:\./)?(.*?)\s*$", re.MULTILINE)


def files_of(source: Source) -> list[Path]:
    """Every file that reading the source would open, masks included, with links unresolved."""
    paths = (*source.paths, *source.mask)
    return [file for path in paths for file in files_under(path) if file == path or file.exists()]


def files_under(path: Path) -> list[Path]:
    """The files of a path in natural order (2 before 10), without hidden files and litter.

    A DICOMDIR stands for its folder. Its references are never followed: they go stale when files
    are renamed, and they could point anywhere. Either half of a header and its data stands for
    both. Links to nothing are listed, so that they can be named.
    """
    try:
        mode = path.stat().st_mode
        if stat.S_ISREG(mode) and path.name.upper() != "DICOMDIR":
            return _with_other_half(path)
        if not (stat.S_ISDIR(mode) or stat.S_ISREG(mode)):
            raise ImagingError(f"{path}: this is neither a file nor a folder. Check the path.")
        files: list[Path] = []
        for file in _walk(path if stat.S_ISDIR(mode) else path.parent, set()):
            files.append(file)
            if len(files) > MAX_FILES:
                raise ImagingError(f"{path}: more than {MAX_FILES:,} files. Name a smaller folder.")
        return files
    except OSError as error:
        raise unreadable(error.filename or path, error) from error
    except ValueError as error:
        raise ImagingError(f"{str(path)!r} is not a possible path. Check it.") from error


def _walk(folder: Path, seen: set[str]) -> Iterator[Path]:
    real = os.path.realpath(folder)
    if real in seen:
        return
    seen.add(real)
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: natural_key(entry.name))
    for entry in entries:
        if is_litter(entry.name):
            continue
        if entry.is_symlink() and not (folder / entry.name).exists():
            if entry.name.lower().endswith(IMAGE_SUFFIXES):
                raise ImagingError(f"{entry.path}: the link leads to no file. Fix or remove it.")
            yield folder / entry.name
        elif entry.is_dir():
            yield from _walk(folder / entry.name, seen)
        elif entry.is_file():
            yield folder / entry.name


def files_in(archive: Path) -> list[Path]:
    """The files of a zip file, in the order of a folder's."""
    inner = {file: file.relative_to(archive).parts for file in members_of(archive)}
    kept = [file for file, parts in inner.items() if not any(map(is_litter, parts))]
    return sorted(kept, key=lambda file: list(map(natural_key, inner[file])))


def is_litter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _LITTER


def _with_other_half(path: Path) -> list[Path]:
    if path.name.endswith(IMAGE_SUFFIXES):
        return [path]
    other = _twin(path, "hdr") or data_file(path)
    return sorted([path, other]) if other and other.is_file() else [path]


def _twin(path: Path, suffix: str) -> Path | None:
    """The other half of an Analyze pair, if that is the one with `suffix`. It may be gzipped."""
    found = _PAIRED.fullmatch(path.name)
    if not found or found[2].lower() == suffix:
        return None
    plain = f"{found[1]}.{suffix.upper() if found[2].isupper() else suffix}"
    options = [path.with_name(plain + end) for end in (found[3] or "", ".gz", "")]
    return next(filter(Path.exists, options), options[0])


def data_file(header: Path) -> Path | None:
    """The file that holds a .hdr, .mhd or .nhdr file's voxels. Only one beside it counts."""
    if header.suffix.lower() not in (".mhd", ".nhdr"):
        return _twin(header, "img")
    with reading(header), open_file(header) as stream:
        found = _DATA_FILE.search(stream.read(1 << 20))
    name = os.fsdecode(found[1]) if found else ""
    if not re.fullmatch(r"[^/\\:%\0]+", name) or is_litter(name) or name in ("LOCAL", "LIST"):
        return None
    return header.with_name(name)


def natural_key(name: str) -> tuple[list[tuple[str, int]], str]:
    parts = _DIGITS.split(name.casefold())
    numbers = [int(digits) for digits in parts[1::2]]
    return list(zip(parts[::2], [*numbers, -1], strict=True)), name
