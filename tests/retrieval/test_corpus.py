"""A corpus: which editions exist at a cutoff, what is sent of them, and what is refused."""

import asyncio
import re
import shutil
from datetime import date
from pathlib import Path

import bm25s
import pdfplumber
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import carepath
from carepath._util.files import read_data
from carepath._util.tokens import estimate_tokens
from carepath.arms.context.base import Bm25
from carepath.arms.context.lexical import terms
from carepath.arms.corpus import index
from carepath.arms.corpus.index import Corpus
from carepath.cohort.episode import Episode
from carepath.config.compose import compose
from carepath.engine.episode import EpisodeLoop
from carepath.engine.plan import prepare
from carepath.request import Reply
from carepath.synth.office import as_docx
from tests.helpers import answers, cli, episode, summary, write_cohort
from tests.retrieval.records import chores, last_text, note, patient, play
from tests.tables.test_documents import column_of, latex

OLD = "The dose of cisplatin is one hundred in every cycle."
NEW = "The dose of cisplatin is forty in every single week."
EDITIONS = "file,published,replaces\nold.md,2015,\nnew.md,2024-03-31,old.md\n"


def corpus(folder, listed=EDITIONS, **texts):
    folder.mkdir(parents=True)
    for name, text in (texts or {"old": OLD, "new": NEW}).items():
        (folder / f"{name}.md").write_text(text, encoding="utf-8")
    if listed is not None:
        (folder / "index.csv").write_text(listed, encoding="utf-8")
    return folder


def seen_on(day, *later):
    timeline = [note("n", "2010-01-01", "Needs cisplatin."), *later]
    return patient(timeline, "Which dose of cisplatin?", cutoff=day) | {"id": f"p{day[:10]}"}


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        # A partial date counts from its last day.
        ("a.md,2015\nb.md,2020-02,a.md\nc.md", {"2015-12-30": "c", "2015-12-31": "ac"}),
        ("a.md,2015\nb.md,Feb 2020,a.md\nc.md,,", {"2020-02-28": "ac", "2020-02-29": "bc"}),
        ("a.md\nb.md,2020,a.md\nc.md,2022,b.md", {"1990-01-01": "a", "2023-01-01": "c"}),
        # The end of a chain may overtake its middle.
        ("a.md,2015\nb.md,2020,a.md\nc.md,2020-06,b.md", {"2020-07-01": "c", "2021-01-01": "c"}),
        ("a.md,2015\nb.md,2016\nc.md,2020,a.md; b.md", {"2019-01-01": "ab", "2021-01-01": "c"}),
    ],
)
def test_which_editions_are_in_force(tmp_path, rows, expected):
    held = Corpus.at(
        corpus(tmp_path / "c", f"file,published,replaces\n{rows}", a="A", b="B", c="C")
    )
    for day, names in expected.items():
        found = [held.passages[row].body for row in held.rows(date.fromisoformat(day))]
        assert "".join(found).lower() == names


@pytest.mark.parametrize("like", ["full", "no_images", "latest", "summary", "needs_last"])
def test_an_arm_shows_the_edition_of_its_cutoff_as_a_reference(tmp_path, like):
    words = "arms=[own]", f"arm.own.like={like}", f"arm.own.corpus={corpus(tmp_path / 'g')}"
    cohort = [seen_on(day) for day in ("2012-01-01", "2024-03-31 23:00-08:00", "2024-03-31")]
    for number, data in enumerate(cohort):
        data["id"], data["tasks"][0]["needs"] = f"p{number}", ["n"]
    played = play(tmp_path, cohort, *words)
    assert [row["references"] for row in played.rows] == [[], ["old.md"], ["new.md"]]
    heading = "[2015] Reference: old (a document, not this patient's record)"
    assert sum(f"{heading}\n{OLD}\n\nQuestion" in last_text(body) for body in played.sent) == 1
    assert not any("md" in name for row in played.rows for name in row["evidence"])


