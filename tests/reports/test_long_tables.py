"""A cohort whose patients each have phases of their own."""

import json

import pytest

import carepath
from tests.helpers import cli, episode, summary, task, write_cohort
from tests.reports.runs import sheets_in, text_of


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """In each patient's own phase the gold is A, A, then B, and the model always says A."""
    folder = tmp_path_factory.mktemp("phases")
    patients = [episode(f"p{n}") for n in range(6)]
    for each in patients:
        own = (f"visit of {each['id']}", 9)
        each["tasks"] += [task(f"t{n}", *own, gold, group="own") for n, gold in enumerate("AAB")]
        each["tasks"][-1]["role"] = "treatment"
    words = write_cohort(folder / "cohort", patients)
    return carepath.run(*words, "model=majority", "arms=[full]", f"out={folder / 'run'}")


def test_one_patients_phase_has_its_own_counts(run):
    rates = summary(run.path)["arms"]["full"]["by_phase"]["visit of p3"]
    counts = {name: (rate["k"], rate["n"], rate["baseline"]) for name, rate in rates.items()}
    assert counts == {"task_accuracy": (2, 3, 2 / 3), "all_right": (0, 1, 0)}
    assert rates["all_right"]["high"] == pytest.approx(0.975)


def test_the_summary_is_written_as_python_gets_it(run):
    written = (run.path / "summary.json").read_text(encoding="utf-8")
    assert written == json.dumps(run.summary, indent=1, ensure_ascii=False) + "\n"


def test_a_table_that_the_page_cuts_is_whole_in_its_files(run, tmp_path, monkeypatch):
    monkeypatch.setattr("carepath.report.html.overview.MOST_ROWS", 7)
    monkeypatch.setattr("carepath.report.sections.breakdowns._MOST_STEPS", 7)
    cli("report", run.path, "--out", tmp_path / "page.html", "--tables", tmp_path)
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "the first 7 of 8 rows" in page
    assert "8 phases are too many to draw" in page
    assert "Visit of p4" in page
    assert "Visit of p5" not in page
    assert sheets_in(tmp_path)["accuracy-by-phase"][-1][1] == "Visit of p5"
    assert all("Visit of p5" in text_of(tmp_path / f"appendix.{x}") for x in ("md", "tex"))
