"""Stages are listed in the order of the staging manuals."""

import random

import pytest

from carepath._util.ordering import stage_order
from tests.helpers import cli, episode, summary, task, write_cohort


@pytest.mark.parametrize(
    "listed",
    [
        "0,I,IA,IA2,IB,II,IIB,III,IIIC,IV,IVA,IVB",
        "TX,T0,Ta,Tis,T1,T1mi,T1a,T2,T4b",
        "cT2,pTis,pT1",
        "TisN0M0,T1NxM0,T1N0M0,T1N2M0,T2N0M0",
        "0期,Ⅰ期,Ⅱ期,ⅡB期,Ⅲ期,Ⅳ期,ⅣA期",
        "一期,二期,三期,四期",
        "I期,Stage 2,第三期,stage IVa,ⅣB",
        "早期,中期,晚期",
        "site 1,site 2,site 10",
        "0.25,0.5,2,10",
        "<50,50-59,100-109,≥110",
        "east,India,Ivory Coast,north,Vietnam",
    ],
)
def test_a_shuffled_list_comes_back(listed):
    names = listed.split(",")
    assert sorted(random.Random(0).sample(names, len(names)), key=stage_order) == names


def test_the_summary_and_each_table_list_stages_in_order(tmp_path):
    stages = ["一期", "二期", "三期", "四期"]
    options = dict(zip("DCBA", stages, strict=True))
    episodes = [
        episode(
            x, strata={"stage": options[x]}, tasks=[task("s", "staging", 2, x, options=options)]
        )
        for x in "ABCD"
    ]
    words = [*write_cohort(tmp_path / "cohort", episodes), "model=oracle", "arms=[full]"]
    assert cli("run", *words, f"out={tmp_path / 'run'}").code == 0
    arm = summary(tmp_path / "run")["arms"]["full"]
    assert arm["staging"]["s"]["labels"] == list(arm["by_stratum"]["stage"]) == stages
    printed = cli("table", tmp_path / "run", "rows=strata.stage").out
    assert sorted(stages, key=printed.index) == stages
