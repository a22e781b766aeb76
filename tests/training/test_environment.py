import asyncio
import copy
import gc
import os
import pickle
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import pytest
from PIL import Image, PngImagePlugin

import carepath
from carepath import Environment, InputError
from carepath.training import synthetic
from tests.helpers import doc_blocks, episode, task, write_cohort, write_picture

SMALL_SCANS = ("synth.matrix=96", "synth.depth=12", "synth.sequences=[t1c]", "slices=1")


@pytest.fixture
def words(tmp_path):
    return write_cohort(tmp_path / "text", [episode("p1"), episode("p2")])


@pytest.fixture
def pictured(tmp_path):
    for n in range(4):
        write_picture(tmp_path / f"{n}.png", (n, n, n))
    return write_cohort(tmp_path, [episode(f"p{n}", picture=f"{n}.png") for n in range(4)])


def played(env, name, reply="Answer: A"):
    rollout, seen = env.reset(name), []
    while not rollout.done:
        seen += rollout.messages, rollout.step(reply)
    return [*seen, rollout.strict]


def test_messages_and_rewards(pictured):
    rollout = Environment(*pictured).reset("p3")
    [asked] = rollout.messages
    before, picture, question = asked["content"]
    assert before == {
        "type": "text",
        "text": "[Day 0] Note\nReferral of p3.\n\n[Day 1] Imaging: T1",
    }
    assert picture["type"] == "image" and picture["image"].getpixel((0, 0)) == (3, 3, 3)
    assert question["text"].startswith("Question: Question dx?\nA. first")
    assert rollout.step("<think>Hm.</think>Answer: A") == 1.0
    assert rollout.messages[1] == {
        "role": "assistant",
        "content": [{"type": "text", "text": "Answer: A"}],
    }
    assert (rollout.step("Answer: B"), rollout.done, rollout.strict) == (0.0, True, False)


@pytest.mark.parametrize("keys", [[], ["matching=careful"], ["extraction=official"]])
def test_a_hedge_several_answers_or_nothing_earns_nothing(tmp_path, keys):
    golds = {"a": "A", "b": "B", "both": ["A", "B"], "left": "left"}
    tasks = [task(name, "diagnosis", 1, gold) for name, gold in golds.items()]
    del tasks[-1]["options"]
    env = Environment(*write_cohort(tmp_path, [episode(tasks=tasks)]), *keys)
    hedges = ["A or B", "first or second", "A, B, C", "left or right", "left, right", ""]
    for reply in [*hedges, *(f"Answer: {hedge}" for hedge in hedges), " \n", "<think>Answer: A"]:
        assert played(env, "p1", reply)[1::2] == [0, 0, 0, 0], reply
    assert env.reset("p1").step("Answer: A", truncated=True) == ("extraction=official" in keys)


@pytest.mark.parametrize(
    ("reply", "rewards"),
    [
        ("Answer: A (or B)", [0, 0, 0]),
        ("Answer: A. Or maybe B", [0, 0, 0]),
        ("Answer: A\nAnswer: B", [0, 1, 0]),
    ],
)
def test_a_second_guess_earns_nothing_and_a_changed_mind_counts_once(tmp_path, reply, rewards):
    patients = [episode(gold, tasks=[task("dx", "diagnosis", 1, gold)]) for gold in "ABC"]
    env = Environment(*write_cohort(tmp_path, patients))
    assert [env.reset(gold).step(reply) for gold in "ABC"] == rewards


def test_messages_hold_no_gold_and_are_the_callers_to_change(tmp_path):
    notes = PngImagePlugin.PngInfo()
    notes.add_text("diagnosis", "SECRET")
    Image.new("RGB", (8, 8)).save(tmp_path / "SECRET.png", pnginfo=notes)
    hidden = {"id": "SECRET", "phase": "staging", "cutoff": 2, "question": "?", "answer": "SECRET"}
    tasks = [hidden, task("rx", "treatment", 9)]
    env = Environment(*write_cohort(tmp_path, [episode(picture="SECRET.png", tasks=tasks)]))
    rollout = env.reset("p1")
    first = rollout.messages
    image = first[0]["content"][1]["image"]
    assert type(image) is Image.Image and b"SECRET" not in pickle.dumps(first)
    assert b"carepath" not in pickle.dumps(first)
    expected = copy.deepcopy(first)
    image.putpixel((0, 0), (255, 0, 0))
    first[0]["content"][0]["text"] = "changed"
    first.append({"role": "assistant", "content": []})
    assert rollout.messages == env.reset("p1").messages == expected
    rollout.step("no idea")
    assert rollout.messages[0] == expected[0]


def test_copies_go_their_own_ways_at_any_turn(tmp_path):
    patient = episode()
    patient["timeline"][1] |= {"ordered_by": {"task": "dx", "option": "A"}, "cost": 40}
    words = write_cohort(tmp_path, [patient])
    first = Environment(*words).reset("p1")
    second = first.copy()
    assert (first.step("Answer: A"), second.task, second.step("Answer: B")) == (1, "dx", 0)
    assert "Clearance" in str(first.messages) and "Clearance" not in str(second.messages)
    third = copy.deepcopy(first)
    for rollout, letter in ((first, "A"), (second, "A"), (third, "C")):
        rollout.step(f"Answer: {letter}")
    assert [(r.strict, r.cost) for r in (first, second, third)] == [(1, 40), (0, 0), (0, 40)]

    looking = Environment(*words, "arms=[agent]").reset("p1")
    assert looking.step("[READ: 1]") == 0 and "Referral of p1" in str(looking.messages)
    assert looking.copy().step("Answer: B") == 0 and looking.step("Answer: A") == 1


