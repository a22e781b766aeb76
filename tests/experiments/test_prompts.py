"""`prompt.*` and `vote`, by what a server receives."""

import re
from collections import Counter

import pytest

from carepath._util.resources import CONF
from carepath.store.store import Store
from tests.experiments.served import all_text, patients, pictures_in, run, text_of, words_for
from tests.helpers import Response, Server, answers, cli, episode, task, write_cohort


def test_the_system_message_comes_first_and_the_suffix_after_every_question(tmp_path):
    # Each is also the text of a later entry, which is no hindsight.
    keys = ["prompt.system=Clearance 90.", "prompt.suffix=Clearance 90."]
    with Server() as server:
        run(tmp_path / "run", *write_cohort(tmp_path, [episode()]), *server.words, *keys)
    first, second = (received.json["messages"] for received in server.received)
    assert [m["role"] for m in second] == ["system", "user", "assistant", "user"]
    assert second[:2] == first and text_of(first[0]) == "Clearance 90."
    assert all(text_of(second[i]).endswith("option.\n\nClearance 90.") for i in (1, 3))


def test_a_run_is_known_by_the_text_of_a_file_and_not_its_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.txt").write_text("Be brief.\nBe right.\n")
    (tmp_path / "b.txt").write_bytes("Be brief. \r\nBe right.\r\n".encode("utf-8-sig"))
    (tmp_path / "c.txt").write_text("Be slow.")
    with Server() as server:
        words = [*write_cohort(tmp_path / "c", [episode()]), *server.words]
        words += ["arms=[full,own]", "arm.own.like=full"]
        for name in "ab":
            keys = [f"prompt.system_file={name}.txt", f"arm.own.prompt.suffix_file={name}.txt"]
            assert cli("run", *words, *keys).code == 0
        assert len(server.received) == 4
        [folder] = (tmp_path / "runs").iterdir()
        refused = cli("run", *words, keys[0], "arm.own.prompt.suffix_file=c.txt", f"out={folder}")
    assert refused.code == 2 and "arm.own.prompt.suffix was Be brief." in refused.err


def test_examples_are_dev_patients_who_are_scored_in_no_arm(tmp_path):
    cohort, dev, test = patients(tmp_path, dev=3)
    arms = ["arms=[full,shots,shots+no_images]", "arm.shots.like=full"]
    with Server() as server:
        run(tmp_path / "run", *cohort, *server.words, *arms, "arm.shots.prompt.examples=2")
    assert {row["episode"] for row in answers(tmp_path / "run")} == set(test)
    shots = [each for each in server.received if "Example 1" in all_text(each)]
    assert Counter(map(pictures_in, shots)) == {3: 4, 0: 4}
    shown = set()
    for received in shots:
        texts = list(map(text_of, received.json["messages"]))
        names = re.findall(r"(p\d\d) has pain", "\n".join(texts))
        shown.add(tuple(names[:2]))
        assert names[2] in test and texts[4].startswith("The examples end here.")
        for name, asked, answer in zip(names[:2], texts[0:4:2], texts[1:4:2], strict=True):
            side = "left" if int(name[1:]) % 2 else "right"
            assert f"\n{answer.removeprefix('Answer: ')}. {side}\n" in asked
            # Each is this very task, with no more than was known at its own cutoff.
            assert ("Question rx" in asked) == ("Clearance" in asked) == (len(texts) == 7)
    [(first, second)] = shown
    assert first != second and {first, second} < set(dev)


def test_an_example_offers_and_answers_its_options_as_the_arm_does(tmp_path):
    cohort, [dev], _ = patients(tmp_path, dev=1, test=1)
    side = "left" if int(dev[1:]) % 2 else "right"
    keys = ["arms=[option_free,rotated_options]", "prompt.examples=1"]
    with Server() as server:
        run(tmp_path / "run", *cohort, *server.words, *keys)
    examples = [list(map(text_of, each.json["messages"][:2])) for each in server.received]
    assert ["neither" in asked for asked, _ in examples].count(False) == 2
    for asked, answer in examples:
        said = answer.removeprefix("Answer: ")
        assert f"\n{said}. {side}\n" in asked if "neither" in asked else said == side


def test_examples_ignore_limit_and_keep_within_max_pictures(tmp_path):
    cohort, _, test = patients(tmp_path, dev=2)
    keys = ["arms=[full]", "prompt.examples=2", "limit=1", "max_pictures=2"]
    with Server() as server:
        run(tmp_path / "run", *cohort, *server.words, *keys)
    assert {row["episode"] for row in answers(tmp_path / "run")} == {test[0]}
    assert [(pictures_in(r), "Example 2" in all_text(r)) for r in server.received] == [
        (1, True)
    ] * 2


def test_a_changed_example_is_another_run(tmp_path):
    cohort, [dev], _ = patients(tmp_path, dev=1)
    words = [*cohort, "model=random", "prompt.examples=1"]
    run(tmp_path / "run", *words)
    file = tmp_path / "episodes.jsonl"
    file.write_text(file.read_text().replace(f"{dev} has pain", f"{dev} has no pain"))
    assert "example_patients was" in cli("run", *words, f"out={tmp_path / 'run'}").err


