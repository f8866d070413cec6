import json
import tracemalloc
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
import soxr
from helpers import probabilities, write_video
from robustness import disagreement

import emotion
from emotion import Utterance
from emotion.media.audio import stream_audio
from emotion.media.segmenter import find_stretches


def stretches(file):
    return [(s.start / 16000, s.end / 16000) for s in find_stretches(stream_audio(Utterance("a", Path(file))))]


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
    np.testing.assert_allclose(stretches("long.flac"), spans, atol=0.45)


def test_clips_keep_their_labels(demo_run, demo):
    tested = set(demo_run.predictions.query("fold == 0").id)
    assert agreement(emotion.load(demo_run.path / "fold-0"), [u.audio for u in demo if u.id in tested]) >= 0.9


@pytest.mark.parametrize(
    ("corpus", "model", "options"),
    [("emodb", "restcn_fda", []), ("emodb", "speech_probe", ["model.encoders=[openai/whisper-tiny]"])],
)
def test_real_clips_keep_their_labels(real_data, corpus, model, options):
    run = emotion.fit(model, real_data / corpus, split="holdout", options=options)
    files = [u.audio for u in emotion.read_corpus(real_data / corpus).utterances if u.id in set(run.columns["id"])]
    assert agreement(emotion.load(run), files) >= 0.9


@pytest.mark.parametrize("level", [0, 1e-4, 0.05])
def test_silence_and_steady_noise_get_no_emotion(demo_run, level, command):
    soundfile.write("quiet.wav", np.random.default_rng(0).normal(0, level, 16000 * 70), 16000)
    status, out, err = command("predict", demo_run.path, "quiet.wav", "--timeline", "--format", "json")
    assert (status, [(s["label"], s["end"]) for s in json.loads(out)]) == (0, [(None, 70)]) and "No speech" in err
    assert "no speech" in command("predict", demo_run.path, "quiet.wav")[1]


def test_unbroken_speech_is_cut_without_loss_in_bounded_memory(demo):
    minute = np.concatenate([soundfile.read(u.audio)[0] for u in demo[:48]])
    soundfile.write("long.wav", np.tile(minute, 20), 16000)
    tracemalloc.start()
    spans = stretches("long.wav")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    starts, ends = np.array(spans).T
    assert (ends - starts).max() <= 10.01 and (starts[1:] >= ends[:-1]).all()
    assert (ends - starts).sum() > 0.9 * 20 * len(minute) / 16000 and peak < 20 * len(minute)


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
    assert not list(find_stretches([samples]))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_times_count_from_the_start_of_the_picture(name, demo):
    samples = emotion.load_audio(demo[0])
    file = write_video(name, np.zeros((80, 32, 32, 3), np.uint8), samples, late=3)
    (found,) = stretches(file)
    assert found == pytest.approx((3, 3 + len(samples) / 16000), abs=0.25)


def test_the_stretches_do_not_depend_on_how_the_audio_arrives(demo):
    unbroken = np.concatenate([emotion.load_audio(u) for u in demo[:20]])
    samples = np.concatenate([joined([u.audio for u in demo[::40]])[0], unbroken]).astype(np.float32)
    cuts = np.sort(np.random.default_rng(0).integers(len(samples), size=700))
    whole, pieces = (list(find_stretches(blocks)) for blocks in ([samples], np.split(samples, cuts)))
    assert [s[1:] for s in whole] == [s[1:] for s in pieces] and len(whole) > 6
    assert all(np.array_equal(s.samples, samples[s.offset :][: len(s.samples)]) for s in pieces)


def call(demo, bleed=0.0):
    """An angry caller on the left, who is answered sadly on the right, and speaks again."""
    angry, sad = (emotion.load_audio(next(u for u in demo if u.label == label)) for label in ("angry", "sad"))
    frames = np.random.default_rng(0).normal(0, 1e-4, (8 * 16000, 2))
    for second, channel, clip in [(1, 0, angry), (3, 1, sad), (6, 0, angry)]:
        frames[second * 16000 :][: len(clip)] += clip[:, None] * np.roll([1, bleed], channel)
    return frames


@pytest.mark.parametrize("bleed", [0, 0.05])
def test_each_channel_of_a_call_is_labelled_by_itself(demo_run, demo, bleed):
    found = demo_run.predict(call(demo, bleed), 16000, timeline=True)
    expected = [(1, 0, "angry"), (3, 1, "sad"), (6, 0, "angry")]
    assert [(round(s["start"]), s["channel"], s["label"]) for s in found] == expected
    assert [(row["speaker"], row["shares"]) for row in emotion.shares(found)] == [
        ("channel 0", {"angry": 1}),
        ("channel 1", {"sad": 1}),
    ]


def test_ordinary_stereo_is_mixed(demo_run, demo):
    found = demo_run.predict(call(demo, bleed=0.6), 16000, timeline=True)
    assert len(found) == 3 and not any("channel" in s for s in found)


def test_an_rttm_names_the_speakers_and_cuts_where_they_change(demo_run, demo, command):
    first, second = (emotion.load_audio(demo[n]) for n in (0, 18))
    soundfile.write("talk.wav", np.concatenate([first, second]), 16000)
    turn = len(first) / 16000
    lines = [f"SPEAKER talk 1 0 {turn} <NA> <NA> <b>anna <NA> <NA>", f"SPEAKER talk 1 {turn} 9 <NA> <NA> bo <NA> <NA>"]
    Path("a.rttm").write_text("\n".join([*lines, "SPEAKER other 1 0 9 <NA> <NA> cem <NA> <NA>"]))
    found = demo_run.predict("talk.wav", speakers="a.rttm")
    assert [(s["speaker"], s["label"]) for s in found] == [("<b>anna", "angry"), ("bo", "sad")]
    assert found[0]["end"] == found[1]["start"] == round(turn, 3)

    words = "predict", demo_run.path, "talk.wav", "--speakers=a.rttm"
    assert command(*words)[1].splitlines()[-1].endswith("s): sad 100%")
    for form in ("srt", "vtt"):
        Path(f"a.{form}").write_text(command(*words, "--format", form)[1], "utf-8")
        with av.open(f"a.{form}") as file:
            cues = [(float(p.pts * p.time_base), bytes(p).decode()) for p in file.demux() if p.size]
        assert [time for time, _ in cues] == [s["start"] for s in found]
        assert "<b>" not in cues[0][1] and cues[1][1].startswith("bo: sad")
    assert "no recording named" in command("predict", demo_run.path, demo[0].audio, "--speakers=a.rttm")[2]
    Path("a.rttm").write_text("SPEAKER talk 1 soon")
    assert "line 1" in command(*words)[2]


def test_a_timeline_agrees_with_people_on_where_speech_is(real_data, demo_run):
    assert disagreement(emotion.load(demo_run), real_data / "samples/conversation") < 0.15
