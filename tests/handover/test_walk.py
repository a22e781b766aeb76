"""docs/own-patients.md, followed step by step on the first eight of its patients."""

import csv
import re
from pathlib import Path

from tests.helpers import Server, cli, doc_blocks, doc_commands, summary

PAGE = "docs/own-patients.md"


def test_from_a_handover_to_a_finished_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    synth, first, second, check, show, run = doc_commands(PAGE)
    imported, flagged = doc_blocks(PAGE, "text")

    def follow(words, old="", new=""):
        outcome = cli(*(word.replace(old, new) for word in words))
        assert outcome.code == 0, outcome.err
        return outcome.out

    assert " ".join(first) in follow(synth, "patients=60", "patients=8")
    # Five documents and a study each, two reports of the stage, and the misdated note.
    smaller = imported.replace("371", "51").replace("60", "8").replace("57 more", "5 more")
    assert follow(first) == smaller
    assert {*doc_blocks(PAGE, "csv")[0].splitlines()} < {
        *Path("cohort/events.csv").read_text().splitlines()
    }
    assert "52 rows" in follow(second)

    Path("cohort/questions.yaml").write_text(doc_blocks(PAGE, "yaml")[0])
    assert flagged.splitlines()[1] in follow(check)
    with Path("cohort/flags.csv").open(encoding="utf-8-sig", newline="") as file:
        flags = list(csv.DictReader(file))
    assert sorted((flag["episode"], flag["code"]) for flag in flags) == [
        ("1", "answer_in_text"),
        ("3", "later_date"),
        ("7", "answer_in_text"),
    ]
    with Path("cohort/flags.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(flags[0]))
        writer.writeheader()
        writer.writerows(flag | {"decision": "drop"} for flag in flags)

    shown = follow(show)
    assert "Note: Referral" in shown and "EBER" in shown and "cT2" not in shown
    assert len(list(Path("shown").glob("*.png"))) == 16
    with Server(lambda received: "Answer: A") as server:
        printed = follow([*run, "slices=1"], "http://127.0.0.1:8000/v1", server.url)
    assert "runs/clinic/report.html" in printed
    assert not any(re.search(r"cT\dN\d|back at work", str(each.json)) for each in server.received)
    arms = summary("runs/clinic")["arms"]
    assert list(arms) == ["full", "no_images"]
    assert arms["full"]["metrics"]["task_accuracy"]["n"] == 15  # one treatment is blank
    assert arms["full"]["metrics"]["strict"]["n"] == 7


def test_a_handover_refuses_the_keys_of_episodes(tmp_path):
    outcome = cli("synth", "handover=true", "twins=true", f"out={tmp_path}")
    assert outcome.code == 2 and "Drop twins=" in outcome.err
