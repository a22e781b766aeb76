from pathlib import Path

import pytest

from carepath.config.compose import compose
from carepath.engine.plan import source_of
from tests.helpers import answers, cli, episode, write_cohort

PLUGINS = """
import carepath

class Says(carepath.Model):
    letter: str = "A"

    async def generate(self, request):
        return carepath.Reply(f"Answer: {self.letter}")

class Peeks(carepath.Arm):
    async def transform(self, turn, ask):
        turn.handles.tasks()
"""


@pytest.mark.parametrize("path", ["/data/鼻咽癌", "/a/scans (1)", "/a=b,c", "/x/${HOME}", "/[1]"])
def test_paths_are_literal(path):
    assert source_of(compose(["cohort=folder", f"cohort.path={path}"])).path == Path(path)


def test_values_mean_what_their_key_needs():
    words = ["task=1.10", "episode=007", "cohort.ids=[007, 1.10,'a,b']", "out=~/x", "plane=Axial"]
    config = compose([*words, "arms=full,no_images", "+seed=3", "marks=True", "limit=null"])
    assert (config.task, config.episode, config.out) == ("1.10", "007", Path.home() / "x")
    assert (config.plane, config.seed, config.marks, config.limit) == ("axial", 3, True, None)
    assert config.arms == ["full", "no_images"]
    assert source_of(config).ids == ["007", "1.10", "a,b"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["slice=4"], "slice is not a setting. Did you mean slices?"),
        (["slices=many"], "slices=many: should be a valid integer"),
        (["trials=0"], "trials=0: should be greater than or equal to 1"),
        (["model=opnai"], "Did you mean openai?"),
        (["model=org/name"], "Did you mean model.name=org/name?"),
        (["model=openai"], "model.name is needed"),
        (["model=vllm", "model.base_url=http://127.0.0.1:1/v1"], "choose model=openai"),
        (["judge=random", "judge.base_url=http://127.0.0.1:1/v1"], "choose judge=openai"),
        (["arms=[full,noimages]"], "Did you mean no_images?"),
        (["arms=[full,full]"], "listed twice"),
        (["arms=[]"], "arms="),
        (["arm=full"], "Choose arms with"),
        (["cohort.pth=x"], "Did you mean cohort.path?"),
        (["cohort.path=/no/such/folder"], "/no/such/folder does not exist"),
        (["experiment=nothing"], "There is no experiment named 'nothing'"),
        (["model"], "is not KEY=VALUE"),
        (["seed=1", "seed.x=1"], "already set as a whole"),
        (["model=no.such.Class"], "cannot be imported"),
        (["model=pathlib.Path"], "must be a subclass of carepath.Model"),
        (["window=nonsense"], "nonsense"),
        (["budget=5"], "budget= needs prices"),
    ],
)
def test_mistakes_get_a_hint(tmp_path, words, message):
    cohort = write_cohort(tmp_path / "cohort", [episode()])
    outcome = cli("run", *cohort, "model=oracle", f"out={tmp_path / 'run'}", *words)
    assert outcome.code == 2
    assert message in outcome.err


@pytest.fixture
def own(tmp_path):
    folder = tmp_path / "my conf"
    for group in ("model", "experiment"):
        (folder / group).mkdir(parents=True)
    (folder / "own_plugins.py").write_text(PLUGINS)
    cohort = write_cohort(tmp_path / "cohort", [episode()])
    return folder, ["run", *cohort, f"config_dir={folder}", f"out={tmp_path / 'run'}"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_users_own_config_folder(own, tmp_path, encoding):
    folder, command = own
    model = "_target_: own_plugins.Says\r\nletter: B\r\n"
    (folder / "model" / "mine.yml").write_bytes(model.encode(encoding))
    preset = "defaults:\n  - override /model: mine\ntrials: 2\n"
    (folder / "experiment" / "twice.yaml").write_bytes(preset.encode(encoding))
    outcome = cli(*command, "experiment=twice")
    assert outcome.code == 0, outcome.err
    assert [row["answer"] for row in answers(tmp_path / "run")] == ["B"] * 4


def test_a_class_by_target(own, tmp_path):
    assert cli(*own[1], "model._target_=own_plugins.Says", "model.letter=C").code == 0
    assert {row["answer"] for row in answers(tmp_path / "run")} == {"C"}


@pytest.mark.parametrize("order", [1, -1])
def test_a_target_beside_a_name_replaces_the_class_and_keeps_its_keys(own, tmp_path, order):
    (own[0] / "model" / "mine.yaml").write_text("_target_: carepath.Model\nletter: B\n")
    words = ["model=mine", "model._target_=own_plugins.Says"][::order]
    assert cli(*own[1], *words).code == 0
    assert {row["answer"] for row in answers(tmp_path / "run")} == {"B"}


@pytest.mark.parametrize("chosen", ["model=random", "cohort=demo", "judge=openai", "judge=null"])
def test_a_target_is_never_ignored(chosen):
    group = chosen.partition("=")[0]
    outcome = cli("check", chosen, f"{group}._target_=nowhere.Thing")
    assert outcome.code == 2 and "nowhere.Thing cannot be imported" in outcome.err


def test_a_class_by_entry_point(own, tmp_path, monkeypatch):
    info = own[0] / "own-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: own\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[carepath.models]\nsays = own_plugins:Says\n")
    monkeypatch.syspath_prepend(own[0])
    assert cli(*own[1], "model=says").code == 0
    assert {row["answer"] for row in answers(tmp_path / "run")} == {"A"}


def test_an_arm_cannot_reach_gold_without_declaring_it(own):
    outcome = cli(*own[1], "model=random", "arms=[own_plugins.Peeks]")
    assert outcome.code == 2
    assert "asked for 'gold' without declaring it" in outcome.err
