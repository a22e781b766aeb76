"""NIfTI-1, NIfTI-2 and Analyze, plain or gzipped. Each point of a fourth axis is a volume."""

import itertools
import math
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.nifti1 import Nifti1Header
from nibabel.nifti2 import Nifti2Header
from nibabel.spm2analyze import Spm2AnalyzeHeader

from imaging.errors import MAX_SLICES
from imaging.formats.blocks import Band, Block, beside, packing_of, volumes_of
from imaging.kinds import head_of, inflated
from imaging.volume import Floats, Volume

_MILLIMETRES = {1: 1000.0, 3: 0.001}  # by unit code: metres, microns
_TEMPLATE_SPACES = (3, 4, 5)  # an sform with these codes is meant to differ from the qform
_UNORIENTED = "The orientation is unknown: left and right may be either way round."


def read_nifti(path: Path) -> list[Volume]:
    header = _header(inflated(head_of(path)))
    is_nifti = isinstance(header, Nifti1Header)
    single = is_nifti and b"+" in header["magic"].item()
    data = path if single else beside(path)
    sizes = [int(size) for size in header.get_data_shape()]
    columns, rows, slices = [*sizes, 1, 1][:3]
    slope, intercept = header.get_slope_inter()
    block = Block(
        path=data,
        dtype=header.get_data_dtype(),
        shape=(columns, rows, slices),
        count=math.prod(sizes[3:]),
        packing=packing_of(data) if single or data.suffix.lower() == ".gz" else "raw",
        start=max(int(header.get_data_offset()), header.sizeof_hdr + 4 if single else 0),
        rescale=(1, 0) if slope is None else (slope, intercept or 0),
    )
    oriented = is_nifti and bool(header["sform_code"] or header["qform_code"])
    affine = np.array(header.get_best_affine(), dtype=float)
    warnings = _disagreement(header, block) if oriented else [_UNORIENTED]
    # Some writers say metres or microns and mean millimetres, so believe only a sensible result.
    scale = _MILLIMETRES.get(int(header["xyzt_units"]) & 7, 1.0) if is_nifti else 1.0
    if 0.005 < np.linalg.norm(affine[:3, 0]) * scale < 50:
        affine[:3] *= scale
    kind, bands = "nifti" if single else "analyze", _colour(block, sizes)
    return volumes_of(block, path, affine, bands, format=kind, warnings=warnings, oriented=oriented)


def _header(head: bytes) -> Any:
    kind: Any = Spm2AnalyzeHeader
    if head[4:7] in (b"n+2", b"ni2"):
        kind = Nifti2Header
    elif head[344:347] in (b"n+1", b"ni1"):
        kind = Nifti1Header
    header = kind(head[: kind.sizeof_hdr], check=False)
    header["pixdim"][0] = -1 if header["pixdim"][0] < 0 else 1
    header["pixdim"][1:4] = [abs(size) or 1 for size in header["pixdim"][1:4]]
    return header


def _colour(block: Block, sizes: list[int]) -> list[list[Band]] | None:
    """ITK writes red, green, blue and alpha along the fifth axis."""
    if block.dtype != np.uint8 or sizes[4:] not in ([3], [4]) or sizes[3] > MAX_SLICES:
        return None
    return [[(t + band * sizes[3], 0) for band in range(3)] for t in range(sizes[3])]


def _disagreement(header: Any, block: Block) -> list[str]:
    """Programs differ in which of a file's two placements they believe."""
    if not (header["sform_code"] and header["qform_code"]):
        return []
    try:
        qform: Floats = header.get_qform()
    except ValueError:
        return []
    sform: Floats = header.get_sform()
    products = (qform[:3, :3] * sform[:3, :3]).sum(axis=0)
    if (products < 0).any() or np.linalg.det(qform) * np.linalg.det(sform) < 0:
        return [
            "The qform and sform disagree on left and right or another axis; the sform is used."
        ]
    spacing = np.linalg.norm(sform[:3, :3], axis=0)
    directions = sform[:3, :3] / np.maximum(spacing, 1e-9)
    sheared = not np.allclose(directions.T @ directions, np.eye(3), atol=1e-3)  # no qform can be
    corners = np.array(list(itertools.product(*((0, size - 1) for size in block.shape), [1])))
    apart = np.linalg.norm(corners @ (qform - sform).T, axis=1).max()
    if apart > spacing.max() and not sheared and header["sform_code"] not in _TEMPLATE_SPACES:
        return [f"The qform and sform disagree by up to {apart:.3g} mm; the sform is used."]
    return []
