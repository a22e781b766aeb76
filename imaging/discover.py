"""From paths to volumes: finding them all, and picking the ones that a source means."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from imaging.errors import ImagingError, check_text, noted, reading
from imaging.files import files_in, files_under
from imaging.kinds import Kind, head_of, kind_of, misnamed, no_images, survey
from imaging.pictures import Page, read_pages, split_pages, stack_pages
from imaging.records import Encoding
from imaging.volume import Volume

_LISTED = 40


@dataclass
class _Found:
    scans: list[Volume] = field(default_factory=list)
    pages: list[Page] = field(default_factory=list)
    structure_sets: list[Path] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    warnings: list[tuple[Path, str]] = field(default_factory=list)


Headers = list[tuple[Path, list[Path], _Found]]


def find_volumes(path: str | Path, *, encoding: str | None = None) -> list[Volume]:
    """Every volume in a file or folder, from headers alone.

    A damaged file is an error, unless it lies among several volumes: they are then all listed,
    with a warning that names it. 8-bit pictures beside scans are taken for a viewer's icons and
    previews, and left out. DICOM text is read in `encoding`, if one is given. Otherwise it is in
    the character set that its file states, or UTF-8; anything else is an error.
    """
    path = Path(path).expanduser()
    found = _search(files_under(path), Encoding(encoding, overrides=bool(encoding)))
    for volume in found.scans:
        check_text(volume.files[0], f"{volume.patient} {volume.description}".strip())
    pages = [page for page in found.pages if page.deep or not found.scans]
    return _settle(found.scans + stack_pages(pages), found, path)


def volumes_at(paths: Sequence[Path], encoding: Encoding) -> list[Volume]:
    """The scans of a folder, or of files listed one by one, under the names that `series` takes."""
    found = _search([file for path in paths for file in files_under(path)], encoding)
    return _settle(found.scans, found, paths[0])


def read_headers(paths: Sequence[Path], encoding: Encoding) -> Headers:
    return [(path, files, _search(files, encoding)) for path, files in _group_loose_files(paths)]


def choose_volumes(groups: Headers, series: str | None, *, several: bool) -> list[Volume]:
    """The volumes to show. Where a source has `several` paths, `series` skips those with one."""
    chosen: list[Volume] = []
    for path, files, found in groups:
        if not found.scans and series is None:
            chosen += _pictures(found, path, masks=False)
            continue
        volumes = _settle(found.scans or stack_pages(found.pages), found, path)
        is_pair = volumes[0].format not in ("dicom", "picture")
        listed_one_by_one = len(files) > 1 and files[0] == path and not is_pair
        no_choice = len(volumes) == 1 and (series is None or several or len(groups) > 1)
        if no_choice or (series is None and listed_one_by_one):
            chosen += volumes
        else:
            chosen += _pick(volumes, series, path)
    return _sound(chosen)


def mask_files(groups: Headers) -> tuple[list[Volume], list[Path]]:
    """Every volume that the paths hold, but not a scan exported with its SEG or RTSTRUCT."""
    volumes: list[Volume] = []
    structure_sets: list[Path] = []
    for path, files, found in groups:
        only_scans = all(each.format == "dicom" and not each.structures for each in found.scans)
        if found.structure_sets and only_scans and not found.faults:
            structure_sets += found.structure_sets
        elif found.scans:
            settled = _settle(found.scans, found, path)
            segments = [each for each in settled if each.format == "dicom" and each.structures]
            volumes += segments or settled
            structure_sets += found.structure_sets if files[0] == path else []  # listed one by one
        else:
            volumes += _pictures(found, path, masks=True)
    return _sound(volumes), structure_sets


def _pictures(found: _Found, path: Path, *, masks: bool) -> list[Volume]:
    if found.faults:
        raise ImagingError(found.faults[0])
    return _settle(split_pages(found.pages, masks=masks), found, path)


def _sound(volumes: list[Volume]) -> list[Volume]:
    for volume in volumes:
        if volume.fault:
            raise ImagingError(volume.fault)
    return volumes


def _group_loose_files(paths: Sequence[Path]) -> list[tuple[Path, list[Path]]]:
    """Neighbouring DICOM files or pictures in a list are read together, as a folder's would be."""
    groups: list[tuple[Path, list[Path]]] = []
    previous = None
    for path in paths:
        files = files_under(path)
        kind = kind_of(head_of(path), path) if files == [path] else None
        if kind == previous and kind in ("dicom", "dicom.gz", "picture"):
            groups[-1][1].append(path)
        else:
            groups.append((path, files))
        previous = kind
    return groups


def _search(files: Sequence[Path], encoding: Encoding) -> _Found:
    found = _Found()
    dicom_files = []
    picture_faults: list[str] = []
    for file, kind in _unzipped(files, found):
        with noted(picture_faults if kind == "picture" else found.faults), reading(file):
            if kind in ("dicom", "dicom.gz"):
                dicom_files.append(file)
            elif kind == "picture":
                found.pages += read_pages(file)
            elif kind == "zip":
                raise ImagingError(f"{file}: a zip file within another. Unpack the outer one.")
            elif kind == "other" and (fault := misnamed(file)):
                raise fault
            else:
                found.scans += _read_block(file, kind)
    if dicom_files:
        from imaging.dicom import read_dicom

        volumes, found.structure_sets, faults = read_dicom(dicom_files, encoding=encoding)
        found.scans[:0] = volumes
        found.faults += faults
    if not found.scans:
        found.faults += picture_faults
    return found


