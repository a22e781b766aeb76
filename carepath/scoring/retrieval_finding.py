"""Does retrieval help? The best retriever against no retrieval, and against the whole record.

Nothing here reads the order of the arms.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal

from carepath._util.wording import count
from carepath.scoring.fair_pairs import RETRIEVED, FairContrast, fair_family
from carepath.scoring.methods import NEWEST, Method, methods_of
from carepath.scoring.outcomes import Table
from carepath.scoring.sight import change, left_out
from carepath.stats.values import Record, absent

if TYPE_CHECKING:
    from carepath.scoring.summary import Summary

Verdict = Literal["helps", "hurts", "no_difference", "inconclusive"]
_READINGS: dict[str, tuple[Verdict, str, str]] = {
    "higher": ("helps", " helps", "does better"),
    "inconclusive": ("inconclusive", "'s effect is open", "cannot be told apart"),
    "equivalent": ("no_difference", " makes no difference", "does as well"),
    "lower": ("hurts", " hurts", "does worse"),
}
"""From best to worst, so that retrieval is said to hurt only if every retriever does."""


class RetrievalFinding(Record):
    """Of `arm`, the best that retrieves, against `latest` or, without that, the whole record.

    Where both were played, `whole_record` is the verdict of the best arm against that.
    """

    verdict: Verdict
    arm: str
    text: str
    contrasts: list[FairContrast]
    whole_record: Verdict | None = absent()


def retrieval_finding(summary: Summary, table: Table) -> RetrievalFinding | None:
    """An arm that is handed each task's `needs` is a ceiling, and no retriever."""
    methods = {a: m for a, m in methods_of(table.run).items() if "needs" not in m.uses}
    retrievers = [arm for arm, method in methods.items() if method.retrieves]
    arms = retrievers or [arm for arm, method in methods.items() if method.choosers]
    newest = _contrasts(table, _references(retrievers, methods, NEWEST))
    whole = _contrasts(table, _references(arms, methods, frozenset()))
    if not (found := newest or whole):
        return None
    best, among = _best(found)
    verdict, lead, _ = _READINGS[_reading(best)]
    effect = (
        f"changes task accuracy by {change(best)} against {best.against}"
        if best.n
        else f"and {best.against} answered no task from different evidence"
    )
    subject = "Retrieval" if retrievers else "Truncation"
    chosen = f", the best of {among} arms," * (among > 1)
    said = [f"{subject}{lead}: {best.arm}{chosen} {effect}."]
    said += ["The interval allows for that choice."] * bool(chosen and best.n)
    said.append(left_out([best]))
    beside = _best(whole)[0] if newest and any(c.n or c.unanswered for c in whole) else None
    if beside and beside.n:
        which = "it" if beside.arm == best.arm else f"the best arm is {beside.arm}, and it"
        said.append(
            f"Against the whole record ({beside.against}) {which} "
            f"{_READINGS[_reading(beside)][2]}: {change(beside)}."
        )
    scores = summary.arms[best.arm].retrieval
    return RetrievalFinding(
        verdict=verdict,
        arm=best.arm,
        text=" ".join(filter(None, [*said, _errors(scores.wrong) if scores else ""])),
        contrasts=[*newest, *whole],
        whole_record=_READINGS[_reading(beside)][0] if beside else None,
    )


def _references(
    arms: Sequence[str], methods: Mapping[str, Method], choosers: frozenset[str]
) -> dict[str, str]:
    """For each arm, one with these `choosers` and otherwise the same, at best with no corpus."""
    found = {}
    for arm in arms:
        own = methods[arm]
        alike = [
            (bool(other.corpus), name)
            for name, other in methods.items()
            if (other.choosers, other.rest) == (choosers, own.rest)
            and other.budget in (None, own.budget)
            and (other.corpus is None or (other.corpus == own.corpus and choosers != own.choosers))
        ]
        if alike:
            found[arm] = min(alike)[1]
    return found


def _contrasts(table: Table, references: Mapping[str, str]) -> list[FairContrast]:
    found = fair_family(table, references, RETRIEVED) if references else []
    return [c for c in found if c.n or c.unanswered or c.unchanged]


def _best(found: Sequence[FairContrast]) -> tuple[FairContrast, int]:
    """And of how many that were put to the test."""
    tested = [c for c in found if c.n or c.unanswered] or found
    best = min(tested, key=lambda c: (list(_READINGS).index(_reading(c)), -(c.delta or 0), c.arm))
    return best, len(tested)


def _reading(contrast: FairContrast) -> str:
    return contrast.verdict if contrast.verdict in _READINGS else "inconclusive"


def _errors(wrong: Mapping[str, int]) -> str:
    lacked, had = wrong["not_retrieved"] + wrong["partly_retrieved"], wrong["retrieved"]
    return (
        f"Of its {count(lacked + had, 'wrong answer')} to tasks that name their evidence, "
        f"{lacked:,} lacked some of it and {had:,} had it all."
    ) * bool(lacked + had)
