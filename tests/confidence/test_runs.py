"""`confidence=` and `risk=` as they are typed, against a loopback server."""

import itertools
import json
import math
import os
from pathlib import Path

import pytest

import carepath
from carepath.confidence.stated import INSTRUCTION, asking
from carepath.request import Message, Reply, Usage
from carepath.serving.counts import Conversations
from carepath.store.records import Call
from tests.confidence.scripted import (
    assert_scores_are_sklearns,
    cohort,
    half_sure,
    patient_of,
    with_tokens,
)
from tests.helpers import (
    Response,
    Server,
    answers,
    cli,
    completion,
    doc_blocks,
    doc_commands,
    episode,
    spawn,
    summary,
    task,
    write_cohort,
)
from tests.models import services

JUDGED = json.dumps({"verdict": "met", "quote": "Operate.", "reason": "It says so."})


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(server, patients, *words, out="run", code=0):
    outcome = cli("run", *cohort(Path("cohort"), patients), *server.words, *words, f"out={out}")
    assert outcome.code == code, outcome.err
    return outcome


def test_the_guide():
    page = "docs/confidence.md"
    playing, scoring, gating = doc_commands(page)[:3]
    Path("keep.yaml").write_text(doc_blocks(page, "yaml")[0], encoding="utf-8")
    with Server(half_sure) as server:
        assert cli(*playing, *cohort(Path("cohort"), 400), *server.words).code == 0
    assert len(server.received) == 800
    assert_scores_are_sklearns("runs/sure")
    assert "may flatter. This is a benchmark result" in " ".join(cli(*scoring).out.split())
    rule = summary("runs/sure")["arms"]["full"]["escalation"]
    kept = {r["episode"]: r for r in answers("runs/sure") if r["confidence"] >= rule["threshold"]}
    assert rule["kept"]["k"] == len(kept) >= 200
    assert rule["wrong"]["k"] == sum(not row["correct"] for row in kept.values())
    assert carepath.open_run("runs/sure").summary["arms"]["full"]["escalation"] == rule
    assert cli(*gating).code == 0
    for rule in ("{risk: 10%, kept_at_least: 80%}", "{risk: 1%}"):
        Path("keep.yaml").write_text(f"unit: patient\nescalation: {rule}", encoding="utf-8")
        assert "NOT MET" in (outcome := cli(*gating)).out and outcome.code == 1


def test_one_unsure_answer_escalates_a_patient_and_few_patients_say_how_many():
    def respond(received):
        unsure = patient_of(received) == 0 and "Question rx" in str(received.json)
        return with_tokens("A", 0.2 if unsure else 0.9)

    with Server(respond) as server:
        outcome = run(server, 10, "confidence=logprobs", "risk=10%", "trials=3")
    arm = summary("run")["arms"]["full"]
    assert [x["kept"]["k"] for x in arm["confidence"]["coverage"]] == [27, 30]
    assert (arm["escalation"]["threshold"], arm["escalation"]["patients_needed"]) == (None, 29)
    assert "it would take about 29 patients" in " ".join(outcome.out.split())


