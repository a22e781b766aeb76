"""Each kind of plot in print. Series differ in shape and dash too, so that they read in grey."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from carepath.report.blocks import (
    Curves,
    Figure,
    Lines,
    Matrix,
    Opposed,
    Rows,
    Scatter,
    Series,
    figure,
)
from carepath.report.figures.fonts import font_for, width_of
from carepath.report.figures.grid import Scale, grid, named, percents
from carepath.report.figures.sheet import (
    COLUMN,
    FAINT,
    INK,
    PAGE,
    SIZE,
    SMALL,
    SOFT,
    Sheet,
    Style,
    height_of,
    wrapped,
)
from carepath.report.panels import Panels
from carepath.report.runs import CONTROL
from carepath.report.sections.headline import CONTROL_NOTE

_COLOURS = ("#174f69", "#d55e00", "#009e73", "#a8478a", "#5a50b0", "#b08000", "#3a9ad0", "#555555")
_SHAPES = "os^DvP<X>*ph"
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1, 1, 1)))
_SYMBOLS = {"circle": "o", "square": "s", "diamond": "D", "triangle-up": "^", "line-ns": "|"}
_SHADES = LinearSegmentedColormap.from_list("", [(0, "#f1f5f7"), (0.6, "#8fbbd0"), (1, "#174f69")])
_BASELINE: Style = {"color": SOFT, "linewidth": 0.7, "linestyle": (0, (2, 1.2))}
_TALLEST = 610
"""Points, which leaves a page room for the paper's own caption."""
_CONSTANT = "Best constant answer"
_BARS = "Bars are 95% intervals."


def draw(title: str, subject: str, panels: Panels, note: str, caveat: str) -> Sheet:
    """One column wide, or two where that would be too cramped or too tall for a page."""
    data = next(iter(panels.values()))
    for width, across in [(COLUMN, 2), (PAGE, 4), (PAGE, 6)][_is_wide(data) :]:
        sheet = Sheet(width, across)
        sheet.paragraph(title, SIZE + 1, bold=True)
        sheet.paragraph(subject, SIZE, colour=SOFT)
        sheet.y += 1
        marks = KINDS[type(data)](sheet, panels)
        controls = CONTROL not in note and any(CONTROL in x.get_text() for x in sheet.figure.texts)
        sheet.paragraph(f"{note} {marks} {CONTROL_NOTE * controls} {caveat}", SMALL, colour=SOFT)
        if sheet.y <= _TALLEST:
            break
    return sheet


def _lines(sheet: Sheet, panels: Mapping[str, Lines]) -> str:
    styles = _styles(panels, joined=True)
    constants = {heading: _constants(data.series) for heading, data in panels.items()}
    sheet.legend(styles | ({_CONSTANT: _BASELINE} if any(constants.values()) else {}))
    x = named(next(iter(panels.values())).steps)
    every = grid(sheet, [*panels], x, percents(), _height(panels))
    for axes, (heading, data) in zip(every, panels.items(), strict=True):
        for step, baseline in constants[heading].items():
            axes.plot([step - 0.5, step + 0.5], [baseline] * 2, **_BASELINE)
        for at, series in enumerate(data.series):
            dodge = min(0.5 / len(data.series), 0.08) * (at - (len(data.series) - 1) / 2)
            xs = [step + dodge for step in range(len(data.steps))]
            _estimates(axes, xs, _points(series), styles[series.name])
    return _BARS


def _rows(sheet: Sheet, panels: Mapping[str, Rows]) -> str:
    first = next(iter(panels.values()))
    found = [x for data in panels.values() for s in data.series for x in _points(s) if x]
    forest = any(x.unit == "points" for x in found)
    alone = len(first.series) == 1
    styles = [_style(series, 0, small=True) for series in first.series]
    constant = any(x.baseline is not None for x in found) and alone
    entries = dict(zip((series.name for series in first.series), styles, strict=True))
    sheet.legend({_CONSTANT: _BASELINE} if constant else {} if alone else entries)

    def beside(x: Figure) -> str:
        return "" if not alone else x.text.replace("-", "−") if len(panels) == 1 else x.marks

    aside = max((width_of(beside(x), SIZE) for x in found), default=0)
    scale = _around_zero(found) if forest else percents()
    every = grid(
        sheet, [*panels], scale, named(first.rows, down=True), 9 if alone else 11, aside=aside
    )
    for axes, data in zip(every, panels.values(), strict=True):
        axes.spines.left.set_visible(False)
        if forest:
            axes.axvline(0, color=SOFT, linewidth=0.7)
        for at, (series, style) in enumerate(zip(data.series, styles, strict=True)):
            dodge = 0.15 * (at - (len(styles) - 1) / 2)
            ys = [y + dodge for y in range(len(data.rows))]
            _estimates(axes, ys, _points(series), style, flat=True)
        for y, x in enumerate(_points(data.series[0])):
            axes.axhline(y, color=FAINT, linewidth=0.3, zorder=0)
            if x and constant and x.baseline is not None:
                axes.plot([x.baseline] * 2, [y - 0.5, y + 0.5], zorder=1, **_BASELINE)
            if x and (text := beside(x)):
                place = axes.get_yaxis_transform()
                axes.text(1.02, y, text, font=font_for(text, SIZE), transform=place, va="center")
    if forest:
        return "Bars are 95% intervals, widened for the number of contrasts. The line is no change."
    return _BARS


