"""`carepath table`, on replayed models whose results are known. Every gold is A."""

import csv

import pytest

from tests.helpers import cli, episode, write_cohort
from tests.rubrics.judged import write_rows

RIGHT = {"good": (20, 4), "near": (19, 19), "poor": (5, 15)}
"""Of 20 patients, those right with images and without."""


def play(folder, model, out, *words, arms="full,no_images"):
    rows = [
        {"episode": f"p{n}", "task": task, "arm": arm, "response": f"Answer: {'BA'[n < right]}"}
        for arm, right in zip(("full", "no_images"), RIGHT[model], strict=True)
        for n in range(20)
        for task in ("dx", "rx")
    ]
    cohort = write_cohort(folder / "cohort", [episode(f"p{n}") for n in range(20)])
    replies = ["model=replay", f"model.path={write_rows(folder / f'{model}.jsonl', rows)}"]
    words = [*cohort, *replies, f"model.name={model}", f"arms=[{arms}]", *words]
    assert cli("run", *words, f"out={folder / out}").code == 0
    return folder / out


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("table")
    for model in RIGHT:
        play(folder, model, f"models/model={model}")
    for slices in (16, 2):
        play(folder, "good", f"slices/slices={slices}", f"slices={slices}", arms="full")
    return folder


def table(out, *words):
    done = cli("table", *words, f"out={out}")
    assert done.code == 0, done.err
    text = out.read_text(encoding="utf-8")
    if out.suffix == ".csv":
        return [line[:4] for line in csv.reader(text.splitlines())]
    lines = [line[2:-2].split(" | ") for line in text.splitlines() if line.startswith("| ")]
    return {name: [cell.split(" (")[0] for cell in cells] for name, *cells in lines}


def test_models_by_arms_with_paired_marks_and_the_baseline(folder, tmp_path):
    # 16 lost and 10 gained of 20 are significant; the 1 between good and near is not.
    # no_images is a control, and so has no star.
    assert table(tmp_path / "t.md", folder / "models") == {
        "model": ["full", "no_images"],
        ":--": ["--:", "--:"],
        "good": ["100.0%★", "20.0%↓"],
        "near": ["95.0%★", "95.0%"],
        "poor": ["25.0%", "75.0%↑"],
        "constant answer": ["100.0%", "100.0%"],
    }
    turned = table(tmp_path / "t.md", folder / "models", "rows=arm")
    assert turned["no_images"] == ["20.0%↓", "95.0%", "75.0%↑"]


def test_a_sweep_by_its_setting_and_runs_that_would_share_a_cell(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(folder / "slices")
    out = tmp_path / "t.csv"
    assert table(out, ".", "rows=slices") == [
        ["slices", "arm", "k", "n"],
        ["2", "full", "20", "20"],
        ["16", "full", "20", "20"],
    ]
    names = [line[0] for line in table(out, "slices=16", "slices=2")[1:]]
    assert names == ["good (slices=16)", "good (slices=2)"]
    assert "also differ in model" in cli("table", ".", "../models", "rows=slices").out


def test_a_run_with_more_arms_joins_the_row(folder, tmp_path):
    fewer = play(folder, "poor", "fewer", arms="full")
    lines = table(tmp_path / "t.csv", fewer, folder / "models/model=poor")
    assert lines[1:] == [["poor", "full", "5", "20"], ["poor", "no_images", "15", "20"]]


def test_runs_with_different_trials_are_ranked_on_those_that_all_have(folder, tmp_path):
    runs = folder / "models/model=good", play(folder, "poor", "thrice", "trials=3", arms="full")
    found = table(tmp_path / "t.md", *runs, "arm=full")
    assert (found["good"], found["poor"]) == (["100.0%★"], ["25.0%"])
    assert "different numbers of trials" in (tmp_path / "t.md").read_text(encoding="utf-8")
    assert "thrice is compared on the first 1 of its 3 trials" in cli("compare", *runs).out


def test_an_arm_is_named_by_its_run_and_paired_within_it(folder, tmp_path):
    runs = play(folder, "good", "alone", arms="full"), folder / "models/model=poor"
    found = table(tmp_path / "t.md", *runs, "rows=arm", "columns=phase")
    # Against good's 20 of 20, poor's 15 would be no gain.
    assert {name: cells[0] for name, cells in found.items() if "(" in name} == {
        "full (model=good)": "100.0%★",
        "full (model=poor)": "25.0%",
        "no_images (model=poor)": "75.0%↑",
    }
    lines = table(tmp_path / "t.csv", folder / "slices", runs[1], "arm=full")
    assert [line[0] for line in lines[1:]][:2] == ["good (slices=2)", "good (slices=16)"]
    assert lines[3][0].startswith("poor (slices=")


@pytest.mark.parametrize(
    ("word", "said"),
    [
        ("rows=slice", "slices"),
        ("metric=acuracy", "task_accuracy"),
        ("colums=arm", "columns"),
        ("arm=ful", "full"),
        ("out=t.xlsx", ".tex"),
        ("nowhere", "nowhere"),
    ],
)
def test_a_slip_is_named(folder, word, said):
    done = cli("table", folder / "slices", word)
    assert done.code == 2 and said in done.err


def test_report_combines_a_folder_of_runs(folder):
    assert cli("report", folder / "models").code == 0
    assert "good vs poor" in (folder / "models/report.html").read_text(encoding="utf-8")
