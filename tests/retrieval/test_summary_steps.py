"""In an environment, `summary` makes each of its requests once."""

import pytest

import carepath
from carepath.engine.hindsight import HindsightCheck
from tests.helpers import episode, task, write_cohort
from tests.retrieval.records import chores, note


def rollout(folder, timeline, cutoffs):
    tasks = [task(f"t{day}", "treatment", day) for day in cutoffs]
    cohort = write_cohort(folder, [episode(timeline=timeline, tasks=tasks)])
    return carepath.Environment(*cohort, "arms=[summary]", "context_tokens=64").reset("p1")


@pytest.mark.parametrize("cutoffs", [[99], range(4, 100, 5)])
def test_no_earlier_step_is_played_again(tmp_path, monkeypatch, cutoffs):
    checked, check = [], HindsightCheck.__call__
    monkeypatch.setattr(HindsightCheck, "__call__", lambda *a: checked.append(1) or check(*a))
    played, steps = rollout(tmp_path, chores(range(100)), cutoffs), 0
    while not played.done:
        played.step(f"Step {(steps := steps + 1)}.")
    assert len(checked) == steps > 20


def test_copies_go_their_own_ways_from_any_step(tmp_path):
    first = rollout(tmp_path, chores(range(30)), [14, 29])
    while not first.done:
        second, untouched, before = first.copy(), first.copy(), first.messages
        first.step("Alpha.")
        second.step("Beta.")
        assert untouched.messages == before
        if "running summary of" in str(before):
            assert "Beta" not in str(first.messages) and "Beta" in str(second.messages)


def test_a_carried_summary_may_guess_the_future(tmp_path):
    guess = "The biopsy shows an undifferentiated carcinoma."
    played = rollout(tmp_path, [*chores([1, 5]), note("late", 50, guess)], [2, 3, 6])
    while not played.done:
        played.step(guess if "running summary of" in str(played.messages) else "Answer: A")
    assert all(played.marks.values())
