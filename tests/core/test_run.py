import asyncio
import json
import stat
import threading
import time
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pytest

import carepath
from carepath._util.hosts import check_hosts
from carepath.config.compose import compose
from carepath.engine.plan import prepare
from carepath.engine.preview import preview
from carepath.engine.throttle import Throttle
from carepath.errors import ContextOverflow
from tests.helpers import (
    Response,
    Server,
    answers,
    cli,
    completion,
    episode,
    summary,
    task,
    write_cohort,
    write_picture,
)


@pytest.fixture
def server():
    with Server() as server:
        yield server


@pytest.fixture
def command(tmp_path, server):
    write_picture(tmp_path / "cohort" / "a.png")
    cohort = write_cohort(tmp_path / "cohort", [episode("p1", picture="a.png"), episode("p2")])
    return ["run", *cohort, *server.words, f"out={tmp_path / 'run'}"]


def replayed(tmp_path, patients, rows, *words):
    (tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    model = ["model=replay", f"model.path={tmp_path / 'rows.jsonl'}"]
    cohort = write_cohort(tmp_path / "cohort", patients)
    return carepath.run(*cohort, *model, f"out={tmp_path / 'run'}", *words).summary


def test_23_of_100_gives_the_published_interval(tmp_path):
    # Diagnosis is right for patients 0-39 and treatment for 17-99, so both are for 23.
    rows = [
        {"episode": f"p{n}", "task": name, "response": "A" if right else "B"}
        for n in range(100)
        for name, right in (("dx", n < 40), ("rx", n >= 17))
    ]
    metrics = replayed(tmp_path, [episode(f"p{n}") for n in range(100)], rows)["arms"]["full"][
        "metrics"
    ]
    strict = metrics["strict"]
    assert (round(100 * strict["low"], 1), round(100 * strict["high"], 1)) == (15.2, 32.5)
    assert {name: (metric["k"], metric["n"]) for name, metric in metrics.items()} == {
        "strict": (23, 100),
        "all_diagnosis": (40, 100),
        "all_treatment": (83, 100),
        "task_accuracy": (123, 200),
        "diagnosis_accuracy": (40, 100),
        "treatment_accuracy": (83, 100),
    }


def test_the_contrast_is_exact_mcnemar(tmp_path):
    rows = [
        {"episode": f"p{n}", "task": name, "arm": arm, "response": "A" if right else "B"}
        for n in range(10)
        for name in ("dx", "rx")
        for arm, right in (("full", n != 9), ("no_images", n >= 6))
    ]
    found = replayed(tmp_path, [episode(f"p{n}") for n in range(10)], rows, "arms=[full,no_images]")
    [strict] = [c for c in found["contrasts"] if c["metric"] == "strict"]
    # Six patients lost and one gained: twice P(at most 1 of 7 fair coins).
    assert (strict["delta"], strict["p"]) == pytest.approx((-0.5, 2 * 8 / 128))


def test_the_constant_baseline_is_the_better_of_a_text_and_a_letter(tmp_path):
    layouts = [
        ({"A": "T3", "B": "T1"}, "A"),
        ({"A": "T1", "B": "T3"}, "B"),
        ({"A": "T2", "B": "T1"}, "B"),
        ({"A": "T4", "B": "T3"}, "B"),
    ]
    patients = [
        episode(f"p{n}", tasks=[task("t", "staging", 1, gold, options=options)])
        for n, (options, gold) in enumerate(layouts)
    ] + [episode("p9", tasks=[task("t", "staging", 1, "B", options={"A": "T3", "B": "T2"})])]
    cohort = write_cohort(tmp_path / "cohort", patients)
    found = carepath.run(*cohort, "model=majority", f"out={tmp_path / 'run'}").summary
    metrics = found["arms"]["full"]["metrics"]
    # T3 is right three times, and B four times.
    assert (metrics["task_accuracy"]["value"], metrics["task_accuracy"]["baseline"]) == (0.8, 0.8)
    assert (metrics["strict"]["value"], found["run"]["patients_without_strict"]) == (None, 5)


def test_every_kind_of_answer(tmp_path):
    stage = {"options": {"A": "T1", "B": "T2"}, "answer": "B"}
    fields = {"T": stage, "side": {"answer": "left", "decides": False}}
    tasks = [
        task("accepted", "treatment", 1, "A", accept=["C"]),
        task("set", "workup", 1, ["A", "C"]),
        task("subset", "workup", 1, ["A", "C"]),
        task("text", "other", 1, "Stage III", options=None, accept=["III"]),
        task("fields", "staging", 1, None, options=None, fields=fields),
    ]
    said = ["Answer: C", "Answer: C, A", "Answer: A", "Answer: iii.", "T: B\nside: right"]
    rows = [
        {"episode": "p1", "task": t["id"], "response": r} for t, r in zip(tasks, said, strict=True)
    ]
    replayed(tmp_path, [episode(tasks=tasks)], rows)
    assert [row["correct"] for row in answers(tmp_path / "run")] == [True, True, False, True, True]


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (completion("Several options fit."), "unparsed"),
        (completion("It is hard to say."), "abstained"),
        (completion("I cannot provide medical advice."), "refused"),
        (completion("Answer: A", "content_filter"), "refused"),
        (completion("<think>Answer: A"), "truncated"),
        (completion("Answer: A, although on second", "length"), "truncated"),
        (completion("half a pair \ud83d"), "unparsed"),
    ],
)
def test_denominators_never_shrink(command, server, tmp_path, reply, status):
    server.respond = lambda received: reply
    assert cli(*command).code == 0
    assert {(row["status"], row["correct"]) for row in answers(tmp_path / "run")} == {
        (status, False)
    }
    assert summary(tmp_path / "run")["arms"]["full"]["metrics"]["task_accuracy"]["n"] == 4


