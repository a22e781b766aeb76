"""One patient as the page gets them: a row of the grid, and the record behind it.

Given a blind `Reviewer`, neither holds anything from a judge or another reviewer on a criterion
that this one has not labelled.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypedDict

from carepath.answers import Form
from carepath.answers.offering import recorded_form
from carepath.cohort.episode import Answerable, Evidence, Task
from carepath.cohort.gold import gold_of, is_right, label_of
from carepath.cohort.times import moment, not_after, write_time
from carepath.report.html.altered import altered_scans
from carepath.scoring.causes import Explained, explained_in
from carepath.scoring.orders import unordered_in
from carepath.scoring.results import EpisodeResult, Results, TaskResult
from carepath.scoring.rubric.reviews import Reviews, Spot, person, shared_spots
from carepath.scoring.rubric.verdicts import outcome
from carepath.store.records import Call

# One character for each task of a row. grid.js has their wording.
RIGHT, MINOR, FIRST, COSTLY, HARMLESS, MISSING, HIDDEN = ".nFxo?h"
_STATUSES = {"abstained": "a", "unparsed": "u", "refused": "r", "truncated": "t", "overflow": "v"}

_Json = dict[str, object]
"""Written for the page's script, and never read here."""


class Outcome(TypedDict):
    codes: str
    statuses: str
    strict: Literal["success", "failed", "open", "hidden", "none"]


class Row(TypedDict):
    id: str
    run: int
    strata: Mapping[str, object]
    tasks: list[tuple[str, str, str | None]]
    lanes: list[Outcome | None]
    """For each arm and trial."""


class Answer(TypedDict):
    given: list[str] | None
    right: bool
    offered: str | None
    """How the reply's options differed from the task's own, in which `given` is written."""


@dataclass(frozen=True)
class Reviewer:
    name: str
    """Empty for someone who has not said who they are."""
    labelled: frozenset[Spot] = frozenset()
    blind: bool = True


def grid_row(
    patient: EpisodeResult, results: Results, reviewer: Reviewer | None = None, *, run: int = 0
) -> Row:
    episode = patient.episode
    return Row(
        id=episode.id,
        run=run,
        strata=episode.strata,
        tasks=[(task.id, task.phase, task.group) for task in episode.tasks],
        lanes=[
            _outcome(patient, played, reviewer) if played in patient.tasks else None
            for played in _arms_and_trials(results)
        ],
    )


def case_record(
    patient: EpisodeResult, results: Results, reviewer: Reviewer | None = None
) -> _Json:
    """Each call and message appears once, however many tasks and arms share it."""
    episode = patient.episode
    timeline = sorted(episode.timeline, key=lambda entry: moment(entry.arrives))
    explained = explained_in(patient, results)
    keys = [key for tasks in patient.tasks.values() for t in tasks for key in t.calls]
    calls = _numbered([*keys, *(proof.call for of in explained.values() for proof in of.proofs)])
    messages = _numbered(digest for key in calls for digest in patient.calls[key].messages)
    reviews = Reviews(results.store, episode.id, shared_spots(patient))

    def lane(played: tuple[str, int]) -> _Json:
        tasks = patient.tasks[played]
        altered = altered_scans(episode, tasks, results.manifest, played[0])
        marks = [
            _result(result, calls, _unlabelled(result, played, reviewer))
            | {"altered": scans, "reply_of": _reply_of(result.task, played, reviews)}
            | _explanation(explained.get((*played, result.task.id)), calls)
            for result, scans in zip(tasks, altered, strict=True)
        ]
        return {"marks": marks, "unordered": sorted(unordered_in(episode, tasks))}

    return {
        "source": episode.source,
        "timeline": [_entry(entry) for entry in timeline],
        "tasks": [_task(task, timeline) for task in episode.tasks],
        "lanes": [
            lane(played) if played in patient.tasks else {"excused": patient.excused[played[0]]}
            for played in _arms_and_trials(results)
        ],
        "calls": [_call(patient.calls[key], messages) for key in calls],
        "messages": results.store.messages(list(messages)),
        **_reviews(patient, reviews, reviewer),
    }


