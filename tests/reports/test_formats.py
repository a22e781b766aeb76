"""Every format shows the summary's numbers, and the same ones."""

import csv
import html
import json
import random
import re
import shutil
import subprocess
from dataclasses import dataclass
from itertools import count

import pytest

from carepath.report import sections
from carepath.report.blocks import Figure, Table
from carepath.report.exports import as_csv, exports, slug
from carepath.report.html.overview import results
from carepath.report.runs import Report, Run
from carepath.report.terminal import print_summary
from carepath.scoring.summary import Summary
from carepath.stats.values import RunWarning
from tests.helpers import cli, episode, summary, task, write_cohort, write_picture
from tests.reports.runs import cohort, sheets_in, text_of
from tests.rubrics.judged import question, verdict_rows, write_rows

ARMS = ("full", "no_images", "gold_history", "bm25")
FIGURE = re.compile(r"(?<![\w.])[+-]?\d[\d,]*(?:\.\d+)?")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """With something for every section: controls, retrieval, a judge, twins, trials and strata."""
    folder = tmp_path_factory.mktemp("formats")
    fits = {"given": ["stage"], "answers": {"A": ["A"], "B": ["B"]}}
    letters = {f"p{n}": "moe mmo" if n % 2 else "mmm emm" for n in range(6)}
    episodes = [
        episode(
            name,
            picture=write_picture(folder / "cohort" / f"{name}.png", (n, 0, 0)).name,
            cluster=f"pair-{n // 2}",
            strata={"site": "ab"[n % 2]},
            meta={"twin_tasks": ["stage"]},
            tasks=[
                task("stage", "staging", 2, "AB"[n % 2], needs=["mri"]),
                question("dx", "staging"),
                task("plan", "treatment", 9, fits=fits, needs=["renal"]),
                question("rx", "treatment", 9),
            ],
        )
        for n, name in enumerate(letters)
    ]
    verdicts = write_rows(folder / "verdicts.jsonl", verdict_rows(letters))
    words = ["model=random", "trials=2", "judge=replay", f"judge.path={verdicts}"]
    words += [*write_cohort(folder / "cohort", episodes), f"arms=[{','.join(ARMS)}]"]
    outcome = cli("run", *words, f"out={folder / 'run'}")
    assert outcome.code == 0, outcome.err
    return folder / "run"


@dataclass
class Shown:
    places: dict
    """Where in the summary each number is."""
    tables: dict
    """By name, then format."""
    page: str
    terminal: str


def show(scores, capsys):
    report = Report([Run("model", scores)])
    found = (block for block in sections.blocks_of(report) if isinstance(block, Table))
    tables = {slug(table.title): exports(table, report.caveat) for table in found}
    for formats in tables.values():
        formats["csv"] = formats["csv"].removeprefix("\ufeff")
    print_summary(scores, verbose=True)
    return Shown({}, tables, str(results(report)), capsys.readouterr().out)


@pytest.fixture
def shown(run, capsys):
    """Of a summary in which no two numbers are alike, so that each tells where it came from."""
    places, counts, chance = {}, count(3), random.Random(0)

    def unique(value, place):
        if isinstance(value, dict):
            return {k: v if "settings" in k else unique(v, (*place, k)) for k, v in value.items()}
        if isinstance(value, list):
            arms = (item.get("arm") if isinstance(item, dict) else None for item in value)
            return [unique(item, (*place, arm)) for item, arm in zip(value, arms, strict=True)]
        if type(value) not in (int, float) or place[0] == "run":
            return value
        value = next(counts) if type(value) is int else chance.uniform(0.002, 0.998)
        places[value] = place
        return value

    scores = Summary.model_validate(unique(summary(run), ()))
    made = show(scores, capsys)
    made.places = places
    del made.tables["run"], made.tables["settings"]
    return made


def numbers(text):
    return sorted(float(found.replace(",", "")) for found in FIGURE.findall(text))


def rows_of(text):
    """Each row of a CSV: its arm, and its numbers by heading."""
    header, *rows = csv.reader(text.splitlines())
    for row in rows:
        arm = next((a for cell in row for a in ARMS if re.match(rf"{a}\b", cell)), None)
        cells = zip(header, row, strict=True)
        yield (
            arm,
            [
                (h, float(x))
                for h, cell in cells
                if re.match(r"-?\d", cell)
                for x in cell.split(",")
            ],
        )


def place_of(heading, value, places):
    if "points" in heading:
        return next(place for x, place in places.items() if abs(100 * x - value) < 1e-9)
    return places[value]


def rounded(heading, value, places):
    key = place_of(heading, value, places)[-1]
    if key == "p_adjusted":
        return round(value, 3)
    if str(key).endswith(("evidence_tokens", "tokens_per_patient")) or value == int(value):
        return round(value)
    return round(value if "points" in heading else 100 * value, 1)


