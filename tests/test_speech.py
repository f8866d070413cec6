"""The front end: a model hears the speech, all of it, and nothing else."""

import io
import json
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import onnxruntime
import pytest
import soundfile
import soxr
import torch
from helpers import QUICK, probabilities, write_manifest, write_noise
from robustness import HARMLESS

import emotion
from emotion import EmotionError, Utterance
from emotion.media import silero
from emotion.media.front_end import FrontEnd


@pytest.fixture(scope="session")
def cases(real_data):
    if not (real_data.parent / "cases").is_dir():
        pytest.skip("there is no folder of cases beside the data")
    return real_data.parent / "cases"


def seconds(file, damage=None):
    return len(emotion.load_audio(Utterance("a", Path(file)), [].append if damage is None else damage.append)) / 16000


def encoded(samples, form, codec, rate=48000, layout="mono", skip_s=0):
    """The samples as a file's bytes, with their timestamps skipping in the middle."""
    file, samples = io.BytesIO(), soxr.resample(samples, 16000, rate).astype(np.float32)
    with av.open(file, "w", format=form) as container:
        track = container.add_stream(codec, rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
        frame.sample_rate, frame.pts = rate, 0
        packets = [*track.encode(frame), *track.encode()]
        for packet in packets[len(packets) // 2 :]:
            packet.pts = packet.dts = packet.pts + round(skip_s / packet.time_base)
        container.mux(packets)
    return file.getvalue()


def test_our_graph_gives_sileros_own_probabilities(demo):
    samples = np.concatenate([np.zeros(8000, np.float32), emotion.load_audio(demo[0])])
    frames = np.lib.stride_tricks.sliding_window_view(samples, 576)[::512].copy()
    state = np.zeros((1, 1, 128), np.float32)
    stock = onnxruntime.InferenceSession(silero.model_file()).run(None, {"input": frames, "h": state, "c": state})[0]
    ours = silero.Silero()
    logits = np.concatenate([ours(frames[:20]), ours(frames[20:])])
    np.testing.assert_allclose(1 / (1 + np.exp(-logits)), stock, atol=1e-4)
    assert stock.min() < 0.1 and stock.max() > 0.9


@pytest.mark.parametrize("name", HARMLESS)
def test_a_harmless_change_sways_few_labels(name, demo_run, demo):
    model, random = emotion.load(demo_run), np.random.default_rng(0)
    clips = [emotion.load_audio(u) for u in demo[::2]]
    clean, changed = (model.predict(x, 16000) for x in (clips, [HARMLESS[name](clip, random) for clip in clips]))
    assert np.mean([a["label"] == b["label"] for a, b in zip(clean, changed, strict=True)]) >= 0.9


def test_training_hears_no_beep_after_the_speech(demo):
    speech = emotion.load_audio(demo[0])
    beep = speech.std() * np.sin(2 * np.pi * 1000 * np.arange(16000) / 16000)
    both = np.concatenate([speech, np.zeros(16000), beep]).astype(np.float32)
    alone, with_beep = (FrontEnd().cut(Utterance("a", samples=samples)) for samples in (speech, both))
    assert len(with_beep) == pytest.approx(len(alone), abs=800)


def test_the_cases_of_real_speech(real_data, cases):
    run = emotion.fit("restcn_fda", real_data / "emodb", split="holdout")
    same = ["clean", "pause", "click", "room", "antiphase", "float-scale"]
    answers = run.predict([cases / f"{name}.wav" for name in [*same, "music", "ring", "hiss"]])
    assert [answer["label"] for answer in answers] == ["neutral"] * 6 + [None] * 3
    call = run.predict(cases / "call.wav", timeline=True)
    np.testing.assert_allclose(
        [(s["channel"], s["start"], s["end"]) for s in call], [(0, 1.1, 2.6), (1, 3.1, 5.5)], 0, 0.2
    )
    for name in ("gap.webm", "gap.mp4"):
        assert run.predict(cases / name, timeline=True)[1]["start"] == pytest.approx(15, abs=0.3)
    assert run.predict(cases / "two-tracks.mkv")[0]["label"] == "anger"
    assert "1 of its" in run.predict(cases / "damaged-packet.m4a")[0]["warning"]


def test_the_cases_of_real_files(cases):
    lengths = {"piped-vbr.mp3": 27, "chained.ogg": 6.9, "length-zero.wav": 3.4, "piped.flac": 3.4}
    lengths |= {"rate-change.mp3": 8.2, "channel-change.aac": 8.2, "damaged-packet.m4a": 11.7}
    assert {name: round(seconds(cases / name), 1) for name in lengths} == lengths


@pytest.mark.parametrize(("form", "codec"), [("ogg", "libopus"), ("mp3", "mp3"), ("adts", "aac")])
def test_joined_files_are_read_whole(form, codec, demo):
    samples = emotion.load_audio(demo[0])
    second = {} if form == "ogg" else {"rate": 44100, "layout": "stereo"}
    Path("a.bin").write_bytes(encoded(samples, form, codec) + encoded(samples, form, codec, **second))
    assert seconds("a.bin") == pytest.approx(2 * len(samples) / 16000, abs=0.15)


@pytest.mark.parametrize(("form", "codec"), [("webm", "libopus"), ("mp4", "aac")])
def test_a_gap_in_the_timestamps_is_silence(form, codec, demo):
    samples = emotion.load_audio(demo[0])
    Path("a.bin").write_bytes(encoded(samples, form, codec, skip_s=10))
    assert seconds("a.bin") == pytest.approx(10 + len(samples) / 16000, abs=0.1)


def test_faults_are_named_by_their_cause(demo):
    samples = np.tile(emotion.load_audio(demo[0]), 4)
    Path("cut.ogg").write_bytes(encoded(samples, "ogg", "libopus")[:-999])
    Path("odd.mka").write_bytes(encoded(samples, "matroska", "libopus").replace(b"A_OPUS", b"A_NONE"))
    for name, cause in [("cut.ogg", "truncated"), ("odd.mka", "cannot decode")]:
        with pytest.raises(EmotionError, match=cause):
            seconds(name)

    whole = encoded(samples, "mp4", "aac")
    with av.open(io.BytesIO(whole)) as file:
        packet = list(file.demux())[50]
    Path("a.m4a").write_bytes(whole[: packet.pos] + b"\x5a" * packet.size + whole[packet.pos + packet.size :])
    damage = []
    assert seconds("a.m4a", damage) == pytest.approx(len(samples) / 16000, abs=0.1) and "skipped 1 of" in damage[0]


def test_a_folder_skips_nothing_that_decodes(demo_run, demo):
    Path("folder").mkdir()
    for name in ("a.weba", "b.mka", "c.3ga", "d.mts", "e", "f.odd"):
        Path("folder", name).write_bytes(encoded(emotion.load_audio(demo[0]), "webm", "libopus"))
    Path("folder/notes.docx").write_bytes(b"PK" * 999)
    assert len(demo_run.predict("folder")) == 6


def test_audio_in_memory(demo_run, demo):
    model, file = emotion.load(demo_run), demo[0].audio
    samples = emotion.load_audio(demo[0])
    with file.open("rb") as opened:
        forms = [file, file.read_bytes(), opened, {"array": samples, "sampling_rate": 16000}]
        found = [*model.predict(forms), *model.predict([samples * 2**15, torch.from_numpy(samples)], 16000)]
    np.testing.assert_allclose(probabilities(found), probabilities(found[:1] * 6), atol=1e-4)
    assert [answer["file"] for answer in found[1:4]] == ["<bytes 1>", str(file), "<array 3>"]
    with pytest.raises(EmotionError, match=r"list\(array\)"):
        model.predict(np.tile(samples, (32, 1)), 16000)


def test_a_clip_without_speech_gets_no_label(demo_run, regressor, command):
    soundfile.write("silence.wav", np.zeros(9000), 16000)
    status, out, _ = command(
        "predict", demo_run.path, write_noise("hiss.wav", seconds=2), "silence.wav", "--format=json"
    )
    assert status == 0 and [(a["label"], a["probabilities"], a["reason"]) for a in json.loads(out)] == [
        (None, None, "no speech was found"),
        (None, None, "the audio is pure silence"),
    ]
    assert regressor.predict("hiss.wav")[0]["score"] is None
    assert command("predict", demo_run.path, "hiss.wav", "--plot=a.png")[0] == 0


def test_a_model_of_other_sounds_is_not_gated_and_no_training_clip_is_dropped(demo):
    hisses = [replace(u, audio=write_noise(f"{n}.wav", n, seconds=1), label="hiss") for n, u in enumerate(demo[::8])]
    options = {"train.epochs": 15, "train.batch_size": 16}
    run = emotion.fit("restcn_fda", write_manifest("a.csv", [*demo[::4], *hisses]), folds=2, options=options)
    new = write_noise("new.wav", 99, seconds=2)
    assert run.predict(new)[0]["label"] == run.predict(new, timeline=True)[0]["label"] == "hiss"

    one = write_manifest("b.csv", [*demo[::4], replace(hisses[0], label="sad")])
    run = emotion.fit("restcn_fda", one, folds=2, options=QUICK)
    assert run.summary["n"] == 49 and "No speech was found in 0." in run.summary["notes"][0]
    assert run.predict(new)[0]["label"] is None


def test_a_papers_raw_input_keeps_its_level(demo):
    run = emotion.fit("restcn_fda", folds=2, options={"train.epochs": 10, "data.raw_audio": True})
    samples = emotion.load_audio(demo[0])
    assert np.ptp(probabilities(run.predict([samples, samples / 16], 16000)), axis=0).max() > 0.1
    assert run.predict(write_noise("hiss.wav", seconds=2))[0]["label"] is None
