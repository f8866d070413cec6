"""Awkward corpora, and a machine that fails."""

import json
import os
import shutil
import signal
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from helpers import QUICK, cli_process, finished, write_manifest

import emotion
from emotion import EmotionError, Run
from emotion.data import feeding
from emotion.features import table

CORPORA = {
    "one speaker": lambda demo: [u for u in demo if u.speaker == "s1"],
    "no speakers": lambda demo: [replace(u, speaker="") for u in demo],
    "two speakers": lambda demo: demo[:48],
    "a class of one clip": lambda demo: [replace(demo[0], label="rare"), *demo[1:]],
    "a speaker lacks a class": lambda demo: [u for u in demo if (u.speaker, u.label) != ("s1", "sad")],
    "95 to 5": lambda demo: [
        replace(u, label="sad" if u.label == "sad" else "other") for u in demo if u.label != "sad" or u.id[-1] == "1"
    ],
}


@pytest.mark.parametrize("name", CORPORA)
def test_an_awkward_corpus_trains(name, demo):
    utterances = CORPORA[name](demo)
    # With their level and few values, the clips of one synthetic speaker are enough to learn from.
    options = QUICK | {"train.epochs": 20, "train.batch_size": 16, "data.raw_audio": True}
    options["features.mfcc_stats.n_mfcc"] = 12
    run = emotion.fit("restcn_fda", write_manifest("a.csv", utterances), options=options)
    summary = run.summary
    assert sorted(run.columns["id"]) == [u.id for u in utterances]
    assert summary["scores"]["ua"] > summary["baselines"]["constant"]["ua"] + 0.2
    assert summary["speakers_heard"] is {"one speaker": True, "no speakers": None}.get(name, False)
    assert ("never trained on: rare" in str(summary["notes"])) == (name == "a class of one clip")


def test_no_batch_has_one_row():
    data = emotion.DataModule(emotion.configure("restcn_fda", split="holdout"))
    data.select()
    for size in (2, 7, len(data.split("train")) - 1):
        data.config.train.batch_size = size
        sizes = [len(batch["target"]) for batch in data.train_dataloader()]
        assert min(sizes) > 1 and sum(sizes) == len(data.split("train"))


def test_a_ten_minute_clip_does_not_widen_the_batches(demo):
    soundfile.write("long.wav", np.resize(soundfile.read(demo[0].audio)[0], 600 * 16000), 16000)
    manifest = write_manifest("a.csv", [replace(demo[0], audio="long.wav"), *demo[1:]])
    options = {"inputs.x": "mfcc", "train.epochs": 2}
    data = emotion.DataModule(emotion.configure("restcn_fda", manifest, split="random", options=options))
    data.select(next(n for n, fold in enumerate(data.folds) if "long" in fold.train))
    assert max(batch["x_length"].max() for batch in data.train_dataloader()) == 3000
    assert "long" in emotion.fit("restcn_fda", manifest, folds=2, options=options).columns["id"]


@pytest.mark.parametrize("rate", [1e20, 300])
def test_a_diverged_training_is_not_saved(rate):
    with pytest.raises(EmotionError, match="diverged"):
        emotion.fit("restcn_fda", out="run", options=QUICK | {"train.lr": rate})
    assert not list(Path("run").rglob("model.json"))


FIT = "fit", "--model=restcn_fda", "--folds=4", "train.epochs=15", "data.augment=[]"


@pytest.fixture(scope="session")
def whole(tmp_path_factory):
    return emotion.fit("restcn_fda", folds=4, options=FIT[3:], out=tmp_path_factory.mktemp("whole"))


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize("blow", ["SIGINT", "SIGKILL"])
def test_a_killed_run_carries_on(blow, whole, command):
    process = cli_process(
        *FIT, "--out=run", "--jobs=2", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler)
    )
    while not (done := list(Path("run").glob("*/result.json"))):
        assert process.poll() is None
        time.sleep(0.02)
    process.send_signal(getattr(signal, blow))
    assert "Traceback" not in process.communicate()[1] and process.returncode and not Run("run").finished
    kept = done[0].stat().st_mtime_ns
    Path("run/fold-3").mkdir(exist_ok=True), Path("run/fold-3/resume.ckpt").write_bytes(b"half")
    assert command(*FIT, "--out=run")[0] == 0
    assert Run("run").predictions.equals(whole.predictions) and done[0].stat().st_mtime_ns == kept


def test_a_full_disk_leaves_nothing_half_written(whole, command):
    resource = pytest.importorskip("resource")
    process = cli_process(
        *FIT, "--out=run", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000,) * 2)
    )
    err = process.communicate()[1]
    assert process.returncode == 2 and "Traceback" not in err and not list(Path("run").rglob("model.*"))
    assert command(*FIT, "--out=run")[0] == 0 and Run("run").predictions.equals(whole.predictions)


def test_runs_share_a_cache_that_can_be_damaged_seen_and_cleared(whole, command, monkeypatch, tmp_path):
    monkeypatch.setenv("EMOTION_CACHE", str(cache := tmp_path / "cache"))
    for process in [cli_process(*FIT, f"--out={name}") for name in "ab"]:
        finished(process)
    for number, entry in enumerate(cache.glob("features/*/*")):
        entry.write_bytes(entry.read_bytes()[:-1] + b"?" if number % 2 else b"")
    command(*FIT, "--out=c")
    assert all(Run(name).predictions.equals(whole.predictions) for name in "abc")

    (cache / "corpora/mine").mkdir()
    assert command("cache")[1].count(" 0.0 MB") == 1  # nothing was exported
    assert command("cache", "--clear")[1].count(" 0.0 MB") == 3
    assert (cache / "corpora/mine").exists() and len(list(cache.glob("features/*/*"))) <= 1  # a damaged one


def test_features_beyond_the_memory_limit_give_the_same_run(monkeypatch):
    first = emotion.fit("restcn_fda", folds=2, out="a", options=QUICK | {"inputs.x": "mfcc", "train.max_frames": 90})
    monkeypatch.setattr(table, "MEMORY_BYTES", 100_000)
    monkeypatch.setattr(feeding, "HELD_BYTES", 100_000)
    assert emotion.fit(config="a/config.yaml", out="b").predictions.equals(first.predictions)


def test_someone_elses_model_runs_no_code(demo_run, tiny_bert):
    folder = shutil.copytree(demo_run.path / "fold-0/model", Path("model"))
    record = json.loads((folder / "model.json").read_bytes())
    (folder / "model.json").write_text(json.dumps(record | {"model": "os:getcwd"}))
    with pytest.raises(EmotionError, match="Unknown model"):
        emotion.load(folder)

    encoder = shutil.copytree(tiny_bert, Path("encoder"))
    (encoder / "custom.py").write_text(f"import os; os.mkdir({os.path.abspath('ran')!r})")  # noqa: PTH100
    code = {"model_type": "custom", "auto_map": {"AutoConfig": "custom.Config", "AutoModel": "custom.Model"}}
    (encoder / "config.json").write_text(json.dumps(code))
    with pytest.raises(EmotionError, match="Could not load"):
        emotion.extract("text_encoder:encoder", "demo", "a.npz")
    assert not Path("ran").exists()
