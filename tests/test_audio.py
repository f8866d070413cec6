from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from helpers import write_noise

from emotion import DataOptions, EmotionError
from emotion.inference.sources import Gatherer
from emotion.media.audio import load_audio
from emotion.utterance import Utterance


def tone(rate, seconds=1.0):
    return (0.5 * np.sin(2 * np.pi * 440 * np.arange(round(rate * seconds)) / rate)).astype(np.float32)


def load(path, **segment):
    return load_audio(Utterance("clip", Path(path), **segment))


def assert_is_the_tone(samples):
    middle = samples[4000:12000]
    assert samples.dtype == np.float32
    assert len(samples) == pytest.approx(16000, abs=1200)
    assert np.abs(np.fft.rfft(middle)).argmax() * 2 == 440
    assert middle.std() == pytest.approx(0.5 / 2**0.5, rel=0.05)


@pytest.mark.parametrize(
    ("name", "subtype", "rate"),
    [
        ("a.wav", "PCM_U8", 8000),
        ("a.WAV", "PCM_16", 44100),
        ("a.wav", "PCM_24", 48000),
        ("a.wav", "PCM_32", 16000),
        ("a.wav", "FLOAT", 22050),
        ("a.flac", None, 96000),
        ("a.mp3", None, 44100),
        ("a.ogg", None, 48000),
    ],
)
@pytest.mark.parametrize("channels", [[1], [1, 1], [0, 1]])
def test_usual_forms_give_the_same_sound(name, subtype, rate, channels):
    soundfile.write(name, tone(rate)[:, None] * channels, rate, subtype)
    assert_is_the_tone(load(name))


def test_m4a():
    with av.open("a.m4a", "w") as container:
        stream = container.add_stream("aac", rate=44100, layout="stereo")
        frame = av.AudioFrame.from_ndarray(np.stack([tone(44100)] * 2), format="fltp", layout="stereo")
        frame.sample_rate = 44100
        container.mux([*stream.encode(frame), *stream.encode(None)])
    assert_is_the_tone(load("a.m4a"))


def test_a_segment_is_that_part_of_the_file():
    path = write_noise("a.flac", seconds=2)
    np.testing.assert_array_equal(load(path, start=0.5, end=1.25), load(path)[8000:20000])
    with pytest.raises(EmotionError, match=r"ends at 2\.00 s"):
        load(path, start=1.0, end=3000)


@pytest.mark.parametrize(
    ("samples", "cause"),
    [([], "no samples"), ([0.1] * 399, "too short"), ([0.0] * 9999, "silence"), ([0.1, np.nan] * 999, "NaN")],
)
def test_unusable_sound_is_named(samples, cause):
    soundfile.write("a.wav", np.array(samples), 16000, "FLOAT")
    with pytest.raises(EmotionError, match=cause):
        load("a.wav")


@pytest.mark.parametrize("name", ["a.wav", "a.flac"])
def test_broken_files_are_named(name):
    whole = write_noise(name, seconds=2).read_bytes()
    for content, cause in [(b"", "empty"), (b"words" * 99, "not audio"), (whole[: len(whole) // 2], "truncated")]:
        Path(name).write_bytes(content)
        with pytest.raises(EmotionError, match=cause):
            load(name)


def test_arrays_of_any_layout():
    pcm = (tone(48000) * 32768).astype(np.int16)
    for array in (pcm, np.stack([pcm, pcm]), np.stack([pcm, pcm], axis=1), tone(48000).astype(float)):
        (utterance,) = Gatherer({"audio"}, DataOptions(), print).gather(array, 48000)
        assert_is_the_tone(load_audio(utterance))
