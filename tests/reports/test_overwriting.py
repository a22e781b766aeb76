"""A command replaces only its own unchanged output, and what is shared lies apart."""

import shutil
from pathlib import Path

import pytest

from tests.helpers import ROOT, cli, episode, write_cohort, write_picture
from tests.reports.runs import sheets_in


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Two clinical runs with other results."""
    folder = tmp_path_factory.mktemp("overwriting")
    for name, colour in (("a", 50), ("b", 200)):
        picture = write_picture(folder / f"{name}/scan.png", (colour, 0, 0)).name
        keys = {"source": "clinical", "picture": picture}
        strata = [{"strata": {f"site {name}": f"s{n}"}} for n in range(5)]
        words = write_cohort(
            folder / name, [episode(f"p{n}", **keys, **strata[n]) for n in range(5)]
        )
        model = "oracle" if name == "a" else "random"
        assert cli("run", *words, f"model={model}", f"out={folder}/run-{name}").code == 0
    return folder


@pytest.fixture(autouse=True)
def _in_a_copy(made, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(made, tmp_path / "here"))


def files(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("table run-{} out=o/paper.tex", "paper.tex"),
        ("table run-{} out=o/paper.csv", "paper.csv"),
        pytest.param("table run-{} out=o/paper.pdf", "paper.pdf", marks=pytest.mark.extra),
        ("report run-{} --out o/page.html", "page.html"),
        ("report run-{} --tables o", "scores.csv"),
        ("gate run-{} milestone --out o", "acceptance.md"),
        ("scan {} --sheet o/sheet.png", "sheet.png"),
        ("show cohort=folder cohort.path={} model=random out=o", "001.png"),
    ],
)
def test_only_a_commands_own_unchanged_output_is_replaced(command, file):
    def refused():
        before, outcome = files("o"), cli(*command.format("a").split())
        return (outcome.code, f"{file} " in outcome.err, files("o")) == (2, True, before)

    (path := Path("o", file)).parent.mkdir()
    path.write_text("Three years of work.")
    assert refused()
    path.unlink()
    assert cli(*command.format("a").split()).code == 0
    first = path.read_bytes()
    assert [name for name in files("o") if name.stat().st_mode & 0o077] == []
    assert cli(*command.format("b").split()).code in (0, 1)
    assert path.read_bytes() != first
    path.write_bytes(path.read_bytes() + b"A remark by hand.")
    assert refused()


def test_tables_of_an_earlier_report_do_not_stay_among_the_new():
    for run in ("run-a", "run-b"):
        assert cli("report", run, "--tables", "t").code == 0
    assert [name for name in sheets_in(Path("t")) if "by-site" in name] == ["by-site-b"]


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize(
    ("first", "then"),
    [
        ("report run-a", "report run-a --no-cases --out run-a/report.html"),
        ("report run-a --out o/x.html", "report run-a --no-cases --out o/x.html"),
        ("report run-a --no-cases --out o/x.html", "report run-a --out o/x.html"),
        ("report run-a --out o/x.html", "table run-a out=o/x.html"),
        ("table run-a out=o/x.html", "report run-a --out o/x.html"),
        ("report run-a --tables o", "report run-a --no-cases --tables o"),
        ("report run-a --out o/x.html", "report run-a --no-cases --tables o"),
        ("report run-a", "report run-a --no-cases --tables run-a"),
    ],
)
def test_one_kind_of_output_neither_replaces_nor_joins_another(first, then, listed):
    assert cli(*first.split()).code == 0
    if not listed:  # as in a copy without hidden files
        Path("o/.carepath-written").unlink(missing_ok=True)
    before = files(".")
    assert (cli(*then.split()).code, files(".")) == (2, before)
    assert cli(*first.split()).code == 0


def test_nothing_else_joins_tables_for_sharing():
    assert cli("report", "run-a", "--no-cases", "--tables", "o").code == 0
    before = files(".")
    for command in (
        "report run-a --tables o",
        "report run-a -o o/x.html",
        "table run-a out=o/x.md",
        "export run-a format=sft out=o",
        "run model=oracle limit=1 out=o",
    ):
        assert (cli(*command.split()).code, files(".")) == (2, before)


def test_a_runs_own_page_is_written_by_either_command():
    for command in ("report", "score", "report"):
        assert cli(command, "run-a", *["extraction=official"] * (command == "score")).code == 0


def test_an_audit_replaces_an_audit_alone():
    run = shutil.copytree(ROOT / "tests/compat/format-1-full/run", "old")
    assert cli("audit", run).code == 0
    Path("old/audit.json").write_text('{"mine": 1}')
    assert (cli("audit", run).code, Path("old/audit.json").read_text()) == (2, '{"mine": 1}')


def test_synth_keeps_a_patient_that_was_edited():
    words = "synth", "patients=2", "scans=false", "out=s"
    assert [cli(*words).code for _ in range(2)] == [0, 0]
    assert "passed over" not in cli("check", "cohort=folder", "cohort.path=s").err
    (file := Path("s/s0-p0002.yaml")).write_text("# Corrected by a clinician.")
    assert (cli(*words).code, file.read_text()) == (2, "# Corrected by a clinician.")