def test_each_csv_number_is_the_summarys_for_that_arm_with_its_sign_and_unit(shown):
    assert len(shown.tables) > 20
    for name, formats in shown.tables.items():
        for arm, cells in rows_of(formats["csv"]):
            assert cells, name
            for heading, value in cells:
                place = place_of(heading, value, shown.places)
                assert arm in place or name == "used-in-all", (name, heading, place)
                for part in ("low", "high", "k", "n", "baseline"):
                    ends = heading.endswith(f" {part}")
                    assert ends == (place[-1] == part) or heading in ("Pairs", "Units"), (
                        name,
                        heading,
                    )
                is_difference = place[-1] in ("delta", "gap")
                assert "points" in heading or not is_difference, (name, heading)


def latex_rows(text):
    """Each row's text. A long table has several floats."""
    bodies = re.findall(r"\\midrule\n(.*?)\n\\bottomrule", text, re.S)
    text = "\n".join(bodies).replace("$-$", "-").replace(r"\allowbreak{}", "")
    return text.replace("--", " ").splitlines()


def shown_in(formats, page, number):
    """The text of each row in every format but CSV."""
    on_page = re.split(r'<tr>|<div class="score c\d">', page.partition('<p class="note"')[0])
    yield formats["md"].partition("\n\n")[0].splitlines()[2:]
    yield latex_rows(formats["tex"])
    yield [re.sub("<[^>]*>", " ", row) for row in on_page[-number:]]


def test_every_other_format_has_the_same_numbers_row_by_row(shown):
    for name, formats in shown.tables.items():
        expected = [
            sorted(rounded(heading, value, shown.places) for heading, value in cells)
            for _, cells in rows_of(formats["csv"])
        ]
        block = re.search(rf'data-name="{name}".*?</details>', shown.page, re.S)[0]
        for rows in shown_in(formats, block, len(expected)):
            assert [numbers(row) for row in rows] == expected, name


@pytest.mark.parametrize("columns", ["model", "phase"])
def test_each_number_of_the_table_command_is_the_summarys(run, tmp_path, columns):
    formats = {}
    for extension in ("csv", "md", "tex", "html"):
        out = tmp_path / f"table.{extension}"
        done = cli(
            "table", run, "rows=arm", f"columns={columns}", "metric=task_accuracy", f"out={out}"
        )
        formats[extension] = out.read_text(encoding="utf-8")
    rates = {}
    for arm, scores in summary(run)["arms"].items():
        cells = scores["by_phase"] if columns == "phase" else {"random": scores["metrics"]}
        rates[arm] = {name: cell["task_accuracy"] for name, cell in cells.items()}
    parts = ["k", "n", "value", "low", "high"]
    assert list(csv.reader(formats["csv"].splitlines())) == [
        ["arm", columns, *parts],
        *([a, c, *(str(x[p]) for p in parts)] for a, row in rates.items() for c, x in row.items()),
    ]
    expected = [
        sorted(x[p] if p in "kn" else round(100 * x[p], 1) for x in row.values() for p in parts)
        for row in rates.values()
    ]
    expected.append(sorted(round(100 * x["baseline"], 1) for x in rates["full"].values()))
    printed = done.out.partition("─\n")[2].splitlines()[: len(expected)]
    for rows in (*shown_in(formats, formats["html"], len(expected)), printed):
        assert [numbers(row) for row in rows] == expected


def test_the_brief_table_has_the_summarys_numbers(run):
    stored, printed = summary(run), cli("score", run).out.partition("─\n")[2].splitlines()
    for (arm, scores), line in zip(stored["arms"].items(), printed, strict=False):
        rates = [scores["metrics"][name] for name in ("strict", "task_accuracy")]
        changes = [c for c in stored["contrasts"] if c["metric"] in ("strict", "task_accuracy")]
        shares = [x[part] for x in rates for part in ("value", "low", "high")]
        shares += [c[part] for c in changes if c["arm"] == arm for part in ("delta", "low", "high")]
        counts = [x[part] for x in rates for part in "kn"]
        assert line.startswith(arm)
        assert numbers(line) == sorted([*counts, *(round(100 * x, 1) for x in shares)])


def test_no_csv_repeats_a_heading(shown):
    clash = Table(
        "By arm", ["arm", "Arm", "x k", "x"], [["a", "b", 1, Figure("share", 1, k=1, n=1)]]
    )
    for text in (as_csv(clash), *(formats["csv"] for formats in shown.tables.values())):
        header = next(csv.reader(text.lstrip("\ufeff").lower().splitlines()))
        assert len(set(header)) == len(header) and all(header)


