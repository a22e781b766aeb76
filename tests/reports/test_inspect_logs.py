"""Exported logs, as Inspect's own reader finds them."""

import base64
import json
import sqlite3
from contextlib import closing

import pytest

from carepath import Model, Reply
from carepath.errors import CallError
from carepath.store.records import FLAGS
from carepath.store.store import FILE
from tests.helpers import Server, cli, completion, episode, write_cohort, write_picture
from tests.rubrics.judged import replayed

pytestmark = pytest.mark.extra


class Scripted(Model):
    """Wrong on p2's treatment in the second trial alone."""

    down: bool = False

    async def generate(self, request):
        if self.down and request.episode == "p2":
            raise CallError("down")
        wrong = (request.episode, request.task, request.trial) == ("p2", "rx", 1)
        return Reply(f"<think>Hm.</think>Answer: {'B' if wrong else 'A'}")


def exported(tmp_path, *words, source="synthetic"):
    logs = pytest.importorskip("inspect_ai.log")
    write_picture(tmp_path / "cohort/t1.png")
    patients = [episode(name, picture="t1.png", source=source) for name in ("p1", "p2")]
    cohort, run, out = (
        write_cohort(tmp_path / "cohort", patients),
        tmp_path / "r",
        tmp_path / "logs",
    )
    cli("run", *cohort, f"model={__name__}:Scripted", f"out={run}", *words)
    done = cli("export", run, "format=inspect", f"out={out}")
    read = (logs.read_eval_log(file, resolve_attachments=True) for file in out.glob("*.eval"))
    return done, {log.eval.metadata["arm"]: log for log in read}


def test_a_log_for_each_arm_has_a_sample_for_each_patient_and_trial(tmp_path):
    done, logs = exported(tmp_path, "arms=[full,no_images,agent]", "trials=2")
    assert (done.code, sorted(logs)) == (0, ["agent", "full", "no_images"])
    full = logs["full"]
    marks = {(s.id, s.epoch): s.scores["strict"].value for s in full.samples}
    assert marks == {("p1", 1): "C", ("p1", 2): "C", ("p2", 1): "C", ("p2", 2): "I"}
    totals = {score.name: score.metrics["value"].value for score in full.results.scores}
    assert totals == {"strict": 3 / 4, "task_accuracy": 7 / 8}
    assert full.eval.tags == ["synthetic patients"]

    talk = [message for message in full.samples[0].messages if message.role != "system"]
    assert [message.role for message in talk] == ["user", "assistant"] * 2
    assert "Clearance 90" in talk[2].text and "Clearance" not in talk[0].text
    assert (talk[1].content[0].reasoning, talk[1].text) == ("Hm.", "Answer: A")
    [picture] = [part.image for part in talk[0].content if part.type == "image"]
    assert base64.b64decode(picture.partition(",")[2]).startswith(b"\x89PNG")
    blind = logs["no_images"].samples[0].messages
    assert {part.type for m in blind for part in m.content} == {"text", "reasoning"}
    assert next(e for e in logs["agent"].samples[0].events if e.event == "model").input


def test_an_incomplete_run_has_no_totals_and_a_failed_call_is_no_wrong_answer(tmp_path):
    done, logs = exported(tmp_path, "+model.down=true")
    assert (done.code, logs["full"].status, logs["full"].results.scores) == (3, "cancelled", [])
    failed = next(sample for sample in logs["full"].samples if sample.id == "p2")
    assert not failed.scores and "down" in failed.error.message


def test_a_clinical_export_is_private_and_replaces_no_file_of_another(tmp_path):
    exported(tmp_path, "arms=[full]", source="clinical")
    out = tmp_path / "logs"
    assert {path.stat().st_mode & 0o077 for path in (out, *out.iterdir())} == {0}
    [file] = out.glob("*.eval")
    file.write_bytes(b"edited in the viewer")
    again = cli("export", tmp_path / "r", "format=inspect", f"out={out}")
    assert again.code == 2 and file.read_bytes() == b"edited in the viewer"


def only_log(run, out):
    logs = pytest.importorskip("inspect_ai.log")
    assert cli("export", run, "format=inspect", f"out={out}").code == 0
    [file] = out.glob("*.eval")
    return logs.read_eval_log(file, resolve_attachments=True)


def test_open_answers_have_their_verdicts_and_the_totals_have_the_unflagged(tmp_path):
    replayed(tmp_path, {"p1": "mme mmm", "p2": "omm mmm"}, "arms=[full]")
    with closing(sqlite3.connect(tmp_path / "run" / FILE)) as store, store:
        flags = json.dumps({"p2": {"dx": ["answer_in_text"]}})
        store.execute("REPLACE INTO meta VALUES (?, ?)", (FLAGS, flags))
    log = only_log(tmp_path / "run", tmp_path / "logs")
    totals = {score.name: score.metrics["value"].value for score in log.results.scores}
    assert totals["rubric_score"] == pytest.approx((4 / 5 + 1 + 2 / 5 + 1) / 4)
    assert (totals["task_accuracy"], totals["task_accuracy_unflagged"]) == (3 / 4, 1)
    first = next(event for event in log.samples[0].events if event.event == "score")
    assert "error: Avoids cisplatin." in first.score.explanation


def test_an_agents_tool_calls_are_kept_even_where_they_do_not_parse(tmp_path):
    def respond(received):
        if received.json["messages"][-1]["role"] == "tool":
            return "Answer: A"
        calls = [
            {"id": f"c{n}", "type": "function", "function": {"name": "search", "arguments": text}}
            for n, text in enumerate(['{"query": "referral"}', "{bad"])
        ]
        return completion("", "tool_calls", tool_calls=calls)

    cohort = write_cohort(tmp_path / "cohort", [episode()])
    agent = "arms=[agent]", "model.tools=true"
    with Server(respond) as server:
        cli("run", *cohort, *server.words, *agent, f"out={tmp_path / 'run'}")
    [sample] = only_log(tmp_path / "run", tmp_path / "logs").samples
    talk = [message for message in sample.messages if message.role != "system"]
    assert [message.role for message in talk[:5]] == [
        "user",
        "assistant",
        "tool",
        "tool",
        "assistant",
    ]
    assert [call.arguments for call in talk[1].tool_calls] == [{"query": "referral"}, {}]
    assert "search" in [t.name for e in sample.events if e.event == "model" for t in e.tools]
    last = [message["role"] for message in server.received[-1].json["messages"]]
    assert [message.role for message in sample.messages[-len(last) - 1 : -1]] == last
