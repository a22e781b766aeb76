"""What sections are shown: the summaries of one run or several."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from carepath._util.dotted import flat
from carepath._util.wording import count, some
from carepath.report.blocks import LABEL, Block, Note, Table
from carepath.scoring.comparison import Comparison
from carepath.scoring.disputes import GoldToCheck
from carepath.scoring.ranking import Scored
from carepath.scoring.results import Results
from carepath.scoring.summary import ArmSummary, Summary

CONTROL = "†"
OWN_COHORTS = ("folder", "tables")
_SHOWN = ("cohort", "arm", "aux", "judge", "matching", "on_overflow")


@dataclass(frozen=True)
class Run:
    name: str
    summary: Summary
    cohort: str = ""
    """What the title calls the cohort, if not by the summary's name for it."""
    started: str = ""
    versions: Mapping[str, str] = field(default_factory=dict)
    settings: Mapping[str, str] = field(default_factory=dict)
    """Those that the summary lacks, by dotted key."""

    @classmethod
    def of(cls, results: Results, summary: Summary, name: str | None = None) -> Self:
        """With what the store knows beyond the summary. Users' cohorts go by their folders."""
        run, cohort = results.manifest, summary.run.cohort
        if cohort in OWN_COHORTS:
            cohort = Path(run.cohort.settings.get("path") or cohort).name
        return cls(
            name or summary.run.model,
            summary,
            f"{cohort} {(summary.benchmark and summary.benchmark.part) or ''}".strip(),
            run.started.replace("T", " ").replace("+00:00", " UTC"),
            dotted(run.versions),
            dotted({k: v for k, v in run.settings().items() if k.partition(".")[0] in _SHOWN}),
        )


@dataclass(frozen=True)
class Arm:
    """One arm of one run. It has the same label and colour everywhere."""

    label: str
    colour: int
    run: Run
    name: str
    scores: ArmSummary

    def versus(self, other: str) -> str:
        """The name of its contrast with another arm of its run."""
        return f"{self.label} vs {arm_label(self.run.summary, other)}"


