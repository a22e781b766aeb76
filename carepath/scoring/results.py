"""The store, read one patient at a time, with every reply and verdict read afresh."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from carepath._util.benchmarks import load
from carepath.answers import Policy, Value
from carepath.answers.matching import Matching
from carepath.answers.offering import recorded_form
from carepath.cohort import probes
from carepath.cohort.episode import Episode, Task
from carepath.cohort.gold import is_right
from carepath.request import Reply, Status
from carepath.scoring import matching
from carepath.scoring.rubric import verdicts
from carepath.scoring.rubric.verdicts import Judged, Judgement, Judgements
from carepath.serving import faults
from carepath.store.manifest import RECORDED_JUDGE
from carepath.store.records import PLAY, Call, TurnRecord
from carepath.store.store import Store

NO_JUDGE = "an open answer needs a judge: add judge=NAME to `run`, or to `carepath score RUN`"


@dataclass(frozen=True)
class TaskResult:
    """One task in one arm and trial. A task with no reply yet is `failed`, and never dropped."""

    task: Task
    status: Status
    answer: Value | None = None
    correct: bool = False
    reply: Reply | None = None
    evidence: Sequence[str] = ()
    record: Mapping[str, Any] = field(default_factory=dict)
    calls: Sequence[str] = ()
    missing: str | None = None
    """Why the result is not known yet. Any such task makes the run incomplete."""
    verdicts: Mapping[str, Judgements] = field(default_factory=dict)
    """For a rubric task with a reply: by judge, the deciding one first, for every criterion."""
    extracted: Value | None = None
    """What was read from the reply. `answer` differs where `matching` took that for the gold."""
    unsettled: Sequence[str] = ()
    """The short answers that are a judge's to decide, as `matching.short_parts` names them."""
    sent: Sequence[str] = ()
    """The digests of the messages of its last request."""


Played = Mapping[tuple[str, int], tuple[TaskResult, ...]]
"""By arm and trial."""


@dataclass(frozen=True)
class EpisodeResult:
    """One patient's results."""

    episode: Episode
    tasks: Played
    """In task order. An arm that does not apply to the patient is absent."""
    excused: Mapping[str, str]
    """Why each such arm does not apply."""
    calls: Mapping[str, Call]
    passes: Mapping[str, Played] = field(default_factory=dict, kw_only=True)
    """What each later pass asked, by its name. None of it enters a metric."""

    @property
    def probes(self) -> Played:
        return self.passes.get(probes.PASS, {})


def marked(
    task: Task,
    reply: Reply,
    record: Mapping[str, Any],
    policy: Policy,
    how: Matching,
    *,
    evidence: Sequence[str] = (),
    calls: Sequence[str] = (),
    sent: Sequence[str] = (),
) -> TaskResult:
    """A reply, read and held against the gold. What is a judge's to decide is not yet right."""
    status, said = reply.read(recorded_form(task.form, record), policy)
    answer, unsettled = matching.matched(task, reply, status, said, how)
    return TaskResult(
        *(task, matching.status_of(task, reply, status, answer), answer, is_right(task, answer)),
        *(reply, evidence, record, calls),
        extracted=said,
        unsettled=unsettled,
        sent=sent,
    )


