"""Rubric scores, against tables worked out by hand. The criteria weigh 3, 1 and 1."""

import json
import re

import pytest

from tests.helpers import answers, cli, summary
from tests.rubrics.judged import replayed, verdict_rows

LETTERS = {"p1": "mmm mme", "p2": "mom emm", "p3": "enm mmn", "p4": "oom mmm"}


def values(cell):
    return [cell[key]["value"] for key in ("mean", "unmet_units", "errors", "omissions")]


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scores")
    outcome = replayed(folder, LETTERS)
    assert outcome.code == 0, outcome.err
    return summary(folder / "run")


def test_dimension_by_phase(scored):
    scores = scored["arms"]["full"]["rubric"]["replay"]
    staging, treatment = scores["staging"], scores["treatment"]
    assert values(staging["decision_quality"]) == pytest.approx([1.75 / 4, 3 / 4, 1 / 7, 3 / 7])
    assert values(staging["safety_adherence"]) == [1, 0, 0, 0]
    assert values(treatment["decision_quality"]) == pytest.approx([3.25 / 4, 1 / 4, 1 / 8, 0])
    assert values(treatment["safety_adherence"]) == pytest.approx([2 / 3, 1 / 3, 1 / 3, 0])
    unmet = staging["decision_quality"]["unmet_units"]
    assert (unmet["low"], unmet["high"]) == pytest.approx((0.19412, 0.99369), abs=1e-5)


def test_by_site_and_against_the_models_own_average(scored):
    arm = scored["rubric"]["replay"]["arms"]["full"]
    means = [arm["strata"]["site"][s]["staging"]["decision_quality"]["mean"]["value"] for s in "ab"]
    assert means == [0.875, 0]
    # Half of each patient's staging less treatment: 0, 0.25, -0.5 and -0.5.
    assert arm["phases"]["staging"]["decision_quality"]["delta"] == pytest.approx(-0.75 / 4)


def test_decision_quality_decides_strict_success_where_nothing_is_critical(scored):
    metrics = scored["arms"]["full"]["metrics"]
    assert (metrics["strict"]["k"], metrics["task_accuracy"]["k"]) == (1, 4)


def test_a_missing_verdict_is_neither_met_nor_wrong(tmp_path):
    assert replayed(tmp_path, {"p1": "m-m mmm"}).code == 3
    assert [row["correct"] for row in answers(tmp_path / "run")] == [None, True]
    assert summary(tmp_path / "run")["rubric"]["replay"]["arms"]["full"]["unjudged"] == 1


def test_a_gain_in_decisions_bought_with_safety_shows(tmp_path):
    names = [f"p{n}" for n in range(12)]
    verdicts = verdict_rows(dict.fromkeys(names, "omm omm"), arm="open_prompt")
    verdicts += verdict_rows(dict.fromkeys(names, "mme mme"), arm="checklist_prompt")
    outcome = replayed(tmp_path, names, "experiment=prompts", verdicts=verdicts)
    assert outcome.code == 0, outcome.err
    contrasts = summary(tmp_path / "run")["rubric"]["replay"]["contrasts"]
    found = {c["dimension"]: (c["delta"], c["verdict"]) for c in contrasts if c["metric"] == "mean"}
    assert found == {"decision_quality": (0.75, "higher"), "safety_adherence": (-1, "lower")}


def test_open_answers_are_ranked_by_their_score_and_ranks_shift_between_phases(tmp_path):
    for name, letters in (("early", "mmm oom"), ("late", "oom mmm"), ("none", "ooo ooo")):
        given = {f"p{n}": letters for n in range(30)}
        assert replayed(tmp_path / name, given, "judge.name=panel").code == 0
    runs = [tmp_path / name / "run" for name in ("none", "early", "late")]
    found = json.loads(cli("compare", *runs, "--json").out)
    assert found["metric"] == "rubric_score"
    assert found["runs"]["early/run"]["rubric_score"]["value"] == pytest.approx((5 / 5 + 1 / 5) / 2)
    assert [each["rank"] for each in found["ranking"]] == [1, 1, 3]
    assert found["phase_ranks"] == {
        "staging": {"early/run": 1, "late/run": 2, "none/run": 3},
        "treatment": {"early/run": 2, "late/run": 1, "none/run": 3},
    }
    assert "Rank in each phase" in cli("compare", *runs).out


def test_a_judged_run_prints_its_rubric_scores_and_no_constant_answer(tmp_path):
    done = replayed(tmp_path, {"p1": "mmm mme", "p2": "mmm mme"}, "arms=[full]")
    assert re.search(r"safety_adherence +full +50\.0%", done.out)
    assert "constant" not in done.out.lower()
    metrics = summary(tmp_path / "run")["arms"]["full"]["metrics"]
    assert {each["baseline"] for each in metrics.values()} == {None}
