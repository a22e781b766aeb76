"""Orders in whole runs. Every expected figure is worked out by hand from `patient`."""

import html
import json
import re

import pytest
import yaml

from carepath import Model, Reply
from carepath.cohort.episode import Episode
from carepath.cohort.paths import source_of
from carepath.cohort.probes import probed_scan
from carepath.synth.episodes import make_episodes
from carepath.synth.recipe import Recipe
from tests.helpers import (
    Response,
    Server,
    answers,
    cli,
    doc_blocks,
    doc_commands,
    episode,
    summary,
    task,
    write_cohort,
    write_picture,
)

TESTS = {"A": "Biopsy", "B": "PET", "C": "Markers", "D": "No test"}


def by(option, cost, **keys):
    return {"kind": "lab", "ordered_by": {"task": "order", "option": option}, "cost": cost} | keys


def patient(name, dx="A", rx="A", **keys):
    """The visit costs 10. The markers come after the last cutoff, and the PET is corrected."""
    timeline = [
        {"id": "visit", "at": 0, "kind": "note", "text": f"Referral of {name}.", "cost": 10},
        by("A", 100, id="biopsy", at=2, text=f"The biopsy says dx={dx}."),
        by("B", 1000, id="pet", at=3, text="The PET is blurred."),
        {"id": "pet2", "at": 4, "kind": "lab", "text": f"It says rx={rx}.", "corrects": "pet"},
        by("C", 50, id="markers", at=4, available_at=20, label="markers", text="Normal."),
    ]
    tasks = [
        task("order", "workup", 1, ["A", "B"], options=TESTS, role="none"),
        task("dx", "diagnosis", 5, dx, needs=["biopsy"], **keys),
        task("rx", "treatment", 9, rx, needs=["pet2", "visit"]),
    ]
    return episode(name, timeline=timeline, tasks=tasks)


class Orderer(Model):
    """Replies `orders` to the work-up. Then it reads the results, and without them says A."""

    orders: str

    async def generate(self, request):
        text = "\n".join(message.text for message in request.messages)
        if request.task == "order":
            return Reply(self.orders.replace("+", ", "))
        found = re.search(rf"{request.task}=(\w)", text)
        return Reply(f"Answer: {found[1] if found else 'A'}")


def run(folder, orders, *words, patients=None, code=0):
    golds = {"p1": "AA", "p2": "AB", "p3": "BA", "p4": "AC"}
    cohort = write_cohort(folder / "c", patients or [patient(n, *g) for n, g in golds.items()])
    model = [f"model._target_={__name__}.Orderer", f"model.orders={orders}"]
    outcome = cli("run", "model=random", *cohort, *model, f"out={folder / 'run'}", *words)
    assert outcome.code == code, outcome.err
    return summary(folder / "run")["arms"], outcome


def counts(rate):
    return rate["k"], rate["n"]


def test_models_that_order_everything_nothing_and_enough_land_on_the_plot(tmp_path):
    expected = {  # cost, strict, missed, errors of tasks: unordered, in hand
        "everything": ("A+B+C", 1160, 4, 0, (0, 0), (0, 8)),
        "nothing": ("D", 10, 1, 4, (3, 8), (0, 0)),
        "enough": ("A+B", 1110, 4, 0, (0, 0), (0, 8)),
        "biopsy": ("A", 110, 2, 4, (2, 4), (0, 4)),
    }
    for name, (orders, cost, strict, missed, unordered, in_hand) in expected.items():
        arms, outcome = run(tmp_path / name, orders, "arms=[full]")
        found = arms["full"]["orders"]
        assert (found["mean_cost"], found["baseline_cost"]) == (cost, 1110)
        assert counts(arms["full"]["metrics"]["strict"]) == (strict, 4)
        assert (*counts(found["missed"]), found["missed"]["baseline"]) == (missed, 4, 0)
        assert counts(found["errors"]["unordered"]) == unordered
        assert counts(found["errors"]["in_hand"]) == in_hand
        assert counts(found["errors"]["other"]) == (4 * (name != "enough"), 4)
        assert re.search(rf"full.+{cost:,}\.00.+1,110\.00.+{missed}/4", outcome.out)
    page = tmp_path / "all.html"
    assert cli("report", *(tmp_path / name / "run" for name in expected), "--out", page).code == 0
    plots = re.findall(r'data-plot="([^"]*)"', page.read_text(encoding="utf-8"))
    [plot] = (p for p in map(json.loads, map(html.unescape, plots)) if "of tests" in p["title"])
    [plot] = plot["panels"]
    assert plot["amounts"] == [1160, 10, 1110, 110]
    assert [series["points"][0]["value"] for series in plot["series"]] == [1, 0.25, 1, 0.5]


