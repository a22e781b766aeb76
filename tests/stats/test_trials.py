"""Three trials of four patients, worked out by hand. Every gold is A, and - is an unread reply."""

import json
import shutil

import pytest

import carepath
from tests.helpers import cli, episode, summary, task, write_cohort
from tests.rubrics.judged import write_rows

GIVEN = {"p0": "AA AA AA", "p1": "AA BA AA", "p2": "AA A- BB", "p3": "AB -- AA"}


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trials")
    tasks = [task("dx", "staging", 2), task("rx", "treatment", 9)]
    episodes = [
        episode(name, tasks=tasks, cluster=f"pair{n // 2}", meta={"twin_tasks": ["dx"]})
        for n, name in enumerate(GIVEN)
    ]
    rows = [
        {"episode": name, "task": asked, "trial": trial, "response": f"Answer: {letter}"}
        for name, trials in GIVEN.items()
        for trial, letters in enumerate(trials.split())
        for asked, letter in zip(("dx", "rx"), letters, strict=True)
    ]
    words = [*write_cohort(folder / "cohort", episodes), "trials=3", f"out={folder / 'run'}"]
    words += ["model=replay", f"model.path={write_rows(folder / 'replies.jsonl', rows)}"]
    outcome = cli("run", *words, "arms=[full,no_history,undated]")
    assert outcome.code == 0, outcome.err
    return folder / "run", outcome.out


def counts(rate):
    return rate["k"], rate["n"]


def test_every_score_is_over_all_trials(played):
    arm = summary(played[0])["arms"]["full"]
    assert arm["metrics"]["strict"]["trials"]["k"] == [3, 1, 3]
    assert arm["metrics"]["strict"]["trials"]["pass_k"]["3"]["value"] == 1 / 4
    assert counts(arm["metrics"]["strict"]) == (7, 12)
    assert counts(arm["by_phase"]["staging"]["task_accuracy"]) == (9, 12)
    assert arm["path"]["first_failure"]["by_phase"] == {"staging": 3, "treatment": 2}
    assert arm["path"]["first_failure"]["patients"]["p2 (trial 2)"] == "rx"
    assert counts(arm["twins"]["both_right"]["dx"]) == (3, 6)
    assert [trial["unparsed"] for trial in arm["statuses_by_trial"]] == [0, 3, 0]
    assert arm["statuses"]["unparsed"] == 3


def test_people_read_the_mean_alone(played):
    run, printed = played
    copy = shutil.copytree(run, run.with_name("copy"))
    compared = cli("compare", run, copy).out
    page = (run / "report.html").read_text(encoding="utf-8")
    for text in printed, cli("score", run, "--verbose").out, compared, page:
        assert "58.3%" in text and "7/12" in text and "means over 3 trials" in text
        assert " 3/4" not in text
    stored = json.loads(cli("compare", run, copy, "--json").out)["runs"]["run"]
    assert stored["warnings"] == summary(run)["warnings"] != []
    assert counts(stored["metrics"]["strict"]) == (7, 12)


def test_the_frames_and_the_gate_count_the_same_trials(played, tmp_path):
    frame = carepath.open_run(played[0]).metrics.set_index(["arm", "metric"])
    assert counts(frame.loc["full", "strict"]) == (7, 12)
    (policy := tmp_path / "policy.yaml").write_text("unit: patient\nthresholds: [{at_least: 50%}]")
    cli("gate", played[0], policy, "--out", tmp_path)
    record = json.loads((tmp_path / "acceptance.json").read_text())
    assert counts(record["metrics"]["strict"]) == (7, 12)
    worst = record["rules"][-1]["found"]
    assert (*counts(worst), worst["trial"], record["accepted"]) == (1, 4, 1, False)


def test_three_arms_take_at_most_30_lines(played):
    run, printed = played
    assert len(printed.splitlines()) <= 30 < len(cli("score", run, "-v").out.splitlines())
    assert printed.count("\n─") == 1 and printed.count("warning: ") == 3
    assert printed.endswith(f"Report: {run / 'report.html'}\n")
