"""Retrieval figures, against a hand calculation."""

import pytest

from tests.helpers import episode, task
from tests.retrieval.records import chores, last_text, note, play


def reader(received):
    """Right on `dx` never for p3, and on `rx` only with the clearance before it."""
    text = last_text(received.json)
    right = "Clearance" in text if "Question rx" in text else "of p3" not in text
    return f"Answer: {'A' if right else 'B'}"


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    def patient(name, days):
        timeline = [note("referral", 0, f"Referral of {name}."), note("renal", 5, "Clearance 90.")]
        tasks = [
            task("dx", "diagnosis", 2, needs=["referral"]),
            task("rx", "treatment", 99, needs=["referral", "renal"]),
        ]
        return episode(name, timeline=timeline + chores(days), tasks=tasks)

    # At `rx`, `latest` has room for three chores: p1 and p2 lose both needs, p3 and p4 none.
    episodes = [patient(f"p{n}", range(10, 20 if n < 3 else 10)) for n in (1, 2, 3, 4)]
    words = ["arms=[latest,oracle_evidence,full]", "context_tokens=36"]
    words += ["model.prices.input=1000", "model.prices.output=0"]
    return play(tmp_path_factory.mktemp("scores"), episodes, *words, respond=reader)


def test_recall_precision_and_the_causes_of_errors(played):
    found = played.summary["arms"]["latest"]["retrieval"]
    counts = {key: (v["k"], v["n"]) for key, v in found.items() if isinstance(v, dict) and "k" in v}
    assert counts == {
        "recall": (8, 12),
        "precision": (8, 14),
        "all_needs": (6, 8),
        "budget_binds": (2, 8),
    }
    assert found["wrong"] == {
        "not_retrieved": 2,
        "partly_retrieved": 0,
        "retrieved": 1,
        "no_needs": 0,
    }
    assert found["tokens_per_patient"] == 220
    assert found["cost_per_patient"] == pytest.approx(0.2)
    full = played.summary["arms"]["full"]["retrieval"]
    assert (full["recall"]["value"], full["budget_binds"]["n"], full["context_tokens"]) == (
        1,
        0,
        None,
    )


def test_the_table_of_the_study(played):
    table = played.out.partition("Retrieval study")[2]
    rows = {
        row[0]: row for row in map(str.split, table.splitlines()[::-1]) if row[-3:-2] == ["220"]
    }
    assert "not found" in table and "found, not used" in table
    assert rows["latest"][1:3] == ["1/4", "25.0%"] and rows["latest"][-2:] == ["2", "1"]
    assert rows["oracle_evidence†"][1:3] == ["3/4", "75.0%"] and rows["oracle_evidence†"][-2:] == [
        "0",
        "1",
    ]
    assert any(cell.startswith("+50.0") for cell in rows["oracle_evidence†"])


def test_the_composition_gap_is_contrasted(played):
    gap = played.summary["gap_contrasts"][0]
    assert (gap["reference"], gap["value"]) == (5 / 8 - 1 / 4, 7 / 8 - 3 / 4)
    assert gap["reference"] == played.summary["arms"]["latest"]["path"]["composition"]["gap"]
    assert gap["low"] < gap["delta"] == -0.25 < gap["high"]
    assert (gap["p"], gap["p_adjusted"], gap["verdict"]) == (0.5, 1, "inconclusive")


def test_the_ceiling_does_not_apply_without_needs(tmp_path):
    played = play(tmp_path, [episode()], "arms=[latest,oracle_evidence]")
    assert played.summary["arms"]["oracle_evidence"]["not_applicable"] == {
        "no task names its needs": 1
    }
    assert played.summary["gap_contrasts"][0]["verdict"] == "not_applicable"
    assert played.summary["arms"]["latest"]["retrieval"]["recall"]["value"] is None