def test_each_control_orders_by_the_answer_that_it_stands_for(tmp_path):
    costs = {
        "full": 110,
        "all_ordered": 1160,
        "gold_history": 1110,
        "all_ordered+gold_history": 1160,
        "no_history": 110,
        "wrong_history": 110,
        "rotated_options": 10,  # A now stands for the last option
        "rotated_options+all_ordered": 1160,
        "bm25": 110,
    }
    arms, outcome = run(tmp_path, "A", f"arms=[{','.join(costs)}]", "trials=2")
    assert {name: arm["orders"]["mean_cost"] for name, arm in arms.items()} == costs
    assert counts(arms["full"]["orders"]["missed"]) == (8, 8)
    assert counts(arms["all_ordered"]["metrics"]["strict"]) == (8, 8)
    assert arms["all_ordered"]["uses"] == ["orders"]
    assert "all_ordered†" in outcome.out
    # The retriever finds all that exists, so the two errors of each trial are not its own.
    assert counts(arms["bm25"]["retrieval"]["recall"]) == (16, 16)
    assert {k: n for k, n in arms["bm25"]["retrieval"]["wrong"].items() if n} == {
        "not_ordered": 4,
        "no_needs": 8,
    }


@pytest.mark.parametrize(
    ("reply", "arm", "cost"),
    [
        ("B or C", "full", 10),
        ("Hmm", "full", 10),
        ("PET", "option_free", 1010),
        ("B", "full", 1010),
    ],
)
def test_only_an_answer_that_is_read_orders(tmp_path, reply, arm, cost):
    one = patient("p1")
    one["tasks"][0]["answer"] = "B"
    assert (
        run(tmp_path, reply, f"arms=[{arm}]", patients=[one])[0][arm]["orders"]["mean_cost"] == cost
    )


def test_scoring_again_keeps_the_orders_that_were_placed(tmp_path):
    run(tmp_path, "Both A and B", "arms=[full]")
    assert cli("score", tmp_path / "run", "extraction=official").code == 0
    assert answers(tmp_path / "run")[0]["status"] == "unparsed"
    assert summary(tmp_path / "run")["arms"]["full"]["orders"]["mean_cost"] == 1110


def test_wrong_history_never_falsifies_an_order(tmp_path):
    one = patient("p1", role="none")
    one["tasks"][0]["role"] = "diagnosis"
    arms, _ = run(tmp_path, "A", "arms=[full,wrong_history]", patients=[one])
    assert sum(arms["wrong_history"]["not_applicable"].values()) == 1


def test_the_manuals_episode(tmp_path):
    (tmp_path / "p001.yaml").write_text(doc_blocks("docs/orders.md", "yaml")[0])
    words = ["cohort=folder", f"cohort.path={tmp_path}", "model=oracle"]
    assert "vertebrae" not in cli("show", *words).out
    assert "vertebrae" in cli("show", *words, "arms=[gold_history]").out


def test_the_vote_that_counts_orders(tmp_path):
    replies = iter(["Answer: C", "Answer: A", "Answer: A"])
    with Server(lambda received: next(replies, "Answer: A")) as server:
        words = [*write_cohort(tmp_path, [patient("p1")]), *server.words, "model.temperature=1"]
        assert cli("run", *words, "vote=3", "arms=[full]", f"out={tmp_path / 'run'}").code == 0
    assert summary(tmp_path / "run")["arms"]["full"]["orders"]["mean_cost"] == 110


