"""`cohort=pet`: synthetic patients with a question that a very small model can read off a scan.

After treatment, half of them still have a tumour, which glows on one fused PET and MRI slice.
Their notes do not tell which.
"""

import uuid
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from pydantic import Field

from carepath._util.resources import cache_folder
from carepath.cohort.source import CohortSource, Draft, Findings
from carepath.synth.cases import Person, dealt, draw_disease, draw_person
from carepath.synth.recipe import Recipe

_VERSION = 1  # in the cache's folder name: raise it with any change to what is drawn
_PLANS = {True: "Take a biopsy", False: "Routine follow-up"}


class Pet(CohortSource):
    """A patient depends on its number alone, so a larger cohort starts with the smaller one."""

    patients: int = Field(default=16, ge=1)
    """How many synthetic patients to draw."""

    def read(self, findings: Findings) -> Iterator[Draft]:
        folder, recipe = cache_folder() / f"pet-{_VERSION}", Recipe(language="en")
        folder.mkdir(parents=True, exist_ok=True)
        for number in range(self.patients):
            person, residual = draw_person(number, recipe), dealt((True, False), number, "pet")
            if not (path := folder / f"pet-{number + 1:04}.png").exists():
                draft = folder / f".{uuid.uuid4().hex}.png"
                fused_slice(person, recipe, residual=residual).save(draft)
                draft.replace(path)
            # Each letter is right for half of either kind, so a favourite letter gains nothing.
            letter = dealt("AB", number // 2, "pet", residual)
            yield Draft(_episode(path, person, letter, residual=residual), path.stem, folder)


def _episode(path: Path, person: Person, letter: str, *, residual: bool) -> dict[str, object]:
    note = f"Age {person.age}. Nasopharyngeal carcinoma, 12 weeks after chemoradiotherapy."
    plans = (residual, not residual) if letter == "A" else (not residual, residual)
    uptake = {
        "prompt": "Is there an orange spot of tracer uptake in this scan? Answer yes or no.",
        "options": {"yes": "yes", "no": "no"},
        "answer": "yes" if residual else "no",
    }
    plan = {
        "question": "Uptake needs a biopsy, and a scan without it needs none. What comes next?",
        "options": [_PLANS[each] for each in plans],
        "answer": letter,
    }
    return {
        "id": path.stem,
        "source": "synthetic",
        "timeline": [
            {"id": "review", "at": 180, "kind": "note", "text": note},
            {"id": "pet", "at": 181, "kind": "imaging", "label": "PET on MRI", "path": path.name},
        ],
        "tasks": [
            {"id": "uptake", "phase": "diagnosis", "cutoff": 181, "needs": ["pet"]} | uptake,
            {"id": "plan", "phase": "treatment", "cutoff": 181, "needs": ["pet"]} | plan,
        ],
    }


def fused_slice(person: Person, recipe: Recipe, *, residual: bool) -> Image.Image:
    """The contrast T1 slice through the middle of the tumour, or of where it was."""
    from scipy.ndimage import gaussian_filter

    from carepath.synth.mri.atlas import load_atlas
    from carepath.synth.mri.grid import FINE
    from carepath.synth.mri.head import generator
    from carepath.synth.mri.scanner import Scanner
    from carepath.synth.mri.study import Study

    study = Study(person, draw_disease(person.key, person, t="T2", n="N0"), recipe)
    station = study.exams()["baseline"].nasopharynx
    labels = station.labels() if residual else station.anatomy
    tumour = station.labels()[:, ::FINE, ::FINE] == load_atlas().tumour
    level = tumour.sum(axis=(1, 2)).argmax()
    scanner = Scanner(study.head, station.grid, labels)
    grey = scanner.scan("t1c", generator(person.key, "pet"))[level].astype(float)
    grey = (255 * grey / np.percentile(grey, 99.5)).clip(0, 255)[..., None]
    uptake = (1.5 * gaussian_filter(tumour[level] * float(residual), 4)).clip(0, 1)[..., None]
    return Image.fromarray(((1 - uptake) * grey + uptake * (255, 120, 0)).astype(np.uint8))
