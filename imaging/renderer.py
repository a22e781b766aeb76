"""Sources in, cached pictures out."""

from __future__ import annotations

import hashlib
import io
import os
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from imaging.cache import NIFTI, Cache, Kept, key_of
from imaging.errors import ImagingError, reading
from imaging.hashes import Content, FileHashes, ReadyFile, bytes_of
from imaging.metadata import without_metadata
from imaging.packed import open_file
from imaging.ready import ready_made
from imaging.records import (
    Description,
    Encoding,
    Geometry,
    Picture,
    Place,
    Presentation,
    Source,
    Voxels,
    check_indices,
    named_modality,
    places_of,
)

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from PIL.Image import Image

    from imaging.discover import Headers
    from imaging.plan import Plan
    from imaging.volume import Pixels, Volume

# Part of every cache key. Raise it with any change to the pixels that a setting gives.
_RENDERING = 5
_NOT_IN_KEY = "align_to", "align_visits", "send_as", "slice_labels"
_MOST_AT_ONCE = 8  # each drawing may hold a whole volume


class _Made(NamedTuple):
    """A file for the cache. `facts` go into its record, so they are plain JSON."""

    data: bytes
    media_type: str
    facts: Sequence[Any]


class _Row(NamedTuple):
    sha256: str
    media_type: str
    facts: Sequence[Any]
    kept: Kept


_Maker = Callable[[], Iterable[_Made]]