def test_a_word_file_and_a_pdf_in_two_columns(tmp_path):
    other = "Feeding tubes and dental reviews are the subject of the second column."
    table = r"\begin{tabular}{lll}Node&Left&Right\\&12&8\end{tabular}"
    folder = corpus(tmp_path / "g", "file,published,replaces\na.docx\nb.pdf,2020,a.docx", a="")
    (folder / "a.md").unlink()
    (folder / "a.docx").write_bytes(as_docx(OLD))
    latex(tmp_path, rf"\twocolumn {NEW} {NEW}\par{table}\newpage {other}").rename(folder / "b.pdf")
    cohort = [seen_on("2019-01-01"), seen_on("2021-01-01")]
    played = play(tmp_path, cohort, f"arm.full.corpus={folder}", "concurrency=1")
    before, after = map(last_text, played.sent)
    assert OLD in before and OLD not in after and " " * 30 not in after
    assert f"{NEW} {NEW} Node Left Right 12 8 {other}" in " ".join(after.split()).replace("- ", "")
    assert column_of(after, "12") >= column_of(after, "Left")


def test_a_pdf_is_read_once_unless_it_or_the_cache_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("CAREPATH_CACHE", str(tmp_path / "cache"))
    (folder := tmp_path / "g").mkdir()
    latex(tmp_path, OLD).rename(folder / "a.pdf")
    opened, real = [], pdfplumber.open
    monkeypatch.setattr(pdfplumber, "open", lambda path: opened.append(path) or real(path))

    def text():
        return " ".join(Corpus({"a.pdf": folder / "a.pdf"}).documents[0].text.split())

    assert OLD in text() and OLD in text() and len(opened) == 1
    [kept] = (tmp_path / "cache/corpus").iterdir()
    kept.write_bytes(kept.read_bytes()[:-3])
    assert OLD in text() and len(opened) == 2
    latex(tmp_path, NEW).replace(folder / "a.pdf")
    assert NEW in text()


def test_the_corpus_and_the_record_share_one_budget(tmp_path):
    folder = corpus(tmp_path / "g", None, doses=" ".join([OLD] * 99))
    words = "arms=[bm25]", f"arm.bm25.corpus={folder}", "context_tokens=400"
    played = play(tmp_path, [patient(chores(range(90)), "Which dose?")], *words)
    record, references = last_text(played.sent[0]).partition("Question")[0].split("Reference")
    assert 250 < estimate_tokens(record) <= 300 and 80 < estimate_tokens(references) <= 100


@pytest.mark.parametrize("aux", [False, True])
def test_the_agent_searches_it(tmp_path, aux):
    def respond(received):
        return "[SEARCH: dose]" if "[SEARCH: words]" in last_text(received.json) else "Answer: A"

    words = ["arms=[agent]", f"arm.agent.corpus={corpus(tmp_path / 'g')}"]
    words += ["arm.agent.aux=eyes", f"aux.eyes._target_={__name__}.Searcher"] * aux
    played = play(tmp_path, [seen_on("2019-01-01")], *words, respond=respond)
    assert OLD in last_text(played.sent[-1]) and NEW not in str(played.sent)
    assert played.rows[0]["references"] == ["old.md"]


class Searcher(carepath.Model):
    async def generate(self, request):
        return Reply("[SEARCH: dose]" if len(request.messages) == 1 else "Done.")


WORDS = st.sampled_from(["dose", "neck", "mass", "fever", "肌酐", "stable.", "42"])
TEXTS = st.lists(WORDS, min_size=1, max_size=12).map(" ".join)


