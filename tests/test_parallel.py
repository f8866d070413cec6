import json
import socket
import sys
from pathlib import Path

import pytest
import torch
from helpers import QUICK, build, cli_process, finished, in_new_process, weights

import emotion
from emotion import EmotionError, Run
from emotion.models.restcn_fda import ResTCNFDA
from emotion.training.ddp import gpu_for
from emotion.training.jobs import default_jobs
from emotion.training.workers import can_fork

RANKS_ON = "cuda" if torch.cuda.device_count() > 1 else "cpu"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def assert_exact(count):
    """Every utterance is tested once and validated once, by ranks with equal weights."""
    run, folds = Run("run"), json.loads(Path("run/folds.json").read_bytes())["folds"]
    assert len(run.predictions) == run.predictions.id.nunique() == count
    for number, fold in enumerate(folds):
        result = json.loads(Path(f"run/fold-{number}/result.json").read_bytes())
        assert len(result["ranks"]) == 2 and len(set(result["ranks"])) == 1
        assert {len(column) for column in result["validation"].values()} == {len(fold["validation"] or fold["train"])}
        if not fold["validation"]:  # it validated itself, and has no epochs
            continue
        name = next(iter(run.task.titles))
        kept = next(row for row in result["history"] if row["epoch"] == result["epoch"])
        assert kept[f"val_{name}"] == pytest.approx(run.summary["folds"][number]["validation"][name], abs=1e-4)
    return run


@pytest.mark.parametrize(
    "model", ["restcn_fda", "bi_mgan", "restcn_fda data.target=score", "speech_probe", "timnet model.blocks=2"]
)
def test_two_ranks(model, demo, tiny_whisper):
    rows = [f"{u.audio},{u.ema},{u.label},{len(u.label)},{u.speaker}" for u in demo[:-1]]
    Path("odd.csv").write_text("\n".join(["audio,ema,label,score,speaker", *rows]))
    options = [f"model.encoders=[{tiny_whisper}]", "--precision=32"] * (model == "speech_probe")
    arguments = (
        "--data=odd.csv",
        "--devices=2",
        f"--device={RANKS_ON}",
        "--folds=2",
        "--out=run",
        "train.epochs=20",
        "data.augment=[]",
        *options,
    )
    assert finished(cli_process("fit", "--model", *model.split(), *arguments)).count("Report:") == 1
    run = assert_exact(191)
    name, score = next(iter(run.scores.items()))
    assert (score > 0.5) if name == "ua" else (score < run.summary["baselines"]["constant"][name])


def test_two_torchrun_nodes_share_the_extraction(monkeypatch, tmp_path):
    monkeypatch.setenv("EMOTION_CACHE", str(tmp_path / "cache"))
    launcher = ["-m", "torch.distributed.run", "--nnodes=2", "--nproc-per-node=1", "--master-addr=127.0.0.1"]
    launcher.append(f"--master-port={free_port()}")
    arguments = "fit", "--model=restcn_fda", "--folds=2", "--out=run", "train.epochs=3", "data.augment=[]"
    arguments += ("--device=cpu",)
    first, second = (cli_process(*arguments, launcher=[*launcher, f"--node-rank={n}"]) for n in range(2))
    out, err = first.communicate(timeout=300)
    assert finished(second) == "" and "baseline" in out, err
    assert "96/96" in err and "192/192" not in err
    assert_exact(192)