def _opposed(sheet: Sheet, panels: Mapping[str, Opposed]) -> str:
    (data,) = panels.values()
    shades = _COLOURS[0], "#a9c9d8"
    bar = {"linewidth": 5, "solid_capstyle": "butt"}
    sheet.legend({x.name: bar | {"color": c} for x, c in zip(data.series, shades, strict=True)})
    most = max([0.05, *(x.value for series in data.series for x in _points(series) if x)])
    scale = Scale(-1.6 * most, 1.6 * most, {0: "0"})
    (axes,) = grid(sheet, [""], scale, named(data.rows, down=True), 13)
    axes.spines.left.set_visible(False)
    for series, shade, side in zip(data.series, shades, (-1, 1), strict=True):
        points = _points(series)
        lengths = [side * (x.value + 1e-9 if x else 0) for x in points]
        bars = axes.barh(range(len(points)), lengths, 0.65, color=shade)
        axes.bar_label(bars, [x.text if x else "" for x in points], padding=2)
    return ""


def _matrix(sheet: Sheet, panels: Mapping[str, Matrix]) -> str:
    (data,) = panels.values()
    height = 6 + max(height_of(text or " ") for row in data.text for text in row)
    x, y = named(data.columns, data.axis), named(data.rows, data.side, down=True)
    (axes,) = grid(sheet, [""], x, y, height)
    axes.set_axis_off()
    right = False
    for row, (shares, texts) in enumerate(zip(data.shares, data.text, strict=True)):
        for column, (share, text) in enumerate(zip(shares, texts, strict=True)):
            same = data.rows[row] == data.columns[column]
            right |= same
            shade = "white" if share is None else _SHADES(float(share))
            edge: Style = {
                "edgecolor": INK if same else "white",
                "linewidth": 0.7,
                "zorder": 1 + same,
            }
            axes.add_patch(
                Rectangle((column - 0.5, row - 0.5), 1, 1, fc=shade, clip_on=False, **edge)
            )
            colour = "white" if (share or 0) > 0.75 else INK
            font = font_for(text, SMALL + 0.5)
            axes.text(column, row, text, font=font, color=colour, ha="center", va="center")
    return "A darker cell has a higher value." + " Outlined cells are right answers." * right


def _scatter(sheet: Sheet, panels: Mapping[str, Scatter]) -> str:
    first = next(iter(panels.values()))
    amounts = [amount for data in panels.values() for amount in data.amounts]
    log = min(amounts) > 0 and max(amounts) / min(amounts) > 30
    constants = {heading: _constants(data.series) for heading, data in panels.items()}
    styles = _styles(panels)
    sheet.legend(styles | ({_CONSTANT: _BASELINE} if any(constants.values()) else {}))
    scale = _amounts(amounts, first.axis, log=log)
    every = grid(sheet, [*panels], scale, percents(first.side), _height(panels))
    for axes, (heading, data) in zip(every, panels.items(), strict=True):
        for baseline in constants[heading].values():
            axes.axhline(baseline, **_BASELINE)
        for series, amount in zip(data.series, data.amounts, strict=True):
            style = styles[series.name]
            _estimates(axes, [math.log10(amount) if log else amount], _points(series), style)
    return _BARS


def _curves(sheet: Sheet, panels: Mapping[str, Curves]) -> str:
    first = next(iter(panels.values()))
    sheet.legend(styles := _styles(panels, joined=True))
    every = grid(sheet, [*panels], percents(first.axis), percents(first.side), _height(panels))
    for axes, data in zip(every, panels.values(), strict=True):
        if data.guide:
            axes.plot((0, 1), data.guide, color="#999999", linewidth=1.5, linestyle=(0, (4, 2)))
        for series, places in zip(data.series, data.places, strict=True):
            style, points = styles[series.name], _points(series)
            if len(points) < 2:
                _estimates(axes, places, points, style)
                continue
            values, lows, highs = _ends(points)
            faint = 0.3 / max(2, len(data.series))
            axes.fill_between(places, lows, highs, color=style["color"], alpha=faint, linewidth=0)
            axes.plot(places, values, markevery=math.ceil(len(points) / 10), **style)
    return ""


