import base64
import csv
import json
import re
import zlib
from pathlib import Path

import openpyxl
import pytest

import carepath
from tests.helpers import cli, doc_commands, episode, task, write_cohort
from tests.reports.runs import GIVEN, MARKUP, ODD_ID, everything_in, replay

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return replay(tmp_path_factory.mktemp("a run #1"))


@pytest.mark.browser
def test_the_first_page_has_results_and_loads_no_picture(run, page):
    loaded = []
    page.on("request", lambda sent: loaded.append(sent.url))
    page.goto((run / "report.html").as_uri())
    expect(page.locator("#banner")).to_contain_text("not a clinical trial or clearance")
    expect(page.locator("#banner .flag")).to_have_text("synthetic")
    expect(page.locator("#results")).to_contain_text("66.7%")
    plot = page.locator("figure").first
    plot.scroll_into_view_if_needed()
    plot.locator("svg").first.wait_for(state="visible")
    with page.expect_download() as saved:
        plot.get_by_role("button", name="SVG").click()
    assert "synthetic" in Path(saved.value.path()).read_text(encoding="utf-8")
    with page.expect_download() as saved:
        page.get_by_role("button", name="LaTeX").first.click()
    assert r"\begin{tabular}" in Path(saved.value.path()).read_text(encoding="utf-8")
    assert not [url for url in loaded if url.endswith(".png")]


OVERPRINTED = """(root) => {
  const all = ".annotation-text, .legendtext, .ytick text, .nsewdrag, .bglayer .bg";
  const boxes = [...root.querySelectorAll(all)]
    .map((x) => [x.textContent, x.getBoundingClientRect()]);
  const frame = root.getBoundingClientRect();
  const meet = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
    && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 1;
  const outside = (a) => a.left < frame.left || a.right > frame.right
    || a.top < frame.top || a.bottom > frame.bottom;
  return boxes.filter(([text, a]) => text
    && (outside(a) || boxes.some(([, b]) => a !== b && meet(a, b)))).map(([text]) => text);
}"""


@pytest.mark.browser
def test_sixteen_series_and_a_long_caption_print_over_nothing(page, tmp_path):
    cohort = write_cohort(tmp_path, [episode()])
    arms = "arms=[full,no_images,gold_history,no_history]"
    for n in range(4):
        name = f"model.name=laboratory-{n}/A-Vision-Model-{n}B-Instruct"
        assert cli("run", *cohort, "model=random", name, arms, f"out={tmp_path}/all/{n}").code == 0
    assert cli("report", tmp_path / "all").code == 0
    page.goto((tmp_path / "all/report.html").as_uri())
    plot = page.locator('[data-name="patients-still-right-by-phase"]')
    for width in (400, 1280):
        page.set_viewport_size({"width": width, "height": 900})
        plot.scroll_into_view_if_needed()
        drawn = plot.locator(".plot")
        wide = drawn.evaluate("x => x.clientWidth")
        drawn.locator(f'svg.main-svg[width="{wide}"] .legendtext').last.wait_for()
        expect(plot.locator(".legendtext")).to_have_count(4)
        expect(plot.locator(".scatterlayer .trace")).to_have_count(16)
        assert drawn.evaluate(OVERPRINTED) == []
        assert plot.locator(".nsewdrag").first.bounding_box()["width"] > 180
    with page.expect_download() as saved:
        plot.get_by_role("button", name="SVG").click()
    saved.value.save_as(tmp_path / "plot.svg")
    page.goto((tmp_path / "plot.svg").as_uri())
    assert page.locator(".annotation-text").last.locator(".line").count() > 1
    assert page.locator("svg").first.evaluate(OVERPRINTED) == []


@pytest.mark.browser
def test_every_phase_is_named_in_full_on_a_phone(page, tmp_path):
    phases = ("workup", "diagnosis", "staging", "treatment", "toxicity", "follow_up")
    cohort = write_cohort(tmp_path, [episode(tasks=[task(name, name, 9) for name in phases])])
    assert cli("run", *cohort, "model=random", "arms=[full]", f"out={tmp_path}/run").code == 0
    page.set_viewport_size({"width": 400, "height": 1600})
    page.goto((tmp_path / "run/report.html").as_uri())
    plot = page.locator(".plot").first
    plot.locator(".xtick").last.wait_for()
    expect(plot.locator(".xtick").last).to_have_text("Follow-up")
    frame = plot.bounding_box()
    for box in (label.bounding_box() for label in plot.locator(".xtick").all()):
        assert frame["x"] <= box["x"] <= frame["x"] + frame["width"] - box["width"]
    assert page.evaluate("document.documentElement.scrollWidth") == 400


