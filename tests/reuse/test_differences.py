"""Whatever differs between two runs is named, and no result mixes two versions of a plug-in."""

import importlib
import json
import random
import shlex
import sys
from pathlib import Path

import pytest

import carepath
from carepath.config.schema import ArmKeys, Config
from carepath.engine import resume
from carepath.engine.code import code_of
from carepath.engine.driver import Pass
from carepath.engine.episode import EpisodeLoop
from carepath.engine.plan import prepare
from carepath.engine.play import ask, play
from carepath.engine.saved import configure
from carepath.models.hosted.openai import OpenAI
from carepath.scoring.results import Results
from carepath.scoring.rubric.reviews import Reviews, Spot
from carepath.store.folder import writing
from carepath.store.store import Store
from tests.helpers import Server, answers, cli, episode, summary, write_cohort

CHANGES = {
    "slices": 3,
    "plane": "axial",
    "image_size": 32,
    "window": "40/350",
    "mri_window": "minmax",
    "marks": "true",
    "captions": "true",
    "montage": "true",
    "send_as": "video",
    "slice_labels": "true",
    "align_visits": "true",
    "prompt.system": "Be brief.",
    "prompt.suffix": "Think.",
    "vote": 2,
    "max_pictures": 4,
    "seed": 1,
    "extraction": "official",
    "matching": "exact" if Config.model_fields["matching"].default != "exact" else "careful",
    "context_tokens": 500,
    "model.name": "other",
    "model.revision": "v2",
    "model.max_tokens": 64,
    "model.temperature": 0.5,
    "model.top_p": 0.5,
    "model.reasoning_effort": "high",
    "model.reasoning": "false",
    "model.detail": "low",
    "model.tools": "true",
    "model.chat_template_kwargs.enable_thinking": "false",
    "model.processor_kwargs.max_pixels": 4096,
    "model.extra_body.top_k": 5,
    "aux.eyes.temperature": 0.5,
    "arm.own.slices": 3,
    "arm.own.chunk_tokens": 50,
    "arm.own.model.top_p": 0.9,
}
ADVICE = {"id": "plan", "phase": "treatment", "cutoff": 9, "question": "Plan?"}
ADVICE["rubric"] = [{"id": "rt", "dimension": "decision_quality", "text": "Names a plan."}]


@pytest.fixture
def server(tmp_path, monkeypatch):
    """The judge `kind` finds everything met, and any other nothing."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def respond(received):
        if received.json["model"] in ("mock", "other"):
            return "Answer: A"
        verdict = "met" if received.json["model"] == "kind" else "omitted"
        return json.dumps({"quote": "Answer: A", "reason": "Read.", "verdict": verdict})

    with Server(respond) as server:
        yield server


def judge(server, name):
    return ["judge=openai", f"judge.name={name}", f"judge.base_url={server.url}"]


def write(module, source):
    Path(f"{module}.py").write_text(source)
    for name in [name for name in sys.modules if name.startswith("edited_")]:
        del sys.modules[name]
    importlib.invalidate_caches()


def test_any_one_setting_is_named_by_compare_table_and_a_refused_resume(server):
    shaping = {*ArmKeys.model_fields, *(f"model.{k}" for k in OpenAI(name="m").fixed_settings())}
    assert not [key for key in shaping if not any(f"{k}.".startswith(f"{key}.") for k in CHANGES)]
    base = ["run", *write_cohort(Path("c"), [episode()]), *server.words]
    base += ["arms=[own]", "arm.own.like=bm25", "arm.own.slices=2"]
    base += ["arm.own.model.top_p=0.8", "aux.eyes=openai", "aux.eyes.name=eyes"]
    base += [f"aux.eyes.base_url={server.url}"]
    assert cli(*base, "out=base").code == 0
    draw = random.Random(0)
    for key, value in CHANGES.items():
        sides = [("base", []), (f"r{len(server.received)}", [f"{key}={value}"])]
        assert cli(*base, *sides[1][1], f"out={sides[1][0]}").code == 0, key
        (first, _), (second, words) = draw.sample(sides, 2)
        named = key.replace("context_tokens", "arm.own.context_tokens")
        assert f"The runs differ in: {named}." in cli("compare", first, second).out
        said = " ".join(cli("table", first, second, "rows=run").out.split())
        assert f"also differ in {named.removesuffix('.name')}." in said
        if key == "matching":  # it may be asked for, and a run keeps its own where it is not
            assert cli(*base, f"out={sides[1][0]}").code == 0
            assert "differ in: matching." in cli("compare", first, second).out
            continue
        refused = cli(*base, *words, f"out={first}")
        assert refused.code == 2 and f"  {named} was " in refused.err
        back = shlex.split(refused.err.partition("add:\n")[2].splitlines()[0])
        assert "No call was made" in cli(*base, *words, *back, f"out={first}").err, key


def test_a_prompts_gain_is_not_credited_to_the_model_in_silence(server):
    base = ["run", *write_cohort(Path("c"), [episode()]), *server.words]
    cli(*base, "out=a")
    cli(*base, "model.name=other", "prompt.system=Think hard.", "out=b")
    assert json.loads(cli("compare", "a", "b", "--json").out)["notes"] == [
        "prompt.system is null in a and Think hard. in b."
    ]
    assert cli("report", "a", "b", "--no-cases", "--out", "shared.html").code == 0
    page = Path("shared.html").read_text()
    assert "differ in these settings: model, prompt." in page and "Think hard" not in page


def test_no_mark_compares_runs_that_had_other_judges(server):
    patients = [episode(f"p{n}", tasks=[ADVICE]) for n in range(12)]
    base = ["run", *write_cohort(Path("c"), patients), *server.words]
    cli(*base, *judge(server, "harsh"), "out=a")
    cli(*base, *judge(server, "kind"), "model.name=other", "out=b")
    for order in ("ab", "ba"):
        said = " ".join(cli("table", *order).out.split())
        assert "★" not in said and "differs from the rest in judge.name" in said
        assert "judge.name is " in cli("compare", *order).out
    assert cli("score", "a", *judge(server, "kind")).code == 0
    assert "★" in cli("table", "a", "b").out


ARM = """
from dataclasses import replace
import carepath
from edited_words import LAB

