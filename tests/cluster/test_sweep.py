import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

import carepath
from carepath._util import progress
from carepath.cli.sweep.gpus import gpus_to_share
from carepath.cli.sweep.plan import combinations, plan_sweep
from carepath.store.folder import keep_order, runs_in
from carepath.store.store import FILE
from tests.helpers import ROOT, Server, cli, episode, spawn, write_cohort


def test_commas_split_except_in_brackets_and_quotes():
    runs = combinations(["model=a,b", "arms=[full,no_images]", "cohort.path='x,y'", "seed=1,2"])
    assert list(runs) == ["model=a,seed=1", "model=a,seed=2", "model=b,seed=1", "model=b,seed=2"]
    assert runs["model=b,seed=1"] == [
        *("model=b", "arms=[full,no_images]", "cohort.path='x,y'", "seed=1")
    ]


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] in "ZX"
    except OSError:
        return True


def seen(folder, name):
    return json.loads((folder / f"{name}.json").read_text())


@pytest.fixture
def on_gpus(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4, 7,GPU-ab12")
    monkeypatch.chdir(ROOT)
    cohort = write_cohort(tmp_path / "cohort", [episode(f"p{n}") for n in range(9)])
    model = ["model=tests.cluster.on_gpus.OnGpus", f"model.notes={tmp_path}"]
    return [*cohort, *model, f"out={tmp_path}/sweep"]


def test_a_killed_run_frees_its_gpu_and_the_same_command_resumes_it(tmp_path, on_gpus):
    # wide2 and killed1 fill the GPUs, and wide2 goes on only once after1 has started.
    words = ["model.name=wide2,killed1,after1", "jobs=3", "model.api_key=sk-0123456789abcdef"]
    first = cli("run", "-m", *words, *on_gpus)
    assert first.code == 3, first.err
    assert "jobs=3 asks for up to 4 GPUs at once" in first.err.partition("started")[0]
    assert "warning: model.name=killed1: killed by signal 9" in first.out
    wide, killed, after = (seen(tmp_path, name) for name in ("wide2", "killed1", "after1"))
    assert [run["gpus"] for run in (wide, killed, after)] == ["4,7", "GPU-ab12", "GPU-ab12"]
    assert all(is_gone(run["engine"]) for run in (wide, killed, after))
    assert wide["key"] == "fedcba9876543210-ks" and not wide["keys in command and environment"]

    again = cli("run", "-m", *words, *on_gpus)
    assert again.code == 0, again.err
    assert (seen(tmp_path, "wide2"), seen(tmp_path, "after1")) == (wide, after)  # not loaded again
    assert re.search(r"model.name=wide2 +full +9/9 100.0%.*\nmodel.name=killed1 ", again.out)
    ranks = re.findall(r"^model.name=(\w+) +(\d)★? ", again.out, re.MULTILINE)
    assert ranks == [("killed1", "1"), ("wide2", "1"), ("after1", "3")]
    names = [name.partition("=")[2] for name in carepath.open_runs(tmp_path / "sweep").runs]
    assert names == ["wide2", "killed1", "after1"]
    written = [file.read_bytes() for file in (tmp_path / "sweep").rglob("*") if file.is_file()]
    assert b"sk-0123" not in b"".join(written) + str([first, again]).encode()


@pytest.mark.parametrize(
    ("number", "code"), [(signal.SIGTERM, 3), (signal.SIGINT, 130), (signal.SIGKILL, -9)]
)
def test_a_signal_reaches_every_run_and_leaves_no_process(tmp_path, on_gpus, number, code):
    with spawn("run", "-m", "model.name=stuck1,stuck0,never1", "jobs=2", *on_gpus) as sweep:
        until(lambda: all((tmp_path / f"stuck{n}.json").exists() for n in (1, 0)))
        sweep.send_signal(number)
        sweep.communicate(timeout=120)
    assert sweep.returncode == code
    runs = [seen(tmp_path, name) for name in ("stuck1", "stuck0")]
    assert [run["gpus"] for run in runs] == ["4", ""]
    pids = [run[key] for run in runs for key in ("pid", "engine")]
    if number == signal.SIGKILL:
        until(lambda: all(map(is_gone, pids)))
    assert all(map(is_gone, pids))
    assert (tmp_path / "stuck1.closed").exists() and (tmp_path / "stuck0.closed").exists()
    assert not (tmp_path / "sweep/model.name=never1").exists()


def test_sigterm_in_one_part_of_a_cohort_starts_no_other(tmp_path):
    words = [*write_cohort(tmp_path / "cohort", [episode()]), f"out={tmp_path}/run"]
    words += ["cohort=tests.cluster.on_gpus.TwoParts", "model=tests.cluster.on_gpus.Signalled"]
    assert cli("run", *words).code == 3
    assert [part.name for part in runs_in(tmp_path / "run")] == ["a"]


@pytest.mark.parametrize("command", ["run", "check"])
@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("-m model.name=a1,b4", "model.name=b4 needs 4 GPUs, and CUDA_VISIBLE_DEVICES names 3"),
        ("-m model.name=a1 jobs=0", "jobs=0 should be how many runs"),
        ("-m model.name=a1 jobs=1,2", "jobs=1,2 should be how many runs"),
        ("model.name=a1 jobs=2", "Add -m"),
        ("-m model.name=a/1,a-1", "model.name=a/1 and model.name=a-1 would share a folder"),
    ],
)
def test_a_sweep_that_cannot_play_is_refused_at_the_start(tmp_path, on_gpus, command, words, said):
    outcome = cli(command, *words.split(), *on_gpus)
    assert outcome.code == 2 and said in outcome.err
    assert not (tmp_path / "sweep").exists()


