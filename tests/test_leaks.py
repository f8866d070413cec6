"""Copies, segments and speakers that would inflate a score."""

import io
import json
import random
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from helpers import QUICK, other_takes, write_manifest

import emotion
from emotion import EmotionError
from emotion.media.landmarks import Index, find_peaks


def recoded(samples, form):
    file = io.BytesIO()
    soundfile.write(file, samples, 16000, format=form)
    file.seek(0)
    return soundfile.read(file, dtype="float32")[0]


CHANGES = {
    "mp3": lambda x: recoded(x, "MP3"),
    "phone rate": lambda x: soxr.resample(soxr.resample(x, 16000, 8000), 8000, 16000),
    "scaled": lambda x: x / 20,
    "trimmed": lambda x: x[len(x) // 7 : -len(x) // 9],
    "noised": lambda x: x + np.random.default_rng(0).normal(0, x.std() / 10, len(x)).astype(np.float32),
}


def folds_of(data, **flags):
    module = emotion.DataModule(emotion.configure("restcn_fda", data, **flags))
    return [[set(ids) for ids in (fold.train, fold.validation, fold.test)] for fold in module.folds]


def parted(folds, recording):
    """Count the recordings that are in two of a fold's three sets."""
    return sum(
        sum(len(set(map(recording, ids))) for ids in f) - len(set(map(recording, set().union(*f)))) for f in folds
    )


def test_changed_copies_of_real_speech_are_found_and_other_takes_are_not(real_data):
    clips = [emotion.load_audio(u) for u in emotion.read_corpus(real_data / "emodb").utterances]
    index = Index([find_peaks(clip) for clip in clips])
    assert not index.copies_within()
    for name, change in CHANGES.items():
        found = Index([find_peaks(change(clip)) for clip in clips[::10]]).copies_in(index)
        assert found == {(n, 10 * n) for n in range(54)}, name


@pytest.mark.parametrize("split", ["random", "holdout"])
def test_copies_stay_together_and_inspect_lists_them(demo, split):
    for number, (u, change) in enumerate(zip(demo[::4], [*CHANGES.values()] * 10, strict=False)):
        Path("data", u.label).mkdir(parents=True, exist_ok=True)
        shutil.copy(u.audio, f"data/{u.label}/{number}a.wav")
        soundfile.write(f"data/{u.label}/{number}b.flac", change(emotion.load_audio(u)), 16000)
    assert not parted(folds_of("data", split=split), lambda key: key[:-1])
    assert sorted(emotion.inspect("data")["duplicates"]) == sorted([f"{n}a", f"{n}b"] for n in range(48))


def test_windows_of_a_file_with_random_labels_score_at_chance(demo):
    chance = random.Random(0)
    labels = {u.audio: chance.choice("abcd") for u in demo[::2]}
    rows = [f"{file},{n / 50},{1 + n / 50},{label}" for file, label in labels.items() for n in range(4)]
    Path("a.csv").write_text("\n".join(["wav,start_time,end_time,label", *rows]))
    assert emotion.fit("restcn_fda", "a.csv", folds=3, options=QUICK | {"train.epochs": 20}).scores["ua"] < 0.4
    assert len(emotion.inspect("a.csv")["segments"]) == 96
    Path("a.csv").write_text("\n".join(["wav,start,end,label", *rows[:4], rows[0].replace(",0.0,", ",0.5,") + "x"]))
    with pytest.raises(EmotionError, match="segments and copies of one count as one"):
        emotion.fit("restcn_fda", "a.csv")


@pytest.mark.parametrize("outer", [("original", "augmented"), ("male", "female"), ("batch1", "batch2")])
def test_folders_that_are_no_people_are_no_speakers(demo, outer):
    for number, u in enumerate(demo[::4]):
        Path("data", outer[number % 2], u.label).mkdir(parents=True, exist_ok=True)
        shutil.copy(u.audio, Path("data", outer[number % 2], u.label, f"{number:03}.wav"))
    summary = emotion.fit("restcn_fda", "data", folds=2, options=QUICK).summary
    assert (summary["split"], summary["speakers_heard"], len(summary["labels"])) == ("random", None, 4)


def test_a_copy_at_another_speed_is_known_by_its_name(demo):
    for u in demo[::4]:
        for folder, name, rate in [("original", u.id, 16000), ("augmented", f"{u.id}_speed1.2", 19200)]:
            Path("data", folder, u.label).mkdir(parents=True, exist_ok=True)
            soundfile.write(f"data/{folder}/{u.label}/{name}.wav", emotion.load_audio(u), rate)
    assert not parted(folds_of("data"), lambda key: key.partition("_")[0])


def test_folders_that_may_be_people_are_held_out_without_a_claim(demo, command):
    names = dict(zip(["s1", "s2", "s3", "s4"], ["anna", "bo", "cem", "dora"], strict=True))
    for number, u in enumerate(demo[:96:2]):
        Path("data", names[u.speaker], u.label).mkdir(parents=True, exist_ok=True)
        shutil.copy(u.audio, Path("data", names[u.speaker], u.label, f"{number}.wav"))
    words = "fit", "--model=restcn_fda", "--data=data", "--folds=2", "train.epochs=1"
    out = command(*words)[1]
    assert "whole folders" in out and "never heard" not in out
    (option,) = [word.strip("'") for word in out.split() if "speaker_pattern" in word]
    assert "never heard" in command(*words, option)[1]


def test_evaluate_refuses_copies_and_segments_of_the_training_clips(demo_run, demo):
    for u in demo[::3]:
        soundfile.write(f"{u.id}.wav", soxr.resample(emotion.load_audio(u), 16000, 48000), 48000)
    write_manifest("copies.csv", [replace(u, audio=f"{u.id}.wav") for u in demo[::3]])
    write_manifest("cut.csv", [replace(u, start=0.2, end=0.4) for u in demo[::3]], ("audio", "label", "start", "end"))
    released = Path(__file__).parent / "formats/1/run"
    for run, data in [(demo_run, "copies.csv"), (demo_run, "cut.csv"), (released, "cut.csv")]:
        with pytest.raises(EmotionError, match="trained on every one"):
            emotion.evaluate(run, data)


def test_evaluate_claims_new_speakers_only_where_it_knows(demo_run, demo):
    def heard(utterances):
        data = write_manifest("a.csv", utterances)
        return emotion.evaluate(demo_run.path / "fold-0", data).summary["speakers_heard"]

    tested = set(demo_run.predictions.query("fold == 0").speaker)
    trained = [u for u in demo[::6] if u.speaker not in tested]
    new = [u for u in demo[::6] if u.speaker in tested]
    assert heard([*trained, *new]) is False
    assert heard([*(replace(u, speaker="x") for u in trained), *other_takes(trained, speaker="x")]) is True
    assert heard([*(replace(u, speaker="x") for u in trained), *other_takes(trained, speaker="y")]) is None
    assert heard(other_takes(trained, speaker="y")) is None


def test_predict_says_when_it_is_given_training_clips(demo_run, demo, command):
    soundfile.write("copy.mp3", emotion.load_audio(demo[0]), 16000)
    (new,) = other_takes(demo[:1])
    status, out, err = command("predict", demo_run.path, "copy.mp3", new.audio, "--format=json")
    assert (status, len(json.loads(out))) == (0, 2) and "trained on copy.mp3, so" in err
    assert "trained on" not in command("predict", demo_run.path, new.audio)[2]


def test_the_constant_baseline_ranks_nothing(demo):
    uneven = [u for n, u in enumerate(demo) if n % 24 > 2 * int(u.speaker[1])]
    run = emotion.fit("restcn_fda", write_manifest("a.csv", uneven), folds=4, options={"train.epochs": 1})
    assert run.summary["baselines"]["constant"]["auc"] == 0.5
