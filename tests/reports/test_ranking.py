"""One comparison behind `compare`, `table` and the page, on replayed models with known results."""

import csv
import json
import random
import re
import sqlite3
from contextlib import closing
from html import unescape
from itertools import combinations, permutations

import pytest
from scipy.stats import binomtest
from sklearn.metrics import balanced_accuracy_score

import carepath
from carepath.store.records import FLAGS
from carepath.store.store import FILE
from tests.helpers import (
    Server,
    cli,
    completion,
    doc_blocks,
    doc_commands,
    episode,
    summary,
    task,
    write_cohort,
)
from tests.rubrics.judged import write_rows

PATIENTS = 40
RIGHT = {"top": 36, "twin": 36, "close": 30, "mid": 28, "low": 10}
"""Each model has its first so many patients right, so each pair differs one way only."""


def patients(number=PATIENTS):
    """The golds alternate, and `late` patients are the last ten."""
    return [
        episode(
            f"p{n}",
            strata={"site": "late" if n >= 30 else "early"},
            tasks=[
                task("dx", "diagnosis", 2, "AB"[n % 2]),
                task("rx", "treatment", 9, "BA"[n % 2]),
            ],
        )
        for n in range(number)
    ]


def play(folder, name, episodes, letter, *words, out=None, code=0):
    """`letter(n, task)` is the answer to the nth patient, or None for no reply."""
    rows = [
        {"episode": each["id"], "task": asked["id"], "response": f"Answer: {given}"}
        for each in episodes
        for asked in each["tasks"]
        if (given := letter(int(each["id"][1:]), asked))
    ]
    out = folder / (out or name)
    cohort = write_cohort(folder / "cohort", episodes)
    replies = write_rows(out.with_suffix(".jsonl"), rows)
    model = ["model=replay", f"model.path={replies}", f"model.name={name}"]
    done = cli("run", *cohort, *model, "arms=[full]", *words, f"out={out}")
    assert done.code == code, done.err
    return out


def first(right):
    return lambda n, asked: asked["answer"] if n < right or asked["id"] == "rx" else "C"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranking")
    for name, right in RIGHT.items():
        # One has its patients in another order, and one plays another arm first.
        episodes = patients()[:: -1 if name == "mid" else 1]
        play(folder, name, episodes, first(right), *["arms=[undated,full]"] * (name == "low"))
    return folder


def compared(*words):
    return json.loads(cli("compare", *words, "--json").out)


def ranks(found):
    return {each["run"]: each["rank"] for each in found["ranking"]}


def rows_of(file):
    return list(csv.DictReader(file.read_text(encoding="utf-8-sig").splitlines()))


def on_page(file, title):
    """The first words of each cell of the table under that title."""
    table = file.read_text(encoding="utf-8").partition(title)[2].partition("</table>")[0]
    rows = (re.findall(r"<td[^>]*>([^<]*)", row) for row in table.split("<tr>"))
    return [[*map(unescape, row)] for row in rows if row]


def by_holm():
    """Each pair's corrected p, from scipy's exact test and Holm's steps."""
    gaps = {pair: RIGHT[pair[0]] - RIGHT[pair[1]] for pair in combinations(RIGHT, 2)}
    ps = {pair: binomtest(0, gap).pvalue if gap else 1 for pair, gap in gaps.items()}
    adjusted, highest = {}, 0
    for step, pair in enumerate(sorted(ps, key=ps.get)):
        adjusted[pair] = highest = max(highest, min(1, (len(ps) - step) * ps[pair]))
    return adjusted


