"""What callers hand to the renderer, and what they get back."""

import hashlib
import io
import math
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple, get_args

from imaging.errors import MAX_IMAGE_SIZE, MAX_SLICES, ImagingError

if TYPE_CHECKING:
    from imaging.volume import Pixels

Plane = Literal["axial", "coronal", "sagittal"]
SendAs = Literal["pictures", "video", "volume"]
Seal = tuple[int, int, int]

DEFAULT_IMAGE_SIZE = 512
ALL_SLICES = MAX_SLICES

_TARGET = re.compile(r"(?i)(?<![a-z])(to|in|on|space|sub|ses)[-_ ][a-z0-9]+")
_MODALITY_WORDS = {  # the first that a name holds counts
    "mri": r"(?i)(?<![a-z])(mri?(?![a-z])|t[12](?!\d)|flair|adc|dwi)",
    "suv": r"(?i)(?<![a-z])suv(bw)?(?![a-z])",
    "pet": r"(?i)(?<![a-z])((pet(ct)?|spect|fdg)(?![a-z])|(?-i:PT)(\.[a-z]+)*$)",
    "ct": r"(?i)(?<![a-z])ct(res)?(?![a-z])",
}
_UNFIT = {
    "pictures": (),
    "video": ("montage", "slice_labels"),
    "volume": ("montage", "slice_labels", "marks", "captions"),
}

# Level and width in Hounsfield units.
CT_WINDOWS = {
    "soft_tissue": (40, 400),
    "mediastinum": (50, 350),
    "abdomen": (50, 400),
    "liver": (60, 160),
    "brain": (40, 80),
    "lung": (-600, 1500),
    "bone": (400, 1800),
}


@dataclass(frozen=True)
class Source:
    """The files of one timeline entry.

    Several volumes in `paths` are sequences of one study, shown at the same physical planes.
    `series` picks among the volumes of a path that holds more than one, and `mask_labels` among a
    mask's structures or labels. `names` has one for each path, or else for each volume picked.
    `baseline` is the earlier scan whose planes `align_visits` shows. `label` may say it is PET.
    """

    paths: tuple[Path, ...]
    series: str | None = None
    mask: tuple[Path, ...] = ()
    names: tuple[str, ...] = field(default=(), kw_only=True)
    mask_labels: tuple[str, ...] = field(default=(), kw_only=True)
    label: str = field(default="", kw_only=True)
    baseline: "Source | None" = field(default=None, compare=False, kw_only=True)

    def __post_init__(self) -> None:
        if self.names and len(self.names) != len(self.paths) and not self.series:
            raise ImagingError(f"There are {len(self.names)} names for {len(self.paths)} paths.")


