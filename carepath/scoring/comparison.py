"""Several runs side by side: their ranks, and the paired difference of every two."""

import json
from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

from carepath._util.wording import suggest
from carepath.errors import InputError
from carepath.scoring.contrasts import RateContrast
from carepath.scoring.flagged import flags_of, unflagged
from carepath.scoring.measures import BALANCED, RUBRIC_SCORE, measured
from carepath.scoring.metrics import METRICS, Metric, overall
from carepath.scoring.outcomes import Outcomes
from carepath.scoring.pairing import paired, shared_patients
from carepath.scoring.ranking import Contest, Scored, Standings
from carepath.scoring.results import Results
from carepath.stats.values import Contrast, Mean, Record, RunWarning, absent

_MOST_PHASES = 12


class ComparedRun(Record):
    """`metrics` are over the trials that all the tested runs have.

    A run that has more says nothing here of how its trials vary.
    """

    model: str
    arm: str
    left_out: int
    cohort: int
    """The same number in runs that have the same patients."""
    metrics: dict[str, Metric]
    unflagged: dict[str, Metric] | None = absent()
    balanced_accuracy: Mean | None = absent()
    rubric_score: Mean | None = absent()
    warnings: list[RunWarning]

    def score(self, metric: str) -> Mean | None:
        return self.metrics[metric] if metric in self.metrics else vars(self)[metric]


class Ranked(Record):
    """`rank` is one more than the number of runs that are significantly better."""

    run: str
    rank: int | None
    why_unranked: str | None = absent()


class Comparison(Record):
    """`ranking` is by `metric`, best first, and `phase_ranks` by the same in each phase.

    `notes` say whatever else than the model could be behind a difference.
    """

    complete: bool
    patients: int
    synthetic_patients: int
    trials: int
    arm: str
    control: bool
    metric: str
    ranking: list[Ranked]
    phase_ranks: dict[str, dict[str, int]]
    notes: list[str]
    differs_in: list[str]
    """The keys of all settings that differ, the model's name included."""
    runs: dict[str, ComparedRun]
    contrasts: list[RateContrast]
    """Each run against each that was given before it, in each of `metrics`."""
    mean_contrasts: list[Contrast]
    """The same in balanced accuracy and rubric score, which count nothing as gained or lost."""

    def contrast(self, run: str, against: str, metric: str) -> Contrast | None:
        """Whichever of the two was given first."""
        for each in (*self.contrasts, *self.mean_contrasts):
            if each.metric == metric and {each.arm, each.against} == {run, against}:
                return each if each.arm == run else _turned(each)
        return None


def contest_of(
    runs: Mapping[str, Results], *, arm: str | None = None, overlap: bool = False
) -> Contest:
    """Of runs on the same patients, or on those whom they have in common."""
    _check_arm(runs, arm)
    patients = shared_patients(runs, overlap=overlap)
    return Contest(paired({name: Scored.of(run) for name, run in runs.items()}, patients), arm)


def comparison_of(contest: Contest, metric: str | None = None) -> Comparison:
    runs, metric = contest.runs, metric or contest.metric
    results = {name: run.results for name, run in runs.items()}
    arms = {name: run.arm(contest.arm) for name, run in runs.items()}
    standings = {name: contest.standings(name) for name in (*METRICS, BALANCED, RUBRIC_SCORE)}
    ranks = standings[metric].ranks
    unranked = sorted(runs.keys() - ranks, key=lambda name: contest.tie(name)[1:])
    patients = runs[(contest.tested or unranked)[0]]
    synthetic = sum(
        episode.source == "synthetic" and episode.id in ids
        for ids in [set(patients.table.patients)]
        for episode in patients.results.store.episodes()
    )
    differences = (
        results[a].manifest.differences(results[b].manifest, {arms[a]: arms[b]})
        for a, b in combinations(runs, 2)
    )
    contrasts = list(_contrasts(contest, standings))
    return Comparison(
        complete=all(contest.rows(name).complete for name in runs),
        patients=len(patients.table.patients),
        synthetic_patients=synthetic,
        trials=contest.trials,
        arm=contest.arm,
        control=contest.control,
        metric=metric,
        ranking=[
            *(Ranked(run=name, rank=ranks[name]) for name in sorted(ranks, key=ranks.__getitem__)),
            *(Ranked(run=n, rank=None, why_unranked=contest.reason(n)) for n in unranked),
        ],
        phase_ranks=dict(_phase_ranks(contest, metric)),
        notes=[
            *_settings(results, arms),
            *_trials({n: results[n] for n in ranks}),
            *flag_notes(runs),
        ],
        differs_in=list({each.key: 0 for found in differences for each in found}),
        runs={name: _compared(contest, name) for name in runs},
        contrasts=[each for each in contrasts if isinstance(each, RateContrast)],
        mean_contrasts=[each for each in contrasts if each.metric not in METRICS],
    )


