"""Each rule of a policy, held against the evidence. A rule with nothing to count is not met."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from carepath._util.wording import count
from carepath.gate.evidence import RUN, Evidence, Outcome, Row
from carepath.gate.policy import (
    Escalating,
    MajorError,
    Measured,
    NoRegression,
    PolicyFile,
    Reserved,
    Scope,
    Threshold,
    Unit,
)
from carepath.gate.scopes import Unknown, answers, selections
from carepath.scoring.confidence import Escalation, escalation_at, source_of_confidence
from carepath.scoring.estimates import Flags, difference
from carepath.scoring.metrics import METRICS
from carepath.scoring.outcomes import CONSTANT, FAILED, Outcomes
from carepath.stats.values import Difference, Rate, Record, RunWarning

_ROUNDING = 1e-12  # so that 123 of 1,000 reaches 12.3%

Place = tuple[int, int]
"""A row and a trial."""


class Count(Record):
    k: int


class WorstRate(Rate):
    """With several trials a rule must hold in each, so the worst is the one on record."""

    trial: int
    unit: Unit


class Change(Difference):
    """This run less an earlier one, whose `missing` results would flatter this one."""

    n: int
    gained: int
    lost: int
    missing: int
    unit: Unit


Found = Count | WorstRate | Change | Escalation | RunWarning


@dataclass(frozen=True)
class Finding:
    """`kind` is the policy's key. `against` holds the cases that count against the rule."""

    kind: str
    rule: str
    required: str
    met: bool
    found: Found
    against: Sequence[Place] = field(default=(), repr=False)


def findings(file: PolicyFile, evidence: Evidence) -> list[Finding]:
    policy = file.policy
    found = list(_conditions(policy.min_patients, evidence))
    checks: dict[str, Callable[[Any, Unit, Evidence], Iterator[Finding]]] = {
        "thresholds": _threshold,
        "major_errors": _major_errors,
        "no_regression": _no_regression,
        "may_not_decide": _reserved,
        "escalation": _escalation,
    }
    for key, check in checks.items():
        for index, rule in enumerate(getattr(policy, key)):
            try:
                found += check(rule, policy.unit, evidence)
            except Unknown as error:
                raise file.fault((key, index, error.key), error.problem) from None
    return found


def _conditions(min_patients: int, evidence: Evidence) -> Iterator[Finding]:
    missing = evidence.summary.missing.count
    unanswered = [
        (index, trial)
        for index, row in enumerate(evidence.rows)
        for trial, outcome in enumerate(row.outcomes)
        if outcome.correct is None
    ]
    yield Finding("complete", "missing results", "none", not missing, Count(k=missing), unanswered)
    if min_patients:
        played = len({row.episode for row in evidence.rows if row.outcomes})
        required = f"at least {min_patients:,}"
        yield Finding("min_patients", "patients", required, played >= min_patients, Count(k=played))


def _measures(rule: Measured, unit: Unit, evidence: Evidence) -> Iterator[tuple[str, Outcomes]]:
    metric = rule.metric
    if metric is None and (unit == "task" or not (rule.phase or rule.task)):
        metric = "strict" if unit == "patient" else "task_accuracy"
    measure = METRICS[metric] if metric else Outcomes.per_patient
    for label, rows in selections(rule, evidence, within=measure(evidence.outcomes[RUN])):
        yield _named(metric or "all_right", label), rows


def _threshold(rule: Threshold, unit: Unit, evidence: Evidence) -> Iterator[Finding]:
    end = "low" if rule.use == "bound" else "value"
    required = f"{'lower bound ' * (end == 'low')}at least {_percent(rule.at_least)}"
    for label, rows in _measures(rule, unit, evidence):
        rates = (each.rate() for each in rows.by_trial())
        found = min(_numbered(rates, rule.unit(unit)), key=lambda x: getattr(x, end) or 0)
        met = bool(found.n) and getattr(found, end) >= rule.at_least - _ROUNDING
        yield Finding("thresholds", label, required, met, found, _places(rows, ~rows["right"]))


def _no_regression(rule: NoRegression, unit: Unit, evidence: Evidence) -> Iterator[Finding]:
    """Paired on the trials that both runs have."""
    end = "low" if rule.use == "bound" else "delta"
    fall = f"at most {100 * rule.margin:g} points lower" if rule.margin else "no lower"
    required = f"{'lower bound ' * (end == 'low')}{fall}"
    for label, rows in _measures(rule, unit, evidence):
        new, old = rows.paired(evidence.outcomes[rule.run])
        changes = new.counted(new["right"]).astype(int) - new.counted(old["right"])
        found = Change(
            **dict(difference(changes, new.leads["cluster"])),
            n=len(changes),
            gained=(changes > 0).sum(),
            lost=(changes < 0).sum(),
            missing=(old["status"] == FAILED).sum(),
            unit=rule.unit(unit),
        )
        met = found.n and not found.missing and getattr(found, end) >= -rule.margin - _ROUNDING
        name, lost = f"{label} against {rule.run}", _places(new, old["right"] & ~new["right"])
        yield Finding("no_regression", name, required, bool(met), found, lost)


