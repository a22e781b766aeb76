"""The start of a DICOM file: whose it is, of when, and whether it is a scan at all."""

import re
from datetime import date
from pathlib import Path
from typing import NamedTuple

from imaging.dicom import tags
from imaging.errors import reading
from imaging.packed import open_unpacked
from imaging.records import Encoding

_LAST_TAG = 0x0020000E  # SeriesInstanceUID
_NOBODY = re.compile(r"(anon(ym\w*)?|unknown|none|null|na|patient|removed|noid|0+|x+|匿名)?")


class Header(NamedTuple):
    """What an anonymiser has filled with a dummy is empty."""

    patient: str
    name: str
    born: date | None
    sex: str
    study: str
    dates: tuple[date, ...]
    """Those of the study, the series and the acquisition that it has, in that order."""
    modality: str
    sop_class: str
    image_type: tuple[str, ...]
    contrast: bool


def read_header(path: Path, encoding: Encoding) -> Header:
    from pydicom.filereader import read_partial

    with reading(path), open_unpacked(path) as stream:
        stream.seek(4 if stream.read(6) == b"DICM\x02\0" else 0)
        data = read_partial(stream, lambda tag, *_: tag > _LAST_TAG, force=True)
        days = (_day(tags.day(data, f"{each}Date")) for each in ("Study", "Series", "Acquisition"))
        sex = tags.text(data, "PatientSex").upper()
        name = re.findall(r"\w+", _real(tags.words(data, "PatientName", encoding)).casefold())
        return Header(
            patient=_real(tags.words(data, "PatientID", encoding)),
            name="".join(sorted(name)),
            born=_day(tags.day(data, "PatientBirthDate")),
            sex=sex if sex in ("F", "M") else "",
            study=tags.text(data, "StudyInstanceUID"),
            dates=tuple(filter(None, days)),
            modality=tags.text(data, "Modality").upper(),
            sop_class=tags.text(data, "SOPClassUID"),
            image_type=tuple(tags.text(data, "ImageType").upper().split("\\")),
            contrast=tags.text(data, "ContrastBolusAgent").upper() not in ("", "NO", "NONE", "0"),
        )


def _real(text: str) -> str:
    return "" if _NOBODY.fullmatch(re.sub(r"[\W_]", "", text.casefold())) else text


def _day(text: str) -> date | None:
    try:
        day = date.fromisoformat(text)
    except ValueError:
        return None
    return day if date(1900, 1, 1) < day < date(9000, 1, 1) and day != date(1970, 1, 1) else None
