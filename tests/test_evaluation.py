import csv
import io
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from helpers import QUICK, other_takes, write_manifest, write_noise
from simulation import DESIGNS, Accuracy, made_up, simulate

import emotion
from emotion import EmotionError
from emotion.evaluation.comparison import holm
from emotion.evaluation.intervals import intervals
from emotion.tasks import Classification


@pytest.mark.parametrize(("speakers", "clips"), DESIGNS)
def test_the_interval_covers_the_truth_and_equal_models_seldom_differ(speakers, clips):
    covered, differ = simulate(speakers, clips, trials=500)
    assert 0.90 <= covered <= 0.98 and differ <= 0.08


@pytest.mark.parametrize(
    ("speakers", "clips", "unit"), [(6, 5, "speakers"), (3, 10, "utterances"), (30, 1, "utterances")]
)
def test_a_perfect_score_still_has_an_interval(speakers, clips, unit):
    found = intervals(Accuracy([], []), made_up(np.random.default_rng(0), np.ones(speakers), clips))
    assert found == {"intervals": {"wa": [0.9, 1]}, "resampled": unit}


def test_calibration_finds_the_temperature():
    torch.manual_seed(0)
    logits = 2 * torch.randn(4000, 5)
    truth = logits.softmax(1).multinomial(1)[:, 0]
    task = Classification(list("abcde"), [1] * 5).calibrated((3 * logits).softmax(1), {"target": truth})
    assert task.temperature == pytest.approx(3, rel=0.1)
    torch.testing.assert_close(task.decode(3 * logits), logits.softmax(1), atol=0.05, rtol=0)


def test_compare(demo_run, command):
    weak = emotion.fit("restcn_fda", folds=2, out="weak_1", options={"train.epochs": 1, "train.lr": 1e-6})
    other = emotion.fit("restcn_fda", folds=3, out="other", options=QUICK)
    first, second, third = emotion.compare(demo_run, other, weak)
    assert [row["group"] for row in (first, second, third)] == [1, 1, 2] and third["p"] is None
    assert second["difference"] == pytest.approx(weak.scores["ua"] - demo_run.scores["ua"]) and second["p"] < 0.05
    assert emotion.compare(demo_run, demo_run)[1]["p"] == 1
    assert "NOT comparable" in command("compare", demo_run.path, "other")[1]
    outputs = {
        form: command("compare", demo_run.path, "weak_1", "--format", form)[1] for form in ("csv", "markdown", "latex")
    }
    assert float(list(csv.DictReader(io.StringIO(outputs["csv"])))[1]["ua"]) == weak.scores["ua"]
    assert r"| restcn\_fda (train.epochs=1, " in outputs["markdown"] and r"restcn\_fda (train" in outputs["latex"]


def test_holms_correction():
    # The smallest is tripled and the next doubled, and none may fall below a smaller one's.
    assert holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])
    assert holm([0.6, 0.7]) == [1, 1]


def test_three_runs_are_corrected_for_two_tests(demo_run):
    weak = [emotion.fit("restcn_fda", folds=2, options=QUICK | {"train.epochs": epochs}) for epochs in (1, 2)]
    alone = sorted(emotion.compare(demo_run, run)[1]["p"] for run in weak)
    together = sorted(row["p"] for row in emotion.compare(demo_run, *weak)[1:])
    assert alone[0] < 0.5 and together == pytest.approx([2 * alone[0], max(2 * alone[0], alone[1])])


def test_a_fold_is_scored_only_on_what_it_never_saw(demo_run, demo):
    names = {"angry": "Anger", "happy": "joy", "neutral": "neu", "sad": "gloom"}
    for u in demo:  # other names, another format
        soundfile.write(f"copy-{u.id}.flac", *soundfile.read(u.audio, dtype="int16"))
    copies = write_manifest("copies.csv", [replace(u, audio=f"copy-{u.id}.flac", label=names[u.label]) for u in demo])
    found = emotion.evaluate(demo_run.path / "fold-0", copies, out="out")
    own = demo_run.predictions.query("fold == 0 and label != 'sad'")
    assert list(found.predictions.prediction) == list(own.prediction) and found.summary["speakers_heard"] is False
    notes = " ".join(found.summary["notes"])
    assert "Anger as angry" in notes and "gloom (48)" in notes and "72 utterances that the model trained on" in notes
    noisy = emotion.evaluate(demo_run.path / "fold-0", copies, options=["data.noise=white", "data.snr=-10"])
    assert noisy.scores["ua"] < found.scores["ua"] - 0.1 and "white noise at -10 dB" in noisy.summary["protocol"]
    with pytest.raises(EmotionError, match="trained on every one"):
        emotion.evaluate(demo_run, copies)
    with pytest.raises(EmotionError, match="--overwrite"):
        emotion.evaluate(demo_run.path / "fold-1", copies, out="out")
    with pytest.raises(EmotionError, match="holds a trained run"):
        emotion.evaluate(demo_run.path / "fold-1", copies, out=demo_run.path, overwrite=True)


