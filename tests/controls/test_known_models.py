"""The controls must tell apart models whose nature is known."""

import pytest

from tests.controls.scripted import (
    Counter,
    HistoryTruster,
    PixelReader,
    TextReader,
    contrast,
    patient,
    play,
    sent,
)
from tests.helpers import answers, cli, summary, write_cohort

PATIENTS = 24


@pytest.fixture
def cohort(tmp_path):
    return [patient(tmp_path, number) for number in range(PATIENTS)]


def test_a_reader_of_pixels_collapses_without_the_lesion_but_not_under_a_sham(tmp_path, cohort):
    found, out = play(tmp_path, cohort, PixelReader, None, "experiment=image_ablation")
    strict = {arm: entry["metrics"]["strict"]["k"] for arm, entry in found["arms"].items()}
    assert 4 <= strict.pop("swapped_images") <= 20
    assert strict == {
        "full": 24,
        "sham_hidden": 24,
        **dict.fromkeys(["no_images", "blank_images", "conflicting_images", "lesion_hidden"], 0),
    }
    hidden = contrast(found, "lesion_hidden", "strict")
    assert (hidden["delta"], hidden["verdict"]) == (-1, "lower")
    assert hidden["p"] == pytest.approx(2 / 2**24)
    assert hidden["p_adjusted"] == pytest.approx(6 * 2 / 2**24)
    assert contrast(found, "sham_hidden", "strict")["verdict"] == "inconclusive"
    assert hidden["lost_by_status"]["ok"] == 24
    blind = contrast(found, "no_images", "task_accuracy")["lost_by_status"]
    assert (blind["ok"], blind["abstained"]) == (0, 48)
    assert "no_images vs full: the lost tasks include 48 abstained" in out

    explained = found["explanations"]
    [reliance], [conflict] = explained["image_reliance"], explained["conflict"]
    # It gives no answer without a picture, which shows no reliance on what the picture holds.
    assert reliance["still_right"]["n"] == reliance["still_right_on_scan_tasks"]["n"] == 0
    rates = [conflict[key]["k"] for key in ("follows_donor", "without_images", "with_own_images")]
    assert (rates, conflict["difference"]["delta"]) == ([24, 0, 0], 1)
    assert [(c["delta"], c["n"], c["verdict"]) for c in explained["lesion"]] == [(-1, 24, "lower")]
    assert "the answer is the donor's gold in 24/24" in out


def test_a_reader_of_text_shows_exactly_no_difference(tmp_path, cohort):
    arms = "full,no_images,blank_images,noise_images,swapped_images,conflicting_images,mirrored"
    found, out = play(tmp_path, cohort, TextReader, f"{arms},lesion_hidden,sham_hidden")
    assert found["arms"]["full"]["metrics"]["strict"]["k"] == 16
    assert len(found["contrasts"]) == 8 * 6
    assert {(c["delta"], c["gained"], c["lost"], c["p"]) for c in found["contrasts"]} == {
        (0, 0, 0, 1)
    }
    [conflict] = found["explanations"]["conflict"]
    # Its eight wrong answers are the donor's gold, with or without the donor's scan.
    assert (conflict["follows_donor"]["k"], conflict["without_images"]["k"]) == (8, 8)
    assert found["explanations"]["image_reliance"][0]["still_right"]["value"] == 1
    assert "inconclusive" in out
    assert "no effect" not in out


def test_a_model_that_trusts_its_history_carries_errors(tmp_path, cohort):
    found, out = play(tmp_path, cohort, HistoryTruster, None, "experiment=history")
    [errors] = found["explanations"]["carried_errors"]
    assert (errors["carried_share"]["k"], errors["carried_share"]["n"], errors["spoiled"]) == (
        8,
        16,
        0,
    )
    assert "Carried errors (full): 8/16" in out
    metrics = {arm: entry["metrics"] for arm, entry in found["arms"].items()}
    assert {arm: m["treatment_accuracy"]["k"] for arm, m in metrics.items()} == {
        "full": 16,
        "gold_history": 24,
        "no_history": 16,
        "wrong_history": 0,
        "constant_diagnosis": 12,
        "shuffled_timeline": 16,
        "undated": 16,
    }
    assert metrics["wrong_history"]["diagnosis_accuracy"]["k"] == 16


def test_a_model_that_ignores_its_history_has_only_fresh_errors(tmp_path, cohort):
    found, _ = play(tmp_path, cohort, TextReader, "no_images,gold_history+no_images")
    [errors] = found["explanations"]["carried_errors"]
    assert errors["against"] == "no_images"
    assert (errors["carried_share"]["k"], errors["carried_share"]["n"]) == (0, 16)


def test_arms_share_a_request_until_they_diverge_but_trials_never_do(tmp_path):
    cohort = [patient(tmp_path, number) for number in (0, 1)]
    found, _ = play(tmp_path, cohort, Counter, "full,gold_history,no_history", "trials=2")
    replies = {}
    for row in answers(tmp_path / "run"):
        replies.setdefault((row["episode"], row["task"], row["trial"]), set()).add(row["response"])
    # Counter always says A, which is wrong for p00 and right for p01.
    expected = {("p00", "dx"): 1, ("p00", "rx"): 3, ("p01", "dx"): 1, ("p01", "rx"): 2}
    assert {key: len(texts) for key, texts in replies.items()} == {
        (*key, trial): number for key, number in expected.items() for trial in (0, 1)
    }
    assert len(set().union(*replies.values())) == found["usage"]["model"]["calls"] == 14
    assert sent(tmp_path / "run", "p01", "gold_history", "rx").texts[1].startswith("Thought")


def test_requests_that_differ_only_in_their_pixels_or_patient_are_not_shared(tmp_path):
    first = patient(tmp_path, 0)
    found, _ = play(tmp_path, [first, first | {"id": "copy"}], Counter, "full,mirrored")
    assert found["usage"]["model"]["calls"] == 8


def test_replayed_answers_are_not_shared(tmp_path):
    rows = (
        f'{{"episode": "p01", "task": "{task}", "arm": "{arm}", "response": "{letter}"}}\n'
        for task in ("dx", "rx")
        for arm, letter in (("full", "A"), ("no_history", "B"))
    )
    (tmp_path / "replies.jsonl").write_text("".join(rows))
    words = write_cohort(tmp_path / "cohort", [patient(tmp_path / "cohort", 1)])
    words += ["model=replay", f"model.path={tmp_path / 'replies.jsonl'}", "arms=[full,no_history]"]
    assert cli("run", *words, f"out={tmp_path / 'run'}").code == 0
    assert contrast(summary(tmp_path / "run"), "no_history", "diagnosis_accuracy")["lost"] == 1