def test_which_gpus_are_shared_out(tmp_path, monkeypatch):
    (tool := tmp_path / "nvidia-smi").write_text(
        "#!/bin/sh\necho 'GPU 0: H100 (UUID: GPU-a)'\necho 'GPU 1: H100 (UUID: GPU-b)'\n"
    )
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert gpus_to_share({"a": 1}, 2) == ["0", "1"]
    assert gpus_to_share({"a": 1}, None) == []  # so that one model can still spread over both
    for named, shared in {"3,3,1,-1,2": ["3", "1"], "": [], "NoDevFiles": []}.items():
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", named)
        assert gpus_to_share({"a": 1}, 2) == shared
    with pytest.raises(carepath.InputError, match="a needs 2 GPUs"):
        gpus_to_share({"a": 2}, 1)


@pytest.mark.parametrize(
    ("words", "gpus"),
    [
        ("aux.a=vllm aux.a.name=FOLDER", 1),
        ("aux.a=vllm aux.a.name=FOLDER aux.a.device_ids=[1]", 2),
        ("judge=transformers judge.name=FOLDER judge.device=cuda:2", 3),
        ("arms=[dense] arm.dense.device=cuda:1", 2),
    ],
)
def test_a_run_gets_the_gpu_that_it_names(tmp_path, on_gpus, words, gpus):
    words = ["model.name=a0", "jobs=2", *words.replace("FOLDER", str(tmp_path)).split(), *on_gpus]
    assert [run.gpus for run in plan_sweep(words).runs] == [gpus]


def test_check_adds_up_what_each_run_would_cost_and_makes_no_call(tmp_path):
    cohort = write_cohort(tmp_path / "cohort", [episode(f"p{n}") for n in range(5)])
    prices = ["model.prices.input=0", "model.prices.output=1000", "model.max_tokens=100"]
    with Server() as server:
        words = [*cohort, *server.words, *prices, f"out={tmp_path}/sweep"]
        outcome = cli("check", "-m", "trials=3,1", *words)
        faulty = cli("check", "-m", "model.context_window=101,9999,102", *words)
    assert not server.received and not (tmp_path / "sweep").exists()
    # 10 tasks a trial, and 100 tokens a reply at 1,000 for a million.
    rows = re.findall(r"^ (trials=\d|Total) +(\d+) +\S+ +(\S+) +(\S+)", outcome.out, re.MULTILINE)
    assert rows == [
        ("trials=3", "30", "3,000", "3.00"),
        ("trials=1", "10", "1,000", "1.00"),
        ("Total", "40", "4,000", "4.00"),
    ]
    assert outcome.out.count("5 patients (5 synthetic)") == 1
    assert faulty.code == 2
    assert re.findall(r"model.context_window=(\d+):", faulty.err) == ["101", "102"]


