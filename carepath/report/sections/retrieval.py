"""What each way of choosing context achieved, at what length, and why it failed."""

from collections.abc import Iterator, Mapping

from carepath.report.blocks import PAGE_ONLY, Block, Cell, Lines, Plot, Series, Table, figure
from carepath.report.runs import CONTROL, Arm, Report
from carepath.report.sections.contrasts import how_to_read, legend, marked
from carepath.report.sections.cost import patients_played, success_against
from carepath.report.sections.headline import metric_name
from carepath.scoring.metrics import leading
from carepath.scoring.summary import Summary

_CAUSES = {
    "not_ordered": "Not ordered",
    "not_retrieved": "Not found",
    "partly_retrieved": "Found in part",
    "retrieved": "Found, not used",
    "no_needs": "Names no needs",
}
_ALWAYS = ("not_retrieved", "retrieved")


def retrieval(report: Report) -> Iterator[Block]:
    yield from report.per_run(_study)
    yield from _against_budget(report)
    yield from _by_length(report)
    spent = [
        (arm, of.evidence_tokens)
        for arm in report.arms
        if (of := arm.scores.retrieval) and of.evidence_tokens and patients_played(arm)
    ]
    if spent:
        note = "Tokens of the evidence alone, without questions, replies or other calls."
        yield success_against(
            "evidence shown", "Estimated tokens of evidence per task", spent, note
        )
    yield from report.per_run(_retrieval_tables)


def _study(summary: Summary) -> Iterator[Table]:
    """The change is the one in the scores, so it is against the first arm."""
    arms = {name: (arm, of) for name, arm in summary.arms.items() if (of := arm.retrieval)}
    if not arms:
        return
    metric, first = leading(arm.metrics for arm in summary.arms.values())[0], next(iter(arms))
    changes = {c.arm: c for c in summary.contrasts if c.metric == metric}
    causes = [
        cause
        for cause in _CAUSES
        if any(of.recall.n for _, of in arms.values())
        and (cause in _ALWAYS or any(of.wrong.get(cause) for _, of in arms.values()))
    ]
    notes = [legend(changes.values(), first), how_to_read(changes.values())] * bool(changes)
    notes.append(
        "The last columns count wrong answers, by whether the evidence that the task needs was "
        "shown." * bool(causes)
    )
    yield Table(
        "Retrieval study",
        [
            "Arm",
            metric_name(metric),
            "Change",
            "Tokens a patient",
            *map(_CAUSES.__getitem__, causes),
        ],
        [
            [
                *(name + CONTROL * bool(arm.uses), arm.metrics[metric], marked(changes.get(name))),
                *(of.tokens_per_patient, *(of.wrong.get(cause, 0) for cause in causes)),
            ]
            for name, (arm, of) in arms.items()
        ],
        " ".join(notes).strip(),
        beside_brief=True,
    ).with_constant_row()


def _against_budget(report: Report) -> Iterator[Plot]:
    """A line for each method. An arm without a budget stands at the end, as the whole record."""
    lines: dict[str, dict[int | None, Arm]] = {}
    for arm in report.arms:
        if (of := arm.scores.retrieval) and of.series and patients_played(arm):
            name = f"{arm.run.name} · " * (len(report.runs) > 1) + of.series
            lines.setdefault(name + CONTROL * bool(arm.scores.uses), {})[of.context_tokens] = arm
    budgets = sorted({budget for line in lines.values() for budget in line if budget})
    if len(budgets) < 2:
        return
    steps: list[int | None] = [*budgets, *[None] * any(None in line for line in lines.values())]
    series = [
        Series(
            name,
            [line[s].scores.metrics["task_accuracy"] if s in line else None for s in steps],
            next(iter(line.values())).colour,
        )
        for name, line in lines.items()
    ]
    names = [f"{step:,} tokens" if step else "whole record" for step in steps]
    yield Plot("Task accuracy against budget", Lines(names, series))


def _by_length(report: Report) -> Iterator[Block]:
    arms = [(a, of.by_length) for a in report.arms if (of := a.scores.retrieval) and of.by_length]
    limits = sorted({limit for _, rates in arms for limit in rates}, key=int)
    if len(limits) > 1:
        yield Table(
            "Task accuracy by the record's length",
            [report.arm_heading, *(f"Up to {int(limit):,} tokens" for limit in limits)],
            [[arm.label, *map(rates.get, limits)] for arm, rates in arms],
            "By the estimated tokens of the record's text at the cutoff. Later tasks have longer "
            "records and other questions, so compare the arms within a column.",
            terminal_rows=PAGE_ONLY,
        ).with_constant_row()


def _retrieval_tables(summary: Summary) -> Iterator[Table]:
    label = {name: name + CONTROL * bool(arm.uses) for name, arm in summary.arms.items()}
    arms = {
        label[name]: arm.retrieval
        for name, arm in summary.arms.items()
        if arm.retrieval and arm.metrics["task_accuracy"].n
    }
    if not arms:
        return
    yield _by_arm(
        "Retrieval",
        {
            name: {
                "recall of needs": figure(of.recall),
                "needs shown in part": of.partly_shown or None,
                "precision": figure(of.precision),
                "budget binds": figure(of.budget_binds),
                "evidence tokens a task": of.evidence_tokens,
                "cost a patient": of.cost_per_patient,
            }
            for name, of in arms.items()
        },
    )
    if gaps := [gap for gap in summary.gap_contrasts or () if gap.patients]:
        yield Table(
            f"Composition gap, against {gaps[0].against}",
            ["arm", "gap", "reference", "change", "Holm p", "verdict"],
            [[label[c.arm], c.value, c.reference, c, c.p_adjusted, c.verdict] for c in gaps],
            "The gap is task accuracy less strict success. It also narrows as accuracy falls, so "
            "read it beside strict success.",
        )


def _by_arm(title: str, rows: Mapping[str, Mapping[str, Cell]]) -> Table:
    """Without the columns that no arm has a figure in."""
    first = next(iter(rows.values()))
    names = [name for name in first if any(row[name] is not None for row in rows.values())]
    cells = [[arm, *(row[name] for name in names)] for arm, row in rows.items()]
    return Table(title, ["arm", *names], cells)
