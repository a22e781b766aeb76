"""The examples on the core pages, run as typed, and what holds for every page."""

import re
import runpy
import sys
from pathlib import Path

import pytest

from carepath._util.settings import Settings
from carepath.cli import COMMANDS, main
from carepath.config.schema import Config
from carepath.synth.recipe import Recipe
from carepath.training.export import SftExport
from tests.helpers import ROOT, Server, cli, completion, doc_blocks, doc_commands, summary

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def save(path, page, language):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(doc_blocks(page, language)[0], encoding="utf-8")


def follow(page, old="", new=""):
    printed = []
    for words in doc_commands(page):
        outcome = cli(*(word.replace(old, new) for word in words))
        assert outcome.code == 0, (words, outcome.err)
        printed.append(outcome.out)
    return printed


def test_episodes():
    save("patients/p001.yaml", "docs/episodes.md", "yaml")
    checked, shown = follow("docs/episodes.md")
    assert "No faults found" in checked
    assert "Pathology: nasopharynx (result pending)" in shown and "carcinoma" not in shown


def test_configuration():
    save("lab/experiment/quick.yaml", "docs/configuration.md", "yaml")
    first, second = follow("docs/configuration.md")
    assert "majority on demo (2 synthetic patients)" in first
    assert "random on demo (2 synthetic patients)" in second and "blank_images" in second


def counting(received):
    """As a real server does: a token for four letters, and a fixed number for a picture."""
    contents = (message["content"] for message in received.json["messages"])
    parts = [p for x in contents for p in ([{"text": x}] if isinstance(x, str) else x)]
    tokens = sum(len(part["text"]) // 4 if "text" in part else 256 for part in parts)
    return completion("Answer: A") | {"usage": {"prompt_tokens": tokens, "completion_tokens": 3}}


def test_tutorial():
    """With a served model, as its third step offers."""
    with Server(counting, "/weights") as server:
        served = ["model=openai", f"model.base_url={server.url}"]
        show, run, synth, check = doc_commands("docs/tutorial.md")
        fewer = [word.replace("patients=20", "patients=2") for word in synth]
        shown, ran, *rest = (cli(*words) for words in (show, run + served, fewer, check))
    assert [each.code for each in (shown, ran, *rest)] == [0] * 4
    assert doc_blocks("docs/tutorial.md", "text")[0] in shown.out
    assert "conflicting_images" in ran.out and "2 synthetic" in rest[1].out


def test_models():
    with Server() as server:
        _, checked = follow("docs/models.md", "http://127.0.0.1:8000/v1", server.url)
    assert len(server.received) == summary("runs/served")["usage"]["model"]["calls"] > 0
    assert "costing" in checked


def test_runs(capsys):
    exec(doc_blocks("docs/runs.md", "python")[0], {})
    assert capsys.readouterr().out.startswith("2 of 2\n")


def test_clusters():
    checked, swept = follow("docs/clusters.md")
    assert "requests" in checked
    assert "runs/sweep/model=majority" in swept and "strict" in swept


def test_extending():
    save("mine.py", "docs/extending.md", "python")
    follow("docs/extending.md")
    scored = summary("runs/mine")
    assert scored["arms"]["no_labs"]["metrics"]["task_accuracy"]["k"] == 3
    assert scored["usage"]["model"]["calls"] == 6


def test_the_reference_names_every_command():
    page = (ROOT / "docs/configuration.md").read_text(encoding="utf-8")
    assert {name for name in COMMANDS if not re.search(rf"`{name}\b", page)} == set()


def test_the_tables_of_keys_are_the_codes_and_explain_each():
    page = runpy.run_path(str(ROOT / "scripts/write_keys.py"))["page"]()
    assert page == (ROOT / "docs/keys.md").read_text("utf-8"), "run scripts/write_keys.py"
    assert [row for row in page.splitlines() if row.endswith("|  |")] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_and_the_keys(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    text = capsys.readouterr().out
    assert re.search(rf"^ +carepath {command} ", text, re.MULTILINE)
    keys = {"run": Config, "synth": Recipe, "export": SftExport}.get(command, Settings).model_fields
    assert {*keys} - {"choices", "episode", "task"} - {*re.findall(r"\w+", text)} == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.M) if anchor else []
        slugs = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
        if not path.exists() or (anchor and anchor not in slugs):
            broken.append(f"{target}#{anchor}")
    assert not broken


def test_the_site_lists_every_page():
    listed = re.findall(r"[\w-]+\.md", (ROOT / "mkdocs.yml").read_text(encoding="utf-8"))
    assert sorted(listed) == [page.name for page in PAGES[1:]]
