"""Open answers. The mean never stands without `unmet_units`, nor errors without omissions."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from carepath._util.wording import some
from carepath.report.blocks import (
    PAGE_ONLY,
    Block,
    Cell,
    Matrix,
    Note,
    Opposed,
    Plot,
    Series,
    Table,
    percent,
    share,
    words,
)
from carepath.report.runs import Report
from carepath.report.sections.contrasts import forest
from carepath.scoring.rubric.scores import ALL, JudgeScores, PhaseCells, RubricCell, RubricContrast
from carepath.scoring.rubric.verdicts import DIMENSIONS
from carepath.scoring.summary import Summary
from carepath.stats.values import Rate

_MEANING = (
    "A unit is one patient in one phase; it is unmet if any criterion is. Errors and omissions "
    "are shares of criteria. 95% intervals are clustered by patient."
)


def open_answers(report: Report) -> Iterator[Block]:
    yield from _plots(report)
    changes = [
        (f"{words(c.dimension)}: {arm.versus(c.against)}", arm.colour, c)
        for arm in report.arms
        for judge in (arm.run.summary.rubric or {}).values()
        for c in judge.contrasts
        if judge.decides and (c.arm, c.metric) == (arm.name, "mean") and c.delta is not None
    ]
    yield from forest("mean rubric score", changes)
    yield from between_runs(report)
    yield from report.per_run(_tables)


def between_runs(report: Report) -> Iterator[Table]:
    """The ranked runs, by their deciding judge. These scores cover a run's whole cohort."""
    if not (found := report.comparison) or any(run.left_out for run in found.runs.values()):
        return
    rubrics = {run.name: run.summary.rubric or {} for run in report.runs}
    judged = [
        (each.run, judge, scores.arms[found.arm].dimensions)
        for each in found.ranking
        for judge, scores in rubrics[each.run].items()
        if each.rank and scores.decides and found.arm in scores.arms
    ]
    if judged:
        cells = (([d, run], of[d]) for d in DIMENSIONS for run, _, of in judged if d in of)
        title = f"Open answers by run, judged by {judged[0][1]}"
        yield _cells_table(title, ["Dimension", "Run"], cells)


def _plots(report: Report) -> Iterator[Plot]:
    scored = [
        (arm, arm.label + (f" · {judge}" if len(judges) > 1 else ""), phases)
        for arm in report.arms
        if (judges := arm.scores.rubric)
        for judge, phases in judges.items()
        if phases
    ]
    for place, (arm, name, phases) in enumerate(scored):
        choice = name if len(scored) > 1 else None
        yield Plot(
            "Phase by dimension",
            _matrix(phases),
            "The mean score and, in brackets, the share of patients with any criterion unmet.",
            choice,
            terminal=place == 0 and len(phases) > 1 and not arm.run.summary.calibration,
        )
        of_phases = [cells.values() for cells in phases.values()]
        errors = [share(_pooled([cell.errors for cell in cells])) for cells in of_phases]
        omissions = [share(_pooled([cell.omissions for cell in cells])) for cells in of_phases]
        sides = Series("Errors", errors, arm.colour), Series("Omissions", omissions, arm.colour)
        yield Plot(
            "Errors against omissions",
            Opposed([*map(words, phases)], sides),
            "Shares of the criteria that apply.",
            choice,
        )


def _matrix(phases: PhaseCells) -> Matrix:
    dimensions = [name for name in DIMENSIONS if any(name in cells for cells in phases.values())]
    rows = [[cells.get(name) for cells in phases.values()] for name in dimensions]
    return Matrix(
        [*map(words, dimensions)],
        [*map(words, phases)],
        [[cell.mean.value if cell else None for cell in row] for row in rows],
        [[*map(_mean_and_unmet, row)] for row in rows],
    )


def _mean_and_unmet(cell: RubricCell | None) -> str:
    if not cell or cell.unmet_units.value is None:
        return "–"
    return f"{percent(cell.mean.value)}\n({cell.unmet_units.value:.0%})"


def _pooled(rates: Sequence[Rate]) -> float | None:
    criteria = sum(rate.n for rate in rates)
    return sum(rate.k for rate in rates) / criteria if criteria else None