def test_the_tasks_of_a_slurm_step_are_ranks(monkeypatch):
    step = {"SLURM_STEP_NUM_TASKS": 2, "SLURM_NTASKS": 2, "SLURM_JOB_NAME": "job"}  # as of srun -n 2
    for key, value in (step | {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}).items():
        monkeypatch.setenv(key, str(value))
    tasks = []
    for number in "01":
        monkeypatch.setenv("SLURM_PROCID", number), monkeypatch.setenv("SLURM_LOCALID", number)
        if number == "1":  # as NVIDIA's containers set them
            monkeypatch.setenv("RANK", number), monkeypatch.setenv("WORLD_SIZE", "2")
        tasks.append(
            cli_process(
                "fit",
                "--model=restcn_fda",
                "--folds=2",
                "--out=run",
                "--device=cpu",
                "train.epochs=2",
                "data.augment=[]",
            )
        )
    assert [bool(finished(task)) for task in tasks] == [True, False]
    assert_exact(192)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_ranks_that_share_a_gpu_are_refused(monkeypatch):
    shared = {"CUDA_VISIBLE_DEVICES": 0, "WORLD_SIZE": 2, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    for key, value in shared.items():
        monkeypatch.setenv(key, str(value))
    tasks = []
    for number in "01":
        monkeypatch.setenv("RANK", number)
        tasks.append(cli_process("fit", "--model=restcn_fda"))
    assert all("share a GPU" in task.communicate(timeout=300)[1] for task in tasks)


@pytest.mark.parametrize(("epochs", "jobs"), [(3, 1), (1000, 2)])
def test_jobs_are_spawned_only_for_work_that_outlasts_their_start(monkeypatch, epochs, jobs):
    monkeypatch.setattr("emotion.training.jobs.can_fork", lambda: False)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    model, data = build("restcn_fda", f"train.epochs={epochs}", "data.augment=[]")
    assert default_jobs(data, model, 4) == jobs


def test_a_program_that_uses_ray_does_not_fork(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert can_fork() == (sys.platform == "linux")
    monkeypatch.setitem(sys.modules, "ray", object())
    assert not can_fork()


def test_each_rank_takes_a_gpu_that_it_sees():
    assert [gpu_for(3, 4, visible) for visible in (1, 4, 8)] == [0, 3, 3]
    with pytest.raises(EmotionError, match="4 ranks, and 2 GPUs"):
        gpu_for(3, 4, 2)


SCRIPT = """
import os
import emotion
from emotion.models.restcn_fda import ResTCNFDA
from emotion.training import workers

class Mine(ResTCNFDA):
    def on_train_start(self):
        if self.schedule.epochs == 1 and os.getpid() != PARENT:
            raise emotion.EmotionError("the true cause")

PARENT, workers.can_fork = os.getpid(), lambda: False
emotion.registry.models.register("mine", "__main__:Mine")
options = {"data.augment": [], "train.epochs": 3}
spawned, alone = (emotion.fit("mine", folds=2, jobs=jobs, out=f"run{jobs}", options=options) for jobs in (2, 1))
print(abs(spawned.predictions.p_sad - alone.predictions.p_sad).max() < 1e-3)
try:
    emotion.fit(Mine, folds=2, jobs=2, options=options | {"train.epochs": 1})
except emotion.EmotionError as error:
    print(error)
"""


def test_spawned_jobs_know_a_scripts_own_model_and_show_its_errors():
    Path("script.py").write_text(SCRIPT)
    assert in_new_process("script.py").splitlines() == ["True", "the true cause"]


def test_folds_that_run_one_after_another_have_every_thread(monkeypatch):
    threads, before = [], torch.get_num_threads()
    monkeypatch.setattr(ResTCNFDA, "on_train_start", lambda self: threads.append(torch.get_num_threads()))
    torch.set_num_threads(2)
    try:
        emotion.fit("restcn_fda", split="holdout", options=QUICK | {"train.epochs": 1})
    finally:
        torch.set_num_threads(before)
    assert threads == [2]


def test_a_ranks_error_reaches_the_user():
    process = cli_process(
        "fit", "--model=restcn_fda", "--devices=2", f"--device={RANKS_ON}", "train.lr=1e20", "train.epochs=2"
    )
    err = process.communicate(timeout=300)[1]
    assert process.returncode == 2 and "diverged" in err and "Traceback" not in err


def test_an_array_of_folds_makes_the_same_run():
    whole = emotion.fit("restcn_fda", folds=3, out="whole", options=QUICK)
    arguments = (
        "fit",
        "--model=restcn_fda",
        "--folds=3",
        "--out=run",
        "--overwrite",
        "train.epochs=3",
        "data.augment=[]",
    )
    for job in [cli_process(*arguments, "--fold", number) for number in (2, 0)]:
        assert "summarised when the last one is" in finished(job)
    run = emotion.fit("restcn_fda", folds=3, fold=1, out="run", overwrite=True, options=QUICK)
    assert run.predictions.equals(whole.predictions) and weights(run, 2) == weights(whole, 2)
    with pytest.raises(EmotionError, match="no fold 3"):
        emotion.fit("restcn_fda", folds=3, fold=3)
