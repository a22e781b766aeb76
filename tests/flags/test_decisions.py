import csv

import pytest

from tests.flags.records import decide, flagged, note, patient, rows_of
from tests.helpers import answers, cli, write_cohort


def cohort(folder, text="=Staged cT3N0, 鼻咽."):
    return write_cohort(folder, [patient("007", note(text)), patient("p2", note("Likely cT2."))])


def shown(words):
    done = cli("show", *words, "episode=007", "task=t")
    assert done.code == 0, done.err
    return done.out, " ".join(done.err.split())


def test_the_file_is_private_and_holds_no_formula(tmp_path):
    file = tmp_path / "flags.csv"
    found = flagged(cohort(tmp_path), file)
    assert found == [("007", "note", "answer_in_text"), ("p2", "note", "gold_conflict")]
    row = rows_of(file)[0]
    assert list(row)[:6] == ["episode", "task", "entry", "code", "quote", "decision"]
    assert (row["task"], row["quote"], row["decision"]) == ("t", "'=Staged cT3N0, 鼻咽.", "")
    assert file.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "saving",
    [{"delimiter": ";"}, {"delimiter": "\t", "encoding": "utf-16"}, {"quoting": csv.QUOTE_ALL}],
)
def test_a_decision_outlasts_a_spreadsheet_and_another_check(tmp_path, saving):
    words, file = cohort(tmp_path), tmp_path / "flags.csv"
    flagged(words, file)
    mangled = {"episode": "7", "decision": " Drop", "My note": "sure"}
    decide(file, lambda row: mangled if row["episode"] == "007" else {"My note": "ask"}, **saving)
    assert "cT3" not in shown(words)[0]
    for more in ([], ["limit=1"]):
        flagged([*words, *more], file)
        typed = {(row["episode"], row["decision"], row["My note"]) for row in rows_of(file)}
        assert typed == {("007", "Drop", "sure"), ("p2", "", "ask")}
    assert "cT3" not in shown(words)[0]


@pytest.mark.parametrize("decision", ["keep", "drop"])
@pytest.mark.parametrize("more", [{}, {"key": ""}])
def test_a_decision_does_not_pass_to_another_text(tmp_path, decision, more):
    file = tmp_path / "flags.csv"
    flagged(words := cohort(tmp_path), file)
    decide(file, lambda row: {"decision": decision} | more)
    assert "No faults found" in cli("check", *words).out
    request, said = shown(cohort(tmp_path, "Now cT3N2."))
    assert "cT3N2" in request and "Not applied" in said and "row 2" in said
    flagged(words, file)
    assert [row["decision"] for row in rows_of(file)] == ["", decision, decision]


def test_a_typed_drop_that_has_lapsed_stops_the_run(tmp_path):
    words, file = cohort(tmp_path), tmp_path / "flags.csv"
    flagged(words, file)
    decide(file, lambda row: {"decision": "drop", "key": ""})
    run = ["run", *cohort(tmp_path, "No rule sees this leak."), "model=oracle"]
    stopped = cli(*run, f"out={tmp_path / 'a'}")
    assert stopped.code == 2 and "row 2" in stopped.err and "Empty the `quote`" in stopped.err
    decide(file, lambda row: {"quote": ""})
    assert cli(*run, f"out={tmp_path / 'b'}").code == 0 and "No rule" not in shown(words)[0]


def test_a_row_with_no_entry_drops_the_task(tmp_path):
    words, file = cohort(tmp_path / "c"), tmp_path / "elsewhere.csv"
    flagged(words, file)
    decide(file, lambda row: {"decision": "drop", "entry": ""} if row["episode"] == "007" else {})
    done = cli("run", *words, f"cohort.flags={file}", "model=random", f"out={tmp_path / 'run'}")
    asked = {(row["episode"], row["task"]) for row in answers(tmp_path / "run")}
    assert asked == {("007", "plan"), ("p2", "t"), ("p2", "plan")}
    assert "Dropped by decisions on flags: tasks 1." in done.out + done.err


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("episode,task,entry,decision\n007,t,note,dorp\n", "row 2: the decision 'dorp'"),
        ("episode,task,entry,decision\n007,t,nose,drop\n", "007 has no entry 'nose'"),
        ("patient,age\n007,61\n", "is no file of flags"),
    ],
)
def test_a_file_that_cannot_be_followed_stops_and_is_kept(tmp_path, text, said):
    words, file = cohort(tmp_path), tmp_path / "flags.csv"
    file.write_text(text)
    done = cli("check", *words, "--flags", file)
    assert done.code == 2 and said in " ".join(done.err.split()) and file.read_text() == text


def test_a_task_that_a_later_prompt_quotes_is_not_dropped_alone(tmp_path):
    data = patient("p")
    data["tasks"][1] |= {
        "prompt": "You said {{answer}}. Which?",
        "fills": {"answer": {"task": "t"}},
    }
    (tmp_path / "flags.csv").write_text("episode,task,entry,decision\np,t,,drop\n")
    done = cli("check", *write_cohort(tmp_path, [data]))
    assert done.code == 2 and "cannot be dropped" in done.err


def test_keep_does_not_pass_to_another_gold(tmp_path):
    file, data = tmp_path / "flags.csv", patient("007", note("Likely cT2."))
    flagged(write_cohort(tmp_path, [data]), file)
    decide(file, lambda row: {"decision": "keep"})
    data["tasks"][0]["answer"] = "A"
    done = cli("check", *write_cohort(tmp_path, [data]))
    assert "1 gold_conflict" in done.out and "Not applied" in done.err
