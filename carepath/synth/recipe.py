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
    """How many patients to write."""
    seed: int = Field(default=0, ge=0)
    """Another seed gives other patients."""
    out: UserPath = Path("cohorts/synthetic")
    """The folder to write."""
    handover: bool = False
    """Write DICOM, English reports and a spreadsheet with planted faults, in place of episodes,
    to practise `carepath import`."""
    twins: bool = False
    """Write pairs of patients with the same text and different scans."""
    rubrics: bool = False
    """Add an open question to each phase, with 15 to 20 criteria from the patient's facts."""
    orders: bool = False
    """Let each test of the work-up exist only if the model orders it, at an illustrative price."""
    noise: int = Field(default=0, ge=0, le=1000)
    """How many routine and misleading notes each patient gets, up to 1,000."""
    language: Literal["mixed", "en", "zh"] = "mixed"
    """The language of the patients' records."""
    wording: Literal["mixed", "tune", "heldout"] = "mixed"
    """`tune` and `heldout` use separate phrasings, so that you can tune or train on one and test
    on the other."""
    edition: Literal["mixed", 8, 9] = "mixed"
    """The edition of AJCC by which patients are staged."""
    rules: UserPath | None = None
    """A folder of rule tables from which the golds come, in place of the built-in ones."""
    corpus: UserPath | None = None
    """A folder to which the rule tables are written as a corpus, in both editions."""
    scans: bool = True
    """Whether to draw scans. Otherwise reports take their place, which is far quicker."""
    format: Literal["nifti", "dicom"] = "nifti"
    """The file format of the scans."""
    sequences: tuple[Contrast, ...] = Field(default=("t1", "t2", "t1c"), min_length=1)
    """The MRI sequences of the first scan. Later scans have only the last of them."""
    matrix: int = Field(default=256, ge=96, le=512)
    """How many pixels wide each scan is."""
    depth: int = Field(default=16, ge=12, le=64)
    """How many slices each scan has."""
    slices: int = Field(default=8, ge=4)
    """Whatever decides an answer is visible when a run serves this many slices."""
    workers: int | None = Field(default=None, ge=1)
    """How many processes draw the scans. The default is one for each core."""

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