@dataclass(frozen=True)
class Report:
    runs: Sequence[Run]
    cases: bool = True
    """Whether the page has the patients' own records."""
    comparison: Comparison | None = None
    golds_to_check: Sequence[GoldToCheck] = ()
    cohorts: int = 1
    """How many different sets of patients the runs have."""

    @classmethod
    def of(
        cls,
        runs: Mapping[str, Scored],
        comparison: Comparison | None = None,
        golds: Sequence[GoldToCheck] = (),
    ) -> Self:
        shown = [Run.of(run.results, run.summary, name) for name, run in runs.items()]
        cohorts = len({run.cohort for run in runs.values()})
        parts = {run.summary.benchmark.part for run in runs.values() if run.summary.benchmark}
        if len(parts) == cohorts == len(runs):  # a benchmark's parts are no rivals
            comparison = None
        return cls(shown, comparison=comparison, golds_to_check=golds, cohorts=cohorts)

    @property
    def title(self) -> str:
        cohorts = dict.fromkeys(run.cohort or run.summary.run.cohort for run in self.runs)
        names = f"{len(self.runs)} runs" if self.runs[3:] else some(run.name for run in self.runs)
        return f"{names} on {some(cohorts, 3)}"

    @property
    def patients(self) -> str:
        sizes = sorted({run.summary.run.patients for run in self.runs})
        return (f"{sizes[0]:,} to " if len(sizes) > 1 else "") + count(sizes[-1], "patient")

    def subject(self, *, models: bool) -> str:
        """Under a figure's title: who was asked, unless its labels say so, and about whom."""
        names = ", ".join(dict.fromkeys(run.summary.run.model for run in self.runs))
        cohorts = ", ".join(dict.fromkeys(x.cohort or x.summary.run.cohort for x in self.runs))
        about = ", ".join([self.patients, *self.flags])
        return f"{f'{names} on' if models else 'On'} {cohorts} ({about})"

    @cached_property
    def arms(self) -> list[Arm]:
        found = [(run, *arm) for run in self.runs for arm in run.summary.arms.items()]
        return [
            Arm(self._label(run, name) + CONTROL * bool(scores.uses), colour, run, name, scores)
            for colour, (run, name, scores) in enumerate(found)
        ]

    @property
    def arm_heading(self) -> str:
        return "Arm" if len(self.runs) == 1 else "Run"

    def per_run(self, blocks_of: Callable[[Summary], Iterable[Block]]) -> Iterator[Block]:
        """Blocks that are made from one summary. Among several runs, each says whose it is."""
        for run in self.runs:
            whose = f"{run.name}: " if len(self.runs) > 1 else ""
            for block in blocks_of(run.summary):
                if isinstance(block, Note):
                    yield replace(block, text=whose + block.text, run=whose and run.name)
                elif not isinstance(block, Table) or block.rows:
                    yield replace(block, title=whose + block.title)

    @property
    def complete(self) -> bool:
        return all(run.summary.complete for run in self.runs)

    @property
    def flags(self) -> list[str]:
        about = [run.summary.run for run in self.runs]
        flags = []
        if any(run.synthetic_patients for run in about):
            wholly = all(run.synthetic_patients == run.patients for run in about)
            flags.append("synthetic" if wholly else "partly synthetic")
        if not self.complete:
            flags.append("incomplete")
        return flags

    @property
    def caveat(self) -> str:
        """Goes with every table and plot that leaves the page."""
        found = [(run.name, w) for run in self.runs for w in run.summary.warnings]
        codes = dict.fromkeys(w.code for _, w in found if w.code != "cohort_caveat")
        whose = defaultdict[str, list[str]](list)
        for name, warning in found:
            if warning.code == "cohort_caveat":
                whose[warning.text].append(name)
        said = (
            f"{', '.join(names)}: " * (len(names) < len(self.runs)) + text
            for text, names in whose.items()
        )
        flags = f" ({', '.join(self.flags)})" if self.flags else ""
        warned = f"The report has warnings ({', '.join(codes)})." if codes else ""
        trials = trials_note(run.summary.run.trials for run in self.runs)
        standing = f"This is {LABEL}{flags}."
        parts = *self.unranked, self._only_arm, trials, standing, *said, warned
        return " ".join(filter(None, parts))

    @property
    def _only_arm(self) -> str:
        """Labels leave it out, and a reader would take it for the whole record."""
        name, *others = dict.fromkeys(arm.name for arm in self.arms)
        control = ", a control" * any(arm.scores.uses for arm in self.arms)
        return "" if others or name == "full" else f"The only arm is {name}{control}."

    @property
    def unranked(self) -> list[str]:
        """A sentence for each reason why some runs have no rank."""
        ranking = self.comparison.ranking if self.comparison else ()
        return why_unranked({each.run: each.why_unranked for each in ranking if each.why_unranked})

    def _label(self, run: Run, arm: str) -> str:
        if len(self.runs) == 1:
            return arm
        one_arm = len({name for other in self.runs for name in other.summary.arms}) == 1
        return run.name if one_arm else f"{run.name} · {arm}"


def arm_label(summary: Summary, name: str) -> str:
    return name + CONTROL * bool(summary.arms[name].uses)


def why_unranked(reasons: Mapping[str, str]) -> list[str]:
    return [
        f"No rank for {', '.join(sorted(run for run in reasons if reasons[run] == why))}: {why}"
        for why in sorted(set(reasons.values()))
    ]


def trials_note(trials: Iterable[int]) -> str:
    if (numbers := sorted(set(trials))) == [1]:
        return ""
    return f"Rates are means over {' or '.join(map(str, numbers))} trials, and counts their sums."


def distinct_names(choices: Sequence[Sequence[str]]) -> list[str]:
    """For each run, the first of its possible names that tells it from the others."""
    used = [Counter(names) for names in zip(*choices, strict=True)]
    return [
        next((n for n, seen in zip(names, used, strict=True) if seen[n] == 1), f"{names[0]} ({i})")
        for i, names in enumerate(choices, 1)
    ]


def dotted(settings: Mapping[str, object], *, unset: bool = False) -> dict[str, str]:
    """Nested settings as they are typed, without those that are not set unless `unset`."""
    return {
        key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for key, value in flat(settings).items()
        if unset or value not in (None, [])
    }
