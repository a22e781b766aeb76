"""The table for a paper: one metric of any number of runs, by two things that differ."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations, product

import numpy as np

from carepath._util.ordering import stage_order
from carepath._util.wording import count, suggest
from carepath.errors import InputError
from carepath.report.blocks import Cell, Note, Table, figure, union
from carepath.report.exports import csv_text
from carepath.report.runs import CONTROL, Report, Run, distinct_names, dotted, why_unranked
from carepath.report.sections.contrasts import MARKS, legend
from carepath.report.sections.headline import CONTROL_NOTE, UNFLAGGED, constant_note, metric_name
from carepath.report.sections.ranking import BEST, opening
from carepath.scoring import outcomes
from carepath.scoring.comparison import comparison_of, flag_notes
from carepath.scoring.contrasts import settle
from carepath.scoring.flagged import Stored, flagged, flags_of
from carepath.scoring.measures import ALL_RIGHT, BALANCED, RUBRIC_SCORE, Measured, measured
from carepath.scoring.metrics import METRICS
from carepath.scoring.outcomes import Outcomes
from carepath.scoring.pairing import paired
from carepath.scoring.ranking import Contest, Scored, usual_arm
from carepath.scoring.results import Results
from carepath.stats.values import Contrast, Mean
from carepath.store.manifest import Difference

KEYS = ("model", "arm", "cohort", "run", "phase", "group")
_OF_TASKS = ("phase", "group")
_STRATUM = "strata."
_MEANS = (BALANCED, RUBRIC_SCORE)
_UNSET = "null"

Place = tuple[str, str]
"""A row and a column."""
_Part = tuple[tuple[str, str], ...]
"""The phase, group or stratum that a cell is of, by key."""


@dataclass(frozen=True)
class _Entry:
    run: Run
    of: Scored
    config: Mapping[str, str]
    arm: str
    part: _Part = ()

    def value(self, key: str) -> str:
        """An arm's own setting comes before the run's."""
        run = self.run
        own = {"model": run.summary.run.model, "arm": self.arm, "cohort": run.cohort}
        if key in (own := own | {"run": run.name} | dict(self.part)):
            return own[key]
        return self.config.get(f"arm.{self.arm}.{key}", self.config.get(key, _UNSET))

    def measured(self, metric: str) -> Measured:
        return measured(self.of.table.arm(self.arm), metric, partial(_within, self.part))

    def unflagged(self, metric: str, flags: Stored) -> Mean:
        """A metric that counts patients leaves out those with a flag on any task."""
        arm = self.of.table.arm(self.arm)
        left_out = flagged(arm, flags)
        if metric == ALL_RIGHT or (metric in METRICS and METRICS[metric](arm).whole):
            left_out = np.isin(arm["patient"], arm["patient"][left_out])
        return measured(arm.take(~left_out), metric, partial(_within, self.part)).score


class Pivot:
    """Without `arm` among the keys, each run shows `arm`, or else the one that most runs have."""

    def __init__(
        self, stored: Mapping[str, Results], keys: Place, metric: str | None, arm: str | None
    ) -> None:
        runs = paired({name: Scored.of(results) for name, results in stored.items()})
        self.report, self.keys = Report.of(runs), keys
        configs = {
            name: dotted(run.manifest.settings(), unset=True) for name, run in stored.items()
        }
        strata = (_STRATUM + key for run in runs.values() for key in run.table.strata)
        known = union([KEYS, strata, *configs.values()])
        for name, key in zip(("rows", "columns"), keys, strict=True):
            _check(name, key, known)
        if keys[0] == keys[1]:
            raise InputError(f"rows and columns are both {keys[0]}. Give one of them another key.")
        for name, results in stored.items() if arm else ():
            _check(f"{name}: arm", arm or "", results.arms)
        self._scores: dict[object, Mean] = {}
        self._arm = arm or usual_arm(stored.values())
        wholes = [
            _Entry(run, of, configs[run.name], of.arm(self._arm))
            for run, of in zip(self.report.runs, runs.values(), strict=True)
        ]
        self._metric = self._chosen(metric, Contest(runs, self._arm).metric)
        self._placed = list(
            _placed(list(self._entries(wholes, every_arm=not arm)), keys, self._score)
        )
        self._cells: dict[Place, _Entry] = {}
        for place, entry in self._placed:
            self._cells.setdefault(place, entry)
        if all(self._score(entry).value is None for entry in self._cells.values()) and (
            metric in _MEANS
        ):
            needs = "judged open answers" if metric == RUBRIC_SCORE else "tasks with a gold"
            raise InputError(f"metric={metric} needs {needs}, and these runs have none.")
        flags = {name: flags_of(results) for name, results in stored.items()}
        self.scores = {place: self._score(entry) for place, entry in self._cells.items()} | {
            (row + UNFLAGGED, column): entry.unflagged(self._metric, flags[entry.run.name])
            for (row, column), entry in self._cells.items()
            if flags[entry.run.name]
        }
        """By row and column."""
        self._flag_notes = [*flag_notes(runs)]
        self._whole = {
            among: self._contest(entries, self._arm)
            for among, entries in self._rivals(wholes).items()
        }
        self._stars, self._reasons, self._ranking_notes = self._rank()
        self.opening = [
            block
            for among, contest in self._whole.items()
            for block in opening(Report.of(contest.runs, comparison_of(contest, metric)), among)
        ]
        """The sentence and the ranked table of each set of runs that is ranked together."""

    @property
    def caveat(self) -> str:
        sentences = (block.text for block in self.opening if isinstance(block, Note))
        return " ".join([*sentences, self.report.caveat])

    def csv(self) -> str:
        """A mean has no `k` and `n`. The last column is there only if a cell has a warning."""
        parts = ("k", "n", "value", "low", "high")
        header: list[object] = [*self.keys, *parts]
        lines = [[*at, *map(vars(score).get, parts)] for at, score in self.scores.items()]
        if self._reasons or not self.report.complete:
            header.append("warning")
            for line, place in zip(lines, self.scores, strict=True):
                why = f"no rank: {self._reasons[place]}" if place in self._reasons else ""
                line.append(
                    "; ".join(filter(None, ["incomplete" * (not self.report.complete), why]))
                )
        return csv_text([header, *lines])

    @cached_property
    def table(self) -> Table:
        follow = "95% intervals" if self._metric in _MEANS else "Counts and 95% intervals"
        note = f"{follow} follow each result. {self.grid.note}"
        return replace(self.grid, note=note).with_constant_row()

    @cached_property
    def grid(self) -> Table:
        """What the table and its figure share. Each baseline is still in its cell."""
        named, columns = (
            sorted(set(names), key=stage_order) if key.startswith(_STRATUM) else union([names])
            for key, names in zip(self.keys, zip(*self.scores, strict=True), strict=True)
        )
        rows = union([row, *{row + UNFLAGGED}.intersection(named)] for row in named)
        marks, notes = self._arm_marks()
        cells: dict[Place, Cell] = {
            place: replace(shown, marks=marks.get(place, "") + BEST * (place in self._stars))
            for place, score in self.scores.items()
            if (shown := figure(score))
        }
        arms = union([entry.arm] for entry in self._cells.values())
        controls = {arm.name for arm in self.report.arms if arm.scores.uses}.intersection(arms)

        def label(name: str, axis: int) -> str:
            return name + CONTROL * (self.keys[axis] == "arm" and name in controls)

        notes = [*notes, *self._ranking_notes, *constant_note(self.scores.values())]
        notes += self._flag_notes
        if "arm" not in self.keys:
            notes.append(f"In the arm {' or '.join(x + CONTROL * (x in controls) for x in arms)}.")
        if others := [key for key in _differing(self._cells.values()) if key not in self.keys]:
            notes.append(f"The runs also differ in {', '.join(others)}.")
        name = metric_name(self._metric)
        if self._metric == ALL_RIGHT:
            part = next(key for key in self.keys if key in _OF_TASKS)
            name = f"Patients with every task of the {part} right"
        axes = [key.removeprefix(_STRATUM) for key in self.keys]
        return Table(
            f"{name}, by {' and '.join(axes)}",
            [axes[0], *(label(column, 1) for column in columns)],
            [[label(row, 0), *(cells.get((row, column)) for column in columns)] for row in rows],
            " ".join(notes + [CONTROL_NOTE] * bool(controls)),
        )

    def _chosen(self, metric: str | None, usual: str) -> str:
        """Within a phase or a group there are no roles, so `strict` is all of its tasks right."""
        if set(self.keys).isdisjoint(_OF_TASKS):
            _check("metric", metric or usual, [*METRICS, *_MEANS])
            return metric or usual
        known = ("strict", "task_accuracy", *_MEANS)
        _check("metric", metric := metric or (usual if usual in known else "task_accuracy"), known)
        return ALL_RIGHT if metric == "strict" else metric

    def _score(self, entry: _Entry) -> Mean:
        key = entry.run.name, entry.arm, entry.part
        if key not in self._scores:
            self._scores[key] = entry.measured(self._metric).score
        return self._scores[key]

    def _entries(self, wholes: Iterable[_Entry], *, every_arm: bool) -> Iterator[_Entry]:
        keys = [key for key in self.keys if key != "arm" and _within_run(key)]
        for whole in wholes:
            table = whole.of.table
            values = ([(key, value) for value in _values(table, key)] for key in keys)
            arms = table.arms if "arm" in self.keys and every_arm else [whole.arm]
            for arm, part in product(arms, list(product(*values))):
                yield replace(whole, arm=arm, part=part)

    def _rivals(self, entries: Iterable[_Entry]) -> dict[str, list[_Entry]]:
        """The sets of runs that are ranked together: all, or those of one cohort or column."""
        keys = [key for key in self.keys if not _within_run(key)]
        parts = {of.part for run in self.report.runs if (of := run.summary.benchmark)}
        by_cohort = "cohort" in keys or len(parts) > 1
        apart = ["cohort"] if by_cohort else [] if "run" in keys else keys[1:]
        sets = defaultdict[str, list[_Entry]](list)
        for entry in entries:
            sets["".join(f"With {key}={entry.value(key)}: " for key in apart)].append(entry)
        return {among: each for among, each in sets.items() if each[1:]}

    def _contest(self, entries: Iterable[_Entry], arm: str) -> Contest:
        return Contest({entry.run.name: entry.of for entry in entries}, arm)

    def _rank(self) -> tuple[set[Place], dict[Place, str], list[str]]:
        """The cells of rank 1, the reason of each that has no rank, and what the note says."""
        places = {id(entry): place for place, entry in self._placed}
        lines = defaultdict[tuple[str, _Part], list[_Entry]](list)
        for _, entry in self._placed:
            lines[entry.arm if "arm" in self.keys else self._arm, entry.part].append(entry)
        why_not = {run: why for each in self._whole.values() for run, why in each.why_not.items()}
        stars, reasons = set[Place](), dict[Place, str]()
        notes = dict.fromkeys(why_unranked(why_not))
        for (arm, part), line in lines.items():
            rivals = self._rivals(line).values()
            for entry in (entry for entry in line if not rivals and entry.run.name in why_not):
                reasons[places[id(entry)]] = why_not[entry.run.name]
            for entries in rivals:
                contest = self._contest(entries, arm)
                ranks = contest.standings(self._metric, partial(_within, part)).ranks
                for entry in entries:
                    if ranks.get(entry.run.name) == 1 and not contest.control:
                        stars.add(places[id(entry)])
                    if why := contest.why_not.get(entry.run.name):
                        reasons[places[id(entry)]] = why
                own = {run: why for run, why in contest.why_not.items() if why != why_not.get(run)}
                notes |= dict.fromkeys(f"In {arm}: {text}" for text in why_unranked(own))
                if any(contest.runs[name].table.trials > contest.trials for name in ranks):
                    shared = count(contest.trials, "trial")
                    notes[
                        f"With different numbers of trials, ranks rest on the first {shared}."
                    ] = None
        star = (
            f"{BEST} No other run is significantly better there, with Holm's correction over all "
            "pairs. Controls get no star."
        )
        return stars, reasons, [star] * bool(stars) + list(notes)

    def _arm_marks(self) -> tuple[dict[Place, str], list[str]]:
        """Each arm against its own run's first, in one family for each cell that shows that."""
        places = {(e.run.name, e.arm, e.part): place for place, e in self._placed}
        families = defaultdict[Place, dict[Place, Contrast]](dict)
        for place, entry in self._cells.items():
            arm = entry.of.table.arms[0]
            if (first := places.get((entry.run.name, arm, entry.part))) and arm != entry.arm:
                old = replace(entry, arm=arm).measured(self._metric)
                families[first][place] = entry.measured(self._metric).against(old)
        settled = {
            place: contrast
            for family in families.values()
            for place, contrast in zip(family, settle(list(family.values())), strict=True)
        }
        firsts = {self._cells[first].arm for first in families}
        against = firsts.pop() if len(firsts) == 1 else "each run's first arm"
        marks = {place: MARKS.get(contrast.verdict, "") for place, contrast in settled.items()}
        return marks, [legend(settled.values(), against)] * bool(settled)


