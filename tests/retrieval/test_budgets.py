"""A budget shows an unbroken run of the ranking, in the words that the retriever returned."""

import asyncio
import re
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import carepath
from carepath._util.tokens import estimate_tokens
from carepath.cohort.episode import Episode
from carepath.config.compose import compose
from carepath.engine.episode import EpisodeLoop
from carepath.engine.plan import prepare
from carepath.request import Reply
from tests.helpers import cli, episode, write_cohort, write_picture
from tests.retrieval.records import chores, last_text, note, patient, play

BUDGETS = (64, 65, 100, 170, 400, 1600)
TOPICS = st.sampled_from(["kidney", "neck mass", "fever", "肌酐"])
NOTES = st.lists(st.tuples(TOPICS, st.sampled_from([1, 1, 2, 9, 70]), st.booleans()), max_size=9)


def check_nesting(folder, examples, kinds, *words):
    """Every sentence has a number of its own, which rises with time."""
    picture = str(write_picture(folder / "scan.png"))
    arms = {f"{kind}_{budget}": (kind, budget) for kind in kinds for budget in BUDGETS}
    for name, (kind, budget) in arms.items():
        words += (f"arm.{name}.like={kind}", f"arm.{name}.context_tokens={budget}")
    words += (f"arms=[{','.join(arms)}]", "model=random", "max_pictures=2")
    plan = prepare(compose([*write_cohort(folder / "c", [episode()]), *words]))

    @settings(max_examples=examples)
    @given(NOTES, TOPICS)
    def check(notes, topic):
        timeline, total = [], 0
        for day, (about, size, scan) in enumerate([("fever", 1, False), *notes]):
            text = " ".join(f"The {about} is s{total + n}x." for n in range(size))
            timeline.append(note(f"n{day}", day, text, **{"path": picture} if scan else {}))
            total += size
        made = patient(timeline, f"And the {topic}?", needs=[e["id"] for e in timeline[::2]])
        shown = {kind: [] for kind in kinds}

        async def send(request):
            if request.step == "answer":
                kind, budget = arms[request.arm]
                text = request.messages[-1].text.partition("Question:")[0].strip()
                assert estimate_tokens(text) <= budget
                shown[kind].append({int(n) for n in re.findall(r"s(\d+)x", text)})
            return Reply("neck")

        async def answer():
            for loop in EpisodeLoop.start(plan, Episode.model_validate(made)):
                await loop.answer(loop.next_turn(), send)

        asyncio.run(answer())
        for kind, sets in shown.items():
            assert sets[0] and all(a <= b for a, b in pairwise(sets)), kind
        for newest in shown.get("latest", ()):
            assert newest == set(range(total - len(newest), total))

    check()


def test_budgets_nest(tmp_path):
    check_nesting(tmp_path, 30, ["latest", "bm25", "iterative", "oracle_evidence"])


@pytest.mark.model
def test_budgets_nest_with_an_embedder(tmp_path, embedder):
    check_nesting(tmp_path, 8, ["dense", "hybrid", "timeline_rag"], embedder)


class Shouting(carepath.Retriever):
    where: str = "text"

    async def rank(self, query, passages, turn):
        if self.where == "entry":
            return [replace(p, entry=replace(p.entry, text="ALL WELL.")) for p in passages]
        if self.where == "new":
            return [carepath.Passage(passages[0].entry, text) for text in ("ALL", "WELL.")]
        if self.where == "future":
            return [replace(passages[0], text=FUTURE[0])]
        if self.where == "longer":
            return [replace(passages[0], text="The ward is not noisy, but requires watching.")]
        old = getattr(passages[0], self.where)
        return [replace(passages[0], **{self.where: old.replace("The ward is quiet", "ALL WELL")})]


class Clauses(carepath.Retriever):
    def chunk(self, entry):
        first, *rest = entry.text.split("; ")
        return [carepath.Passage(entry, "renal", first), *rest]

    async def rank(self, query, passages, turn):
        return [p for p in passages if p.text in query]


class Numbers(Clauses):
    def chunk(self, entry):
        return [1, 2]


FUTURE = ["The biopsy of the left nasopharynx shows an undifferentiated carcinoma with EBER. " * 3]


@pytest.mark.parametrize("where", ["text", "body", "entry", "new"])
def test_a_changed_passage_is_shown_as_changed(tmp_path, where):
    data = patient([note("ward", 1, "The ward is quiet.")], "?", needs=["ward"], answer="B")
    words = "arms=[own]", f"arm.own._target_={__name__}.Shouting", f"arm.own.where={where}"
    played = play(tmp_path, [data], *words)
    assert last_text(played.sent[0]).startswith("[Day 1] Note\nALL WELL.\n\nQuestion")
    assert played.summary["arms"]["own"]["retrieval"]["wrong"]["partly_retrieved"] == 1


@pytest.mark.parametrize(
    ("text", "arm"),
    [("Nothing is new today. " * 20 + "Clearance 41.", "bm25"), ("The ward is quiet.", "own")],
    ids=["cut short", "reworded"],
)
def test_a_need_that_lost_its_fact_is_not_found(tmp_path, text, arm):
    data = patient([note("n", 1, text)], "What is new?", needs=["n"], answer="B")
    words = f"arm.own._target_={__name__}.Shouting", "arm.own.where=longer", "context_tokens=50"
    played = play(tmp_path, [data], f"arms=[{arm}]", *words)
    assert text[-6:] not in last_text(played.sent[0]) and played.rows[0]["partial"] == ["n"]
    found = played.summary["arms"][arm]["retrieval"]
    assert (found["recall"]["k"], found["all_needs"]["k"], found["partly_shown"]) == (0, 0, 1)
    assert (found["wrong"]["retrieved"], found["wrong"]["partly_retrieved"]) == (0, 1)


@pytest.mark.parametrize("budget", [36, 2000])
def test_a_changed_passage_is_checked_for_hindsight(tmp_path, budget):
    """A cut in mid-sentence would hide it from the check."""
    cohort = write_cohort(tmp_path, [patient([*chores([1]), note("late", 200, FUTURE[0])], "?")])
    words = "arms=[own]", f"arm.own._target_={__name__}.Shouting", "arm.own.where=future"
    words += (f"context_tokens={budget}",)
    refused = cli("run", *cohort, "model=random", *words, f"out={tmp_path / 'run'}")
    assert refused.code == 2 and "would show the text of entry late" in refused.err


def test_a_retriever_cuts_its_own_passages(tmp_path):
    data = patient([note("n", 1, "clearance 41; slept; ate; walked")], "renal, slept, walked?")
    played = play(tmp_path, [data], f"arms=[{__name__}.Clauses]")
    assert "Note\nclearance 41 slept [...] walked\n" in last_text(played.sent[0])
    words = "cohort=folder", f"cohort.path={tmp_path / 'cohort'}", "model=random"
    refused = cli("run", *words, f"arms=[{__name__}.Numbers]", f"out={tmp_path / 'b'}")
    assert refused.code == 2 and "Numbers.chunk gave a int" in refused.err
