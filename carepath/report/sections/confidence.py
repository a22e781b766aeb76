"""Whether the model knows when it is right, and which patients it could keep."""

import math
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
from carepath.report.runs import Arm, Report
from carepath.report.sections.contrasts import how_to_read
from carepath.scoring.confidence import Confidence, Escalation
from carepath.scoring.summary import Summary
from carepath.stats.values import Interval


def confidence(report: Report) -> Iterator[Block]:
    rated = [(arm, of) for arm in report.arms if (of := arm.scores.confidence)]
    ruled = [(arm, rule) for arm in report.arms if (rule := arm.scores.escalation)]
    if ruled:
        yield from (Note(f"{arm.label}: {rule_in_words(of)}", finding=True) for arm, of in ruled)
        yield Table(
            "Escalation",
            [
                report.arm_heading,
                "Risk",
                "Threshold",
                "Kept",
                "Wrong among kept",
                "Patients needed",
            ],
            [
                [arm.label, of.risk, _threshold(of), of.kept, share(of.wrong), of.patients_needed]
                for arm, of in ruled
            ],
            "The guarantee is for one arm, and for new patients who are like these. The share that "
            "is wrong was counted on the patients who chose the threshold, so it may flatter. "
            f"This is {LABEL}.",
            beside_brief=True,
        )
    if rated:
        yield _scores(report, rated)
        yield _reliability(rated)
        yield _coverage(rated, {of.risk for _, of in ruled})
    yield from report.per_run(_gold)


def rule_in_words(rule: Escalation) -> str:
    risk = f"{100 * rule.risk:g}%"
    if rule.threshold is not None:
        return (
            f"The model keeps the {rule.kept.k:,} of {rule.kept.n:,} patients whose every answer "
            f"has a confidence of {_threshold(rule)} or more. With 95% confidence, at most {risk} "
            "of such patients fail. The rest go to a clinician."
        )
    more = (
        f"At these rates it would take about {count(rule.patients_needed, 'patient')}"
        if rule.patients_needed
        else "At these rates no number of patients would do, since even the surest fail too often"
    )
    return (
        f"No threshold can be certified at a risk of {risk}, so every patient goes to a clinician. "
        f"{more}. Any model needs at least {count(rule.fewest_patients, 'kept patient')}."
    )


def _threshold(rule: Escalation) -> str:
    """Rounded down, and with three digits after any leading nines."""
    if rule.threshold is None:
        return "none"
    scale = 10 ** (3 - math.ceil(math.log10(1 - rule.threshold or 1)))
    return f"{math.floor(rule.threshold * scale + 1e-6) / scale:.15g}"


def _decimal(of: Interval) -> Figure | None:
    return number(of.value, 3, of.low, of.high)


def _scores(report: Report, rated: Sequence[tuple[Arm, Confidence]]) -> Table:
    header = [report.arm_heading, "AUROC", "Brier", "ECE", "Tasks"]
    gaps = ["No answer", "No confidence", "AUROC without those"]
    if not any(of.unanswered or of.unrated for _, of in rated):
        gaps = []
    return Table(
        "Confidence",
        header + gaps,
        [
            [
                *(arm.label, _decimal(of.auroc), _decimal(of.brier), _decimal(of.ece), of.n),
                *(of.unanswered, of.unrated, _decimal(of.auroc_rated))[: len(gaps)],
            ]
            for arm, of in rated
        ],
        "AUROC is 0.5 where confidence means nothing. Lower is better for Brier, which is 0.25 for "
        "a constant 50%, and for the calibration error ECE."
        + " A task with no answer or no confidence counts as 0."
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
                *(f"{c.arm} vs {c.against}", c, c.verdict, c.p_adjusted),
                *(c.reference, c.value, c.n, c.left_out),
            ]
            for c in found
        ],
        "It can move where the answer does not. It is known for a single choice that both arms "
        f"answered, and other tasks are left out. {how_to_read(found)}",
    )
