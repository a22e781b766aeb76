"""Which of a study's volumes to show. It is a proposal, which a person can change."""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from imaging.volume import Floats, Volume

MOST = 4


_LOCALIZER = re.compile(
    r"locali[sz]er|scout|survey|topogram|surview|pilot|(?<![a-z])loc(?![a-z])|定位"
)
_NO_ANATOMY = re.compile(
    r"field[-_ ]?map|b[01][-_ ]?map|diffusion|perfusion|calibration|弥散|"
    r"(?<![a-z])(dwi|dti|adc|bold|fmri|asl|mip|nac|swi|tof|fmap|phase$|subtraction)(?![a-z])"
)
_CONTRAST = re.compile(
    r"\+ ?c(?![a-z])|c ?\+|增强|t1w?i?[-_ ]?(ce?|gd)(?![a-z])|cet1|"
    r"(?<![a-z])(?<!non[-_ ])(?<!pre[-_ ])(?<!no[-_ ])(ce|gd|gado?|post|contrast)(?![a-z])"
)
_NO_STAGE = r"(?!\d|[a-d]?[-_ ]?n[0-3x](?!\d))"  # as in T2N0
_WEIGHTS = {
    "FLAIR": re.compile(r"^(?!.*t1).*(flair|dark[-_ ]?fluid)"),
    "T2": re.compile(rf"(?<![a-bd-z])t2{_NO_STAGE}|stir"),
    "T1": re.compile(rf"t1{_NO_STAGE}|mprage|bravo|spgr|vibe|lava"),
}
_HARD_KERNEL = re.compile(r"bone|lung|骨|肺")
_ORDER = ("T1", "T2", "FLAIR", "T1 with contrast", "CT", "PET")


class Series(NamedTuple):
    volume: Volume
    name: str
    """Its description, or its file's name, in lower case."""
    modality: str
    contrast: bool = False
    derived: bool = False

    @property
    def is_localizer(self) -> bool:
        return self.volume.projection or bool(_LOCALIZER.search(self.name))

    @property
    def sequence(self) -> str | None:
        if self.modality in ("CT", "PET"):
            return self.modality
        weight = next((name for name, words in _WEIGHTS.items() if words.search(self.name)), None)
        return "T1 with contrast" if weight == "T1" and self.is_enhanced else weight

    @property
    def is_enhanced(self) -> bool:
        return self.contrast or bool(_CONTRAST.search(self.name))


def propose(series: Sequence[Series]) -> list[Series]:
    """One volume of each usual sequence, all of one plane and place, since they share slices."""
    pool = [each for each in series if not _NO_ANATOMY.search(each.name)] or list(series)
    pool = [each for each in pool if each.volume.shape[2] > 1 and each.volume.oriented] or pool
    pool = [each for each in pool if each.sequence] or pool
    lead, *others = sorted(pool, key=_merit, reverse=True)
    if not lead.volume.oriented:  # radiographs, or the pictures of an endoscopy
        return [each for each in pool if not each.volume.oriented]
    chosen = {lead.sequence or lead.name: lead}
    for each in others:
        # The echoes and time points of one series have its number as their first alias.
        echo = any(each.volume.aliases[0] == other.volume.aliases[0] for other in chosen.values())
        is_new = not (echo and each.volume.format == "dicom")
        if is_new and len(chosen) < MOST and _lies_with(lead.volume, each.volume):
            chosen.setdefault(each.sequence or each.name, each)
    return [chosen[key] for key in (*_ORDER, *sorted(chosen.keys() - {*_ORDER})) if key in chosen]


def names_of(chosen: Sequence[Series]) -> str:
    """What a model is told. A lone volume has no name, since its folder `T2` may be a stage."""
    names = [each.sequence for each in chosen if each.sequence and each.volume.oriented]
    return "|".join(names) if len(names) == len(chosen) > 1 else ""


def _merit(series: Series) -> tuple[object, ...]:
    volume = series.volume
    soft = not _HARD_KERNEL.search(series.name)
    whole = not any("missing" in warning for warning in volume.warnings)
    enhanced = series.modality == "CT" and series.is_enhanced
    return volume.plane == "axial", not series.derived, soft, whole, enhanced, volume.shape[2]


def _lies_with(lead: Volume, other: Volume) -> bool:
    """Whether the other holds the middle of the lead, in the same plane and coordinates."""
    if (other.plane, other.frame_of_reference) != (lead.plane, lead.frame_of_reference):
        return False
    corners, middle = _corners(other), _corners(lead).mean(axis=0)
    return bool(np.all((corners.min(axis=0) <= middle) & (middle <= corners.max(axis=0))))


def _corners(volume: Volume) -> Floats:
    ends = (*volume.shape[:2], volume.slice_levels()[-1] + 1)
    indices = np.array(list(itertools.product(*((-0.5, end - 0.5) for end in ends), [1])))
    return np.asarray(indices @ volume.affine.T, dtype=float)[:, :3]