class Mine(carepath.Arm):
    async def transform(self, turn, ask):
        return turn.with_entries(
            replace(e, text=LAB) if e.kind == "lab" else e for e in turn.entries
        )
"""


def test_an_edited_arm_is_played_and_judged_again_and_pays_for_what_changed(server):
    tasks = [episode()["tasks"][0], ADVICE]  # only the second sees the lab result
    words = ["run", *write_cohort(Path("c"), [episode(tasks=tasks)]), *server.words, "out=a"]
    words += ["arms=[full,mine]", "arm.mine._target_=edited_arm.Mine"]
    respond = server.respond
    server.respond = lambda r: "Wait." if "Second" in str(r.json) else respond(r)
    Path("src").mkdir()
    sys.path.append(str(Path("src").absolute()))  # as an editable install does
    write("edited_arm", ARM)
    write("src/edited_words", "LAB = 'First wording.'")
    assert cli(*words, *judge(server, "kind")).code == 0
    assert "has changed" not in cli(*words).err
    server.received.clear()
    write("src/edited_words", "LAB = 'Second wording.'")
    again = cli(*words)
    assert "code of edited_words has changed, so mine will be played again" in again.err
    assert len(server.received) == 1 and again.code == 3  # no verdict outlives its reply
    assert [(r["response"], r["correct"]) for r in answers("a") if r["task"] == "plan"] == [
        ("Answer: A", True),
        ("Wait.", None),
    ]
    write("src/edited_words", "LAB = 'First wording.'")
    assert cli(*words, *judge(server, "kind")).code == 0 and len(server.received) == 1
    with Store(Path("a")) as store:
        Reviews(store, "p1").label("Ann", Spot("plan", "mine", 0, "rt"), "met", seen=False)
    write("edited_arm", ARM + "# edited")
    refused = cli(*words)
    assert refused.code == 2 and "reviewers have labelled" in refused.err


MODEL = """
import carepath

class Mine(carepath.Model):
    async def generate(self, request):
        if request.episode == %r:
            raise carepath.CallError("down")
        return carepath.Reply("Answer: %s")