def test_a_failed_call_is_resumed_and_no_finished_call_is_repeated(command, server, tmp_path):
    server.respond = lambda r: Response(500) if "Question rx" in str(r.json) else "Answer: A"
    outcome = cli(*command, "model.retries=0")
    assert (outcome.code, summary(tmp_path / "run")["complete"]) == (3, False)
    assert "p1/rx, p2/rx: HTTP 500" in outcome.out
    server.respond, server.received = lambda received: "Answer: A", []
    assert cli(*command, "concurrency=1").code == 0
    # p1 asks once per arm; p2 has no picture, so its two arms share one call.
    assert len(server.received) == 3
    assert cli(*command).code == 0
    assert len(server.received) == 3


def test_arms_and_trials_may_be_added_and_the_address_may_move(command, server, tmp_path):
    assert cli(*command, "arms=[no_images]").code == 0
    with Server() as moved:
        assert cli(*command, *moved.words, "arms=[full]").code == 0
        assert (len(server.received), len(moved.received)) == (4, 2)
        assert list(summary(tmp_path / "run")["arms"]) == ["full", "no_images"]
        assert cli(*command, *moved.words, "trials=2").code == 0
        assert len(moved.received) == 2 + 6


@pytest.mark.parametrize(
    ("word", "named"),
    [
        ("model.name=other", "model.name was mock and is now other"),
        ("model.temperature=0.5", "model.temperature was 0.0 and is now 0.5"),
        ("slices=3", "slices was 8 and is now 3"),
        ("seed=1", "seed was 0 and is now 1"),
        ("limit=1", "cohort: episodes removed: p2"),
    ],
)
def test_a_changed_setting_is_refused_by_name(command, tmp_path, word, named):
    assert cli(*command).code == 0
    before = summary(tmp_path / "run")
    outcome = cli(*command, word)
    assert (outcome.code, summary(tmp_path / "run")) == (2, before)
    assert named in outcome.err


