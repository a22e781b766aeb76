"""DICOM files to a row for each study. Only one study's volumes are held at a time."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from pathlib import Path

from carepath._util.progress import progress
from carepath._util.wording import count
from carepath.handover.headers import Header
from carepath.handover.names import Names
from carepath.handover.owners import Group
from carepath.handover.rows import Doubt, Event, Found, Unplaced, cell_of
from carepath.handover.series import Series, names_of, propose
from carepath.handover.walk import Files
from imaging import ImagingError, Volume
from imaging.discover import volumes_at
from imaging.errors import OutOfMemory
from imaging.records import Encoding

DAYS_APART = 7  # a series may be reconstructed some days after its study

_LABELS = {"MR": "MRI", "CT": "CT", "PT": "PET", "NM": "Nuclear medicine", "US": "Ultrasound"}
_LABELS |= {"CR": "Radiograph", "DX": "Radiograph", "MG": "Mammogram", "ES": "Endoscopy"}
_SECONDARY_CAPTURE = re.compile(r"1\.2\.840\.10008\.5\.1\.4\.1\.1\.7(\.\d)?")
_CAPTURED = re.compile(
    r"screen|capture|report|snapshot|dose[-_ ]?(info|record|summary)|patient protocol|"
    r"key[-_ ]?image|annotat|measurement|截图|报告|剂量"
)
_OUTLINE = re.compile(r"(?<![a-z])(masks?|seg|segmentation|labels?|roi|[gcp]tv|contours?)(?![a-z])")
MASK = Doubt(
    "a mask or segmentation",
    "It would show where the lesion is. For the control arms, name it in a column `mask` of its "
    "scan's row.",
)
_CAPTURE = Doubt(
    "a screenshot, or an image with text",
    "It may state the answer or a name. Look at it with `carepath scan PATH --sheet` before you "
    "give it a row in events.csv.",
)
_NO_SCAN = Doubt(
    "DICOM that is no scan",
    "A report, a plan or a dose may state the answer. To import a report, export it as PDF.",
)


def place_studies(
    files: Files,
    owners: Mapping[Group, str | Doubt],
    names: Names,
    found: Found,
    encoding: str | None,
) -> None:
    studies: defaultdict[tuple[str, date, str], list[Path]] = defaultdict(list)
    keys: dict[Group, tuple[str, date, str] | Doubt] = {}
    for file, header in files.dicom.items():
        if (group := (file.parent, header)) not in keys:
            keys[group] = _study_of(*group, owners[group], names)
        if isinstance(key := keys[group], Doubt):
            found.unplaced += key.about([file])
        else:
            studies[key].append(file)
    folders = [(own[0].parent, day) for (_, day, _), own in studies.items()]
    if misnamed := sum(names.contradict(names.of_folder(each), {day}) for each, day in folders):
        found.notes.append(
            f"For {count(misnamed, 'study folder')}, the name has another date than the headers, "
            "whose date was taken. If those were shifted, the documents' dates must be too."
        )
    # What a folder holds, at any depth, that would be read with it.
    held = Counter(file.parent for file in (*files.dicom, *files.volumes, *files.strays))
    for folder, number in list(held.items()):
        held.update(dict.fromkeys(folder.parents, number))
    with progress("studies", len(studies)) as advance:
        for (patient, day, _), own in studies.items():
            _Study(own, files.dicom, held, names.root, Encoding(encoding)).place(
                patient, day, found
            )
            advance()


def _study_of(
    folder: Path, header: Header, owner: str | Doubt, names: Names
) -> tuple[str, date, str] | Doubt:
    if isinstance(owner, Doubt):
        return owner
    if not header.dates:
        try:
            return owner, names.day(names.of_folder(folder), owner), header.study
        except Doubt as doubt:
            fix = doubt.fix.replace("its name", "its folder's name")
            return Doubt(doubt.reason, f"The header has no date, or a dummy. {fix}")
    if (max(header.dates) - min(header.dates)).days > DAYS_APART:
        return Doubt(
            "two dates",
            f"The header has {min(header.dates)} and {max(header.dates)}, as when only one was "
            "shifted. Add a row for the study to events.csv, with the date that fits the record.",
        )
    return owner, header.dates[0], header.study


class _Study:
    def __init__(
        self,
        files: list[Path],
        headers: Mapping[Path, Header],
        held: Mapping[Path, int],
        root: Path,
        encoding: Encoding,
    ) -> None:
        self._files, self._headers, self._held = files, headers, held
        self._root, self._encoding = root, encoding

    def place(self, patient: str, day: date, found: Found) -> None:
        folder = self._folder_of(self._files)
        left: dict[Path, Doubt] = {}
        chosen: list[Series] = []
        try:
            volumes = volumes_at([folder] if folder else self._files, self._encoding)
            usable = []
            for series in map(self._series, volumes):
                if doubt := self._objection(series):
                    left |= dict.fromkeys(series.volume.files, doubt)
                else:
                    usable.append(series)
            chosen = propose(usable) if usable else []
            for series in (each for each in usable if each not in chosen):
                left |= dict.fromkeys(series.volume.files, _not_proposed(series, folder))
            if chosen:
                found.events.append(self._event(patient, day, chosen, volumes, folder))
            rest = Doubt("a second copy, or damaged", "`carepath scan` on its folder tells which.")
        except OutOfMemory:
            raise
        except ImagingError as error:
            chosen, rest = [], Doubt("cannot be read", str(error).replace(f"{self._root}/", ""))
        except Doubt as doubt:
            chosen, rest = [], doubt
        shown = {file for series in chosen for file in series.volume.files}
        for file in (file for file in self._files if file not in shown):
            why = _of_class(self._headers[file]) or left.get(file, rest)
            found.unplaced.append(Unplaced(file, why.reason, why.fix))

    def _folder_of(self, files: Sequence[Path]) -> Path | None:
        """The folder that holds these scans and no others."""
        folder = Path(os.path.commonpath({file.parent for file in files}))
        return folder if self._held[folder] == len(files) else None

    def _series(self, volume: Volume) -> Series:
        if not all(file in self._headers for file in volume.files):
            raise ImagingError(f"{volume.files[0]}: its folder has scans that are not its own.")
        header = self._headers[volume.files[0]]
        modality = "PET" if volume.pet else header.modality
        derived = "DERIVED" in header.image_type
        return Series(volume, volume.description.casefold(), modality, header.contrast, derived)

    def _objection(self, series: Series) -> Doubt | None:
        volume = series.volume
        headers = {self._headers[file] for file in volume.files}
        if doubt := next(filter(None, map(_of_class, headers)), None):
            return doubt
        if volume.structures or _OUTLINE.search(series.name):
            return MASK
        rendered = volume.colour and volume.modality in ("MR", "CT", "PT", "NM")
        if volume.burned_in or rendered or volume.modality == "US" or _CAPTURED.search(series.name):
            return _CAPTURE
        if volume.fault:
            return Doubt("cannot be read", volume.fault.replace(f"{self._root}/", ""))
        if any("PROJECTION IMAGE" in header.image_type for header in headers):
            return _not_proposed(series, None)
        return Doubt("a localizer", "") if series.is_localizer else None

    def _event(
        self,
        patient: str,
        day: date,
        chosen: list[Series],
        volumes: list[Volume],
        folder: Path | None,
    ) -> Event:
        if folder:
            paths, series = [folder], "+".join(each.volume.name for each in chosen)
        else:
            paths, series = self._apart([each.volume for each in chosen], volumes)
        headers = {self._headers[file] for each in chosen for file in each.volume.files}
        last = max(when for header in headers for when in (day, *header.dates))
        labels = {_LABELS.get(header.modality, "") for header in headers} - {""}
        return Event(
            patient=patient,
            at=str(day),
            available_at=str(last) if last > day else "",
            kind="imaging",
            label="/".join(sorted(labels, reverse=True)),
            path=tuple(cell_of(path, self._root) for path in paths),
            series=series,
            # As many names as paths are read path by path, which suits no `series` of them all.
            sequences="" if series and len(paths) == len(chosen) else names_of(chosen),
        )

    def _apart(self, chosen: list[Volume], volumes: list[Volume]) -> tuple[list[Path], str]:
        """The paths and `series` of a study that shares its folder with others."""
        files = dict.fromkeys(file for volume in chosen for file in volume.files)
        uses = Counter(file for volume in volumes for file in volume.files)
        folders = [self._folder_of(volume.files) for volume in chosen]
        if all(folders) and all(uses[file] == 1 for file in files):
            return list(filter(None, folders)), ""
        # One file may hold several volumes, whose names depend on what is listed with them.
        listed = volumes_at(list(files), self._encoding)
        picked = [twin.name for volume in chosen for twin in _twins(volume, volumes, listed)]
        plain = len(listed) == 1 or len(listed) == len(files) == len(chosen)
        return list(files), "" if plain else "+".join(picked)


def _twins(volume: Volume, volumes: list[Volume], listed: list[Volume]) -> Iterator[Volume]:
    """The same volume in another reading of its files."""
    rank = [each for each in volumes if each.files == volume.files].index(volume)
    yield from [each for each in listed if each.files == volume.files][rank : rank + 1]


def _of_class(header: Header) -> Doubt | None:
    """What the start of a header already rules out."""
    from pydicom.uid import UID

    if header.modality in ("SEG", "RTSTRUCT"):
        return MASK
    name = UID(header.sop_class).name
    if header.modality in ("SR", "PR", "KO", "DOC", "REG", "RTPLAN", "RTDOSE", "RTRECORD") or (
        "Storage" in name and "Image" not in name
    ):
        return _NO_SCAN
    captured = _SECONDARY_CAPTURE.fullmatch(header.sop_class) or "SCREEN SAVE" in header.image_type
    return _CAPTURE if captured else None


def _not_proposed(series: Series, folder: Path | None) -> Doubt:
    volume = series.volume
    what = ", ".join(
        filter(None, [volume.description, volume.plane, count(volume.shape[2], "slice")])
    )
    how = f"put {volume.name} in its study's `series`, and make `sequences` match"
    how = how if folder else "give it a row in events.csv"
    return Doubt("a series that is not proposed", f"To show this one ({what}), {how}.")
