"""The report's sections, in order. Each yields blocks, which every format then shows."""

from collections.abc import Callable, Iterable, Iterator

from carepath.report.blocks import Block, Table
from carepath.report.runs import Report
from carepath.report.sections.about import about
from carepath.report.sections.breakdowns import consistency, path, staging, strata
from carepath.report.sections.causes import causes
from carepath.report.sections.confidence import confidence
from carepath.report.sections.contrasts import contrasts
from carepath.report.sections.cost import cost
from carepath.report.sections.findings import findings, sight
from carepath.report.sections.headline import headline
from carepath.report.sections.orders import orders
from carepath.report.sections.own_scores import benchmark
from carepath.report.sections.previous import repeated
from carepath.report.sections.ranking import ranking
from carepath.report.sections.retrieval import retrieval
from carepath.report.sections.rubric import open_answers
from carepath.report.sections.short_answers import short_answers
from carepath.report.sections.votes import votes

Section = Callable[[Report], Iterable[Block]]

SECTIONS: tuple[tuple[str, Section], ...] = (
    ("Ranking", ranking),
    ("Findings", findings),
    ("Headline", headline),
    ("Orders", orders),
    ("Over time", repeated),
    ("Care path", path),
    ("Causes", causes),
    ("Benchmark", benchmark),
    ("Contrasts", contrasts),
    ("Confidence", confidence),
    ("Sight", sight),
    ("Short answers", short_answers),
    ("Open answers", open_answers),
    ("Retrieval", retrieval),
    ("Votes", votes),
    ("Staging", staging),
    ("Consistency", consistency),
    ("Strata", strata),
    ("Cost", cost),
    ("About", about),
)


def sections_of(report: Report) -> Iterator[tuple[str, list[Block]]]:
    """Those that have something to show, by title."""
    for title, section in SECTIONS:
        if blocks := [b for b in section(report) if not isinstance(b, Table) or b.rows]:
            yield title, blocks


def blocks_of(report: Report) -> list[Block]:
    return [block for _, blocks in sections_of(report) for block in blocks]
