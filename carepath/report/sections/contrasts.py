"""Paired differences between arms, and what the controls explain."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from carepath._util.wording import count
from carepath.report.blocks import (
    Block,
    Cell,
    Figure,
    Note,
    Plot,
    Rows,
    Series,
    Table,
    figure,
    union,
    words,
)
from carepath.report.runs import Report
from carepath.report.sections.headline import metric_name, scores_table, with_unflagged
from carepath.scoring.contrasts import MARGIN, RateContrast
from carepath.scoring.controls import Conflict, ImageReliance
from carepath.scoring.metrics import leading
from carepath.scoring.summary import Summary
from carepath.stats.values import Contrast, Rate

MARKS = {"higher": "↑", "lower": "↓", "equivalent": "≈"}
_CORRECTED = (
    "Intervals are 95%, widened for the number of contrasts, so one that excludes 0 is significant."
)
_READINGS = {
    "inconclusive": "Inconclusive: these patients cannot tell a difference from none.",
    "equivalent": f"Equivalent: the whole interval is within {100 * MARGIN:.0f} points of zero.",
}


class _Named(NamedTuple):
    name: str
    colour: int
    of: RateContrast


def contrasts(report: Report) -> Iterator[Block]:
    named = [each for each in _named(report) if each.of.delta is not None]
    shown = leading(arm.scores.metrics for arm in report.arms)
    for metric in shown:
        yield from forest(metric_name(metric), [x for x in named if x.of.metric == metric])
    yield from _paired([each for each in named if each.of.metric in shown])
    yield from report.per_run(_explanations)
    yield _table("Contrasts in every metric", named, folded=True)
    yield _by_status(named)


def brief_table(report: Report) -> Table:
    """One run's leading metrics, with each arm's paired change in them."""
    own = [with_unflagged([x.label], x.scores.metrics, x.scores.unflagged) for x in report.arms]
    rows = [row for of_arm in own for row in of_arm]
    scores = scores_table("Scores", ["Arm"], rows, [report.runs[0].summary.run.trials])
    shown = leading(arm.scores.metrics for arm in report.arms)
    found = {(c.arm, c.metric): c for *_, c in _named(report) if c.metric in shown}
    if found:
        changes = (
            [None if apart else marked(found.get((arm.name, m))) for m in shown]
            for arm, of_arm in zip(report.arms, own, strict=True)
            for apart in range(len(of_arm))
        )
        scores = replace(
            scores,
            header=[*scores.header, *("Δ patients", "Δ tasks")[-len(shown) :]],
            rows=[[*row, *more] for row, more in zip(scores.rows, changes, strict=True)],
            note=f"{scores.note} {legend(found.values(), report.arms[0].name)} {_CORRECTED}",
        )
    return scores.with_constant_row()


def marked(contrast: Contrast | None) -> Figure | None:
    shown = figure(contrast)
    return replace(shown, marks=MARKS.get(contrast.verdict, "")) if shown and contrast else None


def legend(contrasts: Iterable[Contrast], against: str) -> str:
    """What the marks on these contrasts mean."""
    verdicts = {each.verdict for each in contrasts}
    meanings = [f"{mark} {verdict}" for verdict, mark in MARKS.items() if verdict in verdicts]
    if unmarked := [x for x in ("inconclusive", "incomplete") if x in verdicts]:
        meanings.append(f"{'unmarked ' * bool(meanings)}{' or '.join(unmarked)}")
    return f"Paired with {against}: {', '.join(meanings) or 'not applicable'}."


def how_to_read(contrasts: Iterable[Contrast]) -> str:
    verdicts = {each.verdict for each in contrasts}
    return " ".join([_CORRECTED, *(text for name, text in _READINGS.items() if name in verdicts)])


def forest(subject: str, named: Sequence[tuple[str, int, Contrast]]) -> Iterator[Plot]:
    """Of contrasts, each with its name and colour."""
    if named:
        names, colours, changes = zip(*named, strict=True)
        yield Plot(
            f"Change in {subject.lower()}", Rows(names, colours, [Series("Change", changes)])
        )


def _named(report: Report) -> Iterator[_Named]:
    for arm in report.arms:
        own = (c for c in arm.run.summary.contrasts if c.arm == arm.name)
        yield from (_Named(arm.versus(c.against), arm.colour, c) for c in own)


def _paired(named: Sequence[_Named]) -> Iterator[Block]:
    yield _table("Paired contrasts", named, folded=False)
    for name, _, c in (each for each in named if each.of.metric == "task_accuracy"):
        sides = ("lost", c.lost_by_status, c.arm), ("gained", c.gained_by_status, c.against)
        for side, statuses, where in sides:
            if odd := [f"{n:,} {status}" for status, n in statuses.items() if n and status != "ok"]:
                yield Note(
                    f"{name}: the {side} tasks include {', '.join(odd)} in {where}, "
                    "which are not wrong readings."
                )


def _table(title: str, named: Sequence[_Named], *, folded: bool) -> Table:
    against = " or ".join(dict.fromkeys(c.against for *_, c in named))
    header = ["Contrast", "Metric", "Change", "Reading", "p (Holm)", "Gained", "Lost", "Pairs"]
    return Table(
        title,
        [*header, "From", "To", "Patients"],
        [
            [
                *(name, metric_name(c.metric), c, c.verdict, c.p_adjusted),
                *(c.gained, c.lost, c.n, c.reference, c.value, c.patients),
            ]
            for name, _, c in named
        ],
        f"Paired with {against}, and clustered by patient. {how_to_read(c for *_, c in named)}",
        folded=folded,
        terminal_columns=len(header),
    )


def _by_status(named: Sequence[_Named]) -> Table:
    statuses = union(c.lost_by_status for *_, c in named)
    rows: list[list[Cell]] = [
        [name, side, *(tasks.get(status, 0) for status in statuses)]
        for name, _, c in named
        for side, tasks in (("lost", c.lost_by_status), ("gained", c.gained_by_status))
        if c.metric == "task_accuracy"
    ]
    return Table(
        "Changed tasks, by the status of the wrong reply",
        ["Contrast", "Tasks", *("Wrong answer" if s == "ok" else words(s) for s in statuses)],
        rows,
        "A model that says it sees no image has not misread one.",
        folded=True,
    )


def _explanations(summary: Summary) -> Iterator[Note]:
    found = summary.explanations
    yield from (Note(_reliance(e)) for e in found.image_reliance if e.still_right.n)
    yield from (Note(_conflict(e)) for e in found.conflict if e.follows_donor.n)
    for c in found.lesion:
        if c.low is not None and (change := figure(c)):
            yield Note(
                f"Lesion ({c.arm} against {c.against}): {change.text} points (CI {change.interval})"
                f" on the scan tasks of {count(c.patients, 'patient')}: {c.verdict}."
            )
    for e in (e for e in found.carried_errors if e.carried_share.n):
        fresh = e.carried_share.n - e.carried_share.k
        yield Note(
            f"Carried errors ({e.against}): {_counted(e.carried_share)} go away with right "
            f"earlier answers, and {fresh:,} are fresh. That history spoils "
            f"{count(e.spoiled, 'right answer')}."
        )


def _counted(rate: Rate) -> str:
    shown = figure(rate)
    return f"{shown.counts} ({shown.text}, CI {shown.interval})" if shown else "none"


def _reliance(found: ImageReliance) -> str:
    line = (
        f"Image reliance ({found.against}): of the tasks right with images and answered without, "
        f"{_counted(found.still_right)} are still right"
    )
    on_scan = found.still_right_on_scan_tasks
    if on_scan.n in (0, found.still_right.n):
        return f"{line}."
    return f"{line}; of those that rest on a scan, {_counted(on_scan)}."


def _conflict(found: Conflict) -> str:
    sides = (found.without_images, "no images"), (found.with_own_images, "the patient's own")
    beside = " and ".join(f"{_counted(rate)} with {shown}" for rate, shown in sides if rate)
    return (
        f"Conflict ({found.arm}): the answer is the donor's gold in "
        f"{_counted(found.follows_donor)} of tasks{beside and f', against {beside}'}."
    )
