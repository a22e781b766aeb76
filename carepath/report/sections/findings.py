"""What was found, in words, and the probes and habits behind it."""

from collections.abc import Iterator, Sequence

from carepath.cohort.probes import PROBES
from carepath.report.blocks import Block, Note, Table, words
from carepath.report.runs import Arm, Report
from carepath.report.sections.contrasts import forest, how_to_read
from carepath.scoring.fair_pairs import ON_SCAN, PICTURED, RETRIEVED, FairContrast
from carepath.scoring.sight import share
from carepath.scoring.summary import Summary

_TASKS = {
    ON_SCAN.metric: "rest on a scan",
    PICTURED.metric: "show a scan",
    RETRIEVED.metric: "differ in evidence",
}


def findings(report: Report) -> Iterator[Block]:
    yield from report.per_run(_notes)
    for subject, title in (("images", "Images"), ("retrieval", "Retrieval")):
        yield from _grounds(title, [(arm, c) for arm in report.arms for c in _own(arm, subject)])


def _own(arm: Arm, subject: str) -> list[FairContrast]:
    found = getattr(arm.run.summary.findings, subject, None)
    return [c for c in found.contrasts if c.arm == arm.name] if found else []


def _grounds(title: str, found: Sequence[tuple[Arm, FairContrast]]) -> Iterator[Block]:
    """The contrasts from which a finding's verdict follows."""
    several = len({c.metric for _, c in found}) > 1
    yield from forest(
        "accuracy, on the tasks behind the finding",
        [
            (arm.versus(c.against) + f" ({_TASKS[c.metric]})" * several, arm.colour, c)
            for arm, c in found
            if c.low is not None
        ],
    )
    header = ["Contrast", "Tasks that", "Change", "Reading", "p (Holm)", "Pairs"]
    told = any(c.given_away for _, c in found)
    yield Table(
        f"{title}: what the finding rests on",
        [*header, "Unchanged", "Unanswered", *["Given away"] * told],
        [
            [
                *(arm.versus(c.against), _TASKS[c.metric], c, c.verdict.replace("_", " ")),
                *(c.p_adjusted, c.n, c.unchanged, c.unanswered, *[c.given_away or 0] * told),
            ]
            for arm, c in found
        ],
        "The pairs are the tasks on which the arms differed and both answered; the rest are "
        f"unchanged or unanswered{', or a text gives their answer away' * told}. "
        f"{how_to_read(c for _, c in found)}",
    )


def _notes(summary: Summary) -> Iterator[Note]:
    if found := summary.findings:
        texts = (each.text for each in (found.images, found.retrieval, found.path) if each)
        yield from (Note(text, finding=True) for text in texts)
    if (letters := next(iter(summary.arms.values())).letters) and letters.habit:
        chosen, due = share(letters.chosen, "choice"), letters.chosen.baseline or 0
        text = f"The model favours the letter {letters.letter}: it is {chosen}"
        yield Note(f"{text}, but {due:.0%} of the right answers.", finding=True)


def sight(report: Report) -> Iterator[Block]:
    probed = [(arm.label, arm.scores.probes) for arm in report.arms if arm.scores.probes]
    kinds = [kind for kind in PROBES if any(kind in rates for _, rates in probed)]
    yield Table(
        "Probes",
        [report.arm_heading, *map(words, kinds)],
        [[label, *map(rates.get, kinds)] for label, rates in probed],
        "On the patient's own picture: the colour of a planted mark, the side of a planted spot, "
        "and whether a slice holds the real lesion. Without that picture, chance is all there is.",
    )
    yield Table(
        "Favourite letters",
        [report.arm_heading, "Letter", "Chosen", "Beyond its due", "Habit"],
        [
            [arm.label, found.letter, found.chosen, found.excess, "yes" if found.habit else "no"]
            for arm in report.arms
            if (found := arm.scores.letters)
        ],
        "The baseline is how often that letter is the right one.",
        folded=True,
    )
    yield Table(
        "Right without the pictures",
        [report.arm_heading, "Task group", "Right"],
        [
            [arm.label, group, rate]
            for arm in report.arms
            for group, rate in (arm.scores.right_blind or {}).items()
        ],
        "Tasks that would have shown a scan, surest first. Those never right are left out.",
        folded=True,
    )
