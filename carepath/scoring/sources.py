"""How a field of the summary gets its value, in one pass over the patients."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Concatenate, TypeVar, cast

from pydantic import Field

from carepath.scoring.accumulator import Accumulator
from carepath.scoring.baseline import Baseline
from carepath.scoring.outcomes import Columns, Outcomes, Table
from carepath.scoring.repeats import SameRequests
from carepath.scoring.results import EpisodeResult, Results
from carepath.stats.values import RunWarning, absent

A = TypeVar("A", bound=Accumulator)
T = TypeVar("T")


class RunTable(Table, Accumulator):
    """The outcomes of one run's own arms."""

    NEEDS = (SameRequests,)

    def __init__(self, results: Results, repeats: SameRequests) -> None:
        super().__init__(results.arms, results.trials, Baseline.of(results))
        self.run, self._repeats = results, repeats

    def changes_nothing(self, arm: str, against: str) -> bool:
        return {arm, against} <= {self.arms[0], *self._repeats.same}

    def add(self, result: EpisodeResult) -> None:
        self.add_patient(result.episode, result.tasks)


@dataclass(frozen=True)
class Source:
    """`read` takes one of each of `needs` and then, for a field of an arm, the arm's name."""

    read: Callable[..., object]
    needs: tuple[type[Accumulator], ...]
    applies: Callable[[Results], object]
    columns: Columns | None = None
    warnings: Callable[[Table], Iterable[RunWarning]] | None = None

    def field(self, *, optional: bool) -> Any:
        field = absent() if optional else Field()
        field.metadata.append(self)
        return field


def metric(
    read: Callable[Concatenate[Outcomes, ...], T],
    columns: Columns | None = None,
    *,
    optional: bool = True,
    applies: Callable[[Results], object] = RunTable.applies,
    needs: tuple[type[Accumulator], ...] = (),
    warnings: Callable[[Table], Iterable[RunWarning]] | None = None,
) -> T:
    """A function of one arm's outcomes. If it is `optional`, None leaves its key out."""

    def of_arm(table: Table, *given: Any) -> T:
        return read(table.arm(given[-1]), *given[:-1])

    source = Source(of_arm, (RunTable, *needs), applies, columns, warnings)
    return cast("T", source.field(optional=optional))


def always(
    accumulator: type[A], read: Callable[Concatenate[A, ...], T], columns: Columns | None = None
) -> T:
    """A field that every summary has."""
    return cast(
        "T", Source(read, (accumulator,), accumulator.applies, columns).field(optional=False)
    )


def optional(
    accumulator: type[A],
    read: Callable[Concatenate[A, ...], T | None],
    applies: Callable[[Results], object] | None = None,
    columns: Columns | None = None,
) -> T | None:
    """A field whose key is absent where it does not apply, or `read` gives None."""
    source = Source(read, (accumulator,), applies or accumulator.applies, columns)
    return cast("T | None", source.field(optional=True))
