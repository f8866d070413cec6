import random
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import pytorch_lightning as pl
import torch
from helpers import QUICK, weights, write_manifest
from sklearn import metrics

import emotion
from emotion import EmotionError
from emotion.training import callbacks


def fit(data=None, out="run", options=None, **flags):
    return emotion.fit("restcn_fda", data, out=out, options=QUICK | (options or {}), **{"folds": 2} | flags)


def test_the_run_folder(demo_run, demo):
    summary, rows = demo_run.summary, demo_run.predictions
    assert (summary["model"], summary["corpus"], summary["split"], summary["n"]) == (
        "restcn_fda",
        "demo",
        "speaker",
        192,
    )
    assert summary["synthetic"] and rows.synthetic.all() and summary["speakers_heard"] is False
    assert sorted(rows.id) == [u.id for u in demo]
    assert list(rows)[:7] == ["id", "speaker", "seed", "fold", "label", "prediction", "p_angry"]
    assert summary["scores"]["ua"] == pytest.approx(metrics.balanced_accuracy_score(rows.label, rows.prediction))
    assert summary["baselines"]["constant"]["ua"] == 0.25 < summary["baselines"]["linear"]["ua"]


def test_the_saved_weights_are_those_of_the_best_validation_epoch():
    run = fit(options={"train.epochs": 12, "train.lr": 0.05, "train.cosine": False})
    for fold in run.summary["folds"]:
        history = pd.read_csv(run.path / fold["folder"] / "history.csv")
        best = history.loc[history.val_error.idxmin()]
        assert (fold["epoch"], fold["validation"]["ua"]) == pytest.approx((best.epoch, best.val_ua))
    assert min(fold["epoch"] for fold in run.summary["folds"]) < 12


def test_without_validation_every_other_row_trains_to_the_last_epoch(demo, demo_run):
    run = fit(options={"train.validate": False})
    for fold, usual in zip(run.folds, demo_run.folds, strict=True):
        assert fold["test"] == usual["test"] and fold["train"] == sorted(usual["train"] + usual["validation"])
    assert [fold["epoch"] for fold in run.summary["folds"]] == [3, 3]
    assert run.summary["validation"] == {} and "not calibrated" in str(run.summary["notes"])
    assert emotion.compare(demo_run, run)[1]["p"] is not None


def test_a_cosine_schedule_chooses_among_its_last_epochs():
    run = fit(options={"train.epochs": 20, "train.lr": 0.05})
    for fold in run.summary["folds"]:
        history = pd.read_csv(run.path / fold["folder"] / "history.csv", index_col="epoch")
        assert fold["epoch"] == history.val_error.loc[17:].idxmin()


def test_the_test_side_changes_no_weight(demo):
    first = fit(write_manifest("a.csv", demo), out="a")
    tested = set(first.predictions.query("fold == 0").id)
    relabelled = [replace(u, label="sad") if u.id in tested else u for u in demo]
    second = fit(write_manifest("b.csv", relabelled), out="b")
    assert weights(first) == weights(second) and weights(first, 1) != weights(second, 1)

    for utterance in demo:  # nor does its audio, by way of the scaling
        cut = "0.3" if utterance.id in tested else "0"
        with Path("c.csv").open("a") as file:
            file.write("id,audio,label,speaker,start\n" if utterance is demo[0] else "")
            file.write(f"{utterance.id},{utterance.audio},{utterance.label},{utterance.speaker},{cut}\n")
    assert weights(fit("c.csv", out="c")) == weights(first)


def test_shuffled_labels_score_at_chance(demo):
    labels = random.Random(0).sample([u.label for u in demo], len(demo))
    manifest = write_manifest("a.csv", [replace(u, label=label) for u, label in zip(demo, labels, strict=True)])
    assert fit(manifest, split="random", options={"train.epochs": 30}).scores["ua"] == pytest.approx(0.25, abs=0.1)


def test_a_seed_repeats_exactly_in_any_number_of_jobs():
    first, other = fit(out="a", jobs=2), fit(out="b", seed=1)
    again = emotion.fit(config=first.path / "config.yaml", out="c", jobs=1)
    assert weights(first, 1) == weights(again, 1) != weights(other, 1)
    assert first.predictions.equals(again.predictions)
    both = fit(out="d", repeats=2).predictions
    for seed, run in enumerate([first, other]):
        assert both[both.seed == seed].reset_index(drop=True).equals(run.predictions)


