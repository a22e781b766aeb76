"""What a section is made of: tables, plots and notes.

A figure knows its unit, and its text in every format is made from that here. So a section says
what a number is and never how it looks, and the formats cannot disagree.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Literal, TypeVar

from carepath.stats.values import (
    Coefficient,
    Difference,
    Interval,
    Money,
    Percent,
    Points,
    PValue,
    Quantity,
    Seconds,
    Share,
    Tokens,
    limit_in_points,
)

LABEL = "a benchmark result, not a clinical trial or clearance"

T = TypeVar("T")
Unit = Literal["share", "points", "number", "p"]


@dataclass(frozen=True)
class Figure:
    """A number as the summary holds it: shares, and points too, run from 0 to 1."""

    unit: Unit
    value: float
    low: float | None = None
    high: float | None = None
    k: int | None = None
    n: int | None = None
    baseline: float | None = None
    digits: int = 1
    rounded: str | None = None
    """Its text, where a benchmark has a rule of its own for rounding."""
    marks: str = ""
    """Signs after the number, which the table's note explains."""

    @cached_property
    def text(self) -> str:
        if self.unit == "p" and self.value < 0.001:
            return "<0.001"
        return (
            (self.rounded or self._written(self.value)) + "%" * (self.unit == "share") + self.marks
        )

    @property
    def counts(self) -> str:
        return "" if self.k is None or self.n is None else f"{self.k:,}/{self.n:,}"

    @property
    def interval(self) -> str:
        if self.low is None or self.high is None:
            return ""
        between = " to " if self.unit == "points" or self.low < 0 else "–"
        return self._end(self.low) + between + self._end(self.high)

    @cached_property
    def aside(self) -> str:
        return ", ".join(filter(None, (self.counts, self.interval)))

    @cached_property
    def constant(self) -> "Figure | None":
        """The baseline, as a figure of its own."""
        return None if self.baseline is None else Figure(self.unit, self.baseline)

    @property
    def values(self) -> dict[str, float]:
        """Unrounded, for programs. A share stays a fraction, and points are points."""
        scale = 100 if self.unit == "points" else 1
        given = {"value": self.value, "k": self.k, "n": self.n, "low": self.low, "high": self.high}
        return {
            key: value if key in ("k", "n") else scale * value
            for key, value in given.items()
            if value is not None
        }

    def __str__(self) -> str:
        return f"{self.text} ({self.aside})" if self.aside else self.text

    def _end(self, value: float) -> str:
        return limit_in_points(value) if self.unit == "points" else self._written(value)

    def _written(self, value: float) -> str:
        scaled = 100 * value if self.unit in ("share", "points") else value
        return f"{scaled:{'+' * (self.unit == 'points')}z,.{self.digits}f}"


Value = int | Quantity | Interval | Difference | Coefficient
"""A number of the summary, whose type is its unit. An integer is a count."""
Cell = str | Value | Figure | None

_UNITS: dict[type, tuple[Unit, int]] = {
    int: ("number", 0),
    Share: ("share", 1),
    Points: ("points", 1),
    Percent: ("number", 1),
    PValue: ("p", 3),
    Seconds: ("number", 1),
    Money: ("number", 4),
    Tokens: ("number", 0),
}


def figure(of: Value | Figure | None) -> Figure | None:
    """None where there is nothing to count. A bare float has no unit, and is refused."""
    match of:
        case None | Figure():
            return of
        case int() | float():
            unit, digits = _UNITS[type(of)]
            return Figure(unit, of, digits=digits)
        case Interval(value=float() as value):
            k, n, baseline = map(vars(of).get, ("k", "n", "baseline"))
            return Figure("share", value, of.low, of.high, k, n, baseline)
        case Difference(delta=float() as delta):
            return Figure("points", delta, of.low, of.high)
        case Coefficient():
            return number(of.value, 2, of.low, of.high)
    return None


def share(of: Interval | float | None) -> Figure | None:
    """Also for a share that was worked out from others, and so lost its type."""
    return Figure("share", of) if isinstance(of, int | float) else figure(of)


def points(of: Difference | float | None) -> Figure | None:
    return Figure("points", of) if isinstance(of, int | float) else figure(of)


def number(
    value: float | None, digits: int = 0, low: float | None = None, high: float | None = None
) -> Figure | None:
    return None if value is None else Figure("number", value, low, high, digits=digits)


def percent(value: float | None) -> str:
    """A share in a sentence."""
    return str(share(value) or "–")


@dataclass(frozen=True)
class Column:
    heading: str
    cells: Sequence[str | Figure | None]

    @cached_property
    def figures(self) -> list[Figure]:
        return [cell for cell in self.cells if isinstance(cell, Figure)]

    @cached_property
    def constants(self) -> "Column | None":
        """The column of these figures' baselines, if they have any."""
        cells = [cell.constant if isinstance(cell, Figure) else None for cell in self.cells]
        return Column(f"{self.heading} baseline", cells) if any(cells) else None