def test_the_terminal_has_rows_of_those_tables(shown):
    printed = re.findall(
        r"\n\n([^\n]+)\n[^\n]+\n─+\n(.*?)(?=\n\n|\n\S[^\n]*\.\n|\Z)", shown.terminal, re.S
    )
    checked = 0
    for title, lines in printed:
        if table := shown.tables.get(slug(re.sub(r" \(\d+ of .*", "", title))):
            rows = [set(numbers(row)) for row in table["md"].splitlines()[2:]]
            for line in lines.splitlines():
                assert any(set(numbers(line)) <= row for row in rows), (title, line)
                checked += len(numbers(line))
    assert checked > 300


@pytest.mark.skipif(not shutil.which("xelatex"), reason="needs XeLaTeX with xeCJK")
@pytest.mark.parametrize("columns", ["onecolumn", "twocolumn"])
def test_every_latex_table_compiles_and_fits_the_page(run, tmp_path, columns):
    assert cli("report", run, "--tables", tmp_path).code == 0
    rate = Figure("share", 0.5, 0.251, 0.749, 12_000, 24_000, 0.25, marks="↓★")
    names = [
        "鼻咽癌同步放化疗后的随访（Ⅲ期，≥2年）" * 2,
        "org/" + "W" * 60,
        r"\input{x} $&%#_^~[1]*",
        "[2] --flag !` <|> ⩽ ‑ é α →",
    ]
    rows = [[name, *[rate] * 8] for name in names * 12]
    awkward = Table(names[1], ["模型", *names, *"abcd"], rows, names[0])
    (tmp_path / "awkward.tex").write_text(exports(awkward, "")["tex"], encoding="utf-8")
    long = Table("Long", ["Row"], [[n] for n in range(2400)])
    (tmp_path / "long.tex").write_text(exports(long, "")["tex"], encoding="utf-8")
    inputs = "".join(rf"\input{{{file.name}}}" for file in tmp_path.glob("*.tex"))
    assert not [x for x in tmp_path.glob("*.tex") if "clearpage" in x.read_text(encoding="utf-8")]
    needs = re.findall(r"\\usepackage{.*?}", exports(awkward, "")["tex"])
    start = rf"\documentclass[{columns}]{{article}}" + "".join(needs) + r"\begin{document}"
    (tmp_path / "paper.tex").write_text(start + inputs + r"\end{document}")
    command = ["xelatex", "-no-pdf", "-interaction=batchmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    log = (tmp_path / "paper.log").read_text(errors="replace")
    assert not re.findall(r"^!.*|Overfull.*|.*too large.*|Missing character.*", log, re.M)
    assert done.returncode == 0
    labels = re.findall(r"newlabel{(.*?)}{{(\d+)}", (tmp_path / "paper.aux").read_text("utf-8"))
    assert [int(number) for _, number in labels] == [*range(1, len(dict(labels)) + 1)]
    assert {"tab:scores", "tab:long", "tab:all-metrics"} < dict(labels).keys()


def test_tables_are_a_few_files_that_hold_every_table(run, tmp_path):
    assert cli("report", run, "--tables", tmp_path).code == 0
    own = {f"{x}.{y}" for x in ("scores", "paired-contrasts") for y in ("csv", "md", "tex")}
    written = {file.name for file in tmp_path.glob("[!.]*")}
    assert written == own | {"tables.xlsx", "appendix.md", "appendix.tex"}
    sheets = sheets_in(tmp_path)
    page = (run / "report.html").read_text(encoding="utf-8")
    assert len(sheets.pop("Contents")[1:]) == len(sheets) == page.count('data-exports="')
    assert text_of(tmp_path / "appendix.md").count("## ") == len(sheets) - 2
    strict = summary(run)["arms"]["full"]["metrics"]["strict"]
    first = dict(zip(*sheets["scores"][:2], strict=True))
    for part in ("k", "n", "low", "high"):
        assert first[f"Strict success {part}"] == pytest.approx(strict[part], abs=1e-15)


def test_four_models_by_four_arms_are_one_float():
    rate = Figure("share", 0.5, 0.251, 0.749, 12_000, 24_000, marks="↓★")
    arms = ["full", "no_images", "gold_history†", "shuffled_slices"]
    rows = [[f"Qwen/Qwen3-VL-{size}B-Instruct", *[rate] * 4] for size in (2, 4, 8, 32)]
    text = exports(Table("Strict", ["model", *arms], rows), "")["tex"]
    assert text.count(r"\begin{table*}") == 1 and text.count(r"\result{") == 16
    assert text.isascii() and "clearpage" not in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdfLaTeX")
@pytest.mark.parametrize(("arms", "floats", "least"), [(7, 1, 6.9), (20, 2, 5.4)])
def test_a_wide_table_keeps_every_cell_in_type_that_can_be_read(tmp_path, arms, floats, least):
    """LaTeX's scriptsize is 7 points."""
    pdfplumber = pytest.importorskip("pdfplumber")
    rates = [Figure("share", n / 40, 0.251, 0.749, n, 40, marks="↓★") for n in range(arms)]
    rows = [[f"Qwen/Qwen3-VL-{size}B-Instruct", *rates] for size in range(8)]
    text = exports(Table("Strict", ["model", *["shuffled_timeline†"] * arms], rows), "")["tex"]
    assert text.count(r"\begin{table*}") == floats and text.count("Qwen3") == 8 * floats
    assert sorted(map(int, re.findall(r"(\d+)/40", text))) == sorted([*range(arms)] * 8)
    assert "marks a control" in text
    start = r"\documentclass[twocolumn]{article}" + re.search(r"\\usepackage{.*?}", text)[0]
    (tmp_path / "x.tex").write_text(start + r"\begin{document}" + text + r"\end{document}")
    subprocess.run(["pdflatex", "-interaction=batchmode", "x.tex"], cwd=tmp_path, check=True)
    with pdfplumber.open(tmp_path / "x.pdf") as paper:
        assert min(x["size"] for x in paper.chars if x["text"].isdigit()) > least


def test_text_stays_text_in_latex():
    text = exports(Table("T", ["Reply"], [[r"[1] \input{x} 5% a_b -3 --f"]]), "")["tex"]
    assert r"{{[}1{]} {\textbackslash}input\{x\} 5\% a\_b $-$3 -\allowbreak{}-f}" in text


def test_a_control_is_marked_where_it_is_the_reference(tmp_path):
    words = "model=random", "arms=[gold_history,full]", f"out={tmp_path / 'run'}"
    assert cli("run", *cohort(tmp_path / "cohort"), *words).code == 0
    assert cli("report", tmp_path / "run", "--tables", tmp_path).code == 0
    text = text_of(tmp_path / "paired-contrasts.md")
    assert "| full vs gold_history† |" in text and "† marks a control" in text


def test_a_control_is_marked_in_the_retrieval_tables(shown):
    for name in ("retrieval", "composition-gap-against-full"):
        assert "gold_history†" in shown.tables[name]["csv"]


def test_plots_draw_the_summarys_numbers(shown):
    specs = [json.loads(html.unescape(x)) for x in re.findall('data-plot="([^"]*)', shown.page)]
    drawn = [
        point[end]
        for spec in specs
        if spec["kind"] in ("lines", "rows", "scatter")
        for panel in spec["panels"]
        for series in panel["series"]
        for point in series["points"][spec["kind"] == "lines" :]
        for end in ("value", "low", "high")
        if point[end] is not None
    ]
    assert len(drawn) > 50 and all(value in shown.places for value in drawn)


def test_a_new_section_and_a_warning_reach_every_format(run, capsys, monkeypatch):
    def luck(report):
        yield Table("Luck", ["Arm", "Lucky"], [[arm.label, 4321] for arm in report.arms])

    monkeypatch.setattr(sections, "SECTIONS", (*sections.SECTIONS, ("Luck", luck)))
    warnings = [RunWarning(code="prompt_cut", text="The server cut 3 prompts.")]
    scores = Summary.model_validate(summary(run)).model_copy(update={"warnings": warnings})
    made = show(scores, capsys)
    for text in (made.page, made.terminal, *made.tables["luck"].values()):
        assert "4321" in text.replace("4,321", "4321")
    for text in (made.page, made.terminal):
        assert text.index("The server cut 3 prompts.") < text.index("Scores")
    assert all("prompt_cut" in made.tables["luck"][x].replace("\\", "") for x in ("md", "tex"))


def test_a_stage_with_options_of_each_patients_own_is_listed_and_not_drawn(tmp_path):
    episodes = [
        episode(f"p{n}", tasks=[task("t", "staging", 2, options={"A": f"a{n}", "B": f"b{n}"})])
        for n in range(30)
    ]
    words = [*write_cohort(tmp_path / "cohort", episodes), "model=oracle", "arms=[full]"]
    assert cli("run", *words, f"out={tmp_path / 'run'}").code == 0
    assert cli("report", tmp_path / "run", "--tables", tmp_path).code == 0
    rows = sheets_in(tmp_path)["confusion-counts"]
    assert rows[1:] == [("full", "t", f"a{n}", f"a{n}", 1) for n in range(30)]
    assert "Confusion: t" not in (tmp_path / "run/report.html").read_text(encoding="utf-8")
