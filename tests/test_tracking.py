"""The real W&B client, offline."""

import json
import random
import struct
from pathlib import Path

import pytest
import wandb
import yaml
from helpers import QUICK, cli_process, finished
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from wandb.proto.wandb_internal_pb2 import Record

import emotion
from emotion.training.search import Search

SWEEPS = sorted(Path(__file__).parents[1].glob("configs/sweeps/*.yaml"))
BLOCK = 32768


def records():
    """Of the one offline run, which is a LevelDB log."""
    (file,) = Path("wandb").glob("offline-run-*/*.wandb")
    data, at, payload = file.read_bytes(), 7, b""
    while at + 7 <= len(data):
        _, length, kind = struct.unpack_from("<IHB", data, at)
        payload, at = payload + data[at + 7 : at + 7 + length], at + 7 + length
        at += left if (left := -at % BLOCK) < 7 else 0
        if kind in (1, 4):
            yield Record.FromString(payload)
            payload = b""


def pairs(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def logged():
    return {key: value for record in records() for key, value in pairs(record.history.item).items()}


def test_one_run_holds_all_folds():
    finished(
        cli_process("fit", "--model=restcn_fda", "--folds=2", "--out=run", "--wandb", "--artifact", "train.epochs=3")
    )
    history, run = logged(), emotion.Run("run")
    assert (history["test/ua"], history["validation/ua"]) == (run.scores["ua"], run.summary["validation"]["ua"])
    assert history["fold-0/epoch"] == history["fold-1/epoch"] == 3 and "fold-1/val_ua" in history
    assert any(key.startswith("confusion_matrix") for key in history)
    assert next(pairs(r.run.config.update) for r in records() if r.HasField("run"))["train.epochs"] == 3
    files = [entry.path for r in records() if r.artifact.type == "model" for entry in r.artifact.manifest.contents]
    assert "fold-1/model/model.safetensors" in files


@pytest.mark.parametrize("path", SWEEPS, ids=lambda path: path.stem)
def test_a_trial_of_each_sweep_logs_its_objective(path, monkeypatch, command, tiny_whisper, tiny_bert):
    sweep, chance = yaml.safe_load(path.read_text()), random.Random(0)

    def draw():
        return {
            k: chance.choice(p["values"]) if "values" in p else chance.uniform(p["min"], p["max"])
            for k, p in sweep["parameters"].items()
        }

    for trial in (draw() for _ in range(10)):  # each value arrives as it was drawn
        options = [f"--{key}={value}" for key, value in trial.items()]
        config = emotion.configure(path.stem, options=options).to_dict()
        assert {key: config[key.split(".")[0]][key.split(".")[1]] for key in trial} == trial

    Path("trial.yaml").write_text(yaml.safe_dump({"wandb_version": 1} | {k: {"value": v} for k, v in trial.items()}))
    for key, value in {"SWEEP_ID": "sweep", "RUN_ID": "trial7", "SWEEP_PARAM_PATH": "trial.yaml"}.items():
        monkeypatch.setenv(f"WANDB_{key}", value)
    small = {
        "speech_probe": [f"model.encoders=[{tiny_whisper}]"],
        "fcn_lstm": ["model.weights=random", "model.stage=1", "model.size=[32,32]"],
        "lstm_mlp_fusion": [f"features.text_encoder.encoder={tiny_bert}", "inputs.audio=mfcc", "data.target=score"],
    }
    assert sweep["command"][:4] == ["${env}", "${interpreter}", "-m", "${program}"] and sweep["program"] == "emotion"
    words = [*sweep["command"][4:-2], "demo", *options, "--split=holdout", "train.epochs=1", *small.get(path.stem, [])]
    try:
        assert command(*words, "data.inner_folds=2", "data.augment=[]")[0] == 0
    finally:
        wandb.teardown()
    (run,) = Path("runs").glob("*-trial7")
    side, score = sweep["metric"]["name"].split("/")
    assert side == "validation" and f"test/{score}" not in logged() and Search.read(path).metric == score
    assert logged()[f"{side}/{score}"] == emotion.Run(run).summary[side][score]


def test_an_agents_values_arrive_in_either_form(command):
    words = "model=restcn_fda folds=2 --seed=None wandb=False model.residual=False --train.lr=1e-05 model.channels=None"
    assert command("fit", *words.split(), "--model.hidden=[8, 4]", "train.epochs=1", "--out", "run")[0] == 0
    config = yaml.safe_load(Path("run/config.yaml").read_text())
    assert [config["model"][key] for key in ("residual", "channels", "hidden")] == [False, None, [8, 4]]
    assert config["train"]["lr"] == 1e-5 and not Path("wandb").exists()


@pytest.mark.parametrize("starts", [False, True])
def test_a_failure_loses_no_training(starts, monkeypatch, capsys):
    def fail(*arguments, **keywords):
        raise wandb.Error("the line is down")

    client = type("Client", (), {"__getattr__": lambda self, name: fail})()
    monkeypatch.setattr(wandb, "init", (lambda **keywords: client) if starts else fail)
    assert emotion.fit("restcn_fda", folds=2, wandb=True, options=QUICK).finished
    assert "the line is down" in capsys.readouterr().err


def test_tensorboard_gets_each_folds_curves():
    run = emotion.fit("restcn_fda", folds=2, options=QUICK | {"train.tensorboard": True})
    assert len(EventAccumulator(str(run.path / "fold-1/tensorboard")).Reload().Scalars("val_ua")) == 3
