"""`format-1-full` was stored by 0.1.0 with every feature in it. `study.py` has its commands."""

import json
import os
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

import carepath
from carepath.scoring.rubric.reviews import Reviews, Spot
from carepath.store.store import Store
from tests.compat import study
from tests.compat.test_compat import holds
from tests.helpers import Server, answers, cli, completion, summary

HERE = Path(__file__).parent
PLUG_IN = "arm.no_labs._target_=study_arm.NoLabs"


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(HERE / "format-1-full", tmp_path / "copy"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delitem(sys.modules, "study_arm", raising=False)
    with Server(study.respond) as server:
        yield server


def sql(run, query, *values):
    with closing(sqlite3.connect(Path(run, "run.sqlite"))) as db, db:
        return db.execute(query, values).fetchall()


def files(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


def answers_then(run):
    """0.1.0 had no status `abstained`, and counted that reply as unparsed."""
    cannot_tell = {"status": "abstained"}
    return [
        row | cannot_tell if row["response"] == "It is hard to say." else row
        for row in answers(run)
    ]


def renamed(data):
    """The same in a summary's counts. No other reply of this run is unparsed."""
    if isinstance(data, dict):
        data = data | {"abstained": data["unparsed"], "unparsed": 0} if "unparsed" in data else data
        return {key: renamed(value) for key, value in data.items()}
    return [*map(renamed, data)] if isinstance(data, list) else data


def addresses(server):
    return [f"{key}.base_url={server.url}" for key in ("model", "judge", "aux.eyes")]


def test_it_scores_as_it_did_with_its_reviews_whole(server):
    before, rows = renamed(summary("run")), answers_then("run")
    verdicts, audit = (Path("run", name).read_text() for name in ("verdicts.jsonl", "audit.json"))
    assert cli("score", "run").code == cli("audit", "run").code == 0
    assert sql("run", "PRAGMA user_version") == [(2,)]
    assert holds(answers("run"), rows) and Path("run/verdicts.jsonl").read_text() == verdicts
    now, then = json.loads(Path("run/audit.json").read_text()), json.loads(audit)
    # Bo's `met` was not blind. That leaves Ann's `error` and his `omitted`, against two `met`.
    for of in now.pop("judge_to_expert").values():
        assert of["all"]["table"]["met"] == {
            "met": 0,
            "omitted": 1,
            "error": 1,
            "not_applicable": 0,
        }
    assert now.pop("expert_to_expert")["all"]["agreement"]["n"] == 0
    assert holds(now, {key: value for key, value in then.items() if "_to_" not in key})
    before |= before.pop("all_trials")
    for arm in before["arms"].values():
        arm |= arm.pop("all_trials")
    warnings = sorted(warning["code"] for warning in before.pop("warnings"))
    warnings = [code for code in warnings if code != "control"]
    before["findings"]["images"]["arrived"] = None  # its server counts 100 for every request
    assert holds(summary("run"), before)
    assert sorted(warning["code"] for warning in summary("run")["warnings"]) == warnings
    with Store(Path("run")) as store:
        first, second = Reviews(store, "p1"), Reviews(store, "p2")
    assert [note.text for each in (first, second) for note in each.notes.values()] == [
        "病灶在左侧",
        "Check the gold.",
    ]
    label = first.labels["Ann Lee", Spot("advice", "full", 0, "c1")]
    assert (label.verdict, label.latest, len(first.labels)) == ("error", "met", 2)


def test_it_resumes_with_no_call_and_the_same_answers(server):
    before, calls = answers_then("run"), sql("run", "SELECT key FROM calls")
    done = cli("run", *study.whole(server.url), "out=run")
    assert (done.code, server.received) == (0, []), done.err
    assert answers("run") == before and sorted(sql("run", "SELECT key FROM calls")) == sorted(calls)


def test_it_is_a_source_and_no_reader_writes_to_it(server):
    before = files("run")
    words = ["from=run", "cohort.path=cohort", study.SECRET, PLUG_IN, *addresses(server)]
    vouched = [f"{key}.check_weights=false" for key in ("model", "judge", "aux.eyes")]
    done = cli("run", *words, *vouched, "out=new")
    assert (done.code, server.received) == (0, []), done.err
    assert answers("new") == answers_then("run")
    assert cli("compare", "source", "run").code == cli("table", "source", "run").code == 0
    assert cli("run", *study.whole(server.url), "slices=3", "out=run").code == 2
    assert len(carepath.open_run("run").answers) == len(answers("run"))
    assert files("run") == before | {Path("run/.lock"): b""}
    words = [*study.model(server.url), "model.extra_body.api_key=another", "arms=[full]"]
    assert "will be reused" in (said := cli("check", *words, "reuse=[run]").out)
    assert "\n0 calls will be reused" in said


def test_its_default_folder_is_found(server):
    Path("runs").mkdir()
    Path("source").rename(old := Path("runs/folder-mock-0123abcd"))
    here = str(Path("cohort").absolute())
    for key in ("config", "config.yaml"):
        sql(
            old,
            "UPDATE meta SET value = replace(value, ?, ?) WHERE key = ?",
            "/tmp/study/cohort",
            here,
            key,
        )
    words = ["run", *study.model(server.url), "arms=[full]", *study.judge(server.url, "strict")]
    refused = cli(*(word for word in words if word != "model.temperature=null"))
    assert refused.code == 2 and "add:\n  model.temperature=null\n" in refused.err
    assert (cli(*words).code, server.received, [*Path("runs").iterdir()]) == (0, [], [old])
    with Store(old) as store:
        assert store.manifest().matching == "exact"


def test_a_kill_during_the_migration_leaves_the_run_as_it_was(server, monkeypatch):
    """Nothing but the one rename touches the file, so the last moment stands for all before."""
    before = Path("source/run.sqlite").read_bytes()

    def killed(*_):
        assert Path("source/run.sqlite").read_bytes() == before
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", killed)
        assert cli("score", "source").code != 0
    assert Path("source/run.sqlite").read_bytes() == before
    assert Path("source/.run.sqlite.part").exists()
    assert cli("score", "source").code == 0 and not Path("source/.run.sqlite.part").exists()


def test_a_label_upgrades_the_run_and_those_of_two_spellings_are_one(server):
    spot = Spot("advice", "full", 0, "c1")
    key = json.dumps(["BO ", *spot], separators=(",", ":"))
    sql("run", "INSERT INTO documents VALUES ('label', 'p1', ?, ?)", key, '{"verdict":"omitted"}')
    with Store(Path("run")) as one, Store(Path("run")) as two:
        Reviews(one, "p1").label("bo", spot, "error", seen=True)
        Reviews(two, "p3").label("Cy", spot, "met", seen=False)
    with Store(Path("run")) as store:
        label = Reviews(store, "p1").labels["Bo", spot]
        assert len(Reviews(store, "p3").labels) == 2
    assert [label.verdict, *(c.verdict for c in label.changes)] == ["met", "omitted", "error"]


@pytest.fixture
def earliest(tmp_path, monkeypatch):
    """The command of `format-1`, whose layout is the earlier one."""
    monkeypatch.chdir(shutil.copytree(HERE / "format-1", tmp_path / "earliest"))
    words = ["cohort=folder", "cohort.path=cohort", "slices=2", "image_size=32", "out=run"]
    return ["run", *words, "model.temperature=null"]


def test_a_run_with_no_record_of_its_server_is_held_to_its_replies(earliest):
    sql("run", "UPDATE calls SET reply = json_set(reply, '$.details.model', 'gpt-2024-05')")
    with Server(lambda received: completion("Answer: A") | {"model": name}) as server:
        name = "gpt-2024-08"
        assert "Other weights" in cli(*earliest, *server.words, "trials=2").err
        name = "gpt-2024-05"
        assert cli(*earliest, *server.words, "trials=2").code == 3  # it waits for its judge


def test_a_key_that_was_stored_is_masked_and_gone_from_the_file(earliest):
    for key, at in ("model", "$"), ("config", "$.model"):
        change = f"json_set(value, '{at}.extra_body', json(?))"
        sql(
            "run", f"UPDATE meta SET value = {change} WHERE key = ?", '{"api_key":"sk-stored"}', key
        )
    said = cli("table", "run", "rows=model.extra_body.api_key").out
    assert "[key]" in said and cli("score", "run").code == 0
    assert not any(b"sk-stored" in data for data in files("run").values())
