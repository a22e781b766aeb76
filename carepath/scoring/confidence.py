"""Each answer's confidence, how good it is, and the rule for escalating patients that it allows."""

from collections.abc import Iterator
from typing import Literal, cast

import numpy as np

from carepath._util.wording import count
from carepath.answers import Value, declining
from carepath.answers.offering import as_offered, recorded_form
from carepath.cohort.gold import is_right
from carepath.confidence import calibration, escalation
from carepath.confidence.logprobs import answer_probability, rival_probability
from carepath.confidence.stated import stated_probability
from carepath.config.schema import Source
from carepath.scoring.contrasts import settle, unsettled, verdict_of
from carepath.scoring.estimates import Flags, Values, estimate, paired_test, rate
from carepath.scoring.metrics import METRICS
from carepath.scoring.outcomes import CONSTANT, STATUSES, Outcomes, Play, Table, columns
from carepath.scoring.results import Results, TaskResult
from carepath.scoring.votes import VOTE
from carepath.stats.values import Contrast, Interval, Points, Rate, Record, RunWarning, Share

_CURVE_STEPS = 20
_SURE = 0.99


class Bin(Record):
    """Answers of like confidence: its mean, and how many were right."""

    confidence: Share
    right: Rate


class Kept(Record):
    """The patients whose every answer reaches a threshold, and those of them who fail."""

    threshold: Share
    kept: Rate
    wrong: Rate


class Confidence(Record):
    """Over the `n` answers that have a confidence. `coverage` is over all patients."""

    auroc: Interval
    brier: Interval
    ece: Interval
    n: int
    unanswered: int
    """Replies with no answer. It would be no feat to tell them from right ones."""
    unrated: int
    """Answers that came without a confidence."""
    reliability: list[Bin]
    coverage: list[Kept]


class Escalation(Record):
    """With 95% confidence, at most `risk` of the patients kept at `threshold` fail.

    It is null where none can be certified. Then nobody is kept, and about `patients_needed` like
    these would give one, which is null if no number would. `fewest_patients` would if none failed.
    """

    risk: Share
    metric: Literal["strict", "all_right"]
    unit: Literal["patient", "cluster"]
    """Where patients share clusters, the guarantee gives each cluster the same weight."""
    open_tasks: int
    """They have no confidence, so they hold no patient back, though they can fail one."""
    eligible: int
    """The patients whom some threshold keeps, since none of their answers lacks a confidence."""
    threshold: Share | None
    kept: Rate
    wrong: Rate
    patients_needed: int | None
    fewest_patients: int


class GoldContrast(Contrast):
    """Of the gold's mean probability, on the `n` single choices where both arms know it.

    It is mostly unknown where it is small, so the interval also covers whatever the mean could be
    with the other single choices that both answered. `p` is null if that changes the verdict.
    """

    value: Share | None
    reference: Share | None
    n: int
    left_out: int


def source_of_confidence(results: Results) -> Source | None:
    return cast("Source | None", results.manifest.requests.settings.get("confidence"))


def has_logprobs(results: Results) -> bool:
    return source_of_confidence(results) == "logprobs"


def confidence_of(result: TaskResult, source: Source | None) -> float | None:
    """None where there is no answer, or its confidence is unknown. The gold plays no part."""
    task, reply = result.task, result.reply
    if source is None or reply is None or (said := _said(result)) is None:
        return None
    if source == "stated":
        return stated_probability(reply)
    if source == "votes":
        return vote["agreed"] / vote["samples"] if (vote := result.record.get(VOTE)) else None
    form = recorded_form(task.form, result.record)
    return answer_probability(reply, form, as_offered(form, said))


def gold_probability(result: TaskResult) -> tuple[float, float] | None:
    """The least and the most that it can be, with the options that are accepted beside the gold.

    None unless a single choice was answered.
    """
    task, said = result.task, result.extracted
    form = recorded_form(task.form, result.record)
    if form.kind != "choice" or not isinstance(said, str) or result.reply is None:
        return None
    right = [x for x in form.options if is_right(task, form.stands_for.get(x, x))]
    given = str(as_offered(form, said))
    if (known := rival_probability(result.reply, form, given, right)) is not None:
        return known, known
    own = answer_probability(result.reply, form, given) or 0.0
    return (own, 1.0) if given in right else (0.0, 1 - own)


@columns("confidence", "rated", "unanswered")
def rating(play: Play) -> Iterator[tuple[float, bool, bool] | None]:
    for each in play.results if play.arm != CONSTANT else ():
        found = confidence_of(each, source_of_confidence(play.table.run))
        own = found or 0.0, found is not None, _said(each) is None and not each.correct
        yield None if each.task.form.kind == "open" else own


@columns("gold_least", "gold_most")
def weighing_gold(play: Play) -> Iterator[tuple[float, float] | None]:
    return map(gold_probability, play.results if play.arm != CONSTANT else ())


def confidence(arm: Outcomes) -> Confidence | None:
    """None while results are missing, and where no answer has a confidence."""
    rows = arm.having(rating)
    if not (arm.complete and (rated := rows.where("rated"))):
        return None
    sure, right, clusters = rated["confidence"], rated["right"], rated["cluster"]
    bins = calibration.bins_of(sure)
    patients, least = _patients(arm)
    return Confidence(
        auroc=calibration.auroc(sure, right, clusters),
        brier=estimate((sure - right) ** 2, clusters),
        ece=calibration.ece(sure, right, clusters),
        n=len(rated),
        unanswered=rows["unanswered"].sum(),
        unrated=len(rows) - len(rated) - rows["unanswered"].sum(),
        reliability=[
            Bin(confidence=sure[bins == at].mean(), right=rated.take(bins == at).ratio("right"))
            for at in np.unique(bins)
        ],
        coverage=[
            Kept(threshold=threshold, **_keeping(patients, least >= threshold))
            for threshold in np.unique(escalation.thresholds(least, _CURVE_STEPS))[::-1]
        ],
    )


