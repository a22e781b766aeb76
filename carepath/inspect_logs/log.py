"""One arm's log: a sample for each patient, an epoch for each trial, and the summary's scores."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from inspect_ai import log
from inspect_ai.event import Event, ModelEvent, ScoreEvent, SpanBeginEvent, SpanEndEvent
from inspect_ai.model import GenerateConfig, ModelUsage
from inspect_ai.scorer import CORRECT, INCORRECT, Score

from carepath._util.version import __version__
from carepath.answers import Value
from carepath.cohort.episode import Answerable, Task
from carepath.cohort.gold import gold_of
from carepath.inspect_logs.messages import Messages, output_of, tools_of, usage_of
from carepath.report.runs import Run
from carepath.scoring.causes import ARM_PREFIX
from carepath.scoring.measures import RUBRIC_SCORE
from carepath.scoring.metrics import leading
from carepath.scoring.results import EpisodeResult, Results, TaskResult
from carepath.scoring.summary import Summary
from carepath.stats.values import Mean
from carepath.store.records import MODEL

_SCORER = "carepath"


def log_of(results: Results, summary: Summary, arm: str, *, pictures: bool) -> log.EvalLog:
    run, own = summary.run, summary.arms[arm]
    samples = [
        _sample(result, tasks, trial, run.model, Messages(results.store, pictures=pictures))
        for result in results.episodes()
        for (played, trial), tasks in result.tasks.items()
        if played == arm
    ]
    ids = list(dict.fromkeys(sample.id for sample in samples))
    cohort = Run.of(results, summary).cohort
    spec = log.EvalSpec(
        created=results.manifest.started,
        task=f"{cohort} ({arm})",
        dataset=log.EvalDataset(name=cohort, samples=len(ids), sample_ids=ids),
        model=run.model,
        config=log.EvalConfig(epochs=run.trials),
        packages={"carepath": __version__},
        tags=["synthetic patients"] * bool(run.synthetic_patients)
        + [f"control that uses {handle}" for handle in own.uses],
        metadata={"arm": arm, "warnings": [warning.text for warning in summary.warnings]},
    )
    shown = leading([own.metrics])
    totals: dict[str, Mean | None] = {name: own.metrics[name] for name in shown}
    totals |= {RUBRIC_SCORE: own.rubric_score}
    totals |= {f"{name}_unflagged": (own.unflagged or {}).get(name) for name in shown}
    scores = [
        log.EvalScore(
            name=name,
            scorer=_SCORER,
            metrics={
                key: log.EvalMetric(name=key, value=value)
                for key in ("value", "low", "high", "baseline", "k", "n")
                if (value := vars(total).get(key)) is not None
            },
        )
        for name, total in totals.items()
        if total and total.value is not None
    ]
    finished = sum(sample.error is None for sample in samples)
    calls = results.store.all_calls()
    times = sorted(call.at for call in calls if not call.arm.startswith(ARM_PREFIX)) or [0]
    tokens = sum((sample.model_usage[run.model] for sample in samples), ModelUsage())
    return log.EvalLog(
        status="success" if summary.complete else "cancelled",
        eval=spec,
        plan=log.EvalPlan(name=arm),
        # Inspect cannot show that a score is only a lower bound.
        results=log.EvalResults(
            total_samples=len(samples),
            completed_samples=finished,
            scores=scores if summary.complete else [],
        ),
        stats=log.EvalStats(
            started_at=_time(times[0]).isoformat(),
            completed_at=_time(times[-1]).isoformat(),
            model_usage={run.model: tokens},
        ),
        samples=samples,
    )


def _sample(
    result: EpisodeResult, tasks: Sequence[TaskResult], trial: int, model: str, messages: Messages
) -> log.EvalSample:
    episode = result.episode
    calls = [result.calls[key] for each in tasks for key in dict.fromkeys(each.calls)]
    missing = "; ".join(f"{each.task.id}: {each.missing}" for each in tasks if each.missing)
    scores = {"task_accuracy": Score(value=sum(each.correct for each in tasks) / len(tasks))}
    if episode.has_strict:
        costly = [each.task.id for each in tasks if not each.correct and each.task.role != "none"]
        why = f"Wrong: {', '.join(costly)}" if costly else None
        scores = {"strict": Score(value=INCORRECT if costly else CORRECT, explanation=why)} | scores
    return log.EvalSample(
        id=episode.id,
        epoch=trial + 1,
        input="\n".join(each.task.question or each.task.id for each in tasks),
        target=[f"{each.task.id}: {_in_words(each.task, gold_of(each.task))}" for each in tasks],
        messages=messages.transcript(result, tasks),
        output=output_of(tasks[-1].reply, model),
        events=[event for each in tasks for event in _events(result, each, model, messages)],
        scores=None if missing else scores,
        error=log.EvalError(message=missing, traceback="", traceback_ansi="") if missing else None,
        model_usage={model: usage_of(call.reply for call in calls if call.agent == MODEL)},
        metadata={"source": episode.source, "strata": dict(episode.strata)},
    )


def _events(
    result: EpisodeResult, each: TaskResult, model: str, messages: Messages
) -> Iterator[Event]:
    task, calls = each.task, [result.calls[key] for key in dict.fromkeys(each.calls)]
    start: dict[str, Any] = {"timestamp": _time(calls[0].at)} if calls else {}
    end: dict[str, Any] = {"timestamp": _time(calls[-1].at)} if calls else {}
    yield SpanBeginEvent(id=task.id, span_id=task.id, name=f"{task.id} ({task.phase})", **start)
    for call in calls:
        name = model if call.agent == MODEL else call.agent
        yield ModelEvent(
            model=name,
            input=messages.sent(call),
            tools=tools_of(call),
            tool_choice="auto",
            config=GenerateConfig(),
            output=output_of(call.reply, name),
            working_time=call.seconds,
            span_id=task.id,
            timestamp=_time(call.at),
        )
    if not each.missing:
        score = Score(
            value=CORRECT if each.correct else INCORRECT,
            answer=None if task.rubric else _in_words(task, each.answer),
            explanation="\n\n".join(_verdicts(each)) or None,
            metadata={"status": each.status, "role": task.role, "evidence": list(each.evidence)},
        )
        gold = _in_words(task, gold_of(task))
        yield ScoreEvent(score=score, target=gold, intermediate=True, span_id=task.id, **end)
    yield SpanEndEvent(id=task.id, span_id=task.id, **end)


def _verdicts(each: TaskResult) -> Iterator[str]:
    """The deciding judge's, without which an open answer's mark says nothing."""
    given = next(iter(each.verdicts.values()), {})
    for criterion in each.task.rubric if given else ():
        judged = given[criterion.id]
        yield f"{judged.verdict}: {criterion.text} {judged.reason}".strip()


def _in_words(task: Answerable, value: Value | None) -> str:
    """Without letters, which an arm may have changed."""
    if isinstance(task, Task) and task.rubric:
        return " ".join(criterion.text for criterion in task.rubric)
    if isinstance(task, Task) and isinstance(value, dict):
        return "; ".join(f"{k}: {_in_words(task.fields[k], v)}" for k, v in value.items())
    labels = [value] if isinstance(value, str) else value or ()
    return ", ".join(task.options.get(label) or label for label in labels)


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
