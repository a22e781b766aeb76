"""The acceptance record: what was tested, against what, and every case that failed."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

from pydantic import JsonValue

from carepath._util.files import read_text
from carepath._util.hashing import digest
from carepath._util.version import __version__
from carepath._util.wording import suggest
from carepath.answers import Policy
from carepath.errors import InputError
from carepath.gate.evidence import Evidence
from carepath.gate.policy import PolicyFile, Unit
from carepath.gate.rules import Finding, Found, Place, findings
from carepath.report.blocks import LABEL
from carepath.scoring.comparison import other_causes
from carepath.scoring.metrics import Metric
from carepath.scoring.results import Results
from carepath.stats.values import Record, absent
from carepath.store.folder import run_folder
from carepath.store.store import Store

FORMAT = 2


class PolicyUsed(Record):
    name: str
    unit: Unit
    path: str
    sha256: str
    text: str


class RunTested(Record):
    path: str
    started: str
    complete: bool
    arm: str
    trials: int
    extraction: Policy
    judge: dict[str, JsonValue] | None
    replies_hash: str
    versions: dict[str, JsonValue]


class ModelUsed(Record):
    name: str
    settings: dict[str, JsonValue]


class ModelTested(ModelUsed):
    served_as: list[str]


class Prompts(Record):
    settings: dict[str, JsonValue]
    arm_settings: dict[str, JsonValue]
    arm_own: dict[str, JsonValue] | None = absent()
    aux: dict[str, JsonValue] | None = absent()
    requests_hash: str


class CohortUsed(Record):
    name: str
    hash: str
    patients: int
    synthetic_patients: int
    clinical_patients: int
    tasks: int


class EarlierRun(Record):
    path: str
    started: str
    model: ModelUsed


class RuleResult(Record):
    number: int
    kind: str
    rule: str
    required: str
    met: bool
    found: Found


class FailingCase(Record):
    """A task that is not right or that counts against a rule, whether or not that is met."""

    episode: str
    task: str
    trial: int
    phase: str
    status: str
    correct: bool | None
    answer: JsonValue
    gold: JsonValue
    unmet_criteria: dict[str, str]
    rules: list[int]


class Acceptance(Record):
    """`acceptance.json`. `notes` are whatever limits what an acceptance means."""

    format: int = FORMAT
    accepted: bool
    label: str = LABEL
    written: str
    carepath: str
    policy: PolicyUsed
    run: RunTested
    model: ModelTested
    prompts: Prompts
    cohort: CohortUsed
    earlier_runs: dict[str, EarlierRun]
    metrics: dict[str, Metric]
    unflagged: dict[str, Metric] | None = absent()
    rules: list[RuleResult]
    may_not_decide: list[str]
    notes: list[str]
    failing_cases: list[FailingCase]


def record_of(folder: Path, file: PolicyFile) -> Acceptance:
    """Scored from the stores, so an edited `summary.json` changes nothing."""
    with ExitStack() as stack:
        results = Results(stack.enter_context(Store(folder)))
        arm = file.policy.arm or results.arms[0]
        if arm not in results.arms:
            raise file.fault(("arm",), f"the run has no arm {arm!r}. {suggest(arm, results.arms)}")
        earlier, differences = _earlier_runs(file, results, arm, stack)
        evidence = Evidence(results, arm, earlier)
    found = findings(file, evidence)
    return Acceptance(
        accepted=all(finding.met for finding in found),
        written=datetime.now(UTC).isoformat(timespec="seconds"),
        carepath=__version__,
        policy=_policy(file),
        run=_run(evidence),
        model=ModelTested(**dict(_model(results)), served_as=sorted(evidence.served)),
        prompts=Prompts(
            settings=results.manifest.requests.settings,
            arm_settings=results.manifest.arms[arm].settings,
            arm_own=results.manifest.arms[arm].own or None,
            aux={name: each.identity for name, each in results.manifest.aux.items()} or None,
            requests_hash=digest(evidence.requests),
        ),
        cohort=_cohort(results),
        earlier_runs={name: _earlier(run) for name, run in earlier.items()},
        metrics=evidence.summary.arms[arm].metrics,
        unflagged=evidence.summary.arms[arm].unflagged,
        rules=[
            RuleResult(
                number=n, kind=f.kind, rule=f.rule, required=f.required, met=f.met, found=f.found
            )
            for n, f in enumerate(found, 1)
        ],
        may_not_decide=[reserved.text for reserved in file.policy.may_not_decide],
        notes=[*_notes(evidence), *differences],
        failing_cases=list(_failing_cases(evidence, found)),
    )


def _earlier_runs(
    file: PolicyFile, results: Results, arm: str, stack: ExitStack
) -> tuple[dict[str, Results], list[str]]:
    """The runs that the policy names, and what else than the model differs in them."""
    runs: dict[str, Results] = {}
    differences = []
    for index, rule in enumerate(file.policy.no_regression):
        if rule.run in runs:
            continue
        try:
            folder = run_folder(file.path.parent / Path(rule.run).expanduser())
            run = runs[rule.run] = Results(stack.enter_context(Store(folder)))
            if folder.samefile(results.store.folder):
                raise InputError("this is the run under test. Name an earlier one.")
            differences += other_causes({str(folder): run, "this run": results}, arm)
        except (InputError, RuntimeError, ValueError) as error:  # the last two: impossible paths
            raise file.fault(("no_regression", index, "run"), str(error)) from None
    return runs, differences


def _policy(file: PolicyFile) -> PolicyUsed:
    return PolicyUsed(
        name=file.policy.name or file.path.stem,
        unit=file.policy.unit,
        path=str(file.path),
        sha256=hashlib.sha256(file.path.read_bytes()).hexdigest(),
        text=read_text(file.path),
    )


def _run(evidence: Evidence) -> RunTested:
    results, manifest = evidence.results, evidence.results.manifest
    return RunTested(
        path=str(results.store.folder),
        started=manifest.started,
        complete=evidence.summary.complete,
        arm=evidence.arm,
        trials=results.trials,
        extraction=results.policy,
        judge={name: manifest.judge(name).identity for name in results.judges[:1]} or None,
        replies_hash=digest(evidence.replies),
        versions=manifest.versions,
    )


def _cohort(results: Results) -> CohortUsed:
    manifest, facts = results.manifest, results.manifest.cohort.facts
    return CohortUsed(
        name=manifest.cohort.name,
        hash=manifest.cohort_hash,
        patients=facts.episodes,
        synthetic_patients=facts.synthetic,
        clinical_patients=facts.clinical,
        tasks=facts.tasks,
    )


def _model(results: Results) -> ModelUsed:
    return ModelUsed(name=results.manifest.model_name, settings=results.manifest.model.identity)


def _earlier(run: Results) -> EarlierRun:
    return EarlierRun(path=str(run.store.folder), started=run.manifest.started, model=_model(run))


def _notes(evidence: Evidence) -> Iterator[str]:
    run = evidence.summary.run
    if run.synthetic_patients:
        yield f"Synthetic patients: {run.synthetic_patients:,} of {run.patients:,}."
    yield from (warning.text for warning in evidence.summary.warnings)


def _failing_cases(evidence: Evidence, found: Sequence[Finding]) -> Iterator[FailingCase]:
    rules: defaultdict[Place, list[int]] = defaultdict(list)
    for number, finding in enumerate(found, 1):
        for place in finding.against:
            rules[place].append(number)
    for index, row in enumerate(evidence.rows):
        for trial, outcome in enumerate(row.outcomes):
            if not outcome.correct or (index, trial) in rules:
                yield FailingCase(
                    episode=row.episode,
                    task=row.task,
                    trial=trial,
                    phase=row.phase,
                    status=outcome.status,
                    correct=outcome.correct,
                    answer=outcome.answer,
                    gold=row.gold,
                    unmet_criteria=dict(outcome.unmet),
                    rules=rules.get((index, trial), []),
                )
