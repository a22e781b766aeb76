"""The scores against scikit-learn, and the intervals and the guarantee against simulation."""

import numpy as np
import pytest
from scipy.stats import binom, norm

from carepath.confidence import calibration, escalation

RISK = 0.1


def threshold_for(confidence, failed, clusters=None):
    clusters = np.arange(len(failed)) if clusters is None else clusters
    return escalation.certified(list(escalation.candidates(confidence, failed, clusters)), RISK)


def test_intervals_cover_where_a_patients_answers_move_together():
    rng, clusters, covered = np.random.default_rng(1), np.repeat(np.arange(40), 5), []
    for _ in range(300):
        right = np.repeat(rng.random(40) < 0.6, 5)
        score = right + 0.8 * np.repeat(rng.normal(size=40), 5) + 0.6 * rng.normal(size=200)
        found = calibration.auroc(score, right, clusters)
        covered.append(found.low <= norm.cdf(2**-0.5) <= found.high)
    assert 0.92 <= np.mean(covered) < 1


def test_the_calibration_errors_interval_tells_a_calibrated_model_from_one_that_is_too_sure():
    rng = np.random.default_rng(2)
    sure, clusters = rng.uniform(0.3, 1, 2000), np.arange(2000) // 2
    draws = np.repeat(rng.random(1000), 2)
    assert calibration.ece(sure, draws < sure, clusters).low == 0
    found = calibration.ece(sure, draws < sure - 0.25, clusters)
    assert 0.15 < found.low < 0.25 < found.high < 0.35


def test_a_perfect_auroc_of_few_patients_is_not_certain():
    found = calibration.auroc(np.arange(6.0), np.arange(6) > 2, np.arange(6))
    assert (found.value, found.low) == (1, pytest.approx(0.025 ** (1 / 3)))


@pytest.mark.parametrize("slope", [0, 0.2, -0.2], ids=["meaningless", "useful", "backwards"])
@pytest.mark.parametrize("levels", [1, 5, 10**6])
@pytest.mark.parametrize("sizes", [[1], [4], [1, 1, 1, 12]], ids=["alone", "trials", "clusters"])
def test_the_guarantee_holds(slope, levels, sizes):
    """A cluster fails as one. The true risk at a threshold is that at the mean of those above."""
    rng, false = np.random.default_rng(3), 0
    for _ in range(300):
        clusters = np.repeat(np.arange(300), rng.choice(sizes, 300))
        sure = rng.integers(1, levels + 1, 300) / levels
        fails = 0.101 + slope * (0.75 - sure) if slope >= 0 else 0.101 - slope * sure**4
        threshold = threshold_for(sure[clusters], (rng.random(300) < fails)[clusters], clusters)
        if threshold is not None:
            false += slope <= 0 or 0.101 + slope * (0.75 - (threshold + 1) / 2) > RISK
    assert false <= binom.ppf(0.99, 300, 0.05)


@pytest.mark.parametrize("sizes", [[1], [4, 5], [1] * 29 + [50]], ids=["alone", "uneven", "rare"])
@pytest.mark.parametrize("count", [30, 46, 61, 200])
def test_the_exact_chance_of_a_false_certificate_is_at_most_5_percent(count, sizes):
    """It is greatest where all tie, and the smallest clusters are those that fail."""
    clusters = np.repeat(np.arange(count), np.sort(np.resize(sizes, count)))
    passing = [
        k for k in range(count) if threshold_for(np.ones(len(clusters)), clusters < k, clusters)
    ]
    assert binom.pmf(passing, count, RISK).sum() <= 0.05
    assert passing or len(sizes) > 2


@pytest.mark.parametrize("spread", [0, 0.09])
def test_it_keeps_the_sure_half(spread):
    rng, kept = np.random.default_rng(4), []
    for _ in range(300):
        is_sure = np.arange(400) < 200
        sure = np.where(is_sure, 0.9, 0.5) + spread * rng.random(400)
        threshold = threshold_for(sure, rng.random(400) > np.where(is_sure, 0.97, 0.5))
        kept.append(np.mean(sure >= (threshold or 2)))
    assert np.mean(kept) > 0.45 and np.mean(np.array(kept) >= 0.35) > 0.93


def test_the_surest_few_may_fail():
    failed = (np.arange(400) < 6) | (np.arange(400) >= 200) & (np.arange(400) % 2 == 0)
    sure = np.linspace(1, 0.01, 400)
    assert threshold_for(sure, failed) == sure[199]


@pytest.mark.parametrize("patients", [5, 28, 29])
def test_a_faultless_model_needs_29_patients_however_many_trials(patients):
    """0.9 ** 29 is the first power below 0.05."""
    clusters = np.repeat(np.arange(patients), 10)
    sure = np.linspace(1, 0.5, patients)[clusters]
    found = list(escalation.candidates(sure, np.zeros(len(sure), bool), clusters))
    assert escalation.certified(found, RISK) == (0.5 if patients == 29 else None)
    assert patients == 29 or escalation.needed(found, RISK, patients) == 29
    assert escalation.fewest(RISK) == 29


def test_nobody_is_kept_with_no_confidence():
    assert threshold_for(np.zeros(100), np.zeros(100, bool)) is None


def test_patients_with_many_good_visits_do_not_cover_for_the_others():
    """Of 2,300 episodes 60 fail, but they are 60 of 500 people."""
    clusters = np.repeat(np.arange(500), [10] * 200 + [1] * 300)
    assert threshold_for(np.ones(2300), clusters >= 440, clusters) is None
    assert threshold_for(np.ones(2300), clusters >= 490, clusters) == 1