@pytest.mark.browser
def test_filter_the_grid_open_a_case_and_scroll_its_slices(run, page):
    page.goto((run / "report.html").as_uri())
    page.get_by_role("link", name="Cases", exact=True).click()
    patients = page.locator("#matches tbody th")
    expect(patients).to_have_text(list(GIVEN))
    page.select_option("[name=stratum]", "site: north")
    expect(patients).to_have_text(["p1", "p2"])
    page.select_option("[name=arm]", "full")
    page.select_option("[name=failure]", "harmless")
    expect(patients).to_have_text(["p1"])
    page.select_option("[name=failure]", "failed")
    page.select_option("[name=phase]", "diagnosis")
    expect(patients).to_have_text(["p2"])

    page.locator("#matches a.cell.first").click()
    page.reload()
    expect(page.locator(".side h3")).to_have_text(["full", "no_images"])
    expect(page.locator(".side .given")).to_have_text(["B. second", "C. third"])
    expect(page.locator(".side header .flag").first).to_have_text("first failure")
    expect(page.locator(".options .gold")).to_contain_text("first")
    expect(page.locator(".cutoff + .entry")).to_contain_text("Clearance 90")
    assert "Clearance" not in page.locator(".sides").inner_text()

    picture, seen = page.locator(".scroller img"), []
    picture.hover()
    for move in (lambda: page.mouse.wheel(0, 99), lambda: page.press(".scroller", "ArrowRight")):
        seen.append(picture.get_attribute("src"))
        move()
        expect(page.locator(".scroller output")).to_have_text(f"{len(seen) + 1} / 3")
    expect(picture).to_have_js_property("naturalWidth", 32)
    assert len({*seen, picture.get_attribute("src")}) == 3


@pytest.mark.browser
def test_markup_in_an_id_a_note_and_a_reply_stays_text(run, page):
    page.goto((run / "report.html").as_uri() + "#cases")
    page.get_by_role("link", name=ODD_ID).click()
    expect(page.locator(".case-head h2")).to_have_text(ODD_ID)
    expect(page.locator(".reply").first).to_contain_text(MARKUP)
    expect(page.locator(".message").first).to_contain_text(f"转诊：颈部肿块。{MARKUP}")
    expect(page.locator("img[src=x]")).to_have_count(0)


def test_no_cases_holds_nothing_of_any_patient(run, tmp_path):
    assert cli("report", run, "--no-cases", "--out", tmp_path / "shared.html").code == 0
    private = ["Referral of", "alert(1)", "Question dx", next((run / "images").iterdir()).name]
    assert all(text in everything_in(run / "report.html") for text in private)
    assert not any(text in everything_in(tmp_path / "shared.html") for text in private)


def test_no_exported_cell_is_a_formula(tmp_path):
    run = replay(tmp_path, GIVEN, "model.name==evil()")
    assert cli("report", run, "--tables", tmp_path / "tables").code == 0
    book = openpyxl.load_workbook(tmp_path / "tables/tables.xlsx")
    kinds = {cell.value: cell.data_type for sheet in book for row in sheet.rows for cell in row}
    assert kinds["=evil()"] == "s" and "f" not in kinds.values()
    packed = re.findall('data-exports="([^"]*)', (run / "report.html").read_text(encoding="utf-8"))
    texts = (json.loads(zlib.decompress(base64.b64decode(x), 47))["csv"] for x in packed)
    cells = {cell for text in texts for row in csv.reader(text.splitlines()) for cell in row}
    assert "'=evil()" in cells and not any(cell.startswith("=") for cell in cells)


@pytest.mark.browser
def test_several_runs_and_an_incomplete_one(run, page, tmp_path):
    other = replay(tmp_path, GIVEN | {"p1": "A--"}, "model.name=other")
    assert cli("report", run, other, "--out", tmp_path / "both.html").code == 0
    page.goto((tmp_path / "both.html").as_uri() + "#case?id=p2")
    expect(page.locator("#banner .flag")).to_have_text(["synthetic", "incomplete"])
    expect(page.locator(".side")).to_have_count(4)
    for picture in page.locator(".scroller img").all():
        expect(picture).to_have_js_property("naturalWidth", 32)


@pytest.mark.browser
def test_languages_share_columns_and_any_two_arms_stand_side_by_side(page, tmp_path):
    episodes = [
        episode(name, tasks=[task(x, "staging", 2, group=f"{x}-{name}") for x in ("t", "n")])
        for name in ("en", "zh")
    ]
    words = [*write_cohort(tmp_path, episodes), "model=random", "arms=[full,undated,no_history]"]
    assert cli("run", *words, f"out={tmp_path}/run").code == 0
    page.goto((tmp_path / "run/report.html").as_uri() + "#cases")
    expect(page.locator("#matches th.task")).to_have_text(["t", "n"])
    expect(page.locator("#matches td div:empty")).to_have_count(0)
    page.get_by_role("link", name="zh", exact=True).click()
    sides = page.locator(".side h3")
    expect(sides).to_have_count(3)
    page.select_option("#case [name=beside]", "no_history")
    expect(sides).to_have_text(["full", "no_history"])
    page.select_option("#case [name=lane]", "undated")
    page.reload()
    expect(sides).to_have_text(["undated", "no_history"])


def test_data_frames(tmp_path):
    opened = carepath.open_run(replay(tmp_path, GIVEN | {"p1": "AA-"}))
    full = opened.answers.query("arm == 'full'")
    assert (len(full), full.correct.sum(), full.correct.isna().sum()) == (9, 7, 1)
    assert opened.metrics.set_index(["arm", "metric"]).loc[("full", "strict"), "k"] == 2
    assert opened.contrasts.set_index("metric").loc["strict", "lost"] == 2


@pytest.mark.extra
def test_the_commands_in_the_docs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for words in doc_commands("docs/reports.md"):
        assert cli(*words).code == 0
    assert Path("comparison-no-cases.html").is_file() and Path("results.pdf").is_file()
    assert {".tex", ".pdf"} < {file.suffix for file in Path("paper").iterdir()}