def check_later_editions(tmp_path_factory, examples, arms, *words):
    cohort = write_cohort(tmp_path_factory.mktemp("c"), [episode()])

    def requests(documents, question):
        rows = "".join(f"{name}.md,{year},{old}\n" for name, (_, year, old) in documents.items())
        texts = {name: text for name, (text, *_) in documents.items()}
        folder = tmp_path_factory.mktemp("g") / "g"
        corpus(folder, f"file,published,replaces\n{rows}", **texts)
        keys = [f"arm.{arm}.corpus={folder}" for arm in arms]
        keys += [f"arms=[{','.join(arms)}]", "model=random", "context_tokens=256", *words]
        plan, sent = prepare(compose([*cohort, *keys])), []
        made = seen_on("2019-06-01")
        made["tasks"][0]["question"] = question

        async def send(request):
            sent.append([message.data for message in request.messages])
            return Reply(f"[SEARCH: {question}] [READ: 2]")

        async def answer():
            for loop in EpisodeLoop.start(plan, Episode.model_validate(made)):
                await loop.answer(loop.next_turn(), send)

        asyncio.run(answer())
        return sent

    @settings(max_examples=examples)
    @given(st.lists(TEXTS, min_size=3, max_size=6), st.lists(TEXTS, min_size=1, max_size=6), TEXTS)
    def check(earlier, later, question):
        known = {f"{n}b": (text, 2010 + n, "") for n, text in enumerate([*earlier, question])}
        more = {f"{n}a": (text, "2019-06-02", "0b.md" * (n % 2)) for n, text in enumerate(later)}
        sent = requests(known, question)
        assert "Reference" in str(sent) and requests(more | known, question) == sent

    check()


def test_a_later_edition_changes_no_earlier_request(tmp_path_factory):
    check_later_editions(tmp_path_factory, 15, ["full", "bm25", "iterative", "summary", "agent"])


@pytest.mark.model
def test_nor_with_an_embedder(tmp_path_factory, embedder):
    check_later_editions(tmp_path_factory, 5, ["dense", "timeline_rag"], embedder)


def test_scores_are_those_of_bm25s_on_the_editions_in_force(tmp_path):
    texts = {"a": "neck mass, hard mass", "b": "no fever", "c": "mass " * 9, "d": "neck fever"}
    listed = "file,published\na.md,2001\nb.md,2001\nc.md,2030\nd.md,2001"
    held = Corpus.at(corpus(tmp_path / "c", listed, **texts))
    reference = bm25s.BM25(k1=1.2, b=0.75, method="lucene")
    reference.index([terms(f"{name} {texts[name]}") for name in "abd"], show_progress=False)
    found = held.bm25("neck mass", held.rows(date(2020, 1, 1)))
    assert found == pytest.approx(reference.get_scores(["neck", "mass"]), abs=1e-5)


def test_it_is_read_and_indexed_once_for_all_patients_and_arms(tmp_path, monkeypatch):
    read, indexed, folder = [], [], corpus(tmp_path / "g", old=f"{OLD} Once.", new=NEW)
    reader = index.read_document
    monkeypatch.setattr(index, "read_document", lambda p, **k: read.append(p) or reader(p, **k))
    monkeypatch.setattr(index, "terms", lambda text: indexed.append(text) or terms(text))
    keys = [f"arm.{arm}.corpus={folder}" for arm in ("full", "bm25")]
    play(tmp_path, [seen_on("2019-01-01"), seen_on("2025-01-01")], "arms=[full,bm25]", *keys)
    assert len(read) == sum("The dose" in text for text in indexed) == 2


class Careless(Bm25):
    async def references(self, queries, turn):
        return [e for e in self.opened.documents if e.id == "new.md"]


def test_the_engine_stops_an_edition_that_is_not_in_force(tmp_path):
    words = ["arms=[own]", f"arm.own._target_={__name__}.Careless", "model=random"]
    words += [f"arm.own.corpus={corpus(tmp_path / 'g')}"]
    for day, code in (("2025-01-01", 0), ("2019-01-01", 2)):
        cohort = write_cohort(tmp_path / day, [seen_on(day)])
        outcome = cli("run", *cohort, *words, f"out={tmp_path / f'run{day}'}")
        assert outcome.code == code
    assert "would show the text of the reference new.md" in outcome.err


def test_notes_may_use_the_words_of_any_edition(tmp_path):
    data = seen_on("2019-01-01", note("early", "2018-01-01", NEW), note("late", "2020-01-01", OLD))
    played = play(tmp_path, [data], f"arm.full.corpus={corpus(tmp_path / 'g')}")
    assert OLD in last_text(played.sent[0]) and NEW in last_text(played.sent[0])


