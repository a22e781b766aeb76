"""The summary's shape, baselines and warnings, against cohorts worked out by hand."""

import json
import random
from collections import Counter

import jsonschema
import pytest
from pydantic import ValidationError

from carepath._util.resources import EPISODES
from carepath.scoring.rubric.agreement import Agreement
from carepath.scoring.summary import Summary, json_schema
from carepath.stats import clustered_interval
from carepath.stats.values import Points, PValue, Rate, Share
from tests.helpers import (
    Response,
    Server,
    answers,
    cli,
    episode,
    summary,
    task,
    write_cohort,
    write_picture,
)
from tests.rubrics.judged import replayed

GOLDS = {"p0": "AA", "p1": "AA", "p2": "AB", "p3": "BC"}
"""The constant answer is A to both: right on three stages and two plans."""


def play(folder, episodes, *words):
    outcome = cli("run", *write_cohort(folder / "cohort", episodes), f"out={folder}/run", *words)
    assert outcome.code in (0, 3), outcome.err
    return summary(folder / "run")


@pytest.fixture(scope="module")
def oracle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("summary")
    episodes = []
    for n, (name, (stage, plan)) in enumerate(GOLDS.items()):
        fits = {"given": ["dx"], "answers": {"A": ["B" if name == "p3" else "A"]}}
        tasks = [
            task("dx", "staging", 2, stage, needs=["mri"]),
            task("rx", "treatment", 9, plan, fits=fits),
        ]
        picture = write_picture(folder / "cohort" / f"{name}.png", (n, 0, 0)).name
        twins = {"cluster": f"pair{n % 2}", "meta": {"twin_tasks": ["dx", "rx"]}}
        episodes.append(episode(name, picture=picture, tasks=tasks, **twins))
    arms = "arms=[full,no_images,conflicting_images]"
    return play(folder, episodes, "model=oracle", arms, "trials=2")


def baselines(rates):
    return {name: rate.baseline for name, rate in rates.items()}


def test_every_rate_of_answers_has_the_constant_answers_baseline(oracle):
    found = Summary.model_validate(oracle)
    arm, explained = found.arms["full"], found.explanations
    assert baselines(arm.path.still_right) == {"staging": 3 / 4, "treatment": 2 / 4}
    assert baselines(arm.path.forgiven) == {"staging": 2 / 4, "treatment": 3 / 4}
    assert arm.path.composition.task_accuracy.baseline == 5 / 8
    assert baselines(arm.twins.both_right) == {"dx": 1 / 2, "rx": 0}
    assert (arm.twins.strict.value, arm.twins.strict.baseline) == (1, 0)
    consistent = arm.consistency.consistent
    assert (consistent.value, consistent.baseline) == (2 / 4, 3 / 4)
    assert explained.image_reliance[0].still_right_on_scan_tasks.baseline == 3 / 4
    # p1's one possible donor is its own twin, and only p3's donor has stage A.
    follows = explained.conflict[0].follows_donor
    assert (follows.k, follows.n, follows.baseline) == (0, 6, 1 / 3)


def test_the_baseline_of_agreement_is_the_second_raters_commonest_verdict():
    agreement = Agreement()
    for n, verdict in enumerate(["met", "error", "error", "error"]):
        agreement.add(str(n), ["met", verdict])
    found = agreement.result().agreement
    assert (found.value, found.baseline) == (1 / 4, 3 / 4)


@pytest.mark.parametrize("key", ["k", "n", "low", "baseline"])
def test_a_rate_cannot_stand_alone(key):
    given = {"k": 1, "n": 2, "value": 0.5, "low": 0.01, "high": 0.99, "baseline": 0.5}
    assert Rate(**given).data() == given
    del given[key]
    with pytest.raises(ValidationError, match=key):
        Rate(**given)


def test_numbers_know_their_unit(oracle):
    contrast = Summary.model_validate(oracle).contrasts[0]
    numbers = contrast.value, contrast.delta, contrast.p_adjusted
    assert list(map(type, numbers)) == [Share, Points, PValue]


