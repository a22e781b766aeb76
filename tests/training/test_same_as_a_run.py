"""For any replies, a rollout and a run see the same messages and give the same marks."""

import io
import tempfile
from collections import defaultdict
from dataclasses import replace

import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from PIL import Image

import carepath
from carepath import Message, Reply
from carepath._util.hashing import digest, seed_from
from carepath.arms.layout import messages_of
from tests.helpers import cli, episode, task, write_cohort, write_picture


class SecondThoughts(carepath.Arm):
    """Asks twice, survives any error, and changes the reply that counts."""

    async def answer(self, turn, ask):
        messages = await messages_of(turn)
        try:
            first = await ask(messages)
        except Exception:
            first = Reply("failed")
        again = [*messages, Message("assistant", (first.text,)), Message("user", ("Sure?",))]
        reply = await ask(again, step="again")
        return replace(reply, text=reply.text.replace("B", "A"))


ARMS = (
    *("full", "no_images", "no_history", "gold_history", "wrong_history", "constant_diagnosis"),
    *("rotated_options", "option_free", "mirrored", "swapped_images", "bm25+undated", "summary"),
    *("agent", "described", "all_ordered", f"{__name__}.SecondThoughts"),
)
WORDS = ("A", "B", "A, B", "B, C", "A or B", "first", "second", "left", "It is left.", "none", "")
PIECES = st.one_of(
    st.sampled_from(WORDS).map("Answer: {}".format),
    st.sampled_from(["Answer: A", "side: left\nlevel: A", "<think>B</think>", "<think>", "\r"]),
    st.sampled_from(["[SEARCH: clearance]", "[VIEW: 2]", "I cannot help.", "{{dx}}", "\ud800"]),
    st.text(max_size=12),
)
REPLIES = st.builds(
    Reply, st.lists(PIECES, max_size=2).map("\n".join), st.sampled_from(["stop"] * 5 + ["length"])
)


def patient(folder, number, *, orders):
    def ordered(option, cost):
        return {"ordered_by": {"task": "order", "option": option}, "cost": cost} if orders else {}

    scans = [f"{number}-{n}.png" for n in range(2)]
    for n, name in enumerate(scans):
        write_picture(folder / name, (number, n, 9), (24, 16))
    timeline = [
        {"id": "referral", "at": 0, "kind": "note", "text": f"Patient {number} has a neck mass."},
        {"id": "mri", "at": 0, "kind": "imaging", "path": scans[0]},
        {"id": "pet", "at": 2, "kind": "imaging", "path": scans[1]} | ordered("A", 900),
        {"id": "renal", "at": 2, "available_at": 6, "kind": "lab", "text": "Clearance 90."}
        | ordered("B", 20),
    ]
    fields = {"side": {"answer": "left"}, "level": {"options": ["II", "III"], "answer": "A"}}
    tasks = [
        task("order", "workup", 1, ["A", "B"], role="none"),
        task("dx", "diagnosis", 3, "AB"[number % 2], accept=["A"]),
        {"id": "node", "phase": "other", "cutoff": 3, "question": "Where?", "fields": fields},
        {"id": "side", "phase": "other", "cutoff": 4, "answer": "left", "standalone": True}
        | {"prompt": "You said {{dx}}. Which side?"},
        task("rx", "treatment", 9),
    ]
    return episode(f"p{number}", timeline=timeline, tasks=tasks[: 4 if number == 2 else 5])


def as_seen(chat):
    """Roles, texts and pixels."""

    def block(of):
        return of["text"] if of["type"] == "text" else digest(of["image"].tobytes())

    return tuple((message["role"], *map(block, message["content"])) for message in chat)


def as_sent(request):
    def part(of):
        if isinstance(of, str):
            return of
        return digest(Image.open(io.BytesIO(of.read())).convert("RGB").tobytes())

    return tuple((message.role, *map(part, message.parts)) for message in request.messages)


def assert_same(run_words, environments, reply_to):
    """`environments` are by arm. Returns every strict result."""
    sent = defaultdict(list)

    class Scripted(carepath.Model):
        shares_replies = False

        async def generate(self, request):
            sent[request.arm, request.episode].append(as_sent(request))
            return reply_to(as_sent(request))

    with tempfile.TemporaryDirectory() as out:
        arms = f"arms=[{','.join(environments)}]"
        run = carepath.run(*run_words, arms, f"out={out}/run", model=Scripted())
        rows = run.answers
    assert run.complete
    results = []
    for arm, env in environments.items():
        own, rollouts = rows[rows.arm == arm], []
        assert env.episodes == list(dict.fromkeys(own.episode))
        for name in env.episodes:
            rollouts.append(rollout := env.reset(name))
            seen, rewards = [], {}
            while not rollout.done:
                seen.append(as_seen(rollout.messages))
                reply, asked = reply_to(seen[-1]), rollout.task
                assert not rewards.get(asked), "only a task's last step is rewarded"
                rewards[asked] = rollout.step(reply.text, truncated=reply.finish == "length")
            # A run asks for a task's descriptions side by side, in no fixed order.
            order = sorted if arm == "described" else list
            assert order(seen) == order(sent[arm, name])
            marks = dict(own[own.episode == name][["task", "correct"]].values)
            assert rollout.marks == marks
            assert rewards == {task: float(marks[task]) for task in rewards}
        scored, strict = run.summary["arms"][arm], [each.strict for each in rollouts]
        counts = scored["metrics"]["strict"]
        assert (strict.count(True), len(strict) - strict.count(None)) == (counts["k"], counts["n"])
        cost = sum(each.cost for each in rollouts) / len(rollouts)
        assert cost == pytest.approx(scored["orders"]["mean_cost"] if "orders" in scored else 0)
        results += strict
    return results


@pytest.mark.parametrize(
    ("orders", "keys"),
    [
        (False, ["extraction=official", "prompt.system=Be brief.", "max_pictures=1"]),
        (True, ["matching=careful", "prompt.suffix=Go on."]),
    ],
)
def test_any_replies(tmp_path, orders, keys):
    patients = [patient(tmp_path, number, orders=orders) for number in range(3)]
    words = [*write_cohort(tmp_path, patients), *keys, "context_tokens=200"]
    arms = ARMS if orders else ("full", "option_free", "agent")
    environments = {arm: carepath.Environment(*words, f"arms=[{arm}]") for arm in arms}
    strict = set()

    @settings(max_examples=2, phases=[Phase.explicit, Phase.generate])
    @given(st.lists(REPLIES, min_size=12, max_size=40))
    @example([Reply("Answer: A")] * 4 + [Reply("Answer: A, B"), Reply("It is left.\n\ud800")])
    def check(replies):
        reply_to = lambda chat: replies[seed_from(chat) % len(replies)]  # noqa: E731
        strict.update(assert_same(words, environments, reply_to))

    check()
    assert strict == {True, False, None}


@pytest.mark.parametrize("orders", ["true", "false"])
def test_synthetic_patients_are_those_of_the_command(tmp_path, orders):
    keys = ["seed=7", "patients=4", "scans=false", f"orders={orders}"]
    assert cli("synth", *keys, f"out={tmp_path}/cohort").code == 0
    env = carepath.Environment(*(f"synth.{key}" for key in keys))
    reply_to = lambda chat: Reply(f"Answer: {'ABC'[seed_from(chat) % 3]}")  # noqa: E731
    assert_same([f"cohort.path={tmp_path}/cohort"], {"full": env}, reply_to)
