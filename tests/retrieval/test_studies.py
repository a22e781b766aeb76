"""Length, position and searching again, with models whose behaviour is known."""

import html
import json
import re

import carepath
from tests.helpers import (
    answers,
    cli,
    doc_blocks,
    doc_commands,
    episode,
    summary,
    task,
    write_cohort,
)
from tests.retrieval.records import chores, last_text, note, patient, play, text_of


class Ends(carepath.Model):
    """It reads only the first and the last 300 characters of its prompt."""

    async def generate(self, request):
        text = "\n".join(message.text for message in request.messages)
        return carepath.Reply(f"Answer: {'A' if 'deaf' in text[:300] + text[-300:] else 'B'}")


def deaf(name, notes):
    timeline = [*chores(range(notes)), note("ears", notes // 2, "The audiogram shows deafness.")]
    asked = {"needs": "ears", "question": "Audiogram?"}
    tasks = [
        task("dx", "diagnosis", notes * 3 // 4, **asked),
        task("rx", "treatment", notes, **asked),
    ]
    return episode(name, timeline=timeline, tasks=tasks)


def test_a_model_that_reads_only_the_ends_loses_the_middle(tmp_path):
    cohort = write_cohort(tmp_path / "c", [deaf("short", 4), deaf("long", 120)])
    words = f"model._target_={__name__}.Ends", "experiment=position", f"out={tmp_path / 'run'}"
    assert cli("run", *cohort, *words).code == 0
    arms = summary(tmp_path / "run")["arms"]
    # The long record has about 660 tokens at `dx` and 870 at `rx`.
    right = {
        name: {limit: (of["k"], of["n"]) for limit, of in arm["retrieval"]["by_length"].items()}
        for name, arm in arms.items()
    }
    assert right["needs_first"] == right["needs_last"] == {"500": (2, 2), "1000": (2, 2)}
    assert right["needs_middle"] == right["full"] == {"500": (2, 2), "1000": (0, 2)}
    assert arms["needs_middle"]["uses"] == ["needs"]


def test_position_moves_the_needs_with_their_dates_and_nothing_else(tmp_path):
    timeline = [note("ears", 1, "Deaf.", available_at=3), *chores([0, 2, 4, 5])]
    tasks = [task("dx", "diagnosis", 2), task("rx", "treatment", 9, needs="ears")]
    for arm, days in (("first", "10245"), ("middle", "02145"), ("last", "02451")):
        played = play(
            tmp_path / arm, [episode(timeline=timeline, tasks=tasks)], f"arms=[needs_{arm}]"
        )
        text = "\n".join(map(text_of, played.sent[1]["messages"]))
        assert "".join(re.findall(r"\[Day (\d)\]", text)) == days and "[Day 1] Note\nDeaf." in text


def test_a_second_search_follows_what_the_first_found(tmp_path):
    timeline = [note("drug", 0, "Zorbex caused a rash."), note("lead", 1, "Therapy was Zorbex.")]
    data = patient([*timeline, *chores(range(2, 30))], "Was the therapy tolerated?")

    def respond(received):
        text = last_text(received.json)
        return "Answer: A" if "search query" not in text else "Zorbex" * ("Zorbex" in text)

    played = play(tmp_path, [data], "arms=[bm25,iterative]", "context_tokens=36", respond=respond)
    assert "drug" not in played.shown("bm25") and {"drug", "lead"} <= {*played.shown("iterative")}
    assert played.rows[1]["queries"] == ["Zorbex"]
    assert played.summary["arms"]["iterative"]["usage"]["calls"] == 3


class Writer(carepath.Model):
    async def generate(self, request):
        return carepath.Reply("<think>lunch</think>creatinine")


def test_an_aux_model_writes_the_query(tmp_path):
    data = patient([note("kidney", 0, "Creatinine 141."), *chores(range(1, 30))], "Renal state?")
    words = ["arms=[bm25]", "arm.bm25.rewrites=1", "arm.bm25.aux=own", "context_tokens=36"]
    played = play(tmp_path, [data], *words, f"aux.own._target_={__name__}.Writer")
    assert len(played.sent) == 1 and "kidney" in played.shown("bm25")


def test_accuracy_against_budget_is_one_plot(tmp_path):
    """Behind the audiogram lie 100 newer notes of 12 tokens each."""

    def respond(received):
        return f"Answer: {'A' if 'deaf' in last_text(received.json) else 'B'}"

    data = patient([note("ears", 0, "Audiogram: deaf."), *chores(range(1, 101))], "Audiogram?")
    play(tmp_path, [data], "experiment=context_length", respond=respond)
    page = (tmp_path / "run" / "report.html").read_text(encoding="utf-8")
    plots = [json.loads(html.unescape(x)) for x in re.findall(r'data-plot="([^"]*)"', page)]
    [[plot]] = [plot["panels"] for plot in plots if plot["title"] == "Task accuracy against budget"]
    assert plot["steps"] == ["500 tokens", "2,000 tokens", "8,000 tokens", "whole record"]
    assert {of["name"]: [p and p["value"] for p in of["points"]] for of in plot["series"]} == {
        "full": [None, None, None, 1],
        "latest": [0, 1, 1, None],
        "bm25": [1, 1, 1, None],
    }


def test_a_shared_report_keeps_the_study_and_no_figure_by_length(tmp_path):
    cohort = write_cohort(tmp_path / "c", [deaf("short", 4), deaf("long", 120)])
    run, shared = tmp_path / "run", tmp_path / "shared.html"
    assert cli("run", *cohort, "model=random", "experiment=context_length", f"out={run}").code == 0
    assert cli("report", run, "--no-cases", "--out", shared).code == 0
    whole, page = (html.unescape(f.read_text("utf-8")) for f in (run / "report.html", shared))
    assert "by the record's length" in whole and "by the record's length" not in page
    assert "Retrieval study" in page and re.search(r'"name": ?"bm25"', page)


def test_the_walk_in_the_docs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    smaller = {"patients=20": "patients=2", "noise=300": "noise=20"}
    (tmp_path / "my_retriever.py").write_text(doc_blocks("docs/retrieval.md", "python")[0])
    commands = doc_commands("docs/retrieval.md")
    for words in commands:
        outcome = cli(*(smaller.get(word, word) for word in words))
        assert outcome.code == 0, (words, outcome.err)
        assert words[0] != "run" or "Retrieval study" in outcome.out
    assert len(commands) == 5
    assert any("AJCC" in str(row.get("references")) for row in answers("runs/rag"))
