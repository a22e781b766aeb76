"""Which run is best: a sentence, a line for each run, and the tests and tasks behind them."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from carepath._util.wording import count, some
from carepath.report.blocks import Block, Cell, Figure, Note, Table, figure, percent, words
from carepath.report.runs import Report, trials_note
from carepath.report.sections.contrasts import forest, how_to_read
from carepath.report.sections.headline import UNFLAGGED, constant_note, metric_name
from carepath.scoring.comparison import Comparison
from carepath.scoring.contrasts import RateContrast
from carepath.scoring.disputes import ChangedTask, GoldToCheck
from carepath.scoring.measures import RUBRIC_SCORE
from carepath.scoring.metrics import METRICS, leading
from carepath.scoring.summary import Summary
from carepath.stats.values import Money, Tokens

BEST = "★"
RANK_NOTE = (
    "A run's rank is one more than the number that are significantly better, with Holm's "
    "correction over all pairs."
)
_IMAGES = {"used": "yes", "unused": "no", "inconclusive": "inconclusive", None: "not tested"}
_MOST_GOLDS = 10
"""In the terminal."""


def ranking(report: Report) -> Iterator[Block]:
    if not (found := report.comparison):
        return
    yield from opening(report)
    for label, run in found.runs.items():
        if run.left_out:
            yield Note(f"{label}: {count(run.left_out, 'patient')} left out.", warning=True)
    yield from (Note(text, warning=True) for text in found.notes)
    yield _golds(report.golds_to_check)
    colours = {arm.run.name: arm.colour for arm in report.arms if arm.name == found.arm}
    behind = (found.contrast(run, _ranked(found)[0], found.metric) for run in _ranked(found)[1:])
    yield from forest(
        f"{metric_name(found.metric)} from the best run",
        [(f"{c.arm} vs {c.against}", colours[c.arm], c) for c in behind if c],
    )
    yield _pairs(found)
    yield Table(
        "Rank in each phase",
        ["Run", *map(words, found.phase_ranks)],
        [
            [name, *(ranks.get(name) for ranks in found.phase_ranks.values())]
            for name in (_ranked(found) if found.phase_ranks else ())
        ],
        f"By {metric_name(found.metric).lower()}. {RANK_NOTE}",
    )


def opening(report: Report, among: str = "") -> Iterator[Note | Table]:
    """The sentence and the ranked table, with which every comparison starts."""
    if found := report.comparison:
        yield Note(among + verdict(found), finding=True)
        yield _ranked_table(report, found)


def verdict(found: Comparison) -> str:
    if not (ranked := _ranked(found)):
        return "These runs cannot be ranked."
    text = _lead(found, found.metric)
    if found.metric not in ("task_accuracy", RUBRIC_SCORE) and _rivals(found, found.metric)[1]:
        best, rivals = _rivals(found, "task_accuracy")
        text += f" In task accuracy, {_named(found, best)} is significantly ahead." * (not rivals)
    text = " ".join([text, *_unanswered(found)])
    if found.control:
        text = f"The arm {found.arm} is a control, so no run gets a star. {text}"
    unranked = [name for name in (each.run for each in found.ranking) if name not in ranked]
    return text + f" Not ranked: {some(unranked, 4)}." * bool(unranked)


def changed_table(changed: Sequence[ChangedTask], trials: int) -> Table:
    return Table(
        "Changed tasks",
        ["Right in", "Wrong in", "Patient", "Task"],
        [
            [
                *(", ".join(each.right), ", ".join(each.wrong), each.episode),
                each.task + f" (trial {each.trial + 1})" * (trials > 1),
            ]
            for each in changed
        ],
    )


def _ranked(found: Comparison) -> list[str]:
    return [each.run for each in found.ranking if each.rank]


def _named(found: Comparison, run: str) -> str:
    """A folder's name may not say which model it holds."""
    model = found.runs[run].model
    return run if model.rpartition("/")[2] in run else f"{model} ({run})"


def _value(found: Comparison, run: str, metric: str) -> float:
    score = found.runs[run].score(metric)
    return round((score and score.value) or 0, 12)


def _rivals(found: Comparison, metric: str) -> tuple[str, list[str]]:
    """The highest, and those that it is not significantly above, highest first."""
    best, *others = sorted(_ranked(found), key=lambda run: -_value(found, run, metric))
    contrasts = {run: found.contrast(best, run, metric) for run in others}
    return best, [run for run, c in contrasts.items() if not c or c.verdict != "higher"]


def _lead(found: Comparison, metric: str) -> str:
    best, rivals = _rivals(found, metric)
    top, name = _value(found, best, metric), _named(found, best)
    below = [run for run in _ranked(found) if _value(found, run, metric) < top]
    tied = [run for run in _ranked(found) if run not in below]
    score = f"{percent(top)} {metric_name(metric).lower()}"
    second = max(below, key=lambda run: _value(found, run, metric), default=None)
    if second and (margin := figure(found.contrast(best, second, metric))):
        score += f", {margin.text.lstrip('+')} points ahead of {_named(found, second)}"
        score += f" (CI {margin.interval})"
    if tied[1:]:
        names = _listed([_named(found, run) for run in tied], "and")
        text = f"{names} tie for best, with {score}. Which is better is not settled."
    elif rivals:
        text = (
            f"{name} is best so far, with {score}. That is not settled: on "
            f"{count(found.patients, 'patient')} it cannot be told from {_listed(rivals, 'or')}."
        )
    else:
        text = f"{name} is best, with {score}. That is settled: it beats every other ranked run."
    own = found.runs[best].score(metric)
    if own and own.baseline is not None and top <= round(own.baseline, 12):
        text += f" No ranked run beats the constant answer, which scores {percent(own.baseline)}."
    return text