def escalating(arm: Outcomes) -> Escalation | None:
    risk = arm.table.run.manifest.config.get("risk")
    return None if risk is None else escalation_at(arm, risk)


def escalation_at(arm: Outcomes, risk: float) -> Escalation | None:
    """None while results are missing, and for an arm that applies to nobody."""
    if not (arm and arm.complete):
        return None
    patients, least = _patients(arm)
    failed = ~patients.counted(patients["right"])
    clusters = patients.leads["cluster"]
    found = list(escalation.candidates(least, failed, clusters))
    threshold, cohort = escalation.certified(found, risk), len(np.unique(patients["patient"]))
    return Escalation(
        risk=risk,
        metric="strict" if arm["strict"].any() else "all_right",
        unit="patient" if len(np.unique(clusters)) == cohort else "cluster",
        open_tasks=len(patients) - len(patients.having(rating)),
        eligible=np.count_nonzero(least),
        threshold=threshold,
        **_keeping(patients, least >= (threshold or np.inf)),
        patients_needed=None if threshold else escalation.needed(found, risk, cohort),
        fewest_patients=escalation.fewest(risk),
    )


def gold_contrasts(table: Table) -> list[GoldContrast]:
    """Each arm against the first. They are one family."""
    against, *arms = map(table.arm, table.arms)
    pairs = [arm.paired(against) for arm in arms]
    found = settle([_gold_contrast(*pair) for pair in pairs])
    return [_widened(each, *pair) for each, pair in zip(found, pairs, strict=True)]


def doubts(table: Table) -> Iterator[RunWarning]:
    for name in table.arms:
        if not (rows := table.arm(name).having(rating)).complete:
            continue
        rated = rows.where("rated")
        if unrated := int(len(rows) - len(rated) - rows["unanswered"].sum()):
            yield RunWarning(
                code="confidence_missing",
                text=f"In {name}, {count(unrated, 'answer')} of {len(rows):,} came with no "
                "confidence. Each is left out of the scores, and its patient is escalated.",
                shareable=True,
            )
        wrong = rated["confidence"][~rated["right"]]
        if has_logprobs(table.run) and len(wrong) >= 10 and np.median(wrong) >= _SURE:
            yield RunWarning(
                code="confidence_saturated",
                text=f"In {name}, most wrong answers have a probability of {_SURE:.0%} or more, as "
                "when an answer line only repeats what the reasoning decided. confidence=votes "
                "samples the reasoning too.",
                shareable=True,
            )


def _said(result: TaskResult) -> Value | None:
    """What decides a task that is not open. None if a part is missing, or says "unknown"."""
    task, said = result.task, result.extracted
    parts = {name: field for name, field in task.fields.items() if field.decides}
    said = {name: said.get(name) for name in parts} if isinstance(said, dict) else said
    given = said.items() if isinstance(said, dict) else [("", said)]
    if task.form.kind == "open" or any(
        x is None or (not parts.get(name, task).options and declining.undecided(str(x)))
        for name, x in given
    ):
        return None
    return said


def _patients(arm: Outcomes) -> tuple[Outcomes, Values]:
    """The rows that decide each patient's success, and the patient's least sure answer.

    It is 0 where a confidence is missing, or an open reply is empty, refused or cut off.
    """
    whole = arm.per_patient()
    patients = METRICS["strict"](arm) or whole
    closed = arm.table.filled(rating, arm.rows)[0]
    written = arm["right"] | (arm["status"] == STATUSES.index("ok"))
    least = whole.counted(np.where(~closed & written, np.inf, arm["confidence"]), np.minimum)
    counted = np.isin(whole.leads["play"], patients.leads["play"])
    return patients, np.nan_to_num(least[counted], posinf=0)


def _keeping(patients: Outcomes, kept: Flags) -> dict[str, Rate]:
    theirs = patients.take(np.isin(patients["play"], patients.leads["play"][kept]))
    return {
        "kept": rate(kept, patients.leads["cluster"], None),
        "wrong": theirs.rate(lambda rows: ~rows["right"], np.logical_or),
    }


def _gold_contrast(arm: Outcomes, against: Outcomes) -> GoldContrast:
    known = (
        rows.having(weighing_gold).where(lambda x: x["gold_least"] == x["gold_most"])
        for rows in (arm, against)
    )
    new, old = Outcomes.paired(*known)
    now, before = new["gold_least"], old["gold_least"]
    idle = arm.table.changes_nothing(arm.arm, against.arm)
    return unsettled(
        GoldContrast,
        None if idle else paired_test(now - before, new["cluster"]),
        missing=not (arm.complete and against.complete),
        arm=arm.arm,
        against=against.arm,
        metric="gold_probability",
        value=now.mean() if new else None,
        reference=before.mean() if new else None,
        n=len(new),
        left_out=len(arm) - len(new),
    )


def _widened(found: GoldContrast, arm: Outcomes, against: Outcomes) -> GoldContrast:
    if found.low is None or found.high is None:
        return found
    new, old = arm.having(weighing_gold).paired(against.having(weighing_gold))
    low = Points(min(found.low, (new["gold_least"] - old["gold_most"]).mean()))
    high = Points(max(found.high, (new["gold_most"] - old["gold_least"]).mean()))
    verdict = verdict_of(low, high)
    untested = {} if verdict == found.verdict else {"p": None, "p_adjusted": None}
    return found.model_copy(update={"low": low, "high": high, "verdict": verdict} | untested)
