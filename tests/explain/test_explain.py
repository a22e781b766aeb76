"""Causes planted in a model behind a real server, and found by the command as it is typed."""

import base64
import io
import json
from itertools import count

import numpy as np
import pytest
from PIL import Image

from carepath.arms import layout
from tests.helpers import (
    Response,
    Server,
    answers,
    cli,
    completion,
    doc_commands,
    episode,
    summary,
    task,
    write_cohort,
    write_picture,
)

PRICES = ["model.prices.input=1000", "model.prices.output=1000"]


def note(name, at, text, **keys):
    return {"id": name, "at": at, "kind": "note", "text": text} | keys


def record(name="p1", *, more=(), tasks=None, **planted):
    """Ten notes, of which `n3="..."` replaces one."""
    notes = [note(f"n{i}", i, planted.get(f"n{i}", f"Routine visit {i}.")) for i in range(10)]
    tasks = tasks or [task("dx", "diagnosis", 20), task("rx", "treatment", 21)]
    return episode(name, timeline=[*notes, *more], tasks=tasks)


def parts_of(received):
    contents = (message["content"] for message in received.json["messages"])
    return [p for x in contents for p in ([{"text": x}] if isinstance(x, str) else x)]


def brightness(received):
    urls = (part["image_url"]["url"] for part in parts_of(received) if "image_url" in part)
    files = (io.BytesIO(base64.b64decode(url.partition(",")[2])) for url in urls)
    images = (Image.open(file).convert("L") for file in files)
    return [image.getpixel((image.width // 2, image.height // 2)) for image in images]


def reading(rule):
    """A server that answers by a rule over the text and each picture's middle pixel."""

    def respond(received):
        text, seen = "\n".join(p.get("text", "") for p in parts_of(received)), brightness(received)
        usage = {"prompt_tokens": len(text) // 4 + 256 * len(seen), "completion_tokens": 3}
        answer = rule(text, seen)
        if isinstance(answer, Response):
            return answer
        return completion(f"Answer: {answer}") | {"usage": usage}

    return Server(respond, "/weights")


def misled(text, _):
    if "Question rx" not in text:
        return "A"
    return "C" if "Decoy" in text else "A" if "Fact" in text else "B"


@pytest.fixture
def played(tmp_path):
    def play(server, patients, *words):
        cohort = write_cohort(tmp_path / "cohort", patients)
        run = cli("run", *server.words, *cohort, "arms=[full]", *words, f"out={tmp_path / 'run'}")
        assert run.code == 0, run.err
        return tmp_path / "run"

    return play


def rows(run):
    return [json.loads(line) for line in (run / "causes.jsonl").read_text().splitlines()]


def explained(run, *words):
    outcome = cli("explain", run, *words)
    assert outcome.code == 0, outcome.err
    return rows(run)


def test_the_guide(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert [cli(*words).code for words in doc_commands("docs/explain.md")] == [0, 0]
    wrong = sum(not row["correct"] for row in answers("runs/a"))
    assert [row["cause"] for row in rows(tmp_path / "runs/a")] == ["unexplained"] * wrong != []


def test_it_changes_nothing_of_the_run_and_never_pays_twice(played):
    with reading(misled) as server:
        run = played(server, [record(n2="Fact.", n7="Decoy.")], *PRICES)
        before, sent = (summary(run), answers(run)), len(server.received)
        first = cli("explain", run)
        (row,), made = rows(run), len(server.received) - sent
        assert (row["task"], row["cause"], row["misled_by"]) == ("rx", "distraction", ["n7"])
        assert "at most 32 calls" in first.err and "which cost" in first.err
        assert "1 patient failed. That patient first went wrong on evidence that" in first.out
        after = summary(run)
        assert after.pop("causes")["calls"] == row["calls"] == made
        assert (after, answers(run)) == before
        assert explained(run) == [row] and len(server.received) == sent + made
        assert cli("run", f"from={run}", f"out={run}").code == 0
        assert rows(run) == [row] and summary(run)["usage"] == before[0]["usage"]


def test_a_request_that_another_arm_made_is_not_sent_again(played):
    def rule(text, _):
        return "A" if "Answer: A" in text else "B"

    with reading(rule) as server:
        run = played(server, [record()], "arms=[full,gold_history]")
        sent = len(server.received)
        (row,) = explained(run, "arm=full", "task=rx")
        assert (row["cause"], row["carried_from"]) == ("carried", ["dx"])
        assert len(server.received) - sent == row["calls"] - 1


def test_the_other_earlier_answers_stay_as_they_were(played):
    def rule(text, _):
        if "Question rx" in text:
            return "A" if "Answer: C" not in text else "B"
        return "C" if "Question d2" in text else "B"

    tasks = [task("d1", "diagnosis", 20), task("d2", "staging", 20), task("rx", "treatment", 21)]
    with reading(rule) as server:
        run = played(server, [record(tasks=tasks)])
        assert explained(run, "task=rx")[0]["carried_from"] == ["d2"]
    said = [m["content"] for m in server.received[-1].json["messages"] if m["role"] == "assistant"]
    assert said == ["Answer: B", "Answer: A"]


@pytest.mark.parametrize("arm", ["latest", "summary"])
def test_what_an_arm_left_out_is_shown_but_nothing_later(played, arm):
    later = [note("late", 30, "Hindsight."), note("due", 19, "Hindsight too.", available_at=40)]
    with reading(misled) as server:
        run = played(server, [record(n0="Fact.", more=later)], f"arms=[{arm}]", "context_tokens=40")
        assert [row["cause"] for row in explained(run)] == ["not_shown"]
    assert not any("Hindsight" in json.dumps(each.json) for each in server.received)


def test_what_was_not_ordered_is_shown(played):
    test = note("pcr", 21, "Fact.", ordered_by={"task": "dx", "option": "B"})
    with reading(misled) as server:
        run = played(server, [record(more=[test])])
        assert [row["cause"] for row in explained(run)] == ["not_shown"]


def test_a_report_stands_in_for_a_scan(played, tmp_path):
    write_picture(tmp_path / "cohort/a.png")
    scan = {"id": "mri", "at": 3, "kind": "imaging", "path": "a.png", "report": "Fact."}
    with reading(misled) as server:
        run = played(server, [record(more=[scan])])
        assert [row["cause"] for row in explained(run)] == ["perception"]


def test_the_slices_that_hold_the_lesion_are_shown(played, tmp_path):
    import nibabel

    (tmp_path / "cohort").mkdir()
    mask = np.zeros((32, 32, 20), np.uint8)
    mask[4:28, 4:28, 2] = 1
    volume = np.pad(np.full((28, 28, 20), 400.0), ((2, 2), (2, 2), (0, 0))) * (1 - mask)
    for name, array in (("scan", volume), ("mask", mask)):
        nibabel.save(nibabel.Nifti1Image(array, np.eye(4)), tmp_path / f"cohort/{name}.nii")
    scan = {"id": "mri", "at": 3, "kind": "imaging", "path": "scan.nii", "mask": "mask.nii"}
    with reading(lambda _, seen: "A" if 0 in seen else "B") as server:
        run = played(server, [record(more=[scan])], "slices=1")
        assert [row["cause"] for row in explained(run, "task=dx")] == ["not_shown"]


def test_the_slice_that_an_answer_rested_on_is_named(played, tmp_path):
    """Both scans are thinned, and neither may gain pictures when the other is removed."""
    scans = []
    for name in "ab":
        files = [f"{name}{i}.png" for i in range(5)]
        for file in files:
            grey = 250 if file == "b2.png" else 90 if file[1] in "13" else 60
            write_picture(tmp_path / "cohort" / file, (grey,) * 3)
        scans.append({"id": name, "at": 3, "kind": "imaging", "path": files})
    with reading(lambda _, seen: "A" if 250 in seen else "B") as server:
        run = played(server, [record(more=scans)], "max_pictures=6")
        (row,) = explained(run, "task=dx", "all=true")
    assert (row["cause"], row["relied_on"]) == (None, ["b"])
    ((entry, number, file),) = (each.values() for each in row["pictures"])
    assert (entry, number) == ("b", 2)
    assert Image.open(run / "images" / file).convert("L").getextrema() == (250, 250)
    assert not any(90 in brightness(each) for each in server.received)


def test_every_needed_fact_is_found_with_its_copies(played):
    with reading(lambda text, _: "A" if "Size" in text and "Node" in text else "B") as server:
        run = played(server, [record(n1="Size.", n4="Node.", n8="Size.")])
        (row,) = explained(run, "task=dx", "all=true")
    assert row["relied_on"] == ["n1", "n4", "n8"] and not row["out_of_calls"]


def test_many_needed_facts_fit_the_default_calls(played):
    facts = {f"n{i}": f"Fact {i}." for i in (0, 2, 3, 5, 6, 8, 9)}
    with reading(lambda text, _: "A" if text.count("Fact") == len(facts) else "B") as server:
        (row,) = explained(played(server, [record(**facts)]), "task=dx", "all=true")
    assert row["relied_on"] == list(facts) and not row["out_of_calls"]


def test_a_stated_confidence_is_no_part_of_the_answer(played):
    numbers = count(50)
    with reading(lambda *given: f"{misled(*given)}\nConfidence: {next(numbers)}%") as server:
        run = played(server, [record(n2="Fact.", n7="Decoy.")], "confidence=stated")
        before = answers(run)
        assert explained(run)[0]["misled_by"] == ["n7"] and answers(run) == before


def test_two_distractors_that_pull_two_ways_fit_the_default_calls(played):
    def last_word(text, _):
        return max("BACD", key=lambda letter: text.rfind(f"Sign {letter}"))

    signs = {23: "Sign A.", 88: "Sign D.", 131: "Sign C."}
    notes = [note(f"m{i}", 10, signs.get(i, f"Visit {i}.")) for i in range(150)]
    tasks = [task("dx", "diagnosis", 20, options=["w", "x", "y", "z"])]
    with reading(last_word) as server:
        (row,) = explained(played(server, [record(more=notes, tasks=tasks)]))
    assert (row["misled_by"], row["out_of_calls"]) == (["m88", "m131"], False)


def test_a_guess_without_the_needed_evidence_is_no_distraction(played):
    tasks = [task("dx", "diagnosis", 20, needs=["n2"])]
    with reading(lambda text, _: "B" if "Fact" in text else "A") as server:
        run = played(server, [record(n2="Fact.", tasks=tasks)])
        assert [row["cause"] for row in explained(run)] == ["unexplained"]


@pytest.mark.parametrize("lucky", [1, 2, 4, 7])
def test_one_lucky_reply_is_never_a_cause(played, lucky):
    """The first two calls are repeats, and the later ones have a part of the record."""
    numbers = count()
    with reading(lambda *_: "A" if next(numbers) == lucky else "B") as server:
        run = played(server, [record(tasks=[task("dx", "diagnosis", 20)])])
        (row,) = explained(run)
    assert (row["cause"], row["misled_by"], row["stable"]) == ("unstable", [], False)


def test_a_repeat_is_sampled_afresh_and_trials_that_differ_need_none(played):
    with reading(lambda *_: "B") as server:
        run = played(server, [record()], "model.temperature=1", "vote=3")
        server.received.clear()
        (row,) = explained(run, "task=dx", "calls=7")
        assert len({each.json["seed"] for each in server.received}) == row["calls"] == 6
    run.rename(run.with_name("votes"))
    letters = iter("AB")
    with reading(lambda *_: next(letters)) as server:
        run = played(server, [record(tasks=[task("dx", "diagnosis", 20)])], "trials=2")
        assert [(row["cause"], row["calls"]) for row in explained(run)] == [("unstable", 0)]


def test_a_search_that_runs_out_says_so_and_goes_on(played):
    with reading(misled) as server:
        run = played(server, [record(n2="Fact.", n7="Decoy.", n8="Decoy.")])
        for calls in (1, 8, 12):
            (row,) = explained(run, f"calls={calls}")
            assert row["out_of_calls"] and row["calls"] <= calls and not row["misled_by"]
            if calls == 8:
                first = summary(run)["causes"]["arms"]["full"]["first"]
                assert (first["out_of_calls"], first["unexplained"]) == (1, 0)
        (row,) = explained(run)
    assert (row["misled_by"], row["out_of_calls"]) == (["n7", "n8"], False)


def test_the_budget_and_a_failed_call_stop_it_and_it_resumes(played):
    down = []
    with reading(lambda *given: down[0] if down else misled(*given)) as server:
        run = played(server, [record(n2="Fact.", n7="Decoy.")], *PRICES, "model.retries=0")
        usage, sent = summary(run)["usage"], len(server.received)
        stopped = cli("explain", run, "budget=0")
        assert (stopped.code, len(server.received)) == (3, sent) and "cost" in stopped.err
        assert cli("explain", run, f"budget={usage['model']['cost'] + 0.2}").code == 3
        assert sent < len(server.received) and rows(run) == []
        down.append(Response(200, completion("Answer: A"), sent=5))
        assert cli("explain", run).code == 3 and rows(run) == []
        down.clear()
        (row,) = explained(run)
    assert row["misled_by"] == ["n7"] and len(server.received) == sent + row["calls"] + 1
    assert summary(run)["usage"] == usage


def test_a_clinical_run_goes_only_to_allowed_hosts(played, monkeypatch):
    """The test's own server is taken for a remote one."""
    monkeypatch.setattr("carepath._util.hosts.is_loopback", lambda url: False)
    allowed = "allow_hosts=[127.0.0.1]"
    with reading(misled) as server:
        run = played(server, [record() | {"source": "clinical"}], allowed)
        sent, refused = len(server.received), cli("explain", run)
        assert refused.code == 2 and "allow_hosts" in refused.err.partition("error:")[2]
        assert len(server.received) == sent and explained(run, allowed)
    assert (run / "causes.jsonl").stat().st_mode & 0o077 == 0


def test_it_stops_unless_the_request_and_the_model_are_the_runs(played, monkeypatch):
    with reading(misled) as server:
        run = played(server, [record()])
        sent = len(server.received)
        for word, said in {
            "model.temperature=1": "holds a different run",
            "slices=2": "not a setting",
            "task=px": "no task 'px'",
            "arms=[no_images]": "arm=NAME",
            "calls=0": "calls",
        }.items():
            outcome = cli("explain", run, word)
            assert outcome.code == 2 and said in outcome.err, outcome.err
        monkeypatch.setattr(layout, "heading_of", lambda entry: "Reworded")
        outcome = cli("explain", run)
        assert outcome.code == 2 and "cannot be rebuilt" in outcome.err
        assert len(server.received) == sent


def test_what_cannot_be_explained_is_said(played, tmp_path):
    with reading(misled) as server:
        run = played(server, [record()], "arms=[agent]")
        (run / "causes.jsonl").write_text("mine")
        assert "would be overwritten" in cli("explain", run).err
        (run / "causes.jsonl").unlink()
        assert "1 answer: the arm does its own asking" in cli("explain", run).err
    lines = (json.dumps({"episode": "p1", "task": t, "response": "B"}) for t in ("dx", "rx"))
    (replies := tmp_path / "replies.jsonl").write_text("\n".join(lines))
    words = ["model=replay", f"model.path={replies}", "arms=[full]", f"out={tmp_path / 'r'}"]
    assert cli("run", f"from={run}", *words).code == 0
    assert "no model to ask again" in cli("explain", tmp_path / "r").err


def test_findings_do_not_outlive_the_rules_that_marked_them(played):
    with reading(misled) as server:
        run = played(server, [record(n2="Fact.", n7="Decoy.")])
        found, sent = explained(run), len(server.received)
        assert cli("score", run, "extraction=official").code == 0 and rows(run) == []
        assert explained(run) == found and len(server.received) == sent


def test_a_later_trial_that_disagrees_takes_a_cause_back(played):
    with reading(lambda *given: "A" if lucky else misled(*given)) as server:
        lucky = False
        run = played(server, [record(n2="Fact.", n7="Decoy.")])
        found, more = explained(run), [f"from={run}", f"out={run}"]
        assert cli("run", *more, "trials=2").code == 0 and rows(run) == found
        lucky = True
        assert cli("run", *more, "trials=3").code == 0 and rows(run) == []
        assert [(row["cause"], row["calls"]) for row in explained(run)] == [("unstable", 0)] * 2


def test_scans_are_put_back_once_an_added_arm_shows_some(played, tmp_path):
    write_picture(tmp_path / "cohort/a.png")
    scan = {"id": "mri", "at": 3, "kind": "imaging", "path": "a.png"}
    with reading(lambda _, seen: "A" if seen else "B") as server:
        run = played(server, [record(more=[scan])], "arms=[no_images]")
        assert explained(run, "task=dx")[0]["cause"] == "unexplained"
        assert cli("run", f"from={run}", f"out={run}", "arms=[full]").code == 0 and rows(run) == []
        assert explained(run, "task=dx")[0]["cause"] == "not_shown"


def test_a_run_from_an_explained_one_does_not_pay_again(played, tmp_path):
    with reading(misled) as server:
        run = played(server, [record(n2="Fact.", n7="Decoy.")])
        found, sent = explained(run), len(server.received)
        assert cli("run", f"from={run}", f"out={tmp_path / 'b'}").code == 0
        stopped = cli("explain", tmp_path / "b")
        assert stopped.code == 2 and f"reuse=[{run}]" in stopped.err
        assert explained(tmp_path / "b", f"reuse=[{run}]") == found
        assert len(server.received) == sent


def test_a_guideline_that_misleads_is_named(played, tmp_path):
    (corpus := tmp_path / "corpus").mkdir()
    (corpus / "old.md").write_text("Decoy, on question rx.")
    (corpus / "new.md").write_text("More on question rx.")
    with reading(misled) as server:
        run = played(server, [record(n2="Fact.")], word := f"arm.full.corpus={corpus}")
        (row,) = explained(run, word)
    assert row["misled_by"] == ["old (a document, not this patient's record)"]


def test_a_shared_report_has_counts_alone(played, tmp_path):
    tasks = [task("dx", "diagnosis", 20), task("rx", "Mrs Okafor", 21, role="treatment")]
    patients = [record(f"p{i}", n2="Fact.", n7="Decoy.", tasks=tasks) for i in range(5)]
    page = tmp_path / "shared.html"
    with reading(misled) as server:
        run = played(server, patients)
        for words, shown in ((["episode=p0"], False), ([], True)):
            explained(run, *words)
            assert cli("report", run, "--no-cases", "--out", page).code == 0
            assert ("5 patients failed. Each first" in page.read_text()) is shown
    assert not any(text in page.read_text().lower() for text in ("okafor", "decoy", '"n7"'))


def test_relied_on_becomes_needs(played, tmp_path):
    own = [task("dx", "diagnosis", 20), task("rx", "treatment", 21, needs=["n5"])]
    with reading(misled) as server:
        run = played(server, [record(n2="Fact."), record("p2", n4="Fact.", tasks=own)])
        explained(run, "all=true")
        words = [f"from={run}", "arms=[oracle_evidence]", f"out={tmp_path / 'b'}"]
        assert cli("run", *words, f"cohort.needs={run / 'causes.jsonl'}").code == 0
    shown = [row["evidence"] for row in answers(tmp_path / "b") if row["task"] == "rx"]
    assert shown == [["n2"], ["n5"]]
    assert summary(tmp_path / "b")["arms"]["oracle_evidence"]["retrieval"]["recall"]["n"] == 2
    assert cli("report", tmp_path / "b", "--no-cases", "--out", tmp_path / "shared.html").code == 0
    for page in ("b/report.html", "shared.html"):
        assert "model-labelled" in (tmp_path / page).read_text()


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ({"episode": "p1", "task": "dx", "relied_on": ["gone"]}, "line 2: relied_on"),
        ({"episode": "p1", "task": "dx", "relied_on": ["late"]}, "after the cutoff"),
        ({"episode": "other", "task": "dx", "relied_on": ["n1"]}, "none of these patients"),
        ({"episode": "p1", "task": "dx"}, "all=true"),
        (["p1"], "line 2"),
    ],
)
def test_a_bad_file_of_needs_is_named(tmp_path, row, said):
    cohort = write_cohort(tmp_path / "cohort", [record(more=[note("late", 30, "Later.")])])
    (file := tmp_path / "causes.jsonl").write_text(f"\n{json.dumps(row)}\n")
    outcome = cli("check", "model=oracle", *cohort, f"cohort.needs={file}")
    assert outcome.code == 2 and said in outcome.err and str(file) in outcome.err