@pytest.mark.parametrize(
    ("dev", "keys", "said"),
    [
        (1, ["prompt.examples=2"], "this cohort has 1"),
        (0, ["prompt.examples=1"], "patients in both splits"),
        (1, ["prompt.examples=1", "cohort.split=dev"], "Remove cohort.split=dev"),
        (0, ["prompt.sytem=x"], "Did you mean prompt.system?"),
        (0, ["prompt.system=x", "prompt.system_file=x"], "both set"),
        (0, ["prompt.suffix_file=nowhere.txt"], "nowhere.txt"),
        (0, ["vote=0"], "vote=0"),
    ],
)
def test_refusals(tmp_path, dev, keys, said):
    outcome = cli("check", *patients(tmp_path, dev=dev, test=1)[0], *keys)
    assert outcome.code == 2 and said in outcome.err


def in_turn(*texts):
    """Replies by the order in which a task's seeds first arrive, so a repeat gets the same."""
    seeds = {}

    def respond(received):
        seen = seeds.setdefault(all_text(received), {})
        return texts[seen.setdefault(received.json["seed"], len(seen))]

    return respond


def test_the_commonest_answer_counts_and_enters_history(tmp_path):
    said = "Answer: A", "Hmm.", "So.\nAnswer: B", "Hmm.", "So.\nAnswer: B"
    words = [*write_cohort(tmp_path, [episode()]), "vote=5", "model.temperature=1", "concurrency=1"]
    with Server(in_turn(*said)) as server:
        scored, outcome = run(tmp_path / "run", *words, *server.words, "-v")
    assert [row["answer"] for row in answers(tmp_path / "run")] == ["B", "B"]
    assert [text_of(r.json["messages"][1]) for r in server.received[5:]] == [said[2]] * 5
    votes = scored["arms"]["full"]["votes"]
    assert (votes["agreement"]["k"], votes["agreement"]["n"]) == (4, 10)
    assert (votes["samples"], votes["unread"], votes["ties"]) == (5, 4, 0)
    assert (votes["right_if_split"]["k"], votes["right_if_split"]["n"]) == (0, 2)
    assert scored["usage"]["model"]["calls"] == 10 and not scored["warnings"]
    assert "agreement" in outcome.out.lower() and "cannot help" not in outcome.err


def test_a_tie_goes_by_the_seed_whatever_the_gold(tmp_path):
    picks = []
    for gold in "AB":
        episodes = [episode(f"p{n}", tasks=[task("dx", "diagnosis", 2, gold)]) for n in range(12)]
        words = [*write_cohort(tmp_path / gold, episodes), "vote=2", "model.temperature=1"]
        with Server(in_turn("Answer: A", "Answer: B")) as server:
            scored, _ = run(tmp_path / gold / "run", *words, *server.words, "concurrency=1")
        picks.append([row["answer"] for row in answers(tmp_path / gold / "run")])
        assert scored["arms"]["full"]["votes"]["ties"] == 12
    assert picks[0] == picks[1] and set(picks[0]) == {"A", "B"}


def test_only_the_vote_that_failed_is_asked_again(tmp_path):
    words = [*write_cohort(tmp_path, [episode()]), "vote=3", "model.temperature=1", "concurrency=1"]
    with Server() as server:
        server.respond = lambda _: Response(400, "no") if len(server.received) == 2 else "Answer: A"
        assert cli("run", *words, *server.words, f"out={tmp_path / 'run'}").code == 3
        assert len(server.received) == 3
        run(tmp_path / "run", *words, *server.words)
    assert len(server.received) == 7
    assert server.received[3].json == server.received[1].json


def test_votes_are_sampled_at_0_7_and_refused_at_a_typed_0(tmp_path):
    words = [
        *write_cohort(tmp_path, [episode()]),
        "arms=[full,v]",
        "arm.v.like=full",
        "arm.v.vote=2",
    ]
    with Server() as server:
        for key in ("model.temperature=0", "arm.v.model.temperature=0"):
            refused = cli("run", *words, *server.words, key, f"out={tmp_path / 'run'}")
            assert (refused.code, f"at {key} its" in refused.err, server.received) == (2, True, [])
        scored, _ = run(tmp_path / "run", *words, *server.words)
    assert sorted(got.json["temperature"] for got in server.received) == [0] * 2 + [0.7] * 4
    assert "votes_identical" in [warning["code"] for warning in scored["warnings"]]


def test_all_of_them_together_in_every_built_in_arm(tmp_path):
    # The first three load an embedder, and the others need open questions.
    left_out = {"dense", "hybrid", "timeline_rag", "open_prompt", "checklist_prompt"}
    arms = {file.stem for file in CONF.glob("arm/*.yaml")} - left_out
    arms |= {"agent+gold_history", "described+bm25", "blank_images+summary"}
    keys = ["prompt.system=Be exact.", "prompt.suffix=Think.", "prompt.examples=1", "vote=2"]
    cohort, [dev], _ = patients(tmp_path, dev=1, test=3)
    with Server() as server, Server() as aux:
        models = [*server.words, "model.temperature=1", *words_for(aux, "aux.eyes")]
        scored, _ = run(tmp_path / "run", *cohort, *models, *keys, f"arms=[{','.join(arms)}]")
    asked = [
        r
        for r in server.received
        if not re.search("running summary of|new search query", all_text(r))
    ]
    for received in asked:
        system, example, *_, last = map(text_of, received.json["messages"])
        assert system == "Be exact." and dev in example and last.endswith("Think.")
    assert not any(re.search("Be exact|Think|Example", all_text(r)) for r in aux.received)
    played = {arm for arm, of in scored["arms"].items() if not of["not_applicable"]}
    assert arms - played <= {"stale_images", "shuffled_slices", "lesion_slices"}
    assert all(scored["arms"][arm]["votes"]["samples"] == 2 for arm in played)
    with Store(tmp_path / "run") as store:
        assert {"answer#2", "agent-1#2"} < {call.step for call in store.all_calls()}
