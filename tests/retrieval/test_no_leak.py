"""Evidence dated after a cutoff changes no request up to it, in any context arm."""

import asyncio
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from carepath._util.hashing import digest
from carepath.cohort.episode import Episode
from carepath.config.compose import compose
from carepath.engine.episode import EpisodeLoop
from carepath.engine.plan import prepare
from carepath.request import Reply, ToolCall
from tests.helpers import episode, task, write_cohort, write_picture

CUTOFFS = (4, 8)
WORDS = ("creatinine", "neck", "mass", "fever", "肌酐升高", "鼻咽", "stable.", "42", "dose")
PHRASES = st.lists(st.sampled_from(WORDS), min_size=1, max_size=14).map(" ".join)


def entries(first, last, **size):
    return st.lists(
        st.fixed_dictionaries(
            {
                "at": st.integers(first, last),
                "delay": st.sampled_from([0, 0, 3, 9]),
                "kind": st.sampled_from(["note", "lab", "imaging", "treatment"]),
                "label": st.sampled_from([None, "kidney", "MRI"]),
                "text": PHRASES,
                "corrects": st.booleans(),
            }
        ),
        **size,
    )


def timeline_of(drawn, prefix, picture):
    return [
        {key: entry[key] for key in ("at", "kind", "label", "text")}
        | {"id": f"{prefix}{n}", "available_at": entry["at"] + entry["delay"]}
        | ({"path": str(picture)} if entry["kind"] == "imaging" else {})
        | ({"corrects": "first"} if entry["corrects"] else {})
        for n, entry in enumerate(drawn)
    ]


def requests(plan, timeline, question):
    """All that is sent, to a model whose every reply depends on all that it was sent."""
    tasks = [task(f"t{day}", "staging", day, question=question, needs=["first"]) for day in CUTOFFS]
    made, sent = Episode.model_validate(episode(timeline=timeline, tasks=tasks)), []

    async def send(request):
        data = [message.data for message in request.messages]
        sent.append((request.arm, request.task, request.step, data, request.tools))
        chance = random.Random(digest(data))
        word, number = chance.choice(WORDS), chance.randint(1, len(WORDS) * 2)
        text = f"[SEARCH: {word}] [READ: {number}] [VIEW: {number}] {digest(data)}"
        asked = {"search": f'{{"query": "{word}"}}', "read": f'{{"entry": {number}}}'}
        calls = tuple(ToolCall(name, name, arguments) for name, arguments in asked.items())
        return Reply(text, tool_calls=calls if request.tools else ())

    async def play():
        for loop in EpisodeLoop.start(plan, made):
            while turn := loop.next_turn():
                loop.take((await loop.answer(turn, send)).reply)

    asyncio.run(play())
    return sent


def check_arms(folder, examples, *words):
    picture = write_picture(folder / "scan.png")
    cohort = write_cohort(folder, [episode()])
    plan = prepare(compose([*cohort, "context_tokens=48", "max_pictures=2", *words]))

    @settings(max_examples=examples)
    @given(
        entries(0, 8, min_size=5, max_size=10), entries(9, 12, min_size=1), PHRASES, st.randoms()
    )
    def check(earlier, later, question, chance):
        first = {"id": "first", "at": 0, "kind": "lab", "label": "kidney", "text": "creatinine 42"}
        before = [first, *timeline_of(earlier, "e", picture)]
        after = [
            entry | {"text": "another result"} if entry.get("available_at", 0) > 8 else entry
            for entry in before
        ]
        for entry in timeline_of(later, "later", picture):
            after.insert(chance.randint(0, len(after)), entry)
        sent = requests(plan, before, question)
        assert {arm for arm, *_ in sent} == {arm.name for arm in plan.arms}
        assert requests(plan, after, question) == sent

    check()


def test_arms_without_an_embedder(tmp_path):
    arms = "latest,bm25,iterative,summary,agent,oracle_evidence,needs_middle"
    check_arms(tmp_path, 40, "model=random", f"arms=[{arms}]")


def test_the_agent_with_native_tools(tmp_path):
    check_arms(tmp_path, 15, "model=openai", "model.name=m", "model.tools=true", "arms=[agent]")


@pytest.mark.model
def test_arms_with_an_embedder(tmp_path, embedder):
    check_arms(tmp_path, 15, "model=random", embedder, "arms=[dense,hybrid,timeline_rag]")
