import http.server
import json
import shutil
import threading
from dataclasses import replace
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import safetensors.torch
import soundfile
import torch
import transformers
from helpers import tiny_encoder, write_noise

from emotion import EmotionError
from emotion.features.speech_encoder import SpeechEncoder, SpeechFrames, encode_in_batches
from emotion.media.audio import load_audio
from emotion.pretrained.hub import limit_hub_timeout
from emotion.utterance import Utterance

LARGE_STYLE = {"do_stable_layer_norm": True, "feat_extract_norm": "layer"}
FAMILIES = [("Wav2Vec2", {}), ("Wav2Vec2", LARGE_STYLE), ("Hubert", {}), ("WavLM", {}), ("WavLM", LARGE_STYLE)]


def exact(name, **options):
    return SpeechEncoder(str(name), **{"precision": "32", "trim": False} | options)


def pooled(states):
    states = torch.cat(states).detach()
    return torch.cat([states.mean(1), states.std(1, correction=0)], dim=1)


def noise(seconds, seed=0):
    return Utterance("clip", write_noise(f"{seed}.wav", seed, seconds))


def assert_whisper_is_stock(name, utterance):
    stock = transformers.WhisperModel.from_pretrained(name).encoder
    mel = transformers.WhisperFeatureExtractor()(load_audio(utterance), sampling_rate=16000, return_tensors="pt")
    states = stock(mel.input_features, output_hidden_states=True).hidden_states
    frames = SpeechFrames(str(name), layers=3, top_layers=0, trim=False, precision="32")(utterance)
    torch.testing.assert_close(frames, states[3][0], atol=2e-3, rtol=1e-3)
    torch.testing.assert_close(exact(name, layers=3)(utterance), pooled(states[:4]), atol=2e-3, rtol=1e-3)


def test_whisper_on_30_s_equals_the_stock_encoder(tiny_whisper):
    assert_whisper_is_stock(tiny_whisper, noise(30))


def test_the_same_with_real_weights_and_speech(real_data):
    speech = np.concatenate([soundfile.read(file)[0] for file in sorted(real_data.glob("emodb/wav/*"))[:30]])
    soundfile.write("long.wav", speech[: 30 * 16000], 16000)
    assert_whisper_is_stock("openai/whisper-tiny", Utterance("long", Path("long.wav")))


@pytest.mark.parametrize(("family", "settings"), FAMILIES)
def test_waveform_encoders_equal_the_stock_ones(family, settings):
    stock, clip = tiny_encoder("encoder", family, **settings), noise(1)
    values = transformers.Wav2Vec2FeatureExtractor()(load_audio(clip), sampling_rate=16000, return_tensors="pt")
    states = stock(values.input_values, output_hidden_states=True).hidden_states
    feature = exact("encoder")
    torch.testing.assert_close(feature(clip), pooled(states[:3]), atol=1e-3, rtol=1e-3)
    assert len(feature.network.layers) == 2


