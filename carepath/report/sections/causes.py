"""Why answers were wrong, where `carepath explain` has found out."""

from collections.abc import Iterator

from carepath._util.wording import count
from carepath.report.blocks import Block, Matrix, Note, Plot, figure, words
from carepath.report.runs import Report
from carepath.scoring.causes import ArmCauses
from carepath.scoring.summary import Summary

_FIRST_WENT_WRONG = {
    "carried": "by following an earlier wrong answer",
    "not_shown": "for lack of evidence that was not shown",
    "perception": "on a scan that the model could not read",
    "distraction": "on evidence that misled the model",
    "unstable": "on an answer that changes by itself",
    "unexplained": "on an answer that no change made right",
    "out_of_calls": "on an answer whose search ran out of calls",
    "not_examined": "on an answer that was not examined",
}
_NOTE = (
    "Each cause is the first of these that makes the answer right: an earlier answer's gold "
    "(carried), evidence or slices that were left out (not shown), a scan's written report "
    "(perception), or less evidence (distraction). An unstable answer changes by itself."
)


def causes(report: Report) -> Iterator[Block]:
    return report.per_run(_causes)


def _causes(summary: Summary) -> Iterator[Block]:
    if (found := summary.causes) is None:
        return
    several = len(summary.arms) > 1
    arms = {name: of for name, of in found.arms.items() if of.by_phase}
    for name, of in arms.items():
        yield Note(f"{name}: " * several + _sentence(of, summary.run.trials))
    for name, of in arms.items():
        choice, first = name if several else None, name == next(iter(arms))
        yield Plot("Wrong answers by cause and phase", _by_phase(of), _NOTE, choice, terminal=first)
    tokens = found.input_tokens + found.output_tokens
    spent = f" and {tokens:,} tokens" * bool(tokens)
    spent += "" if found.cost is None else f", which cost {figure(found.cost)}"
    yield Note(f"Explaining took {count(found.calls, 'call')}{spent}, apart from the run's own.")


def _sentence(of: ArmCauses, trials: int) -> str:
    counts = {cause: number for cause, number in of.first if number}
    if not counts:
        return "No patient failed."
    named = list(_FIRST_WENT_WRONG)[:5]
    order = sorted(counts, key=lambda cause: (cause not in named, -counts[cause]))
    total = sum(counts.values())
    over = f", summed over {trials} trials" * (trials > 1)
    if len(order) == 1:
        who = "Each" if total > 1 else "That patient"
        how = _FIRST_WENT_WRONG[order[0]]
        return f"{count(total, 'patient')} failed{over}. {who} first went wrong {how}."
    *others, last = (
        f"{counts[cause]:,} {'first went wrong ' * (cause == order[0])}{_FIRST_WENT_WRONG[cause]}"
        for cause in order
    )
    return f"Of {count(total, 'failed patient')}{over}, {', '.join(others)}, and {last}."


def _by_phase(of: ArmCauses) -> Matrix:
    phases = [dict(counts) for counts in of.by_phase.values()]
    rows = [cause for cause in _FIRST_WENT_WRONG if any(phase[cause] for phase in phases)]
    counts = [[phase[cause] for phase in phases] for cause in rows]
    most = max(map(max, counts))
    return Matrix(
        [*map(words, rows)],
        [*map(words, of.by_phase)],
        [[number / most for number in row] for row in counts],
        [[f"{number:,}" for number in row] for row in counts],
    )
