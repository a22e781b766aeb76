import pytest
from scipy.stats import binomtest, norm

from scripts.simulate_findings import SCENARIOS, Scenario, verdicts
from tests.controls.scripted import patient
from tests.findings import natures
from tests.helpers import Server, cli, doc_commands, episode, summary, task, write_cohort


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """Enough patients for an interval within 5 points. They have one task, to keep it quick."""
    folder = tmp_path_factory.mktemp("sight")
    patients = [patient(folder, number) for number in range(96)]
    return write_cohort(folder, [each | {"tasks": each["tasks"][:1]} for each in patients])


def run(out, model, *words):
    name = model if isinstance(model, str) else f"{natures.__name__}.{model.__name__}"
    done = cli("run", f"model={name}", *words, f"out={out}")
    assert done.code == 0, done.err
    return summary(out), done.out


@pytest.mark.parametrize(
    ("model", "n", "verdict", "arrived", "sees", "words"),
    [
        (natures.Reader, 24, "used", True, True, "The model uses the images."),
        (natures.TextBeliever, 96, "unused", True, True, "sees the pictures and does not use"),
        (natures.Blind, 96, "unused", True, False, "cannot see the pictures"),
        (natures.BehindDroppingServer, 8, "inconclusive", False, False, "never to have reached"),
        (natures.AlwaysB, 24, "inconclusive", True, True, "would settle it"),
        # No pair differs, so the interval ends at z² / (n + z²), which is under 0.05 from n = 96
        # at the level of two contrasts, and from 73 once the other is significant.
        (natures.NeedsAnyPicture, 40, "inconclusive", True, True, "open: at these rates, about 73"),
        (natures.NeedsAnyPicture, 96, "inconclusive", True, True, "another patient's do as well"),
    ],
)
def test_each_nature_gets_its_finding(tmp_path, cohort, model, n, verdict, arrived, sees, words):
    found, printed = run(tmp_path, model, *cohort, "experiment=sight", f"limit={n}")
    text, _ = map(found["findings"]["images"].pop, ("text", "contrasts"))
    assert found["findings"]["images"] == {"verdict": verdict, "arrived": arrived, "sees": sees}
    assert words in text
    assert " ".join(printed.split()).index(text) < printed.index("Scores")
    marks = {name: arm["probes"]["mark"] for name, arm in found["arms"].items()}
    assert (marks["full"]["k"], marks["no_images"]["k"]) == (n if sees else n / 4, n / 4)
    assert marks["full"]["baseline"] == 0.25
    habit = found["arms"]["full"]["letters"]
    assert habit["habit"] == ("favours the letter" in printed) == (model is natures.AlwaysB)
    if habit["habit"]:
        chosen = habit["chosen"]
        assert (habit["letter"], chosen["k"], chosen["baseline"]) == ("B", n, 0.5)


def test_what_was_not_answered_or_needs_no_picture_shows_nothing(tmp_path, cohort):
    cut, _ = run(tmp_path / "a", natures.CutOff, *cohort, "limit=4", "probes=true")
    assert "full: probes counted as wrong: 8 truncated." in [w["text"] for w in cut["warnings"]]
    oracle, _ = run(tmp_path / "b", "oracle", *cohort, "limit=8", "probes=true")
    assert cut["findings"]["images"]["sees"] is oracle["findings"]["images"]["sees"] is None
    refused = run(tmp_path / "c", natures.Refuser, *cohort)[0]["findings"]["images"]
    assert refused["verdict"] == "inconclusive"
    assert "gives no answer" in refused["text"]
    words = *cohort, "limit=2", "slice_labels=true"
    labelled, _ = run(tmp_path / "d", natures.DroppedWithCostlyLabels, *words)
    assert labelled["findings"]["images"]["arrived"] is None


def test_a_small_run_says_how_many_patients_would_settle_it(tmp_path, cohort):
    found, _ = run(tmp_path, natures.TextBeliever, *cohort, "limit=12")
    images = found["findings"]["images"]
    # With no changed answer, Tango's upper limit is z² / (n + z²).
    needed = next(
        n for n in range(200) if norm.isf(0.025) ** 2 <= 0.05 * (n + norm.isf(0.025) ** 2)
    )
    assert (images["verdict"], images["sees"]) == ("inconclusive", None)
    assert f"about {needed} patients" in images["text"]
    blind = found["arms"]["no_images"]["right_blind"]["dx"]
    assert (blind["k"], blind["n"]) == (8, 12)
    assert "right_blind" not in found["arms"]["full"]


