"""`summary.json`. Each field names what fills it, so a new metric is one line here."""

from collections.abc import Iterator
from typing import Any, Self, cast

from pydantic import JsonValue, model_validator

from carepath.scoring.about import About, Missing, RunFacts
from carepath.scoring.accumulator import Accumulator, Source, always, optional
from carepath.scoring.benchmark import BenchmarkFacts, BenchmarkScores, Scores
from carepath.scoring.consistency import Consistency, ConsistencyCounter
from carepath.scoring.contrasts import GapContrast, RateContrast, contrasts
from carepath.scoring.controls import Controls, Explanations
from carepath.scoring.descriptions import PoorDescriptions
from carepath.scoring.extraction import Extraction, ExtractionCounter
from carepath.scoring.findings import RunFindings, findings_of
from carepath.scoring.grid import Grid, RunGrid
from carepath.scoring.habits import Habits, LetterHabit
from carepath.scoring.image_tests import ImageTests
from carepath.scoring.metrics import Metric, PhaseRates, by_phase, by_stratum, overall
from carepath.scoring.orders import OrderCounter, OrderScores
from carepath.scoring.path import PathRates, path
from carepath.scoring.previous import PreviousCounter, Repeated
from carepath.scoring.probes import ProbeCounter
from carepath.scoring.repeats import ReusedCuts
from carepath.scoring.results import EpisodeResult, Results
from carepath.scoring.retrieval import Retrieval, RetrievalCounter
from carepath.scoring.rubric.calibration import Calibration, CalibrationCounter
from carepath.scoring.rubric.judges import Judges
from carepath.scoring.rubric.scores import JudgeScores, PhaseCells
from carepath.scoring.serving import ServerFacts, Serving
from carepath.scoring.short_answers import ShortAnswerCounter, ShortAnswers
from carepath.scoring.staging import Confusion, Staging
from carepath.scoring.trials import as_one_trial, copies
from carepath.scoring.twins import TwinCounter, Twins
from carepath.scoring.usage import Reading, ReadingTimes, Totals, UsageCounter
from carepath.scoring.values import Rate, Record, RunWarning, absent
from carepath.scoring.votes import VoteCounter, Votes

FORMAT = 1


class ArmScores(Record):
    """What is counted on the first trial, and again in `all_trials` on all of them together.

    `by_stratum` is by key, value and metric, and `rubric` by judge.
    """

    metrics: dict[str, Metric] = always(RunGrid, overall)
    by_phase: dict[str, PhaseRates] = always(RunGrid, by_phase)
    by_stratum: dict[str, dict[str, dict[str, Rate]]] = always(RunGrid, by_stratum)
    path: PathRates | None = always(RunGrid, path)
    staging: dict[str, Confusion] = always(Staging, Staging.of_arm)
    benchmark: Scores | None = optional(BenchmarkScores, BenchmarkScores.of_arm)
    extraction: Extraction = always(ExtractionCounter, ExtractionCounter.of_arm)
    twins: Twins | None = optional(TwinCounter, TwinCounter.of_arm)
    consistency: Consistency | None = optional(ConsistencyCounter, ConsistencyCounter.of_arm)
    repeated: Repeated | None = optional(PreviousCounter, PreviousCounter.of_arm)
    orders: OrderScores | None = optional(OrderCounter, OrderCounter.of_arm)
    retrieval: Retrieval | None = optional(RetrievalCounter, RetrievalCounter.of_arm)
    rubric: dict[str, PhaseCells] | None = optional(Judges, Judges.of_arm)
    short_answers: ShortAnswers | None = optional(ShortAnswerCounter, ShortAnswerCounter.of_arm)
    probes: dict[str, Metric] | None = optional(ProbeCounter, ProbeCounter.of_arm)
    letters: LetterHabit | None = optional(Habits, Habits.letters)
    right_blind: dict[str, Rate] | None = optional(Habits, Habits.right_blind)


class ArmSummary(ArmScores):
    """One arm's results. `statuses` is the sum of `statuses_by_trial`."""

    statuses: dict[str, int] = always(About, About.statuses)
    statuses_by_trial: list[dict[str, int]] | None = optional(About, About.statuses_by_trial)
    uses: list[str] = always(About, About.uses)
    not_applicable: dict[str, int] = always(About, About.not_applicable)
    benchmark_items: list[Scores] | None = optional(BenchmarkScores, BenchmarkScores.items)
    usage: Totals = always(UsageCounter, UsageCounter.of_arm)
    reading: Reading | None = optional(ReadingTimes, ReadingTimes.of_arm)
    votes: Votes | None = optional(VoteCounter, VoteCounter.of_arm)
    poor_descriptions: int | None = optional(PoorDescriptions, PoorDescriptions.of_arm)
    all_trials: ArmScores | None = absent()


