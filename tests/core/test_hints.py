"""A hint suggests a key that a user would type, or none."""

import pytest

from tests.helpers import cli


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("max_tokens", "model.max_tokens"),
        ("temperature", "model.temperature"),
        ("path", "cohort.path"),
        ("job", "jobs"),
        ("experimnt", "experiment"),
        ("model.retry", "model.retries"),
        ("cohort.zzz", None),
        ("arm.full.zzz", None),
        ("choice", None),
    ],
)
def test_a_misspelt_key(typed, meant):
    error = cli("check", "model=oracle", f"{typed}=1").err
    assert (f"Did you mean {meant}?" if meant else "Choose from") in error
    assert "choices" not in error