def _unzipped(files: Sequence[Path], found: _Found) -> Iterator[tuple[Path, Kind]]:
    outer = survey(files)
    found.warnings += outer.warnings
    for file in files:  # a list may name one picture twice
        if (kind := outer.kinds.get(file)) == "zip":
            inner = survey(files_in(file))
            found.warnings += inner.warnings
            yield from inner.kinds.items()
        elif kind:
            yield file, kind


def _read_block(file: Path, kind: Kind) -> list[Volume]:
    """Each reader's library is imported only for a file of its format."""
    if kind in ("nifti", "analyze"):
        from imaging.formats.nifti import read_nifti

        return read_nifti(file)
    if kind == "nrrd":
        from imaging.formats.nrrd import read_nrrd

        return read_nrrd(file)
    if kind == "metaimage":
        from imaging.formats.metaimage import read_metaimage

        return read_metaimage(file)
    return []


def _settle(volumes: list[Volume], found: _Found, path: Path) -> list[Volume]:
    """Raise if nothing can be trusted; otherwise give each volume a name of its own."""
    faults = found.faults
    if found.structure_sets and not (volumes or faults):
        raise ImagingError(
            f"{found.structure_sets[0]}: an RTSTRUCT holds contours and no image. Give it as "
            "`mask`, with the scan that it was drawn on as `path`."
        )
    if all(volume.fault for volume in volumes) or (faults and len(volumes) == 1):
        faults = [volume.fault for volume in volumes if volume.fault] + faults
        raise ImagingError(faults[0]) if faults else no_images(path)
    skipped = [f"A file was skipped. {fault}" for fault in faults[:3]]
    if len(faults) > len(skipped):
        skipped.append(f"{len(faults) - len(skipped)} more damaged files were skipped.")
    folders = {volume.files[0].parent for volume in volumes}
    totals = Counter(volume.name for volume in volumes)
    seen: Counter[str] = Counter()
    named = []
    for volume in volumes:
        seen[volume.name] += 1
        # Not 3-1 or 3.10, which a spreadsheet would turn into a date or into 3.1.
        name = f"{volume.name}_{seen[volume.name]}" if totals[volume.name] > 1 else volume.name
        aliases = (volume.name, *volume.aliases)
        own = volume.files[0].parent
        passed = [text for place, text in found.warnings if place == own or place not in folders]
        warnings = volume.warnings + passed + skipped
        named.append(replace(volume, name=name, aliases=aliases, warnings=warnings))
    return named


def _pick(volumes: list[Volume], series: str | None, path: Path) -> list[Volume]:
    """`3+5` picks two volumes, unless it is itself the name of one, as `T1+C` may be."""
    if series is None:
        problem = f"holds {len(volumes)} volumes"
    else:
        exact = partial(_matching, volumes, loosely=False)
        if not (series.isdigit() or exact(series) or all(map(exact, series.split("+")))):
            for volume in volumes:
                check_text(volume.files[0], volume.description)
        matches = _matching(volumes, series)
        if len(matches) == 1:
            return matches
        parts = [_matching(volumes, part) for part in series.split("+")]
        if not matches and all(len(part) == 1 for part in parts):
            return [part[0] for part in parts]
        problem = f"series {series!r} matches {len(matches) or 'none'} of its volumes"
    mixed = len({volume.patient for volume in volumes}) > 1
    lines = [f"  {volume.name}: {_summary(volume, mixed=mixed)}" for volume in volumes[:_LISTED]]
    if len(volumes) > _LISTED:
        lines.append(f"  and {len(volumes) - _LISTED} more")
    raise ImagingError("\n".join([f"{path}: {problem}. Set `series` to one of these:", *lines]))


def _matching(volumes: list[Volume], series: str, *, loosely: bool = True) -> list[Volume]:
    """By name; else by number, UID, file name or description; else by part of a description."""
    wanted = series.strip().casefold()
    if wanted.isascii() and wanted.isdigit():
        number, part = wanted.lstrip("0") or "0", None
    else:
        number, part = wanted, wanted if loosely else None
    return (
        [volume for volume in volumes if volume.name.casefold() == wanted]
        or [v for v in volumes if {wanted, number} & {alias.casefold() for alias in v.aliases}]
        or [v for v in volumes if part and part in f"{v.name} {v.description}".casefold()]
    )


def _summary(volume: Volume, *, mixed: bool) -> str:
    size = " x ".join(map(str, volume.shape))
    patient = mixed and volume.patient and f"patient {volume.patient}"
    facts = [patient, volume.date, volume.modality, volume.description, volume.plane, size]
    return ", ".join(fact for fact in facts if fact)
