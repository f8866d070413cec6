import os
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
import torch
import transformers

import emotion
from emotion import cli

QUICK = {"train.epochs": 3}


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


def write_noise(path, seed=0, seconds=0.3, rate=16000, **settings):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.random.default_rng(seed).normal(0, 0.1, round(seconds * rate)), rate, **settings)
    return path


def write_manifest(path, utterances, columns=("audio", "label", "speaker")):
    rows = [columns, *([getattr(u, column) for column in columns] for u in utterances)]
    Path(path).write_text("".join(",".join(map(str, row)) + "\n" for row in rows), encoding="utf-8")
    return Path(path)


def weights(run, fold=0):
    return (run.path / f"fold-{fold}/model/model.safetensors").read_bytes()


def tiny_encoder(folder, family, **settings):
    """A random four-layer speech encoder, saved as transformers saves one."""
    torch.manual_seed(0)
    if family == "Whisper":
        heads = {"encoder_attention_heads": 2, "decoder_attention_heads": 2, "encoder_ffn_dim": 32}
        config = transformers.WhisperConfig(d_model=16, encoder_layers=4, decoder_layers=1, init_std=0.2, **heads)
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


def cli_process(*arguments, launcher=(), **settings):
    """Start the real command line."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, *launcher, "-m", "emotion", *map(str, arguments)], **pipes | settings)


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
    options = {"train.epochs": 15, "data.target": ["valence", "arousal"]}
    return emotion.fit("restcn_fda", folds=2, options=options, out=tmp_path_factory.mktemp("regressor"))
