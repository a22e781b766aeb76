"""The search by halves, and a small share of the benchmark of planted causes."""

import asyncio
import runpy
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from carepath.explain.search import fewest, partings
from tests.helpers import ROOT

BENCH = runpy.run_path(str(ROOT / "scripts/bench_explain.py"))


@given(st.sets(st.integers(0, 199), min_size=1, max_size=4))
def test_halving_finds_just_the_planted_items_in_nine_calls_each(planted):
    asked = []

    async def enough(items):
        asked.append(items)
        return planted <= items

    assert asyncio.run(fewest(range(200), enough)) == sorted(planted)
    assert len(asked) <= 9 * len(planted)


@pytest.mark.parametrize("size", [2, 13, 33])
def test_any_item_is_parted_from_any_other(size):
    parts = list(partings(range(size)))
    pairs = permutations(range(size), 2)
    assert all(any(a in part and b not in part for part in parts) for a, b in pairs)


@pytest.mark.parametrize(
    "case", ["two distractors", "one distractor, same as the blind guess", "a fact stated twice"]
)
def test_planted_causes_are_named(case, tmp_path):
    pairs = BENCH["measure"](case, 3, tmp_path)
    assert [BENCH["is_right"](*pair) for pair in pairs] == [True] * 3
    assert max(row["calls"] for row, _ in pairs) <= 32
