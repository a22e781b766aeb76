"""An incomplete run gives no figure that is known to be off, and each export of it says so."""

import csv
import json

import pytest

import carepath
from tests.helpers import Response, Server, cli, episode, summary, write_cohort
from tests.reports.runs import sheets_in


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """A whole run, and one in which the calls of one of the two patients failed."""
    folder, patients = tmp_path_factory.mktemp("runs"), [episode("p1"), episode("p2")]
    for patient in patients:
        patient["timeline"][0]["cost"] = 5
    words = [*write_cohort(folder / "cohort", patients), "trials=2", "model.retries=0"]
    with Server() as server:
        assert cli("run", *words, *server.words, f"out={folder / 'whole'}").code == 0
        server.respond = lambda got: Response(500) if "of p2" in str(got.json) else "Answer: A"
        assert cli("run", *words, *server.words, f"out={folder / 'part'}").code == 3
    return folder / "whole", folder / "part"


def test_figures_that_would_blame_the_model_wait(runs):
    whole, part = (summary(run)["arms"]["full"] for run in runs)
    assert (whole["orders"]["mean_cost"], whole["path"]["first_failure"]["patients"]) == (5, {})
    assert (part["orders"]["mean_cost"], part["orders"]["missed"], part["path"]) == (None,) * 3
    assert ["trials" in arm["metrics"]["strict"] for arm in (whole, part)] == [True, False]


@pytest.mark.parametrize("extension", ["csv", "md", "tex", "html"])
def test_a_table_says_so_in_every_format(runs, tmp_path, extension):
    for run, code in zip(runs, (0, 3), strict=True):
        file = tmp_path / f"{run.name}.{extension}"
        assert cli("table", run, f"out={file}").code == code
        text = file.read_text(encoding="utf-8").rpartition("</style>")[2]
        assert ("incomplete" in text) == bool(code)


def test_every_row_of_a_reports_csv_files_says_so(runs, tmp_path):
    cli("report", runs[1], "--out", tmp_path / "page.html", "--tables", tmp_path / "tables")
    texts = [file.read_text(encoding="utf-8") for file in tmp_path.glob("tables/*.csv")]
    rows = [row for text in texts for row in csv.DictReader(text.splitlines())]
    assert {row["warning"] for row in rows} == {"incomplete"}
    sheets = sheets_in(tmp_path / "tables").values()
    assert {row[-1] for rows in sheets for row in rows} == {"warning", "incomplete"}


def test_frames_and_comparisons_say_so(runs):
    both = carepath.open_runs(*runs)
    for frame in (both.metrics, both.answers):
        assert set(zip(frame["run"], frame["complete"], strict=True)) == {
            ("whole", True),
            ("part", False),
        }
    assert not carepath.compare(*runs)["complete"].any()
    assert json.loads(cli("compare", *runs, "--json").out)["complete"] is False


def test_a_short_answer_is_matched_by_meaning_by_default(tmp_path):
    side = {"id": "side", "phase": "diagnosis", "cutoff": 9, "question": "Side?", "answer": "left"}
    cohort = write_cohort(tmp_path / "cohort", [episode(tasks=[side])])
    with Server(lambda received: "It is on the left.") as server:
        run = carepath.run(*cohort, *server.words, f"out={tmp_path / 'run'}")
    assert run.answers["correct"].tolist() == [True]
