"""A question is written once, and each synthetic patient's row gives its gold and its cutoff."""

import json
from datetime import date

import docx
import openpyxl
import pytest

from carepath import InputError
from carepath.cohort.hashes import unread_hash
from tests.helpers import cli
from tests.tables.samples import changed, delimited, load, read

EVENTS = [
    ["patient", "date", "text"],
    ["007", "2024-01-03", "Nosebleeds."],
    ["012", "2024-02-05", "Blocked ear."],
]
PATIENTS = [
    ["Patient ID", "Name", "Sex", "Diagnosis date", "cT", "cN", "Chemo"],
    ["007", "Secret One", "F", "2024-01-25", "T3", "N1", "1"],
    ["012", "Secret Two", "M", "2024-02-20", "t1", "N0", "0"],
]
QUESTIONS = """\
- id: t
  phase: staging
  question: What is the T category?
  options: [T1, T2, T3, T4]
  answer: {column: cT}
  cutoff: {column: Diagnosis date, plus_days: 10}
- id: n
  phase: staging
  question: What is the N category?
  options: [N0, N1]
  answer: {column: cN}
  cutoff: {column: Diagnosis date, plus_days: 10}
- id: 1.10
  phase: treatment
  question: Give chemotherapy?
  options: [Yes, No]
  answer: {column: Chemo, map: {1: Yes, 0: No, 9: null}}
  cutoff: {column: Diagnosis date, plus_days: 14}
"""
GOLDS = {
    "007": [("t", "2024-02-04", "C"), ("n", "2024-02-04", "B"), ("1.10", "2024-02-08", "A")],
    "012": [("t", "2024-03-01", "A"), ("n", "2024-03-01", "A"), ("1.10", "2024-03-05", "B")],
}


def write(folder, patients=PATIENTS, questions=QUESTIONS, events=EVENTS):
    files = {"events.csv": delimited(events), "questions.yaml": questions}
    for name, text in (files | ({"patients.csv": delimited(patients)} if patients else {})).items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def golds(folder, **settings):
    return {
        each["id"]: [(task["id"], task["cutoff"], task["answer"]) for task in each["tasks"]]
        for each in read(folder, **settings)
    }


def one(keys, cell):
    """The first patient's task, for a question with these keys about the column X."""
    question = f"- {{id: q, phase: staging, question: Which, cutoff: 2024-03-01, {keys}}}"
    return changed(changed(PATIENTS, 1, X=cell), 2, X=cell), question


def test_golds_and_cutoffs_come_from_each_row(tmp_path):
    assert golds(write(tmp_path)) == GOLDS
    cohort = load(tmp_path, strata=["Sex"], columns={"cluster": "Name"})
    assert [(each.strata, each.cluster) for each in cohort] == [
        ({"sex": "F"}, "Secret One"),
        ({"sex": "M"}, "Secret Two"),
    ]
    assert cohort["007"].tasks[2].options == {"A": "Yes", "B": "No"}
    assert cohort.findings.warnings == cohort.findings.notes == []