def test_no_answer_and_no_confidence_are_counted_and_flatter_no_score():
    replies = ["Answer: A\nConfidence: 90%", "Answer: B\nConfidence: 95", "Answer: A"]
    replies += ["Hmm.\nConfidence: 99%", "I cannot help with that.", "I cannot determine this."]
    with Server(lambda received: replies[patient_of(received)]) as server:
        run(server, 6, "confidence=stated")
    rows = [row for row in answers("run") if row["task"] == "dx"]
    assert [row["confidence"] for row in rows] == [0.9, 0.95, None, None, None, None]
    assert [row["response"] for row in rows] == replies
    found = summary("run")["arms"]["full"]["confidence"]
    assert (found["n"], found["unanswered"], found["unrated"]) == (4, 6, 2)
    assert found["auroc"]["value"] == 0
    assert "confidence_missing" in [each["code"] for each in summary("run")["warnings"]]
    assert_scores_are_sklearns("run")
    assert carepath.open_run("run").answers.confidence.max() == 0.95
    replay = ["model=replay", "model.path=run/answers.jsonl", "confidence=stated", "out=again"]
    assert cli("run", *cohort(Path("cohort"), 6), *replay).code == 0
    assert summary("again")["arms"]["full"]["confidence"] == found


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        ("Answer: B\nConfidence: 90%", "since even the surest patients fail too often"),
        ("Answer: A", "since no patient has a confidence for every answer"),
    ],
)
def test_a_narrow_terminal_says_why_nobody_is_kept(reply, why, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    with Server(lambda _: reply) as server:
        said = " ".join(run(server, 3, "confidence=stated", "risk=0.1").out.split())
    assert why in said and "29, if none failed" in said and "brier" not in said


def test_the_gold_does_not_decide_whether_unknown_is_kept():
    asked = [[task("q", "diagnosis", 2, gold, options={})] for gold in ("unknown", "3 cm")]
    words = write_cohort(Path("cohort"), [episode(f"p{n}", tasks=x) for n, x in enumerate(asked)])
    with Server(lambda _: "Answer: unknown\nConfidence: 99%") as server:
        assert cli("run", *words, *server.words, "confidence=stated", "out=run").code == 0
    assert [(x["correct"], x["confidence"]) for x in answers("run")] == [
        (True, None),
        (False, None),
    ]


def test_the_guarantee_names_its_clusters_and_open_answers():
    """Of 5 patients in 4 clusters, one has a plan that is cut off. 0.4 ** 4 is below 5%."""

    def respond(received):
        if "Plan?" not in str(received.json):
            return "Answer: A\nConfidence: 90%"
        return completion("Operate.", "length" if patient_of(received) == 0 else "stop")

    rubric = [{"id": "c", "dimension": "decision_quality", "text": "Operates."}]
    plan = {"id": "plan", "phase": "treatment", "cutoff": 9, "question": "Plan?", "rubric": rubric}
    tasks = [task("dx", "diagnosis", 2), plan]
    patients = [episode(f"p{n}", tasks=tasks, cluster=f"c{max(n, 1)}") for n in range(5)]
    with Server(respond) as server, Server(lambda _: JUDGED) as judge:
        words = [*server.words, *(word.replace("model", "judge") for word in judge.words)]
        words += ["confidence=stated", "risk=0.6", "out=run"]
        outcome = cli("run", *write_cohort(Path("cohort"), patients), *words)
    assert outcome.code == 0, outcome.err
    rule, said = summary("run")["arms"]["full"]["escalation"], " ".join(outcome.out.split())
    assert (rule["kept"]["k"], rule["wrong"]["k"], rule["open_tasks"]) == (4, 0, 5)
    assert "each cluster weighs the same" in said and "hold no patient back" in said


def test_the_stated_line_changes_neither_an_answer_nor_the_history():
    def respond(received):
        return "Answer: 3 cm" + "\nConfidence: 70%" * ("Confidence" in str(received.json))

    tasks = [task(name, "diagnosis", 2, "3 cm", options={}) for name in ("one", "two")]
    words = write_cohort(Path("cohort"), [episode(tasks=tasks)])
    with Server(respond) as server:
        for more in (["out=plain"], ["out=run", "confidence=stated"]):
            assert cli("run", *words, *server.words, *more).code == 0
    _, plain, _, stated = (each.json["messages"] for each in server.received)
    assert stated[:-1] == plain[:-1]
    assert stated[-1]["content"] == f"{plain[-1]['content']}\n{INSTRUCTION}"
    assert [(row["correct"], row["confidence"]) for row in answers("run")] == [(True, 0.7)] * 2


def test_votes_count_the_samples_that_give_no_answer():
    replies = itertools.cycle(["Answer: A", "Answer: B", "Answer: A", "Hmm", "Answer: A"])
    with Server(lambda _: next(replies)) as server:
        run(server, 1, "confidence=votes", "vote=5", "concurrency=1")
    assert [row["confidence"] for row in answers("run")] == [0.6, 0.6]


def test_the_golds_probability_moves_where_the_answer_does_not():
    def respond(received):
        return with_tokens("B", 0.5, 0.1 if "Be brief" in str(received.json) else 0.4)

    arms = ["arms=[full,brief]", "arm.brief.like=full", "arm.brief.prompt.suffix=Be brief."]
    with Server(respond) as server:
        run(server, 30, "confidence=logprobs", *arms)
    [found] = summary("run")["gold_contrasts"]
    assert found["delta"] == pytest.approx(-0.3, abs=1e-5)
    assert (found["verdict"], found["n"], found["left_out"]) == ("lower", 60, 0)
    assert {each["delta"] for each in summary("run")["contrasts"]} == {0}
    assert cli("report", "run", "--no-cases", "--out", "shared.html").code == 0
    assert "Risk against coverage" in Path("shared.html").read_text(encoding="utf-8")


def test_golds_too_unlikely_to_be_known_cannot_reverse_the_verdict():
    """The arm gains 0.1 on 30 patients. On 30 more it falls from 0.9 to between 0 and 0.2."""

    def respond(received):
        brief = "Be brief" in str(received.json)
        if patient_of(received) < 30:
            return with_tokens("A", 0.6 if brief else 0.5)
        body = with_tokens("B", 0.8) if brief else with_tokens("A", 0.9)
        body["choices"][0]["logprobs"]["content"][-1]["top_logprobs"] = []
        return body

    arms = ["arms=[full,brief]", "arm.brief.like=full", "arm.brief.prompt.suffix=Be brief."]
    with Server(respond) as server:
        run(server, 60, "confidence=logprobs", *arms)
    [found] = summary("run")["gold_contrasts"]
    assert [found["delta"], found["low"]] == pytest.approx([0.1, -0.4], abs=1e-5)
    assert (found["verdict"], found["p"], found["left_out"]) == ("inconclusive", None, 60)


def test_rotated_options_keep_their_probabilities():
    """There the gold A is offered as B."""
    with Server(lambda _: with_tokens("B", 0.6)) as server:
        run(server, 2, "confidence=logprobs", "arms=[full,rotated_options]")
    [found] = summary("run")["gold_contrasts"]
    assert [found["reference"], found["value"]] == pytest.approx([0.4, 0.6], abs=1e-5)
    assert [row["confidence"] for row in answers("run")] == pytest.approx([0.6] * 8, abs=1e-5)


def test_a_cut_prompt_shows_though_the_request_for_the_line_is_not_repeated():
    asked, patient = Message("user", ("A long record. " * 20,)), Conversations()
    for messages in (asked,), (asked, Message("assistant", ("A",)), asked):
        for message in (sent := asking(messages)):
            patient.learn(message.digest, message.data)
        place = "p", "key", "model", "q", "full", 0, "answer"
        reply = Reply("A", usage=Usage(100))
        count = patient.add(Call(*place, [x.digest for x in sent], {}, reply, 0, 0))
    assert count.stalled


def test_an_answer_line_that_is_always_sure_is_pointed_out():
    with Server(lambda _: with_tokens("B", 0.9999)) as server:
        run(server, 5, "confidence=logprobs")
    assert "confidence_saturated" in [each["code"] for each in summary("run")["warnings"]]


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        ("model=oracle confidence=logprobs", "confidence=stated, or confidence=votes"),
        ("model=anthropic model.name=x confidence=logprobs", "confidence=stated, or confidence=v"),
        ("model=openai model.name=o3 confidence=logprobs", "while it reasons"),
        ("model=vllm model.constrain=true confidence=logprobs", "model.constrain"),
        ("model.score_choices=true confidence=stated", "model.score_choices"),
        ("model=oracle confidence=votes", "vote=5"),
        ("model=oracle risk=0.1", "confidence=logprobs, stated or votes"),
        ("model=oracle confidence=stated risk=10", "Write it like 50% or 0.5"),
        ("model=oracle confidence=stated risk=100%", "less than 1"),
    ],
)
def test_what_cannot_work_is_refused_before_any_call(words, hint):
    outcome = cli("run", *cohort(Path("cohort"), 1), *words.split(), "out=run")
    assert outcome.code == 2 and hint in outcome.err and not Path("run").exists()