def _arms_and_trials(results: Results) -> list[tuple[str, int]]:
    return [(arm, trial) for arm in results.arms for trial in range(results.trials)]


def _numbered(keys: Iterable[str]) -> dict[str, int]:
    return {key: index for index, key in enumerate(dict.fromkeys(keys))}


def _reply_of(task: Task, played: tuple[str, int], reviews: Reviews) -> tuple[str, int]:
    """The arm and trial that stand for all with this reply to a rubric task."""
    spot = reviews.shared.get(Spot(task.id, *played, task.rubric[0].id)) if task.rubric else None
    return (spot.arm, spot.trial) if spot else played


def _unlabelled(result: TaskResult, played: tuple[str, int], reviewer: Reviewer | None) -> set[str]:
    """The criteria of a reply that the reviewer has yet to label."""
    if not (reviewer and reviewer.blind) or result.reply is None or result.status == "overflow":
        return set()
    task = result.task
    return {c.id for c in task.rubric if Spot(task.id, *played, c.id) not in reviewer.labelled}


def _reviews(patient: EpisodeResult, reviews: Reviews, reviewer: Reviewer | None) -> _Json:
    """Others' notes on a task wait for the last label on it, since they may quote the judge."""
    waiting = {
        result.task.id
        for played, tasks in patient.tasks.items()
        for result in tasks
        if _unlabelled(result, played, reviewer)
    }
    me = reviewer and person(reviewer.name)
    return {
        "notes": [
            note.model_dump(exclude_none=True) | {"mine": person(note.reviewer) == me}
            for note in reviews.notes.values()
            if note.task not in waiting or person(note.reviewer) == me
        ],
        "labels": [
            label.model_dump()
            | {"name": name, "spot": reviews.shared.get(spot, spot), "mine": person(name) == me}
            for (name, spot), label in reviews.counted().items()
            if not (reviewer and reviewer.blind) or spot in reviewer.labelled
        ],
    }


def _outcome(patient: EpisodeResult, played: tuple[str, int], reviewer: Reviewer | None) -> Outcome:
    tasks = patient.tasks[played]
    counted = [patient.episode.has_strict and result.task.role != "none" for result in tasks]
    codes = [
        HIDDEN if result.verdicts and _unlabelled(result, played, reviewer) else _code(result, c)
        for result, c in zip(tasks, counted, strict=True)
    ]
    deciding = [code for code, counts in zip(codes, counted, strict=True) if counts]
    # Whether a failure is the first would tell how the hidden tasks before it went.
    if COSTLY in deciding and HIDDEN not in deciding[: deciding.index(COSTLY)]:
        codes[codes.index(COSTLY)] = FIRST
    statuses = "".join(_STATUSES.get(result.status, result.status[0]) for result in tasks)
    return Outcome(codes="".join(codes), statuses=statuses, strict=_strict(deciding))


def _strict(codes: Sequence[str]) -> Literal["success", "failed", "open", "hidden", "none"]:
    if not codes:
        return "none"
    if COSTLY in codes:
        return "failed"
    if HIDDEN in codes:
        return "hidden"
    return "open" if MISSING in codes else "success"


def _code(result: TaskResult, counted: bool) -> str:
    if result.missing:
        return MISSING
    if not result.correct:
        return COSTLY if counted else HARMLESS
    judged = next(iter(result.verdicts.values()), {})
    criteria = (criterion for criterion in result.task.rubric if criterion.id in judged)
    unmet = any(outcome(c, judged[c.id].verdict) in ("omitted", "error") for c in criteria)
    fields = result.task.fields and not all(answer["right"] for answer in _answers(result))
    return MINOR if unmet or fields else RIGHT


