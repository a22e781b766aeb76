"""A report for sharing, built from an allow-list.

Sections never see what is private, so none can show it. Numbers pass. A text passes only if it is
allowed here, and any other becomes a numbered stand-in, in whatever part of the summary it is.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from carepath.cohort.episode import PHASE_ROLES
from carepath.errors import InputError
from carepath.report.runs import OWN_COHORTS, Report, Run
from carepath.scoring.benchmark import BenchmarkFacts
from carepath.scoring.findings import RunFindings
from carepath.scoring.metrics import Metric
from carepath.scoring.results import EpisodeResult
from carepath.scoring.rubric.scores import ALL
from carepath.scoring.rubric.verdicts import DIMENSIONS, Verdict
from carepath.scoring.staging import single_answers
from carepath.scoring.summary import ArmSummary, Summary
from carepath.stats.values import Record, RunWarning

T = TypeVar("T")

FEWEST = 5
"""No figure of fewer people is shown for a stratum, or can be worked out from those shown."""
_MOST_VALUES = 50

_OWN_FIELDS = {
    *("metrics", "metric", "verdict", "statuses", "lost_by_status", "gained_by_status", "uses"),
    *("statuses_by_trial", "wrong", "probes", "letter", "calibration", "cohort", "cohort_hash"),
    *("why_unranked", "series", "whole_record"),
}
"""Fields that hold only what CarePath or the command line named."""
_BENCHMARK_KEYS = ("name", "part", "primary", "constant", "constant_letter", "published")
_MODEL_KEYS = ("backend", "name", "revision", "max_tokens", "temperature", "top_p")
_PLAIN_WORD = (
    r"[cpyr]{0,2}[tnm](?:is|[0-4x][a-d]?)?|(?:[0-4]|i{1,3}|iv)[a-c]?|tnm|ajcc\d?|stage|group"
    r"|overall|plan|regimen|dx|rx|mri|en|zh|yes|no|none|other|careful|official|axial|coronal"
    rf"|sagittal|acquired|auto|all|{'|'.join(PHASE_ROLES)}"
)
_PLAIN_NAME = re.compile(rf"\(?(?:{_PLAIN_WORD})(?:[ _.-](?:{_PLAIN_WORD})){{0,4}}\)?", re.I)
"""A name made of the field's own words, such as `t-stage` or `N2`, says nothing of anyone."""


class Strata:
    """Which episodes are in each stratum of a run, and are counted in each kind of figure.

    The episodes of one cluster, such as a patient's visits or questions, are one person's.
    """

    def __init__(self, *, clinical: bool = False) -> None:
        self.clinical = clinical
        self.episodes: dict[str, str] = {}
        """Whose each is."""
        self._members: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        self._counted: defaultdict[Hashable, list[int]] = defaultdict(list)
        self._staged: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        self._judged: defaultdict[Hashable, list[int]] = defaultdict(list)

    def add(self, result: EpisodeResult) -> None:
        number, person = len(self.episodes), result.episode.cluster
        self.episodes[result.episode.id] = person
        for stratum in result.episode.strata.items():
            self._members[stratum].append(number)
        units: defaultdict[Hashable, set[Verdict | None]] = defaultdict(set)
        for (arm, trial), tasks in result.tasks.items():
            roles = {each.task.role for each in tasks} - {"none"}
            for kind in {"any", *roles, *["strict"] * result.episode.has_strict}:
                self._counted[arm, trial, kind].append(number)
            for each in tasks:
                for table, *_ in single_answers(each) if each.task.phase == "staging" else ():
                    self._staged[arm, table].add(person)
            for each in tasks:
                for judge, judgements in each.verdicts.items():
                    for c in each.task.rubric:
                        unit = judge, arm, trial, each.task.phase, c.dimension
                        units[unit].add(judgements[c.id].verdict)
        for key, verdicts in units.items():
            if None not in verdicts and verdicts != {"not_applicable"}:
                self._judged[key].append(number)

    def has_enough(self, arm: str, table: str) -> bool:
        """Whether this confusion table, of a task group or of one field in it, may be shown."""
        return len(self._staged[arm, table]) >= FEWEST

    def shown(self) -> tuple[set[tuple[str, str]], set[tuple[str, str]]]:
        """The keys and values that may be shown: with metrics, and with rubric scores."""
        values, owners = Counter(key for key, _ in self._members), list(self.episodes.values())
        large = [
            stratum
            for stratum, members in self._members.items()
            if len({owners[each] for each in members}) >= FEWEST
            and values[stratum[0]] <= _MOST_VALUES
        ]
        large.sort(
            key=lambda stratum: (values[stratum[0]], stratum[0], -len(self._members[stratum]))
        )
        with_metrics = self._safe(large, self._counted.values())
        return set(with_metrics), set(self._safe(with_metrics, self._judged.values()))

    def _safe(
        self, strata: Iterable[tuple[str, str]], counted: Iterable[Sequence[int]]
    ) -> list[tuple[str, str]]:
        """Each stratum in turn, unless it lets a few patients' results be worked out.

        Readers can add and subtract totals: the whole cohort's and the strata's, across keys too.
        A combination that rests on a few people alone exists only if their leverages in the span
        of those totals sum to 1. With one episode each and within one key, a person's leverage
        is 1 over the size of their stratum, or of the hidden rest.
        """
        owners = np.unique(list(self.episodes.values()), return_inverse=True)[1]
        groups = [np.array(episodes) for episodes in set(map(tuple, counted))]
        bases = [np.full((1, len(group)), len(group) ** -0.5) for group in groups]
        safe = []
        for stratum in strata:
            widened = []
            for basis, group in zip(bases, groups, strict=True):
                row = np.isin(group, self._members[stratum])
                rest = row - basis @ row @ basis
                if is_new := (length := np.linalg.norm(rest)) > 1e-6:
                    basis = np.vstack([basis, rest / length])
                few = 0 < len(np.unique(owners[group[row]])) < FEWEST
                if few or (is_new and _highest_leverage(basis, owners[group]) > 1 - 1e-6):
                    break
                widened.append(basis)
            else:
                bases = widened
                safe.append(stratum)
        return safe