"""


def test_an_edited_model_answers_everything_again_here_and_as_a_source(server):
    words = ["run", *write_cohort(Path("c"), [episode("p1"), episode("p2")])]
    words += ["model=edited_model.Mine"]
    write("edited_model", MODEL % ("p2", "A"))
    assert cli(*words, "out=a").code == cli(*words, "out=first").code == 3
    write("edited_model", MODEL % (None, "B"))
    assert cli(*words, "out=a").code == cli(*words, "reuse=[a]", "out=b").code == 0
    assert {row["answer"] for run in "ab" for row in answers(run)} == {"B"}
    assert summary("b")["usage"]["model"]["reused"] == 4
    assert "the code of model is edited_model.Mine " in cli("compare", "first", "a").out


def test_an_edit_that_is_not_yet_loaded_gives_no_result_its_name(server):
    words = ["run", *write_cohort(Path("c"), [episode()]), "model=edited_model.Mine", "out=a"]
    write("edited_model", MODEL % (None, "A"))
    cli(*words)
    Path("edited_model.py").write_text(MODEL % (None, "B"))
    assert "its earlier code still runs" in cli(*words).err
    importlib.reload(sys.modules["edited_model"])
    assert cli(*words).code == 0 and {row["answer"] for row in answers("a")} == {"B"}


def test_a_judge_that_a_masked_header_chooses_is_another_judge(server):
    cli("run", *write_cohort(Path("c"), [episode(tasks=[ADVICE])]), *server.words, "out=a")
    for route in ("one", "two", "one"):
        cli("score", "a", *judge(server, "kind"), f"judge.extra_body.extra_headers.route={route}")
    assert (list(summary("a")["rubric"]), len(server.received)) == (["kind", "kind-2"], 3)


def test_a_run_resumes_under_a_new_key_but_not_under_another_header(server):
    words = ["run", *write_cohort(Path("c"), [episode()]), *server.words]
    for header, code in (("authorization", 0), ("route", 2)):
        key = f"model.extra_body.extra_headers.{header}"
        cli(*words, f"{key}=one", f"out={header}")
        assert cli(*words, f"{key}=two", "trials=2", f"out={header}").code == code


def test_a_class_in_a_notebook_is_known_by_its_methods():
    def cell(letter):
        exec(MODEL % (None, letter), names := {"__name__": "builtins"})
        return code_of(names["Mine"])

    assert cell("A") == cell("A") != cell("B")


def test_a_default_that_changed_is_refused_in_the_default_folder_too(server, monkeypatch):
    words = ["run", *write_cohort(Path("c"), [episode()]), *server.words]
    published = {"temperature": 0.3}
    monkeypatch.setattr(carepath.CohortSource, "generation", lambda _: published)
    assert cli(*words).code == 0
    published["temperature"] = 0
    assert "add:\n  model.temperature=0.3\n" in cli(*words).err
    assert cli(*words, "model.temperature=0.3").code == 0 and len(server.received) == 2
    for secret in ("first-secret", "second-secret", "first-secret"):
        assert cli(*words, f"model.extra_body.api_key={secret}").code == 0
    assert (len(server.received), len([*Path("runs").iterdir()])) == (6, 3)


def test_the_default_folder_goes_by_what_was_meant_and_not_by_its_spelling(server):
    words = ["run", *write_cohort(Path("c"), [episode()]), "model.name=x", "arms=[full]"]
    for file, marks in (("a.txt", "yes"), ("b.txt", "true")):
        Path(file).write_text("Be brief.")
        own = f"arm.full.prompt.system_file={file}", f"arm.full.marks={marks}"
        assert cli(*words, "model=oracle", *own).code == 0
    assert len([*Path("runs").iterdir()]) == 1
    assert cli(*words, "model=majority", *own).code == 0
    assert len([*Path("runs").iterdir()]) == 2


def test_a_later_job_is_one_class_and_changes_no_score(server):
    class Forgetting(Pass):
        """Asks each patient's last task with no history."""

        name, label, total = "forgetting", "Forgetting", 1

        async def work(self, episode, session):
            [loop] = EpisodeLoop.start(plan, episode)
            loop.take(None)
            session.keep((await ask(loop, loop.next_turn(), session))[0])

    cli("run", *write_cohort(Path("c"), [episode()]), *server.words, "out=a")
    before, plan = summary("a")["arms"], prepare(configure(["from=a"]))
    server.respond = lambda received: "Answer: B"
    for _ in range(2):
        with writing(Path("a")) as store:
            resume.enter(store, plan)
            play([Forgetting()], plan, store)
            [[asked]] = next(Results(store).episodes()).passes["forgetting"].values()
    assert (asked.task.id, asked.answer, asked.correct, len(server.received)) == (
        "rx",
        "B",
        False,
        3,
    )
    assert carepath.open_run("a").summary["arms"] == before


def test_the_command_for_a_new_run_names_each_source_once(server):
    words = ["run", *write_cohort(Path("c"), [episode()]), "model=random"]
    assert cli(*words, "out=a").code == cli(*words, "out=b").code == 0
    refused = cli(*words, "seed=1", "reuse=[a,b]", "out=a")
    assert refused.code == 2 and f"'reuse=[a,{Path.cwd() / 'b'}]' out=a-2" in refused.err
