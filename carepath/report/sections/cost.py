"""What each arm took, against what it achieved."""

from collections.abc import Iterator, Sequence

from carepath._util.wording import count
from carepath.report.blocks import (
    PAGE_ONLY,
    Block,
    Cell,
    Note,
    Plot,
    Scatter,
    Series,
    Table,
    number,
    percent,
)
from carepath.report.runs import Arm, Report
from carepath.report.sections.headline import metric_name
from carepath.scoring.summary import Summary
from carepath.scoring.usage import Totals

_USAGE = ("Calls", "Tokens in", "Of them cached", "Tokens out", "Cost")


def cost(report: Report) -> Iterator[Block]:
    finished = (arm for arm in report.arms if not arm.scores.statuses["failed"])
    played = [(arm, arm.scores.usage, n) for arm in finished if (n := patients_played(arm))]
    priced = [(arm, usage.cost / n) for arm, usage, n in played if usage.cost is not None]
    tokens = [(arm, _tokens(usage) / n) for arm, usage, n in played if _tokens(usage)]
    if priced:
        note = "In the currency of the prices that each run was given."
        yield success_against("cost", "Cost per patient", priced, note)
    if len(tokens) > len(priced):
        note = "Tokens in and out are counted together."
        yield success_against("tokens", "Tokens per patient", tokens, note)
        yield Note("Give model.prices.input and model.prices.output to see the cost in money.")
    yield Table(
        "Reading time",
        [report.arm_heading, "Tasks", "Minutes in all", "Median seconds a task"],
        [
            [arm.label, time.tasks, number(time.seconds / 60, 1), time.median_seconds]
            for arm in report.arms
            if (time := arm.scores.reading)
        ],
        "The time for which each task was on the reader's screen.",
    )
    if any(_tokens(arm.scores.usage) or arm.scores.usage.cost is not None for arm in report.arms):
        yield Table(
            "Usage",
            [report.arm_heading, *_USAGE],
            [[arm.label, *_usage(arm.scores.usage)] for arm in report.arms],
            "What each arm would take alone. A request that two arms share is paid for once.",
            terminal_rows=PAGE_ONLY,
        )
    yield from report.per_run(_totals)


def _totals(summary: Summary) -> Iterator[Block]:
    rows = [[agent, *_usage(usage)] for agent, usage in summary.usage.items() if _tokens(usage)]
    yield Table("Used in all", ["By", *_USAGE], rows)
    yield from cached_notes(summary)
    for agent, usage in summary.usage.items():
        priced = "" if usage.cost is None else " The cost includes an estimate for them."
        if usage.reused:
            calls = f"{usage.reused:,} of {count(usage.calls, 'call')}"
            yield Note(f"{agent}: {calls} reused from other runs, at no cost to this one.")
        if usage.estimated:
            calls = count(usage.estimated.calls, "call")
            yield Note(f"{agent}: {calls} came back without token counts.{priced}")
        if usage.lost:
            requests = count(usage.lost.calls, "request")
            yield Note(
                f"{agent}: {requests} timed out, broke off or tested the server, and may be "
                f"billed.{priced}"
            )


def cached_notes(summary: Summary) -> Iterator[Note]:
    for agent, usage in summary.usage.items():
        if share := usage.cached_share:
            yield Note(f"{agent}: {percent(share)} of the prompt tokens were cached.")


def _usage(of: Totals) -> list[Cell]:
    return [of.calls, of.input_tokens, of.cached_tokens, of.output_tokens, of.cost]


def _tokens(of: Totals) -> int:
    return of.input_tokens + of.output_tokens


def patients_played(arm: Arm) -> int:
    run = arm.run.summary.run
    return (run.patients - sum(arm.scores.not_applicable.values())) * run.trials


def success_against(subject: str, axis: str, spent: Sequence[tuple[Arm, float]], note: str) -> Plot:
    """Strict success against an amount; task accuracy where an arm has no strict result."""
    name = "strict" if all(arm.scores.metrics["strict"].n for arm, _ in spent) else "task_accuracy"
    series = [Series(arm.label, [arm.scores.metrics[name]], arm.colour) for arm, _ in spent]
    data = Scatter(series, [amount for _, amount in spent], axis, metric_name(name))
    return Plot(f"{metric_name(name)} against {subject}", data, note)
