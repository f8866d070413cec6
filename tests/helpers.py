import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
import torch
import transformers

import emotion
from emotion import cli

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
QUICK = {"train.epochs": 3, "data.augment": []}


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("EMOTION_TEST_DATA"):
        pytest.skip("EMOTION_TEST_DATA is not set")
    return Path(os.environ["EMOTION_TEST_DATA"])


@pytest.fixture(scope="session")
def demo():
    return emotion.read_corpus("demo").utterances


@pytest.fixture(scope="session")
def demo_run(tmp_path_factory):
    return emotion.fit("restcn_fda", folds=2, options={"train.epochs": 15}, out=tmp_path_factory.mktemp("run"))


@pytest.fixture(scope="session")
def exported(demo_run, tmp_path_factory):
    return emotion.export(demo_run, tmp_path_factory.mktemp("exported") / "model.onnx")


@pytest.fixture
def command(monkeypatch, capsys):
    """Run the command line in this process, giving its status, stdout and stderr."""

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["emotion", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return ended.value.code or 0, *capsys.readouterr()

    return run


def in_new_process(*arguments):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, check=True).stdout


@contextmanager
def chromium(*flags):
    """A page as wide as a phone's."""
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=[*quiet, *flags])
        yield browser.new_page(viewport={"width": 390, "height": 800})


def write_noise(path, seed=0, seconds=0.3, rate=16000, **settings):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.random.default_rng(seed).normal(0, 0.1, round(seconds * rate)), rate, **settings)
    return path


def write_manifest(path, utterances, columns=("audio", "label", "speaker")):
    rows = [columns, *([getattr(u, column) for column in columns] for u in utterances)]
    Path(path).write_text("".join(",".join(map(str, row)) + "\n" for row in rows), encoding="utf-8")
    return Path(path)


def other_takes(utterances, **changes):
    """The same voices in recordings that no model has heard: the clips played backwards."""
    for utterance in utterances:
        soundfile.write(utterance.audio.name, emotion.load_audio(utterance)[::-1], 16000)
    return [replace(u, audio=u.audio.name, **changes) for u in utterances]


def weights(run, fold=0):
    return (run.path / f"fold-{fold}/model/model.safetensors").read_bytes()


def tiny_encoder(folder, family, **settings):
    """A random four-layer speech encoder, saved as transformers saves one."""
    torch.manual_seed(0)
    if family == "Whisper":
        heads = {"encoder_attention_heads": 2, "decoder_attention_heads": 2, "encoder_ffn_dim": 32}
        config = transformers.WhisperConfig(d_model=16, encoder_layers=4, decoder_layers=1, init_std=0.2, **heads)
    elif family == "Wav2Vec2Bert":
        sizes = {"hidden_size": 16, "num_hidden_layers": 8, "num_attention_heads": 2, "intermediate_size": 32}
        config = transformers.Wav2Vec2BertConfig(initializer_range=0.2, **sizes)
    else:
        config = getattr(transformers, f"{family}Config")(
            hidden_size=16,
            num_hidden_layers=4,
            num_attention_heads=2,
            intermediate_size=32,
            conv_dim=[8] * 7,
            num_conv_pos_embeddings=16,
            num_conv_pos_embedding_groups=2,
            initializer_range=0.2,
            **settings,
        )
    model = getattr(transformers, f"{family}Model")(config).eval()
    model.save_pretrained(folder)
    return model


@pytest.fixture(scope="session")
def tiny_whisper(tmp_path_factory):
    tiny_encoder(folder := tmp_path_factory.mktemp("whisper"), "Whisper")
    return folder


@pytest.fixture(scope="session")
def converter(tmp_path_factory):
    return emotion.fit(
        "bi_mgan", split="random", folds=2, options=["train.epochs=30"], out=tmp_path_factory.mktemp("gan")
    )


def build(model, *options):
    """An untrained model for the demo corpus's first fold, with its data."""
    config = emotion.configure(model, options=options)
    data = emotion.DataModule(config)
    torch.manual_seed(0)
    return config.build_model(data.select()), data


def batch_of(data, places, split="train"):
    rows = data.split(split)
    return data.batch(rows.only([rows.numbers[place] for place in places]))


def probabilities(predictions):
    return np.array([list(prediction["probabilities"].values()) for prediction in predictions])


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory, demo):
    folder = tmp_path_factory.mktemp("bert")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(set("".join(u.text for u in demo)))]
    transformers.BertTokenizer({word: n for n, word in enumerate(words)}, model_max_length=32).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    config = transformers.BertConfig(vocab_size=len(words), initializer_range=0.2, **sizes)
    transformers.BertModel(config).save_pretrained(folder)
    return folder


def cli_process(*arguments, python=sys.executable, launcher=(), **settings):
    """Start the real command line."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([python, *launcher, "-m", "emotion", *map(str, arguments)], **pipes | settings)


@contextmanager
def serving(*arguments, **settings):
    """Give the address of a new server."""
    process = cli_process("serve", *arguments, "--port=0", **settings)
    try:
        yield next(line for line in process.stderr if "Serving" in line).split()[-1]
    finally:
        process.terminate()
        assert "Traceback" not in process.communicate(timeout=30)[1]


def finished(process):
    out, err = process.communicate(timeout=300)
    assert process.returncode == 0, err
    return out


def write_video(path, pictures, samples=None, rate=10, rotation=0, late=0, **options):
    with av.open(str(path), "w", options=options) as file:
        track = file.add_stream("mpeg4", rate, bit_rate=2_000_000)
        track.cctx.height, track.cctx.width = pictures[0].shape[:2]
        if rotation:
            track.set_display_rotation(rotation)
        sound = None if samples is None else file.add_stream("aac", 16000, layout="mono")
        for number, picture in enumerate(pictures):
            file.mux(track.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(picture))))
            if sound and len(part := samples[number * 16000 // rate : (number + 1) * 16000 // rate]):
                frame = av.AudioFrame.from_ndarray(part[None].astype(np.float32), "fltp", "mono")
                frame.sample_rate, frame.pts = 16000, number * 16000 // rate + late * 16000
                file.mux(sound.encode(frame))
        for stream in file.streams:
            file.mux(stream.encode())
    return Path(path)


@pytest.fixture(scope="session")
def regressor(tmp_path_factory):
    options = QUICK | {"train.epochs": 15, "data.target": ["valence", "arousal"]}
    options["data.raw_audio"] = True  # the demo corpus's arousal lies partly in its level
    return emotion.fit("restcn_fda", folds=2, options=options, out=tmp_path_factory.mktemp("regressor"))
