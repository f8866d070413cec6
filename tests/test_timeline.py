import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from helpers import probabilities, write_video

import emotion
from emotion import Utterance
from emotion.inference.segments import segments


def joined(files, noise=0.0):
    """The clips with pauses between, and where each lies."""
    random, parts, spans = np.random.default_rng(0), [], []
    for file in files:
        parts += [np.zeros(int(random.uniform(0.7, 2) * 16000)), emotion.load_audio(Utterance("u", file))]
        end = sum(map(len, parts)) / 16000
        spans.append((end - len(parts[-1]) / 16000, end))
    samples = np.concatenate([*parts, np.zeros(16000)])
    return samples + random.normal(0, noise, len(samples)), spans


def agreement(model, files, **settings):
    samples, spans = joined(files, **settings)
    found = model.predict(samples, 16000, timeline=True)
    within = [max(found, key=lambda s: min(s["end"], end) - max(s["start"], start)) for start, end in spans]
    return np.mean([a["label"] == b["label"] for a, b in zip(within, model.predict(files), strict=True)])


@pytest.mark.parametrize(("rate", "noise"), [(16000, 0), (44100, 1e-4)])
def test_each_clip_of_a_long_file_gets_one_segment(demo, rate, noise):
    samples, spans = joined([u.audio for u in demo[::3]], noise)
    soundfile.write("long.flac", soxr.resample(samples, 16000, rate), rate)
    found = list(segments(Utterance("long", Path("long.flac")), (0.1, 0.1)))
    np.testing.assert_allclose([(s.start, s.end) for s in found], spans, atol=0.2)


def test_clips_keep_their_labels(demo_run, demo):
    tested = set(demo_run.predictions.query("fold == 0").id)
    assert agreement(emotion.load(demo_run.path / "fold-0"), [u.audio for u in demo if u.id in tested]) >= 0.9


@pytest.mark.parametrize(
    ("corpus", "model", "options"),
    [("emodb", "restcn_fda", []), ("ravdess", "speech_probe", ["model.encoders=[openai/whisper-tiny]"])],
)
def test_real_clips_keep_their_labels(real_data, corpus, model, options):
    run = emotion.fit(model, real_data / corpus, split="holdout", options=options)
    files = [u.audio for u in emotion.read_corpus(real_data / corpus).utterances if u.id in set(run.columns["id"])]
    assert agreement(emotion.load(run), files) >= 0.9


@pytest.mark.parametrize("level", [0, 1e-4, 0.05])
def test_silence_and_steady_noise_get_no_emotion(demo_run, level, command):
    soundfile.write("quiet.wav", np.random.default_rng(0).normal(0, level, 16000 * 70), 16000)
    status, out, err = command("predict", demo_run.path, "quiet.wav", "--timeline", "--format", "json")
    assert (status, json.loads(out)) == (0, []) and "No speech" in err
    assert "no speech" in command("predict", demo_run.path, "quiet.wav")[2]


def test_unbroken_speech_is_cut_without_loss_in_bounded_memory(demo):
    minute = np.concatenate([soundfile.read(u.audio)[0] for u in demo[:48]])
    soundfile.write("long.wav", np.tile(minute, 20), 16000)
    tracemalloc.start()
    spans = [(s.start, s.end) for s in segments(Utterance("long", Path("long.wav")), (0.1, 0.1))]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    starts, ends = np.array(spans).T
    assert (ends - starts).max() <= 10.01 and (starts[1:] >= ends[:-1]).all()
    assert (ends - starts).sum() > 0.95 * 20 * len(minute) / 16000 and peak < 20 * len(minute)


def test_a_long_file_is_pooled_over_its_speech(demo_run, demo):
    samples = joined([u.audio for u in demo if u.label == "sad"][:20])[0]
    (whole,), parts = demo_run.predict(samples, 16000), demo_run.predict(samples, 16000, timeline=True)
    mean = np.average(probabilities(parts), axis=0, weights=[part["end"] - part["start"] for part in parts])
    np.testing.assert_allclose(probabilities([whole])[0], mean, atol=1e-5)
    assert whole["label"] == "sad"


@pytest.mark.parametrize("kind", ["demo_run", "regressor"])
def test_the_picture_and_audacity_labels(kind, request, demo, command):
    soundfile.write("a.wav", joined([u.audio for u in demo[:24:6]])[0], 16000)
    arguments = "predict", request.getfixturevalue(kind).path, "a.wav", "--plot", "a.png", "--audacity", "a.txt"
    found = json.loads(command(*arguments, "--format", "json")[1])
    labels = [line.split("\t") for line in Path("a.txt").read_text().splitlines()]
    assert [(float(a), float(b)) for a, b, _ in labels] == [(s["start"], s["end"]) for s in found] and len(found) == 4
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")
    assert "--overwrite" in command(*arguments)[2]


def test_a_dip_in_steady_noise_is_not_speech():
    samples = np.random.default_rng(0).normal(0, 0.01, 320_000).astype(np.float32)
    samples[160_000:160_800] /= 50
    samples[:1600] *= np.linspace(0, 1, 1600)
    assert not list(segments(Utterance("noise", samples=samples), (0.1, 0.1)))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_times_count_from_the_start_of_the_picture(name, demo):
    samples = emotion.load_audio(demo[0])
    file = write_video(name, np.zeros((80, 32, 32, 3), np.uint8), samples, late=3)
    (found,) = segments(Utterance("a", file), (0.1, 0.1))
    assert (found.start, found.end) == pytest.approx((3, 3 + len(samples) / 16000), abs=0.25)