@dataclass(frozen=True)
class Presentation:
    """How a source becomes pictures.

    With `image_size` None, slices are 512 pixels long and ready-made pictures keep their bytes.
    `indices` names exact slices, from 0, counted towards the patient's head (axial), front
    (coronal) or right (sagittal). `by_mask` picks slices through the lesion; nothing else reads
    the mask for rendering. `align_to` shows the physical planes served for another source.
    Three windows are red, green and blue. With an `mri_window`, `window` is for CT alone.
    `align_visits` shows a source at the planes of its `baseline`. `send_as` and `slice_labels`
    are for whoever lays out a request, and change no pixel.
    """

    slices: int = 8
    plane: Literal["acquired", "axial", "coronal", "sagittal"] = "acquired"
    image_size: int | None = None
    window: str | tuple[str, ...] | None = None
    marks: bool = False
    captions: bool = False
    montage: bool = False
    indices: tuple[int, ...] | None = None
    by_mask: bool = False
    align_to: Source | None = None
    mri_window: str | None = None
    align_visits: bool = False
    send_as: SendAs = "pictures"
    slice_labels: bool = False

    def __post_init__(self) -> None:
        if self.slices < 1:
            raise ImagingError(f"slices is {self.slices}; it must be at least 1.")
        if self.plane not in ("acquired", *get_args(Plane)):
            raise ImagingError(
                f"plane is {self.plane!r}; use acquired, axial, coronal or sagittal."
            )
        if self.image_size is not None and not 1 <= self.image_size <= MAX_IMAGE_SIZE:
            raise ImagingError(f"image_size is {self.image_size}; use 1 to {MAX_IMAGE_SIZE}.")
        if isinstance(self.window, tuple) and len(self.window) != 3:
            raise ImagingError(
                f"window lists {len(self.window)}; give one, or three for red, green and blue."
            )
        for window in (*self.windows, self.mri_window):
            parse_window(window)
        for key in _UNFIT[self.send_as]:
            if getattr(self, key):
                raise ImagingError(
                    f"{key}=true cannot go with send_as={self.send_as}. Set {key}=false, or "
                    "send_as=pictures."
                )

    @property
    def kind(self) -> str:
        """Of the parts that are sent, as `Model.accepts` names it."""
        return "image" if self.send_as == "pictures" else self.send_as

    @property
    def windows(self) -> tuple[str | None, ...]:
        return self.window if isinstance(self.window, tuple) else (self.window,)

    @property
    def keeps_bytes(self) -> bool:
        """Whether ready-made pictures go out as they are."""
        return self.image_size is None and not (self.montage or self.captions)


class Encoding(NamedTuple):
    """Of DICOM text that states no character set; UTF-8 if unnamed. It may override one stated."""

    name: str | None = None
    overrides: bool = False


class Place(NamedTuple):
    """Where a picture lies in its scan. Counts are from 1, and a montage has no `number`.

    `number` of `depth` is the slice in the volume, however few are shown. `mm_per_pixel` is known
    only where the file states its pixels' size.
    """

    sequence: int
    name: str | None
    number: int | None
    depth: int
    plane: Plane | None = None
    mm_per_pixel: float | None = None


@dataclass(frozen=True)
class CachedFile:
    """A file in the cache, named by its content. `remake` gives its bytes should it be lost."""

    sha256: str
    path: Path
    media_type: str
    seal: Seal | None = field(default=None, compare=False, repr=False, kw_only=True)
    remake: Callable[[str], bytes] | None = field(
        default=None, compare=False, repr=False, kw_only=True
    )

    def read(self) -> bytes:
        """The verified bytes. A file untouched since this process checked it is not rehashed."""
        try:
            data, status = read_file(self.path)
            if seal_of(status) == self.seal or hashlib.sha256(data).hexdigest() == self.sha256:
                return data
            problem = "is damaged"
        except OSError as error:
            problem = f"cannot be read ({error.strerror})"
        if self.remake:
            return self.remake(self.sha256)
        raise ImagingError(
            f"{self.path}: the cached file {problem}. Run the command again to remake it."
        )

    def __getstate__(self) -> dict[str, object]:
        """Another process has no renderer to remake it with."""
        return self.__dict__ | {"remake": None}


@dataclass(frozen=True)
class Picture(CachedFile):
    """A PNG or JPEG file."""

    kind: ClassVar[str] = "image"

    width: int
    height: int
    place: Place | None = field(default=None, compare=False, repr=False, kw_only=True)

    def as_pictures(self) -> tuple["Picture", ...]:
        return (self,)


class Geometry(NamedTuple):
    """Which sequence an array holds, and where its voxels lie.

    `shape` is (slices, rows, columns). Each slice lies as its picture does, and they run in the
    pictures' order. `affine` takes (column, row, slice) to RAS millimetres; without a `plane`,
    only its scale means anything. `modality` is "CT" where the values are Hounsfield units.
    """

    sequence: int
    name: str | None
    modality: str
    plane: Plane | None
    shape: tuple[int, int, int]
    affine: tuple[tuple[float, ...], ...]

    @property
    def spacing(self) -> tuple[float, float, float]:
        """Millimetres between slices, rows and columns."""
        x, y, z = (math.hypot(*(row[axis] for row in self.affine)) for axis in range(3))
        return z, y, x


