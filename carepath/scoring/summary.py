"""`summary.json`. Each field names what fills it, so a new metric is one line here."""

from collections.abc import Iterator
from typing import Any, cast

from pydantic import JsonValue

from carepath.scoring.about import About, Missing, RunFacts
from carepath.scoring.accumulator import Accumulator
from carepath.scoring.benchmark import BenchmarkFacts, BenchmarkScores, Scores
from carepath.scoring.causes import CauseCounter, Causes
from carepath.scoring.confidence import (
    Confidence,
    Escalation,
    GoldContrast,
    confidence,
    doubts,
    escalating,
    gold_contrasts,
    has_logprobs,
    rating,
    source_of_confidence,
    weighing_gold,
)
from carepath.scoring.consistency import Consistency, consistency, fitting
from carepath.scoring.contrasts import GapContrast, RateContrast, contrasts, gap_contrasts
from carepath.scoring.controls import Explanations, explanations, following
from carepath.scoring.descriptions import PoorDescriptions
from carepath.scoring.extraction import Extraction, ExtractionCounter
from carepath.scoring.findings import RunFindings, findings_of
from carepath.scoring.flagged import Flagged
from carepath.scoring.habits import LetterHabit, lettered, letters, right_blind
from carepath.scoring.image_tests import ImageTests
from carepath.scoring.measures import balanced_accuracy, classes, graded, rubric_score
from carepath.scoring.methods import broken_latest
from carepath.scoring.metrics import Metric, PhaseRates, by_phase, by_stratum, overall
from carepath.scoring.orders import OrderScores, ordering, orders
from carepath.scoring.path import PathRates, path
from carepath.scoring.previous import Repeated, repeated, repeating
from carepath.scoring.probes import ProbeCounter
from carepath.scoring.results import EpisodeResult, Results
from carepath.scoring.retrieval import Retrieval, budgets, retrieval, retrieving, studies_context
from carepath.scoring.rubric.calibration import Calibration, CalibrationCounter
from carepath.scoring.rubric.judges import Judges
from carepath.scoring.rubric.scores import JudgeScores, PhaseCells
from carepath.scoring.serving import ServerFacts, Serving
from carepath.scoring.short_answers import ShortAnswers, overlapping, short_answers
from carepath.scoring.sources import A, RunTable, Source, always, metric, optional
from carepath.scoring.staging import Confusion, Staging
from carepath.scoring.twins import Twins, twinned, twins
from carepath.scoring.usage import Reading, ReadingTimes, Totals, UsageCounter
from carepath.scoring.votes import Votes, identical_votes, votes, voting
from carepath.stats.values import Mean, Rate, Record, RunWarning, absent

FORMAT = 2


class ArmSummary(Record):
    """One arm's results, over all trials.

    `by_stratum` is by key, value and metric, and `rubric` by judge. `statuses` is the sum of
    `statuses_by_trial`. `unflagged` is `metrics` over what has no undecided flag.
    """

    metrics: dict[str, Metric] = metric(overall, optional=False)
    unflagged: dict[str, Metric] | None = optional(Flagged, Flagged.of_arm)
    balanced_accuracy: Mean | None = metric(balanced_accuracy, classes)
    rubric_score: Mean | None = metric(rubric_score, graded)
    by_phase: dict[str, PhaseRates] = metric(by_phase, optional=False)
    by_stratum: dict[str, dict[str, dict[str, Rate]]] = metric(by_stratum, optional=False)
    path: PathRates | None = metric(path, optional=False)
    staging: dict[str, Confusion] = always(Staging, Staging.of_arm)
    benchmark: Scores | None = optional(BenchmarkScores, BenchmarkScores.of_arm)
    extraction: Extraction = always(ExtractionCounter, ExtractionCounter.of_arm)
    twins: Twins | None = metric(twins, twinned)
    consistency: Consistency | None = metric(consistency, fitting)
    repeated: Repeated | None = metric(repeated, repeating)
    orders: OrderScores | None = metric(orders, ordering)
    retrieval: Retrieval | None = metric(
        retrieval,
        retrieving,
        applies=studies_context,
        needs=(UsageCounter,),
        warnings=broken_latest,
    )
    rubric: dict[str, PhaseCells] | None = optional(Judges, Judges.of_arm)
    short_answers: ShortAnswers | None = metric(short_answers, overlapping)
    probes: dict[str, Metric] | None = optional(ProbeCounter, ProbeCounter.of_arm)
    letters: LetterHabit | None = metric(letters, lettered)
    right_blind: dict[str, Rate] | None = metric(right_blind)
    statuses: dict[str, int] = always(About, About.statuses)
    statuses_by_trial: list[dict[str, int]] = always(About, About.statuses_by_trial)
    uses: list[str] = always(About, About.uses)
    not_applicable: dict[str, int] = always(About, About.not_applicable)
    benchmark_items: list[Scores] | None = optional(BenchmarkScores, BenchmarkScores.items)
    usage: Totals = always(UsageCounter, UsageCounter.of_arm)
    reading: Reading | None = optional(ReadingTimes, ReadingTimes.of_arm)
    votes: Votes | None = metric(votes, voting, warnings=identical_votes)
    confidence: Confidence | None = metric(
        confidence, rating, applies=source_of_confidence, warnings=doubts
    )
    escalation: Escalation | None = metric(escalating, rating, applies=source_of_confidence)
    poor_descriptions: int | None = optional(PoorDescriptions, PoorDescriptions.of_arm)


