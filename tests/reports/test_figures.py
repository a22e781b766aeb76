"""Figures for a paper: their values, their size, and that every text in them can be read."""

import io
import re
from itertools import combinations
from typing import get_args

import pdfplumber
import pypdf
import pytest

from carepath.errors import InputError
from carepath.report import blocks
from carepath.report.blocks import Curves, Figure, Lines, Matrix, Opposed, Rows, Scatter, Series
from carepath.report.outputs import write_report
from carepath.report.panels import panels_of
from carepath.report.runs import Report, Run
from carepath.scoring.summary import Summary
from tests.helpers import ROOT, cli, summary
from tests.reports.runs import GIVEN, replay, text_of

pytestmark = pytest.mark.extra
pytest.importorskip("matplotlib")

from carepath.report.figures import fonts, kinds, sheet  # noqa: E402

MODELS = [f"Qwen/Qwen3-VL-{size}B-Instruct" for size in range(30, 38)]
ARMS = "full no_images blank_images shuffled_timeline gold_history† no_history bm25".split()  # noqa: SIM905
LABELS = [f"{model} · {arm}" for model in MODELS for arm in ARMS]
STEPS = ["Start", "Diagnosis", "Staging", "Treatment", "Toxicity", "Follow-up"]
STAGES = [f"T{n}{letter}" for n in range(1, 4) for letter in "abcd"]


def rate(value):
    return Figure("share", value, value - 0.1, value + 0.05, baseline=0.25)


def each_arm(values):
    return [Series(name, [*map(rate, values)], at) for at, name in enumerate(LABELS)]