def test_the_order_of_labels_and_rows_changes_nothing(demo):
    first = fit(write_manifest("a.csv", demo), out="a", options={"data.labels": ["sad", "angry", "happy"]})
    second = fit(write_manifest("b.csv", demo[::-1]), out="b", options={"data.labels": ["happy", "sad", "angry"]})
    assert first.predictions.equals(second.predictions)


def test_a_rare_label_weighs_as_much_as_a_common_one(demo):
    rare = [u for u in demo if u.label == "angry" or (u.label == "happy" and u.id.endswith("-1"))]
    data = emotion.DataModule(emotion.configure("restcn_fda", write_manifest("a.csv", rare)))
    task, batch = data.select().task, data.batch(data.split("train"))
    bias = torch.zeros(2, requires_grad=True)
    task.loss(bias.expand(len(batch["target"]), 2), batch).backward()
    assert batch["target"].float().mean() < 0.2
    assert bias.grad.abs().max() < 1e-6  # nothing pulls toward the common label


def test_a_run_is_never_overwritten_unasked(demo):
    manifest = write_manifest("a.csv", demo)
    run = fit(manifest)
    before, written = weights(run), (run.path / "summary.json").stat().st_mtime_ns
    Path("run/notes.txt").write_text("mine")
    assert (fit(manifest).path / "summary.json").stat().st_mtime_ns == written
    with pytest.raises(EmotionError, match="another config"):
        fit(manifest, seed=1)
    with pytest.raises(EmotionError, match="another corpus"):
        fit(write_manifest("a.csv", demo[1:]))
    with pytest.raises(EmotionError, match=r"model\.dropout"):
        fit(manifest, overwrite=True, options={"model.dropout": 2})
    assert weights(run) == before
    assert weights(fit(manifest, overwrite=True)) != before
    assert Path("run/notes.txt").read_text() == "mine"


def test_a_folder_with_a_users_own_config_is_refused():
    Path("config.yaml").write_text("mine")
    with pytest.raises(EmotionError, match=r"config\.yaml: emotion did not write"):
        fit(out=".", overwrite=True)


def test_an_interrupted_run_resumes_to_the_same_weights(monkeypatch):
    whole, epochs = fit(out="whole", options={"train.epochs": 6}), []
    start_epoch = callbacks.Resumable.on_train_epoch_start

    def interrupt_once(self, *arguments):
        epochs.append(self.checkpoint.parent.name)
        if len(epochs) == 10:
            raise KeyboardInterrupt
        start_epoch(self, *arguments)

    monkeypatch.setattr(callbacks, "CHECKPOINT_EVERY_S", 0)
    monkeypatch.setattr(callbacks.Resumable, "on_train_epoch_start", interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        fit(jobs=1, options={"train.epochs": 6})
    with pytest.raises(EmotionError, match="unfinished"):
        emotion.load("run")
    assert weights(fit(jobs=1, options={"train.epochs": 6}), 1) == weights(whole, 1)
    assert epochs[10:] == ["fold-1"] * 3


def test_unusable_audio_is_refused_or_skipped_by_name(demo):
    Path("broken.wav").write_bytes(b"")
    manifest = write_manifest("a.csv", [*demo, replace(demo[0], audio="broken.wav")])
    with pytest.raises(EmotionError, match=r"broken\.wav.*empty"):
        fit(manifest)
    summary = fit(manifest, options={"data.skip_unusable": True}).summary
    assert summary["n"] == len(demo) and "broken.wav" in summary["notes"][0]


def test_the_datamodule_works_with_a_stock_trainer():
    config = emotion.configure("restcn_fda", split="loso")
    data = emotion.DataModule(config)
    stock = pl.Trainer(max_epochs=20, logger=False, enable_checkpointing=False, enable_progress_bar=False, devices=1)
    stock.fit(config.build_model(data.select(fold=3)), data)
    assert stock.callback_metrics["val_ua"] > 0.6


def test_real_speech_meets_the_floor(real_data):
    assert emotion.fit("restcn_fda", real_data / "emodb", split="random").scores["wa"] >= 0.78


@pytest.mark.parametrize("options", [{"gradient_clip_val": 1, "precision": "bf16-mixed"}, {"max_epochs": -1}])
def test_trainer_options_still_train(options):
    assert fit(options={"trainer": options, "train": {"epochs": 10, "patience": 3}}).scores["ua"] > 0.5