def test_every_verdict_star_and_rank_is_the_same_in_all_three_places_in_any_order(folder, tmp_path):
    ps = by_holm()
    # 6 lost of 6 would be significant alone, and is not among ten pairs. 8 of 8 is.
    assert binomtest(0, 6).pvalue < 0.05 < ps["top", "close"] and ps["top", "mid"] < 0.05
    verdicts = {pair: "higher" if p <= 0.05 else "inconclusive" for pair, p in ps.items()}
    expected = {"top": 1, "twin": 1, "close": 1, "mid": 3, "low": 5}
    shown = [[name, f"{rank}{'★' * (rank == 1)}"] for name, rank in expected.items()]
    sentences = set()
    for order in ([*RIGHT][::-1], *random.Random(0).sample(list(permutations(RIGHT)), 2)):
        runs = [folder / name for name in order]
        found = compared(*runs)
        assert found["ranking"] == [{"run": run, "rank": rank} for run, rank in expected.items()]
        strict = {
            (c["arm"], c["against"]): c for c in found["contrasts"] if c["metric"] == "strict"
        }
        assert len(strict) == len(ps)
        for (high, low), p in ps.items():
            sign, c = (1, strict[high, low]) if (high, low) in strict else (-1, strict[low, high])
            assert c["p_adjusted"] == pytest.approx(p)
            assert sign * c["delta"] == pytest.approx((RIGHT[high] - RIGHT[low]) / PATIENTS)
            assert sign * (c["gained"] - c["lost"]) == RIGHT[high] - RIGHT[low]
            assert c["verdict"] == (["", "higher", "lower"][sign] if p <= 0.05 else "inconclusive")
            assert (c["low"] * c["high"] > 0) == (p <= 0.05) and c["low"] < c["delta"] < c["high"]

        page, paper = tmp_path / "page.html", tmp_path / "paper.html"
        assert cli("report", *runs, "--out", page).code == 0
        printed = cli("compare", *runs).out, cli("table", *runs, f"out={paper}").out
        for text in printed:
            assert text.strip().startswith(found["finding"])
            assert [[*x] for x in re.findall(r"^(\w+) +(\d★?) ", text, re.M)] == shown
        for file, title in ((page, "<h3>Ranked runs"), (paper, "</p>")):
            assert found["finding"] in unescape(file.read_text(encoding="utf-8"))
            assert [row[:2] for row in on_page(file, title)[:-1]] == shown
        pairs = [row for row in on_page(page, "Every pair") if row[0] == "Strict success"]
        assert {tuple(row[1].split(" vs ")): row[3] for row in pairs} == verdicts
        starred = {row[0] for row in on_page(paper, "<h2>") if "★" in "".join(row)}
        assert starred == {"top", "twin", "close"}
        sentences.add(found["finding"])
    (sentence,) = sentences
    assert sentence.startswith("top and twin tie for best, with 90.0% strict success, 15.0 points")


def test_the_sentence_says_whether_the_lead_is_settled(folder):
    said = compared(folder / "low", folder / "top")["finding"]
    assert said.startswith("top is best, with 90.0% strict success, 65.0 points ahead of low")
    assert "That is settled" in said
    said = compared(folder / "mid", folder / "close", folder / "low")["finding"]
    assert "close is best so far" in said and "not settled" in said and "told from mid." in said


def test_runs_that_cannot_be_compared_get_no_rank_and_every_export_says_why(folder, tmp_path):
    perfect = first(PATIENTS)
    odd = {
        "stopped": ("no result", lambda n, asked: n and asked["answer"], patients(), [], 3),
        "kind": ("matching", perfect, patients(), ["matching=exact"], 0),
        "armless": ("did not play the arm full", perfect, patients(), ["arms=[no_history]"], 0),
        "few": ("other patients", perfect, patients(8), [], 0),
    }
    runs = [play(tmp_path, k, of, say, *w, code=c) for k, (_, say, of, w, c) in odd.items()]
    runs += folder / "low", folder / "top"
    found = compared(*runs[:3], *runs[4:])
    assert ranks(found) == {"top": 1, "low": 2, "armless": None, "kind": None, "stopped": None}
    tested = {(c["arm"], c["against"]) for c in found["contrasts"] if c["p"] is not None}
    assert tested == {("top", "low")}
    assert all(odd[x["run"]][0] in x["why_unranked"] for x in found["ranking"][2:])

    page, tables = tmp_path / "page.html", tmp_path / "tables"
    assert cli("report", *runs, "--no-cases", "--out", page, "--tables", tables).code == 0
    files = [page, *tables.glob("ranked-runs.*")]
    for extension in ("csv", "md", "tex", "html"):
        files.append(tmp_path / f"paper.{extension}")
        assert cli("table", *runs, f"out={files[-1]}").code == 3
    assert len(files) == 8
    for file in files:
        text = file.read_text(encoding="utf-8")
        assert [why for why, *_ in odd.values() if why not in text] == [], file
    lines = rows_of(tables / "ranked-runs.csv")
    assert {x["Run"]: x["Rank"] for x in lines if x["Rank"]} == {"top": "1", "low": "2"}


def test_of_two_equal_groups_neither_is_ranked(folder, tmp_path):
    others = [play(tmp_path, name, patients(), first(5), "matching=exact") for name in "ab"]
    found = compared(folder / "top", folder / "low", *others)
    assert set(ranks(found).values()) == {None} and "cannot be ranked" in found["finding"]


