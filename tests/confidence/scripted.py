"""A server whose log-probabilities are known, and scikit-learn's word on a run's scores."""

import math
import re

import numpy as np
import pytest

from tests.helpers import answers, completion, episode, summary, write_cohort


def cohort(folder, patients, **keys):
    return write_cohort(folder, [episode(f"p{n}", **keys) for n in range(patients)])


def patient_of(received):
    return int(re.search(r"Referral of p(\d+)", str(received.json))[1])


def with_tokens(label, p, gold=None):
    """A reply that names another option first, and gives the gold A the rest of the probability."""
    rest = {" A": gold or 1 - p} | {f" {label}": p}
    top = [{"token": text, "logprob": math.log(each)} for text, each in rest.items()]
    tokens = [{"token": text, "logprob": -2.0} for text in ("Not", " C", ".\n", "Answer", ":")]
    tokens.append({"token": f" {label}", "logprob": math.log(p), "top_logprobs": top})
    body = completion("".join(token["token"] for token in tokens))
    body["choices"][0]["logprobs"] = {"content": tokens}
    return body


def half_sure(received):
    """Even patients are sure, and 1 in 33 of them wrong. Of the others, every second is wrong."""
    n = patient_of(received)
    wrong = n % 4 == 1 if n % 2 else n % 66 == 64
    p = (0.3 if n % 2 else 0.9) + (n * 37 % 100) / (200 if n % 2 else 1100)
    reply = with_tokens("B" if wrong else "A", p)
    return reply if received.json.get("logprobs") else reply["choices"][0]["message"]["content"]


def assert_scores_are_sklearns(run, arm="full"):
    from sklearn import calibration, metrics

    rows = [row for row in answers(run) if row["arm"] == arm and row["confidence"] is not None]
    right, sure = [r["correct"] for r in rows], np.array([r["confidence"] for r in rows])
    found = summary(run)["arms"][arm]["confidence"]
    accuracy, means = calibration.calibration_curve(right, sure, n_bins=10)
    bins = found["reliability"]
    assert [x["right"]["value"] for x in bins] == pytest.approx(accuracy)
    assert [x["confidence"] for x in bins] == pytest.approx(means)
    expected = {
        "auroc": metrics.roc_auc_score(right, sure),
        "brier": metrics.brier_score_loss(right, sure),
        "ece": np.abs(accuracy - means) @ [x["right"]["n"] for x in bins] / len(rows),
    }
    for name, value in expected.items():
        assert found[name]["low"] <= found[name]["value"] <= found[name]["high"]
        assert found[name]["value"] == pytest.approx(value)