class Results:
    """A stored run, ready to be scored."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.manifest = run = store.manifest()
        self.arms, self.trials, self.judges = run.scored_arms, run.trials, run.judges
        self.policy, self.matching = run.extraction, run.matching
        self._void = faults.void_calls(store)

    def episodes(self) -> Iterator[EpisodeResult]:
        return map(self.of, self.store.episodes())

    def of(self, episode: Episode) -> EpisodeResult:
        # Calls last: during a live run, they are always stored before what lists them.
        passes = self.store.passes(episode.id)
        documents = self.store.documents(verdicts.DOCUMENT, episode.id) if self.judges else {}
        calls = self.store.calls(episode.id)
        if void := self._void.get(episode.id):
            order, documents = [task.id for task in episode.tasks], faults.unjudged(documents, void)
            passes = {name: [*faults.unanswered(own, void, order)] for name, own in passes.items()}
        turns = {(turn.arm, turn.trial, turn.task): turn for turn in passes.pop(PLAY, ())}
        excused = {t.arm: t.reason or "" for t in turns.values() if t.state == "excused"}

        def result(task: Task, arm: str, trial: int) -> TaskResult:
            read = self._result(task, turns.get((arm, trial, task.id)), calls)
            if not (task.rubric or read.unsettled):
                return read
            keys = {j: verdicts.document_key(j, task.id, arm, trial) for j in self.judges}
            stored = {j: documents.get(key, {}) for j, key in keys.items()}
            return (self._judged if task.rubric else self._settled)(read, stored, calls)

        tasks = {
            (arm, trial): tuple(result(task, arm, trial) for task in episode.tasks)
            for arm in self.arms
            if arm not in excused
            for trial in range(self.trials)
        }
        later = {name: self._asked(episode, name, own, calls) for name, own in passes.items()}
        asked = later.pop(probes.PASS, {})
        if self.manifest.probes and probes.probed_scan(episode):
            unasked = (self._result(probes.UNASKED, None, calls),)
            later[probes.PASS] = {at: asked.get(at, unasked) for at in tasks}
        return EpisodeResult(episode, tasks, excused, calls, passes=later)

    def judged(self, task: Task, text: str, judge: str) -> Judged:
        recorded = self.manifest.judge(judge).backend == RECORDED_JUDGE
        judging = load(self.manifest.cohort.details.get("benchmark"), "judging")
        return Judged.of(task, text, recorded=recorded, own=judging and judging.prompts_of(task))

    def _asked(
        self, episode: Episode, name: str, turns: Sequence[TurnRecord], calls: Mapping[str, Call]
    ) -> Played:
        """A pass that asks a task several times names it under `task` in each turn's record."""
        found: dict[tuple[str, int], tuple[TaskResult, ...]] = {}
        for turn in turns:
            if name == probes.PASS:
                task = probes.probe_task(turn.task, turn.record[probes.GOLD])
            else:
                task = episode.task(turn.record.get("task", turn.task))
            at = turn.arm, turn.trial
            found[at] = (*found.get(at, ()), self._result(task, turn, calls))
        return found

    def _result(self, task: Task, turn: TurnRecord | None, calls: Mapping[str, Call]) -> TaskResult:
        if turn is None:
            return TaskResult(task, "failed", missing="not asked yet")
        if turn.state == "overflow":
            return TaskResult(task, "overflow", reply=Reply(""), calls=turn.calls)
        reply = turn.answer(calls)
        if reply is None:
            return TaskResult(task, "failed", calls=turn.calls, missing=turn.reason or "failed")
        return marked(
            *(task, reply, turn.record, self.policy, self.matching),
            evidence=turn.evidence,
            calls=turn.calls,
            sent=calls[turn.calls[-1]].messages if turn.calls else (),
        )

    def _settled(
        self, result: TaskResult, stored: Mapping[str, Mapping[str, Any]], calls: Mapping[str, Call]
    ) -> TaskResult:
        """A short answer, with the deciding judge's word on it."""
        task, names = result.task, result.unsettled
        asked = self._judged(replace(result, task=matching.as_rubric(task, names)), stored, calls)
        if asked.missing:
            return replace(result, missing=asked.missing)
        given = asked.verdicts[self.judges[0]]
        met = [name for name in names if given[matching.criterion_id(name)].verdict == "met"]
        answer = matching.accepting(task, result.answer, met)
        status = "ok" if met else result.status
        return replace(result, status=status, answer=answer, correct=is_right(task, answer))

    def _judged(
        self, result: TaskResult, stored: Mapping[str, Mapping[str, Any]], calls: Mapping[str, Call]
    ) -> TaskResult:
        """A reply that was cut off counts in the rubric's scores, but its task is never right."""
        if result.reply is None:
            return result
        task, text = result.task, verdicts.judged_text(result.reply)
        default = verdicts.NOT_YET if text else verdicts.NO_REPLY
        by_judge = {}
        for judge, given in stored.items():
            judged = self.judged(task, text, judge)
            by_judge[judge] = {
                c.id: judged.stored(c.id, Judgement(**given[c.id]), calls)
                if c.id in given
                else default
                for c in task.rubric
            }
        if not by_judge:
            return replace(result, missing=NO_JUDGE) if text else result
        first = by_judge[self.judges[0]]
        if unjudged := [judgement for judgement in first.values() if judgement.verdict is None]:
            return replace(result, verdicts=by_judge, missing=f"unjudged: {unjudged[0].reason}")
        correct = result.status == "ok" and verdicts.passes(task, first)
        return replace(result, verdicts=by_judge, correct=correct)