def test_controls_get_no_star_and_the_oracle_takes_none_from_a_model(tmp_path):
    arms = "arms=[gold_history,full]"
    runs = [play(tmp_path, name, patients(12), first(n), arms) for name, n in (("a", 12), ("b", 0))]
    cohort = write_cohort(tmp_path / "cohort", patients(12))
    assert cli("run", *cohort, "model=oracle", arms, f"out={tmp_path / 'oracle'}").code == 0
    found = compared(tmp_path / "oracle", *runs)
    assert (found["arm"], ranks(found)) == ("full", {"a": 1, "b": 2, "oracle": None})
    said = " ".join(cli("compare", *runs, "--arm", "gold_history").out.split())
    assert "★" not in said and "in the arm gold_history, a control" in said
    cli("table", tmp_path / "oracle", *runs, f"out={tmp_path / 't.html'}")
    assert on_page(tmp_path / "t.html", "<h2>")[:2] == [
        ["oracle", "100.0%", "100.0%"],
        ["a", "100.0%", "100.0%★"],
    ]


def test_each_line_has_its_cost_and_its_score_without_flagged_tasks(tmp_path):
    cohort, runs = write_cohort(tmp_path / "cohort", patients(4)), [tmp_path / "a", tmp_path / "b"]
    prices = ["model.prices.input=10", "model.prices.output=100"]
    usage = {"usage": {"prompt_tokens": 1000, "completion_tokens": 10}}
    with Server(lambda _: completion("Answer: A") | usage) as server:
        for run, words in zip(runs, (prices, ["model.name=b"]), strict=True):
            assert cli("run", *cohort, *server.words, "arms=[full]", *words, f"out={run}").code == 0
    for run in runs:
        with closing(sqlite3.connect(run / FILE)) as store, store:
            flags = json.dumps({"p1": {"dx": ["answer_in_text"]}})
            store.execute("REPLACE INTO meta VALUES (?, ?)", (FLAGS, flags))
    cli("report", *runs, "--out", tmp_path / "page.html", "--tables", tmp_path / "tables")
    free, priced, _ = rows_of(tmp_path / "tables/ranked-runs.csv")
    assert float(priced["Cost per patient"]) == pytest.approx(2 * (1000 * 10 + 10 * 100) / 1e6)
    assert (free["Cost per patient"], float(free["Tokens per patient"])) == ("", 2020)
    assert [free[f"Task accuracy, unflagged {key}"] for key in "kn"] == ["4", "7"]
    assert compared(*runs)["runs"]["a"]["unflagged"]["strict"]["n"] == 3
    for metric, counts in (("strict", ["0", "3"]), ("task_accuracy", ["4", "7"])):
        cli("table", runs[1], f"metric={metric}", f"out={tmp_path / 't.csv'}")
        assert [*rows_of(tmp_path / "t.csv")[1].values()][:4] == ["b, unflagged", "full", *counts]


def test_groups_and_strata_as_axes(folder, tmp_path):
    out, runs = tmp_path / "t.csv", (folder / "top", folder / "mid")

    def cells(*words):
        assert cli("table", *words, f"out={out}").code == 0
        return [[*row.values()][:4] for row in rows_of(out)]

    assert cells(*runs, "columns=strata.site") == [
        *(["top", "early", "30", "30"], ["top", "late", "6", "10"]),
        *(["mid", "early", "28", "30"], ["mid", "late", "0", "10"]),
    ]
    assert cells(runs[0], "rows=group", "columns=strata.site", "metric=task_accuracy") == [
        *(["dx", "early", "30", "30"], ["dx", "late", "6", "10"]),
        *(["rx", "early", "30", "30"], ["rx", "late", "10", "10"]),
    ]
    cli("table", *runs, "columns=strata.site", f"out={tmp_path / 't.html'}")
    # 2 lost of 2 are not significant, and 6 of 6 are.
    assert on_page(tmp_path / "t.html", "<h2>")[1] == ["mid", "93.3%★", "0.0%"]
    assert "Strict success, by model and site" in (tmp_path / "t.html").read_text()
    assert "strata.site" in cli("table", *runs, "columns=strata.sight").err


