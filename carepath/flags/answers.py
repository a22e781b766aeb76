"""Texts that give a task's gold away, or state another of its options."""

import re
from collections.abc import Iterator
from datetime import date
from itertools import takewhile

from carepath.cohort.episode import Answerable, Episode, Evidence, Task
from carepath.cohort.gold import gold_of, is_right
from carepath.cohort.times import moment
from carepath.flags.flag import Code, Flag, is_needed, quoted, showing
from carepath.flags.options import Options, options_of
from carepath.flags.statements import Statement, sentences_of, statement_of
from carepath.flags.terms import TREATMENTS, Terms, hints_of, narrowed
from carepath.flags.treatments import FIRM, treatment_in

_ASKS = re.compile(r"\?|:$|^\W*[A-Za-z1-9][).]|(?i:choose|select|options|选择)")
_ASKS_WHAT_NEXT = re.compile(r"\b(?:next|now|further|second|subsequent)\b|下一步|后续|二线", re.I)


def _read(text: str, cues: Terms, year: int | None = None) -> list[Statement]:
    """Only the sentences that have a cue are read closely."""
    return [
        statement_of(sentence, heading, year)
        for heading, sentence in sentences_of(text)
        if not cues.isdisjoint(hints_of(sentence))
    ]


def _plan(statements: list[Statement]) -> Statement:
    """A plan may take a sentence for each of its steps."""
    steps = {x.sentence: told for x in statements if (told := treatment_in(x)[1])}
    terms = frozenset().union(*steps.values())
    return Statement(" ".join(steps), {"": terms}, terms, frozenset(), "Plan:")


def answer_flags(episode: Episode) -> Iterator[Flag]:
    asked = {task.id: [*_parts(task)] for task in episode.tasks if not task.rubric}
    for task in episode.tasks:
        if task.question and task.id in asked:
            told = _before_the_asking(narrowed(task.question))
            for part, options in asked[task.id] if told else ():
                found = _flags(episode, task, "", _read(told, options.cues), part, options)
                yield from (flag for flag in found if flag.code == "answer_in_text")
    cues = frozenset().union(*(of.cues for parts in asked.values() for _, of in parts))
    for entry in episode.timeline:
        tasks = [t for t in showing(episode, entry) if asked.get(t.id) and not is_needed(t, entry)]
        if not tasks:
            continue
        # A scan's label is left out, since its T1 or T2 is a sequence.
        label = entry.label if entry.kind != "imaging" and not entry.path else None
        written = narrowed("\n".join(filter(None, [label, entry.text])))
        text = _read(written, cues, entry.at.year if isinstance(entry.at, date) else None)
        for task in tasks if text else ():
            for part, options in asked[task.id]:
                for flag in _flags(episode, task, entry.id, text, part, options):
                    if not _is_history(episode, task, entry, flag.code):
                        yield flag


def _before_the_asking(question: str) -> str:
    """What a question tells before it asks. Its options may be listed after that."""
    sentences = [sentence for _, sentence in sentences_of(question)]
    told = takewhile(lambda each: not _ASKS.search(each), sentences[:-1])
    return "\n".join(told)


def _parts(task: Task) -> Iterator[tuple[Answerable, Options]]:
    parts: dict[str, Answerable] = {**task.fields} or {"": task}
    for name, part in parts.items():
        if part.answer is not None:
            texts = part.options or {str(each): str(each) for each in (part.answer, *part.accept)}
            question = name.replace("_", " ") or task.question or ""
            yield part, options_of(question, tuple(texts.items()))


def _flags(
    episode: Episode,
    task: Task,
    entry: str,
    text: list[Statement],
    part: Answerable,
    options: Options,
) -> Iterator[Flag]:
    gold = gold_of(part)
    found: dict[str, list[tuple[float, str]]] = {}
    for statement in text:
        named = options.named_by(statement)
        # A sentence that names several options, where one is asked for, is a list of choices.
        if isinstance(gold, list) or len(named) == 1 or all(is_right(part, x) for x in named):
            for label, weight in named.items():
                found.setdefault(label, []).append((weight, statement.sentence))
    planned = gold not in [*found] and not options.cues.isdisjoint(TREATMENTS)
    if planned and gold in [*options.named_by(plan := _plan(text))]:
        found[str(gold)] = [(0.5, plan.sentence)]
    if not found:
        return
    code: Code = "answer_in_text"
    if isinstance(gold, list):
        labels = gold if found.keys() >= set(gold) else []
    elif len(found) > 2 and not options.is_a_scale:
        labels = []  # a table of them, such as a laboratory's list of analytes
    elif not (labels := [label for label in found if is_right(part, label)]) and part.options:
        code, labels = "gold_conflict", [x for x in found if max(found[x])[0] >= FIRM]
    if labels:
        hits = sorted((hit for label in labels for hit in found[label]), key=lambda hit: -hit[0])
        stated, right = (_worded(part, each) for each in (labels, gold))
        why = f"It states {stated}, " + (
            "which is the gold." if code == "answer_in_text" else f"and the gold is {right}."
        )
        weight = hits[0][0] * (1 if code == "answer_in_text" else 0.9)
        yield Flag(episode.id, (task.id,), entry, code, quoted([s for _, s in hits]), why, weight)


def _worded(part: Answerable, labels: object) -> str:
    return " + ".join(
        part.options.get(label, label)
        for label in map(str, labels if isinstance(labels, list) else [labels])
    )


def _is_history(episode: Episode, task: Task, entry: Evidence, code: Code) -> bool:
    """Whether the entry tells of another occasion than the one that the task asks about."""
    if entry.kind == "treatment" and (
        code == "gold_conflict" or _ASKS_WHAT_NEXT.search(task.question or "")
    ):
        return True
    if code == "gold_conflict" and any(
        other.corrects == entry.id and task in showing(episode, other) for other in episode.timeline
    ):
        return True
    day, asked, options = moment(entry.at)[0], moment(task.cutoff)[0], set(task.options.values())
    return any(
        (before := moment(other.cutoff)[0]) < asked
        and day - before < asked - day
        and (options == set(other.options.values()) if options else other.question == task.question)
        for other in episode.tasks
    )
