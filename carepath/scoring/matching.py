"""Grading short text answers by `matching=`.

An answer that is matched becomes its gold, as a reply that names an option becomes its label.
So whatever compares answers with golds afterwards needs to know nothing of matching.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from carepath.answers import Value, declining, fold
from carepath.answers.careful import answers_twice
from carepath.answers.matching import Matching, answers_nothing, match, polarity
from carepath.answers.reasoning import first_turn
from carepath.cohort.episode import Answerable, Criterion, Task
from carepath.cohort.gold import is_right
from carepath.request import Reply, Status

WHOLE = ""
"""In the place of a field's name, for a task that has no fields."""


def short_parts(task: Task) -> Iterator[tuple[str, Answerable]]:
    """The task itself or its fields, where the answer is a short text with a gold."""
    parts: dict[str, Answerable] = {**task.fields} or {WHOLE: task}
    for name, part in parts.items():
        if isinstance(part.answer, str) and not part.options and not part.reader:
            yield name, part


def spellings_of(part: Answerable) -> list[str]:
    return [str(gold) for gold in (part.answer, *part.accept)]


class Matched(NamedTuple):
    answer: Value | None
    unsettled: tuple[str, ...] = ()
    """The parts that a judge may still accept."""


def matched(
    task: Task, reply: Reply, status: Status, answer: Value | None, matching: Matching
) -> Matched:
    """A reply that was cut off or refused has no answer to match."""
    if task.options or status not in ("ok", "unparsed"):
        return Matched(answer)
    found: dict[str, bool | None] = {}
    question = task.question or ""
    for name, part in short_parts(task):
        said = answer.get(name) if isinstance(answer, dict) else answer
        text = first_turn(reply.text).visible if name == WHOLE else str(said or "")
        if name == WHOLE and said is None and answers_twice(text, task.form):
            continue
        yes = polarity(str(said or ""))
        if is_right(part, said):
            if name == WHOLE and yes is not None and answers_nothing(text, yes, question):
                return Matched(text)
        # A gold may itself be a yes with its reason, of which extraction keeps the yes.
        elif text and (matching != "exact" or (yes is not None and _spelt_out(part, text))):
            found[name] = match(text, spellings_of(part), question)
    unsettled = (name for name in found if found[name] is None and matching == "judge")
    return Matched(accepting(task, answer, [n for n in found if found[n]]), tuple(unsettled))


def status_of(task: Task, reply: Reply, read: Status, answer: Value | None) -> Status:
    """A wrong reply is `abstained` if all that it says is that it cannot tell.

    That changes no mark. An option is an answer whatever it says, and an open one is the judge's.
    """
    status: Status = read if answer is None else "ok"
    if reply.finish != "stop" or status == "truncated" or task.rubric or is_right(task, answer):
        return status
    if answer is None:
        abstains = declining.abstains(first_turn(reply.text).visible)
    else:
        said = answer.items() if isinstance(answer, dict) else [(WHOLE, answer)]
        abstains = all(
            not task.fields.get(name, task).options and declining.undecided(str(each))
            for name, each in said
            if each is not None
        )
    return "abstained" if abstains else status


def _spelt_out(part: Answerable, text: str) -> bool:
    return any(polarity(x) is None and fold(text).endswith(fold(x)) for x in spellings_of(part))


def accepting(task: Task, answer: Value | None, names: Collection[str]) -> Value | None:
    """The answer, with the golds of these parts in the place of what it said."""
    golds = {name: str(part.answer) for name, part in short_parts(task) if name in names}
    return {**answer, **golds} if isinstance(answer, dict) else golds.get(WHOLE, answer)


def criterion_id(name: str) -> str:
    return name or "answer"


def as_rubric(task: Task, names: Collection[str]) -> Task:
    """The task as a judge gets it, with one criterion for each of these parts."""
    rubric = tuple(
        Criterion(id=criterion_id(name), dimension="decision_quality", text=_criterion(name, part))
        for name, part in short_parts(task)
        if name in names
    )
    return Task(id=task.id, phase=task.phase, cutoff=task.cutoff, rubric=rubric)


def _criterion(name: str, part: Answerable) -> str:
    golds = " or ".join(f'"{spelling}"' for spelling in spellings_of(part))
    return (
        f"The reply's answer{f' for {name}' if name else ''} means the same as the reference "
        f"answer, {golds}, in any words or language. It is an error if the reply denies that "
        "answer, offers it as one of several, or names another side, place or number."
    )