@dataclass(frozen=True)
class Voxels(CachedFile):
    """One sequence as an uncompressed NIfTI file, which holds nothing of the scan's header."""

    kind: ClassVar[str] = "volume"

    geometry: Geometry

    def as_pictures(self) -> tuple[Picture, ...]:
        """None: how to draw it is the model's choice."""
        return ()

    def array(self) -> "Pixels":
        """Indexed [slice, row, column], with a last axis of 3 if in colour."""
        from imaging.volume import array_of

        return array_of(self.read())


@dataclass(frozen=True)
class Description:
    """What rendering would give. `sizes` are (width, height); `depth` counts slices on offer.

    `sequences` counts the pictures of each sequence in turn. `dates` and `patients` are what the
    headers give. A description is cached, so a patient is there only by `patient_mark`.
    """

    pictures: int
    sizes: tuple[tuple[int, int], ...]
    depth: int
    warnings: tuple[str, ...]
    burned_in: bool
    sequences: tuple[int, ...] = ()
    dates: tuple[str, ...] = ()
    patients: tuple[str, ...] = ()


def patient_mark(patient_id: str) -> str:
    """The same for one id, whatever its case, separators and leading zeros."""
    plain = re.sub(r"[\W_]+", "", patient_id.casefold()).lstrip("0")
    return hashlib.sha256(plain.encode(errors="replace")).hexdigest()[:12]


def read_file(path: Path) -> tuple[bytes, os.stat_result]:
    """The bytes, and the status of the very file that they came from."""
    with io.FileIO(path) as file:
        return file.readall(), os.fstat(file.fileno())


def seal_of(status: os.stat_result) -> Seal:
    """What any write would change. The change time is left out, since a hard link moves it."""
    return (status.st_ino, status.st_size, status.st_mtime_ns)


def parse_window(window: str | None) -> tuple[float, float] | Literal["auto", "minmax"]:
    """A window setting as level and width, unless the voxels decide those."""
    name = (window or "auto").strip().lower().replace("-", "_").replace(" ", "_")
    if name in ("auto", "automatic"):
        return "auto"
    if name in ("minmax", "min_max"):
        return "minmax"
    if name in CT_WINDOWS:
        return CT_WINDOWS[name]
    try:
        level, width = (float(part) for part in (window or "").split("/"))
    except ValueError:
        level = width = math.nan
    if not (math.isfinite(level) and 0 < width < math.inf):
        raise ImagingError(
            f"window is {window!r}; use auto, minmax, level/width such as 40/400, "
            f"or one of {', '.join(CT_WINDOWS)}."
        )
    return level, width


def spread(count: int, total: int) -> list[int]:
    """The middles of `count` equal parts of `total` items, or every item if there are fewer."""
    count = min(count, total)
    return [(2 * i + 1) * total // (2 * count) for i in range(count)]


def places_of(names: Sequence[str | None], *, after: int = 0) -> list[Place]:
    """The places of single pictures. Neighbours of one name, or of none, are a sequence."""
    runs = [(name, len(list(run))) for name, run in groupby(names)]
    return [
        Place(sequence, name, number, depth)
        for sequence, (name, depth) in enumerate(runs, after + 1)
        for number in range(1, depth + 1)
    ]


def named_modality(*names: str) -> str | None:
    """NIfTI states none, so the first of `names` that holds one of its words decides.

    `T1_to_PET.nii` is an MRI, and `PET_to_T1.nii` is not.
    """
    own = [_TARGET.sub("", name) for name in names]
    return next(
        (k for n in own for k, words in _MODALITY_WORDS.items() if re.search(words, n)), None
    )


def check_indices(indices: tuple[int, ...], depth: int, path: Path) -> None:
    for index in indices:
        if not 0 <= index < depth:
            raise ImagingError(f"{path}: there is no slice {index}; use 0 to {depth - 1}.")
