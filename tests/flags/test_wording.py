import json
import re

import pytest

from carepath.cohort.episode import Episode
from carepath.flags.answers import answer_flags
from carepath.flags.any_case import AnyCase
from carepath.flags.statements import sentences_of
from carepath.flags.terms import POINT, hints_of, narrowed, terms_of
from scripts.bench_flags import cases_in
from tests.helpers import ROOT

STAGES = {"A": "T1", "B": "T2", "C": "T3"}


def test_each_case_gets_its_code():
    cases = list(cases_in(ROOT / "tests/flags/cases.yaml"))
    assert len(cases) > 150
    assert [(case.text, case.found) for case in cases if case.expected not in case.found] == []


@pytest.mark.parametrize(
    ("question", "options"),
    [
        ("What is the T category?", "T1, T2, T3, T4"),
        ("What is the N category?", "N0, N1, N2, N3"),
        ("What is the stage?", "Stage I, Stage II, Stage III, Stage IV"),
        ("Which treatment?", "Surgery, Chemotherapy, Radiotherapy, Targeted therapy, Surveillance"),
        ("Which treatment?", "Lobectomy, Chemoradiotherapy, Endocrine therapy, Supportive care"),
    ],
)
def test_ordinary_sentences_are_not_flagged_whatever_the_gold(question, options, tmp_path):
    texts = (ROOT / "tests/flags/ordinary.txt").read_text(encoding="utf-8").splitlines()
    golds = options.split(", ")
    asked = [{"question": question, "options": golds, "gold": x, "clean": texts} for x in golds]
    (file := tmp_path / "cases.json").write_text(json.dumps(asked))
    assert {case.text for case in cases_in(file) if case.found != {"clean"}} == set()


def test_the_quick_look_at_a_sentence_misses_no_term():
    for case in cases_in(ROOT / "tests/flags/cases.yaml"):
        for _, sentence in sentences_of(narrowed(case.text)):
            terms = {POINT if POINT in term else term for term in terms_of(sentence)}
            missed = terms - hints_of(sentence) - {"induction", "期"}
            assert not missed, sentence


@pytest.mark.parametrize(
    "text", ["İİ RİSK of T2", "a rıſk", "无 MDT.", "mdt2", "Riſ\u212a", "none"]
)
def test_the_quick_search_ignores_case_as_re_does(text):
    source = r"\bMDT\W|risk(?: of [TN]\d)?"
    found = AnyCase(source).search(text), re.search(source, text, re.I)
    assert len({each and each.span() for each in found}) == 1


def note(text, at=1, name="note", **keys):
    return {"id": name, "at": at, "kind": "note", "text": text} | keys


def asked(name="t", cutoff=5, **keys):
    own = {"question": "What is the T category?", "options": STAGES, "answer": "C"}
    return {"id": name, "phase": "staging", "cutoff": cutoff} | own | keys


@pytest.mark.parametrize(
    ("timeline", "tasks", "expected"),
    [
        ([note("cT3N0")], [asked()], [("t", "note", "answer_in_text")]),
        ([note("cT3N0")], [asked(needs=["note"])], []),
        ([note("cT3N0")], [asked(shows=[])], []),
        ([note("cT3N0", available_at=6)], [asked()], []),
        ([note(None, report="cT3N0")], [asked()], []),
        ([note("cT2N0"), note("See the scan.", 2, "new", corrects="note")], [asked()], []),
        ([note("cT2N0")], [asked(accept=["B"])], [("t", "note", "answer_in_text")]),
        ([note("cT3N0")], [asked(), asked("again", 300)], [("t", "note", "answer_in_text")]),
        (
            [note("cT3N0", 5, ordered_by={"task": "t", "option": "A"})],
            [asked(), asked("later")],
            [("later", "note", "answer_in_text")],
        ),
        ([], [asked(question="He has cT3 disease. Which T?")], [("t", "", "answer_in_text")]),
        ([], [asked(question="Say whether it is T3 or not.")], []),
        (
            [note("cT3N0")],
            [asked(answer=None, options=None, fields={"t": {"options": STAGES, "answer": "B"}})],
            [("t", "note", "gold_conflict")],
        ),
        ([note("cT3N0")], [asked(answer="T3", options=None)], [("t", "note", "answer_in_text")]),
    ],
)
def test_only_what_a_task_sees_and_asks_about_counts(timeline, tasks, expected):
    episode = Episode.model_validate({"id": "p", "timeline": timeline, "tasks": tasks})
    assert [(*flag.tasks, flag.entry, flag.code) for flag in answer_flags(episode)] == expected