def test_balanced_accuracy_is_scikit_learns_however_the_options_are_lettered(tmp_path):
    draw, stages = random.Random(1), ["T1", "T2", "T3"]
    golds = draw.choices(stages, [6, 3, 1], k=60)
    said = {
        "reader": [gold if draw.random() < 0.8 else draw.choice(stages) for gold in golds],
        "lazy": ["T1"] * 60,
    }
    episodes = []
    for n, gold in enumerate(golds):
        options = dict(zip("ABC", draw.sample(stages, 3), strict=True))
        letter = next(key for key in options if options[key] == gold)
        episodes.append(episode(f"p{n}", tasks=[task("t", "staging", 2, letter, options=options)]))

    def saying(texts):
        return lambda n, asked: next(k for k, text in asked["options"].items() if text == texts[n])

    runs = [play(tmp_path, name, episodes, saying(texts)) for name, texts in said.items()]
    printed = cli("table", *runs, "metric=balanced_accuracy", f"out={tmp_path / 't.csv'}").out
    for row, run in zip(rows_of(tmp_path / "t.csv"), runs, strict=True):
        value, low, high = (float(row[key]) for key in ("value", "low", "high"))
        assert low < value == pytest.approx(balanced_accuracy_score(golds, said[row["model"]]))
        arm = summary(run)["arms"]["full"]
        own = {"value": value, "low": low, "high": high, "baseline": 1 / 3}
        assert arm["balanced_accuracy"] == pytest.approx(own)
        assert arm["staging"]["t"]["balanced_accuracy"] == pytest.approx(own)
    assert re.search(r"reader is best, with \S+ balanced accuracy.*That is settled", printed)


def test_changed_lists_what_the_second_run_broke_and_then_what_it_mended(folder, tmp_path):
    def after(n, asked):
        return "C" if (n, asked["id"]) == (39, "rx") else first(37)(n, asked)

    runs = folder / "top", play(tmp_path, "after", patients(), after)
    assert compared(*runs, "--changed")["changed"] == [
        {"episode": "p39", "task": "rx", "trial": 0, "right": ["top"], "wrong": ["after"]},
        {"episode": "p36", "task": "dx", "trial": 0, "right": ["after"], "wrong": ["top"]},
    ]
    assert re.search(r"top +after +p39 +rx", cli("compare", *runs, "--changed").out)


def test_golds_to_check_need_several_models_that_read_the_patient(tmp_path):
    def reading(*slips):
        """p3's gold is wrong. A slip is a patient whom this model gets wrong."""
        wrong = {(n, "dx") for n in (3, *slips)}
        return lambda n, asked: "C" if (n, asked["id"]) in wrong else asked["answer"]

    def listed(*runs):
        return [[*each.values()] for each in compared(*runs)["golds_to_check"]]

    a, b, c = (
        play(tmp_path, name, patients(12), reading(*slips))
        for name, slips in (("a", [5]), ("b", [5]), ("c", [7]))
    )
    assert listed(c, a, b) == [["p3", "dx", "B (second)", "C (third)", 3, 3]]
    assert listed(a, play(tmp_path, "a", patients(12), reading(5), out="again")) == []
    assert listed(*(play(tmp_path, name, patients(12), lambda *_: "A") for name in "xyz")) == []
    assert re.search(r"Golds to check(.*\n)+p3 +dx", cli("compare", a, b, c).out)
    for words, shown in (([], True), (["--no-cases"], False)):
        cli("report", a, b, c, *words, "--out", page := tmp_path / f"{shown}.html")
        assert ("Golds to check" in page.read_text(encoding="utf-8")) == shown


