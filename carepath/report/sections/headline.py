"""Strict success beside task accuracy, and whatever makes them mean less than they seem to."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from carepath._util.wording import some
from carepath.report.blocks import Block, Cell, Note, Table, words
from carepath.report.runs import CONTROL, Report, trials_note
from carepath.scoring.metrics import Metric, leading
from carepath.scoring.outcomes import STATUSES
from carepath.scoring.results import NO_JUDGE
from carepath.scoring.summary import Summary
from carepath.stats.values import Mean

Metrics = Mapping[str, Metric]

CONTROL_NOTE = f"{CONTROL} marks a control that uses what no model could know."
UNFLAGGED = ", unflagged"

_PER_PATIENT = {
    "strict": "every diagnosis and treatment task",
    "all_diagnosis": "every diagnosis task",
    "all_treatment": "every treatment task",
}
_MOST_REASONS = 10


def headline(report: Report) -> Iterator[Block]:
    yield from run_warnings(report)
    rows = [
        row
        for arm in report.arms
        for row in with_unflagged([arm.label], arm.scores.metrics, arm.scores.unflagged)
    ]
    trials = [run.summary.run.trials for run in report.runs]
    yield scores_table("Scores", [report.arm_heading], rows, trials)
    if report.cases:
        yield from report.per_run(missing_notes)
    yield from _trials(report)
    yield Table(
        "All metrics",
        [report.arm_heading, "Metric", "Result"],
        [
            [*cells, metric_name(name), metric]
            for cells, metrics in rows
            for name, metric in metrics.items()
        ],
        "Counts and 95% intervals follow each result. Task intervals are clustered by patient.",
        folded=True,
    )


def with_unflagged(
    cells: Sequence[str], metrics: Metrics, unflagged: Metrics | None
) -> list[tuple[Sequence[str], Metrics]]:
    """A row of `scores_table`, and under it the same without the flagged tasks, if any."""
    apart = [([*cells[:-1], cells[-1] + UNFLAGGED], unflagged)] if unflagged else []
    return [(cells, metrics), *apart]


def constant_note(scores: Iterable[Mean | None]) -> list[str]:
    """Open questions have no constant answer."""
    shown = any(score and score.baseline is not None for score in scores)
    return ["Constant: always giving each task group's best fixed text or letter."] * shown


def metric_name(metric: str) -> str:
    return "Strict success" if metric == "strict" else words(metric)


def scores_table(
    title: str,
    names: Sequence[str],
    rows: Sequence[tuple[Sequence[Cell], Metrics]],
    trials: Iterable[int],
) -> Table:
    """The leading metrics of some arms or runs. Each row starts with cells under `names`."""
    shown = leading(metrics for _, metrics in rows)
    meanings = [
        f"{metric_name(name)}: patients with {_PER_PATIENT[name]} right." for name in shown[:-1]
    ]
    meanings += constant_note(metrics.get(name) for _, metrics in rows for name in shown)
    if any(str(cell).endswith(CONTROL) for cells, _ in rows for cell in cells):
        meanings.append(CONTROL_NOTE)
    if any(str(cells[-1]).endswith(UNFLAGGED) for cells, _ in rows):
        meanings.append("Unflagged: only the tasks, or the patients, with no undecided flag.")
    return Table(
        title,
        [*names, *map(metric_name, shown)],
        [[*cells, *map(metrics.get, shown)] for cells, metrics in rows],
        " ".join([*meanings, trials_note(trials)]).strip(),
        meters=True,
    )


def warnings_of(summaries: Mapping[str, Summary], every: str, *, but: str = "") -> Iterator[Note]:
    """Each warning once. Among several runs it names those it holds for, or says `every`."""
    runs: defaultdict[str, list[str]] = defaultdict(list)
    for name, summary in summaries.items():
        for text in dict.fromkeys(each.text for each in summary.warnings if each.code != but):
            runs[text].append(name)
    for text, names in runs.items():
        whose = every if len(names) == len(summaries) else ", ".join(names)
        yield Note(f"{whose}: {text}" if len(summaries) > 1 else text, warning=True)


def run_warnings(report: Report, *, but: str = "") -> Iterator[Note]:
    if report.cohorts > 1:
        text = "These runs are on different cohorts, so their scores cannot be compared directly."
        yield Note(text, warning=True)
    yield from warnings_of({run.name: run.summary for run in report.runs}, "All runs", but=but)


def missing_notes(summary: Summary) -> Iterator[Note]:
    """The tasks that have no result, by reason, and the way to get one."""
    places: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for task in summary.missing.tasks:
        places[task.reason][f"{task.episode}/{task.task}"] = None
    for reason, names in list(places.items())[:_MOST_REASONS]:
        yield Note(f"No result for {some(names, 3 if reason == NO_JUDGE else 20)}: {reason}")
    if places.keys() - {NO_JUDGE}:
        yield Note("Run the same command again to resume.")


def _trials(report: Report) -> Iterator[Block]:
    shown = leading(arm.scores.metrics for arm in report.arms)
    rows: list[list[Cell]] = [
        [
            *(arm.label, metric_name(name), metric, ", ".join(map(str, trials.k))),
            *(trials.pass_k[str(len(trials.k))], trials.flip_rate),
        ]
        for arm in report.arms
        for name in shown
        if (trials := (metric := arm.scores.metrics[name]).trials)
    ]
    figures = ["Mean", "Right in each trial", "Right in all (pass^k)", "Flip rate"]
    yield Table(
        "Between trials",
        [report.arm_heading, "Metric", *figures],
        rows,
    )
    yield Table(
        "Replies in each trial",
        [report.arm_heading, *("Read" if name == "ok" else words(name) for name in STATUSES)],
        [
            [arm.label, *(", ".join(str(counts[name]) for counts in each) for name in STATUSES)]
            for arm in report.arms
            if len(each := arm.scores.statuses_by_trial or ()) > 1
        ],
        folded=True,
    )