class Renderer:
    """Makes each picture once, for any number of threads and processes that share `cache`.

    With `private`, all that it writes can be read by its owner alone, and a ready-made picture
    loses its metadata. `encoding` is that of DICOM text that states no character set.
    """

    def __init__(self, cache: Path, *, private: bool = False, encoding: str | None = None) -> None:
        self._encoding = Encoding(encoding)
        self._cache = Cache(Path(cache), private=private)
        self._private = private
        self._hashes = FileHashes(self._cache, private=private)
        self._locks = [threading.Lock() for _ in range(64)]
        self._drawing = threading.Semaphore(min(os.cpu_count() or 1, _MOST_AT_ONCE))
        self._headers = lru_cache(maxsize=16)(_read_headers)

    def fingerprint(self, source: Source, *, read: bool = True) -> str:
        """A hash of the source's images, masks and names that survives moving them.

        Without `read` it is empty if a scan would have to be read for it.
        """
        images = [self._hashes.current(path, read=read).sha256 for path in source.paths]
        masks = [self._hashes.current(path, read=read).sha256 for path in source.mask]
        if not all(images + masks):
            return ""
        chosen = ascii([source.names, source.mask_labels]) * bool(source.names + source.mask_labels)
        return hashlib.sha256(f"{images}{source.series!a}{masks}{chosen}".encode()).hexdigest()

    def render(self, source: Source, presentation: Presentation) -> tuple[Picture, ...]:
        """The pictures to send. Files that changed since they were first read are an error."""
        if ready := self.copy_ready(source, presentation):
            return ready
        key = self._key("pictures", source, presentation)
        with self._locks[hash(key) % len(self._locks)]:
            return self._pictures(key, partial(self._draw, source, presentation))

    def copy_ready(self, source: Source, presentation: Presentation) -> tuple[Picture, ...]:
        """What `render` gives where that takes no drawing, else nothing."""
        ready = _ready(source, self._contents(source), presentation)
        return tuple(self._copy(*each) for each in _chosen(ready, presentation)) if ready else ()

    def describe(self, source: Source, presentation: Presentation) -> Description:
        """What `render` would give, from headers alone."""
        contents = self._contents(source)
        passed = [text for content in contents for text in content.warnings]
        if ready := _ready(source, contents, presentation):
            chosen = _chosen(ready, presentation)
            sizes = tuple((file.header.width, file.header.height) for file, _ in chosen)
            counts = tuple(Counter(place.sequence for _, place in chosen).values())
            return Description(len(sizes), sizes, len(ready), tuple(passed), False, counts)
        # Warnings name files, so here the paths are part of the key.
        content = self._key("dated description", source, presentation, read=False)
        key = key_of(content, list(map(str, source.paths)), passed)
        if record := self._cache.load(key):
            return Description(*map(_frozen, record))
        description = self._plan(source, presentation).describe()
        self._cache.save(key, list(vars(description).values()))
        return description

    def patients(self, source: Source) -> list[str]:
        """The patient ids in its headers, which are read again since no cache holds them."""
        return sorted({volume.patient for volume, _ in self._volumes(source) if volume.patient})

    def masks(self, source: Source, presentation: Presentation) -> tuple[NDArray[np.bool_], ...]:
        """The lesion on each of `render`'s pictures, pixel for pixel."""
        from imaging.masks import draw_masks

        plan, masks = self._plan(source, presentation), self._masks(source)
        with reading(source.mask[0]):
            return draw_masks(plan, masks)

    def derived(
        self, key: object, pictures: Sequence[Picture], redraw: Callable[[], Iterable[Image]]
    ) -> tuple[Picture, ...]:
        """Pictures that stand in for others, one for one and in their places. They are cached.

        `key` is plain JSON that holds all else that `redraw` depends on.
        """

        def make() -> Iterator[_Made]:
            return (_png(image, each.place) for image, each in zip(redraw(), pictures, strict=True))

        inputs = [(picture.sha256, picture.place) for picture in pictures]
        return self._pictures(key_of("derived", _RENDERING, key, inputs), make)

    def keep(self, image: Image) -> Picture:
        """Store one picture, as a PNG without metadata."""
        return _picture(self._put(_png(image, None)), None)

    def voxels(self, source: Source, presentation: Presentation) -> tuple[Voxels, ...]:
        """Each sequence whole, on the grid of the planes that `render` shows.

        Of the presentation, only the plane and the alignment count.
        """
        whole = _whole(source, presentation)
        key = self._key("voxels", source, whole)
        make = partial(self._draw_voxels, source, whole)
        with self._locks[hash(key) % len(self._locks)]:
            return tuple(_voxels(row, partial(self._remake, make)) for row in self._rows(key, make))

    def voxel_masks(
        self, source: Source, presentation: Presentation
    ) -> tuple[NDArray[np.bool_], ...]:
        """The lesion in each of the arrays of `voxels`."""
        from imaging.voxels import voxel_masks

        plan, masks = self._plan(source, _whole(source, presentation)), self._masks(source)
        with reading(source.mask[0]):
            return tuple(voxel_masks(plan, masks))

    def derived_voxels(self, key: object, voxels: Voxels, redraw: Callable[[], Pixels]) -> Voxels:
        """As `derived`: another array of the same shape, in the same place."""

        def make() -> list[_Made]:
            return [_nifti(redraw(), voxels.geometry)]

        (row,) = self._rows(key_of("derived", key, voxels.sha256, voxels.geometry), make)
        return _voxels(row, partial(self._remake, make))

    def _contents(self, source: Source) -> list[Content]:
        if not source.paths:
            raise ImagingError("The entry names no image. Give it a path.")
        return [self._hashes.unchanged(path, read=False) for path in source.paths]

    def _copy(self, file: ReadyFile, place: Place) -> Picture:
        sha256, (media_type, width, height, *_) = file.sent, file.header
        kept = self._cache.known(sha256) or self._cache.put(bytes_of(file), sha256, media_type)
        row = _Row(sha256, media_type, (width, height, place), kept)
        return _picture(row, lambda _: bytes_of(file))

    def _key(
        self, purpose: str, source: Source, presentation: Presentation, *, read: bool = True
    ) -> str:
        def content(of: Source) -> object:
            masks = of.mask if presentation.by_mask else ()
            found = (self._hashes.unchanged(path, read=read) for path in (*of.paths, *masks))
            hashes = [each.sha256 if read else each.version for each in found]
            kinds = [named_modality(path.name, of.label) for path in of.paths]
            return [hashes, len(masks), of.series, of.names, masks and of.mask_labels, kinds]

        guide = _guide(source, presentation)
        settings = vars(presentation) | dict.fromkeys(_NOT_IN_KEY) | {"encoding": self._encoding}
        return key_of(purpose, _RENDERING, content(source), guide and content(guide), settings)

    def _pictures(self, key: str, make: _Maker) -> tuple[Picture, ...]:
        return tuple(_picture(row, partial(self._remake, make)) for row in self._rows(key, make))

    def _rows(self, key: str, make: _Maker) -> list[_Row]:
        """The files that `make` gives, from the cache if they are all still there."""
        if (record := self._cache.load(key)) is not None:
            found = [(row, self._cache.find(*row[:2])) for row in record]
            if all(kept for _, kept in found):
                return [_Row(row[0], row[1], row[2], kept) for row, kept in found if kept]
        rows = list(map(self._put, make()))
        self._cache.save(key, [row[:3] for row in rows])
        return rows

    def _put(self, made: _Made) -> _Row:
        sha256 = hashlib.sha256(made.data).hexdigest()
        kept = self._cache.put(made.data, sha256, made.media_type)
        return _Row(sha256, made.media_type, made.facts, kept)

    def _remake(self, make: _Maker, sha256: str) -> bytes:
        """Put a lost file back, and with it those that were made together."""
        found = [made.data for made in make() if self._put(made).sha256 == sha256]
        if not found:
            raise ImagingError(f"The lost picture {sha256} came out differently. Run again.")
        return found[0]

    def _draw(self, source: Source, presentation: Presentation) -> list[_Made]:
        from imaging.draw import draw_pictures

        with self._drawing:
            plan = self._plan(source, presentation)
            places = [sheet.place for sheet in plan.sheets]
            with reading(source.paths[0]):
                made = [
                    _as_it_is(drawn, place, self._private)
                    if isinstance(drawn, Path)
                    else _png(drawn, place)
                    for drawn, place in zip(draw_pictures(plan), places, strict=True)
                ]
        self._key("pictures", source, presentation)  # nothing changed while it was read
        return made

    def _draw_voxels(self, source: Source, presentation: Presentation) -> list[_Made]:
        from imaging.voxels import draw_voxels

        with self._drawing:
            plan = self._plan(source, presentation)
            with reading(source.paths[0]):
                made = [_nifti(*drawn) for drawn in draw_voxels(plan)]
        self._key("voxels", source, presentation)  # nothing changed while it was read
        return made

    def _plan(self, source: Source, presentation: Presentation) -> Plan:
        from imaging.plan import make_plan

        volumes = self._volumes(source)
        guide = _guide(source, presentation)
        guides = [volume for volume, _ in self._volumes(guide)] if guide else ()
        masked = guide if guide and guide.mask else source
        masks = self._masks(masked) if presentation.by_mask else ()
        names = {volume: name for volume, name in volumes if name}
        with reading(source.paths[0]):
            shown = [volume for volume, _ in volumes]
            return make_plan(shown, presentation, names=names, guides=guides, masks=masks)

    def _masks(self, source: Source) -> list[Volume]:
        from imaging.discover import mask_files
        from imaging.masks import choose_masks

        if not source.mask:
            raise ImagingError(f"{source.paths[0]}: this image has no mask. Name one with `mask`.")
        volumes, structure_sets = mask_files(self._current_headers(source.mask))
        scans = [volume for volume, _ in self._volumes(source)]
        with reading(source.mask[0]):
            return choose_masks(volumes, structure_sets, source.mask_labels, scans, self._encoding)

    def _volumes(self, source: Source) -> list[tuple[Volume, str | None]]:
        """Each volume with its name. Named paths are read apart, even if they are loose files."""
        from imaging.discover import choose_volumes

        named: list[tuple[tuple[Path, ...], str | None]] = [(source.paths, None)]
        if by_path := len(source.names) == len(source.paths):
            named = [((path,), name) for path, name in zip(source.paths, source.names, strict=True)]
        found = [
            (volume, name, paths)
            for paths, name in named
            for volume in choose_volumes(
                self._current_headers(paths), source.series, several=len(named) > 1
            )
        ]
        if source.names and not by_path:
            if len(source.names) != len(found):
                raise ImagingError(
                    f"{source.paths[0]}: `sequences` has {len(source.names)} names, and `series` "
                    f"picks {len(found)}. Give a name for each."
                )
            found = [(v, name, p) for (v, _, p), name in zip(found, source.names, strict=True)]
        return [(_as_named(v, name, paths, source.label), name) for v, name, paths in found]

    def _current_headers(self, paths: tuple[Path, ...]) -> Headers:
        versions = tuple(self._hashes.unchanged(path, read=False).version for path in paths)
        return self._headers(paths, versions, self._encoding)


