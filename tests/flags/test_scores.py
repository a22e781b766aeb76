import json
import re
import shutil

from carepath import open_run
from carepath.flags import review, texts
from tests.controls import scripted
from tests.findings import natures
from tests.flags.records import decide, flagged, note, patient, rows_of
from tests.helpers import Server, cli, doc_blocks, doc_commands, summary, write_cohort


def reading(received):
    """It always chooses surgery, and finds T3 only where a note says so."""
    messages = received.json["messages"]
    return "Answer: C" if "cT3" in str(messages[-1]) else "Answer: A"


def counts(metrics):
    return {name: (metrics[name]["k"], metrics[name]["n"]) for name in ("strict", "task_accuracy")}


def test_flagged_tasks_are_scored_apart_until_they_are_kept(tmp_path):
    told = [patient(f"told{n}", note("Staged cT3N0.")) for n in range(2)]
    words = write_cohort(tmp_path / "c", [*told, *(patient(f"p{n}") for n in range(3))])
    out, file = tmp_path / "run", tmp_path / "c/flags.csv"
    with Server(reading) as server:
        command = ("run", *words, *server.words, f"out={out}")
        done, scored = cli(*command), summary(out)
        arm = scored["arms"]["full"]
        assert counts(arm["metrics"]) == {"strict": (2, 5), "task_accuracy": (7, 10)}
        assert counts(arm["unflagged"]) == {"strict": (0, 3), "task_accuracy": (5, 8)}
        assert arm["unflagged"].keys() == arm["metrics"].keys()
        assert "flagged" in [warning["code"] for warning in scored["warnings"]]
        assert "full, unflagged" in done.out and "unflagged" in (out / "report.html").read_text()
        flagged(words, file)
        decide(file, lambda row: {"decision": "keep"})
        assert open_run(out).summary == scored
        calls = len(server.received)
        assert cli(*command).code == 0 and len(server.received) == calls
    assert "unflagged" not in summary(out)["arms"]["full"]


def test_a_resumed_run_reads_the_texts_again_only_if_the_flags_may_differ(tmp_path, monkeypatch):
    words = write_cohort(tmp_path / "c", [patient("told", note("Staged cT3N0.")), patient("p")])
    out, read, flags = tmp_path / "run", [], texts.answer_flags
    monkeypatch.setattr(texts, "answer_flags", lambda one: read.append(one.id) or flags(one))
    for more in ([], [], ["arms=[full,no_images]"]):
        assert cli("run", *words, "model=oracle", f"out={out}", *more).code == 0
        assert counts(summary(out)["arms"]["full"]["unflagged"])["strict"] == (1, 1)
    assert cli("run", f"from={out}", "model=majority", f"out={tmp_path / 'next'}").code == 0
    assert counts(summary(tmp_path / "next")["arms"]["full"]["unflagged"])["strict"] == (1, 1)
    assert sorted(read) == ["p", "told"]
    monkeypatch.setattr(review, "__version__", "another")
    assert cli("run", *words, "model=oracle", f"out={out}").code == 0 and len(read) == 4


def test_golds_are_played_again_under_decisions_that_lie_elsewhere(tmp_path):
    ordered = note("Ordered.", "extra", 30) | {"ordered_by": {"task": "t", "option": "C"}}
    words = write_cohort(tmp_path / "c", [patient("told", note("Staged cT3N0."), ordered)])
    file, run, out = tmp_path / "flags.csv", tmp_path / "run", tmp_path / "sft"
    flagged(words, file)
    decide(file, lambda row: {"decision": "drop"})
    with Server(lambda received: "Answer: A") as server:
        assert cli("run", *words, *server.words, f"cohort.flags={file}", f"out={run}").code == 0
    export = ("export", run, "format=sft", f"out={out}")
    assert f"cohort.flags={file}" in cli(*export).err
    assert cli(*export, f"cohort.flags={file}").code == 0
    written = (out / "train.jsonl").read_text()
    assert "Ordered." in written and "cT3" not in written


def test_the_scores_need_only_the_run_and_sharing_hides_a_few(tmp_path):
    patients = [patient("told", note("Staged cT3N0.")), *(patient(f"p{n}") for n in range(11))]
    out, tables = tmp_path / "run", tmp_path / "tables"
    cli("run", *write_cohort(tmp_path / "c", patients), "model=majority", f"out={out}")
    shutil.rmtree(tmp_path / "c")
    frame = open_run(out).metrics.set_index("metric")
    assert (frame.n["task_accuracy"], frame.n["unflagged.task_accuracy"]) == (24, 23)
    for words, shown in (([], True), (["--no-cases"], False)):
        page = tmp_path / f"{shown}.html"
        assert cli("report", out, "--out", page, *words, "--tables", f"{tables}{shown}").code == 0
        [scores] = tmp_path.glob(f"tables{shown}/*scores.csv")
        assert ("unflagged" in scores.read_text()) is shown


