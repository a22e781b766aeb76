"""Short text answers: how many each way of matching accepts, and their token recall and F1."""

from collections.abc import Iterator

from carepath.answers import Value
from carepath.answers.matching import Matching, polarity
from carepath.answers.overlap import overlap
from carepath.cohort.gold import is_right
from carepath.scoring.matching import spellings_of
from carepath.scoring.outcomes import Outcomes, Play, columns
from carepath.scoring.results import TaskResult
from carepath.scoring.rubric.verdicts import judged_text
from carepath.stats.values import Mean, Rate, Record


class ShortAnswers(Record):
    """Of the tasks whose gold is a text other than yes or no. `right` is by `matching`."""

    matching: Matching
    right: Rate
    exact: Rate
    token_recall: Mean
    token_f1: Mean


@columns("exact", "token_recall", "token_f1")
def overlapping(play: Play) -> Iterator[tuple[float, ...] | None]:
    for each in play.results:
        task = each.task
        short = isinstance(task.answer, str) and not (task.options or task.fields or task.reader)
        if short and polarity(str(task.answer), task.question or "") is None:
            said = _said(each)
            yield is_right(task, said), *overlap(str(said or ""), spellings_of(task))
        else:
            yield None


def short_answers(arm: Outcomes) -> ShortAnswers | None:
    if not (rows := arm.having(overlapping)):
        return None
    return ShortAnswers(
        matching=arm.table.run.matching,
        right=rows.rate(),
        exact=rows.rate("exact"),
        token_recall=rows.mean("token_recall"),
        token_f1=rows.mean("token_f1"),
    )


def _said(result: TaskResult) -> Value | None:
    """A finished reply from which no answer could be extracted counts whole, as in papers."""
    if result.reply is None or result.status not in ("ok", "unparsed", "abstained"):
        return None
    return result.extracted or judged_text(result.reply)
