"""`report --no-cases` holds no text of the cohort's, and no figure of fewer than five patients."""

import random
from importlib.util import find_spec
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest

from carepath.cohort.episode import Episode
from carepath.report.sharing import Strata
from tests.helpers import cli, episode, task, write_cohort, write_picture
from tests.reports.runs import everything_in, sheets_in, text_of
from tests.rubrics.judged import write_rows

MARK = "zq7mark"


def marked(field, patient=""):
    return f"{MARK}-{field}{patient}"


def marked_episode(folder, n, own):
    """Every field that can hold free text does. With `own`, no two patients' texts are alike."""

    def text(field):
        return marked(field, n if own else "")

    options = {text("label"): text("option"), "B": text("wrong")}
    picture = write_picture(folder / f"{text('picture')}.png").name
    rubric = [{"id": text("criterion"), "dimension": "safety_adherence", "text": text("rule")}]
    asked = {"cutoff": 9, "question": text("question"), "meta": {text("key"): text("meta")}}
    chosen = asked | {"options": options, "answer": [text("label"), "B"][n % 2]}
    return {
        "id": marked("id", n),
        "source": "synthetic",
        "cluster": marked("cluster", n // 2),
        "strata": {marked("stratum"): marked("value", n), "site": "north"},
        "meta": {"twin_tasks": [marked("task")], text("key"): text("meta")},
        "timeline": [
            {"id": text("note"), "at": 0, "kind": "note", "label": text("l"), "text": text("t")},
            {"id": text("scan"), "at": 1, "kind": "imaging", "path": picture}
            | {"label": text("series"), "report": text("report"), "when": text("when")},
        ],
        "tasks": [
            chosen | {"id": marked("task"), "phase": "staging", "needs": [text("note")]},
            chosen | {"id": text("grouped"), "phase": "staging", "group": text("group")},
            asked
            | {"id": "typed", "phase": "staging", "answer": text("gold"), "accept": [text("a")]},
            asked
            | {"id": "form", "phase": "staging", "fields": {text("field"): {"answer": text("f")}}},
            chosen
            | {"id": "odd", "phase": text("phase"), "role": "treatment", "prompt": text("p")},
            asked | {"id": "open", "phase": text("phase"), "rubric": rubric},
        ],
    }


@pytest.mark.parametrize("own", [False, True])
def test_a_marker_in_every_text_reaches_no_output(tmp_path, own):
    folder = tmp_path / marked("folder")
    episodes = [marked_episode(folder / marked("cohort"), n, own) for n in range(10)]
    cohort = write_cohort(folder / marked("cohort"), episodes)
    # The last reply is missing, which leaves a reason that names its file.
    replies = [
        {"episode": e["id"], "task": t["id"], "response": f"{marked('why')}\nAnswer: {marked('x')}"}
        for e in episodes
        for t in e["tasks"]
    ][:-1]
    verdicts = [
        {"episode": e["id"], "task": "open", "criterion": e["tasks"][-1]["rubric"][0]["id"]}
        | {"verdict": "met", "reason": marked("reason")}
        for e in episodes
    ]
    words = ["model=replay", f"model.path={write_rows(folder / f'{MARK}.jsonl', replies)}"]
    words += ["judge=replay", f"judge.path={write_rows(folder / f'{MARK}-j.jsonl', verdicts)}"]
    words += [f"model.name={folder / 'weights'}"]
    runs = folder / marked("a"), folder / marked("b")
    for run, arms in zip(
        runs, ("[full,no_images,lesion_hidden,bm25]", "[no_history]"), strict=True
    ):
        outcome = cli("run", *cohort, *words, f"arms={arms}", f"out={run}")
        assert outcome.code == 3, outcome.err
    assert marked("option") in everything_in(runs[0] / "report.html")

    for chosen in (runs[:1], runs):
        out = tmp_path / f"shared-{len(chosen)}"
        outcome = cli("report", *chosen, "--no-cases", "--out", out / "a.html", "--tables", out)
        assert outcome.code == 0, outcome.err
        page = everything_in(out / "a.html")
        assert all(text in page for text in ("Confusion", "north", "weights", "Open answers"))
        if own and find_spec("matplotlib"):
            words = "--no-cases", "--out", out / "a.html", "--figures", out
            assert cli("report", *chosen, *words).code == 0
            assert "weights" in text_of(out / "the-composition-gap.pdf")
        files = (f"{x.name} {text_of(x)}" for x in out.glob("*.[cmptx]*"))
        assert not [text for text in (page, *files) if MARK in text.lower()]


def test_small_strata_are_hidden_with_those_that_would_give_them_away(tmp_path):
    sites = ["north"] * 9 + ["south"] * 6 + ["east"]
    stages = {"A": "T1", "B": "T4"}
    episodes = [
        episode(
            f"p{n}",
            # North less w, x less south, and all less a would each leave one or two patients.
            strata={"site": site, "ward": "w" if n < 8 else "x", "rare": "ab"[n == 0]},
            tasks=[task("t-stage", "staging", 2, "AB"[n % 2], options=stages)],
        )
        for n, site in enumerate(sites)
    ]
    words = [*write_cohort(tmp_path / "cohort", episodes), "model=random", "arms=[full]"]
    assert cli("run", *words, f"out={tmp_path / 'run'}").code == 0
    assert cli("report", tmp_path / "run", "--no-cases", "--tables", tmp_path / "t").code == 0
    sheets = sheets_in(tmp_path / "t")
    assert {row[0] for x in sheets if x.startswith("by-") for row in sheets[x][1:]} == {"w", "x"}
    assert ("t-stage", "T4") in [row[1:3] for row in sheets["confusion-counts"]]


def strata_shown(patients, skipped=(), each=1):
    """The arm `other` leaves out the episodes in `skipped`. A person has `each` in a row."""
    strata = Strata()
    for n, given in enumerate(patients):
        made = Episode.model_validate(episode(f"p{n}", strata=given, cluster=f"c{n // each}"))
        tasks = [SimpleNamespace(task=task, verdicts={}) for task in made.tasks]
        marks = {(arm, 0): tasks for arm in ("full", "other")[: 1 if n in skipped else 2]}
        strata.add(SimpleNamespace(episode=made, tasks=marks))
    return strata.shown()[0]


def test_strata_of_five_are_shown_unless_an_arm_leaves_some_out():
    patients = [{"site": "abc"[n // 5]} for n in range(15)]
    assert {value for _, value in strata_shown(patients)} == {"a", "b", "c"}
    assert {value for _, value in strata_shown(patients, skipped=[14])} == {"a"}


def test_no_sum_or_difference_of_the_totals_shown_rests_on_four_patients():
    chance, kept = random.Random(0), 0
    for _ in range(12):
        keys = {key: chance.choices("abc", (6, 5, 1), k=15) for key in ("site", "sex", "stage")}
        shown = strata_shown([{key: of[n] for key, of in keys.items()} for n in range(15)])
        totals = np.array([[True] * 15, *(np.array(keys[k]) == v for k, v in shown)], float)
        without = np.array([np.delete(totals, few, axis=1) for few in combinations(range(15), 4)])
        assert (np.linalg.matrix_rank(without) == np.linalg.matrix_rank(totals)).all()
        kept += len(shown)
    assert kept > 12


@pytest.mark.parametrize("patients", [4, 5])
def test_a_confusion_table_needs_five_patients(patients, tmp_path):
    episodes = [episode(f"p{n}", tasks=[task("stage", "staging", 2)]) for n in range(patients)]
    words = [*write_cohort(tmp_path / "cohort", episodes), "model=oracle", f"out={tmp_path}/run"]
    assert cli("run", *words).code == 0
    assert cli("report", tmp_path / "run", "--no-cases", "--tables", tmp_path).code == 0
    assert ("confusion-counts" in sheets_in(tmp_path)) == (patients == 5)


def shared_text(folder, episodes):
    words = [*write_cohort(folder / "cohort", episodes), "model=oracle", f"out={folder}/run"]
    assert cli("run", *words).code == 0
    assert cli("report", folder / "run", "--no-cases", "--tables", folder / "t").code == 0
    tables = (file.name + text_of(file) for file in folder.glob("t/*"))
    return " ".join([everything_in(folder / "run/report-no-cases.html"), *tables])


def test_six_visits_are_one_person(tmp_path):
    keys = {"source": "clinical", "cluster": "ann", "tasks": [task("stage", "staging", 2)]}
    visits = [episode(f"v{n}", strata={"who": MARK}, **keys) for n in range(6)]
    others = [episode(f"p{n}", source="clinical", strata={"who": "rest"}) for n in range(6)]
    text = shared_text(tmp_path, visits + others)
    assert MARK not in text and "confusion-counts" not in text
    assert "by-who" not in text  # all less the rest is that person


def test_six_questions_are_one_person(tmp_path):
    picture = write_picture(tmp_path / "a.png").name
    rows = [
        {"question": f"Is it {n}?", "answer": "yes", "image": picture, "patient_id": n // 6}
        | {"category": marked("case", n // 6), "question_type": ["plane", "organ"][n % 2]}
        for n in range(36)
    ]
    words = ["cohort=vqa", f"cohort.path={write_rows(tmp_path / 'q.jsonl', rows)}", "model=oracle"]
    assert cli("run", *words, f"out={tmp_path}/run").code == 0
    assert cli("report", tmp_path / "run", "--no-cases").code == 0
    page = everything_in(tmp_path / "run/report-no-cases.html")
    assert MARK not in page and "organ" in page


def test_no_sum_or_difference_rests_on_the_visits_of_four_people():
    chance, kept, people = random.Random(0), 0, np.arange(24) // 2
    for _ in range(12):
        keys = {key: chance.choices("abc", (6, 5, 1), k=24) for key in ("scanner", "response")}
        keys["site"] = np.repeat(chance.choices("ab", k=12), 2).tolist()
        shown = strata_shown([{key: of[n] for key, of in keys.items()} for n in range(24)], each=2)
        totals = np.array([[True] * 24, *(np.array(keys[k]) == v for k, v in shown)], float)
        without = np.array([totals[:, ~np.isin(people, few)] for few in combinations(range(12), 4)])
        assert (np.linalg.matrix_rank(without) == np.linalg.matrix_rank(totals)).all()
        kept += len(shown)
    assert kept > 12


def test_clinical_totals_of_a_few_people_are_refused(tmp_path):
    words = write_cohort(tmp_path / "c", [episode(f"p{n}", source="clinical") for n in range(6)])
    for limit in (4, 5, 6):
        cli("run", *words, "model=oracle", f"limit={limit}", f"out={tmp_path}/{limit}")
    for runs, code in (("4", 2), ("56", 2), ("5", 0)):
        page = tmp_path / f"{runs}.html"
        outcome = cli("report", *(tmp_path / run for run in runs), "--no-cases", "--out", page)
        assert (outcome.code, page.exists()) == (code, not code)
        assert ("fewer than 5 people" in outcome.err) == bool(code)
