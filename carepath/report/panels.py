"""A crowded plot as several small ones on the same scale, for the page and for print alike."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from carepath.report.blocks import Curves, Data, Lines, Rows, Scatter, Series, union
from carepath.report.runs import Report

_MOST = 8
"""Series that one panel can tell apart."""

Panels = dict[str, Data]
"""By heading, which is empty for a plot in one piece."""


class _Label(NamedTuple):
    run: str
    rest: str
    colour: int
    """An arm has the same one in every run's panel."""


def panels_of(data: Data, report: Report) -> Panels:
    """A panel for each run, with its arms. Where that divides nothing, one for each line."""
    if isinstance(data, Rows) and len(data.rows) > _MOST and (labels := _split(data.rows, report)):
        return _rows_by_run(data, labels)
    if not isinstance(data, Lines | Curves | Scatter) or len(data.series) <= _MOST:
        return {"": data}
    members = defaultdict[str, dict[int, Series]](dict)
    if labels := _split([series.name for series in data.series], report):
        for at, label in enumerate(labels):
            members[label.run][at] = replace(data.series[at], name=label.rest, colour=label.colour)
    elif isinstance(data, Scatter):
        return {"": data}
    else:
        for at, series in enumerate(data.series):
            members[series.name][at] = replace(series, name="", colour=0)
    return {heading: _only(data, series) for heading, series in members.items()}


def _split(labels: Sequence[str], report: Report) -> list[_Label]:
    """Empty unless each label is a run's name and something more."""
    runs = sorted((run.name for run in report.runs), key=len, reverse=True)

    def parts(label: str) -> tuple[str, str]:
        run = next((run for run in runs if label.startswith(f"{run} · ")), "")
        return run, label.removeprefix(f"{run} · ")

    found = [*map(parts, labels)]
    if not all(run for run, _ in found):
        return []
    arms = [rest.partition(" vs ")[0] for _, rest in found]
    order = union([(parts(arm.label)[1] for arm in report.arms), arms])
    return [_Label(*each, order.index(arm)) for each, arm in zip(found, arms, strict=True)]


def _only(data: Lines | Curves | Scatter, series: dict[int, Series]) -> Data:
    if isinstance(data, Curves):
        data = replace(data, places=[data.places[at] for at in series])
    if isinstance(data, Scatter):
        data = replace(data, amounts=[data.amounts[at] for at in series])
    return replace(data, series=[*series.values()])


def _rows_by_run(data: Rows, labels: Sequence[_Label]) -> Panels:
    """Every panel has every row, so that rows are named once, on the left."""
    places = defaultdict[str, dict[str, int]](dict)
    for at, label in enumerate(labels):
        places[label.run][label.rest] = at
    colours = {label.rest: label.colour for label in labels}
    return {
        run: Rows(
            [*colours],
            [*colours.values()],
            [
                replace(x, points=[x.points[own[row]] if row in own else None for row in colours])
                for x in data.series
            ],
        )
        for run, own in places.items()
    }
