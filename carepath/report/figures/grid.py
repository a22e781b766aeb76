"""Panels side by side on one sheet. They share their scales, which are labelled at the edges."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from matplotlib.axes import Axes

from carepath.report.figures.fonts import width_of
from carepath.report.figures.sheet import SIZE, SMALL, Sheet, height_of, wrapped

_GAP = 12.0
_LONGEST_UPRIGHT = 70.0


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    ticks: dict[float, str]
    title: str = ""
    named: bool = False
    """Whether its ticks are names, which get no grid lines."""

    def along(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)


def named(names: Sequence[str], title: str = "", *, down: bool = False) -> Scale:
    ends = -0.5, len(names) - 0.5
    return Scale(ends[down], ends[not down], dict(enumerate(names)), title, named=True)


def percents(title: str = "") -> Scale:
    return Scale(-0.04, 1.04, {n / 4: f"{25 * n}%" for n in range(5)}, title)


def grid(
    sheet: Sheet, headings: Sequence[str], x: Scale, y: Scale, height: float, *, aside: float = 0
) -> Iterator[Axes]:
    """An `Axes` for each heading, with `aside` points free on its right.

    Where `y` is named, `height` is the least for each row, and otherwise that of a panel.
    """
    size = SIZE if y.named and len(headings) == 1 else SMALL
    labels = {at: wrapped(text, 0.42 * sheet.width, size) for at, text in y.ticks.items()}
    if y.named:
        height = len(labels) * max(
            height, 1 + max(height_of(text, size) for text in labels.values())
        )
    side = wrapped(y.title, max(height, 50))
    left = height_of(side) + 6 + max(width_of(text, size) for text in labels.values())
    across = min(len(headings), sheet.across)
    step = (sheet.width - left + _GAP - 6) / across
    width = step - _GAP - aside
    for first in range(0, len(headings), across):
        titles = [wrapped(text, step - 5) for text in headings[first : first + across]]
        sheet.y += max(map(height_of, titles)) + 3
        sheet.text(0, sheet.y + height / 2, side, rotation=90, va="center", ma="center")
        for at, text in labels.items():
            down = sheet.y + height * (1 - y.along(at))
            sheet.text(left - 4, down, text, size, ha="right", va="center")
        below = 0.0
        for column, title in enumerate(titles):
            start = left + column * step
            sheet.text(start, sheet.y - 1.5, title, va="bottom")
            axes = sheet.axes(start, width, height)
            axes.set(xlim=(x.low, x.high), ylim=(y.low, y.high))
            for axis, scale in ((axes.xaxis, x), (axes.yaxis, y)):
                axis.set_ticks([] if scale.named else [*scale.ticks], labels=[])
                axis.grid(True)
            if not x.named or first + column + across >= len(headings):
                below = _label_x(sheet, x, start, width, sheet.y + height + 3.5)
            yield axes
        sheet.y += height + 4 + below * (not x.named or first + across >= len(headings))
        sheet.y += below * (x.named and 0 < len(headings) - first - across < across)
    title = wrapped(x.title, sheet.width - left)
    sheet.text((left + sheet.width - aside) / 2, sheet.y + 1, title, ha="center")
    sheet.y += height_of(title) + 5


def _label_x(sheet: Sheet, x: Scale, left: float, width: float, top: float) -> float:
    """Returns the labels' height. Crowded names stand upright, and crowded numbers are thinned."""
    places = sorted(x.ticks)
    room = width * min((x.along(b) - x.along(a) for a, b in pairwise(places)), default=1)
    size = SMALL if room < 40 or not x.named else SIZE
    words = [word for text in x.ticks.values() for word in wrapped(text, math.inf).split() or [""]]
    widest = max(width_of(word, size) for word in words)
    upright = x.named and widest > room - 2
    limit = _LONGEST_UPRIGHT if upright else room - 2 if x.named else math.inf
    texts = [wrapped(x.ticks[at], limit, size) for at in places]
    tallest = max(height_of(text, size) for text in texts)
    every = math.ceil((tallest if upright else widest + 2) / room)
    start = 0 if x.named or 0 not in places else places.index(0) % every
    for at, text in list(zip(places, texts, strict=True))[start::every]:
        across = left + width * x.along(at)
        sheet.text(across, top, text, size, ha="center", rotation=90 * upright)
    return max(width_of(text, size) for text in texts) + 2 if upright else tallest