def test_a_workbook_as_a_hospital_keeps_it(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Column", "Meaning"], ["cT", "Clinical T"], ["Patient ID", "Ours"]]:
        book.active.append(row)
    sheet = book.create_sheet("2024")
    sheet.append(["Registry"])
    sheet.merge_cells("A1:G1")
    sheet.append(["MRN", *PATIENTS[0][1:]])
    sheet.append([7, "x", "F", date(2024, 1, 25), "T3", "N1", 1.0])
    sheet.append([12, "y", "M", 45342, "T1", "N0", 0])  # 20 February 2024
    sheet["A3"].number_format = sheet["A4"].number_format = "000"
    book.save(tmp_path / "clinic.xlsx")
    assert golds(write(tmp_path, None), columns={"patient": "MRN"}) == GOLDS


@pytest.mark.parametrize(
    ("keys", "cell", "expected"),
    [
        ("options: [No, Yes], answer: {column: x, map: {1: Yes}}", "1.0", {"answer": "B"}),
        ("options: [No, Yes], answer: {column: x}", "TRUE", {"answer": "B"}),
        ("options: [1.1, 1.10], answer: {column: x}", "1.10", {"answer": "B"}),
        ("options: [3, 2, 1], answer: {column: x}", "1", {"answer": "C"}),
        ("options: [Some, None, NA], answer: {column: x}", "NA", {"answer": "C"}),
        ("options: [Pos, Neg], answer: {column: x, map: {+: Pos, '-': B}}", "-", {"answer": "B"}),
        ("options: {T1: yes, T2: no}, answer: {column: x}", "t2", {"answer": "T2"}),
        ("options: a1 | b1, answer: {column: x}", "b1", {"answer": "B"}),
        ("options: [L, M, N], answer: [{column: x}]", "M", {"answer": ["B"]}),
        ("options: [L, M, N], answer: [{column: x, map: {3: N}}]", "L; 3", {"answer": ["A", "C"]}),
        ("options: [L, M, N], answer: A, accept: {column: x}", "M|N", {"accept": ["B", "C"]}),
        ("answer: {column: x}", "2.0", {"answer": "2", "accept": ["2.0"]}),
        (
            "fields: {f: {options: [L, M], answer: {column: x}}}",
            "M",
            {"fields": {"f": {"options": {"A": "L", "B": "M"}, "answer": "B"}}},
        ),
    ],
)
def test_a_cell_finds_its_option(tmp_path, keys, cell, expected):
    task = read(write(tmp_path, *one(keys, cell)))[0]["tasks"][0]
    assert {key: task[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"cT": "T3a"}, r"row 3, column `cT`: 'T3a' fits none of the options 'T1'"),
        ({"cT": "D"}, "'D' fits none"),
        ({"cT": "2"}, "'2' fits none"),
        ({"cT": "-"}, "'-' fits none"),
        ({"cT": "#REF!"}, "'#REF!' fits none"),
        ({"cT": "T2, T3"}, "'T2, T3' fits none"),
        ({"Diagnosis date": ""}, "row 3, column `Diagnosis date`: there is a gold but no cutoff"),
        ({"Diagnosis date": "soon"}, "row 3, column `Diagnosis date`: 'soon' is not a time"),
        ({"Diagnosis date": "03/04/2024"}, "row 3: 03/04/2024 could be day-first"),
        ({"Patient ID": "007"}, r"row 3: '007' is also in .*patients.csv, row 2"),
        ({"Patient ID": "12"}, "row 3: '12' has no events. The other table has '012'"),
        ({"Patient ID": "7"}, "row 3: '7' has no events. The other table has '007'"),
        ({"Patient ID": ""}, "row 3: the patient is missing"),
    ],
    ids=str,
)
def test_a_faulty_row_is_named(tmp_path, cells, message):
    with pytest.raises(InputError, match=f"has 1 fault:\n.*{message}"):
        load(write(tmp_path, changed(PATIENTS, 2, **cells)))


@pytest.mark.parametrize(
    ("typed", "slip", "message"),
    [
        ("column: cN", "column: cNN", r"line 7: .*patients.csv has no column 'cNN'.*cN"),
        ("plus_days: 14", "plus_day: 14", r"line 18: tasks\[1.10\].cutoff: unknown key 'plus_day'"),
        ("plus_days: 14", "plus_days: 2 weeks", "line 18: .*whole number"),
        ("0: No", "0: Never", r"line 17: .*'Never' is no option"),
        ("[N0, N1]", "[N0, N1: yes]", r"line 10: tasks\[n\].options.B: should be text"),
        ("[N0, N1]", "{column: Name, B: N1}", "line 10: .*no column is sent to a model"),
        ("Give chemotherapy?", "{column: Name}", "line 15: .*should be text"),
        ("id: n", "id: t", "line 7: .*duplicate id"),
    ],
)
def test_a_faulty_question_is_named_once(tmp_path, typed, slip, message):
    with pytest.raises(InputError, match=f"questions.yaml, {message}") as caught:
        load(write(tmp_path, questions=QUESTIONS.replace(typed, slip)))
    assert "patients.csv, row" not in str(caught.value)


@pytest.mark.parametrize("blank", [{"cN": ""}, {"cN": "NA"}, {"Chemo": "9"}], ids=str)
def test_a_blank_gold_is_counted_and_gives_no_easier_success(tmp_path, blank):
    cohort = load(write(tmp_path, changed(PATIENTS, 2, **blank)))
    assert [(len(each.tasks), each.has_strict) for each in cohort] == [(3, True), (2, False)]
    assert cohort.findings.notes[0].startswith("Left out for a blank gold: 1 task (")


def test_a_question_that_never_arose_leaves_strict_success(tmp_path):
    relapse = (
        "- {id: r, phase: treatment, question: Next, answer: {column: R}, cutoff: {column: On}}"
    )
    patients = changed(PATIENTS, 1, R="Surgery", On="2024-02-06")
    cohort = load(write(tmp_path, patients, QUESTIONS + relapse))
    assert [task.id for task in cohort["007"].tasks] == ["t", "n", "r", "1.10"]
    assert cohort["012"].has_strict and len(cohort["012"].tasks) == 3
    assert cohort.findings.notes[-1].endswith("has no gold and no cutoff: 1 patient.")


def test_a_stage_that_was_never_filled_in_gives_no_easier_success(tmp_path):
    questions = QUESTIONS.replace("Diagnosis date, plus_days: 10", "T date", 1)
    patients = changed(changed(PATIENTS, 1, **{"T date": "2024-01-30"}), 2, cT="")
    assert [each.has_strict for each in load(write(tmp_path, patients, questions))] == [True, False]