@pytest.mark.parametrize("kind", ["regressor", "converter"])
def test_every_kind_of_model_is_evaluated_and_compared(kind, request, command):
    run = request.getfixturevalue(kind)
    assert command("evaluate", run.path / "fold-1", "--data", "demo", "--out", "out")[0] == 0
    assert emotion.Run("out").scores == pytest.approx(run.summary["folds"][1]["scores"], abs=1e-4)
    assert "1.000" in command("compare", run.path, run.path)[1]


def test_several_corpora_train_together(demo, command):
    write_manifest("a.csv", demo[:100])
    write_manifest("b.csv", [replace(u, label=u.label.replace("angry", "anger")) for u in demo[100:]])
    err = command(
        "fit", "--model=restcn_fda", "--data", "a.csv", "--data", "b.csv", "--folds=2", "--out=run", "train.epochs=1"
    )[2]
    run = emotion.Run("run")
    assert "anger as angry" in err and len(run.summary["labels"]) == 4 and run.summary["corpus"] == "a+b"
    assert run.predictions.groupby("speaker").fold.nunique().max() == 1  # s5 is in both tables
    assert emotion.fit(config="run/config.yaml", out="again").predictions.equals(run.predictions)


def test_inspect_finds_faults_and_giveaways(command):
    for n in range(12):
        write_noise(f"data/sad/anna_{n}.wav", n, seconds=1 + n / 50, rate=8000)
        write_noise(f"data/angry/bo_{n}.wav", 20 + n, seconds=0.3 + n / 50)
    shutil.copy("data/sad/anna_1.wav", "data/sad/anna_copy.wav")
    Path("data/sad/anna_text.wav").write_text("words")
    soundfile.write("data/sad/anna_mute.wav", np.zeros(8000), 8000)
    soundfile.write("data/angry/bo_loud.wav", (3 * np.sin(np.arange(8000) / 9)).clip(-1, 1), 16000)
    found = emotion.inspect("data", options=["data.speaker_pattern=^[a-z]+"])
    assert (list(found["unreadable"]), found["silent"], found["clipped"]) == (["anna_text"], ["anna_mute"], ["bo_loud"])
    assert found["duplicates"] == [["anna_1", "anna_copy"]] and found["rates"] == {8000: 13, 16000: 13}
    assert found["speakers"] == {"anna": {"angry": 0, "sad": 15}, "bo": {"angry": 13, "sad": 0}}
    assert set(found["giveaways"]) == {"speaker", "duration", "sample rate"}
    assert "WARNING: the sample rate alone" in command("inspect", "--data", "data")[1]


def test_inspect_on_ravdess(real_data):
    found = emotion.inspect(real_data / "ravdess")
    assert (found["clips"], len(found["duplicates"]), found["unreadable"], found["giveaways"]) == (1440, 1, {}, {})


def test_extract(demo, command):
    write_manifest("a.csv", [*demo[:3], replace(demo[3], audio=write_noise("short.wav", seconds=0.001))])
    status, _, err = command(
        "extract", "--feature", "mel:20", "--data", "a.csv", "--out", "a.npz", "features.mel.hop=320"
    )
    assert status == 1 and "short.wav" in err
    arrays = np.load("a.npz")
    assert list(arrays) == [u.id for u in demo[:3]] and arrays[demo[0].id].shape == (
        soundfile.info(demo[0].audio).frames // 320 + 1,
        20,
    )
    assert "--overwrite" in command("extract", "--feature", "mel", "--data", "a.csv", "--out", "a.npz")[2]
    command("extract", "--feature", "mfcc_stats", "--data", "a.csv", "--out", "b.csv")
    assert Path("b.csv").read_text().startswith("id,speaker,label,mfcc0_asinh_skewness")


def test_targets_are_matched_by_name(regressor, demo):
    other_takes(demo[::8])
    ratings = emotion.read_corpus(emotion.DataOptions(target=["valence", "arousal"])).utterances[::8]
    rows = (f"{u.id}.wav,{u.scores['valence']},{u.scores['arousal']}\n" for u in ratings)
    Path("a.csv").write_text("audio,valence,arousal\n" + "".join(rows))
    usual, swapped = (emotion.evaluate(regressor, "a.csv", options=o) for o in ([], ["data.target=[arousal,valence]"]))
    assert usual.scores == swapped.scores and usual.scores["corr"] > 0.5
    table = emotion.extract("mfcc_stats", [write_manifest("0.csv", demo[:2]), "a.csv"], "x.csv")
    assert {len(row) for row in csv.reader(table.read_text().splitlines())} == {65}


def test_joined_corpora_do_not_hide_a_speaker(demo):
    again = write_manifest("again.csv", other_takes(demo[::4]))
    joined = emotion.read_corpus(emotion.DataOptions(also=[str(again)]))
    assert len({u.speaker for u in joined.utterances}) == 8
    others = write_manifest("others.csv", [replace(u, speaker="x") for u in demo[:2]])
    run = emotion.fit("restcn_fda", ["demo", others], folds=2, options=QUICK)
    assert emotion.evaluate(run, again).summary["speakers_heard"] is None