def _entry(entry: Evidence) -> _Json:
    return {
        "id": entry.id,
        "kind": entry.kind,
        "label": entry.label,
        "at": write_time(entry.at),
        "arrives": write_time(entry.arrives),
        "text": entry.text,
        "scan": bool(entry.path),
        **({"ordered_by": entry.ordered_by.task} if entry.ordered_by else {}),
        **({"cost": entry.cost} if entry.cost is not None else {}),
    }


def _task(task: Task, timeline: Sequence[Evidence]) -> _Json:
    return {
        "role": task.role,
        "cutoff": write_time(task.cutoff),
        "question": task.question or task.prompt,
        "own_prompt": task.prompt is not None,
        "parts": [_part(name, part) for name, part in _parts(task).items()],
        "rubric": [criterion.model_dump() for criterion in task.rubric],
        "needs": task.needs,
        "states": "".join(_state(entry, task) for entry in timeline),
    }


def _state(entry: Evidence, task: Task) -> str:
    """Known, pending or later, at the task's cutoff."""
    if not_after(entry.arrives, task.cutoff):
        return "k"
    return "p" if not_after(entry.at, task.cutoff) else "l"


def _parts(task: Task) -> Mapping[str, Answerable]:
    return task.fields or ({} if task.rubric else {"": task})


def _part(name: str, part: Answerable) -> _Json:
    return {
        "name": name,
        "options": list(part.options.items()),
        "gold": _listed(gold_of(part)),
        "accept": [[label_of(x, part.options) or x for x in _listed(a)] for a in part.accept],
        "decides": getattr(part, "decides", True),
    }


def _listed(value: Iterable[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else list(value or ())


def _answers(result: TaskResult) -> list[Answer]:
    answers, form = [], recorded_form(result.task.form, result.record)
    for name, part in _parts(result.task).items():
        value = result.answer.get(name) if isinstance(result.answer, dict) else result.answer
        right = is_right(part, value) if name else result.correct
        given = None if value is None else _listed(value)
        offered = _offered(form.fields[name] if name else form, given or ())
        answers.append(Answer(given=given, right=right, offered=offered))
    return answers


def _offered(form: Form, given: Sequence[str]) -> str | None:
    if not form.stands_for:
        return None
    if form.kind == "text":
        return "The options were withheld, so the reply's words were matched with their texts."
    letters = {own: letter for letter, own in form.stands_for.items()}
    pairs = (f" The reply's {letters[x]} is the task's {x}." for x in given if x in letters)
    return "The options were rotated: each was offered under the next letter." + "".join(pairs)


def _result(result: TaskResult, calls: Mapping[str, int], unlabelled: set[str]) -> _Json:
    return {
        "status": result.status,
        "missing": None if unlabelled else result.missing,
        "answers": _answers(result),
        "reply": result.reply and result.reply.text,
        "calls": [calls[key] for key in result.calls],
        "evidence": result.evidence,
        "record": result.record,
        "verdicts": {
            criterion.id: [
                {
                    "judge": judge,
                    "verdict": j.verdict or "unjudged",
                    "reason": j.reason,
                    "quote": j.quote,
                }
                for judge, judgements in result.verdicts.items()
                for j in [judgements[criterion.id]]
            ]
            for criterion in result.task.rubric
            if criterion.id not in unlabelled
        },
    }


def _explanation(found: Explained | None, calls: Mapping[str, int]) -> _Json:
    if found is None:
        return {}
    proofs = [proof.data() | {"call": calls[proof.call]} for proof in found.proofs]
    return {"explained": found.finding.data() | {"proofs": proofs}}


def _call(call: Call, messages: Mapping[str, int]) -> _Json:
    reply = call.reply
    return {
        "step": call.step,
        "messages": [messages[digest] for digest in call.messages],
        "options": call.options,
        "reply": reply.text,
        # Inline reasoning is already in the raw reply.
        "reasoning": "" if reply.reasoning in reply.text else reply.reasoning,
        "tool_calls": [{"name": c.name, "arguments": c.arguments} for c in reply.tool_calls],
        "seconds": reply.details.get("reading_seconds", call.seconds),
        "tokens": [reply.usage.input, reply.usage.output],
    }
