"""A new run hashes each patient's scans just before it plays them."""

import time

import nibabel
import numpy as np
import pytest

from tests.helpers import Response, Server, cli, episode, summary, write_cohort

NAMES = ["p0", "p1", "p2"]


def write_scan(path, seed):
    voxels = np.random.default_rng(seed).integers(0, 900, (8, 8, 4), dtype=np.int16)
    nibabel.Nifti1Image(voxels, np.eye(4)).to_filename(path)
    time.sleep(0.06)  # a file that was written just now is always read


@pytest.fixture
def study(tmp_path, monkeypatch):
    """The server, which refuses the key at p1 until told otherwise, and a command."""
    monkeypatch.setenv("CAREPATH_CACHE", str(tmp_path / "cache"))
    words = write_cohort(tmp_path / "cohort", [episode(n, picture=f"{n}.nii") for n in NAMES])
    for seed, name in enumerate(NAMES):
        write_scan(tmp_path / "cohort" / f"{name}.nii", seed)
    with Server(lambda got: Response(401) if "of p1" in str(got.json) else "Answer: A") as server:
        yield server, ["run", *words, *server.words, "concurrency=1", f"out={tmp_path / 'run'}"]


def test_a_later_patients_new_scan_is_taken_and_the_run_ends_as_a_fresh_one(study, tmp_path):
    server, command = study
    assert cli(*command, "arms=[full]").code != 0
    server.respond = lambda _: "Answer: A"
    write_scan(tmp_path / "cohort/p2.nii", 7)
    assert cli(*command, "arms=[full]").code == 0
    assert cli(*command, "arms=[full]", f"out={tmp_path / 'warm'}").code == 0
    assert _hash(tmp_path / "run") == _hash(tmp_path / "warm")
    assert cli("compare", tmp_path / "run", tmp_path / "warm").code == 0


def test_a_stopped_run_is_compared_with_a_finished_one(study, tmp_path):
    server, command = study
    cli(*command, "arms=[full]")
    server.respond = lambda _: "Answer: A"
    cli(*command, "arms=[full]", f"out={tmp_path / 'whole'}")
    runs = tmp_path / "run", tmp_path / "whole"
    assert "cohorts differ" not in (compared := cli("compare", *runs)).err
    assert "3 synthetic patients" in compared.out
    cli("report", *runs, "--out", tmp_path / "both.html")
    assert "different cohorts" not in (tmp_path / "both.html").read_text()
    assert "different cohorts" not in cli("table", *runs, "rows=run").out
    file = tmp_path / "cohort/episodes.jsonl"
    file.write_text(file.read_text().replace("Referral of p2", "Letter about p2"))
    cli(*command, "arms=[full]", f"out={tmp_path / 'edited'}")
    assert "edited: p2" in cli("compare", runs[0], tmp_path / "edited").err


def test_an_unbroken_run_ends_with_the_hash_of_one_that_read_everything_first(study, tmp_path):
    server, command = study
    server.respond = lambda _: "Answer: A"
    assert cli(*command, "arms=[full]").code == 0
    assert cli(*command, "arms=[swapped_images]", f"out={tmp_path / 'other'}").code == 0
    assert _hash(tmp_path / "run") == _hash(tmp_path / "other")


@pytest.mark.parametrize(("arm", "name"), [("full", "p0"), ("swapped_images", "p2")])
def test_a_changed_scan_that_a_reply_may_rest_on_is_refused(study, tmp_path, arm, name):
    _, command = study
    cli(*command, f"arms=[{arm}]")
    write_scan(tmp_path / "cohort" / f"{name}.nii", 7)
    assert f"episodes changed: {name}" in cli(*command, f"arms=[{arm}]").err


def test_a_later_patients_changed_record_is_refused(study, tmp_path):
    _, command = study
    cli(*command, "arms=[full]")
    file = tmp_path / "cohort/episodes.jsonl"
    file.write_text(file.read_text().replace("Referral of p2", "Letter about p2"))
    assert "episodes changed: p2" in cli(*command, "arms=[full]").err


def test_the_last_patients_damaged_scan_is_refused_before_the_first_call(study, tmp_path):
    server, command = study
    scan = tmp_path / "cohort/p2.nii"
    scan.write_bytes(scan.read_bytes()[:500])
    time.sleep(0.06)
    assert "p2.nii: the file is truncated" in cli(*command, "arms=[full]").err
    assert server.received == []


def _hash(run):
    return summary(run)["run"]["cohort_hash"]
