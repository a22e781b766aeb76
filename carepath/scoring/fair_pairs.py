"""The pairs that a finding may rest on: the arms were sent different things, and both answered.

A score counts every task. A finding names a cause, so it cannot count a task on which that cause
was absent, or a reply that declined, which is wrong whatever the model can read.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from carepath.answers import declining, split_reasoning
from carepath.cohort.episode import Task
from carepath.cohort.gold import is_right
from carepath.scoring.contrasts import MARGIN, RateContrast, contrast_of, rate_contrast, settle
from carepath.scoring.estimates import Flags, firsts
from carepath.scoring.flagged import Stored, flagged
from carepath.scoring.metrics import METRICS
from carepath.scoring.orders import unordered_in
from carepath.scoring.outcomes import FAILED, RIGHT, STATUSES, Outcomes, Play, Table, columns
from carepath.scoring.results import TaskResult
from carepath.stats.values import absent

_SOME_SCAN, _OWN_SCAN = 1, 2
_OK, _OVERFLOW = STATUSES.index("ok"), STATUSES.index("overflow")
_EXACT_IN_A_FLOAT = 2**53


class FairContrast(RateContrast):
    """On the `n` tasks where the arms differed and both answered.

    Of the other tasks, `unchanged` were the same in both arms, and `unanswered` lacked an answer
    in one or both, or came after a task that only one had answered.
    """

    unchanged: int
    unanswered: int
    unanswered_net: int
    """The unanswered tasks that `arm` has right, less those that `against` has."""
    given_away: int | None = absent()
    """The tasks that are left out because a visible text gives their answer."""


@columns("request", "evidence", "cut", "scan_sent", "scan_ordered", "declines", "standalone")
def what_was_sent(play: Play) -> Iterator[tuple[float, ...]]:
    """The first two are hashes, which say only whether two arms' are equal."""
    scans = {entry.id for entry in play.episode.timeline if entry.path}
    ordered = scans - unordered_in(play.episode, play.results)
    for each in play.results:
        context, references = each.record.get("context", {}), each.record.get("references", ())
        yield (
            hash(tuple(each.sent)) % _EXACT_IN_A_FLOAT,
            hash((frozenset(each.evidence), *references)) % _EXACT_IN_A_FLOAT,
            bool(context.get("binds") or context.get("partial")),
            _reach(each.task, scans.intersection(each.evidence)),
            _reach(each.task, ordered),
            _declines(each),
            each.task.standalone,
        )


def _reach(task: Task, scans: set[str]) -> int:
    if not scans:
        return 0
    return _SOME_SCAN if task.needs and scans.isdisjoint(task.needs) else _OWN_SCAN


def _declines(result: TaskResult) -> bool:
    """More than `abstained`: an option or one field may say so, as may an open answer."""
    task, answer = result.task, result.answer
    if not result.reply:
        return False
    parts = task.fields if isinstance(answer, dict) else {"": task}
    for name, part in () if result.correct else parts.items():
        given = answer.get(name) if isinstance(answer, dict) else answer
        wrong = isinstance(given, str) and not is_right(part, given)
        if wrong and declining.undecided(part.options.get(str(given), str(given))):
            return True
    free = not (task.options or task.fields)
    return free and declining.declines_openly(split_reasoning(result.reply.text)[1])


@dataclass(frozen=True)
class TaskSet:
    """`column` marks its tasks, if not all. `differ` says on which of them two arms did."""

    metric: str
    column: str | None
    differ: Callable[[Outcomes, Outcomes], Flags]
    flags: Stored = field(default_factory=dict)
    """Where these say that a text gives the answer, the task is left out."""


def _scans(reach: int) -> Callable[[Outcomes, Outcomes], Flags]:
    def differ(arm: Outcomes, against: Outcomes) -> Flags:
        both = np.minimum(arm["scan_ordered"], against["scan_ordered"])
        return np.asarray(np.minimum(both, against["scan_sent"]) >= reach)

    return differ


def _records(arm: Outcomes, against: Outcomes) -> Flags:
    """Another layout of the same record is no retrieval."""
    return np.asarray((arm["evidence"] != against["evidence"]) | (arm["cut"] + against["cut"] > 0))


ON_SCAN = TaskSet("scan_task_accuracy", "on_scan", _scans(_OWN_SCAN))
PICTURED = TaskSet("pictured_task_accuracy", "pictured", _scans(_SOME_SCAN))
RETRIEVED = TaskSet("retrieval_task_accuracy", None, _records)


