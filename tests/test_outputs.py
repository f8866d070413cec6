"""No command removes or replaces what it did not write, and no stale result passes for a new one."""

import json
import shutil
import sys
from pathlib import Path

import huggingface_hub
import pytest
import torch
import transformers
from helpers import QUICK, weights, write_manifest, write_noise

import emotion
from emotion import EmotionError, registry
from emotion.features import pretrained
from emotion.pretrained.checkpoint import Checkpoint

FIT = "fit", "--model=restcn_fda", "--folds=2", "--jobs=1", "train.epochs=1"
FORMAT_1 = Path(__file__).parent / "formats/1"


def snapshot(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture
def few(demo):
    return write_manifest("few.csv", demo[::6])


@pytest.mark.parametrize("name", ["fold-1/a.wav", "config.yaml", "folds.json", "summary.json", "predictions.csv"])
@pytest.mark.parametrize("content", ['{"format": 1}', "[1, 2", "[]"])
def test_fit_leaves_a_strangers_files(name, content, few, command):
    Path("data", name).parent.mkdir(parents=True)
    Path("data", name).write_text(content)
    before = snapshot()
    for extra in ([], ["--overwrite"]):
        status, _, err = command(*FIT, "--data", few, "--out=data", *extra)
        assert status == 2 and name in err and "--overwrite" not in err
    assert snapshot() == before
    assert command("compare", "data", "data")[0] == command("evaluate", "data", "--data", few)[0] == 2
    if not name.endswith(".wav"):  # a folder of recordings is an input of the ready model
        assert command("predict", "data", few)[0] == 2


def test_overwrite_removes_only_the_runs_own_files(few, command):
    command(*FIT, "--data", few, "--out=run", "--folds=3")
    recording = write_noise("run/fold-2/mine.wav")
    assert command(*FIT, "--data", few, "--out=run", "--overwrite")[0] == 0
    assert [path for path in snapshot("run/fold-2") if path.name[0] != "."] == [recording]

    with Path("run/predictions.csv").open("a") as file:
        file.write("my notes")
    before = snapshot()
    status, _, err = command(*FIT, "--data", few, "--out=run", "--overwrite", "--seed=1")
    assert status == 2 and "changed since" in err and snapshot() == before


def test_no_command_replaces_its_input(few, command):
    command(*FIT, "--data", few, "--out=run")
    command("extract", "--feature=mfcc_stats", "--data", few, "--out=values")
    before = snapshot()
    for words in (
        [*FIT, "--data", few, "--out=run", "--split=run/predictions.csv"],
        ["fit", "--config=run/config.yaml", "--out=run", "--seed=1"],
        ["extract", "--feature=mel", "--data", few, "--out", few],
        ["extract", "--feature=given", "--data", few, "data.given.x=values", "--out=values"],
    ):
        status, _, err = command(*words, "--overwrite")
        assert status == 2 and "this command reads" in err
    assert snapshot() == before
    assert command("fit", "--config=run/config.yaml", "--out=run", "--overwrite")[0] == 0


def test_overwrite_is_not_advised_for_a_users_own_file(few, command):
    Path("mine.csv").write_text("mine")
    status, _, err = command("extract", "--feature=mfcc_stats", "--data", few, "--out=mine.csv")
    assert status == 2 and "did not write" in err and "--overwrite" not in err


@pytest.mark.parametrize(("out", "file"), [("values", "values/mine.npy"), ("a.csv", "a.csv"), ("a.npz", "a.npz")])
def test_extract_replaces_only_its_own_output(out, file, few, command):
    words = "extract", "--feature=mfcc_stats", "--data", few, "--out", out, "--overwrite"
    assert command(*words)[0] == command(*words, "features.mfcc_stats.n_mfcc=5")[0] == 0
    Path(file).write_text("mine")
    assert command(*words)[0] == 2 and Path(file).read_text() == "mine"


def test_evaluate_and_predict_leave_a_strangers_files(demo_run, demo, command):
    Path("summary.json").write_text("{}")
    Path("notes.txt").write_text("mine")
    before = snapshot()
    assert command("evaluate", demo_run.path / "fold-0", "--data=demo", "--out=.", "--overwrite")[0] == 2
    assert command("predict", demo_run.path, demo[0].audio, "--audacity=notes.txt", "--overwrite")[0] == 2
    assert snapshot() == before


def test_clearing_the_cache_leaves_a_strangers_files(few, command, monkeypatch):
    monkeypatch.setenv("EMOTION_CACHE", "cache")
    command("extract", "--feature=mfcc_stats", "--data", few, "--out=a.csv")
    (ours,) = Path("cache/features").iterdir()
    theirs = [write_noise(f"cache/{part}/{'a' * 32}/{'b' * 32}", format="WAV") for part in ("corpora", "features")]
    theirs.append(write_noise(ours / "mine.wav"))
    assert command("cache", "--clear")[2].count("Kept") == 3
    assert set(snapshot("cache")) == set(theirs)


def test_a_run_of_format_1_can_be_overwritten(command):
    shutil.copytree(FORMAT_1 / "run", "run")
    recording = write_noise("run/fold-1/mine.wav")
    assert "--overwrite" in command(*FIT, "--out=run")[2]
    assert command(*FIT, "--out=run", "--overwrite")[0] == 0 and recording.exists()


def test_a_reopened_run_says_so_and_a_lost_fold_trains_again(few, command):
    words = *FIT, "--data", few, "--out=run"
    assert "nothing was trained" not in command(*words)[2]
    assert "nothing was trained" in command(*words)[2]
    run = emotion.Run("run")
    before = weights(run, 1)
    for lose in (lambda: shutil.rmtree("run/fold-1"), Path("run/fold-1/model/model.safetensors").unlink):
        lose()
        err = command(*words)[2]
        assert "fold-1: " in err and "fold-0: " not in err and weights(run, 1) == before


def test_jobs_with_and_without_bf16_make_one_run(few, tiny_whisper, monkeypatch):
    for fold in (0, 1):
        monkeypatch.setattr(pretrained, "has_fast_bf16", lambda device, fast=fold: fast)
        options = [f"model.encoders=[{tiny_whisper}]"]
        run = emotion.fit("speech_probe", few, folds=2, fold=fold, out="run", overwrite=True, options=options)
    assert run.finished


PLUGIN = """
from dataclasses import dataclass
import torch, emotion
from settings import POWER

class Net(emotion.Model):
    inputs = {"x": ["edited_level"]}
    def __init__(self, spec, weights: str = ""):
        super().__init__(spec)
        self.head = torch.nn.Linear(1, spec.task.outputs)
    def forward(self, batch):
        return self.head(batch["x"])

@dataclass
class Level(emotion.Feature):
    def __call__(self, utterance):
        return torch.from_numpy(emotion.load_audio(utterance)).abs().pow(POWER).max()[None]
"""


def test_a_changed_plugin_or_weights_file_is_another_run(few, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for kind, name, target in [(registry.models, "edited", "Net"), (registry.features, "edited_level", "Level")]:
        monkeypatch.setitem(kind.entries, name, [registry.Entry(f"edited:{target}", "", "edited")])

    def fit(code=PLUGIN, power=1, start="a", **flags):
        Path("edited.py").write_text(code)
        Path("settings.py").write_text(f"POWER = {power}")
        Path("start.pt").write_text(start)
        for module in ("edited", "settings"):
            sys.modules.pop(module, None)
        return emotion.fit("edited", few, folds=2, jobs=1, options=QUICK | {"model.weights": "start.pt"}, **flags)

    first = fit(out="run")
    assert fit(PLUGIN + "# a comment", out="run").finished
    for change in ({"code": PLUGIN.replace('batch["x"]', '-batch["x"]')}, {"power": 2}, {"start": "b"}):
        with pytest.raises(EmotionError, match="holds a run with"):
            fit(out="run", **change)
    assert weights(fit(power=2)) != weights(first)  # and not from the cache


def test_a_preprocessor_is_found_under_either_name_or_downloaded(monkeypatch, capsys):
    settings = {"image_mean": [0.1, 0.2, 0.3]}
    config = transformers.ViTConfig(hidden_size=8, num_hidden_layers=1, num_attention_heads=1, intermediate_size=8)
    torch.manual_seed(0)
    transformers.ViTModel(config).save_pretrained("copy")
    assert Checkpoint("copy").preprocessor == {} and "defaults" in capsys.readouterr().err
    bare = Checkpoint("copy").revision

    def download(repository, name, revision):
        Path("copy", name).write_text(json.dumps(settings))

    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *arguments, **keywords: "copy")
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *arguments, **keywords: 1 / 0)
    with pytest.raises(EmotionError, match=r"lacks preprocessor_config\.json"):
        _ = Checkpoint("someone/vit").preprocessor
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    assert Checkpoint("someone/vit").preprocessor == settings

    Path("copy/preprocessor_config.json").unlink()
    Path("copy/processor_config.json").write_text(json.dumps({"image_processor": settings}))
    assert Checkpoint("copy").preprocessor == settings and Checkpoint("copy").revision != bare


def test_a_place_that_cannot_be_written_is_named(few, command, monkeypatch):
    Path("file").touch()
    assert "Cannot write file/a.csv" in command("extract", "--feature=zcr", "--data", few, "--out=file/a.csv")[2]
    assert "Cannot write file/run" in command(*FIT, "--data", few, "--out=file/run")[2]
    monkeypatch.setenv("EMOTION_CACHE", "file")
    assert "EMOTION_CACHE" in command(*FIT, "--data", few)[2]
