"""`trained_on`: a run says which of its patients an export holds."""

import json
from pathlib import Path

import pytest

from carepath.synth.episodes import make_episodes
from carepath.synth.recipe import Recipe
from tests.helpers import cli, episode, summary, write_cohort, write_picture

LONG = "A history that is long enough to tell one patient from another. " * 7


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(name, episodes, *keys):
    words = write_cohort(Path(f"{name}-cohort").absolute(), episodes)
    outcome = cli("run", *words, "model=oracle", "arms=[full]", *keys)
    assert outcome.code == 0, outcome.err
    return outcome


def overlap(seen, unseen):
    """The lines that name the patients."""
    run("seen", seen, "out=seen")
    assert cli("export", "seen", "format=sft", "out=sft").code == 0
    logged = run("later", unseen, "out=later", "trained_on=sft").err.splitlines()
    return [line.partition("too, ")[2] for line in logged if "training data too" in line]


def noted(name, *texts, start=0, **keys):
    notes = enumerate(texts, start)
    timeline = [{"id": f"{name}{at}", "at": at, "kind": "note", "text": t} for at, t in notes]
    return episode(name, timeline=timeline, **keys)


def test_a_patient_is_known_by_content_under_any_name():
    for folder, name, shade in (("seen", "a", 1), ("later", "b", 1), ("later", "c", 2)):
        write_picture(Path(f"{folder}-cohort/{name}.png"), (shade, 0, 0))
    seen = [
        noted("short", "Brief."),
        noted("long", LONG, "Stage II."),
        episode("scanned", picture="a.png"),
        noted("p1", "Someone."),
        noted("visit1", "First visit.", cluster="ann"),
    ]
    later = [
        noted("renamed", "Brief."),
        noted("redated", LONG, "Stage II.", start=1),
        noted("twin", LONG, "Stage IV.", cluster="pair"),
        noted("twins-visit", "Another visit.", cluster="pair"),
        episode("same-scan", picture="b.png"),
        episode("other-scan", picture="c.png"),
        noted("p1", "Someone else."),
        noted("visit2", "Second visit.", cluster="ann"),
        noted("stranger", "Brief.", "But more."),
    ]
    assert overlap(seen, later) == [
        "by content: renamed, redated, twin, twins-visit, same-scan.",
        "by id or cluster alone: p1, visit2.",
    ]
    same, named = (w["text"] for w in summary("later")["warnings"] if w["code"] == "trained_on")
    assert "holds 5 of the 9 patients" in same and "cluster of 2 of the 9" in named
    assert "holds 5 of the 9 patients" in " ".join(cli("score", "later").out.split())
    assert cli("report", "later", "--no-cases", "--out", "shared.html").code == 0
    assert same in Path("later/report.html").read_text() and same in Path("shared.html").read_text()
    assert "Someone" not in Path("sft/patients.jsonl").read_text()


def test_a_template_and_another_seed_are_no_overlap():
    def patients(seed):
        recipe = Recipe(seed=seed, scans=False, language="en")
        drawn = [make_episodes(number, recipe)[0] for number in range(8)]
        forms = [noted(f"form{seed}{n}", LONG, f"Case {seed}/{n}.") for n in range(3)]
        return json.loads(json.dumps(drawn + forms, default=str))

    assert overlap(patients(1), patients(2)) == []
    assert "trained_on" not in {warning["code"] for warning in summary("later")["warnings"]}


def test_the_key_changes_no_identity_and_is_inherited():
    run("a", [episode()])
    (folder,) = Path("runs").iterdir()
    cli("export", folder, "format=sft", "out=sft")
    again = run("a", [episode()], "trained_on=[sft/patients.jsonl]")
    assert "No call was made" in again.err and list(Path("runs").iterdir()) == [folder]
    assert "holds 1 of the 1 patient" in again.out
    assert "holds 1 of the 1 patient" in cli("run", f"from={folder}", "out=next").out


@pytest.mark.parametrize(
    ("text", "fault"), [(None, "does not exist"), ("", "is empty"), ('{"episode": "p"}', "line 1")]
)
def test_a_file_that_is_no_record_is_refused(text, fault):
    if text is not None:
        Path("record.jsonl").write_text(text)
    outcome = cli("run", "model=oracle", "limit=1", "trained_on=record.jsonl", "out=run")
    assert outcome.code == 2 and fault in outcome.err and "patients.jsonl" in outcome.err
    assert fault in cli("check", "limit=1", "trained_on=record.jsonl").err
