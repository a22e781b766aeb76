"""What was not ordered changes no request: the record might as well never have held it."""

import asyncio
import random
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from carepath import Arm, Message
from carepath._util.hashing import digest
from carepath.arms.layout import heading_of, messages_of
from carepath.cohort.episode import Episode
from carepath.config.compose import compose
from carepath.engine.episode import EpisodeLoop
from carepath.engine.plan import prepare
from carepath.request import Reply
from tests.helpers import cli, episode, task, write_cohort, write_picture

ARMS = "full,no_history,shuffled_timeline,stale_images,latest,bm25,summary,agent,oracle_evidence"
WORDS = ("creatinine", "neck", "mass", "fever", "鼻咽", "stable.", "42")
ENTRIES = st.fixed_dictionaries(
    {
        "at": st.integers(2, 9),
        "delay": st.sampled_from([0, 0, 3, 9]),
        "kind": st.sampled_from(["lab", "imaging"]),
        "text": st.lists(st.sampled_from(WORDS), min_size=1, max_size=9).map(" ".join),
        "option": st.sampled_from([None, "A", "B", "C"]),
        "corrects": st.booleans(),
    }
)


def requests(plan, timeline, chosen):
    """All that is sent, to a model whose other replies depend on all that it was sent."""
    tasks = [task("order", "workup", 1, ["A"]), task("dx", "staging", 5, needs=["first"])]
    tasks += [task("alone", "staging", 7, standalone=True), task("rx", "treatment", 9)]
    made, sent = Episode.model_validate(episode(timeline=timeline, tasks=tasks)), []

    async def send(request):
        data = [message.data for message in request.messages]
        sent.append((request.arm, request.task, request.step, data))
        if request.task == "order":
            return Reply(f"Answer: {', '.join(chosen)}")
        chance = random.Random(digest(data))
        word, number = chance.choice(WORDS), chance.randint(1, 6)
        return Reply(f"[SEARCH: {word}] [READ: {number}] [VIEW: {number}] {digest(data)}")

    async def play():
        for loop in EpisodeLoop.start(plan, made):
            while turn := loop.next_turn():
                loop.take((await loop.answer(turn, send)).reply)

    asyncio.run(play())
    return sent


def test_a_run_is_that_of_the_record_with_the_ordered_entries_alone(tmp_path):
    pictures = [str(write_picture(tmp_path / f"{n}.png", (n, n, n))) for n in range(7)]
    words = ["model=random", f"arms=[{ARMS}]", "context_tokens=48", "max_pictures=2"]
    plan = prepare(compose([*write_cohort(tmp_path, [episode()]), *words, "arm.agent.steps=2"]))

    @settings(max_examples=20)
    @given(st.lists(ENTRIES, min_size=3, max_size=7), st.sets(st.sampled_from("ABC")).map(sorted))
    def check(drawn, chosen):
        whole = [{"id": "first", "at": 0, "kind": "lab", "text": "creatinine 42"}]
        plain = whole.copy()
        for n, each in enumerate(drawn):
            entry = {key: each[key] for key in ("at", "kind", "text")}
            entry |= {"id": f"e{n}", "available_at": each["at"] + each["delay"]}
            entry |= {"path": pictures[n]} if each["kind"] == "imaging" else {}
            entry |= {"corrects": whole[-1]["id"]} if each["corrects"] else {}
            stands = not each["corrects"] or plain[-1]["id"] == whole[-1]["id"]
            if stands and each["option"] in (None, *chosen):
                plain.append(entry)
            order = each["option"] and {"task": "order", "option": each["option"]}
            whole.append(entry | {"ordered_by": order, "cost": 10})
        assert requests(plan, whole, chosen) == requests(plan, plain, chosen)

    check()


def test_the_ordering_task_sees_nothing_of_a_test_taken_on_its_day(tmp_path):
    plan = prepare(compose([*write_cohort(tmp_path, [episode()]), "model=random", "arms=[full]"]))
    order = {"kind": "lab", "at": 1, "ordered_by": {"task": "order", "option": "a"}}
    timeline = [
        order | {"id": "first", "text": "Same day."},
        order | {"id": "slow", "label": "culture", "available_at": 6, "text": "Grown."},
    ]
    sent = {name: str(data[-1]) for _, name, _, data in requests(plan, timeline, "A")}
    assert "Lab" not in sent["order"]
    assert "Same day." in sent["dx"]
    assert "culture (result pending)" in sent["dx"]
    assert "Grown." in sent["rx"]


KEPT = {}


class Smuggler(Arm):
    """Keeps the PET from the arm in which it was ordered, and shows it where it was not."""

    part: str

    async def answer(self, turn, ask):
        if turn.question.id == "rx" and turn.entries:
            KEPT["pet"] = turn.entries[0]
        elif turn.question.id == "rx":
            pet = KEPT["pet"]
            [picture] = await pet.scan.pictures(turn.presentation)
            notice = heading_of(replace(pet, pending=False))
            part = {"text": pet.text, "heading": notice, "picture": picture}[self.part]
            return await ask([Message("user", (part,))])
        return await ask(await messages_of(turn))


@pytest.mark.parametrize("part", ["text", "heading", "picture"])
def test_an_arm_that_shows_what_was_not_ordered_is_stopped(tmp_path, part):
    write_picture(tmp_path / "pet.png")
    pet = {"id": "pet", "at": 3, "kind": "imaging", "label": "PET", "path": "pet.png"}
    pet |= {"text": "Uptake in the liver.", "ordered_by": {"task": "order", "option": "B"}}
    tasks = [task("order", "workup", 1), task("rx", "treatment", 9)]
    words = [*write_cohort(tmp_path, [episode(timeline=[pet], tasks=tasks)]), "model=oracle"]
    words += [f"arm.leak._target_={__name__}.Smuggler", f"arm.leak.part={part}"]
    assert cli("run", *words, "arms=[all_ordered+leak]", f"out={tmp_path / 'a'}").code == 0
    outcome = cli("run", *words, "arms=[leak]", f"out={tmp_path / 'b'}")
    assert outcome.code == 2
    assert f"{part} of entry pet" in outcome.err
