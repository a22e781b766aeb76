"""An arm's results taken apart: along the path, by stage, between tasks, and by stratum.

The page has every arm, and the terminal the first.
"""

from collections.abc import Iterator, Sequence

from carepath._util.ordering import stage_order
from carepath._util.wording import some
from carepath.report.blocks import (
    PAGE_ONLY,
    Block,
    Cell,
    Lines,
    Matrix,
    Note,
    Plot,
    Rows,
    Series,
    Table,
    percent,
    share,
    union,
    words,
)
from carepath.report.runs import Arm, Report
from carepath.report.sections.headline import metric_name
from carepath.scoring.metrics import leading
from carepath.scoring.path import PathRates
from carepath.scoring.staging import NO_ANSWER, OTHER_TEXT, Confusion
from carepath.scoring.summary import Summary

_PLANS = ("right_and_consistent", "right_by_luck", "wrong_but_consistent", "wrong_and_inconsistent")
_MOST_CLASSES, _MOST_CLASSES_IN_TERMINAL, _MOST_GROUPS_IN_TERMINAL = 24, 8, 2
_MOST_STEPS = 100
"""A plot of a thousand phases cannot be read, and hangs the browser."""
_MOST_VALUES, _MOST_VALUES_IN_TERMINAL = 50, 12
"""A key with very many values is close to an id, and its table would be the case record."""


def path(report: Report) -> Iterator[Block]:
    paths = [(arm, arm.scores.path) for arm in report.arms if arm.scores.path]
    if paths:
        yield from _path_plots(paths)
        yield from report.per_run(_gap_in_words)
        yield Table(
            "Where patients are lost",
            [report.arm_heading, "Phase", "First failures", "Still right", "Strict if forgiven"],
            [
                [arm.label, words(phase), of.first_failure.by_phase[phase], x, of.forgiven[phase]]
                for arm, of in paths
                for phase, x in of.still_right.items()
            ],
            "Forgiving a phase counts all its tasks as right, and leaves the others as they were.",
            folded=len(paths) > 2,
            terminal_rows=slice(len(paths[0][1].still_right)),
        )
    yield Table(
        "Composition",
        [report.arm_heading, "Task accuracy", "Strict success", "Gap", "If independent"],
        [
            [arm.label, part.task_accuracy, part.strict, part.gap, part.independent]
            for arm, of in paths
            for part in [of.composition]
        ],
        "The gap is task accuracy less strict success, over the patients and tasks that count to "
        "strict success.",
        folded=True,
    )
    phases = len(report.arms[0].scores.by_phase)
    yield Table(
        "Accuracy by phase",
        [report.arm_heading, "Phase", "Task accuracy", "Patients all right"],
        [
            [arm.label, words(phase), rates.task_accuracy, rates.all_right]
            for arm in report.arms
            for phase, rates in arm.scores.by_phase.items()
        ],
        folded=bool(paths),
        terminal_rows=slice(phases) if phases > 1 else PAGE_ONLY,
    )


def _path_plots(paths: Sequence[tuple[Arm, PathRates]]) -> Iterator[Block]:
    phases = union(of.still_right for _, of in paths)
    if len(phases) > _MOST_STEPS:
        yield Note(f"{len(phases):,} phases are too many to draw the path along them.")
    else:
        lines = [
            Series(arm.label, [share(1.0), *map(of.still_right.get, phases)], arm.colour)
            for arm, of in paths
        ]
        yield Plot(
            "Patients still right, by phase",
            Lines(["Start", *map(words, phases)], lines),
            "Patients with no error up to the end of each phase. The last point is strict success.",
        )
    parts = [of.composition for _, of in paths]
    series = [
        Series("Strict success", [part.strict for part in parts], symbol="circle"),
        Series("If independent", [part.independent for part in parts], symbol="line-ns-open"),
        Series("Task accuracy", [part.task_accuracy for part in parts], symbol="diamond-open"),
    ]
    yield Plot(
        "The composition gap",
        Rows([arm.label for arm, _ in paths], [arm.colour for arm, _ in paths], series),
        "What is lost between single tasks and whole patients. The tick is the strict success "
        "that the same accuracy would give if errors fell independently.",
    )


def _gap_in_words(summary: Summary) -> Iterator[Note]:
    name, arm = next(iter(summary.arms.items()))
    if of := arm.path and arm.path.composition:
        yield Note(
            f"Composition gap ({name}): {percent(of.task_accuracy.value)} of tasks are right and "
            f"{percent(of.strict.value)} of patients, a gap of {100 * of.gap:z.1f} points. "
            f"Independent errors would leave {percent(of.independent)} of patients right."
        )