KINDS: dict[type, Callable[[Sheet, Any], str]] = {
    Lines: _lines,
    Rows: _rows,
    Opposed: _opposed,
    Matrix: _matrix,
    Scatter: _scatter,
    Curves: _curves,
}
"""Each draws its panels, and returns what its marks mean."""


def _is_wide(data: object) -> bool:
    """Whether a column is too narrow for it."""
    if not isinstance(data, Matrix):
        return isinstance(data, Lines) and len(data.steps) > 20
    cell = 3 + max(width_of(text or "00", SMALL + 0.5) for row in data.text for text in row)
    names = max(width_of(wrapped(name, 0.42 * COLUMN), SIZE) for name in data.rows)
    return 22 + names + cell * len(data.columns) > COLUMN


def _height(panels: Mapping[str, object]) -> float:
    return 120 if len(panels) == 1 else 70


def _points(series: Series) -> list[Figure | None]:
    return [*map(figure, series.points)]


def _constants(series: Sequence[Series]) -> dict[int, float]:
    """The baseline at each place where all the series have the same one."""
    places = zip(*map(_points, series), strict=True)
    found = enumerate([*{x.baseline for x in points if x}] for points in places)
    return {at: of[0] for at, of in found if len(of) == 1 and of[0] is not None}


def _style(series: Series, at: int, *, joined: bool = False, small: bool = False) -> dict[str, Any]:
    colour, symbol = _COLOURS[at % len(_COLOURS)], series.symbol
    hollow = symbol.endswith("-open") if symbol else at % 2
    shape = _SYMBOLS[symbol.removesuffix("-open")] if symbol else _SHAPES[at % len(_SHAPES)]
    return {
        "color": colour,
        "marker": shape,
        "markersize": 6 if shape == "|" else 3 if small else 4,
        "markerfacecolor": "none" if hollow and not joined else "white" if hollow else colour,
        "markeredgewidth": 0.7,
        "linewidth": 0.8,
        "linestyle": _DASHES[at % len(_DASHES)] if joined else "none",
    }


def _styles(
    panels: Mapping[str, Lines | Scatter | Curves], *, joined: bool = False
) -> dict[str, Style]:
    """By name. An arm looks the same in every figure, as long as there are shapes enough."""
    series = {each.name: each for data in panels.values() for each in data.series}
    own = all((each.colour or 0) < len(_SHAPES) for each in series.values())
    return {
        name: _style(each, (each.colour or 0) if own else at, joined=joined, small=len(panels) > 1)
        for at, (name, each) in enumerate(series.items())
    }


def _ends(points: Sequence[Figure | None]) -> Iterator[list[float]]:
    """The values, and the low and high ends of their intervals."""
    for end in ("value", "low", "high"):
        found = (getattr(x, end, None) for x in points)
        yield [math.nan if x is None else x for x in found]


def _estimates(
    axes: Axes,
    places: Sequence[float],
    points: Sequence[Figure | None],
    style: Style,
    *,
    flat: bool = False,
) -> None:
    values, lows, highs = _ends(points)
    bars = axes.hlines if flat else axes.vlines
    bars(places, lows, highs, color=style["color"], linewidth=0.7 if flat else 0.45, zorder=2)
    xs, ys = (values, places) if flat else (places, values)
    axes.plot(xs, ys, zorder=3, **style)


def _around_zero(points: Sequence[Figure]) -> Scale:
    ends = [end for x in points for end in (x.value, x.low, x.high) if end is not None]
    low, high = min(-0.05, *ends), max(0.05, *ends)
    ticks = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)
    margin = (high - low) / 20
    shown = {x: f"{100 * x:+g}".replace("-", "−") for x in ticks if low <= x <= high} | {0: "0"}
    return Scale(low - margin, high + margin, shown, "Change, percentage points")


def _amounts(amounts: Sequence[float], title: str, *, log: bool) -> Scale:
    """A logarithmic scale runs over the exponents."""
    if log:
        low, high = math.floor(math.log10(min(amounts))), math.ceil(math.log10(max(amounts)))
        powers: dict[float, str] = {n: f"{10.0**n:,.10g}" for n in range(low, high + 1)}
        return Scale(low - 0.1, high + 0.4, powers, f"{title} (log scale)")
    most = max(amounts) or 1
    ticks = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(0, most)
    return Scale(-0.03 * most, 1.15 * most, {x: f"{x:,.10g}" for x in ticks if x <= most}, title)
