"""Flat question sets, as invented rows in each set's layout."""

import base64
import csv
import io
import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from carepath.benchmarks.vqa import rows as readers
from carepath.benchmarks.vqa.cohort import Vqa
from carepath.cohort.cohort import load_cohort
from carepath.errors import InputError
from tests.helpers import (
    Server,
    answers,
    cli,
    doc_commands,
    episode,
    summary,
    task,
    write_cohort,
    write_picture,
)

CHOICES = {"A": "CT", "B": "MRI"}


def write(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".json":
        path.write_text(json.dumps(rows))
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    else:
        with path.open("w", newline="") as file:
            table = csv.DictWriter(file, rows[0], delimiter="\t" if path.suffix == ".tsv" else ",")
            table.writeheader()
            table.writerows(rows)
    return path


def png(seed, side=16):
    pixels = np.random.default_rng(seed).integers(0, 255, (side, side), np.uint8)
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def encoded(seed, side=16):
    return base64.b64encode(png(seed, side)).decode()


def load(path, **keys):
    return list(load_cohort(Vqa(path=path, **keys)))


def shown(patient):
    return [Path(entry.path[0]).read_bytes() for entry in patient.timeline if entry.path]


# The file, its row, where its picture lies, and the id, cluster, options and gold that it means.
LAYOUTS = {
    "vqa-rad": (
        "test.json",
        {"qid": 7, "image_name": "s1.jpg", "answer": 2, "answer_type": "CLOSED ", "h": "LEAK"},
        "images/s1.jpg",
        ("7", "images/s1.jpg", {}, "2"),
    ),
    "slake": (
        "test.json",
        {"qid": 7, "img_id": 3, "img_name": "x3/source.jpg", "answer": "肺", "triple": ["LEAK"]},
        "imgs/x3/source.jpg",
        ("7", "3", {}, "肺"),
    ),
    "pmc-1": (
        "test.csv",
        {"Figure_path": "PMC12_F1.jpg", "Anwser": "A", "Answer_label": "B"}
        | {"Choice A": " A:B ", "Choice B": " B: A"},
        "images/PMC12_F1.jpg",
        ("1", "PMC12", {"A": "B", "B": "A"}, "B"),
    ),
    "pmc-2": (
        "test_2.csv",
        {"index": 7.0, "Figure_path": "PMC12_F1.jpg", "Caption": "LEAK", "Answer": "B"}
        | {"Choice A": "A:CT", "Choice B": "B:MRI"},
        "figures/PMC12_F1.jpg",
        ("7", "PMC12", CHOICES, "B"),
    ),
    "medxpert-hub": (
        "test.jsonl",
        {"id": "MM-1", "question": "Which?\nAnswer Choices: (A) CT (B) MRI", "label": "B"}
        | {"options": CHOICES, "images": ["m.jpeg"]},
        "images/m.jpeg",
        ("MM-1", "images/m.jpeg", CHOICES, "B"),
    ),
    "medxpert-github": (
        "test.jsonl",
        {"id": "MM-1", "label": ["B"], "images": [{"image_path": "m.jpeg"}]}
        | {"options": [{"letter": x, "content": text} for x, text in CHOICES.items()]},
        "images/m.jpeg",
        ("MM-1", "images/m.jpeg", CHOICES, "B"),
    ),
    "omnimed": (
        "QA_information/Open-access/One.json",
        {"question_id": "One_1", "gt_answer": "A", "image_path": "Images/One/o.png"}
        | {"option_A": "O", "option_B": "A", "option_C": None},
        "Images/One/o.png",
        ("One_1", "Images/One/o.png", {"A": "O", "B": "A"}, "B"),
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_set_is_read_as_it_comes(tmp_path, layout):
    name, row, picture, meant = LAYOUTS[layout]
    write_picture(tmp_path / picture)
    (patient,) = load(write(tmp_path / name, [{"question": "Which?"} | row]))
    (task,) = patient.tasks
    assert (patient.id, patient.cluster, task.options, task.answer) == meant
    assert (task.question, patient.timeline[0].path) == ("Which?", (str(tmp_path / picture),))
    assert "LEAK" not in patient.model_dump_json()


@pytest.mark.parametrize("held_whole", [0, 2**20])
def test_a_tsv_holds_borrows_and_lists_pictures(tmp_path, monkeypatch, held_whole):
    monkeypatch.setattr(readers, "HELD_WHOLE", held_whole)
    cells = ["2", encoded(1), repr([encoded(2), encoded(1)]), "3"]
    asked = {"question": "Which\tone?\nSay.", "hint": "A scan.", "answer": "B", "C": ""}
    rows = [
        {"index": n, "image": x, "A": "CT", "B": "None"} | asked for n, x in enumerate(cells, 1)
    ]
    found = {patient.id: patient for patient in load(write(tmp_path / "set.tsv", rows))}
    one, two = [png(1)], [png(2), png(1)]
    assert {name: shown(of) for name, of in found.items()} == {
        "1": one,
        "2": one,
        "3": two,
        "4": two,
    }
    assert found["1"].cluster == found["2"].cluster != found["3"].cluster
    assert found["1"].tasks[0].options == {"A": "CT", "B": "None"}
    assert found["1"].tasks[0].question == asked["question"]
    assert found["1"].timeline[-1].text == "A scan."


def test_embedded_pictures_are_never_all_in_memory(tmp_path):
    rows = [{"image": encoded(n, 300), "question": "Q?", "answer": "no"} for n in range(60)]
    path = write(tmp_path / "set.tsv", rows)
    load(write(tmp_path / "warm.tsv", rows[:1]))
    tracemalloc.start()
    try:
        assert len(load(path)) == 60
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 3
    finally:
        tracemalloc.stop()


@pytest.mark.extra
def test_parquet_is_clustered_by_the_pictures_content(tmp_path):
    import pyarrow.parquet

    rows = [
        {"image": {"bytes": png(seed), "path": None}, "question": "Q?", "answer": gold}
        for seed, gold in [(1, "yes"), (2, "pons"), (1, "no")]
    ]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "test-0.parquet")
    first, second, third = load(tmp_path)
    assert first.cluster == third.cluster != second.cluster
    assert (shown(second), second.tasks[0].phase, third.tasks[0].phase) == (
        [png(2)],
        "open",
        "yes_no",
    )


def test_named_columns_win_and_rows_can_be_chosen(tmp_path):
    write_picture(tmp_path / "a.png")
    row = {"file": "a.png", "question": "unused", "Q": "Where?", "A": "pons", "who": "k1"}
    path = write(tmp_path / "own.csv", [row | {"lang": "EN"}, row | {"lang": "zh"}])
    columns = {"image": "file", "question": "Q", "answer": "A", "patient": "who"}
    (patient,) = load(path, columns=columns, where={"lang": "en"})
    (task,) = patient.tasks
    assert (patient.cluster, task.question, task.options, task.answer) == (
        "k1",
        "Where?",
        {},
        "pons",
    )


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"answer": "E"}, r"row 2, column 'answer': 'E' is no option"),
        ({"image": "9"}, r"row 2, column 'image': no row with a picture has the index 9"),
        ({"image": "QUJD" * 30}, r"row 2, column 'image': it holds no picture"),
        ({"image": "[print('a.png')]"}, r"row 2, column 'image': a list may hold only texts"),
        ({"image": "gone.png"}, r"row 2: .*gone.png is missing"),
        ({"image": "../a.png"}, r"row 2: .*leaves the cohort folder"),
        ({"answer": None, "truth": "A"}, r"row 2: no column for `answer`.*cohort.columns.answer="),
    ],
)
def test_a_bad_row_is_named(tmp_path, change, said):
    row = {"index": 1, "image": encoded(1), "question": "Q?", "answer": "A"} | CHOICES | change
    path = write(tmp_path / "set.tsv", [{k: v for k, v in row.items() if v is not None}])
    with pytest.raises(InputError, match=f"set.tsv, {said}"):
        load(path)


