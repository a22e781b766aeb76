"""The public MRI set of 277 patients with untreated NPC (Li et al., Zenodo 13131827).

The layout below is known from other people's code, not from the archive itself, so reading is
lenient about spelling and says what it could not find.
"""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from carepath._util.settings import UserPath
from carepath._util.wording import count, some
from carepath.cohort.source import CohortSource, Draft, Findings
from carepath.cohort.tables.sheets import Row, plain, read_table
from carepath.errors import InputError

_TABLE, _SCANS = "info_diagnoses.csv", "MRI-Segments"
# Each sequence's folder, mask and label. Series descriptions do not reliably mark contrast.
_SEQUENCES = {
    "t1": ("T1WI", "ROI-T1", "axial T1 MRI"),
    "t2": ("T2WI", "ROI-T2", "axial T2 MRI"),
    "ce-t1": ("CE-T1WI", "ROI-CE-T1", "axial contrast-enhanced T1 MRI"),
}
_COLUMNS = {"id": "ID", "age": "age", "gender": "sex", "sex": "sex", "t": "T", "n": "N"}
_CATEGORIES = {"T": ("T0", "T1", "T2", "T3", "T4"), "N": ("N0", "N1", "N2", "N3")}
_SEXES = {
    "m": "male",
    "male": "male",
    "男": "male",
    "f": "female",
    "female": "female",
    "女": "female",
}


class Npc277(CohortSource):
    """T and N staging from MRI. Only age and sex are told; no other column reaches a model."""

    path: UserPath
    """The folder into which `primary_data.zip` was unpacked."""
    sequences: list[Literal["t1", "t2", "ce-t1"]] = Field(["t1", "t2", "ce-t1"], min_length=1)
    """The MRI sequences that the model is shown."""

    def read(self, findings: Findings) -> Iterator[Draft]:
        root = self._root()
        table = read_table(root / _TABLE, lambda heading: _COLUMNS.get(plain(heading)), findings)
        if missing := [name for name in ("ID", "T", "N") if name not in table.columns]:
            raise InputError(f"{table.name}: no column {some(missing)}. Use the set's own table.")
        folders = {f.name.lstrip("0"): f for f in (root / _SCANS).iterdir() if f.name.isdecimal()}
        drafts = []
        gaps: list[str] = []
        for row in (row for row in table.rows if "ID" in row.cells):
            folder = folders.get(row.cells["ID"].removesuffix(".0").lstrip("0"))
            scans = self._scans(folder, gaps) if folder else []
            if folder is None or not scans:
                gaps.append(f"{row.cells['ID']} (no scans)")
            elif tasks := _tasks(row, [scan["id"] for scan in scans], gaps):
                data = {"id": folder.name, "source": "public", "tasks": tasks}
                drafts.append(Draft(data | {"timeline": [_note(row), *scans]}, row.origin, root))
        if not drafts:
            raise InputError(
                f"{root}: no patient of {_TABLE} has both a stage and scans. "
                f"Scans are expected in folders like {_SCANS}/001/T1WI."
            )
        findings.notes.append(
            "The 277-patient NPC set has staging tasks only, so it gives no strict result."
        )
        if gaps:
            findings.notes.append(f"The set has {count(len(gaps), 'gap')}, left out: {some(gaps)}.")
        yield from drafts

    def _root(self) -> Path:
        inner = ("", "data", "primary_data", "primary_data/data")
        for folder in (*(self.path / name for name in inner), self.path.parent):
            if (folder / _TABLE).is_file() and (folder / _SCANS).is_dir():
                return folder
        raise InputError(
            f"cohort.path: {self.path} does not hold {_TABLE} and {_SCANS}/. "
            "Unpack primary_data.zip of Zenodo record 13131827 and name that folder."
        )

    def _scans(self, folder: Path, gaps: list[str]) -> list[dict[str, Any]]:
        present = {item.name.lower(): str(item) for item in folder.iterdir()}
        scans = []
        for name in dict.fromkeys(self.sequences):
            images, roi, label = _SEQUENCES[name]
            path = present.get(images.lower())
            mask = present.get(f"{roi.lower()}.nii") or present.get(f"{roi.lower()}.nii.gz")
            if path is None or mask is None:
                gaps.append(f"{folder.name} (no {roi if path else images})")
            if path:
                scans.append(
                    {"id": name, "at": 0, "kind": "imaging", "label": label}
                    | {"path": path, "mask": mask}
                )
        return scans


def _note(row: Row) -> dict[str, Any]:
    text = "Nasopharyngeal carcinoma, confirmed by biopsy and not yet treated."
    if age := re.match(r"\d+", row.cells.get("age", "")):
        text += f" Age {age[0]}."
    if sex := _SEXES.get(row.cells.get("sex", "").lower()):
        text += f" Sex: {sex}."
    return {"id": "referral", "at": 0, "kind": "note", "text": text}


def _tasks(row: Row, needs: list[str], gaps: list[str]) -> list[dict[str, Any]]:
    tasks = []
    for letter, categories in _CATEGORIES.items():
        cell = unicodedata.normalize("NFKC", row.cells.get(letter, "")).upper()
        found = re.fullmatch(rf"C?{letter}?(\d)(?:[ABC]|[.,]0)?", cell)
        if not found or int(found[1]) >= len(categories):
            gaps.append(f"{row.cells['ID']} ({letter} is {cell or 'empty'})")
            continue
        tasks.append(
            {
                "id": f"{letter.lower()}-stage",
                "phase": "staging",
                "cutoff": 0,
                "question": f"Which {letter} category does the MRI show?",
                "options": dict(zip("ABCDE", categories, strict=False)),
                "answer": "ABCDE"[int(found[1])],
                "needs": needs,
            }
        )
    return tasks
