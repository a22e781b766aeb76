"""Writes scans as NIfTI or DICOM, the same bytes every time."""

import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from carepath.synth.mri.atlas import Labels
from carepath.synth.mri.grid import Grid

_NOTICE = "Synthetic: no real patient"


def write_nifti(path: Path, image: Labels, grid: Grid) -> None:
    from nibabel.nifti1 import Nifti1Image

    nifti = Nifti1Image(image.T, grid.affine)  # type: ignore[no-untyped-call]
    nifti.header.set_xyzt_units("mm")  # type: ignore[no-untyped-call]
    nifti.header["descrip"] = _NOTICE
    # Noise has no repeats to find, so run lengths alone compress it faster and no worse.
    packer = zlib.compressobj(wbits=31, strategy=zlib.Z_RLE)
    path.write_bytes(packer.compress(nifti.to_bytes()) + packer.flush())


def write_dicom(
    folder: Path,
    image: Labels,
    grid: Grid,
    *,
    patient: str,
    exam: str,
    header: Mapping[str, object] = {},
) -> None:
    """One file a slice. DICOM's axes point to the patient's left, back and head."""
    import imaging.dicom.library  # noqa: F401

    # isort: split
    from pydicom.dataset import Dataset
    from pydicom.uid import MRImageStorage, generate_uid

    def uid(*name: str) -> str:
        return generate_uid(entropy_srcs=["carepath", patient, exam, *name])

    folder.mkdir(exist_ok=True)
    for index, pixels in enumerate(image):
        file = Dataset()
        file.set_pixel_data(pixels.astype(np.uint16), "MONOCHROME2", 16)
        file.SOPClassUID, file.SOPInstanceUID = MRImageStorage, uid(folder.name, str(index))
        file.file_meta.MediaStorageSOPInstanceUID = file.SOPInstanceUID
        file.StudyInstanceUID, file.FrameOfReferenceUID = uid("study"), uid("frame")
        file.SeriesInstanceUID, file.SeriesDescription = uid(folder.name), folder.name
        file.PatientID, file.PatientName, file.ImageComments = patient, "Synthetic", _NOTICE
        file.Modality, file.InstanceNumber = "MR", index + 1
        file.ImageOrientationPatient = [1, 0, 0, 0, 1, 0]
        corner = (grid.affine @ (0, 0, index, 1))[:3] * (-1, -1, 1)
        file.ImagePositionPatient = corner.round(4).tolist()
        file.PixelSpacing = [round(grid.pixel_mm, 6)] * 2
        file.SliceThickness = round(grid.slice_mm, 4)
        for keyword, value in header.items():
            setattr(file, keyword, value)
        file.save_as(folder / f"{index + 1:03}.dcm", enforce_file_format=True)