@pytest.mark.parametrize("cohort", ["words", "pictured"])
def test_threads_and_running_event_loops(request, cohort):
    words = request.getfixturevalue(cohort)
    env = Environment(*words)
    names = env.episodes * 8
    expected = [played(env, name) for name in names]
    env = Environment(*words)
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(lambda name: played(env, name), names)) == expected

    async def in_a_notebook():
        env = Environment(*words)
        return [played(env, name) for name in names]

    assert asyncio.run(in_a_notebook()) == expected


def test_another_process_makes_its_own(words, monkeypatch):
    env = Environment(*words)
    expected = played(env, "p2")
    monkeypatch.setattr(os, "getpid", lambda: 0)
    with pytest.raises(InputError, match="before a fork"):
        env.reset("p1")
    assert played(pickle.loads(pickle.dumps(env)), "p2") == expected


def test_the_splits_part_the_cohort(tmp_path):
    folder = write_cohort(tmp_path, [episode(f"s3-p{n:04}") for n in range(1, 31)])
    fresh = ["synth.seed=3", "synth.scans=false", "synth.patients=30"]
    dev, test = (Environment(*folder, f"cohort.split={s}").episodes for s in ("dev", "test"))
    assert 0 < len(dev) < len(test) and sorted(dev + test) == Environment(*folder).episodes
    assert Environment(*fresh, "cohort.split=dev").episodes == dev
    with pytest.raises(InputError, match="There is no episode"):
        Environment(*fresh, "cohort.split=dev").reset(test[0])


def test_synthetic_patients_never_end_and_follow_their_seed():
    one, same, other = (Environment(f"synth.seed={s}", "synth.scans=false") for s in (1, 1, 2))
    assert list(islice(one.episodes, 20_000, 20_002)) == ["s1-p20001", "s1-p20002"]
    assert played(one, "s1-p20001") == played(same, "s1-p20001") != played(other, "s2-p20001")
    with pytest.raises(InputError, match="never end"):
        list(one.episodes)
    with pytest.raises(InputError, match="There is no episode 's2-p0001'"):
        one.reset("s2-p0001")


def test_synthetic_scans_last_as_long_as_they_are_held(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr("carepath.training.environment._KEPT_WITH_OWN_SCANS", 1)
    monkeypatch.setattr(synthetic, "_PATIENTS_IN_CACHE", 3)
    env = Environment(*SMALL_SCANS)
    held = env.reset("s0-p0002")
    while "image" not in str(held.messages):
        held.step("")
    before = held.messages
    env.reset("s0-p0003")
    gc.collect()
    assert len(list(tmp_path.glob("*/scans/s0-p000[23]"))) == 2
    assert not list(tmp_path.glob("*/pictures/*")) and held.messages == before
    del held
    gc.collect()
    assert not list(tmp_path.glob("*/scans/s0-p0002"))
    del env
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_no_model_or_store_is_made(words, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path / "text")
    env = Environment(*words, "model=transformers", "model.name=/no/such/model", "out=run")
    assert played(env, "p1")[-1] is True
    assert os.listdir() == ["episodes.jsonl"]  # noqa: PTH208
    assert "no use for model, model.name, out" in caplog.text


def test_misuse_of_a_rollout(words):
    env = Environment(*words)
    rollout = env.reset("p1")
    for reply in (None, b"A", ["Answer: A"], carepath.Reply("Answer: A")):
        with pytest.raises(InputError, match="A reply is the model's text"):
            rollout.step(reply)
    with pytest.raises(InputError, match="has tasks left"):
        _ = rollout.strict
    assert [rollout.step("Answer: A") for _ in range(2)] == [1, 1]
    for late in (lambda: rollout.step("Answer: A"), lambda: rollout.messages):
        with pytest.raises(InputError, match="p1 is done"):
            late()
    with pytest.raises(InputError, match=r"no episode 'P1'\. Did you mean p1"):
        env.reset("P1")
    with pytest.raises(InputError, match="takes an id"):
        env.reset(0)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        (["arms=[full,no_history]"], "plays one arm"),
        (["arms=[ful]"], "Did you mean full"),
        (["vote=3"], "rollout.copy"),
        (["arms=[v]", "arm.v.like=full", "arm.v.vote=3"], "rollout.copy"),
        (["aux.eyes=random"], "aux models"),
        (["matching=judge"], "needs a judge"),
        (["send_as=video"], "send_as=pictures"),
        ([["arms=[full]"]], "one by one"),
        (["synth.seed=1"], "Remove cohort, cohort.path"),
    ],
)
def test_what_it_cannot_serve(words, keys, said):
    with pytest.raises(InputError, match=said):
        Environment(*words, *keys)


@pytest.mark.parametrize(
    ("key", "said"),
    [
        ("synth.rubrics=true", "Only a judge"),
        ("synth.seeed=1", "Did you mean synth.seed"),
        ("prompt.examples=1", "whole cohort"),
        ("arms=[constant_diagnosis]", "whole cohort"),
    ],
)
def test_what_synthetic_patients_cannot_serve(key, said):
    with pytest.raises(InputError, match=said):
        Environment("synth.scans=false", key)


def test_patients_whom_the_arm_leaves_out(tmp_path):
    write_picture(tmp_path / "a.png")
    words = write_cohort(tmp_path, [episode("plain"), episode("scanned", picture="a.png")])
    env = Environment(*words, "arms=[blank_images]")
    assert env.episodes == ["scanned"]
    with pytest.raises(InputError, match="does not apply to plain"):
        env.reset("plain")


def test_the_manual(capsys):
    exec("".join(doc_blocks("docs/environment.md", "python")[:2]), {})
    lines = capsys.readouterr().out.splitlines()
    assert [line[:9] for line in lines[::3]] == ["s10-p0001", "s1-p0001 "] and len(lines) == 6
