"""Shuffled options are the same questions, with the same right answers."""

import json
from collections import Counter

import pytest

from carepath.cohort.cohort import load_cohort
from carepath.cohort.folder import Folder
from tests.helpers import cli

TESTS = ["MRI", "A CT scan", "PET", "Core biopsy"]
PATIENTS = 40


def task(name="q", **keys):
    asked = {"id": name, "phase": "diagnosis", "cutoff": 1, "question": "Which?"}
    return (
        asked
        | ({} if keys.keys() & {"fields", "rubric"} else {"options": TESTS, "answer": "A"})
        | keys
    )


def write(folder, *tasks, **keys):
    rows = [{"id": f"p{n}", "tasks": tasks} | keys for n in range(PATIENTS)]
    (folder / "all.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder


def load(folder, **keys):
    return load_cohort(Folder(path=folder, shuffle_options=True, **keys))


def orders(cohort, index=0):
    return Counter(tuple(each.tasks[index].options.values()) for each in cohort)


def test_the_order_depends_on_patient_and_task_alone(tmp_path):
    cohort = load(write(tmp_path, task(), task("again")))
    assert {each.tasks[0].answer for each in cohort} == set("ABCD")
    assert any(each.tasks[0].options != each.tasks[1].options for each in cohort)
    assert cohort.findings.notes == ["Options were shuffled in 80 of 80 tasks with options."]
    alone = load(write(tmp_path, task("again")), ids=["p7"])
    assert alone["p7"].tasks[0] == cohort["p7"].tasks[1]


def test_a_letter_in_a_medical_name_is_no_label(tmp_path):
    assert len(orders(load(write(tmp_path, task(options=["B-cell lymphoma", "颈部B超"]))))) == 2


def test_twins_get_one_order(tmp_path):
    assert len(orders(load(write(tmp_path, task(), cluster="c", meta={"twin_tasks": ["q"]})))) == 1


def test_every_letter_moves_with_its_option(tmp_path):
    tasks = [
        task(answer="b", accept=["C"]),
        task("set", question="All?", answer=["A", "C"], accept=[["A", "D"]]),
        task("parts", fields={"f": {"options": TESTS, "answer": "D"}}),
        task("plan", fits={"given": ["q"], "answers": {"A": ["B"], "C": ["A", "D"]}}),
        task(
            "said", prompt="{{x}}", fills={"x": {"task": "set", "map": {"C": "pet"}, "omit": "A"}}
        ),
    ]
    by = [{"task": "q", "option": "C"}, {"task": "parts", "field": "f", "option": "A"}]
    timeline = [
        {"id": n, "at": 2, "kind": "lab", "text": "x", "ordered_by": each}
        for n, each in enumerate(by)
    ]
    for episode in load(write(tmp_path, *tasks, timeline=timeline)):
        one, several, parts, plan, said = episode.tasks
        field, fill = parts.fields["f"], said.fills["x"]

        def texts(part, labels):
            return [part.options[label] for label in labels]

        assert list(one.options) == list("ABCD")
        assert texts(one, [one.answer, *one.accept]) == ["A CT scan", "PET"]
        assert texts(several, several.answer + several.accept[0]) == [
            "MRI",
            "PET",
            "MRI",
            "Core biopsy",
        ]
        assert field.options[field.answer] == "Core biopsy"
        assert {one.options[key]: texts(plan, fit) for key, fit in plan.fits.answers.items()} == {
            "MRI": ["A CT scan"],
            "PET": ["MRI", "Core biopsy"],
        }
        assert texts(several, [*fill.map, *fill.omit]) == ["PET", "MRI"]
        assert one.options[episode.timeline[0].ordered_by.option] == "PET"
        assert field.options[episode.timeline[1].ordered_by.option] == "MRI"
        assert list(said.options.values()) == TESTS


@pytest.mark.parametrize("closing", ["None of the above", "All of these.", "Both", "以上都不是"])
def test_a_closing_option_keeps_the_same_options_above_it(tmp_path, closing):
    cohort = load(write(tmp_path, task(options=["MRI", "CT", closing, "PET"])))
    assert set(orders(cohort)) == {("MRI", "CT", closing, "PET"), ("CT", "MRI", closing, "PET")}


@pytest.mark.parametrize(
    "tasks",
    [
        *(
            [task(options=["MRI", "CT", text])]
            for text in (
                *("Both A and B", "a and b", "A only", "A+B", "Ａ和Ｂ", "AB均是", "Panel C"),
                *("The above, plus PET", "The first two", "Options 1 and 2"),
            )
        ),
        [task(options={"T1": "small", "T2": "large"}, answer="T1")],
        [task(question="Which? If unsure, choose D.")],
        [task(question="Which? (A) MRI (B) CT (C) PET (D) biopsy")],
        [task(), task("why", question="为什么不选B？")],
        [
            task(),
            task(
                "why",
                role="none",
                rubric=[{"id": 1, "dimension": "decision_quality", "text": "Rejects option B"}],
            ),
        ],
    ],
    ids=lambda tasks: str(tasks[-1])[60:],
)
def test_what_depends_on_the_order_stays_and_is_counted(tmp_path, tasks):
    cohort = load(write(tmp_path, *tasks))
    assert orders(cohort) == orders(load_cohort(Folder(path=tmp_path)))
    assert "depends on the order" in cohort.findings.notes[0]


def test_recorded_letters_are_scored_only_in_their_own_order(tmp_path):
    (folder := tmp_path / "cohort").mkdir()
    cohort = ("cohort=folder", f"cohort.path={write(folder, task())}")
    key = "cohort.shuffle_options=true"

    def replay(run, *keys):
        replies = f"model.path={tmp_path / run / 'answers.jsonl'}"
        return cli("run", *cohort, *keys, "model=replay", replies, f"out={tmp_path / 'again'}")

    assert "A is right in" in cli("check", *cohort, "model=majority").out
    assert "A is right in" not in cli("check", *cohort, key, "model=majority").out
    for name, keys in (("plain", ()), ("shuffled", (key,))):
        assert cli("run", *cohort, *keys, "model=majority", f"out={tmp_path / name}").code == 0
    for refused in (replay("plain", key), replay("shuffled")):
        assert refused.code == 2 and "another order of options" in refused.err
    assert replay("shuffled", key).code == 0
    rows = (tmp_path / "again" / "answers.jsonl").read_text().splitlines()
    assert [json.loads(row)["correct"] for row in rows] == [True] * PATIENTS