def _tables(summary: Summary) -> Iterator[Block]:
    """The terminal has the judge that decides, or the calibration of each."""
    for judge, kinds in (summary.calibration or {}).items():
        yield Table(
            f"Calibration of the judge {judge}",
            ["Planted", "Right verdict", "Called met", "Unjudged"],
            [[kind, of.right, of.called_met, of.unjudged] for kind, of in kinds.items()],
            "Counts are of criteria; a sound one should be met. The constant is the score of a "
            "judge that passes everything. Synthetic cases, model-labelled.",
            brief=True,
        )
    judges = summary.rubric or {}
    for judge, scores in judges.items():
        for table in (*_by_dimension(scores), *_details(summary, judge, scores)):
            shown = None if scores.decides and not summary.calibration else PAGE_ONLY
            yield replace(table, title=f"{table.title}, judged by {judge}", terminal_rows=shown)
    if len(judges) > 1:
        first, *others = judges
        yield Note(f"{first} decides which tasks are right. The report also has {some(others)}.")


def _by_dimension(scores: JudgeScores) -> Iterator[Table]:
    cells = (
        ([dimension, arm], of.dimensions[dimension])
        for dimension in DIMENSIONS
        for arm, of in scores.arms.items()
        if dimension in of.dimensions
    )
    yield replace(_cells_table("Open answers", ["Dimension", "Arm"], cells), beside_brief=True)
    unmet = {(c.arm, c.dimension): c for c in scores.contrasts if c.metric == "unmet_units"}
    if means := [c for c in scores.contrasts if c.metric == "mean"]:
        yield Table(
            f"Change against {means[0].against}, in points",
            ["Arm", "Dimension", "Mean", "Holm p", "Verdict", "Unmet units"],
            [
                [c.arm, c.dimension, c, c.p_adjusted, c.verdict, unmet[c.arm, c.dimension]]
                for c in means
            ],
            " ".join(["Paired by patient and phase.", *_trade_offs(means)]),
        )


def _trade_offs(means: Sequence[RubricContrast]) -> Iterator[str]:
    for arm in dict.fromkeys(c.arm for c in means):
        gains, losses = (
            " and ".join(c.dimension for c in means if (c.arm, c.verdict) == (arm, way))
            for way in ("higher", "lower")
        )
        if gains and losses:
            yield f"Trade-off: {arm} gains in {gains} but loses in {losses}."


def _details(summary: Summary, judge: str, scores: JudgeScores) -> Iterator[Table]:
    names = ["Phase", "Dimension", "Arm"]
    arms = {name: (arm.rubric or {})[judge] for name, arm in summary.arms.items()}
    yield _cells_table("Care-path ledger", names, _side_by_side(arms), folded=True)
    yield Table(
        "Each phase against the model's own average, in points",
        ["Arm", "Phase", ALL, *DIMENSIONS],
        [
            [name, phase, *map(of.get, (ALL, *DIMENSIONS))]
            for name, arm in scores.arms.items()
            for phase, of in arm.phases.items()
            if ALL in of and of[ALL].units
        ],
        "Each unit's score less the same patient's average over their phases.",
        folded=True,
    )
    for key, values in next(iter(scores.arms.values())).strata.items():
        cells = (
            ([value, *place], cell)
            for value in values
            for place, cell in _side_by_side(
                {n: a.strata[key][value] for n, a in scores.arms.items()}
            )
        )
        yield _cells_table(f"Care-path ledger by {key}", [key, *names], cells, folded=True)


def _side_by_side(arms: Mapping[str, PhaseCells]) -> Iterator[tuple[list[str], RubricCell]]:
    for phase, dimensions in next(iter(arms.values())).items():
        for dimension in dimensions:
            yield from (([phase, dimension, arm], of[phase][dimension]) for arm, of in arms.items())


def _cells_table(
    title: str,
    names: Sequence[str],
    cells: Iterable[tuple[list[str], RubricCell]],
    *,
    folded: bool = False,
) -> Table:
    rows: list[list[Cell]] = []
    unjudged = 0
    for place, cell in cells:
        rows.append(
            [*place, cell.mean, cell.unmet_units, cell.errors, cell.omissions, cell.unmet_units.n]
        )
        unjudged += cell.unjudged
    left_out = f" Unjudged criteria: {unjudged:,}; their units are left out." if unjudged else ""
    header = [*names, "Mean", "Unmet units", "Errors", "Omissions", "Units"]
    return Table(title, header, rows, _MEANING + left_out, folded=folded)
