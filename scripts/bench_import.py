"""How `carepath import` grows with a hand-over of small synthetic DICOM files.

A patient has one study of five series of 40 slices, three of which are proposed, and one report.
In the `nested` layout each series has a folder. In the `flat` one, all files lie in one folder,
so that every row must list its files. `huge` is the worst case for memory: one study has them all.

It exits 1 if a file costs over 1.5 times as much CPU in the whole hand-over as in a tenth of it,
or if the peak is over 500 MiB. Start-up is measured on one patient and taken off, so below 20,000
files its noise outweighs the ratio.
"""

import argparse
import io
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness.measure import CAREPATH, Cost, machine, measure
from pydicom.dataset import Dataset
from pydicom.uid import MRImageStorage

SERIES = ("localizer ", "AX T1     ", "AX T2 FS  ", "AX DWI    ", "AX T1+C   ")
SLICES = 40
EACH = len(SERIES) * SLICES
LAYOUTS = ("nested", "flat", "huge")
LINEAR, MOST_MIB = 1.5, 500


def template() -> bytes:
    """Its marks are replaced by values of the same length, which is far quicker than pydicom."""
    file = Dataset()
    file.set_pixel_data(np.zeros((16, 16), np.uint16), "MONOCHROME2", 16)
    file.SOPClassUID, file.SOPInstanceUID = MRImageStorage, "1.4.77777777"
    file.StudyInstanceUID, file.SeriesInstanceUID = "1.2.111111", "1.3.222222"
    file.PatientID, file.StudyDate, file.Modality = "P111111", "20240110", "MR"
    file.SeriesNumber, file.SeriesDescription = 222222, "D" * 10
    file.ImageOrientationPatient, file.PixelSpacing = [1, 0, 0, 0, 1, 0], [1, 1]
    file.ImagePositionPatient = ["0", "0", "333333"]
    file.file_meta.MediaStorageSOPInstanceUID = file.SOPInstanceUID
    file.save_as(data := io.BytesIO(), enforce_file_format=True)
    return data.getvalue()


def write_handover(root: Path, files: int, layout: str) -> None:
    blank = template()
    for number in range(files):
        patient = 400_000 + (0 if layout == "huge" else number // EACH)
        series, kind = 400_000 + number // SLICES, number // SLICES % len(SERIES)
        marks = {
            "1.4.77777777": f"1.4.{40_000_000 + number}",
            "1.3.222222": f"1.3.{series}",
            "222222": series,
            "111111": patient,
            "333333": f"{number % SLICES * 5:06}",
            "D" * 10: SERIES[kind],
        }
        data = blank
        for mark, value in marks.items():
            data = data.replace(mark.encode(), str(value).encode())
        folder = root if layout == "flat" else root / f"P{patient}/MRI/{series}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"IM{number:07}.dcm").write_bytes(data)
        if number % EACH == 0:
            (root / f"P{patient} referral 2024-01-03.txt").write_text("A blocked ear.")


def cost_of(files: int, layout: str) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        write_handover(work / "in", files, layout)
        cost = measure([*CAREPATH, "import", work / "in", f"out={work / 'out'}"], {})
        rows = len((work / "out/events.csv").read_text().splitlines()) - 1
        if rows != 2 * (1 if layout == "huge" else files // EACH):
            sys.exit(f"{layout}: {files} files gave {rows} rows.")
        return cost


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("--layout", choices=LAYOUTS, nargs="+", default=LAYOUTS)
    args = parser.parse_args()
    tenth = max(2, args.files // EACH // 10) * EACH
    print(machine())
    met = True
    for layout in args.layout:
        start, small, large = (cost_of(files, layout) for files in (EACH, tenth, 10 * tenth))
        each = [(c.cpu - start.cpu) / (n - EACH) for c, n in ((small, tenth), (large, 10 * tenth))]
        print(
            f"{layout}: {10 * tenth:,} files in {large.wall:.0f} s and {large.mebibytes:.0f} MiB "
            f"({small.mebibytes:.0f} MiB for a tenth); {each[1] * 1e3:.2f} ms of CPU a file, "
            f"{each[1] / each[0]:.2f} times that in a tenth"
        )
        met &= each[1] <= LINEAR * each[0] and large.mebibytes <= MOST_MIB
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