def test_a_run_is_matched_carefully_and_can_be_regraded(tmp_path):
    said = {
        "Q1?": ("Basilar artery", "The image shows the basilar artery."),
        "Q2?": ("Basilar artery", "It is not the basilar artery."),
        "Q3?": ("CSF", "Answer: cerebrospinal fluid"),
        "Q4?": ("Left", "Answer: on the right"),
        "Q5?": ("yes", "Yes, or maybe no."),
        "Q6?": ("no", "No."),
    }
    write_picture(tmp_path / "a.png")
    rows = [
        {"image": "a.png", "question": q, "answer": a, "Caption": "LEAK"}
        for q, (a, _) in said.items()
    ]
    run = tmp_path / "run"

    def respond(received):
        text = json.dumps(received.json)
        if received.json["model"] == "mock":
            return next(reply for question, (_, reply) in said.items() if question in text)
        verdict = "met" if "cerebrospinal" in text else "error"
        return json.dumps({"verdict": verdict, "quote": "Answer", "reason": "By its meaning."})

    def right():
        return [int(row["episode"]) for row in answers(run) if row["correct"]]

    with Server(respond) as server:
        words = ["cohort=vqa", f"cohort.path={write(tmp_path / 'q.csv', rows)}", *server.words]
        done = cli("run", *words, "arms=[full]", f"out={run}")
        assert (done.code, right()) == (0, [1, 6])
        assert "LEAK" not in json.dumps([each.json for each in server.received])
        scores = summary(run)["arms"]["full"]["short_answers"]
        assert (scores["right"]["k"], scores["exact"]["k"], scores["right"]["n"]) == (1, 0, 4)
        assert scores["token_recall"]["value"] == 2 / 4
        assert scores["token_f1"]["value"] == pytest.approx((4 / 6 + 4 / 7) / 4)

        assert (cli("score", run, "matching=exact").code, right()) == (0, [6])
        assert "needs a judge" in cli("score", run, "matching=judge").err
        judge = ["judge=openai", "judge.name=j", f"judge.base_url={server.url}"]
        for words in (["matching=judge", *judge], judge, []):
            assert (cli("score", run, *words).code, right()) == (0, [1, 3, 6])
        assert len(server.received) == 6 + 2


