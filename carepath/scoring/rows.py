"""A patient's results as flat rows, for `answers.jsonl` and `verdicts.jsonl`."""

from collections.abc import Iterator

from carepath.cohort.gold import gold_of
from carepath.cohort.shuffle import OPTION_ORDER
from carepath.confidence.stated import STATED
from carepath.config.schema import Source
from carepath.scoring.confidence import confidence_of
from carepath.scoring.results import EpisodeResult


def answer_rows(result: EpisodeResult, source: Source | None = None) -> Iterator[dict[str, object]]:
    """`correct` is null while a result is missing: a failed call is not a wrong answer."""
    for (arm, trial), tasks in result.tasks.items():
        for each in tasks:
            reply = each.reply
            if reply and STATED in reply.details and each.calls:
                reply = result.calls[each.calls[-1]].reply  # which still has the line
            partial = set(each.record.get("context", {}).get("partial", ())) & set(each.evidence)
            yield {
                "episode": result.episode.id,
                "task": each.task.id,
                "arm": arm,
                "trial": trial,
                "phase": each.task.phase,
                "response": reply.text if reply else None,
                "answer": each.answer,
                "status": each.status,
                "correct": None if each.missing else each.correct,
                "evidence": list(each.evidence),
                **({"partial": sorted(partial)} if partial else {}),
                **{k: each.record[k] for k in ("references", "queries") if k in each.record},
                **({OPTION_ORDER: order} if (order := each.task.meta.get(OPTION_ORDER)) else {}),
            } | ({"confidence": confidence_of(each, source)} if source else {})


def detailed_rows(
    result: EpisodeResult, source: Source | None = None
) -> Iterator[dict[str, object]]:
    """`answer_rows`, with what an analysis would otherwise have to join. Tokens and seconds are
    those of all the task's calls."""
    strata = {f"strata.{name}": value for name, value in result.episode.strata.items()}
    every = (each for tasks in result.tasks.values() for each in tasks)
    for row, each in zip(answer_rows(result, source), every, strict=True):
        task, calls = each.task, [result.calls[key] for key in dict.fromkeys(each.calls)]
        yield row | {
            "question": task.question or task.prompt,
            "gold": gold_of(task),
            "role": task.role,
            "group": task.group,
            "strata": dict(result.episode.strata),
            "input_tokens": sum(call.reply.usage.input for call in calls),
            "output_tokens": sum(call.reply.usage.output for call in calls),
            "seconds": sum(call.seconds for call in calls),
            "reasoning": each.reply.reasoning if each.reply else None,
            **strata,
        }


def verdict_rows(result: EpisodeResult) -> Iterator[dict[str, object]]:
    """`verdict` is null where a criterion is unjudged."""
    for (arm, trial), tasks in result.tasks.items():
        for each in tasks:
            place = {"episode": result.episode.id, "task": each.task.id, "arm": arm, "trial": trial}
            for judge, judgements in each.verdicts.items():
                for criterion in each.task.rubric:
                    judgement = judgements[criterion.id]
                    yield place | {
                        "criterion": criterion.id,
                        "dimension": criterion.dimension,
                        "judge": judge,
                        "verdict": judgement.verdict,
                        "reason": judgement.reason,
                        "quote": judgement.quote,
                    }