CROWDED = {
    Lines: Lines(STEPS, each_arm([0.9, 0.8, 0.7, 0.6, 0.5, 0.4])),
    Rows: Rows(LABELS, range(56), [Series("Change", [Figure("points", -0.2, -0.3, 0.1)] * 56)]),
    Opposed: Opposed(STEPS, (Series("Errors", [rate(0.3)] * 6), Series("Gaps", [None] * 6))),
    Matrix: Matrix(STAGES, STAGES, [[0.5] * 12] * 12, [["1,200"] * 12] * 12, "Answer", "Gold"),
    Scatter: Scatter(each_arm([0.5]), [100 * 1.2**n for n in range(56)], "Tokens", "Strict"),
    Curves: Curves(each_arm([0.3, 0.6]), [[0.2, 0.9]] * 56, "Confidence", "Right", (0, 1)),
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """In the arm `full`, one model has a strict success for 2 of 3 patients, the other for 1."""
    folder = tmp_path_factory.mktemp("figures")
    return [
        replay(folder, GIVEN, "model.name='$5 to $10'", name="a"),
        replay(folder, GIVEN | {"p1": "BBB"}, "model.name=other", name="b"),
    ]


@pytest.fixture
def sheets(monkeypatch):
    """Those that are drawn."""
    made, draw = [], kinds.draw
    monkeypatch.setattr(kinds, "draw", lambda *given: made.append(draw(*given)) or made[-1])
    return made


@pytest.fixture
def type_3(monkeypatch):
    """Embedding TrueType takes three quarters of a figure's time."""
    monkeypatch.setattr(sheet, "is_truetype", lambda _: False)


def printed(panels, title="Title"):
    words = title, "A model", panels, "A note. " * 20, "A caveat."
    return sheet.saved((kinds.draw(*words) for _ in range(1)), "pdf")


def test_every_kind_of_plot_is_drawn_in_print_and_on_the_page():
    every = set(get_args(blocks.Data))
    script = (ROOT / "carepath/report/html/assets/plots.js").read_text(encoding="utf-8")
    assert set(kinds.KINDS) == set(CROWDED) == every
    assert set(re.findall(r"^  (\w+)(?:: )?\(spec", script, re.M)) == {
        kind.__name__.lower() for kind in every
    }


@pytest.mark.parametrize("kind", CROWDED)
def test_eight_models_by_seven_arms_fit_and_no_text_meets_another(kind, runs, sheets):
    scores = Summary.model_validate(summary(runs[0]))
    report = Report([Run(name, scores) for name in MODELS])
    (page,) = pdfplumber.open(io.BytesIO(printed(panels_of(CROWDED[kind], report)))).pages
    assert page.width / 72 * 2.54 == pytest.approx(16 if kind is Matrix else 8)
    assert page.height / 72 < 8.6
    assert min(x["size"] for x in page.chars if x["upright"]) > 5.99
    assert all(0 <= x["x0"] <= x["x1"] <= page.width for x in page.chars)
    assert all(0 <= x["top"] <= x["bottom"] <= page.height for x in page.chars)

    figure = sheets[0].figure
    figure.set_dpi(288)
    texts = [(x.get_text(), x.get_window_extent().padded(-2)) for x in figure.texts if x.get_text()]
    boxes = texts + [("panel", axes.bbox.padded(-2)) for axes in figure.axes]
    assert [(a, b) for (a, one), (b, other) in combinations(boxes, 2) if one.overlaps(other)] == []
    if kind not in (Matrix, Opposed):
        text = "".join(name for name, _ in texts).replace("\n", "")
        assert all(name in text for name in (*MODELS, *ARMS)) and "† marks a control" in text


def test_series_differ_without_their_colours(sheets, type_3):
    printed({"": Lines(STEPS[:1], each_arm([0.5])[::7])})
    assert len({line.get_marker() for line in sheets[0].figure.axes[0].lines} - {"None"}) == 8


def test_the_tables_figure_has_each_cells_value_interval_and_baseline(runs, tmp_path, sheets):
    from scipy.stats import binomtest

    assert cli("table", *runs, f"out={tmp_path / 'best.pdf'}").code == 0
    full, blind = sheets[0].figure.axes
    for axes, counts in ((full, (2, 1)), (blind, (0, 0))):
        (points,) = (line for line in axes.lines if line.get_marker() == "o")
        assert points.get_xdata() == pytest.approx([k / 3 for k in counts])
        bars = [end for bar in axes.collections[0].get_segments() for end in bar[:, 0]]
        assert bars == pytest.approx([x for k in counts for x in binomtest(k, 3).proportion_ci()])
        # Every gold is A.
        assert [x.get_xdata()[0] for x in axes.lines if x.is_dashed()] == [1, 1]
    for font in pypdf.PdfReader(tmp_path / "best.pdf").pages[0]["/Resources"]["/Font"].values():
        assert "/FontFile2" in font["/DescendantFonts"][0]["/FontDescriptor"]
    text = text_of(tmp_path / "best.pdf")
    for words in ("synthetic", "95% intervals", "constant answer", "★ No other run"):
        assert words in text
    # The folders are a and b, which the figure never shows.
    assert "$5 to $10 is best so far" in text and "cannot be told from other." in text


def test_a_runs_only_arm_is_named_unless_it_is_the_whole_record(tmp_path, type_3):
    run = replay(tmp_path, GIVEN, "arms=[no_images]")
    assert cli("report", run, "--figures", tmp_path, "--tables", tmp_path).code == 0
    files = [*tmp_path.glob("*.pdf"), *tmp_path.glob("*.md"), *tmp_path.glob("*.xlsx")]
    assert len(files) > 4 and all("The only arm is no_images." in text_of(x) for x in files)


def test_eight_models_by_twenty_four_strata_fit_a_page():
    rows = Rows(MODELS, [0] * 8, [Series("", [rate(0.5)] * 8)])
    drawn = kinds.draw(
        "Title", "A model", {f"site {n}": rows for n in range(24)}, "Note. " * 99, ""
    )
    assert drawn.box.height < 8.6


@pytest.mark.parametrize(("extension", "start"), [("svg", b"<?xml"), ("png", b"\x89PNG")])
def test_other_formats_are_the_same_file_each_time(runs, tmp_path, extension, start):
    files = [tmp_path / f"{name}.{extension}" for name in "ab"]
    assert [cli("table", runs[0], f"out={file}").code for file in files] == [0, 0]
    assert files[0].read_bytes().startswith(start)
    assert files[0].read_bytes() == files[1].read_bytes()


def test_each_plot_of_the_page_is_a_file_that_names_its_model(runs, tmp_path, type_3):
    assert cli("report", runs[0], "-o", tmp_path / "a.html", "--figures", tmp_path).code == 0
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    names = re.findall(r'<figure[^>]* data-name="([^"]*)', page)
    assert len(names) > 3 and set(names) == {file.stem for file in tmp_path.glob("*.pdf")}
    for file in tmp_path.glob("*.pdf"):
        assert "$5 to $10 on cohort (3 patients, synthetic)" in text_of(file)
    with pytest.raises(InputError, match="not known to be fit for sharing"):
        write_report(runs[:1], tmp_path / "x/b.html", cases=False, figures=tmp_path)


def test_a_folder_of_figures_for_sharing_takes_no_full_output(runs, tmp_path, type_3):
    assert cli("report", runs[0], "--no-cases", "--figures", tmp_path).code == 0
    assert cli("report", runs[0], "--tables", tmp_path).code == 2


def test_chinese_is_set_in_a_font_that_has_it():
    if not any(font.get_char_index(ord("期")) for font in fonts._installed().values()):
        pytest.skip("needs a Chinese TrueType font")
    (page,) = pdfplumber.open(io.BytesIO(printed({"": CROWDED[Opposed]}, "鼻咽癌Ⅲ期"))).pages
    assert "鼻咽癌Ⅲ期" in "".join(x["text"] for x in page.chars)
    (font,) = (x["fontname"] for x in page.chars if x["text"] == "鼻")
    assert not re.search("DejaVu|LastResort", font)


def test_a_font_with_postscript_outlines_is_not_embedded_as_truetype(tmp_path, monkeypatch):
    from fontTools.fontBuilder import FontBuilder
    from fontTools.pens.t2CharStringPen import T2CharStringPen

    pen, font, glyphs = (
        T2CharStringPen(1000, None),
        FontBuilder(1000, isTTF=False),
        [".notdef", "x"],
    )
    pen.moveTo((0, 0)), pen.lineTo((500, 800)), pen.lineTo((1000, 0)), pen.closePath()
    font.setupGlyphOrder(glyphs)
    font.setupCharacterMap({ord("龘"): "x"})
    font.setupCFF("Triangle", {}, dict.fromkeys(glyphs, pen.getCharString()), {})
    font.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "Triangle", "styleName": "Regular", "psName": "Triangle"})
    font.setupOS2(), font.setupPost(), font.save(file := str(tmp_path / "triangle.otf"))
    monkeypatch.setattr(fonts.font_manager, "findSystemFonts", lambda: [file])
    monkeypatch.setattr(fonts, "_installed", fonts._installed.__wrapped__)
    (page,) = pypdf.PdfReader(io.BytesIO(printed({"": CROWDED[Opposed]}, "龘"))).pages
    kinds_of = {x["/BaseFont"][-8:]: x["/Subtype"] for x in page["/Resources"]["/Font"].values()}
    assert kinds_of["Triangle"] == "/Type3" and "龘" in page.extract_text()


def test_a_character_that_no_font_has_stops_with_the_fix(tmp_path, monkeypatch):
    monkeypatch.setattr(fonts, "_installed", dict)
    run = replay(tmp_path, GIVEN, "model.name='麒麟'")
    outcome = cli("table", run, f"out={tmp_path / 'x.pdf'}")
    assert outcome.code == 2 and "U+9E92" in outcome.err and "install" in outcome.err
    assert not (tmp_path / "x.pdf").exists()


def test_without_the_extra_nothing_is_written(runs, tmp_path, monkeypatch):
    monkeypatch.setattr("carepath._util.extras._installed", lambda _: False)
    outcome = cli("report", runs[0], "-o", tmp_path / "a.html", "--figures", tmp_path)
    assert (outcome.code, "[figures]" in outcome.err, [*tmp_path.iterdir()]) == (2, True, [])