def _major_errors(rule: MajorError, unit: Unit, evidence: Evidence) -> Iterator[Finding]:
    every = _rows_of(rule, evidence)
    answered = answers("answered", rule.answered, every, evidence)
    gold = answers("gold", rule.gold, every, evidence)

    def counts(row: Row) -> bool:
        """A rate of missed diagnoses is a rate among the patients who have them."""
        if rule.critical:
            return row.has_critical
        return not gold or any(part.gold & gold for part in row.outcomes[0].parts)

    def is_major(outcome: Outcome) -> bool:
        if rule.critical:
            return outcome.critical_error
        if not (answered or gold):
            return outcome.correct is False
        return outcome.correct is not None and any(
            not part.right
            and (not answered or answered & (part.given - part.gold))
            and (not gold or gold & (part.gold - part.given))
            for part in outcome.parts
        )

    end = "k" if isinstance(rule.at_most, int) else "high" if rule.use == "bound" else "value"
    most = count(int(rule.at_most), unit) if end == "k" else _percent(rule.at_most)
    required = f"{'upper bound ' * (end == 'high')}at most {most}"
    for label, rows in _counted(rule, counts, evidence):
        found, against = _incidence(rows, is_major, unit, end, evidence)
        if rule.critical:  # a rubric has no constant answer
            found = found.model_copy(update={"baseline": None})
        met = bool(found.n) and getattr(found, end) <= rule.at_most + _ROUNDING
        name = _named(rule.name or _describe(rule), label)
        yield Finding("major_errors", name, required, met, found, against)


def _describe(rule: MajorError) -> str:
    if rule.critical:
        return "errors on critical criteria"
    answered = f" of {' or '.join(rule.answered)}" * bool(rule.answered)
    return f"wrong answers{answered}" + f" for {' or '.join(rule.gold)}" * bool(rule.gold)


def _reserved(rule: Reserved, unit: Unit, evidence: Evidence) -> Iterator[Finding]:
    if not rule.answered:
        return
    forbidden = answers("answered", rule.answered, _rows_of(rule, evidence), evidence)

    def decided(outcome: Outcome) -> bool:
        return any(part.given & forbidden for part in outcome.parts)

    for label, rows in _counted(rule, lambda row: bool(row.outcomes[0].parts), evidence):
        found, against = _incidence(rows, decided, unit, "k", evidence)
        met = bool(found.n) and not found.k
        required = f"never answers {' or '.join(rule.answered)}"
        yield Finding("may_not_decide", _named(rule.text, label), required, met, found, against)


def _escalation(rule: Escalating, unit: Unit, evidence: Evidence) -> Iterator[Finding]:
    """Certified afresh at the policy's own risk, whatever the run was scored with."""
    if not source_of_confidence(evidence.results):
        hint = "Make it again with confidence=logprobs, stated or votes."
        raise Unknown("risk", f"the run's answers have no confidence. {hint}")
    found = escalation_at(evidence.outcomes[RUN], rule.risk)
    kept = found.kept.value if found and found.threshold else None
    met = kept is not None and kept >= rule.kept_at_least - _ROUNDING
    least = f" that keeps at least {_percent(rule.kept_at_least)}" * bool(rule.kept_at_least)
    name = f"escalation at a risk of {_percent(rule.risk)}"
    nothing = RunWarning(code="no_escalation", text="nothing to certify")
    yield Finding("escalation", name, f"a certified threshold{least}", met, found or nothing)


def _rows_of(scope: Scope, evidence: Evidence) -> set[int]:
    found = _counted(scope, lambda row: True, evidence)
    return {item for _, rows in found for item in rows["item"].tolist()}


def _counted(
    scope: Scope, counts: Callable[[Row], bool], evidence: Evidence
) -> Iterator[tuple[str, Outcomes]]:
    flags = np.array([bool(row.outcomes) and counts(row) for row in evidence.rows])
    arm = evidence.outcomes[RUN]
    return selections(scope, evidence, within=arm.take(flags[arm["item"]]))


def _incidence(
    rows: Outcomes, hit: Callable[[Outcome], bool], unit: Unit, end: str, evidence: Evidence
) -> tuple[WorstRate, list[Place]]:
    """How many patients or tasks are hit, in the worst trial."""

    def hits(of: Outcomes) -> Flags:
        places = ((evidence.rows[item], trial) for item, trial in _places(of))
        found = (row.constant if of.arm == CONSTANT else row.outcomes[t] for row, t in places)
        return np.fromiter(map(hit, found), bool)

    trials = rows.per_patient(unit == "patient").by_trial()
    found = _numbered((each.rate(hits, np.logical_or) for each in trials), unit)
    return max(found, key=lambda found: getattr(found, end) or 0), _places(rows, hits(rows))


def _numbered(rates: Iterable[Rate], unit: Unit) -> Iterator[WorstRate]:
    return (WorstRate(**dict(rate), trial=trial, unit=unit) for trial, rate in enumerate(rates))


def _places(rows: Outcomes, chosen: Flags | None = None) -> list[Place]:
    rows = rows if chosen is None else rows.take(chosen)
    return list(zip(rows["item"].tolist(), rows["trial"].tolist(), strict=True))


def _named(name: str, label: str) -> str:
    return f"{name} ({label})" if label else name


def _percent(share: float) -> str:
    return f"{100 * share:g}%"