def test_a_field_can_order(tmp_path):
    one = patient("p1")
    fields = {
        "tests": {"options": TESTS, "answer": "B"},
        "urgent": {"options": TESTS, "answer": "A"},
    }
    one["tasks"][0] = {
        "id": "order",
        "phase": "workup",
        "cutoff": 1,
        "question": "?",
        "fields": fields,
    }
    for entry in one["timeline"]:
        entry.get("ordered_by", {}).update(field="tests")
    words = [*write_cohort(tmp_path, [one]), "model=oracle", "arms=[full,all_ordered]"]
    assert cli("run", *words, f"out={tmp_path / 'run'}").code == 0
    arms = summary(tmp_path / "run")["arms"].values()
    assert [arm["orders"]["mean_cost"] for arm in arms] == [1010, 1160]


def test_a_task_that_stands_alone_waits_for_the_order_and_resumes_with_it(tmp_path):
    one = patient("p1", standalone=True)
    one["tasks"].append(task("apart", "other", 9, standalone=True, shows=["visit"]))
    down = [True]

    def respond(received):
        fails = down[0] and "Question order?" in str(received.json["messages"][-1])
        return Response(400, "down") if fails else "Answer: A"

    with Server(respond) as server:
        words = [*write_cohort(tmp_path, [one]), *server.words, f"out={tmp_path / 'run'}"]
        assert cli("run", *words).code == 3
        waiting = {t["task"]: t["reason"] for t in summary(tmp_path / "run")["missing"]["tasks"]}
        assert (waiting["dx"], "apart" in waiting) == ("waits for task order", False)
        down[0] = False
        assert cli("run", *words).code == 0
        sent = str([received.json for received in server.received])
    assert ("The biopsy says" in sent, "PET is" in sent, "rx=" in sent) == (True, False, False)


def test_a_judge_sees_the_record_that_the_writer_had(tmp_path):
    one = patient("p1")
    rubric = [{"id": "c", "dimension": "decision_quality", "text": "Treats."}]
    one["tasks"][2] = {
        "id": "rx",
        "phase": "treatment",
        "cutoff": 9,
        "question": "?",
        "rubric": rubric,
    }
    with Server(lambda received: "{}") as judge:
        words = [word.replace("model", "judge") for word in judge.words]
        run(tmp_path, "A", "arms=[full]", *words, patients=[one], code=3)
    sent = str([received.json for received in judge.received])
    assert ("The biopsy says" in sent, "PET is" in sent, "markers" in sent) == (True, False, False)


def test_show_orders_nothing_and_an_example_has_what_its_gold_orders(tmp_path):
    words = [*write_cohort(tmp_path, [patient(f"p{n}") for n in range(12)]), "model=random"]
    shown = cli("show", *words, "prompt.examples=1")
    example, own = shown.out.split("The examples end here")
    assert ("It says rx=A" in example, "markers (result" in example) == (True, False)
    assert "Lab" not in own
    assert "arms=[all_ordered]" in shown.err
    assert "markers (result pending)" in cli("show", *words, "arms=[all_ordered]").out


def test_the_finding_leaves_out_a_scan_that_was_not_ordered(tmp_path):
    one = patient("p1")
    one["timeline"][1]["path"] = write_picture(tmp_path / "c" / "slide.png").name
    _, outcome = run(tmp_path, "B", "arms=[full,no_images]", patients=[one])
    assert "no control changed what it was sent" in " ".join(outcome.out.split())


def test_no_probe_and_no_alignment_rests_on_a_scan_that_must_be_ordered(tmp_path):
    scans = [
        by("B", 5, id="pet", at=2, kind="imaging", path=str(write_picture(tmp_path / "a.png"))),
        {"id": "mri", "at": 4, "kind": "imaging", "path": str(write_picture(tmp_path / "b.png"))},
    ]
    made = Episode.model_validate(episode(timeline=scans, tasks=patient("p1")["tasks"]))
    assert probed_scan(made).id == "mri"
    assert source_of(made.timeline[1], made.timeline).baseline is None


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"ordered_by": {"task": "rx", "option": "A"}}, "ordered_by.task: 'rx' is a later task"),
        ({"ordered_by": {"task": "ordr", "option": "A"}}, "'ordr' is no task. Did you mean"),
        ({"ordered_by": {"task": "order", "option": "Z"}}, "option: 'Z' is no option of 'order'"),
        ({"ordered_by": {"task": "order", "option": "A", "field": "x"}}, "has no field 'x'"),
        ({"ordered_by": {"task": "order"}}, "ordered_by.option: is missing"),
        ({"ordered_by": "order"}, "ordered_by: should name a task and its option"),
        ({"cost": "$100"}, "cost: should be a number"),
        ({"cost": -1}, "cost: should be greater than or equal to 0"),
    ],
)
def test_check_refuses_a_bad_order(tmp_path, change, problem):
    one = patient("p1")
    one["timeline"][1] |= change
    (tmp_path / "p1.yaml").write_text(yaml.safe_dump(one))
    outcome = cli("check", "cohort=folder", f"cohort.path={tmp_path}")
    assert outcome.code == 2
    assert re.search(r"p1\.yaml, line \d+: timeline\[biopsy\]", outcome.err)
    assert problem in " ".join(outcome.err.split())