def staging(report: Report) -> Iterator[Block]:
    """Each arm's largest groups come first, and the terminal has those of the first arm."""
    found = [
        (arm, group, confusion)
        for arm in report.arms
        for group, confusion in sorted(arm.scores.staging.items(), key=lambda x: -_size(x[1]))
    ]
    varied = sum(len(of.labels) > 1 for of in report.arms[0].scores.staging.values())
    in_terminal = min(varied, _MOST_GROUPS_IN_TERMINAL)
    for place, (arm, group, of) in enumerate(found):
        if of.counts and len(of.columns) <= _MOST_CLASSES:
            stages = sorted(set(of.columns) - {OTHER_TEXT, NO_ANSWER}, key=stage_order)
            columns = union([stages, of.columns])
            counts = [[row[of.columns.index(name)] for name in columns] for row in of.counts]
            shares = [[n / max(sum(row), 1) for n in row] for row in counts]
            text = [[f"{n:,}" if n else "" for n in row] for row in counts]
            yield Plot(
                f"Confusion: {group}",
                Matrix(of.labels, columns, shares, text, axis="Answer", side="Gold"),
                "Numbers count tasks, and are shaded by their share of the row.",
                choice=arm.label if len(report.arms) > 1 else None,
                terminal=place < in_terminal and len(of.columns) <= _MOST_CLASSES_IN_TERMINAL,
            )
    yield Table(
        "Balanced accuracy",
        [report.arm_heading, "Task group", "Balanced accuracy"],
        [[arm.label, group, of.balanced_accuracy] for arm, group, of in found],
        "The mean of each gold stage's accuracy, so that naming the commonest stage gains nothing.",
        folded=len(found) > 8,
        terminal_rows=slice(in_terminal),
    )
    yield Table(
        "Confusion counts",
        [report.arm_heading, "Task group", "Gold", "Answer", "Tasks"],
        [[arm.label, group, *cell] for arm, group, of in found for cell in _cells(of)],
        folded=True,
    )


def _cells(of: Confusion) -> Iterator[tuple[str, str, int]]:
    """Those that are not 0, whichever way the summary holds them."""
    yield from ((cell.gold, cell.given, cell.count) for cell in of.cells or ())
    for gold, row in zip(of.labels, of.counts or (), strict=False):
        yield from ((gold, given, n) for given, n in zip(of.columns, row, strict=True) if n)


def _size(of: Confusion) -> int:
    """A group with one class has nothing to confuse, however many its tasks."""
    return sum(tasks for _, _, tasks in _cells(of)) if len(of.labels) > 1 else 0


def consistency(report: Report) -> Iterator[Block]:
    twins = [(arm, arm.scores.twins) for arm in report.arms if arm.scores.twins]
    tasks = union(of.both_right for _, of in twins)
    yield Table(
        "Twins: both of a pair right",
        [report.arm_heading, *tasks, "Stage and plan", "Strict success"],
        [
            [x.label, *map(of.both_right.get, tasks), of.stage_and_plan, of.strict]
            for x, of in twins
        ],
        "Twins share their notes and differ in their scans, so only reading the scan gets both.",
        terminal_rows=PAGE_ONLY,
    )
    yield Table(
        "Does the plan fit the model's own stage?",
        [report.arm_heading, "Consistent", *map(words, _PLANS), "Unread"],
        [
            [arm.label, of.consistent, *(getattr(of, kind) for kind in _PLANS), of.unread]
            for arm in report.arms
            if (of := arm.scores.consistency)
        ],
        "Right by luck: the plan is right, but does not follow from the stage that the model gave.",
        terminal_rows=PAGE_ONLY,
    )


def strata(report: Report) -> Iterator[Block]:
    """The terminal has the keys with the fewest values, but for those with only one."""
    keys = union(arm.scores.by_stratum for arm in report.arms)
    values = {key: union(arm.scores.by_stratum.get(key, ()) for arm in report.arms) for key in keys}
    in_terminal, room = set(), _MOST_VALUES_IN_TERMINAL
    for key in sorted(keys, key=lambda key: len(values[key])):
        if 1 < len(values[key]) <= room:
            in_terminal.add(key)
            room -= len(values[key])
    shown = leading(arm.scores.metrics for arm in report.arms)
    for key in (key for key in keys if len(values[key]) <= _MOST_VALUES):
        rows: list[list[Cell]] = [
            [value, arm.label, *map(rates.get, shown)]
            for value in sorted(values[key], key=stage_order)
            for arm in report.arms
            if (rates := arm.scores.by_stratum.get(key, {}).get(value))
        ]
        yield Table(
            f"By {key}",
            [key, report.arm_heading, *map(metric_name, shown)],
            rows,
            folded=key != keys[0] or len(rows) > 8,
            terminal_rows=slice(0, None, len(report.arms)) if key in in_terminal else PAGE_ONLY,
        )
    if more := [key for key in keys if len(values[key]) > _MOST_VALUES]:
        yield Note(f"summary.json also splits by {some(more)}.")
    if not report.cases:
        yield Note(
            "A stratum is left out if it has under 5 patients, or if the results of so few could "
            "be worked out from it."
        )