class Summary(Record):
    """A run's results. `usage` is by who was called, and `rubric` and `calibration` by judge."""

    format: int
    complete: bool = always(About, About.complete)
    run: RunFacts = always(About, About.run)
    warnings: list[RunWarning]
    findings: RunFindings | None = absent()
    arms: dict[str, ArmSummary]
    missing: Missing = always(About, About.missing)
    contrasts: list[RateContrast] = always(RunTable, contrasts)
    explanations: Explanations = always(RunTable, explanations, following)
    rubric: dict[str, JudgeScores] | None = optional(Judges, Judges.overall)
    calibration: dict[str, dict[str, Calibration]] | None = optional(
        CalibrationCounter, CalibrationCounter.overall
    )
    benchmark: BenchmarkFacts | None = optional(BenchmarkScores, BenchmarkScores.overall)
    usage: dict[str, Totals] = always(UsageCounter, UsageCounter.overall)
    serving: dict[str, ServerFacts] | None = optional(Serving, Serving.facts)
    gap_contrasts: list[GapContrast] | None = optional(RunTable, gap_contrasts, budgets)
    gold_contrasts: list[GoldContrast] | None = optional(
        RunTable, gold_contrasts, has_logprobs, weighing_gold
    )
    causes: Causes | None = optional(CauseCounter, CauseCounter.overall)


class Summariser:
    """Add every patient, then take the result."""

    def __init__(self, results: Results) -> None:
        self._results = results
        self._made: dict[type[Accumulator], Accumulator] = {}
        self._sources: dict[type[Record], dict[str, Source]] = {
            model: {name: each for name, each in _sources(model) if each.applies(results)}
            for model in (Summary, ArmSummary)
        }
        self._every = [each for of in self._sources.values() for each in of.values()]
        for kind in (kind for each in self._every for kind in each.needs):
            self._make(kind)
        self._image_tests, self.table = self._make(ImageTests), self._make(RunTable)
        for more in filter(None, (each.columns for each in self._every)):
            self.table.include(more)

    def add(self, result: EpisodeResult) -> None:
        for accumulator in self._made.values():
            accumulator.add(result)

    def warnings(self) -> list[RunWarning]:
        found = [each.warnings() for each in self._made.values()]
        found += (each.warnings(self.table) for each in self._every if each.warnings)
        return [warning for of in found for warning in of]

    def result(self) -> Summary:
        arms = {arm: self._fields(ArmSummary, arm) for arm in self._results.arms}
        own = {"format": FORMAT, "arms": arms, "warnings": self.warnings()}
        summary = Summary.model_validate(self._fields(Summary) | own)
        return summary.model_copy(update={"findings": findings_of(summary, self._image_tests)})

    def _make(self, kind: type[A]) -> A:
        if kind not in self._made:
            self._made[kind] = kind(self._results, *map(self._make, kind.NEEDS))
        return cast("A", self._made[kind])

    def _fields(self, model: type[Record], *arm: str) -> dict[str, Any]:
        return {
            name: source.read(*map(self._make, source.needs), *arm)
            for name, source in self._sources[model].items()
        }


def _sources(model: type[Record]) -> Iterator[tuple[str, Source]]:
    for name, field in model.model_fields.items():
        yield from ((name, item) for item in field.metadata if isinstance(item, Source))


def summary_of(results: Results) -> Summary:
    summariser = Summariser(results)
    for result in results.episodes():
        summariser.add(result)
    return summariser.result()


def json_schema() -> dict[str, JsonValue]:
    """For programs that read `summary.json`."""
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | Summary.model_json_schema()