def test_day_numbers_need_a_day_zero(tmp_path):
    data = [patient(chores([1]), "Which dose?", cutoff=n) | {"id": f"p{n}"} for n in (29, 30)]
    words = [f"arm.full.corpus={corpus(tmp_path / 'g')}"]
    refused = cli("check", *write_cohort(tmp_path / "c", data), "model=random", *words)
    assert refused.code == 2 and "day_zero=YYYY-MM-DD" in refused.err
    played = play(tmp_path, data, *words, "arm.full.day_zero=2024-03-01")
    assert [row["references"] for row in played.rows] == [["old.md"], ["new.md"]]


@pytest.mark.parametrize("group", ["meta", "strata"])
def test_each_patient_may_have_their_own_day_zero(tmp_path, group):
    data = [
        patient(chores([1]), "Which dose?", cutoff=30) | {"id": f"p{n}", group: {"began": day}}
        for n, day in enumerate(["2024-02-29", "2024-03-01", "2011-05-05", "2024"])
    ]
    words = f"arm.full.corpus={corpus(tmp_path / 'g')}", f"arm.full.day_zero={group}.began"
    played = play(tmp_path, data[:3], *words)
    assert [row["references"] for row in played.rows] == [["old.md"], ["new.md"], []]
    refused = cli("check", *write_cohort(tmp_path / "c", data), "model=random", *words)
    assert refused.code == 2 and f"episode p3 has no date under {group}.began" in refused.err


@pytest.mark.parametrize(
    ("cutoff", "message"),
    [
        ("2023-12-31", None),
        ("2024-01-01", "new.md may or may not have replaced"),
        ("2024-12-30", "new.md may or may not have replaced"),
        ("2024-12-31", None),
        ("2015-06-01", None),  # old.md replaces nothing, so it is only left out
        ("2151-06-01", "its dates cannot choose the editions"),
    ],
)
def test_an_edition_is_never_guessed(tmp_path, cutoff, message):
    data = seen_on("2012-01-01")
    data["tasks"].append(data["tasks"][0] | {"id": "later", "cutoff": cutoff})
    folder = corpus(tmp_path / "g", EDITIONS.replace("2024-03-31", "2024"))
    words = *write_cohort(tmp_path / "c", [data]), "model=random", f"arm.full.corpus={folder}"
    outcome = cli("check", *words)
    assert outcome.code == (2 if message else 0) and (message or "") in outcome.err