def test_a_summary_reads_back_whole(oracle):
    assert Summary.model_validate(oracle).data() == oracle
    assert "rubric" not in oracle and "retrieval" not in oracle["arms"]["full"]


def test_the_published_schema_is_current_and_fits_real_summaries(oracle, tmp_path):
    schema = json.loads((EPISODES / "summary.schema.json").read_text())
    assert schema == json_schema(), "run scripts/write_schema.py"
    validator = jsonschema.Draft202012Validator(schema)
    replayed(tmp_path, {"p1": "mom emm"})
    judged = summary(tmp_path / "run")
    assert judged["rubric"]
    validator.validate(oracle)
    validator.validate(judged)
    del judged["arms"]["full"]["path"]["forgiven"]["staging"]["baseline"]
    assert not validator.is_valid(judged)


@pytest.mark.parametrize("patients", [20, 21])
def test_a_confusion_table_is_square_only_up_to_20_labels(patients, tmp_path):
    texts = [f"stage {n:02}" for n in range(patients)]
    asked = (task("t", "staging", 2, options={"A": text, "B": "other"}) for text in texts)
    episodes = [episode(f"p{n}", tasks=[each]) for n, each in enumerate(asked)]
    (table,) = play(tmp_path, episodes, "model=oracle")["arms"]["full"]["staging"].values()
    assert table["labels"] == texts
    if patients == 20:
        assert "cells" not in table
        assert table["counts"] == [[int(i == j) for j in range(21)] for i in range(20)]
    else:
        assert "counts" not in table
        assert table["cells"] == [{"gold": text, "given": text, "count": 1} for text in texts]


def test_a_clean_run_has_no_warning(tmp_path):
    assert play(tmp_path, [episode()], "model=oracle", "arms=[full]")["warnings"] == []


def test_each_warning_stands_once_and_names_no_patient(tmp_path):
    episodes = [episode("ann"), episode("bob", tasks=[task(name, "diagnosis", 2) for name in "ab"])]

    def respond(received):
        sent = json.dumps(received.json)
        if "Referral of bob" in sent:
            return Response(400, "no")
        return "Answer: A" if "Question rx" in sent else "Several fit."

    with Server(respond) as server:
        warnings = play(tmp_path, episodes, *server.words, "arms=[gold_history]")["warnings"]
    texts = {warning["code"]: warning["text"] for warning in warnings}
    assert len(warnings) == 3
    assert "no result for 2 tasks" in texts["incomplete"]
    assert "control" not in texts
    assert "1 patient" in texts["no_strict"]
    assert "1 unparsed" in texts["unanswered"]
    assert not any(name in text for text in texts.values() for name in ("ann", "bob"))


def test_the_path_with_phases_of_each_patients_own_is_as_counted_directly(tmp_path):
    chance = random.Random(0)
    episodes = [
        episode(
            f"p{n}",
            cluster=f"c{n // 3 if n < 9 else n}",
            tasks=[
                task("dx", "staging", 2, chance.choice("AAB")),
                task("own", f"visit {n % 7}", 5, chance.choice("AAB"), role="diagnosis"),
                task("rx", "treatment", 9, chance.choice("AAB")),
            ],
        )
        for n in range(24)
    ]
    path = play(tmp_path, episodes, "model=majority", "arms=[full]")["arms"]["full"]["path"]
    rows, phases = answers(tmp_path / "run"), list(path["still_right"])
    assert len(phases) == 9
    for index, phase in enumerate(phases):
        for key, counted in ("still_right", phases[: index + 1]), ("forgiven", {*phases} - {phase}):
            wrong = {
                row["episode"] for row in rows if row["phase"] in counted and not row["correct"]
            }
            sizes = Counter(each["cluster"] for each in episodes)
            right = Counter(each["cluster"] for each in episodes if each["id"] not in wrong)
            expected = clustered_interval([right[name] for name in sizes], list(sizes.values()))
            assert path[key][phase] == pytest.approx(
                {"k": 24 - len(wrong), "n": 24, "baseline": expected.value, **vars(expected)}
            )
