"""The retrieval finding, from models whose behaviour is known."""

import random

import pytest

import carepath
from tests.helpers import cli, episode, summary, task, write_cohort
from tests.retrieval.records import chores, note


class Reader(carepath.Model):
    """Right if it is shown the audiogram, unless it is `misled` by the gossip."""

    misled: bool = False

    async def generate(self, request):
        text = "\n".join(message.text for message in request.messages)
        right = "deafness" in text and not (self.misled and "Gossip" in text)
        return carepath.Reply(f"Answer: {'A' if right else 'B'}")


def cohort(folder, patients):
    old = note("old", 1, "The audiogram shows deafness.")
    timeline = [note("gossip", 0, "Gossip says otherwise."), old, *chores(range(2, 30))]
    asked = {"needs": "old", "question": "What does the audiogram allow?"}
    tasks = [task("dx", "diagnosis", 30, **asked), task("rx", "treatment", 30, **asked)]
    made = [episode(f"p{n}", timeline=timeline, tasks=tasks) for n in range(patients)]
    return [*write_cohort(folder, made), f"model._target_={__name__}.Reader", "context_tokens=60"]


def found(folder, words, arms):
    outcome = cli("run", *words, f"arms=[{','.join(arms)}]", f"out={folder}")
    assert outcome.code == 0, outcome.err
    return summary(folder)["findings"]


@pytest.mark.parametrize(
    "arms",
    [
        ["latest", "bm25"],
        ["full", "bm25", "summary"],
        ["bm25", "summary"],
        ["full", "latest", "bm25", "oracle_evidence", "no_images", "summary"],
    ],
)
def test_no_order_of_arms_changes_a_finding(tmp_path, arms):
    words, draw = cohort(tmp_path / "c", 9), random.Random(0)
    first = found(tmp_path / "run", words, arms)
    for lead in arms[1:]:
        rest = draw.sample([arm for arm in arms if arm != lead], len(arms) - 1)
        again = found(tmp_path / "run", words, [lead, *rest])
        assert next(iter(summary(tmp_path / "run")["arms"])) == lead
        assert again == first


def test_a_model_that_noise_misleads_does_better_with_less(tmp_path):
    words = [*cohort(tmp_path / "c", 9), "model.misled=true"]
    finding = found(tmp_path / "run", words, ["bm25", "full", "latest"])["retrieval"]
    assert (finding["verdict"], finding["whole_record"]) == ("helps", "helps")
    assert "Against the whole record (full) it does better: +100.0 points" in finding["text"]
    arms = summary(tmp_path / "run")["arms"]
    wrong = {name: arm["retrieval"]["wrong"] for name, arm in arms.items()}
    assert wrong["full"]["retrieved"] == wrong["latest"]["not_retrieved"] == 18
    assert not any(wrong["bm25"].values())


def test_the_best_of_several_arms_needs_more_evidence(tmp_path):
    """Six patients who all gain give p = 2 / 2**6, which is under 0.05 and over half of it."""
    words = cohort(tmp_path / "c", 6)
    assert found(tmp_path / "a", words, ["bm25", "latest"])["retrieval"]["verdict"] == "helps"
    words += ["arm.again.like=bm25", "arm.again.chunk_tokens=99"]
    finding = found(tmp_path / "b", words, ["bm25", "again", "latest"])["retrieval"]
    assert finding["verdict"] == "inconclusive" and "the best of 2 arms" in finding["text"]
    assert [c["p_adjusted"] for c in finding["contrasts"]] == pytest.approx([4 / 2**6] * 2)


def test_a_retriever_is_held_against_latest_at_its_own_budget(tmp_path):
    words = [*cohort(tmp_path / "c", 2), "arm.ample.like=latest", "arm.ample.context_tokens=900"]
    finding = found(tmp_path / "run", words, ["ample", "bm25", "latest"])["retrieval"]
    assert [(c["arm"], c["against"]) for c in finding["contrasts"]] == [("bm25", "latest")]


def test_the_latest_of_an_earlier_release_is_never_taken_for_this_one(tmp_path, monkeypatch):
    words, old = cohort(tmp_path / "c", 2), tmp_path / "old"
    with monkeypatch.context() as earlier:
        earlier.setattr(carepath.Retriever, "_version", 1)
        found(old, words, ["latest"])
    refused = cli("run", *words, "arms=[latest]", f"out={old}")
    assert refused.code == 2 and "arm.latest.version was 1 and is now 2" in refused.err
    found(tmp_path / "new", words, ["latest"])
    assert "arm.latest.version" in cli("compare", old, tmp_path / "new").out
    found(old, words, ["bm25"])
    assert "outdated_arm" in [warning["code"] for warning in summary(old)["warnings"]]
    assert "outdated_arm" not in [w["code"] for w in summary(tmp_path / "new")["warnings"]]