def test_the_guide(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = [cli(*words) for words in doc_commands("docs/compare.md")]
    assert {each.code for each in done} == {0}
    [shown, _] = doc_blocks("docs/compare.md", "text")
    assert " ".join(done[1].out.split()).startswith(" ".join(shown.split()))


@pytest.mark.browser
def test_the_page_opens_with_the_ranking_and_filters_as_changed_does(folder, page, tmp_path):
    runs = [folder / name for name in ("low", "close", "top")]
    cli("report", *runs, "--out", tmp_path / "page.html")
    page.goto((tmp_path / "page.html").as_uri())
    table = page.locator("#ranking table").first.bounding_box()
    assert table["y"] + table["height"] < page.viewport_size["height"]
    assert page.locator("#findings details.own:not([open])").count() == 3
    page.get_by_text("The tasks on which the runs differ").click()
    page.wait_for_selector("table.grid")
    cells = page.locator("a.cell:not(.same)").evaluate_all("all => all.map(a => a.href)")
    changed = compared(*runs, "--changed")["changed"]
    assert len(cells) == 3 * len(changed) == 3 * 26
    places = {re.search(r"id=(\w+)&task=(\w+)", link).groups() for link in cells}
    assert places == {(each["episode"], each["task"]) for each in changed}


def test_a_run_named_twice_and_the_oracle_change_no_rank(tmp_path):
    """6 patients lost of 6 are significant in one pair, and not among three."""
    assert 0.05 / 3 < binomtest(0, 6).pvalue < 0.05
    runs = [play(tmp_path, k, patients(12), first(n), "trials=2") for k, n in (("a", 12), ("b", 6))]
    cohort = write_cohort(tmp_path / "cohort", patients(12))
    cli("run", *cohort, "model=oracle", "arms=[full]", f"out={tmp_path / 'oracle'}")
    assert ranks(compared(*runs)) == {"a": 1, "b": 2}
    found = compared(runs[0], tmp_path)
    assert (ranks(found), found["trials"]) == ({"a": 1, "b": 2, "oracle": None}, 2)


def test_the_sentence_says_who_is_behind_for_giving_no_answer(folder, tmp_path):
    def garbled(n, asked):
        return "???" if n >= 8 else "C" if n >= 6 else asked["answer"]

    runs = folder / "top", folder / "low", play(tmp_path, "odd", patients(), garbled)
    said = (
        "odd is behind largely for giving no answer: it lost 30 patients to top, with 28 unparsed."
    )
    finding = compared(*runs)["finding"]
    assert said in finding and "low is behind" not in finding
    cli("table", *runs, f"out={tmp_path / 't.tex'}")
    assert said in (tmp_path / "t.tex").read_text(encoding="utf-8")


def test_every_contrast_has_the_counts_that_programs_read(folder):
    runs = [folder / name for name in ("top", "mid", "low")]
    found = compared(*runs)
    assert all(c["lost"] == sum(c["lost_by_status"].values()) for c in found["contrasts"])
    assert {c["metric"] for c in found["mean_contrasts"]} == {"balanced_accuracy"}
    frame = carepath.compare(*runs)
    assert frame["lost"].dtype == int and list(frame.index) == list(range(12))
    assert list(frame[frame["metric"] == "strict"]["lost"]) == [36 - 28, 36 - 10]


def test_balanced_accuracy_has_one_baseline_where_a_letter_beats_every_stage(tmp_path):
    """Always A gets 3 of the 4 T1 and both T2."""
    episodes = []
    for n, (letter, gold) in enumerate(zip("AAABAA", "111122", strict=True)):
        options = dict.fromkeys("AB", f"T{3 - int(gold)}") | {letter: f"T{gold}"}
        episodes.append(episode(f"p{n}", tasks=[task("t", "staging", 2, letter, options=options)]))
    arm = summary(play(tmp_path, "b", episodes, lambda *_: "B"))["arms"]["full"]
    assert arm["staging"]["t"]["balanced_accuracy"] == arm["balanced_accuracy"]
    assert arm["balanced_accuracy"]["baseline"] == pytest.approx((3 / 4 + 1) / 2)


def test_models_that_give_no_whole_answer_dispute_no_gold(tmp_path):
    def tasks(n):
        fields = {x: {"options": {"A": "0", "B": "1"}, "answer": "AB"[n % 2]} for x in "TN"}
        asked = {"phase": "staging", "cutoff": 2, "question": "Which?"}
        return [
            asked | {"id": "site", "answer": f"site {n}"},
            asked | {"id": "tn", "fields": fields},
        ]

    def say(n, asked):
        if asked["id"] == "site":
            return {1: "I cannot tell", 2: "elsewhere"}.get(n, asked["answer"])
        return "".join(f"\n{x}: {'AB'[n % 2]}" for x in ("T" if n == 3 else "TN"))

    episodes = [episode(f"p{n}", tasks=tasks(n)) for n in range(8)]
    found = compared(*(play(tmp_path, name, episodes, say) for name in "ab"))["golds_to_check"]
    assert [(each["episode"], each["answer"]) for each in found] == [("p2", "elsewhere")]


def test_confidence_is_warned_of_only_where_it_changes_the_prompt(tmp_path):
    cohort = write_cohort(tmp_path / "cohort", patients(2))
    for name in ("null", "votes", "stated"):
        words = "model=random", "arms=[full]", "vote=2", f"confidence={name}"
        assert cli("run", *cohort, *words, f"out={tmp_path / name}").code == 0
    notes = compared(*(tmp_path / name for name in ("null", "votes", "stated")))["notes"]
    assert notes == ["confidence is null in null and stated in stated."]
