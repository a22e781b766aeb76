"""Arms with settings of their own."""

import asyncio
import base64
import io
from collections import Counter
from dataclasses import replace

import pytest
from PIL import Image

from carepath import Arm, Model, Reply
from carepath.models.cluster.worker import Worker
from tests.experiments.served import all_text, patients, pictures_in, run
from tests.helpers import Server, cli, doc_commands, episode, write_cohort
from tests.models.local import asking
from tests.models.services import Host
from tests.models.test_servers import ollama


@pytest.fixture
def volume(tmp_path):
    import nibabel
    import numpy as np

    voxels = np.random.default_rng(0).integers(50, 900, (16, 16, 20)).astype("i2")
    nibabel.save(nibabel.Nifti1Image(voxels, np.eye(4)), tmp_path / "scan.nii")
    return [*write_cohort(tmp_path, [episode(picture="scan.nii")]), "image_size=32", "slices=3"]


def side_of(received):
    part = next(p for p in received.json["messages"][0]["content"] if p["type"] == "image_url")
    return Image.open(io.BytesIO(base64.b64decode(part["image_url"]["url"].split(",")[1]))).width


def test_each_arm_sends_its_own_pictures_and_sampling(tmp_path, volume):
    keys = ["arms=[full,same,big,hot,big+blank_images]", "model.max_tokens=9"]
    keys += ["model.chat_template_kwargs.a=1", "arm.same.like=full", "arm.same.model.max_tokens=9"]
    keys += ["arm.big.like=full", "arm.big.slices=5", "arm.big.image_size=48", "arm.hot.like=big"]
    keys += ["arm.hot.model.temperature=0.5", "arm.hot.model.chat_template_kwargs.b=true"]
    with Server() as server:
        run(tmp_path / "run", *volume, *server.words, *keys)
    sent = Counter(
        (pictures_in(r), side_of(r), r.json.get("temperature"), str(r.json["chat_template_kwargs"]))
        for r in server.received
    )
    assert sent == {
        (3, 32, 0, "{'a': 1}"): 2,
        (5, 48, 0, "{'a': 1}"): 4,
        (5, 48, 0.5, "{'a': 1, 'b': True}"): 2,
    }
    assert {received.json["max_tokens"] for received in server.received} == {9}


def test_check_show_and_limits_see_the_arms_own_pictures(tmp_path, volume):
    keys = [*volume, "arm.big.like=full", "arm.big.slices=5"]
    assert "Most pictures in a request: 5" in cli("check", *keys, "arms=[full,big]").out
    assert cli("show", *keys, "arms=[big]", f"out={tmp_path}/shown").out.count("<picture") == 5
    with Server() as server:
        limited = [*keys, *server.words, "model.max_images=4", f"out={tmp_path}/run"]
        assert "5 pictures in a request" in cli("run", *limited, "arms=[full,big]").err
        assert not server.received
        roomy = [*keys, *server.words, "model.context_window=999", "arms=[full,big]"]
        assert "text of big" in cli("check", *roomy, "arm.big.model.max_tokens=990").err


@pytest.mark.parametrize(
    "change", ["like=no_images", "slices=2", "vote=2", "prompt.system=Hi", "model.top_p=0.5"]
)
def test_an_arms_own_settings_are_its_identity(tmp_path, change):
    with Server() as server:
        words = [*patients(tmp_path, test=1)[0], *server.words, "arms=[own]", "arm.own.like=full"]
        run(tmp_path / "run", *words)
        run(tmp_path / "run", *words)
        refused = cli("run", *words, f"arm.own.{change}", f"out={tmp_path / 'run'}")
    assert refused.code == 2 and f"arm.own.{change.partition('=')[0]} was" in refused.err
    assert len(server.received) == 2


def test_a_built_in_arms_own_settings_are_its_identity_too(tmp_path):
    words = [*patients(tmp_path, test=1)[0], "model=random"]
    run(tmp_path / "run", *words)
    refused = cli("run", *words, "arm.full.slices=2", f"out={tmp_path / 'run'}")
    assert "arm.full.slices was unset and is now 2" in refused.err


class Windowed(Arm):
    window: int = 1

    async def answer(self, turn, ask):
        return Reply(f"Answer: {'ABC'[self.window]}")


class Warm(Model):
    temperature: float = 0

    async def generate(self, request):
        return Reply(f"Answer: {'B' if self.temperature else 'A'}")