def _within_run(key: str) -> bool:
    return key in ("arm", *_OF_TASKS) or key.startswith(_STRATUM)


def _values(table: outcomes.Table, key: str) -> Iterable[str]:
    if key in _OF_TASKS:
        return table.phases if key == "phase" else table.names[key]
    return sorted(table.strata.get(key.removeprefix(_STRATUM), ()), key=stage_order)


def _within(part: _Part, rows: Outcomes) -> Outcomes:
    for key, value in part:
        if key in _OF_TASKS:
            rows = rows.take(rows[key] == rows.table.names[key].get(value, -1))
        else:
            members = rows.table.strata[key.removeprefix(_STRATUM)].get(value, ())
            rows = rows.take(np.isin(rows["patient"], members))
    return rows


def _check(name: str, given: str, known: Iterable[str]) -> None:
    if given not in known:
        raise InputError(f"{name}={given} is not in these runs. {suggest(given, known)}")


def _placed(
    entries: Sequence[_Entry], keys: Place, score: Callable[[_Entry], Mean]
) -> Iterator[tuple[Place, _Entry]]:
    """If any runs would share a cell, every row says what differs in those.

    A run that goes on from another with more arms has the same cells, and joins its row.
    """
    axis = next((i for i, key in enumerate(keys) if not _within_run(key)), 0)
    places = [(entry.value(keys[0]), entry.value(keys[1])) for entry in entries]
    groups = ["" if _within_run(keys[axis]) else place[axis] for place in places]
    cells: dict[Place, _Entry] = {}
    runs = defaultdict[str, dict[str, _Entry]](dict)
    apart = {}
    for place, group, entry in zip(places, groups, entries, strict=True):
        runs[group].setdefault(entry.run.name, entry)
        first = cells.setdefault(place, entry)
        if first is not entry and (score(first) != score(entry) or _differing([first, entry])):
            apart[group] = runs[group]
    differing = union(_differing(each.values()) for each in apart.values())
    names = {group: _told_apart(each, differing) for group, each in apart.items()}
    for (row, column), group, entry in zip(places, groups, entries, strict=True):
        if group in names:
            whose = f" ({names[group][entry.run.name]})"
        else:
            settings = _settings(entry, (key for key in differing if key not in keys))
            whose = f" ({settings or next(iter(runs[group]))})" * bool(names)
        yield (row, column + whose) if axis else (row + whose, column), entry