def _read_headers(
    paths: tuple[Path, ...], versions: tuple[str, ...], encoding: Encoding
) -> Headers:
    """Kept by path, not by series: entries that pick from one export share its reading."""
    from imaging.discover import read_headers

    return read_headers(paths, encoding)


def _as_named(volume: Volume, name: str | None, paths: tuple[Path, ...], label: str) -> Volume:
    """Only names that the entry itself gives count, since only they are in a picture's key."""
    if volume.modality or volume.format == "picture":
        return volume
    own = (path.name for path in paths if path in (*volume.files, *volume.files[0].parents))
    kind = named_modality(name or "", *own, label)
    return replace(volume, pet=kind in ("pet", "suv"), suv=1.0 if kind == "suv" else None)


def _ready(
    source: Source, contents: list[Content], presentation: Presentation
) -> list[tuple[ReadyFile, Place]]:
    """The source's files if every one can go out as it is, else nothing."""
    if not presentation.keeps_bytes or source.series is not None:
        return []
    if not all(content.ready for content in contents):
        return []
    names = source.names or [None] * len(contents)
    each = [name for name, content in zip(names, contents, strict=True) for _ in content.ready]
    files = (file for content in contents for file in content.ready)
    return list(zip(files, places_of(each), strict=True))


def _chosen(
    ready: list[tuple[ReadyFile, Place]], presentation: Presentation
) -> list[tuple[ReadyFile, Place]]:
    if presentation.indices is None:
        return ready
    check_indices(presentation.indices, len(ready), ready[0][0].path)
    return [ready[index] for index in presentation.indices]


