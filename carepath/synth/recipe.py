"""What `carepath synth` can be asked for."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from carepath._util.settings import Settings, UserPath

Contrast = Literal["t1", "t2", "t1c"]
_OF_EPISODES = {"twins", "rubrics", "orders", "noise", "language", "scans", "format", "sequences"}


class Recipe(Settings):
    """A patient depends on these and on its own number, never on `patients` or `workers`."""

    patients: int = Field(default=20, ge=1)
    seed: int = Field(default=0, ge=0)
    out: UserPath = Path("cohorts/synthetic")
    handover: bool = False
    """Write DICOM, reports and a spreadsheet, for `carepath import`."""
    twins: bool = False
    rubrics: bool = False
    orders: bool = False
    noise: int = Field(default=0, ge=0, le=1000)
    language: Literal["mixed", "en", "zh"] = "mixed"
    wording: Literal["mixed", "tune", "heldout"] = "mixed"
    edition: Literal["mixed", 8, 9] = "mixed"
    rules: UserPath | None = None
    corpus: UserPath | None = None
    """A folder to which the rule tables are written as a corpus, in both editions."""
    scans: bool = True
    format: Literal["nifti", "dicom"] = "nifti"
    sequences: tuple[Contrast, ...] = Field(default=("t1", "t2", "t1c"), min_length=1)
    matrix: int = Field(default=256, ge=96, le=512)
    depth: int = Field(default=16, ge=12, le=64)
    slices: int = Field(default=8, ge=4)
    workers: int | None = Field(default=None, ge=1)

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.handover and (unused := sorted(self.model_fields_set & _OF_EPISODES)):
            raise ValueError(f"handover=true writes no episodes. Drop {unused[0]}=.")
        if self.twins and self.patients % 2:
            raise ValueError("twins=true makes pairs. Give an even number of patients.")
        if self.twins and not self.scans:
            raise ValueError("Twins differ only in their scans. Drop twins=true or scans=false.")
        if len(set(self.sequences)) < len(self.sequences):
            raise ValueError("sequences names one sequence twice. Name each once.")
        if self.corpus and self.corpus.resolve().is_relative_to(self.out.resolve()):
            raise ValueError("corpus= lies within out=, which holds patients. Put it beside that.")
        return self