def _differences(entries: Collection[_Entry]) -> Iterator[Difference]:
    """Between any two of their runs, in the arms that are shown."""
    arms = union([entry.arm] for entry in entries)
    runs = {entry.run.name: entry.of.results.manifest for entry in entries}
    for one, other in combinations(runs.values(), 2):
        yield from one.differences(other, {a: a for a in arms if a in one.arms and a in other.arms})


def _differing(entries: Collection[_Entry]) -> list[str]:
    """Settings. Where models or cohorts have other names, that says which each is."""
    named = [key for key in ("model", "cohort") if len({each.value(key) for each in entries}) > 1]
    keys = (
        each.key
        for each in _differences(entries)
        if not (each.names_the_model and "model" in named)
        and not (each.owner == "cohort" and "cohort" in named)
    )
    return union([named, keys])


def _settings(entry: _Entry, keys: Iterable[str]) -> str:
    """Neither a plug-in's code nor a cohort's content has a value to show."""
    shown = (key for key in keys if " " not in key)
    return ", ".join(f"{key}={entry.value(key)}" for key in shown)


def _told_apart(runs: Mapping[str, _Entry], keys: Collection[str]) -> dict[str, str]:
    """By run: these settings or, if they do not tell it apart, its folder."""
    choices = [[_settings(entry, keys), name] for name, entry in runs.items()]
    return dict(zip(runs, distinct_names(choices), strict=True))