def test_a_later_sweep_into_a_folder_keeps_the_order_of_the_earlier(tmp_path):
    for name in ("z", "m", "a", "new", "by-hand-10", "by-hand-9"):
        (tmp_path / name).mkdir()
        (tmp_path / name / FILE).touch()
    keep_order(tmp_path, ["z", "m", "a"])
    keep_order(tmp_path, ["a", "m", "new"])
    assert [run.name for run in runs_in(tmp_path)] == [
        "z",
        "a",
        "m",
        "new",
        "by-hand-9",
        "by-hand-10",
    ]


def test_one_line_has_the_progress_of_every_run(monkeypatch, caplog):
    now = [0]
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: now[0]))
    with caplog.at_level("INFO", "carepath"), progress.display() as shown:
        shown.update("a", progress.Count("[a] Playing", 10, 40))
        shown.update("b", progress.Count("[b] Judging", 0, 8))
        now[0] = 20
        shown.update("a", progress.Count("[a] Playing", 20, 40))
    assert caplog.messages == ["[a] Playing 20/40, 0:00:40 left; [b] Judging 0/8"]


def test_a_typo_in_the_last_model_is_found_before_the_first_runs(tmp_path):
    cohort = write_cohort(tmp_path / "cohort", [episode()])
    outcome = cli("run", "-m", "model=oracle,randm", *cohort, f"out={tmp_path}/sweep")
    assert outcome.code == 2
    assert "Did you mean random?" in outcome.err
    assert not (tmp_path / "sweep").exists()


def test_ray_keys_without_ray_are_refused(tmp_path):
    cohort = write_cohort(tmp_path / "cohort", [episode()])
    outcome = cli("check", "model=oracle", *cohort, "executor.workers=2")
    assert outcome.code == 2
    assert "Add executor=ray" in outcome.err


def test_the_sbatch_example_requeues_when_signalled(tmp_path):
    tools = tmp_path / "bin"
    tools.mkdir()
    (tools / "scontrol").write_text(f'#!/bin/sh\necho "$@" > {tmp_path}/asked\n')
    (tools / "carepath").write_text(f'#!/bin/sh\nexec {sys.executable} -m carepath "$@"\n')
    for tool in tools.iterdir():
        tool.chmod(0o755)
    env = os.environ | {"PATH": f"{tools}:{os.environ['PATH']}", "SLURM_JOB_ID": "7"}
    asked, release = threading.Event(), threading.Event()

    def respond(_):
        asked.set()
        release.wait(60)
        return "Answer: A"

    with Server(respond) as server:
        words = [*write_cohort(tmp_path / "c", [episode()]), *server.words, f"out={tmp_path}/run"]
        job = subprocess.Popen(["bash", "scripts/slurm.sbatch", *words], cwd=ROOT, env=env)
        assert asked.wait(60)
        job.send_signal(signal.SIGTERM)
        assert job.wait(60) == 3
        release.set()
        assert (tmp_path / "asked").read_text() == "requeue 7\n"
        assert cli("run", *words).code == 0


@pytest.mark.parametrize("word", [".api_key=sk-one,sk-two", "={api_key: sk-one},{api_key: sk-two}"])
def test_a_swept_secret_names_no_folder(word):
    runs = combinations([f"model.extra_body{word}", "out=sweep"])
    shown = [*runs, *(words[-1] for words in runs.values())]
    assert len(set(shown)) == 4 and "sk-" not in "".join(shown)
