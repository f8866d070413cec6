"""The ready model, and adapting any model's answers."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import probabilities, write_manifest

import emotion
from emotion import EmotionError
from emotion.saving.ready import READY_FOLDER

LABELS = ["angry", "disgusted", "fearful", "happy", "neutral", "sad", "surprised"]


@pytest.fixture(scope="module")
def actors(real_data):
    """One clip of each label by each of four actors."""
    utterances = emotion.read_corpus(real_data / "ravdess").utterances
    chosen = {(u.speaker, u.label): u for u in utterances if int(u.speaker) <= 4 and u.label != "calm"}
    return list(chosen.values())


def test_it_is_small():
    assert sum(file.stat().st_size for file in READY_FOLDER.iterdir()) < 25e6


@pytest.mark.parametrize("run", ["runs/mnie", "redy", "runs", "model.onxx"])
def test_a_mistyped_run_never_becomes_the_ready_model(run, command, demo):
    Path("runs").mkdir()
    status, out, err = command("predict", run, demo[0].audio)
    assert (status, out) == (2, "") and run in err


def test_labels_narrow_an_answer(demo_run, demo, command):
    model, files = emotion.load(demo_run), [u.audio for u in demo[::24]]
    kept = probabilities(model.predict(files))[:, [0, 3]]
    narrowed = model.predict(files, labels="Sadness, angry")
    assert list(narrowed[0]["probabilities"]) == ["angry", "sad"]
    np.testing.assert_allclose(probabilities(narrowed), kept / kept.sum(axis=1, keepdims=True), rtol=1e-5)
    status, _, err = command("predict", demo_run.path, files[0], "--labels", "angry,hapy")
    assert status == 2 and "Did you mean 'happy'" in err


def test_a_reference_moves_its_own_clips_toward_neutral(demo_run, demo):
    model = emotion.load(demo_run)
    clips = [u.audio for u in demo if u.label == "sad"][:8]  # as from a voice that always sounds sad
    before, after = (probabilities(model.predict(clips, reference=own)) for own in (None, clips))
    assert (after[:, 2] > before[:, 2]).all() and (after[:, 3] < before[:, 3]).all()
    with pytest.raises(EmotionError, match="No speech"):
        model.predict(clips, 16000, reference=np.zeros(16000))


def test_it_answers_without_a_run(actors, command):
    status, out, err = command("predict", *(u.audio for u in actors))
    assert status == 0 and "ready model" in err
    answers = [line.split()[0] for line in out.splitlines()]
    assert np.mean([answer == u.label for answer, u in zip(answers, actors, strict=True)]) > 0.35
    assert list(emotion.load().predict(actors[0].audio)[0]["probabilities"]) == LABELS


def test_a_probe_starts_from_it_and_remembers_what_it_heard(actors, real_data):
    few = write_manifest("few.csv", [u for u in actors if int(u.speaker) <= 2])
    run = emotion.fit("speech_probe", few, split="none", options=["data.augment=[]"])
    assert emotion.load(run).info.origin.started_from_ready
    heard = emotion.read_corpus(real_data / "emodb").utterances[:3]
    with pytest.raises(EmotionError, match="the ready model that it started from"):
        emotion.evaluate(run, write_manifest("heard.csv", heard))


def test_a_probe_does_not_start_from_it_on_its_own_clips(real_data, capsys):
    utterances = [u for u in emotion.read_corpus(real_data / "emodb").utterances if u.label in ("anger", "sadness")]
    for number, utterance in enumerate(utterances[::12]):
        Path("mine", utterance.label).mkdir(parents=True, exist_ok=True)
        shutil.copy(utterance.audio, f"mine/{utterance.label}/{number}.wav")
    assert emotion.DataModule(emotion.configure("speech_probe", "mine", folds=2)).starts.linear(0) is None
    assert "trained on some of these clips" in capsys.readouterr().err