def _highest_leverage(basis: NDArray[np.float64], owners: NDArray[np.intp]) -> float:
    """Of any few people together. A person's is the most of one combination that lies on them."""
    leverages = np.bincount(owners, (basis**2).sum(axis=0))  # a bound, and exact for one episode
    for person in np.flatnonzero(leverages > 0.01):
        leverages[person] = np.linalg.norm(basis[:, owners == person], 2) ** 2
    return float(np.sort(leverages)[1 - FEWEST :].sum())


def for_sharing(report: Report, strata: Sequence[Strata]) -> Report:
    """`strata` are those of each run."""
    _refuse_a_few([of for of in strata if of.clinical])
    texts = _Texts()
    texts.allowed |= {run.name for run in report.runs}
    runs = [_run(run, of, texts) for run, of in zip(report.runs, strata, strict=True)]
    if comparison := report.comparison:
        # Only the outermost keys, since a value or an arm's name is the user's own text.
        keys = ", ".join({key.partition(".")[0]: 0 for key in comparison.differs_in})
        notes = [f"The runs differ in these settings: {keys}."] * bool(comparison.notes)
        bare = texts.filtered(comparison.model_copy(update={"notes": [], "differs_in": []}))
        named = {name: run.model_copy(update={"model": name}) for name, run in bare.runs.items()}
        comparison = bare.model_copy(update={"notes": notes, "runs": named})
    return Report(runs, cases=False, comparison=comparison, cohorts=report.cohorts)


def _refuse_a_few(clinical: Sequence[Strata]) -> None:
    """Here the totals themselves would be those of a few people, so no hiding helps."""
    if any(len(set(of.episodes.values())) < FEWEST for of in clinical):
        raise InputError(
            f"A clinical run of fewer than {FEWEST} people cannot be shared, since its totals are "
            "their own results. Run more patients, or leave out --no-cases."
        )
    for one, other in combinations(clinical, 2):
        if 0 < len({who for _, who in one.episodes.items() ^ other.episodes.items()}) < FEWEST:
            raise InputError(
                f"Two of these clinical runs differ by fewer than {FEWEST} people, whose results "
                "subtraction would give away. Share one of them, or run both on the same patients."
            )


def _unflagged(arm: ArmSummary, strata: Strata) -> dict[str, Metric] | None:
    """None if it, or the total less it, would be the result of a few clinical patients."""
    pairs = ((arm.metrics[name].n, part.n) for name, part in (arm.unflagged or {}).items())
    trials = len(arm.statuses_by_trial)
    few = any(0 < n < FEWEST * trials for whole, part in pairs for n in (part, whole - part))
    return None if few and strata.clinical else arm.unflagged


def without_path(name: str) -> str:
    """A model that is named by its folder goes by the folder's last part."""
    is_path = re.match(r"[/\\~.]|[A-Za-z]:[/\\]", name) or name.count("/") > 1
    return re.split(r"[/\\]", name.rstrip("/\\"))[-1] if is_path else name


