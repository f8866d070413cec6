import json
import socket
from pathlib import Path

import pytest
from helpers import QUICK, cli_process, finished, weights

import emotion
from emotion import EmotionError, Run


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def assert_exact(count):
    """Every utterance is tested once and validated once, by ranks with equal weights."""
    run, folds = Run(Path("run")), json.loads(Path("run/folds.json").read_bytes())["folds"]
    assert len(run.predictions) == run.predictions.id.nunique() == count
    for number, fold in enumerate(folds):
        result = json.loads(Path(f"run/fold-{number}/result.json").read_bytes())
        assert len(result["ranks"]) == 2 and len(set(result["ranks"])) == 1
        assert {len(column) for column in result["validation"].values()} == {len(fold["validation"])}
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
    arguments = "--data=odd.csv", "--devices=2", "--folds=2", "--out=run", "train.epochs=20", *options
    assert finished(cli_process("fit", "--model", *model.split(), *arguments)).count("linear baseline") == 1
    run = assert_exact(191)
    name, score = next(iter(run.scores.items()))
    assert (score > 0.5) if name == "ua" else (score < run.summary["baselines"]["constant"][name])


def test_two_torchrun_nodes_share_the_extraction(monkeypatch, tmp_path):
    monkeypatch.setenv("EMOTION_CACHE", str(tmp_path / "cache"))
    launcher = ["-m", "torch.distributed.run", "--nnodes=2", "--nproc-per-node=1", "--master-addr=127.0.0.1"]
    launcher.append(f"--master-port={free_port()}")
    arguments = "fit", "--model=restcn_fda", "--folds=2", "--out=run", "train.epochs=3"
    first, second = (cli_process(*arguments, launcher=[*launcher, f"--node-rank={n}"]) for n in range(2))
    out, err = first.communicate(timeout=300)
    assert finished(second) == "" and "baseline" in out, err
    assert "96/96" in err and "192/192" not in err
    assert_exact(192)


def test_the_tasks_of_a_slurm_step_are_ranks(monkeypatch):
    step = {"SLURM_STEP_NUM_TASKS": 2, "SLURM_NTASKS": 2, "SLURM_NTASKS_PER_NODE": 2, "SLURM_NODEID": 0}
    for key, value in (step | {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}).items():
        monkeypatch.setenv(key, str(value))
    tasks = []
    for number in "01":
        monkeypatch.setenv("SLURM_PROCID", number), monkeypatch.setenv("SLURM_LOCALID", number)
        tasks.append(cli_process("fit", "--model=restcn_fda", "--folds=2", "--out=run", "train.epochs=2"))
    assert [bool(finished(task)) for task in tasks] == [True, False]
    assert_exact(192)


def test_a_ranks_error_reaches_the_user():
    process = cli_process("fit", "--model=restcn_fda", "--devices=2", "train.lr=1e20", "train.epochs=2")
    err = process.communicate(timeout=300)[1]
    assert process.returncode == 2 and "diverged" in err and "Traceback" not in err


def test_an_array_of_folds_makes_the_same_run():
    whole = emotion.fit("restcn_fda", folds=3, out="whole", options=QUICK)
    arguments = "fit", "--model=restcn_fda", "--folds=3", "--out=run", "--overwrite", "train.epochs=3"
    for job in [cli_process(*arguments, "--fold", number) for number in (2, 0)]:
        assert "summarised when the last one is" in finished(job)
    run = emotion.fit("restcn_fda", folds=3, fold=1, out="run", overwrite=True, options=QUICK)
    assert run.predictions.equals(whole.predictions) and weights(run, 2) == weights(whole, 2)
    with pytest.raises(EmotionError, match="no fold 3"):
        emotion.fit("restcn_fda", folds=3, fold=3)