def test_fields_of_any_cohort_are_matched(tmp_path):
    fields = {"site": {"answer": "pons"}, "side": {"answer": "left"}}
    task = {"id": "t", "phase": "diagnosis", "cutoff": 2, "question": "Where?", "fields": fields}
    cohort = write_cohort(tmp_path / "cohort", [episode(tasks=[task])])
    with Server(lambda _: "site: It is in the pons\nside: on the left") as server:
        cli("run", *cohort, *server.words, "matching=exact", f"out={tmp_path / 'run'}")
        assert not answers(tmp_path / "run")[0]["correct"]
        cli("run", *cohort, *server.words, "matching=careful", f"out={tmp_path / 'run'}")
        assert answers(tmp_path / "run")[0]["correct"]
        assert len(server.received) == 1


def test_the_real_questions_load(shared):
    patients = load(shared / "data/vqa-rad-head/questions.json")
    assert (len(patients), len({patient.cluster for patient in patients})) == (119, 60)
    assert sum(patient.tasks[0].phase == "yes_no" for patient in patients) == 46
    assert sum(patient.strata["answer_type"] == "OPEN" for patient in patients) == 65


def test_random_guesses_yes_or_no_here_and_in_no_other_cohort(tmp_path):
    rows = [{"question": f"Is {n} odd?", "answer": "yes", "image": encoded(0)} for n in range(40)]
    chosen = ["cohort=vqa", f"cohort.path={write(tmp_path / 'q.jsonl', rows)}"]
    words = ["run", "model=random", "arms=[full]"]
    assert cli(*words, *chosen, f"out={tmp_path / 'vqa'}").code == 0
    given = [row["answer"] for row in answers(tmp_path / "vqa")]
    assert set(given) == {"yes", "no"} and 10 <= given.count("yes") <= 30
    own = episode(tasks=[task("q", "yes_no", 9, "yes", options={}, group="yes_no")])
    assert cli(*words, *write_cohort(tmp_path / "c", [own]), f"out={tmp_path / 'own'}").code == 0
    assert [row["answer"] for row in answers(tmp_path / "own")] not in (["yes"], ["no"])


def test_a_question_without_an_answer_is_named_and_left_out(tmp_path):
    golds = {"q1": "no", "q2": " ", "q3": None, "q4": [""], "q5": 0, "q6": False}
    rows = [{"id": name, "image": "", "question": "Q?", "answer": x} for name, x in golds.items()]
    cohort = load_cohort(Vqa(path=write(tmp_path / "q.json", rows)))
    assert cohort.ids == ["q1", "q5", "q6"]
    assert "q.json, item 2: the question q2 has no answer" in cohort.findings.warnings[0]
    assert "3 questions had no answer, and had to be left out." in cohort.findings.notes
    with pytest.raises(InputError, match="No row has an answer"):
        load(write(tmp_path / "q.json", rows[1:4]))


@pytest.mark.parametrize("name", ["q.json", "q.csv"])
@pytest.mark.parametrize(
    ("stem", "named"), [("image_", None), ("image_", "image_1"), ("Fig ", "Fig 1")]
)
def test_numbered_pictures_are_all_shown_in_order(tmp_path, name, stem, named):
    cells = {f"{stem}{n}": None if n == 3 else encoded(n) for n in (10, 2, 1, 3)}
    path = write(tmp_path / name, [{"question": "Grown?", "answer": "no"} | cells])
    (patient,) = load(path, columns={"image": named} if named else {})
    assert shown(patient) == [png(1), png(2), png(10)]
    assert [entry.label for entry in patient.timeline] == ["image 1", "image 2", "image 10"]
    assert shown(load(path, columns={"image": f"{stem}2"})[0]) == [png(2)]