@pytest.mark.parametrize(
    "reply", ["Answer: A", Response(400, {"error": {"message": "Logprobs is not enabled"}})]
)
def test_a_server_without_them_stops_the_run_at_once(reply):
    with Server(lambda _: reply) as server:
        outcome = run(server, 20, "confidence=logprobs", "concurrency=1", code=2)
        assert len(server.received) == 1 and "confidence=stated" in outcome.err
        server.respond = half_sure
        run(server, 20, "confidence=logprobs")
    assert all(row["confidence"] for row in answers("run"))


def test_a_reply_without_them_is_not_reused_but_one_with_them_is():
    with Server(half_sure, weights="w1") as server:
        run(server, 2, out="plain")
        assert "risk= needs" in cli("score", "plain", "risk=0.1").err
        assert "different run" in run(server, 2, "confidence=logprobs", out="plain", code=2).err
        run(server, 2, "confidence=logprobs", "reuse=[plain]")
        assert len(server.received) == 8
        run(server, 2, "reuse=[run]", out="plain-again")
        run(server, 2, "confidence=logprobs", "reuse=[run]", out="again")
    assert len(server.received) == 8
    assert answers("again") == answers("run") and all(r["confidence"] for r in answers("run"))


def test_a_stream_gives_them_too():
    tokens = with_tokens("B", 0.7)["choices"][0]["logprobs"]["content"]
    choices = [{"delta": {"content": x["token"]}, "logprobs": {"content": [x]}} for x in tokens]
    events = [f"data: {json.dumps({'choices': [each]})}\n\n" for each in choices]
    with services.Host() as server:
        server.spoil = lambda own: [*events, *own[-3:]]
        run(server, 1, "confidence=logprobs", "model.stream=true")
    assert [row["confidence"] for row in answers("run")] == pytest.approx([0.7, 0.7])


@pytest.mark.extra
def test_gemini_is_asked_without_a_stream():
    pytest.importorskip("google.genai")
    body = services.gemini_response([{"text": "Answer: B"}])
    chosen = [{"token": "Answer:"}, {"token": " B", "logProbability": math.log(0.7)}]
    body["candidates"][0]["logprobsResult"] = {"chosenCandidates": chosen}
    with services.Host(lambda _: body) as server:
        server.words = ["model=gemini", "model.name=mock", f"model.base_url={server.root}"]
        run(server, 1, "confidence=logprobs", "model.timeout=60")
    assert server.received[0].json["generationConfig"]["responseLogprobs"] is True
    assert [row["confidence"] for row in answers("run")] == pytest.approx([0.7, 0.7])


def test_a_terminal_that_lacks_a_dash_still_gets_the_verdict():
    with Server(half_sure) as server:
        run(server, 2, "confidence=logprobs")
    Path("keep.yaml").write_text("unit: patient\nescalation: {risk: 10%}", encoding="utf-8")
    words = "gate", Path("run").resolve(), Path("keep.yaml").resolve()
    process = spawn(*words, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert "Not accepted" in process.communicate()[0] and process.returncode == 1