def right(scored):
    return {arm: of["metrics"]["task_accuracy"]["k"] for arm, of in scored["arms"].items()}


def test_plug_ins_keep_their_own_keys_and_get_an_arms_settings(tmp_path):
    keys = [f"model={__name__}.Warm", "arms=[full,hot,mine,other]"]
    keys += ["arm.hot.like=full", "arm.hot.model.temperature=1"]
    keys += [f"arm.mine._target_={__name__}.Windowed", "arm.other.like=mine", "arm.other.window=0"]
    scored, _ = run(tmp_path / "run", *write_cohort(tmp_path, [episode()]), *keys)
    assert right(scored) == {"full": 2, "hot": 0, "mine": 0, "other": 2}


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("arms=[a] arm.a.like=b arm.b.like=a", "a is like b is like a"),
        ("arms=[a] arm.a.like=ful", "Did you mean full?"),
        ("arms=[a] arm.a.slices=2", "add arm.a.like=full"),
        ("arms=[bm25] arm.bm25.like=full", "is an arm already"),
        ("arms=[a] arm.a.like=full arm.a.slice=2", "Did you mean arm.a.slices?"),
        ("arms=[a] arm.a.like=full arm.a.slices=0", "arm.a.slices=0"),
        ("arms=[a] arm.a.like=full arm.a.window=x", "arm.a: "),
        ("arms=[a] arm.a.like=full arm.a.prompt.examples=x", "arm.a.prompt.examples=x"),
        ("arms=[a] arm.a.like=full arm.a.model.name=x", "may set only"),
        ("arms=[a] arm.a.like=full arm.a.model.top_p=2", "arm.a.model.top_p=2"),
        ("arms=[full+undated] arm.full.slices=2 arm.undated.slices=3", "disagree on slices"),
    ],
)
def test_refusals(tmp_path, keys, said):
    outcome = cli("check", *write_cohort(tmp_path, [episode()]), *keys.split())
    assert outcome.code == 2 and said in outcome.err


def test_serving_leaves_out_video_for_a_model_without_and_says_so(tmp_path, volume):
    words = [*volume, "experiment=serving", f"model={__name__}.Warm"]
    scored, outcome = run(tmp_path / "run", *words)
    assert list(scored["arms"]) == ["full", "few_slices", "many_slices", "small_pictures"]
    note = "The arm video is left out: the model takes no video."
    assert note in outcome.err and note in (tmp_path / "run/report.html").read_text()
    assert "kind video" in cli("check", *words, "arm.video.optional=false").err


def test_serving_leaves_out_video_for_a_server_without(tmp_path, volume):
    with Host(pages=ollama("abc")) as host:
        scored, _ = run(tmp_path / "run", *volume, *host.words, "experiment=serving")
    assert "video" not in scored["arms"] and len(host.received) == 8


def test_reasoning(tmp_path):
    with Server() as server:
        words = [*write_cohort(tmp_path, [episode()]), *server.words, "experiment=reasoning"]
        run(tmp_path / "run", *words)
    sent = Counter(
        (all_text(r).rpartition("\n")[2][:5], r.json.get("temperature"), *r.json.get(key, ()))
        for r in server.received
        for key in ["chat_template_kwargs"]
    )
    assert sent == {
        ("End y", 0): 2,
        ("Give ", 0): 2,
        ("Think", 0): 2,
        ("Think", 0.7): 10,
        ("End y", 0, "enable_thinking"): 2,
    }


def test_the_manuals_commands(tmp_path):
    cohort = patients(tmp_path, dev=2, test=1)[0]
    with Server() as server:
        for number, words in enumerate(doc_commands("docs/experiments.md")):
            own = [word for word in words[1:] if not word.startswith("model")]
            own = [word.replace("http://127.0.0.1:8001/v1", server.url) for word in own]
            run(tmp_path / str(number), *own, *cohort, *server.words)
    assert number == 3


def test_a_ray_worker_applies_the_arms_settings():
    async def ask(settings):
        request = replace(asking("Well?"), settings=settings)
        return (await worker.generate(request, {})).text

    worker = Worker(Warm, {})
    assert [asyncio.run(ask(own)) for own in ({"temperature": 1}, {})] == ["Answer: B", "Answer: A"]
    asyncio.run(worker.close())
