"""Did the model use the images? The rules, and the words for what they find."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from carepath import stats
from carepath._util.wording import count
from carepath.cohort.probes import PROBES
from carepath.scoring.contrasts import RateContrast, settle, unsettled
from carepath.scoring.fair_pairs import ON_SCAN, FairContrast
from carepath.stats.values import Contrast, Difference, Rate, Record, limit_in_points

Verdict = Literal["used", "unused", "inconclusive"]
_OPEN: Verdict = "inconclusive"
_MOVED = ("higher", "lower")
_MOST_PATIENTS = 100_000


class Control(NamedTuple):
    """What an arm does to the scans, and the verdicts that it can support."""

    doing: str
    supports: tuple[Verdict, ...] = ("used", "unused")
    swaps: bool = False


CONTROLS: Mapping[str, Control] = {
    "no_images": Control("removing the scans"),
    "blank_images": Control("blanking the scans"),
    "noise_images": Control("turning the scans to noise"),
    "swapped_images": Control("swapping in another patient's scans", swaps=True),
    "conflicting_images": Control("swapping in conflicting scans", swaps=True),
    # A model may do worse merely for being told, and the others leave much of a scan to read.
    "told_blind": Control("removing the scans and saying so", ("unused",)),
    "lesion_hidden": Control("hiding the lesion", ("used",)),
    "stale_images": Control("showing earlier scans", ("used",)),
    "mirrored": Control("mirroring the scans", ("used",)),
    "shuffled_slices": Control("shuffling the slices", ("used",)),
}
Tests = Sequence[tuple[Control, FairContrast]]
"""Each control on each set of tasks."""


class ImageFinding(Record):
    """The verdict follows from `contrasts`. `arrived` and `sees` are null where none can tell."""

    verdict: Verdict
    arrived: bool | None
    sees: bool | None
    text: str
    contrasts: list[FairContrast]


def verdict_of(tests: Tests) -> Verdict:
    """The rules. Where scans were swapped, only that shows use: any picture might do."""
    on_scan = [c.n for _, c in tests if c.metric == ON_SCAN.metric]
    tests = _applicable(tests)
    found = {contrast.verdict for _, contrast in tests}
    telling = [test for test in tests if test[0].swaps] or tests
    dropped = any(c.verdict == "lower" and "used" in control.supports for control, c in telling)
    if dropped and "incomplete" not in found:
        return "used"
    whole = {c.verdict for control, c in tests if "unused" in control.supports}
    if whole == {"equivalent"} and found.isdisjoint(("lower", "higher", "incomplete")):
        # Tasks that merely show a scan say nothing of those that rest on one which never came.
        return "unused" if not on_scan or any(on_scan) else _OPEN
    return _OPEN


def _applicable(tests: Tests) -> Tests:
    return [(control, c) for control, c in tests if c.n or c.unanswered]


def sees(probes: Mapping[str, Rate]) -> bool | None:
    """Whether any probe is surely above chance. Marks mostly right, but too few, say nothing."""
    if any((rate.low or 0) > 1 / len(PROBES[kind].answers) for kind, rate in probes.items()):
        return True
    return False if "mark" in probes and 2 * probes["mark"].k <= probes["mark"].n else None


def patients_to_settle(tests: Tests) -> int | None:
    """About how many would settle it at the rates seen, were each patient one task."""

    def settled(patients: int) -> bool:
        scaled = _scaled(tests, patients)
        return verdict_of(scaled) != _OPEN or _any_picture_does(scaled)

    fewest = max(c.patients for _, c in tests) + 1
    most = fewest
    while not settled(most):
        if most > _MOST_PATIENTS:
            return None
        fewest, most = most, 2 * most
    return fewest + bisect_left(range(fewest, most), True, key=settled)


def _scaled(tests: Tests, patients: int) -> Tests:
    def grown(c: FairContrast) -> Contrast:
        gained, lost = (int(patients * k / (c.n or 1) + 0.5) for k in (c.gained, c.lost))
        test = stats.PairedTest.of_counts(min(gained, patients - lost), lost, patients)
        return unsettled(Contrast, test if c.n else None, missing=False, **_named(c))

    scaled = []
    for metric in dict.fromkeys(c.metric for _, c in tests):
        family = [test for test in tests if test[1].metric == metric]
        for (control, c), found in zip(family, settle([grown(c) for _, c in family]), strict=True):
            scaled.append((control, c.model_copy(update={"verdict": found.verdict})))
    return scaled


def _named(c: Contrast) -> dict[str, str]:
    return {"arm": c.arm, "against": c.against, "metric": c.metric}


def _any_picture_does(tests: Tests) -> bool:
    swapped = {contrast.verdict for control, contrast in _applicable(tests) if control.swaps}
    return swapped == {"equivalent"} and _needs_pictures(tests)


def _needs_pictures(tests: Tests) -> bool:
    """Without them it is wrong more often, or mostly gives no answer where it had been right."""
    return any(
        c.verdict == "lower" or (c.unanswered > c.n and c.unanswered_net < 0)
        for control, c in tests
        if not control.swaps
    )


def image_finding(
    tests: Tests,
    scores: Sequence[RateContrast],
    probes: Mapping[str, Rate],
    arrived: bool | None,
    doubt: str,
) -> ImageFinding:
    """`scores` are the contrasts over all tasks. `doubt` says why the probes show nothing."""
    verdict, seeing = verdict_of(tests), None if doubt else sees(probes)
    contrasts = [c for _, c in tests]
    sentences = [_conclusion(verdict, tests, arrived, seeing), _effects(tests)]
    sentences += [left_out(contrasts), beside_scores(contrasts, scores)]
    sentences.append(doubt or _probes(probes, seeing, arrived))
    text = " ".join(filter(None, sentences))
    return ImageFinding(
        verdict=verdict, arrived=arrived, sees=seeing, text=text, contrasts=contrasts
    )


def left_out(contrasts: Sequence[FairContrast]) -> str:
    """What the contrast that loses most tasks does not rest on."""
    c = max(
        contrasts,
        key=lambda c: (c.unanswered + c.unchanged, c.given_away or 0, c.arm),
        default=None,
    )
    if c is None or not (c.unanswered or c.unchanged or c.given_away):
        return ""
    reasons = [f"{count(c.unanswered, 'task')} for want of an answer"] * bool(c.unanswered)
    reasons += [f"{count(c.unchanged, 'task')} on which it changed nothing"] * bool(c.unchanged)
    if c.given_away:
        reasons.append(f"{count(c.given_away, 'task')} whose text gives the answer")
    return f"For {c.arm}, this leaves out {' and '.join(reasons)}."


def beside_scores(contrasts: Sequence[FairContrast], scores: Sequence[RateContrast]) -> str:
    """Says why, where an arm's scores over all tasks read otherwise than the finding's own."""
    moved = {c.arm for c in contrasts if c.verdict in _MOVED}
    own = {(c.arm, c.against) for c in contrasts}
    scored = {c.arm for c in scores if (c.arm, c.against) in own and c.verdict in _MOVED}
    if arms := sorted(scored - moved):
        return (
            f"The scores of {' and '.join(arms)} do differ, but they count other things: every "
            "task, a missing answer as wrong, and whole patients."
        )
    if moved and not scored and any((c.arm, c.against) in own for c in scores):
        return "The scores count every task, and there the difference is too thinly spread to show."
    return ""


def share(rate: Rate, noun: str) -> str:
    return f"{rate.k:,} of {count(rate.n, noun)} ({rate.value or 0:.0%})"


def change(of: Difference) -> str:
    low, high = (limit_in_points(end or 0) for end in (of.low, of.high))
    return f"{100 * (of.delta or 0):+z.1f} points ({low} to {high})"


def _conclusion(verdict: Verdict, tests: Tests, arrived: bool | None, seeing: bool | None) -> str:
    found = {contrast.verdict for _, contrast in tests}
    if verdict == "used":
        return "The model uses the images."
    if not _applicable(tests) and any(c.given_away for _, c in tests):
        return "Whether the model uses the images is open: the text gives the answers away."
    if not _applicable(tests):
        return "Whether the model uses the images is open: no control changed what it was sent."
    if "incomplete" in found:
        return "Whether the model uses the images is open until the run is complete."
    if arrived is False and not seeing:
        return (
            "The pictures seem never to have reached the model: they add nothing to its prompts' "
            "token counts (try `carepath doctor`)."
        )
    if all(c.unanswered > c.n for _, c in _applicable(tests)):
        return (
            "Whether the model uses the images is open: on most tasks it gives no answer with "
            "them, or none without."
        )
    if verdict == "unused":
        return {
            True: "The model sees the pictures and does not use them.",
            False: "The model cannot see the pictures, and does not use them.",
            None: "The model does not use the images.",
        }[seeing]
    swapped = any(control.swaps for control, _ in tests)
    if _any_picture_does(tests):
        return "The model needs pictures to be there, but another patient's do as well."
    if "higher" in found:
        return "The model does better without the patient's own images."
    if patients := patients_to_settle(tests):
        fix = f"at these rates, about {count(patients, 'patient')} would settle it"
        fix += ", counting those left in" * any(c.unchanged or c.given_away for _, c in tests)
    elif swapped:
        fix = "at these rates, more patients would not settle it"
    else:
        fix = "these arms cannot settle it, and experiment=sight has those that can"
    if swapped and _needs_pictures(tests):
        return f"The model needs pictures to be there, but whether it reads them is open: {fix}."
    return f"Whether the model uses the images is open: {fix}."


def _effects(tests: Tests) -> str:
    """The largest drop and the smallest, on the set of tasks that tells most."""
    measured = sorted(
        (test for test in tests if test[1].low is not None),
        key=lambda test: (test[1].verdict != "lower", test[1].delta or 0, test[1].arm),
    )
    if not measured:
        return ""
    (control, first), *others = [t for t in measured if t[1].metric == measured[0][1].metric]
    tasks = "rest on a scan" if first.metric == ON_SCAN.metric else "show a scan"
    text = (
        f"On tasks that {tasks} ({count(first.patients, 'patient')}, {first.reference or 0:.0%} "
        f"right), {control.doing} changes its accuracy by {change(first)}"
    )
    return text + "".join(f", and {c.doing} by {change(last)}" for c, last in others[-1:]) + "."


def _probes(probes: Mapping[str, Rate], seeing: bool | None, arrived: bool | None) -> str:
    if "mark" not in probes:
        return ""
    chance = f"{1 / len(PROBES['mark'].answers):.0%}"
    text = f"It names the colour of {share(probes['mark'], 'planted mark')}; chance is {chance}"
    return text + (", and the pictures do reach it." if arrived and seeing is False else ".")
