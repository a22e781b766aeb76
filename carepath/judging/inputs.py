"""What a judge or a reviewer is shown of one reply. It names no model and no arm."""

from collections.abc import Iterator
from dataclasses import dataclass

from carepath._util.resources import cache_folder
from carepath.arms.layout import entry_text, question_text
from carepath.arms.turn import Exchange
from carepath.cohort.episode import Task
from carepath.cutoff import View, views_of
from carepath.scoring.matching import as_rubric
from carepath.scoring.orders import unordered_in
from carepath.scoring.results import EpisodeResult
from carepath.scoring.rubric.verdicts import judged_text
from imaging import Renderer

_PICTURES = "(This entry has images. The writer may have seen them; you cannot.)"


@dataclass(frozen=True)
class JudgeInput:
    """The record and question are the task's own, whatever an arm made of them.

    What was not ordered in this arm and trial is no part of the record.
    """

    episode: str
    task: Task
    arm: str
    trial: int
    record: str
    question: str
    reply: str


def inputs_of(result: EpisodeResult, *, short: bool = False) -> Iterator[JudgeInput]:
    """One for each rubric task, arm and trial that has an answer to judge.

    With `short`, also one for each short answer that matching has left to a judge.
    """
    if not any(own.task.rubric or own.unsettled for of in result.tasks.values() for own in of):
        return
    # Nothing is drawn, so the scans need not be on this machine.
    views = views_of(result.episode, Renderer(cache_folder() / "imaging"))
    for (arm, trial), results in result.tasks.items():
        history: list[Exchange] = []
        unordered = unordered_in(result.episode, results)
        for view, own in zip(views, results, strict=True):
            reply = judged_text(own.reply) if own.reply else ""
            task = as_rubric(own.task, own.unsettled) if short and own.unsettled else own.task
            if task.rubric and reply:
                asked = question_text(view.question, history).removeprefix("Question: ")
                record = _record(view, unordered)
                yield JudgeInput(view.episode, task, arm, trial, record, asked, reply)
            history.append(Exchange(view.question, reply, own.answer))


def _record(view: View, unordered: frozenset[str]) -> str:
    results = {entry.id for entry in view.entries if not entry.pending}
    entries = [
        f"{entry_text(entry)}\n{_PICTURES}" if entry.scan else entry_text(entry)
        for entry in view.entries
        if not (entry.pending and entry.id in results) and entry.id not in unordered
    ]
    return "\n\n".join(entries) or "(Nothing beyond the question.)"
