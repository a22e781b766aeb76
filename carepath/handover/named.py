"""Files that say nothing of their patient or date: documents, and volumes such as NIfTI."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np

from carepath._util.files.documents import read_document
from carepath._util.progress import progress
from carepath._util.wording import some
from carepath.errors import InputError
from carepath.handover.bids import Acquired
from carepath.handover.names import Name, Names
from carepath.handover.roster import folded, key_of
from carepath.handover.rows import Doubt, Event, Found, Unplaced, cell_of
from carepath.handover.series import Series, names_of, propose
from carepath.handover.signing import known_on
from carepath.handover.studies import MASK
from imaging import ImagingError, Volume
from imaging.discover import volumes_at
from imaging.errors import OutOfMemory
from imaging.records import Encoding, named_modality

MOST_LABELS = 32  # a volume with no more values than this is an outline, whatever it is called


def _words(english: str, chinese: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])({english})(?![a-z])|{chinese}")


# A model sees the kind and the label, so they come from this list and never from a file's name.
_KINDS = (
    (_words(r"path|(histo)?pathology|histology|biopsy|cytology", "病理|活检"), "pathology", ""),
    (_words("labs?|laboratory|bloods?", "检验|化验|血常规"), "lab", ""),
    (_words("mri?|ct|pet|petct|radiology|imaging", "影像|磁共振|放射科"), "note", "Imaging report"),
    (_words("referral", "转诊"), "note", "Referral"),
    (_words("discharge", "出院"), "note", "Discharge summary"),
)
_NO_RECORD = _words(
    r"readme|licen[cs]es?|changelog|consent|codebook|answers?|golds?|labels|ground[-_ ]?truth",
    "答案|金标准|知情同意",
)
_OF_A_SCAN = re.compile(r"([\W_]|mri?|ct|pet|radiology|imaging|report|影像|报告)*")
_RECORD_NUMBER = re.compile(
    r"(?:\bmrn|\b(?:patient|hospital|record) (?:id|no|number)|(?:住院|门诊|病案|病历)号|患者编号)"
    r"[\s:#.|]*([a-z0-9][a-z0-9-]{3,})"
)
_MASK = _words(
    r"[a-z]*masks?|[dp]?segs?|probseg|segmentations?|labels?(t[rs]|map)?|rois?|gt|[gcp]tv[a-z]{0,2}|"
    r"contours?|annotations?|pred|predictions?",
    "勾画|分割|标注|掩膜",
)
_MODALITIES = {"mri": "MRI", "ct": "CT", "pet": "PET", "suv": "PET"}


class Placer:
    def __init__(
        self, names: Names, acquired: Acquired, found: Found, encoding: str | None
    ) -> None:
        self._names, self._acquired, self._found, self._encoding = names, acquired, found, encoding

    def _locate(self, file: Path, name: Name) -> tuple[str, date]:
        """Raises `Doubt`."""
        patient = self._names.patient(name)
        days = self._acquired.days_of(file)
        named = [each for each in name.dates if each.days]
        if len(days) > 1 or (days and any(not days & each.days for each in named)):
            texts = " and ".join([*map(str, sorted(days)), *(each.text for each in named)])
            raise Doubt("two dates", f"Its path and its BIDS table have {texts}. Make them agree.")
        return patient, min(days) if days else self._names.day(name, patient)

    def place_documents(self, files: Sequence[Path], turnaround: int | None) -> None:
        seen: dict[tuple[str, date, bytes], str] = {}
        with progress("documents", len(files)) as advance:
            for file in files:
                try:
                    self._found.events.append(self._document(file, seen, turnaround))
                except Doubt as doubt:
                    self._found.unplaced += doubt.about([file])
                except InputError as error:
                    self._found.unplaced.append(Unplaced.damaged(file, error))
                advance()

    def _document(
        self, file: Path, seen: dict[tuple[str, date, bytes], str], turnaround: int | None
    ) -> Event:
        name = self._names.of_file(file)
        parts = name.rest().split("/")
        if _NO_RECORD.search(parts[-1]) or any(map(_NO_RECORD.fullmatch, parts)):
            raise Doubt(
                "named like no part of a record",
                "It may hold the answers. If a model should read it, add a row to events.csv.",
            )
        patient, day = self._locate(file, name)
        if name.is_dated_with_the_patient() and not _OF_A_SCAN.fullmatch(parts[-1]):
            raise Doubt(
                "no date",
                f"The patient's folder is named {day}, which may be only their first day. Put the "
                "document's own date in its name, or add a row for it to events.csv.",
            )
        path = cell_of(file, self._names.root, alone=True)
        text = read_document(file, self._encoding)
        self._check_patient(patient, text)
        day = known_on(day, name.rest(), text, self._names.day_first, turnaround)
        letters = "".join(text.split())
        first = seen.setdefault((patient, day, hashlib.sha256(letters.encode()).digest()), path)
        if first != path:
            raise Doubt("a second copy", "")
        kinds = (each for part in reversed(parts) for each in _KINDS if each[0].search(part))
        _, kind, label = next(kinds, (None, "note", ""))
        return Event(patient=patient, at=str(day), kind=kind, label=label, path=(path,))

    def _check_patient(self, patient: str, text: str) -> None:
        keys = (key_of(each) for each in _RECORD_NUMBER.findall(folded(text)))
        named = {other for key in keys for other in self._names.roster.exactly(key)}
        if named and patient not in named:
            raise Doubt(
                "the text and the path name different patients",
                f"Its text has the id of {some(sorted(named))}. Move it, or give it a row.",
            )

    def place_volumes(self, files: Sequence[Path]) -> None:
        """One patient's volumes of one day and one modality are a study."""
        in_dicom = {(each.patient, each.at): each.label for each in self._found.events if each.path}
        studies: defaultdict[tuple[str, date, str], list[tuple[Path, Series]]] = defaultdict(list)
        with progress("volumes", len(files)) as advance:
            for file in files:
                try:
                    patient, day, series = self._volume(file)
                    label = in_dicom.get((patient, str(day)))
                    if label is not None and series.modality in label:
                        raise Doubt(
                            "a volume of a day that has DICOM",
                            "It may be a converted copy. If not, add a row for it to events.csv.",
                        )
                    studies[patient, day, series.modality].append((file, series))
                except Doubt as doubt:
                    self._found.unplaced += doubt.about([file])
                except OutOfMemory:
                    raise
                except ImagingError as error:
                    self._found.unplaced.append(Unplaced.damaged(file, error))
                advance()
        other = Doubt("a series that is not proposed", "To show it, give it a row in events.csv.")
        for (patient, day, label), own in studies.items():
            file_of = {series.volume: file for file, series in own}
            chosen = propose([series for _, series in own])
            path = tuple(cell_of(file_of.pop(each.volume), self._names.root) for each in chosen)
            study = Event(patient=patient, at=str(day), kind="imaging", label=label, path=path)
            self._found.events.append(replace(study, sequences=names_of(chosen)))
            self._found.unplaced += other.about(file_of.values())

    def _volume(self, file: Path) -> tuple[str, date, Series]:
        name = self._names.of_file(file)
        *folders, own = name.rest().split("/")
        if _MASK.search(own) or any(map(_MASK.fullmatch, folders)):
            raise Doubt(MASK.reason, MASK.fix)
        if "derivatives" in folders:
            raise Doubt("derived from a scan", "It may show a result. To show it, give it a row.")
        patient, day = self._locate(file, name)
        cell_of(file, self._names.root)
        volume, *more = volumes_at([file], Encoding())
        modality = _MODALITIES.get(named_modality(own, *folders[::-1]) or "", "")
        if more:
            raise Doubt(
                "several volumes in one file",
                "Give it a row in events.csv, with the `series` that `carepath scan` lists.",
            )
        if _is_outline(volume, named=bool(modality)):
            raise Doubt(MASK.reason, MASK.fix)
        series = Series(volume, own, modality)
        if not series.sequence and folders:  # as in T2/image.nii
            series = Series(volume, f"{folders[-1]} {own}", modality)
        if series.is_localizer:
            raise Doubt("a localizer", "")
        return patient, day, series


def _is_outline(volume: Volume, *, named: bool) -> bool:
    """A few values, of which the least is 0. An empty mask tells of a complete response."""
    depth = volume.shape[2]
    values: set[float] = set()
    for indices in ([depth // 2], range(depth)):  # one slice is enough to tell a scan
        for pixels in volume.read(indices):
            values.update(np.unique(np.asarray(pixels))[: MOST_LABELS + 1].tolist())
            if len(values) > MOST_LABELS:
                return False
    return min(values) == 0 and (len(values) > 1 or not named)
