"""Which of a path's files are images, and of what kind. Kinds go by content, not by name."""

import re
import struct
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from imaging.errors import COPY_AGAIN, ImagingError, reading
from imaging.files import IMAGE_SUFFIXES, data_file
from imaging.packed import GZIP, open_file

# "data" is the voxels of a header file beside it.
Kind = Literal[
    "dicom", "nifti", "picture", "dicom.gz", "analyze", "nrrd", "metaimage", "zip", "data", "other"
]

PNG = b"\x89PNG\r\n\x1a\n"
JPEG = b"\xff\xd8\xff"

_HEAD_BYTES = 4096
_PICTURE_STARTS = (PNG, JPEG, b"II*\0", b"MM\0*", b"II+\0", b"GIF87a", b"GIF89a")
_HEADER_SIZES = {struct.pack(order, size) for order in ("<i", ">i") for size in (348, 540)}
_FIRST_CHOICE = ("dicom", "nifti", "picture")
_NAMED = 3
_LOST = "{} may be a lost slice: it is empty, damaged or a link to nothing. " + COPY_AGAIN
_LEFT_OUT = "{} is not read beside other images. To show it, name it alone."


class Survey(NamedTuple):
    """The files to read, and a warning for each folder in which something was passed over."""

    kinds: dict[Path, Kind]
    warnings: list[tuple[Path, str]]


def survey(files: Sequence[Path]) -> Survey:
    """Beside DICOM, NIfTI or pictures, the other formats are left out.

    There they are mostly a packed copy or a mask, and no part of what is to be shown.
    """
    if len(files) == 1 and (kind := kind_of(head_of(files[0]), files[0])) in _FIRST_CHOICE:
        return Survey({files[0]: kind}, [])
    heads = {file: head_of(file) for file in files}
    kinds = {file: kind_of(head, file) for file, head in heads.items()}
    for file in files:
        if kinds[file] in ("analyze", "nrrd", "metaimage") and (data := data_file(file)) in kinds:
            kinds[data] = "data"
    remarks = [(_LOST, list(_lost(kinds, heads)))]
    if any(kind in _FIRST_CHOICE and f.name.upper() != "DICOMDIR" for f, kind in kinds.items()):
        left = [f for f, kind in kinds.items() if kind not in (*_FIRST_CHOICE, "data", "other")]
        remarks.append((_LEFT_OUT, left))
        kinds = {f: kind for f, kind in kinds.items() if kind in (*_FIRST_CHOICE, "other")}
    return Survey(kinds, [each for text, found in remarks for each in _warnings(text, found)])


def _lost(kinds: dict[Path, Kind], heads: dict[Path, bytes]) -> Iterator[Path]:
    """Links to nothing, and files that are no image although they are named like those beside."""
    slices = [f for f, kind in kinds.items() if "dicom" in kind and f.name.upper() != "DICOMDIR"]
    patterns = {(file.parent, _pattern(file)) for file in slices}
    endings = {(file.parent, _ending(file)) for file in slices}
    for file, kind in kinds.items():
        if kind == "other" and not misnamed(file):
            blank = not heads[file].strip(b"\0")
            if (
                (file.parent, _pattern(file)) in patterns
                or (blank and (file.parent, _ending(file)) in endings)
                or (file.is_symlink() and not file.exists())
            ):
                yield file


def _pattern(file: Path) -> str:
    return re.sub(r"[0-9]+", "0", file.name)


def _ending(file: Path) -> str:
    """The suffix, unless it is the end of a UID or a slice's number."""
    return "" if file.suffix[1:].isdigit() else file.suffix.lower()


def _warnings(text: str, files: list[Path]) -> Iterator[tuple[Path, str]]:
    folders: dict[Path, list[Path]] = {}
    for file in files:
        folders.setdefault(file.parent, []).append(file)
    for folder, found in folders.items():
        yield from ((folder, text.format(file)) for file in found[:_NAMED])
        if len(found) > _NAMED:
            yield folder, text.format(f"Each of {len(found) - _NAMED} more files in {folder}")


def head_of(path: Path) -> bytes:
    with reading(path):
        try:
            with open_file(path) as stream:
                return stream.read(_HEAD_BYTES)
        except OSError:
            if path.is_symlink() and not path.exists():
                return b""
            raise


def kind_of(head: bytes, path: Path) -> Kind:
    """The kind of a file that starts with `head`. DICOM comes first: its preamble may be TIFF."""
    if head[128:132] == b"DICM":
        return "dicom"
    if head.startswith(_PICTURE_STARTS) or head[8:12] == b"WEBP":
        return "picture"
    if head[:2] == b"BM" and head[6:10] == b"\0\0\0\0":
        return "picture"
    inner, name = inflated(head), path.name.lower()
    if inner[344:348] == b"n+1\0" or inner[4:8] == b"n+2\0":
        return "nifti"
    if _is_bare_dicom(head):
        return "dicom"
    if inner[128:132] == b"DICM" or _is_bare_dicom(inner):
        return "dicom.gz"
    if head.startswith(b"NRRD000"):
        return "nrrd"
    # These three have no mark of their own: an office document is a zip file too.
    if inner[:4] in _HEADER_SIZES and name.endswith((".hdr", ".hdr.gz")):
        return "analyze"
    if b"NDims" in head and name.endswith((".mha", ".mhd")):
        return "metaimage"
    return "zip" if head.startswith(b"PK") and name.endswith(".zip") else "other"


def inflated(head: bytes) -> bytes:
    """Enough of a file's start, gzipped or not, to hold a NIfTI header."""
    try:
        return zlib.decompressobj(31).decompress(head, 544) if head.startswith(GZIP) else head
    except zlib.error:
        return b""


def _is_bare_dicom(head: bytes) -> bool:
    """Without a preamble, a data set starts with a short element of group 2 or 8."""
    if head.startswith(b"DICM\x02\0"):
        return True
    if len(head) < 64:
        return False
    for order in "<>":
        group, element, length = struct.unpack_from(f"{order}HHI", head)
        explicit = head[4:6].isalpha() and head[4:6].isupper()
        if group in (2, 8) and element < 0x100 and (explicit or length < 256):
            return True
    return False


def misnamed(path: Path) -> ImagingError | None:
    """The fault of a file that is named like an image and is none, such as an empty download."""
    if not path.name.lower().endswith(IMAGE_SUFFIXES):
        return None
    return ImagingError(
        f"{path}: the file is named like an image but is empty, truncated or something else. "
        "Copy or export it again, or remove it."
    )


def no_images(path: Path) -> ImagingError:
    return ImagingError(
        f"{path}: no images found. Name DICOM, NIfTI, NRRD, MetaImage or Analyze files, pictures "
        "(PNG, JPEG, TIFF, BMP, WebP) or a .zip of them; convert other formats first."
    )