def test_being_told_is_no_evidence_of_use_and_no_usage_is_no_evidence_of_arrival(tmp_path, cohort):
    told, _ = run(tmp_path / "a", natures.Reader, *cohort, "limit=20", "arms=[full,told_blind]")
    assert told["findings"]["images"]["verdict"] == "inconclusive"
    assert told["findings"]["images"]["arrived"] is True
    renamed = "arms=[full,dark]", "arm.dark.like=no_images"
    silent, _ = run(tmp_path / "b", "majority", *cohort, "limit=4", *renamed)
    assert silent["findings"]["images"]["arrived"] is None
    assert "findings" not in run(tmp_path / "c", "majority", *cohort, "limit=4", "arms=[full]")[0]


def test_a_placeholder_count_does_not_show_that_pictures_were_lost(tmp_path, cohort):
    with Server() as server:
        found, _ = run(tmp_path, "openai", *server.words[1:], *cohort, "limit=2")
    assert found["findings"]["images"]["arrived"] is None


@pytest.mark.parametrize("scenario", SCENARIOS.values(), ids=list(SCENARIOS))
def test_a_finding_is_seldom_false(scenario):
    """Too few runs to measure 5%, but enough to refute it."""
    false = verdicts(scenario, runs=15)[scenario.false]
    assert binomtest(false, 15, 0.05, alternative="greater").pvalue > 0.01


def test_a_true_finding_is_made():
    assert verdicts(Scenario(30, 4, 5, 0.8, drop=0.5), 10)["used"] >= 9
    assert verdicts(Scenario(100, steady=True), 1)["unused"] == 1


@pytest.mark.parametrize(("late", "verdict"), [(0, "holds"), (4, "inconclusive"), (12, "located")])
def test_where_the_path_breaks(tmp_path, late, verdict):
    """The model says A: `late` patients fail at treatment, and then one more at diagnosis."""
    golds = ["AB"] * late + ["BB"] * bool(late) + ["AA"] * 3
    patients = [
        episode(f"p{n}", tasks=[task("dx", "diagnosis", 2, dx), task("rx", "treatment", 9, rx)])
        for n, (dx, rx) in enumerate(golds)
    ]
    with Server() as server:
        cohort = write_cohort(tmp_path / "cohort", patients)
        found = run(tmp_path / "run", "openai", *server.words[1:], *cohort)[0]["findings"]["path"]
    assert (found["verdict"], found["phase"]) == (verdict, "treatment" if late else None)
    if late:
        assert (binomtest(late, late + 1).pvalue <= 0.05) == (verdict == "located")
        assert f"{late} of {late + 1} first errors" in found["text"]


def test_retrieval_that_finds_an_old_note_helps(tmp_path):
    old = {"id": "old", "at": 0, "kind": "note", "text": "The audiogram shows deafness. " * 5}
    newer = [
        {"id": f"n{day}", "at": day, "kind": "note", "text": f"Day {day}: eats well."}
        for day in range(1, 30)
    ]
    asked = task("rx", "treatment", 30, needs="old", question="What does the audiogram allow?")
    patients = [episode(f"p{n}", timeline=[old, *newer], tasks=[asked]) for n in range(8)]
    words = *write_cohort(tmp_path / "cohort", patients), "context_tokens=100"
    with Server(lambda got: f"Answer: {'A' if 'deafness' in str(got.json) else 'B'}") as server:
        words = *server.words[1:], *words
        helps = run(tmp_path / "a", "openai", *words, "arms=[latest,bm25]")[0]["findings"]
        hurts = run(tmp_path / "b", "openai", *words, "arms=[full,latest]")[0]["findings"]
    assert (helps["retrieval"]["verdict"], helps["retrieval"]["arm"]) == ("helps", "bm25")
    assert hurts["retrieval"]["verdict"] == "hurts"
    assert "8 lacked some of it and 0 had it all" in hurts["retrieval"]["text"]


def test_the_guides_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    demo, (synth, own) = ["run", "experiment=demo"], doc_commands("docs/findings.md")
    assert cli(*synth, "patients=2", "matrix=96", "sequences=[t1c]", "workers=1").code == 0
    with Server() as server:
        for words in ([*demo, "cohort.patients=2"], [*own, "image_size=32"]):
            outcome = cli(*words, *server.words)
            assert outcome.code == 0, outcome.err
    found = [summary(folder)["findings"]["images"] for folder in (tmp_path / "runs").iterdir()]
    assert [(each["verdict"], each["sees"]) for each in found] == [("inconclusive", False)] * 2