def test_what_a_model_relied_on_excuses_no_flag(tmp_path):
    words = write_cohort(tmp_path / "c", [patient("told", note("Staged cT3N0."))])
    causes = tmp_path / "causes.jsonl"
    causes.write_text('{"episode": "told", "task": "t", "relied_on": ["note"]}')
    found = flagged([*words, f"cohort.needs={causes}"], tmp_path / "flags.csv")
    assert found == [("told", "note", "answer_in_text")]


def test_the_gate_shows_the_unflagged_beside_the_total(tmp_path):
    patients = [patient("told", note("Staged cT3N0.")), patient("p1"), patient("p2")]
    cli("run", *write_cohort(tmp_path / "c", patients), "model=oracle", f"out={tmp_path / 'run'}")
    assert "task accuracy, unflagged" in cli("gate", tmp_path / "run", "milestone").out
    record = json.loads((tmp_path / "run/acceptance.json").read_text())
    assert counts(record["unflagged"]) == {"strict": (2, 2), "task_accuracy": (5, 5)}


def test_a_comparison_names_a_conflict_and_tells_when_flags_differ(tmp_path):
    patients = [patient("told", note("Staged cT2N0.")), *(patient(f"p{n}") for n in range(3))]
    words, runs = write_cohort(tmp_path / "c", patients), [tmp_path / name for name in "ab"]

    def answer(received):
        """Right, but that it believes the note."""
        asked = str(received.json["messages"][-1])
        return "Answer: " + ("A" if "Which treatment" in asked else "B" if "cT2" in asked else "C")

    def compared():
        return json.loads(cli("compare", *runs, "--json").out)

    def tabled():
        done = cli("table", *runs, "rows=model", "columns=arm")
        assert done.code == 0
        return " ".join(done.out.split())

    with Server(answer) as server:
        commands = [
            ("run", *words, *server.words, f"model.name={x.name}", f"out={x}") for x in runs
        ]
        assert [cli(*command).code for command in commands] == [0, 0]
        [gold] = compared()["golds_to_check"]
        assert (gold["episode"], gold["flag"], compared()["notes"]) == ("told", "gold_conflict", [])
        assert re.search(r"told +t .* 2 of 2 +gold_conflict", cli("compare", *runs).out)
        flagged(words, tmp_path / "c/flags.csv")
        decide(tmp_path / "c/flags.csv", lambda row: {"decision": "keep"})
        cli(*commands[0])
        assert "different undecided flags" in compared()["notes"][0]
        assert "different undecided flags" in tabled()
        cli(*commands[1])
        assert "different undecided flags" not in tabled()
        assert compared()["notes"] == [] and "flag" not in compared()["golds_to_check"][0]


def test_the_finding_on_images_leaves_out_tasks_whose_text_gives_the_answer(tmp_path):
    patients = [scripted.patient(tmp_path, number) for number in range(12)]
    for each in patients:
        each["tasks"] = [each["tasks"][0] | {"question": "Question: which side is the tumour on?"}]
    for each in patients[:4]:
        [task] = each["tasks"]
        text = f"The tumour is on the {task['options']['AB'.index(task['answer'])]}."
        each["timeline"].append({"id": "told", "at": 0, "kind": "note", "text": text})
    words = (*write_cohort(tmp_path, patients), f"model={natures.__name__}.Reader")
    for limit, n in ((12, 8), (4, 0)):
        assert cli("run", *words, f"limit={limit}", f"out={tmp_path / str(limit)}").code == 0
        found = summary(tmp_path / str(limit))["findings"]["images"]
        assert [(c["n"], c["given_away"]) for c in found["contrasts"]] == [(n, 4)]
        assert "4 tasks whose text gives the answer" in found["text"]
    page = (tmp_path / "12/report.html").read_text()
    assert "Given away" in page
    assert re.findall(r'class="score c(\d)"', page) == ["0", "0", "1", "1"]  # an arm's one colour
    assert found["verdict"] == "inconclusive" and "no control changed" not in found["text"]


def test_the_guide(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "patients").mkdir()
    (tmp_path / "patients/p1.yaml").write_text(doc_blocks("docs/flags.md", "yaml")[0])
    outcomes = [cli(*words) for words in doc_commands("docs/flags.md")]
    assert [each.code for each in outcomes] == [0, 0] and "passed over" not in outcomes[1].err
    rows = rows_of(tmp_path / "patients/flags.csv")
    assert [(row["code"], row["quote"]) for row in rows] == [
        ("answer_in_text", "Impression: cT3N1M0."),
        ("later_date", "MRI on 2 March 2025 showed a relapse."),
    ]