def other_causes(runs: Mapping[str, Results], arm: str) -> list[str]:
    """The `notes` of these runs' comparison, which are refused unless they can be paired."""
    _check_arm(runs, arm)
    shared_patients(runs)
    return [*_settings(runs, dict.fromkeys(runs, arm)), *_trials(runs)]


def _check_arm(runs: Mapping[str, Results], wanted: str | None) -> None:
    for label, results in runs.items():
        if wanted and wanted not in results.arms:
            raise InputError(f"{label} has no arm {wanted!r}. {suggest(wanted, results.arms)}")


def _compared(contest: Contest, name: str) -> ComparedRun:
    run, rows = contest.runs[name], contest.rows(name)
    flags = flags_of(run.results)
    cut = {"trials": None} if len(rows) < len(run.table.arm(rows.arm)) else {}

    def shown(metrics: Mapping[str, Metric]) -> dict[str, Metric]:
        return {key: metric.model_copy(update=cut) for key, metric in metrics.items()}

    means = {key: measured(rows, key).score for key in (BALANCED, RUBRIC_SCORE)}
    return ComparedRun(
        model=run.results.manifest.model_name,
        arm=rows.arm,
        left_out=run.summary.run.patients - len(run.table.patients),
        cohort=run.cohort,
        metrics=shown(overall(rows)),
        unflagged=shown(unflagged(rows, flags)) if flags else None,
        **{key: mean for key, mean in means.items() if mean.value is not None},
        warnings=run.summary.warnings,
    )


def _phase_ranks(contest: Contest, metric: str) -> Iterator[tuple[str, dict[str, int]]]:
    phases = contest.runs[contest.tested[0]].table.phases if contest.tested else []
    for phase in phases if metric == RUBRIC_SCORE and 1 < len(phases) <= _MOST_PHASES else ():

        def part(rows: Outcomes, phase: str = phase) -> Outcomes:
            return rows.named("phase", [phase])

        yield phase, dict(contest.standings(metric, part).ranks)


def _contrasts(contest: Contest, standings: Mapping[str, Standings]) -> Iterator[Contrast]:
    for old, new in combinations(contest.runs, 2):
        if contest.runs[old].cohort != contest.runs[new].cohort:
            continue
        for metric, found in standings.items():
            if (old, new) in found.contrasts:
                contrast = _turned(found.contrasts[old, new])
            else:
                contrast = found.contrasts.get((new, old)) or _untested(contest, new, old, metric)
            if metric in METRICS or contrast.delta is not None:
                yield contrast.model_copy(update={"arm": new, "against": old})


def _untested(contest: Contest, new: str, old: str, metric: str) -> Contrast:
    """Runs that cannot be compared have a difference, and no verdict on it."""
    rows = contest.rows(new), contest.rows(old)
    contrast = measured(rows[0], metric).against(measured(rows[1], metric))
    verdict = "not_applicable" if all(each.complete for each in rows) else "incomplete"
    return contrast.model_copy(update={"p": None, "verdict": verdict})


def _turned(contrast: Contrast) -> Contrast:
    """The same contrast, seen from the other side."""
    own = dict(contrast)
    sides = [("arm", "against"), ("low", "high")]
    if isinstance(contrast, RateContrast):
        sides += ("value", "reference"), ("gained", "lost"), ("gained_by_status", "lost_by_status")
    turned: dict[str, Any] = own | {a: own[b] for x in sides for a, b in (x, x[::-1])}
    turned |= {key: turned[key] and -turned[key] for key in ("delta", "low", "high")}
    turned["verdict"] = {"higher": "lower", "lower": "higher"}.get(own["verdict"], own["verdict"])
    return type(contrast)(**turned)


def _settings(runs: Mapping[str, Results], arms: Mapping[str, str]) -> Iterator[str]:
    (first, own), *others = runs.items()
    for label, other in others:
        named = own.manifest.model_name != other.manifest.model_name
        said = (
            f"{each.key} is {_typed(each.old)} in {first} and {_typed(each.new)} in {label}."
            for each in own.manifest.differences(other.manifest, {arms[first]: arms[label]})
            if not (
                each.is_of_the_cohort
                or each.key == "trials"
                or (named and each.names_the_model)
                or (each.key == "confidence" and "stated" not in (each.old, each.new))
            )
        )
        yield from dict.fromkeys(said)


def _typed(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def flag_notes(runs: Mapping[str, Scored]) -> Iterator[str]:
    left_out = {
        frozenset((name, task) for name in run.table.patients for task in flags.get(name, ()))
        for run in runs.values()
        for flags in [flags_of(run.results)]
    }
    if len(left_out) > 1:
        yield (
            "The runs have different undecided flags, so their unflagged scores cover different "
            "tasks. Give each run's command again, which applies today's decisions with no call."
        )


def _trials(runs: Mapping[str, Results]) -> Iterator[str]:
    shared = min((results.trials for results in runs.values()), default=0)
    for label, results in runs.items():
        if results.trials > shared:
            yield (
                f"{label} is compared on the first {shared} of its {results.trials} trials, so its "
                "own report may give other rates. Give the runs the same trials= to use them all."
            )