class _Texts:
    """The allowed texts, and stand-ins for the rest that are the same throughout a report."""

    def __init__(self) -> None:
        self.allowed: set[str] = {*DIMENSIONS, ALL}
        self._stand_ins: dict[str, str] = {}
        self._counts: Counter[str] = Counter()

    def name(self, text: str, noun: str = "hidden") -> str:
        if text in self._stand_ins or text in self.allowed or _PLAIN_NAME.fullmatch(text):
            return self._stand_ins.get(text, text)
        self._counts[noun] += 1
        return self._stand_ins.setdefault(text, f"{noun} {self._counts[noun]}")

    def filtered(self, value: T) -> T:
        match value:
            case Record():
                fields = {k: self.filtered(v) for k, v in value if k not in _OWN_FIELDS}
                return value.model_copy(update=fields)
            case dict():
                return cast(T, {self.name(k): self.filtered(v) for k, v in value.items()})
            case list() | tuple():
                return cast(T, [*map(self.filtered, value)])
            case str():
                return cast(T, self.name(value))
        return value


def _run(run: Run, strata: Strata, texts: _Texts) -> Run:
    whole, facts = run.summary, run.summary.run
    summary = _with_strata(whole, strata)
    texts.allowed |= {*whole.arms, *facts.request_settings, *_MODEL_KEYS, "path", "rows"}
    texts.allowed |= {x for x in (*whole.usage, *(whole.rubric or ())) if x == without_path(x)}
    for arm in summary.arms.values():
        if whole.benchmark:
            texts.allowed |= arm.by_phase.keys()
        texts.allowed |= {*arm.metrics, *arm.by_stratum}.union(*arm.by_stratum.values())
        nouns: dict[str, Iterable[str]] = {
            "phase": arm.by_phase,
            "group": [*arm.staging, *(arm.right_blind or ())],
            "class": [name for of in arm.staging.values() for name in of.columns],
            "task": arm.twins.both_right if arm.twins else (),
        }
        for noun, names in nouns.items():
            for name in names:
                texts.name(name, noun)
    summary = texts.filtered(summary)
    model = {k: facts.model_settings[k] for k in _MODEL_KEYS if k in facts.model_settings}
    model = {k: without_path(v) if isinstance(v, str) else v for k, v in model.items()}
    arms = {
        name: arm.model_copy(
            update={
                "benchmark": whole.arms[name].benchmark,
                "unflagged": _unflagged(arm, strata),
            }
        )
        for name, arm in summary.arms.items()
    }
    benchmark = whole.benchmark and {key: getattr(whole.benchmark, key) for key in _BENCHMARK_KEYS}
    public = {
        "run": summary.run.model_copy(update={"model": run.name, "model_settings": model}),
        "warnings": [*map(_warning, whole.warnings)],
        "arms": arms,
        "findings": _findings(whole, texts),
        "serving": None,
        "benchmark": BenchmarkFacts.model_validate(benchmark) if benchmark else None,
    }
    cohort = "an unnamed cohort" if facts.cohort in OWN_COHORTS else run.cohort
    return replace(run, summary=summary.model_copy(update=public), cohort=cohort, settings={})


def _findings(summary: Summary, texts: _Texts) -> RunFindings | None:
    """Their texts hold counts and the names of arms, and the path's that of a phase."""
    found = summary.findings
    if found and found.path and (phase := found.path.phase) and texts.name(phase) != phase:
        return found.model_copy(update={"path": None})
    return found


def _warning(warning: RunWarning) -> RunWarning:
    if warning.shareable:
        return warning
    text = f"The full report has a warning ({warning.code}) that may name a patient or a file."
    return RunWarning(code=warning.code, text=text)


def _with_strata(summary: Summary, strata: Strata) -> Summary:
    metrics, rubric = strata.shown()
    arms = {
        name: arm.model_copy(
            update={
                "by_stratum": _only(arm.by_stratum, metrics),
                # A length may be that of one patient's record.
                "retrieval": arm.retrieval and arm.retrieval.model_copy(update={"by_length": None}),
                "staging": {k: v for k, v in arm.staging.items() if strata.has_enough(name, k)},
            }
        )
        for name, arm in summary.arms.items()
    }
    judges = {
        judge: scores.model_copy(
            update={
                "arms": {
                    name: arm.model_copy(update={"strata": _only(arm.strata, rubric)})
                    for name, arm in scores.arms.items()
                }
            }
        )
        for judge, scores in (summary.rubric or {}).items()
    }
    causes = summary.causes if summary.causes and summary.causes.patients >= FEWEST else None
    return summary.model_copy(update={"arms": arms, "rubric": judges or None, "causes": causes})


def _only(
    strata: Mapping[str, Mapping[str, T]], shown: Collection[tuple[str, str]]
) -> dict[str, dict[str, T]]:
    return {
        key: kept
        for key, values in strata.items()
        if (kept := {value: of for value, of in values.items() if (key, value) in shown})
    }