def _guide(source: Source, presentation: Presentation) -> Source | None:
    return presentation.align_to or (source.baseline if presentation.align_visits else None)


def _whole(source: Source, presentation: Presentation) -> Presentation:
    return Presentation(
        slices=1, plane=presentation.plane, align_to=_guide(source, presentation), send_as="volume"
    )


def _png(image: Image, place: Place | None) -> _Made:
    plain = image.convert("L" if image.mode in ("L", "1") else "RGB")
    plain.info = {}
    buffer = io.BytesIO()
    plain.save(buffer, "PNG", compress_level=2)
    return _Made(buffer.getvalue(), "image/png", (*image.size, place))


def _as_it_is(path: Path, place: Place, private: bool) -> _Made:
    from imaging.pictures import as_viewed

    with open_file(path) as stream:
        data = stream.read()
    header = ready_made(data, path)
    if header and header.misread:
        header = ready_made(data := as_viewed(data, exact=private), path)
    if header is None:
        raise ImagingError(f"{path}: the picture changed while it was read. Try again.")
    data = without_metadata(data, path) if private else data
    return _Made(data, header.media_type, (header.width, header.height, place))


def _nifti(data: Pixels, geometry: Geometry) -> _Made:
    import numpy as np

    from imaging.volume import nifti_of

    if data.shape[:3] != geometry.shape:
        raise ImagingError(f"An array of {data.shape} cannot stand for one of {geometry.shape}.")
    image = nifti_of(data, np.array(geometry.affine), oriented=geometry.plane is not None)
    return _Made(image.to_bytes(), NIFTI, geometry)


def _picture(row: _Row, remake: Callable[[str], bytes] | None) -> Picture:
    (path, seal), (width, height, place) = row.kept, row.facts
    place = place and Place(*place)
    return Picture(
        row.sha256, path, row.media_type, width, height, place=place, seal=seal, remake=remake
    )


def _voxels(row: _Row, remake: Callable[[str], bytes]) -> Voxels:
    (path, seal), geometry = row.kept, Geometry(*map(_frozen, row.facts))
    return Voxels(row.sha256, path, row.media_type, geometry, seal=seal, remake=remake)


def _frozen(value: Any) -> Any:
    """JSON's lists as the tuples that they were."""
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