@pytest.mark.parametrize("word", ["Total", "Mean:", "合计"])
def test_a_row_of_sums_is_no_patient(tmp_path, word):
    cohort = load(write(tmp_path, [*PATIENTS, [word, "2", "", "", "2", "2", "1"]]))
    assert (cohort.ids, cohort.findings.notes) == (["007", "012"], [])


def test_a_prompt_that_quotes_a_left_out_task_goes_with_it(tmp_path):
    questions = QUESTIONS.replace("question: Give chemotherapy?", "prompt: You said {{n}}. Treat?")
    cohort = load(write(tmp_path, changed(PATIENTS, 2, cN=""), questions))
    assert [task.id for task in cohort["012"].tasks] == ["t"]
    assert "2 tasks (n 1, 1.10 1)" in cohort.findings.notes[0]


def test_a_phase_in_full_width_letters_does_not_leave_strict_success(tmp_path):
    with pytest.raises(InputError, match="Did you mean staging"):
        load(write(tmp_path, questions=QUESTIONS.replace("staging", "ｓｔａｇｉｎｇ", 1)))


def test_patients_in_one_table_only_are_counted(tmp_path):
    cohort = load(write(tmp_path, changed(PATIENTS, 2, **{"Patient ID": "099"})))
    assert cohort.ids == ["007"]
    assert cohort.findings.notes == [
        "Left out, having no tasks: 1 patient.",
        "Left out, having no events: 1 patient.",
    ]


def test_tables_that_share_no_patient_show_their_ids(tmp_path):
    with pytest.raises(InputError, match="Its ids are P7, and those of the events 007"):
        load(write(tmp_path, changed(PATIENTS[:2], 1, **{"Patient ID": "P7"})))


def test_a_run_states_what_was_left_out_and_keeps_no_other_column(tmp_path):
    write(tmp_path, changed(PATIENTS, 2, cN=""))
    cohort, out = ("cohort=tables", f"cohort.path={tmp_path}"), tmp_path / "run"
    assert cli("run", *cohort, "model=majority", f"out={out}").code == 0
    summary = json.loads((out / "summary.json").read_text())
    note = "Left out for a blank gold: 1 task (n 1), among the table"
    assert note in json.dumps(summary) and note in (out / "report.html").read_text()
    assert summary["arms"]["full"]["metrics"]["strict"]["n"] == 1
    assert "Secret" not in json.dumps(read(tmp_path))


def test_tasks_beside_questions_are_not_chosen_between(tmp_path):
    (write(tmp_path) / "tasks.csv").write_text("patient")
    with pytest.raises(InputError, match=r"has questions\.yaml.* tasks\.csv\. Keep one"):
        load(tmp_path)
    assert golds(tmp_path, questions=tmp_path / "questions.yaml") == GOLDS


def with_report(folder, path):
    return write(folder, events=changed(changed(EVENTS, 1, text=""), 1, path=path))


def test_a_document_is_its_entrys_text(tmp_path):
    hashes = set()
    for text in ("A mass.", "No mass."):
        document = docx.Document()
        document.add_paragraph(text)
        document.save(tmp_path / "T3; died.docx")
        episode = load(with_report(tmp_path, "T3; died.docx"))["007"]
        entry = {"at": "2024-01-03", "id": "note-1", "kind": "note", "text": text}
        assert episode.as_data()["timeline"] == [entry]
        hashes.add(unread_hash(episode))
    assert len(hashes) == 2


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("empty.txt", "empty.txt holds no text"),
        ("gone.pdf", "gone.pdf is missing from"),
        ("../outside.txt", "leaves the cohort folder"),
        ("link.txt", "leaves the cohort folder"),
        ("scan.png | empty.txt", "scan.png stands beside a document"),
    ],
)
def test_a_document_that_cannot_be_used_is_named_by_its_row(tmp_path, path, message):
    (folder := tmp_path / "cohort").mkdir()
    (tmp_path / "outside.txt").write_text("Private")
    (folder / "link.txt").symlink_to(tmp_path / "outside.txt")
    (folder / "empty.txt").touch()
    with pytest.raises(InputError, match=f"events.csv, row 2, column `path`: .*{message}"):
        load(with_report(folder, path))


def test_check_says_once_what_was_left_out_and_for_whom(tmp_path):
    write(tmp_path, changed(PATIENTS, 2, cN=""))
    checked = cli("check", "cohort=tables", f"cohort.path={tmp_path}")
    assert (checked.out + checked.err).count("Left out for a blank gold") == 1
    assert "among the table's 2 patients. Patient ids: " in checked.err