def test_w2v_bert_equals_the_stock_one(demo):
    stock, samples = tiny_encoder("encoder", "Wav2Vec2Bert"), load_audio(demo[0])[:15920]  # an even count of frames
    values = transformers.SeamlessM4TFeatureExtractor()(samples, sampling_rate=16000, return_tensors="pt")
    states = stock(values.input_features, output_hidden_states=True).hidden_states
    ours = exact("encoder")(Utterance("clip", samples=samples))
    torch.testing.assert_close(ours, pooled(states[:3]), atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize(("family", "settings"), [("Whisper", {}), ("Wav2Vec2Bert", {}), *FAMILIES])
def test_padded_batches_change_nothing(family, settings):
    tiny_encoder("encoder", family, **settings)
    feature, clips = exact("encoder"), [torch.randn(length) for length in (9000, 9200, 400, 16123)]
    utterances = [Utterance("clip", samples=clip.numpy()) for clip in clips]
    for kind in (feature, SpeechFrames("encoder", precision="32")):
        batched = encode_in_batches(kind.transform, utterances)
        torch.testing.assert_close(batched, list(kind.extract(utterances)), atol=2e-3, rtol=1e-3)


def test_long_audio_is_windowed(tiny_whisper):
    clip, feature = noise(70), exact(tiny_whisper)
    thirds = [feature(replace(clip, start=70 * n / 3, end=70 * (n + 1) / 3)) for n in range(3)]
    torch.testing.assert_close(feature(clip)[:, :16], torch.stack(thirds).mean(0)[:, :16], atol=0.01, rtol=0)


def test_silence_around_a_clip_is_trimmed(tiny_whisper, demo):
    feature, samples = exact(tiny_whisper, trim=True), load_audio(demo[0])
    short, long = (feature(Utterance("a", samples=np.pad(samples, pause))) for pause in (3200, 48000))
    torch.testing.assert_close(short, long)


@pytest.mark.parametrize("family", ["Whisper", "Wav2Vec2"])
def test_bad_clips_harm_no_other(family, demo):
    tiny_encoder("encoder", family)
    bad = []
    for name, samples in enumerate([[], [0.1], np.linspace(0, 1, 399), np.zeros(16000)]):
        soundfile.write(f"{name}.wav", np.array(samples), 16000)
        bad.append(Utterance(str(name), Path(f"{name}.wav")))
    feature = SpeechEncoder("encoder")
    first, *errors, last = feature.extract([demo[0], *bad, demo[99]])
    for error, cause in zip(errors, ["no samples", "1 samples", "399 samples", "silence"], strict=True):
        assert isinstance(error, EmotionError) and cause in str(error)
    torch.testing.assert_close([first, last], [feature(demo[0]), feature(demo[99])], atol=0.02, rtol=0)


def test_an_encoder_that_cannot_be_downloaded(monkeypatch, command):
    def unreachable(*arguments, **settings):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "snapshot_download", unreachable)
    status, _, err = command("fit", "--model", "speech_probe", "model.encoders=[nobody/nothing]")
    assert status == 2 and "'nobody/nothing' is not a folder, and could not be downloaded" in err


def test_a_mirror_is_reached_with_the_huge_timeout_that_mirrors_ask_for(monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    limit_hub_timeout()
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with pytest.raises(huggingface_hub.errors.LocalEntryNotFoundError) as error:
            mirror = f"http://127.0.0.1:{server.server_port}"
            huggingface_hub.hf_hub_download("some/model", "config.json", endpoint=mirror, cache_dir="hub")
        server.shutdown()
    assert "404" in str(error.value.__cause__)


def test_no_remote_code_is_run(tiny_whisper, demo):
    folder = shutil.copytree(tiny_whisper, Path("encoder"))
    (folder / "custom.py").write_text("open('ran', 'w')")
    config = json.loads((folder / "config.json").read_text())
    config["auto_map"] = {"AutoConfig": "custom.Config", "AutoModel": "custom.Model"}
    (folder / "config.json").write_text(json.dumps(config))
    assert exact(folder)(demo[0]).isfinite().all()
    (folder / "config.json").write_text(json.dumps(config | {"model_type": "custom"}))
    with pytest.raises(EmotionError, match="'custom' model"):
        exact(folder)(demo[0])
    assert not Path("ran").exists()


def test_missing_weights_are_no_random_start(tiny_whisper, demo):
    file = shutil.copytree(tiny_whisper, Path("encoder")) / "model.safetensors"
    weights = safetensors.torch.load(file.read_bytes())
    del weights["encoder.layers.1.fc1.weight"]
    safetensors.torch.save_file(weights, file, {"format": "pt"})
    with pytest.raises(EmotionError, match="lacks the weights"):
        exact("encoder")(demo[0])
    assert exact("encoder").key != exact(tiny_whisper).key


def test_a_transformers_that_runs_its_layers_otherwise_is_noticed(tiny_whisper, monkeypatch, demo):
    encoder = transformers.models.whisper.modeling_whisper.WhisperEncoder
    forward = encoder.forward
    monkeypatch.setattr(encoder, "forward", lambda self, mel, **settings: forward(self, 2 * mel, **settings))
    with pytest.raises(EmotionError, match="in a way that this release does not know"):
        exact(tiny_whisper)(demo[0])
