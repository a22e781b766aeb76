"""Explanations and comparisons of replayed answers, against counts made by hand."""

import json

import pytest
from scipy.stats import binomtest

from tests.helpers import cli, doc_commands, episode, summary, task, write_cohort

STAGES = {"A": "T1", "B": "T2", "C": "T3"}
GOLD = dict(zip(["p1", "p2", "p3", "p4", "p5"], "AAABB", strict=True))
# A letter for each of: stage (gold above), plan (A), follow-up (A). ? is a reply with no answer.
GIVEN = {"p1": "AAA", "p2": "BAA", "p3": "ABB", "p4": "BAB", "p5": "?BA"}
PERFECT = {name: gold + "AA" for name, gold in GOLD.items()}


def replay(folder, *trials, name="run"):
    def patient(name):
        stage = task("stage", "staging", 2, GOLD[name], options=STAGES)
        tasks = [stage, task("plan", "treatment", 9), task("next", "follow_up", 9)]
        return episode(name, tasks=tasks, strata={"site": "a" if name < "p3" else "b"})

    rows = [
        {"episode": patient, "task": asked, "trial": trial, "response": f"Answer: {letter}"}
        for trial, given in enumerate(trials)
        for patient, letters in given.items()
        for asked, letter in zip(("stage", "plan", "next"), letters, strict=True)
    ]
    (file := folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    words = [*write_cohort(folder / f"{name}-cohort", map(patient, trials[0])), "model=replay"]
    outcome = cli(
        "run", *words, f"model.path={file}", f"trials={len(trials)}", f"out={folder / name}"
    )
    assert outcome.code == 0, outcome.err
    return folder / name


def counts(rates):
    return [rate["k"] for rate in rates.values()]


def test_where_the_path_breaks(tmp_path):
    arm = summary(replay(tmp_path, GIVEN))["arms"]["full"]
    path = arm["path"]
    assert counts(path["still_right"]) == [3, 2, 1]
    assert counts(path["forgiven"]) == [2, 1, 2]
    assert path["first_failure"]["patients"] == {
        "p2": "stage",
        "p3": "plan",
        "p4": "next",
        "p5": "stage",
    }
    assert path["composition"]["gap"] == pytest.approx(9 / 15 - 1 / 5)
    assert path["composition"]["independent"] == pytest.approx(0.6**3)
    assert [of["strict"]["k"] for of in arm["by_stratum"]["site"].values()] == [1, 0]
    assert arm["staging"]["stage"]["counts"] == [[2, 1, 0], [0, 1, 1]]
    assert arm["staging"]["stage"]["balanced_accuracy"]["value"] == pytest.approx(
        (2 / 3 + 1 / 2) / 2
    )


def test_trials_give_pass_k_and_flips_with_patients_as_the_unit(tmp_path):
    strict = summary(replay(tmp_path, PERFECT, GIVEN))["arms"]["full"]["metrics"]["strict"]
    assert (strict["k"], strict["n"], strict["trials"]["k"]) == (6, 10, [5, 1])
    assert [rate["value"] for rate in strict["trials"]["pass_k"].values()] == [6 / 10, 1 / 5]
    assert strict["trials"]["flip_rate"]["value"] == 4 / 5


def test_compare_pairs_patients_and_corrects_over_runs(tmp_path):
    runs = [
        replay(tmp_path, given, name=n)
        for n, given in zip("abc", (PERFECT, GIVEN, PERFECT), strict=True)
    ]
    found = json.loads(cli("compare", *runs, "--json").out)["contrasts"]
    worse, same, better = (contrast for contrast in found if contrast["metric"] == "strict")
    assert (worse["delta"], worse["lost"], worse["gained"]) == (-0.8, 4, 0)
    assert worse["p_adjusted"] == pytest.approx(3 * binomtest(0, 4).pvalue)
    assert (better["arm"], better["against"], better["delta"]) == ("c", "b", 0.8)
    assert (same["delta"], same["verdict"]) == (0, "inconclusive")
    tasks = next(contrast for contrast in found if contrast["metric"] == "task_accuracy")
    assert (tasks["lost_by_status"]["ok"], tasks["lost_by_status"]["unparsed"]) == (5, 1)


def test_compare_refuses_other_cohorts_unless_told_to_use_the_overlap(tmp_path):
    runs = replay(tmp_path, GIVEN, name="a"), replay(tmp_path, {"p2": "AAA"}, name="b")
    refused = cli("compare", *runs)
    assert refused.code == 2 and "only in a: p1" in refused.err and "--overlap" in refused.err
    assert json.loads(cli("compare", *runs, "--overlap", "--json").out)["patients"] == 1


def test_check_says_what_a_cohort_can_detect(tmp_path):
    def said(size):
        cohort = write_cohort(tmp_path, [episode(f"p{n}") for n in range(size)])
        return cli("check", *cohort, "model=random").out

    assert "no difference in strict success is reliably detectable" in said(4)
    assert "the smallest detectable difference in strict success is about" in said(100)


def test_the_commands_in_the_docs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for command, *words in doc_commands("docs/arms.md"):
        outcome = cli(command, *words, "image_size=64")
        assert outcome.code == 0, outcome.err
    assert "Paired with" in outcome.out