def test_check_on_needs(tmp_path):
    one = patient("p1")
    one["tasks"][0]["answer"] = ["A"]
    outcome = cli("check", *write_cohort(tmp_path, [one]))
    assert "p1/rx: the task needs evidence that the gold answers do not order" in outcome.out
    one["timeline"][1] |= {"at": 5, "ordered_by": {"task": "dx", "option": "A"}}
    assert (
        "ordered by 'dx', which is no earlier" in cli("check", *write_cohort(tmp_path, [one])).err
    )


def test_tables_carry_orders_and_an_exports_own_columns_are_passed_over(tmp_path):
    tasks = "patient,id,phase,cutoff,question,options,answer\np,order,workup,1,Which?,CT|PET,B\n"
    (tmp_path / "tasks.csv").write_text(tasks)
    words = ["cohort=tables", f"cohort.path={tmp_path}", "model=oracle"]
    events = "patient,at,text,Ordered by task,Ordered by option,Cost\np,0,Hi,,,\n"
    (tmp_path / "events.csv").write_text(f"{events}p,2,CT,order,A,5\np,2,PET,order,B,7.5\n")
    assert cli("run", *words, f"out={tmp_path / 'a'}").code == 0
    assert summary(tmp_path / "a")["arms"]["full"]["orders"]["mean_cost"] == 7.5
    (tmp_path / "events.csv").write_text("patient,at,text,ordered_by,cost\np,0,Hi,Dr Li,$5\n")
    assert cli("run", *words, f"out={tmp_path / 'b'}").code == 0
    assert "orders" not in summary(tmp_path / "b")["arms"]["full"]


def test_synthetic_patients_price_every_test_on_offer(tmp_path):
    out = tmp_path / "c"
    assert cli("synth", "patients=8", "orders=true", "scans=false", f"out={out}").code == 0
    assert "illustrative" in (out / "README.md").read_text()
    words = ["cohort=folder", f"cohort.path={out}", "model=oracle", "arms=[full,all_ordered]"]
    assert cli("run", *words, f"out={tmp_path / 'run'}").code == 0
    texts = [path.read_text(encoding="utf-8") for path in out.glob("*.yaml")]
    staging = sum(1500 if "PET-CT" in text else 700 for text in texts) / 8
    full, every = (arm["orders"] for arm in summary(tmp_path / "run")["arms"].values())
    assert every["mean_cost"] == 300 + 600 + 100 + 40 + 900 + 60 + 400 + staging
    assert 900 + staging <= full["mean_cost"] <= 1040 + staging
    assert counts(full["missed"]) == (0, 8)


def test_the_work_up_orders_no_restaging_after_treatment():
    recipe = Recipe(orders=True, scans=False)
    entries = [e for n in range(20) for e in make_episodes(n, recipe)[0]["timeline"]]
    ordered = {(e["id"], "ordered_by" in e) for e in entries if e["id"].startswith("distant")}
    assert ordered == {("distant", True), ("distant-corrected", True), ("distant_after", False)}


def test_the_manuals_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    synth, play = doc_commands("docs/orders.md")
    assert [cli(*synth, "patients=3").code, cli(*play, "out=run").code] == [0, 0]
    arms = summary("run")["arms"]
    assert arms["all_ordered"]["orders"]["mean_cost"] > arms["full"]["orders"]["mean_cost"]