@dataclass(frozen=True)
class Table:
    """One with no rows is left out. Its title names its downloads and its LaTeX label."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    _: KW_ONLY
    folded: bool = False
    """Detail: the page shows only its title until asked, and the terminal leaves it out."""
    terminal_rows: slice | None = None
    """The rows that the terminal shows, where they are not what `folded` implies."""
    terminal_columns: int | None = None
    """How many columns the terminal shows, if not all."""
    meters: bool = False
    """Whether the page draws each share on a scale, in the colour of its row's place."""
    brief: bool = False
    """Whether it is what the run was for, so that the brief output shows it instead of Scores."""
    beside_brief: bool = False
    """Whether the brief output shows it after Scores."""

    @cached_property
    def columns(self) -> list[Column]:
        """Points look like any number, so their column says that they are points."""
        columns = []
        for index, name in enumerate(self.header):
            cells = (row[index] for row in self.rows)
            column = Column(name, [x if isinstance(x, str) else figure(x) for x in cells])
            in_points = any(x.unit == "points" for x in column.figures)
            columns.append(replace(column, heading=f"{name}, points") if in_points else column)
        return columns

    def with_constant_row(self) -> "Table":
        """Where each column has one baseline, a last row holds them, in place of more columns."""
        baselines = [{x.constant for x in column.figures} for column in self.columns]
        if any(len(found) > 1 for found in baselines) or not any(map(any, baselines)):
            return self
        rows: list[Sequence[Cell]] = [
            [replace(x, baseline=None) if isinstance(x, Figure) else x for x in row]
            for row in zip(*(column.cells for column in self.columns), strict=True)
        ]
        rows.append(
            ["constant answer", *(next(iter(found), None) or "" for found in baselines[1:])]
        )
        return replace(self, rows=rows)


@dataclass(frozen=True)
class Note:
    """A sentence or two. A warning says why a score means less than it seems to.

    A finding answers a question that the run was made to ask, and leads the brief output.
    """

    text: str
    warning: bool = False
    finding: bool = False
    run: str = ""
    """Whose own it is, among several runs. The page folds each run's notes away."""


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[Value | Figure | None]
    colour: int | None = None
    symbol: str | None = None
    """One of plotly's."""


@dataclass(frozen=True)
class Lines:
    """Shares along some steps."""

    steps: Sequence[str]
    series: Sequence[Series]


@dataclass(frozen=True)
class Rows:
    """Each series has a point in each row. A row's points are joined; differences make a forest."""

    rows: Sequence[str]
    colours: Sequence[int]
    series: Sequence[Series]


@dataclass(frozen=True)
class Opposed:
    """Two series of shares, back to back in each row."""

    rows: Sequence[str]
    series: tuple[Series, Series]


@dataclass(frozen=True)
class Matrix:
    """Cells shaded from 0 to 1, each with its own text."""

    rows: Sequence[str]
    columns: Sequence[str]
    shares: Sequence[Sequence[float | None]]
    text: Sequence[Sequence[str]]
    axis: str = ""
    side: str = ""


@dataclass(frozen=True)
class Scatter:
    """Each series' one share against its amount."""

    series: Sequence[Series]
    amounts: Sequence[float]
    axis: str
    side: str


@dataclass(frozen=True)
class Curves:
    """Shares against shares. Each series is a line through its `places`, in its intervals' band."""

    series: Sequence[Series]
    places: Sequence[Sequence[float]]
    axis: str
    side: str
    guide: tuple[float, float] | None = None
    """A dashed line to read them against, by its height at 0 and at 1."""


Data = Lines | Rows | Opposed | Matrix | Scatter | Curves


@dataclass(frozen=True)
class Plot:
    """Each kind of `data` is drawn by the function of its name in plots.js and figures/kinds.py."""

    title: str
    data: Data
    note: str = ""
    choice: str | None = None
    """Of neighbouring plots that have one, a menu shows those of one choice at a time."""
    terminal: bool = False
    """Whether the terminal prints it too, which it can for a matrix."""

    @property
    def full_title(self) -> str:
        """Away from the page's menu."""
        return self.title + (f" ({self.choice})" if self.choice else "")


Block = Table | Plot | Note

PAGE_ONLY = slice(0)
"""As `terminal_rows`."""


def words(key: str) -> str:
    """One of our keys as a heading."""
    text = key.replace("follow_up", "follow-up").replace("_", " ")
    return text[:1].upper() + text[1:]


def union(groups: Iterable[Iterable[str]]) -> list[str]:
    return list(dict.fromkeys(name for group in groups for name in group))


def fitting(items: Sequence[T], room: float, size: Callable[[T], float]) -> Iterator[list[T]]:
    """The items in order, as many at a time as there is room for, and at least one."""
    part: list[T] = []
    used = 0.0
    for item in items:
        if part and used + size(item) > room:
            yield part
            part, used = [], 0
        part.append(item)
        used += size(item)
    yield part