def _unanswered(found: Comparison) -> Iterator[str]:
    """The runs that owe half their distance from the best, or more, to giving no answer."""
    metric = found.metric if found.metric in METRICS else "task_accuracy"
    best, *others = _ranked(found)
    for run in others:
        c = found.contrast(run, best, metric)
        if not isinstance(c, RateContrast) or c.lost <= c.gained:
            continue
        silent = {status: n for status, n in c.lost_by_status.items() if n and status != "ok"}
        net = sum(silent.values()) - (c.gained - c.gained_by_status["ok"])
        if 2 * net >= c.lost - c.gained:
            lost = count(c.lost, "task" if metric.endswith("accuracy") else "patient")
            yield (
                f"{_named(found, run)} is behind largely for giving no answer: it lost {lost} to "
                f"{best}, with {', '.join(f'{n:,} {status}' for status, n in silent.items())}."
            )


def _listed(names: Sequence[str], joined: str) -> str:
    if len(names) > 4:
        return some(names, 3)
    return f" {joined} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _shown(found: Comparison) -> list[str]:
    return [*dict.fromkeys([found.metric, *leading(run.metrics for run in found.runs.values())])]


def _ranked_table(report: Report, found: Comparison) -> Table:
    summaries = {run.name: run.summary for run in report.runs}
    spent = {name: _per_patient(summaries[name], run.arm) for name, run in found.runs.items()}
    costs = {0: "Cost per patient"}
    if any(tokens and money is None for money, tokens in spent.values()):
        priced = any(money is not None for money, _ in spent.values())
        costs = (costs if priced else {}) | {1: "Tokens per patient"}
    shown, rows = _shown(found), list[list[Cell]]()
    flagged = any(run.unflagged for run in found.runs.values())
    apart = [metric for metric in shown if flagged and metric in METRICS]
    scores = [*map(metric_name, shown), *(metric_name(metric) + UNFLAGGED for metric in apart)]
    header = ["Run", "Rank", *scores, "Uses the images", *costs.values()]
    reasons = ["Why no rank"] * any(each.why_unranked for each in found.ranking)
    for each in found.ranking:
        star = BEST * (each.rank == 1 and not found.control)
        images = (findings := summaries[each.run].findings) and findings.images
        rows.append(
            [
                _named(found, each.run),
                Figure("number", each.rank, digits=0, marks=star) if each.rank else None,
                *map(found.runs[each.run].score, shown),
                *map((found.runs[each.run].unflagged or {}).get, apart),
                _IMAGES[images.verdict if images else None],
                *(spent[each.run][at] for at in costs),
                *(each.why_unranked or "" for _ in reasons),
            ]
        )
    starred = any(each.rank for each in found.ranking)
    stars = (
        ", a control, so no run gets a star."
        if found.control
        else "." + f" {BEST} marks rank 1." * starred
    )
    by = f"By {metric_name(found.metric).lower()}, in the arm {found.arm}{stars}"
    constant = constant_note(run.score(name) for run in found.runs.values() for name in shown)
    note = " ".join([by, RANK_NOTE, *constant, trials_note([found.trials])]).strip()
    table = Table("Ranked runs", header + reasons, rows, note, terminal_columns=len(header))
    return table.with_constant_row()


def _per_patient(summary: Summary, arm: str) -> tuple[Money | None, Tokens | None]:
    """In money and in tokens. An unfinished arm would look cheap."""
    scores = summary.arms[arm]
    played = (summary.run.patients - sum(scores.not_applicable.values())) * summary.run.trials
    if not played or scores.statuses["failed"]:
        return None, None
    cost, tokens = scores.usage.cost, scores.usage.input_tokens + scores.usage.output_tokens
    return None if cost is None else Money(cost / played), Tokens(tokens / played) or None


def _pairs(found: Comparison) -> Table:
    order = [each.run for each in found.ranking]
    every = (found.contrast(*two, m) for m in _shown(found) for two in combinations(order, 2))
    tested = [contrast for contrast in every if contrast and contrast.p is not None]
    return Table(
        "Every pair of runs",
        ["Metric", "Contrast", "Change", "Reading", "p (Holm)", "Gained", "Lost"],
        [
            [
                *(metric_name(c.metric), f"{c.arm} vs {c.against}", c, c.verdict, c.p_adjusted),
                *((c.gained, c.lost) if isinstance(c, RateContrast) else (None, None)),
            ]
            for c in tested
        ],
        f"Paired, and clustered by patient. {how_to_read(tested)}",
        folded=len(order) > 4,
        terminal_rows=slice(len(order) - 1) if len(order) > 4 else None,
    )


def _golds(golds: Sequence[GoldToCheck]) -> Table:
    flagged = any(x.flag for x in golds)
    return Table(
        "Golds to check",
        ["Patient", "Task", "Gold", "Their answer", "Models that agree", *["Flag"] * flagged],
        [
            [x.episode, x.task, x.gold, x.answer, f"{x.agree} of {x.models}", *[x.flag] * flagged]
            for x in golds
        ],
        "Models agree on another answer than the gold, so the gold may be wrong. No score is "
        "changed.",
        folded=len(golds) > 2 * _MOST_GOLDS,
        terminal_rows=slice(_MOST_GOLDS),
    )
