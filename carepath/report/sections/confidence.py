"""Whether the model knows when it is right, and which patients it could keep."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from carepath._util.wording import count
from carepath.report.blocks import (
    LABEL,
    Block,
    Curves,
    Figure,
    Note,
    Plot,
    Series,
    Table,
    number,
    percent,
    share,
)
from carepath.report.runs import Arm, Report, arm_label
from carepath.report.sections.contrasts import how_to_read
from carepath.scoring.confidence import Confidence, Escalation
from carepath.scoring.summary import Summary
from carepath.stats.values import Interval


def confidence(report: Report) -> Iterator[Block]:
    rated = [(arm, of) for arm in report.arms if (of := arm.scores.confidence)]
    ruled = [(arm, rule) for arm in report.arms if (rule := arm.scores.escalation)]
    if ruled:
        yield from _escalation(report, ruled)
    if rated:
        yield _scores(report, rated)
        yield _reliability(rated)
        yield _coverage(rated, {of.risk for _, of in ruled})
    yield from report.per_run(_gold)


def _escalation(report: Report, ruled: Sequence[tuple[Arm, Escalation]]) -> Iterator[Block]:
    """Why nobody is kept stands under the table, where a narrow terminal has it too."""
    reasons = defaultdict[str, list[str]](list)
    for arm, rule in ruled:
        if rule.threshold is None:
            reasons[rule_in_words(rule)].append(arm.label)
        else:
            yield Note(f"{arm.label}: {rule_in_words(rule)}", finding=True)
    if notes := [*dict.fromkeys(_promise(rule) for _, rule in ruled if rule.threshold)]:
        notes.append(
            "The guarantee is for one arm, and for new patients who are like these. The share that "
            "is wrong was counted on the patients who chose the threshold, so it may flatter."
        )
    notes.append(f"This is {LABEL}.")
    notes += (f"{', '.join(arms)}: {reason}" for reason, arms in reasons.items())
    yield Table(
        "Escalation",
        [report.arm_heading, "Risk", "Threshold", "Kept", "Wrong among kept", "Patients needed"],
        [[arm.label, x.risk, _threshold(x), x.kept, share(x.wrong), _need(x)] for arm, x in ruled],
        " ".join(notes),
        beside_brief=True,
    )


def rule_in_words(rule: Escalation) -> str:
    if rule.threshold is not None:
        return (
            f"The model keeps the {percent(rule.kept.value)} of patients whose every answer has a "
            f"confidence of {_threshold(rule)} or more, and the rest go to a clinician. "
            + _promise(rule)
        )
    if rule.patients_needed:
        why = f"at these rates it would take about {count(rule.patients_needed, 'patient')}"
    else:
        why = (
            "even the surest patients fail too often"
            if rule.eligible
            else "no patient has a confidence for every answer"
        ) + f". A model that never failed would need {count(rule.fewest_patients, 'patient')}"
    return f"No threshold can be certified at a risk of {100 * rule.risk:g}%, since {why}."


def _promise(rule: Escalation) -> str:
    return (
        f"With 95% confidence, at most {100 * rule.risk:g}% of kept patients fail"
        + ", where each cluster weighs the same, whatever its size" * (rule.unit == "cluster")
        + "."
        + " Open answers count in that, but have no confidence and hold no patient back."
        * bool(rule.open_tasks)
    )


def _need(rule: Escalation) -> str | None:
    if rule.patients_needed:
        return f"about {rule.patients_needed:,}"
    return None if rule.threshold else f"{rule.fewest_patients:,}, if none failed"


def _threshold(rule: Escalation) -> str:
    """Rounded down, and with three digits after any leading nines."""
    if rule.threshold is None:
        return "none"
    scale = 10 ** (3 - math.ceil(math.log10(1 - rule.threshold or 1)))
    return f"{math.floor(rule.threshold * scale + 1e-6) / scale:.15g}"


def _decimal(of: Interval) -> Figure | None:
    return number(of.value, 3, of.low, of.high)


def _scores(report: Report, rated: Sequence[tuple[Arm, Confidence]]) -> Table:
    header = [report.arm_heading, "AUROC", "Brier", "ECE", "Answers"]
    gaps = ["No answer", "No confidence"]
    if not any(of.unanswered or of.unrated for _, of in rated):
        gaps = []
    return Table(
        "Confidence",
        header + gaps,
        [
            [
                *(arm.label, _decimal(of.auroc), _decimal(of.brier), _decimal(of.ece), of.n),
                *(of.unanswered, of.unrated)[: len(gaps)],
            ]
            for arm, of in rated
        ],
        "AUROC is 0.5 where confidence means nothing. Lower is better for Brier, which is 0.25 for "
        "a constant 50%, and for the calibration error ECE."
        + " Tasks with no answer or no confidence are left out, so arms may differ in their tasks."
        * bool(gaps),
        beside_brief=True,
    )


def _reliability(rated: Sequence[tuple[Arm, Confidence]]) -> Plot:
    series = [Series(arm.label, [x.right for x in of.reliability], arm.colour) for arm, of in rated]
    places = [[x.confidence for x in of.reliability] for _, of in rated]
    return Plot(
        "Reliability",
        Curves(series, places, "Confidence", "Answers that are right", (0, 1)),
        "Answers are grouped into ten bins of confidence. Below the dashed line the model is too "
        "sure. Bands are 95% intervals, clustered by patient.",
    )


def _coverage(rated: Sequence[tuple[Arm, Confidence]], risks: set[float]) -> Plot:
    series = [Series(arm.label, [x.wrong for x in of.coverage], arm.colour) for arm, of in rated]
    places = [[x.kept.value or 0 for x in of.coverage] for _, of in rated]
    guide = (min(risks), min(risks)) if len(risks) == 1 else None
    return Plot(
        "Risk against coverage",
        Curves(series, places, "Patients kept, the surest first", "Kept patients who fail", guide),
        "A patient is as sure as their least sure answer. Bands are 95% intervals for one "
        "threshold at a time, so a threshold that is picked from them has no guarantee."
        + (f" The dashed line is the risk of {percent(guide[0])}." if guide else ""),
    )


def _gold(summary: Summary) -> Iterator[Table]:
    found = [each for each in summary.gold_contrasts or () if each.delta is not None]
    yield Table(
        "Change in the gold's probability",
        ["Contrast", "Change", "Reading", "p (Holm)", "From", "To", "Pairs", "Left out"],
        [
            [
                f"{arm_label(summary, c.arm)} vs {arm_label(summary, c.against)}",
                *(c, c.verdict, c.p_adjusted, c.reference, c.value, c.n, c.left_out),
            ]
            for c in found
        ],
        "It can move where the answer does not. It covers the single choices that both arms "
        "answered. The interval allows for any value of a gold that was too unlikely to be known. "
        + how_to_read(found),
    )