@pytest.mark.parametrize("arm", ["full", "no_images", "bm25"])
def test_a_changed_corpus_is_another_run_and_a_moved_one_is_not(tmp_path, arm):
    folder, cohort = corpus(tmp_path / "g"), write_cohort(tmp_path / "c", [seen_on("2019-01-01")])
    words = "run", *cohort, "model=random", f"arms=[{arm}]", f"out={tmp_path / 'run'}"
    assert cli(*words, f"arm.{arm}.corpus={folder}").code == 0
    assert (
        cli(
            "run",
            f"from={tmp_path / 'run'}",
            f"arm.{arm}.corpus={folder}",
            f"out={tmp_path / 'again'}",
        ).code
        == 0
    )
    assert answers(tmp_path / "again") == answers(tmp_path / "run")
    assert "a different run" in cli(*words).err
    moved = Path(shutil.move(folder, tmp_path / "moved"))
    assert "No call was made" in cli(*words, f"arm.{arm}.corpus={moved}").err
    for name, text in (("index.csv", EDITIONS.replace("2015", "2016")), ("old.md", "Other.")):
        before = (moved / name).read_text()
        (moved / name).write_text(text)
        assert ".corpus was " in cli(*words, f"arm.{arm}.corpus={moved}").err
        (moved / name).write_text(before)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"old.md": None, "new.md": None}, "g has no documents"),
        ({"old.md": "Größe"}, "old.md is not UTF-8 text. Save it as UTF-8.\n"),
        ({"old.md": " "}, "old.md holds no text"),
        ({"index.csv": None, "x.pdf": "%PDF-1.4 broken"}, "x.pdf cannot be read"),
        ({"index.csv": None, "x.html": "<p>Dose</p>"}, "x.html is no document"),
        ({"new.md": None}, "row 3: the corpus has no file 'new.md'"),
        ({"newest.md": NEW}, "does not list newest.md"),
        ({"index.csv": EDITIONS + "old.md,2016"}, "row 4: old.md is listed twice"),
        ({"index.csv": EDITIONS.replace("2024-03-31", "")}, "so it needs a `published` date"),
        ({"index.csv": EDITIONS.replace("2024-03-31", "2014")}, "not before that document's"),
        ({"index.csv": EDITIONS.replace("2015,", "2024,new.md")}, "Correct `replaces`"),
        ({"index.csv": EDITIONS.replace("2015", "01/02/2015")}, "day-first or month-first"),
        ({"index.csv": EDITIONS.replace("2015", "soon")}, "row 2: 'soon' is no date"),
        ({"index.csv": EDITIONS.replace("-31", "-31T23:00-08:00")}, "is no date"),
        ({"index.csv": EDITIONS.replace("published", "year")}, "Name them `file`"),
        ({"index.csv": EDITIONS.replace("replaces", "supersedes")}, "Name them `file`"),
    ],
)
def test_bad_input_is_named(tmp_path, files, message):
    folder = corpus(tmp_path / "g")
    for name, text in files.items():
        (folder / name).unlink() if text is None else (folder / name).write_text(text, "cp1252")
    cohort = write_cohort(tmp_path / "c", [seen_on("2019-01-01")])
    refused = cli("check", *cohort, "model=random", f"arm.full.corpus={folder}")
    assert refused.code == 2 and message in refused.err


class Stager(carepath.Model):
    """It knows each patient's T, N and M, and groups them by the first rule that it is shown."""

    cohort: Path

    async def generate(self, request):
        text = request.messages[-1].text
        truth = read_data(self.cohort / f"{request.episode}.yaml")[0]["meta"]["truth"]
        for stage, rule in re.findall(r"The stage group is (\w+) if (.*)\.", text):
            wanted = re.findall(r"([TNM]) is (\w+(?: or \w+)*)", rule)
            if all(truth.get(fact.lower()) in of.split(" or ") for fact, of in wanted):
                option = re.search(rf"^([A-F])\. (Stage )?{stage}期?$", text, re.MULTILINE)
                return Reply(f"Answer: {option[1]}" if option else "No such stage is offered.")
        return Reply("There is no rule for it.")


def test_a_model_that_needs_the_right_edition(tmp_path):
    made, rules = tmp_path / "made", tmp_path / "rules"
    assert cli("synth", "patients=10", "scans=false", f"out={made}", f"corpus={rules}").code == 0
    stale = shutil.copytree(rules, tmp_path / "stale")
    listed = (rules / "index.csv").read_text()
    (stale / "index.csv").write_text(listed.replace("2025-01-01", "2099-01-01"))
    words = ["cohort=folder", f"cohort.path={made}", f"model._target_={__name__}.Stager"]
    words += [f"model.cohort={made}", "arms=[full,dated,stale]"]
    for arm, folder in (("dated", rules), ("stale", stale)):
        words += [f"arm.{arm}.like=full", f"arm.{arm}.corpus={folder}"]
    assert cli("run", *words, f"out={tmp_path / 'run'}").code == 0
    marks = {}
    for row in (row for row in answers(tmp_path / "run") if row["task"] == "stage-group"):
        year = read_data(made / f"{row['episode']}.yaml")[0]["tasks"][0]["cutoff"]
        marks.setdefault((row["arm"], str(year) >= "2025"), set()).add(row["correct"])
    assert marks["dated", False] == marks["dated", True] == marks["stale", False] == {True}
    assert marks["full", False] == marks["full", True] == {False} and False in marks["stale", True]
    assert summary(tmp_path / "run")["findings"]["retrieval"]["arm"] == "dated"
