"""What is searched for: the question, and queries that a model writes."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from carepath.answers import split_reasoning
from carepath.arms.context.passages import Passage, excerpt
from carepath.arms.layout import entry_text
from carepath.arms.turn import Ask
from carepath.cohort.placeholders import PLACEHOLDER
from carepath.cutoff import Question
from carepath.request import Message

_RESULTS = 4  # of each search, whatever the budget, so that budgets nest
_LONGEST = 500  # characters
_PROMPT = """\
You are searching one patient's record for what is needed to answer this question:
{question}

{searches}

Write one new search query for what is still missing, in the words that the record would use. \
Reply with the query alone, on one line, and do not answer the question."""


def query_of(question: Question) -> str:
    """The question and its options. It holds no earlier answer, so it is the same for any model."""
    if question.prompt is not None:
        return PLACEHOLDER.sub("", question.prompt).strip()
    forms = [question.form, *question.form.fields.values()]
    options = (text or label for form in forms for label, text in form.options.items())
    return "\n".join([question.text or "", *question.form.fields, *dict.fromkeys(options)])


async def next_query(
    question: Question, found: dict[str, Sequence[Passage]], ask: Ask, aux: str | None
) -> str | None:
    """From a model that has read the best results so far. None if it has nothing new to ask."""
    searches = (
        "\n\n".join([f"Search {n}: {query}" if n > 1 else "Search 1: the question", *_best(of)])
        for n, (query, of) in enumerate(found.items(), 1)
    )
    prompt = _PROMPT.format(question=query_of(question), searches="\n\n".join(searches))
    step = f"query-{len(found)}"
    reply = await ask([Message("user", (prompt,))], step=step, notes_for=question, model=aux)
    query = " ".join(split_reasoning(reply.text)[1].split())[:_LONGEST]
    return query if query and query not in found and reply.finish != "refused" else None


def in_turn(rankings: Sequence[Iterable[Passage]]) -> Iterator[Passage]:
    """Each ranking's best, then each one's second, and so on."""
    return (passage for rank in zip_longest(*rankings) for passage in rank if passage)


def _best(ranked: Sequence[Passage]) -> list[str]:
    return [entry_text(excerpt([passage])) for passage in ranked[:_RESULTS]] or ["Nothing found."]
