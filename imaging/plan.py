"""Which planes of which volumes go on which pictures. Only `by_mask` needs any pixels for this."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from imaging.cuts import Cut, View, is_set, marked, same_grid, touches
from imaging.errors import ImagingError
from imaging.records import (
    DEFAULT_IMAGE_SIZE,
    Description,
    Place,
    Presentation,
    check_indices,
    patient_mark,
    places_of,
    spread,
)
from imaging.volume import Volume


@dataclass(frozen=True)
class Panel:
    """`volume` on slice `index` of `view`, which may be a view of another volume."""

    volume: Volume
    view: View
    index: int
    size: tuple[int, int]
    caption: str
    place: Place

    @property
    def cut(self) -> Cut:
        return self.view.cut(self.index)

    @property
    def lifted(self) -> bool:
        """Whether its pixels are stored voxels, with no resampling."""
        return self.view.on_grid and same_grid(self.volume, self.view.volume)


@dataclass(frozen=True)
class Sheet:
    """One picture: a single panel or a montage. Corners are (left, top)."""

    size: tuple[int, int]
    panels: tuple[tuple[Panel, tuple[int, int]], ...]

    @property
    def place(self) -> Place:
        panel = self.panels[0][0]
        place = panel.place._replace(number=None) if len(self.panels) > 1 else panel.place
        if not panel.view.volume.measured:
            return place
        across = panel.view.cut(0).across
        return place._replace(mm_per_pixel=float(np.linalg.norm(across)) / panel.size[0])


@dataclass(frozen=True)
class Plan:
    volumes: tuple[Volume, ...]
    presentation: Presentation
    sheets: tuple[Sheet, ...]
    depth: int
    warnings: tuple[str, ...]

    def describe(self) -> Description:
        sizes = tuple(sheet.size for sheet in self.sheets)
        burned_in = any(volume.burned_in for volume in self.volumes)
        counts = Counter(sheet.panels[0][0].place.sequence for sheet in self.sheets).values()
        return Description(
            *(len(sizes), sizes, self.depth, self.warnings, burned_in, tuple(counts)),
            dates=tuple(sorted({each.date for each in self.volumes if each.date})),
            patients=tuple(sorted({patient_mark(x.patient) for x in self.volumes if x.patient})),
        )


def make_plan(
    volumes: Sequence[Volume],
    presentation: Presentation,
    *,
    names: Mapping[Volume, str] | None = None,
    guides: Sequence[Volume] = (),
    masks: Sequence[Volume] = (),
) -> Plan:
    """Scans come first, then whatever has no geometry, each in the order given.

    One sequence follows another, so that thinning the pictures evenly keeps some of each.
    """
    warnings = [warning for volume in volumes for warning in volume.warnings]
    names = names or {}
    placed = [volume for volume in volumes if volume.oriented]
    if guides and not (placed and any(guide.oriented for guide in guides)):
        warnings.append("The scan is shown at its own planes: it or the other has no geometry.")
    runs: list[list[Panel]] = []
    depths = []
    if placed:
        lead = next((guide for guide in guides if guide.oriented), placed[0])
        view = _view(lead, presentation, warnings)
        indices = _indices(view, presentation, masks)
        for number, volume in enumerate(placed, 1):
            name = names.get(volume)
            label = name or (f"sequence {number}" if len(placed) > 1 else None)
            runs.append(_panels(volume, view, indices, presentation, (number, name), label))
            warnings += _check_overlap(volume, view, indices, presentation, own=lead in volumes)
        depths.append(view.depth)
    loose = [volume for volume in volumes if not volume.oriented]
    singles = [View(volume, None) for volume in loose if _is_single(volume)]
    for volume in loose:
        if not _is_single(volume):
            view = _view(volume, presentation, warnings)
            indices = _indices(view, presentation, masks)
            name = names.get(volume)
            runs.append(_panels(volume, view, indices, presentation, (len(runs) + 1, name), name))
            depths.append(view.depth)
    if singles:
        runs.append(_single_panels(singles, presentation, names, after=len(runs)))
        depths.append(len(singles))
    if presentation.montage:
        sheets = [_montage(run, presentation) for run in runs if run]
    else:
        sheets = [Sheet(panel.size, ((panel, (0, 0)),)) for run in runs for panel in run]
    unique_warnings = tuple(dict.fromkeys(warnings))
    return Plan(tuple(volumes), presentation, tuple(sheets), depths[0], unique_warnings)


def _is_single(volume: Volume) -> bool:
    return volume.format == "picture" and volume.shape[2] == 1


def _view(volume: Volume, presentation: Presentation, warnings: list[str]) -> View:
    plane = presentation.plane
    if plane == "acquired" or plane == volume.plane:
        return View(volume, None)
    if volume.oriented and volume.shape[volume.slice_axis] > 1:
        return View(volume, plane)
    reason = "is a single slice" if volume.oriented else "has no known orientation"
    warnings.append(f"The image {reason}, so it is shown as acquired and not as {plane}.")
    return View(volume, None)


def _panels(
    volume: Volume,
    view: View,
    indices: list[int],
    presentation: Presentation,
    sequence: tuple[int, str | None],
    label: str | None,
) -> list[Panel]:
    plane = view.plane if volume.oriented else None
    start = f"{label}, {plane or 'slice'}" if label else plane or "slice"
    size = view.size(presentation.image_size or DEFAULT_IMAGE_SIZE)
    places = [Place(*sequence, index + 1, view.depth, plane) for index in indices]
    return [
        Panel(volume, view, index, size, f"{start} {index + 1}/{view.depth}", place)
        for index, place in zip(indices, places, strict=True)
    ]


def _single_panels(
    views: list[View], presentation: Presentation, names: Mapping[Volume, str], *, after: int
) -> list[Panel]:
    """`indices` chooses among pictures only where no stack comes before them."""
    indices = None if after else presentation.indices
    check_indices(indices or (), len(views), views[0].volume.files[0])
    places = places_of([names.get(view.volume) for view in views], after=after)
    panels = []
    for index in range(len(views)) if indices is None else indices:
        view, place = views[index], places[index]
        size = view.size(presentation.image_size or DEFAULT_IMAGE_SIZE)
        if view.volume.ready_made and presentation.image_size is None:
            size = view.volume.shape[:2]
        caption = ", ".join(filter(None, [place.name, f"picture {place.number}/{place.depth}"]))
        panels.append(Panel(view.volume, view, 0, size, caption, place))
    return panels


def _indices(view: View, presentation: Presentation, masks: Sequence[Volume]) -> list[int]:
    """With `by_mask` the count stays the same: a thin lesion is padded with its neighbours."""
    if presentation.indices is not None:
        check_indices(presentation.indices, view.depth, view.volume.files[0])
        return list(presentation.indices)
    hit = _lesion_slices(view, masks)
    if not hit:
        return spread(presentation.slices, view.depth)
    if len(hit) >= presentation.slices:
        return [hit[index] for index in spread(presentation.slices, len(hit))]
    nearest = sorted(range(view.depth), key=lambda index: min(abs(index - each) for each in hit))
    return sorted(nearest[: presentation.slices])


def _lesion_slices(view: View, masks: Sequence[Volume]) -> list[int]:
    if masks and all(mask.format == "picture" for mask in masks):
        pages = [is_set(mask, page) for mask in masks for page in mask.read(range(mask.shape[2]))]
        usable = len(pages) == view.depth and not view.volume.oriented
        return [index for index, page in enumerate(pages) if usable and page.any()]
    points = (each for mask in masks for each in marked(mask, mask.read(range(mask.shape[2]))))
    return sorted({index for each in points for index in view.nearest(each)})


def _check_overlap(
    volume: Volume, view: View, indices: list[int], presentation: Presentation, *, own: bool
) -> list[str]:
    lead = view.volume
    if volume is lead:
        return []
    missed = (
        0 if same_grid(volume, lead) else sum(not touches(volume, view.cut(i)) for i in indices)
    )
    fix = "Give each an entry of its own" if own else "Register it, or show it at its own"
    if missed and not any(touches(volume, view.cut(index)) for index in range(view.depth)):
        raise ImagingError(
            f"{volume.files[0]}: this scan does not overlap {lead.files[0]}, so the two cannot be "
            f"shown at the same planes. {fix}."
        )
    picked = presentation.by_mask or presentation.indices is not None
    if missed == len(indices) and not picked and presentation.send_as != "volume":
        raise ImagingError(
            f"{volume.files[0]}: this scan reaches none of the {missed} planes shown of "
            f"{lead.files[0]}, so all its pictures would be black. {fix}, or raise slices=."
        )
    warnings = []
    if missed:
        warnings.append(
            f"Volume {volume.name} does not reach {missed} of the {len(indices)} planes shown; "
            "those pictures are black."
        )
    if len({volume.frame_of_reference, lead.frame_of_reference} - {""}) == 2:
        warnings.append(
            f"Volumes {lead.name} and {volume.name} have different frames of reference, so the "
            "same plane may show different anatomy."
        )
    return warnings


def _montage(panels: list[Panel], presentation: Presentation) -> Sheet:
    """A grid in reading order whose longest side is the image size."""
    longest = presentation.image_size or DEFAULT_IMAGE_SIZE
    width, height = (max(panel.size[axis] for panel in panels) for axis in (0, 1))

    def extent(columns: int) -> tuple[int, int]:
        rows = math.ceil(len(panels) / columns)
        return max(columns * width, rows * height), rows

    columns = min(range(1, len(panels) + 1), key=extent)
    side, rows = extent(columns)
    cell = max(width * longest // side, 1), max(height * longest // side, 1)
    placed = []
    for number, panel in enumerate(panels):
        scale = min(cell[0] / panel.size[0], cell[1] / panel.size[1])
        size = max(round(panel.size[0] * scale), 1), max(round(panel.size[1] * scale), 1)
        corner = (number % columns * cell[0], number // columns * cell[1])
        placed.append((replace(panel, size=size), corner))
    return Sheet((columns * cell[0], rows * cell[1]), tuple(placed))