def answered(rows: Outcomes) -> Flags:
    return np.asarray(np.isin(rows["status"], (RIGHT, _OK)) & (rows["declines"] == 0))


def fair_contrasts(arms: Iterable[str], against: Outcomes, tasks: TaskSet) -> list[FairContrast]:
    """One family with the run's other contrasts of task accuracy against the same arm.

    So where no task is left out, these are the very contrasts that the scores have.
    """
    table, metric = against.table, "task_accuracy"
    own = {arm: _contrast(table.arm(arm), against, tasks) for arm in arms}
    rest = table.arms[1:] if against.arm == table.arms[0] else ()
    others = [
        rate_contrast(table.arm(arm), against, metric, METRICS[metric])
        for arm in rest
        if arm not in own
    ]
    return [_doubted(c) for c in settle([*own.values(), *others]) if isinstance(c, FairContrast)]


def fair_family(table: Table, references: Mapping[str, str], tasks: TaskSet) -> list[FairContrast]:
    """Each arm against its own reference, in one family, whatever the order of the arms.

    The run's other arms count too, as they do in the scores where the reference is listed first.
    """
    own = [_contrast(table.arm(a), table.arm(b), tasks) for a, b in sorted(references.items())]
    against, metric, others = table.arm(min(references.values())), "task_accuracy", []
    for arm in sorted(set(table.arms).difference(references, references.values())):
        new, old = table.arm(arm).paired(against)
        if np.any(new["request"] != old["request"]):
            others.append(rate_contrast(table.arm(arm), against, metric, METRICS[metric]))
    return [_doubted(c) for c in settle([*own, *others]) if isinstance(c, FairContrast)]


def fair_pairs(new: Outcomes, old: Outcomes, tasks: TaskSet) -> Flags:
    """Of rows that are paired."""
    return _differed(new, old, tasks) & _both_answered(new, old)


def _among(rows: Outcomes, tasks: TaskSet) -> Flags:
    return rows[tasks.column] != 0 if tasks.column else np.ones(len(rows), bool)


def _differed(new: Outcomes, old: Outcomes, tasks: TaskSet) -> Flags:
    """A request that was too long is not on record, and is taken to differ."""
    differed = (new["request"] != old["request"]) & tasks.differ(new, old)
    return np.asarray(_among(new, tasks) & (differed | _either(new, old, _OVERFLOW)))


def _either(new: Outcomes, old: Outcomes, status: int) -> Flags:
    return np.asarray((new["status"] == status) | (old["status"] == status))


def _contrast(arm: Outcomes, against: Outcomes, tasks: TaskSet) -> FairContrast:
    new, old = arm.paired(against)
    told = _among(new, tasks) & flagged(new, tasks.flags, "answer_in_text")
    among, differed = _among(new, tasks) & ~told, _differed(new, old, tasks) & ~told
    # A task with no result stays in, and makes the contrast incomplete.
    kept = (differed & _both_answered(new, old)) | (among & _either(new, old, FAILED))
    lost = differed & ~kept
    return contrast_of(
        *(FairContrast, new.take(kept), old.take(kept)),
        measure=lambda rows: rows.take(_among(rows, tasks)),
        metric=tasks.metric,
        unchanged=np.sum(among & ~kept & ~lost),
        unanswered=lost.sum(),
        given_away=int(told.sum()) or None,
        unanswered_net=new["right"][lost].sum() - old["right"][lost].sum(),
    )


def _both_answered(new: Outcomes, old: Outcomes) -> Flags:
    """A conversation that lacks an earlier answer may go wrong for that alone."""
    ours, theirs, joined = answered(new), answered(old), new["standalone"] == 0
    uneven = (ours != theirs) & joined
    before, starts = np.cumsum(uneven) - uneven, firsts(new["play"])
    earlier = before - np.repeat(before[starts], np.diff(starts, append=len(new)))
    return np.asarray(ours & theirs & ~(joined & (earlier > 0)))


def _doubted(c: FairContrast) -> FairContrast:
    """A model may decline just where it needs what it lacks, so the rest show no equivalence."""
    widest = max(-(c.low or 0), c.high or 0) * c.n + abs(c.unanswered_net)
    if c.verdict == "equivalent" and (c.unanswered > c.n or widest > MARGIN * (c.n + c.unanswered)):
        return c.model_copy(update={"verdict": "inconclusive"})
    return c
