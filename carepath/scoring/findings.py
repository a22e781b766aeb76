"""What a run found, in words: on the images, on where the path breaks, and on retrieval."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import numpy as np

from carepath._util.wording import count
from carepath.scoring.contrasts import RateContrast
from carepath.scoring.estimates import difference, firsts
from carepath.scoring.fair_pairs import answered
from carepath.scoring.habits import parts_of
from carepath.scoring.image_tests import ImageTests
from carepath.scoring.metrics import leading
from carepath.scoring.outcomes import Outcomes
from carepath.scoring.path import PathRates
from carepath.scoring.results import Results
from carepath.scoring.retrieval_finding import RetrievalFinding, retrieval_finding
from carepath.scoring.sight import (
    ImageFinding,
    image_finding,
    sees,
    share,
)
from carepath.stats.values import Difference, Record, absent

if TYPE_CHECKING:
    from carepath.scoring.summary import Summary


class PathFinding(Record):
    """`located`: significantly more patients first answer wrongly in `phase` than in any other.

    `lead` is that share of patients less the runner-up's. A reply with no answer is in neither.
    """

    verdict: Literal["holds", "located", "inconclusive"]
    phase: str | None
    text: str
    lead: Difference | None = absent()


class RunFindings(Record):
    images: ImageFinding | None = absent()
    path: PathFinding | None = absent()
    retrieval: RetrievalFinding | None = absent()


def findings_of(summary: Summary, tests: ImageTests) -> RunFindings | None:
    """The path and retrieval wait for a complete run."""
    images, path, retrieval = None, None, None
    if tests.controls:
        images = _images(summary, tests)
    if summary.complete:
        arm = _plainest(tests.table.run)
        path = (rates := summary.arms[arm].path) and _path(tests.table.arm(arm), rates)
        retrieval = retrieval_finding(summary, tests.table)
    found = images or path or retrieval
    return RunFindings(images=images, path=path, retrieval=retrieval) if found else None


def _images(summary: Summary, tests: ImageTests) -> ImageFinding:
    arm, doubt = summary.arms[tests.seeing], ""
    probes = (arm.probes if summary.complete else None) or {}
    if probes and tests.probes.mostly_unanswered(tests.seeing):
        doubt = "Whether it sees is open: most probes were refused or cut off."
    elif probes and tests.blind and sees(summary.arms[tests.blind].probes or {}):
        doubt = "Whether it sees is open: it passes the probes without the pictures too."
    return image_finding(tests.settled(), _shown(summary), probes, tests.arrived, doubt)


def _shown(summary: Summary) -> list[RateContrast]:
    """The contrasts that stand beside the scores."""
    metrics = leading(arm.metrics for arm in summary.arms.values())
    return [c for c in summary.contrasts if c.metric in metrics]


def _plainest(run: Results) -> str:
    """The arm that is nearest to `full`, wherever it is listed."""
    parts, facts = parts_of(run), run.manifest.arms
    return min(run.arms, key=lambda a: (len(facts[a].uses), len(parts[a]), a != "latest", a))


def _path(arm: Outcomes, rates: PathRates) -> PathFinding:
    """The commonest phase against the next. More trials are not more patients."""
    strict, tasks = rates.composition.strict, rates.composition.task_accuracy
    unit = "patient" if arm.table.trials == 1 else "patient trial"
    text = f"In {arm.arm}, the whole path is right in {share(strict, unit)}"
    if strict.k == strict.n:
        return PathFinding(verdict="holds", phase=None, text=f"{text}.")
    text += f", and {share(tasks, 'task')} on those paths are right."
    paths = arm.where("strict")
    wrong = paths.take(~paths["right"])
    first = wrong.take(firsts(wrong["play"]))
    errors, patients = first.take(answered(first)), paths.per_patient().leads
    if silent := len(first) - len(errors):
        text += f" In {count(silent, unit)} it first breaks at a reply that gives no answer."
    if not errors:
        return PathFinding(verdict="inconclusive", phase=None, text=text)
    (phase, most), *others = sorted(errors.by("phase"), key=lambda each: -len(each[1]))
    changes = np.isin(patients["play"], most["play"]).astype(int)
    changes -= np.isin(patients["play"], others[0][1]["play"] if others else ())
    lead = difference(changes, patients["cluster"])
    located = (lead.low or 0) > 0
    text += (
        f" {'Otherwise it' if silent else 'It'} breaks most often at {phase.replace('_', ' ')} "
        f"({len(most):,} of {count(len(errors), 'first error')}"
        f"{'' if located else ', too few to single it out'}); with that phase forgiven, "
        f"{rates.forgiven[phase].value or 0:.0%} would succeed."
    )
    verdict: Literal["located", "inconclusive"] = "located" if located else "inconclusive"
    return PathFinding(verdict=verdict, phase=phase, text=text, lead=lead)