def test_a_changed_picture_is_a_changed_cohort_but_a_moved_cohort_is_not(command, server, tmp_path):
    assert cli(*command).code == 0
    moved = (tmp_path / "cohort").rename(tmp_path / "鼻咽癌 scans (1)")
    assert cli(*command, f"cohort.path={moved}").code == 0
    write_picture(moved / "a.png", (1, 2, 3))
    assert "episodes changed: p1" in cli(*command, f"cohort.path={moved}").err


def test_a_start_that_stored_no_reply_does_not_claim_the_folder(command, server):
    server.respond = lambda r: "Answer: A" if r.json["model"] == "right" else Response(404)
    assert cli(*command).code == 2
    assert cli(*command, "model.name=right").code == 0


def test_the_default_folder_is_found_again(command, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for extra in ([], ["concurrency=2"], ["slices=2"]):
        assert cli(*command[:-1], *extra).code == 0
    assert len(list((tmp_path / "runs").iterdir())) == 2


def test_a_budget_stops_the_run_resumably(command, server, tmp_path):
    # Each call costs 100 tokens at 10,000 a million, which is 1.
    priced = [*command, "model.prices.input=10000", "model.prices.output=0", "concurrency=1"]
    for budget, code, calls in ((2, 3, 2), (2, 3, 2), (3, 3, 3), (100, 0, 6)):
        assert (cli(*priced, f"budget={budget}").code, len(server.received)) == (code, calls)
    assert summary(tmp_path / "run")["usage"]["model"]["cost"] == pytest.approx(6)


def test_episodes_run_concurrently_up_to_the_limit(tmp_path, server):
    together = threading.Barrier(4, timeout=20)
    flying, most = [], []

    def respond(received):
        flying.append(received)
        most.append(len(flying))
        together.wait()
        flying.pop()
        return "Answer: A"

    server.respond = respond
    cohort = write_cohort(tmp_path / "cohort", [episode(f"p{n}") for n in range(8)])
    assert cli("run", *cohort, *server.words, "concurrency=4", f"out={tmp_path / 'run'}").code == 0
    assert max(most) == 4


def test_concurrency_backs_off_under_429(tmp_path, server):
    room = threading.Semaphore(2)

    def respond(received):
        if not room.acquire(blocking=False):
            return Response(429, {}, {"Retry-After": "0"})
        time.sleep(0.02)
        room.release()
        return "Answer: A"

    server.respond = respond
    cohort = write_cohort(tmp_path / "cohort", [episode(f"p{n}") for n in range(24)])
    words = ["concurrency=24", "model.retries=20", f"out={tmp_path / 'run'}"]
    assert cli("run", *cohort, *server.words, *words).code == 0
    assert len(server.received) < 3 * 48


def test_the_throttle_halves_once_a_round_and_recovers():
    throttle = Throttle(8)
    for ticket in (0, 0, 0, 1):
        throttle.overloaded(ticket)
    assert throttle.limit == 2
    for _ in range(40):
        throttle.succeeded()
    assert throttle.limit == 8


def test_run_works_inside_a_notebooks_event_loop(command, tmp_path):
    async def cell():
        return carepath.run(*command[1:])

    run = asyncio.run(cell())
    assert run.complete
    assert carepath.open_run(run.path).summary == run.summary == summary(tmp_path / "run")


def test_score_needs_neither_model_nor_cohort(command, server, tmp_path):
    assert cli(*command).code == 0
    before = summary(tmp_path / "run")
    for file in (tmp_path / "run" / "summary.json", *(tmp_path / "cohort").iterdir()):
        file.unlink()
    server.received.clear()
    assert cli("score", tmp_path / "run").code == 0
    assert (summary(tmp_path / "run"), server.received) == (before, [])


def test_show_prints_the_request_and_saves_its_pictures(command, server, tmp_path):
    outcome = cli("show", *command[1:3], "episode=p1", "task=dx", f"out={tmp_path / 'shown'}")
    assert "Referral of p1." in outcome.out
    assert "Clearance" not in outcome.out
    [saved] = (tmp_path / "shown").glob("[!.]*")
    assert saved.read_bytes() == (tmp_path / "cohort" / "a.png").read_bytes()


def test_a_clinical_episode_needs_its_host_allowed(tmp_path):
    # `check` makes no call, so the address is never contacted.
    cohort = write_cohort(tmp_path, [episode(), episode("p2", source="clinical")])
    words = [*cohort, "model=openai", "model.name=m", "model.base_url=https://llm.invalid/v1"]
    assert "may not be sent to llm.invalid" in cli("check", *words).err
    assert cli("check", *words, "allow_hosts=[LLM.invalid]").code == 0
    assert cli("check", *words, "cohort.ids=[p1]").code == 0


def test_only_real_loopback_addresses_count_as_loopback():
    check_hosts(["http://localhost:1", "http://127.0.0.2", "http://[::1]:80/v1"], [])
    for url in (
        "http://localhost.invalid",
        "http://127.0.0.1.invalid",
        "http://127.0.0.1@a.invalid",
    ):
        with pytest.raises(carepath.InputError):
            check_hosts([url], ["invalid"])


def test_clinical_runs_and_pictures_are_the_owners_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("CAREPATH_CACHE", str(tmp_path / "cache"))
    write_picture(tmp_path / "cohort" / "a.png")
    cohort = write_cohort(tmp_path / "cohort", [episode(source="clinical", picture="a.png")])
    assert cli("run", *cohort, "model=oracle", f"out={tmp_path / 'run'}").code == 0
    cached = list((tmp_path / "cache").rglob("*.png"))
    assert cached
    for path in (tmp_path / "run", *(tmp_path / "run").rglob("*"), *cached):
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077, path


@pytest.mark.parametrize("source", ["clinical", "synthetic"])
def test_a_run_touches_nothing_else_in_its_folder(tmp_path, source):
    folder = tmp_path / "work"
    write_picture(folder / "images" / "mine.png")
    for name in (".thesis.part", ".report.html.part", "notes.txt", "verdicts.jsonl"):
        (folder / name).write_text("mine")
    cohort = write_cohort(folder / "cohort", [episode(source=source, picture="a.png")])
    write_picture(folder / "cohort" / "a.png")

    def state(paths):
        return {p: (p.stat().st_mode, p.is_file() and p.read_bytes()) for p in paths}

    for path in (folder, *folder.rglob("*")):
        path.chmod(0o755)
    before = state([folder, *folder.rglob("*")])
    assert cli("run", *cohort, "model=oracle", f"out={folder}").code == 0
    (draft := folder / ".summary.json.0123abcd.part").touch()
    assert cli("score", folder).code == 0
    assert state(before) == before and not draft.exists()
    made = set(folder.rglob("*")) - set(before)
    assert folder / "run.sqlite" in made
    assert source != "clinical" or not any(path.stat().st_mode & 0o077 for path in made)


@pytest.mark.parametrize("name", ["summary.json", "verdicts.jsonl", ".lock"])
def test_a_run_overwrites_no_file_of_the_users(tmp_path, server, name):
    (tmp_path / name).write_text("mine")
    judge = [word.replace("model", "judge") for word in server.words]
    outcome = cli("run", "experiment=calibration", *judge, f"out={tmp_path}")
    assert outcome.code == 2 and name in outcome.err
    assert ((tmp_path / name).read_text(), server.received) == ("mine", [])


class Narrow(carepath.Model):
    """Its context is counted in characters."""

    asked: ClassVar[list] = []

    async def generate(self, request):
        if sum(len(message.text) for message in request.messages) > self.context_window:
            raise ContextOverflow("The request is too long.")
        self.asked.append((request.episode, request.task))
        return carepath.Reply("Answer: A")


def test_a_patient_too_long_for_the_context_can_be_counted_wrong_and_asked_later(tmp_path):
    long = episode("long")
    long["timeline"][0]["text"] *= 100
    long["tasks"].append(task("alone", "other", 9, standalone=True, shows=["renal"]))
    cohort, out = write_cohort(tmp_path / "cohort", [episode(), long]), tmp_path / "run"
    words = ["run", *cohort, f"model={__name__}.Narrow", f"out={out}"]

    def outcome(*more):
        Narrow.asked.clear()
        done = cli(*words, *more)
        rows = [(r["status"], r["correct"]) for r in answers(out) if r["episode"] == "long"]
        strict = summary(out)["arms"]["full"]["metrics"]["strict"]
        return done, rows, (strict["k"], strict["n"]), sorted(Narrow.asked)

    done, rows, *_ = outcome("model.context_window=1000")
    assert (done.code, rows) == (3, [("failed", None), ("failed", None), ("ok", True)])
    assert "on_overflow=wrong" in done.out
    done, rows, strict, asked = outcome("model.context_window=1000", "on_overflow=wrong")
    assert (done.code, strict, asked) == (0, (1, 2), [])
    assert rows == [("overflow", False), ("overflow", False), ("ok", True)]
    assert summary(out)["arms"]["full"]["statuses"]["overflow"] == 2
    assert "context_overflow" in [warning["code"] for warning in summary(out)["warnings"]]
    done, rows, strict, asked = outcome("model.context_window=9000", "on_overflow=wrong")
    assert (done.code, strict, asked) == (0, (2, 2), [("long", "dx"), ("long", "rx")])


class TextOnly(Narrow):
    accepts = frozenset()


def test_media_that_the_model_does_not_take_are_refused_before_the_first_call(command):
    Narrow.asked.clear()
    words = [*command[:3], command[-1], f"model={__name__}.TextOnly", "model.context_window=9000"]
    outcome = cli(*words)
    assert (outcome.code, Narrow.asked) == (2, []) and "takes only text" in outcome.err
    assert cli(*words, "arms=[no_images]").code == 0


@pytest.mark.parametrize(
    ("words", "most", "planned"),
    [
        # The demo has 6 scans of 4 slices. An agent has 6 steps of 4 looks.
        ("arms=[full]", 24, 24),
        ("arms=[full,agent]", 96, 24),
        ("arms=[agent] arm.agent.steps=1", 16, 0),
        ("arms=[agent] max_pictures=10", 10, 0),
        ("arms=[no_images+agent]", 0, 0),
    ],
)
def test_the_workload_covers_the_pictures_that_an_agent_may_ask_for(words, most, planned):
    workload = prepare(compose(["model=random", *words.split()])).workload
    assert (workload.most_pictures.pictures, workload.planned_pictures.pictures) == (most, planned)


def test_a_cohort_can_have_its_pictures_labelled(command):
    plan = prepare(compose([*command[1:3], "model=random"]))
    plan.cohort.findings.picture_label = "<image_{}>: "
    before, picture, _ = preview(plan, "p1", "dx").messages[0].parts
    assert before.endswith("T1\n\n<image_1>: ") and picture.kind == "image"


@dataclass
class Weighted:
    scan: object
    weights: np.ndarray

    async def pictures(self, presentation):
        return await self.scan.pictures(presentation)


class Weighing(carepath.Arm):
    async def transform(self, turn, ask):
        return turn.with_entries(
            replace(e, scan=Weighted(e.scan, np.ones(3))) if e.scan else e for e in turn.entries
        )


def test_a_plug_in_scan_need_not_be_comparable(tmp_path):
    write_picture(tmp_path / "cohort/a.png")
    patient = episode(picture="a.png")
    patient["tasks"].append(task("later", "follow_up", 20))
    words = [*write_cohort(tmp_path / "cohort", [patient]), "model=oracle", "arms=[weighing]"]
    arm = f"arm.weighing._target_={__name__}.Weighing"
    assert cli("run", *words, arm, f"out={tmp_path / 'run'}").code == 0
    assert [row["correct"] for row in answers(tmp_path / "run")] == [True] * 3