class RunScores(Record):
    """As `ArmScores`, for what rests on several arms. `rubric` and `calibration` are by judge."""

    explanations: Explanations = always(Controls, Controls.explanations)
    rubric: dict[str, JudgeScores] | None = optional(Judges, Judges.overall)
    calibration: dict[str, dict[str, Calibration]] | None = optional(
        CalibrationCounter, CalibrationCounter.overall
    )


class Summary(RunScores):
    """A run's results. `usage` is by who was called."""

    format: int
    complete: bool = always(About, About.complete)
    run: RunFacts = always(About, About.run)
    warnings: list[RunWarning]
    findings: RunFindings | None = absent()
    arms: dict[str, ArmSummary]
    missing: Missing = always(About, About.missing)
    contrasts: list[RateContrast] = always(RunGrid, contrasts)
    benchmark: BenchmarkFacts | None = optional(BenchmarkScores, BenchmarkScores.overall)
    usage: dict[str, Totals] = always(UsageCounter, UsageCounter.overall)
    serving: dict[str, ServerFacts] | None = optional(Serving, Serving.facts)
    gap_contrasts: list[GapContrast] | None = optional(RetrievalCounter, RetrievalCounter.gaps)
    all_trials: RunScores | None = absent()

    def over_trials(self) -> Self:
        """What people are shown: the figures of all trials, in the place of the first one's."""
        if not self.all_trials:
            return self
        arms = {name: _over_trials(arm) for name, arm in self.arms.items()}
        return self.model_copy(update={**dict(self.all_trials), "arms": arms, "all_trials": None})

    @model_validator(mode="before")
    @classmethod
    def _with_baselines(cls, data: Any) -> Any:
        """A stored summary with no `warnings` has baselines on its metrics alone."""
        if isinstance(data, dict) and "warnings" not in data:
            return _null_baselines(data | {"warnings": []})
        return data


def _over_trials(arm: ArmSummary) -> ArmSummary:
    pooled = arm.all_trials or arm
    metrics = {
        name: metric.model_copy(update={"trials": arm.metrics[name].trials})
        for name, metric in pooled.metrics.items()
    }
    return arm.model_copy(update={**dict(pooled), "metrics": metrics, "all_trials": None})


def _null_baselines(data: JsonValue) -> JsonValue:
    if isinstance(data, list):
        return list(map(_null_baselines, data))
    if not isinstance(data, dict):
        return data
    if data.keys() == Rate.model_fields.keys() - {"baseline"}:
        return data | {"baseline": None}
    return {key: _null_baselines(value) for key, value in data.items()}


class Summariser:
    """Add every patient, then take the result."""

    def __init__(self, results: Results) -> None:
        self._results = results
        self._own = _Accumulators(results, Summary, ArmSummary)
        self._image_tests = cast("ImageTests", self._own.make(ImageTests))
        self._own.make(ReusedCuts)
        self._pooled = None
        if results.trials > 1:
            self._pooled = _Accumulators(as_one_trial(results), RunScores, ArmScores)

    @property
    def grid(self) -> Grid:
        return cast("Grid", self._own.made[RunGrid])

    def add(self, result: EpisodeResult) -> None:
        self._own.add(result)
        if self._pooled:
            for each in copies(result, self._results.trials):
                self._pooled.add(each)

    def warnings(self) -> list[RunWarning]:
        return [warning for each in self._own.made.values() for warning in each.warnings()]

    def result(self) -> Summary:
        arms = {arm: self._own.fields(ArmSummary, arm) for arm in self._results.arms}
        found = self._own.fields(Summary)
        if self._pooled:
            for arm, fields in arms.items():
                fields["all_trials"] = self._pooled.fields(ArmScores, arm)
            found["all_trials"] = pooled = self._pooled.fields(RunScores)
            # This contrast already pairs every trial, and counts patients rather than copies.
            lesion = {"lesion": found["explanations"].lesion}
            pooled["explanations"] = pooled["explanations"].model_copy(update=lesion)
        own = {"format": FORMAT, "arms": arms, "warnings": self.warnings()}
        summary = Summary.model_validate(found | own)
        return summary.model_copy(update={"findings": findings_of(summary, self._image_tests)})


class _Accumulators:
    """One of each class that the fields of these models name."""

    def __init__(self, results: Results, *models: type[Record]) -> None:
        self._results = results
        self.made: dict[type[Accumulator], Accumulator] = {}
        self.make(About)  # first, so that its warnings are
        for _, source in (found for model in models for found in _sources(model)):
            if source.accumulator.applies(results):
                self.make(source.accumulator)

    def add(self, result: EpisodeResult) -> None:
        for accumulator in self.made.values():
            accumulator.add(result)

    def make(self, kind: type[Accumulator]) -> Accumulator:
        if kind not in self.made:
            self.made[kind] = kind(self._results, *map(self.make, kind.NEEDS))
        return self.made[kind]

    def fields(self, model: type[Record], *arm: str) -> dict[str, Any]:
        return {
            name: source.read(self.made[source.accumulator], *arm)
            for name, source in _sources(model)
            if source.accumulator in self.made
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