@pytest.mark.parametrize(
    ("names", "pooled"),
    [
        (["dev", "test"], False),
        (["SlakeValidation", "slake_testset"], False),
        (["train", "rest"], False),
        (["test-0", "test-1"], True),
        (["cervical", "device", "testis"], True),
    ],
)
def test_splits_are_not_scored_as_one(tmp_path, names, pooled):
    for name in names:
        write(tmp_path / f"{name}.jsonl", [{"image": "", "question": "Q?", "answer": "no"}])
    if pooled:
        assert len(load(tmp_path)) == len(names)
    else:
        with pytest.raises(InputError, match="holds several splits"):
            load(tmp_path)


def test_a_split_column_is_chosen_from(tmp_path):
    rows = [{"image": "", "question": "Q?", "answer": "no", "split": x} for x in ("dev", "test")]
    path = write(tmp_path / "q.tsv", rows)
    with pytest.raises(InputError, match=r"row 3: the splits dev and test .*cohort.where.split="):
        load(path)
    assert [len(load(path, where={"split": x})) for x in ("test", ["dev", "test"])] == [1, 2]


def test_a_letter_beside_unread_options_is_no_short_answer(tmp_path):
    row = {"image": "", "question": "Q?", "option1": "CT", "option2": "MRI", "answer": "B"}
    path = write(tmp_path / "q.json", [row])
    with pytest.raises(InputError, match=r"no options were read. If 'option1' holds some"):
        load(path)
    (patient,) = load(path, columns={"option_a": "option1", "option_b": "option2"})
    assert patient.tasks[0].options == CHOICES


def test_a_no_in_the_questions_own_words_counts_for_always_no(tmp_path):
    golds = {"脾脏正常吗?": "不正常", "肺健康吗?": "不健康", "图中包含肝脏吗?": "不包含"}
    golds |= {"有肿瘤吗?": "没有", "肝脏正常吗?": "正常", "肾脏正常吗?": "正常"}
    rows = [{"image": "", "question": asked, "answer": gold} for asked, gold in golds.items()]
    path = write(tmp_path / "q.json", rows)
    assert {patient.tasks[0].group for patient in load(path)} == {"yes_no"}
    words = ["cohort=vqa", f"cohort.path={path}", "model=majority", "arms=[full]"]
    assert cli("run", *words, f"out={tmp_path / 'run'}").code == 0
    rate = summary(tmp_path / "run")["arms"]["full"]["metrics"]["task_accuracy"]
    assert (rate["k"], rate["baseline"]) == (4, pytest.approx(4 / 6))


def test_a_class_label_does_not_stand_in_for_a_missing_answer(tmp_path):
    rows = [{"image": "", "question": "What?", "answer": x, "label": "sick"} for x in ("", "pons")]
    assert [patient.tasks[0].answer for patient in load(write(tmp_path / "q.csv", rows))] == [
        "pons"
    ]


def test_numbered_options_do_not_leave_an_open_question(tmp_path):
    row = {"image": "", "question": "Which?", "option_1": "CT", "option_2": "MRI", "answer": "MRI"}
    path = write(tmp_path / "q.csv", [row])
    with pytest.raises(InputError, match="If 'option_2' holds some"):
        load(path)
    [patient] = load(path, columns={"option_a": "option_1", "option_b": "option_2"})
    assert (patient.tasks[0].options, patient.tasks[0].answer) == (CHOICES, "B")


def test_a_gap_in_the_option_columns_or_a_hash_sign_loses_nothing(tmp_path):
    row = {"question": "# of lesions?", "image": encoded(0), "A": "one", "B": "two", "D": "four"}
    [patient] = load(write(tmp_path / "q.csv", [row | {"n": "7", "answer": "D"}]))
    assert patient.tasks[0].options == {"A": "one", "B": "two", "D": "four"}


def test_the_command_in_the_docs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [{"image": f"{n}.png", "question": "Is there a mass?", "answer": "yes"} for n in (1, 2)]
    write(tmp_path / "testset.json", rows)
    for n in (1, 2):
        (tmp_path / f"{n}.png").write_bytes(png(n, side=64))
    [words] = doc_commands("docs/vqa.md")
    with Server(lambda received: "Answer: yes") as server:
        outcome = cli(*words, *server.words, "out=run")
    assert outcome.code == 0, outcome.err
    assert summary("run")["arms"]["swapped_images"]["metrics"]["task_accuracy"]["k"] == 2
