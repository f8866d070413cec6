"""Run every model on the GPU, with no download, and print one table to send to the maintainers.

    python tools/gpu_check.py [--device cuda]

The encoders have random weights, and the data is the synthetic demo corpus.
"""

import argparse
import os
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial

import numpy as np
import torch
import transformers
from results import hardware, markdown

import emotion
from emotion.runtime.progress import console

MODELS = {
    "restcn_fda": "data.augment=[]",
    "fbank_cnn": "data.augment=[]",
    "cnn_blstm_mda": "",
    "fcn_lstm": "model.weights=random",
    "lstm_mlp_fusion": "model.modalities=audio,face model.audio=lstm",
    "bi_mgan": "",
    "speech_probe": "model.encoders=[tiny] data.augment=[]",
    "speech_probe, fine-tuned": "model.encoders=[tiny] data.augment=[] model.finetune=top train.epochs=2",
}
PRECISIONS = ("32", "bf16-mixed", "16-mixed")  # the last one tests the GAN's loss scaler

Check = Callable[[], str]


def fit(title: str, **flags: object) -> emotion.Run:
    options = ["train.epochs=10", "train.batch_size=16", *MODELS[title].split()]
    flags = {"split": "holdout", "out": tempfile.mkdtemp(dir=".")} | flags
    return emotion.fit(title.split(",")[0], options=options, **flags)


def learns(title: str, **flags: object) -> str:
    """Train, and compare with a constant answer, and the saved model's answers on the CPU with those on the device."""
    run = fit(title, **flags)
    name = next(iter(run.task.titles))
    score, constant = run.scores[name], run.summary["baselines"]["constant"][name]
    assert score > constant if name in run.task.shares else score < constant, f"{name} is only {score:.3f}"
    clips = emotion.read_corpus("demo").utterances[::24]
    ours, on_cpu = (emotion.load(run, device).backend.predict(clips) for device in (flags["device"], "cpu"))
    drift = max(np.abs(a.values - b.values).max() / np.abs(b.values).max() for a, b in zip(ours, on_cpu, strict=True))
    assert drift < 0.1, f"on the CPU its answers differ by {drift:.0%}"
    return f"{name} {score:.3f}; within {drift:.1%} on the CPU"


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def against_the_cpu(title: str) -> str:
    automatic, on_cpu = (seconds(partial(fit, title, split="speaker", device=own)) for own in ("auto", "cpu"))
    return f"{automatic:.1f} s with --device auto, {on_cpu:.1f} s on the CPU"


def extraction(device: str) -> str:
    """Time an encoder of Whisper small's size, here and in transformers' audio-classification pipeline."""
    stock = transformers.WhisperForAudioClassification(save_whisper("small", width=768, layers=12).config).eval()
    clips = [emotion.load_audio(u) for u in emotion.read_corpus("demo").utterances]
    mel = transformers.WhisperFeatureExtractor()
    theirs = transformers.pipeline("audio-classification", stock, feature_extractor=mel, device=device)
    count = 1 if device == "cpu" else 50
    theirs(clips[0])
    their_rate = count / seconds(partial(theirs, clips[:count]))
    model = emotion.load(fit_probe("small", device), device)
    model.predict(clips[:4], 16000)
    rate = len(clips) / seconds(partial(model.predict, clips, 16000))
    return f"{rate:.0f} clips/s from samples to answer, {rate / their_rate:.1f} times the pipeline"


def fit_probe(encoder: str, device: str) -> emotion.Run:
    return emotion.fit(
        "speech_probe", split="none", device=device, options=[f"model.encoders=[{encoder}]", "data.augment=[]"]
    )


def save_whisper(folder: str, width: int, layers: int) -> transformers.WhisperModel:
    heads = {"encoder_attention_heads": width // 64, "decoder_attention_heads": 1, "encoder_ffn_dim": 4 * width}
    model = transformers.WhisperModel(
        transformers.WhisperConfig(d_model=width, encoder_layers=layers, decoder_layers=0, **heads)
    )
    model.save_pretrained(folder)
    return model.eval()


def checks(device: str) -> Iterator[tuple[str, Check]]:
    for title in MODELS:
        for precision in PRECISIONS if device != "cpu" else PRECISIONS[:1]:
            yield f"{title}, {precision}", partial(learns, title, device=device, precision=precision)
    if torch.cuda.device_count() > 1:
        for title in ("cnn_blstm_mda", "bi_mgan"):
            yield f"{title}, DDP on two GPUs", partial(learns, title, device="cuda", devices=2)
    for title in ("restcn_fda", "fbank_cnn", "fcn_lstm") if device != "cpu" else ["restcn_fda"]:
        yield f"{title}, five folds", partial(against_the_cpu, title)
    yield "extraction", partial(extraction, device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cuda", help="cpu tries the script itself")
    device, rows = parser.parse_args().device, []
    if device.startswith("cuda") and not torch.cuda.is_available():
        parser.exit(2, "torch finds no CUDA GPU.\n")
    console.quiet = True
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["EMOTION_CACHE"] = folder
        save_whisper("tiny", width=64, layers=4)
        for name, check in checks(device):
            started = time.perf_counter()
            try:
                outcome, detail = "ok", check()
            except Exception as error:
                traceback.print_exc()
                outcome, detail = "FAILED", " ".join(repr(error).split())[:200]
            print(f"{name}: {outcome}, {detail}", file=sys.stderr)
            rows.append(
                {"check": name, "result": outcome, "seconds": round(time.perf_counter() - started), "detail": detail}
            )
    print(f"emotion {emotion.__version__}, torch {torch.__version__}; {hardware()}\n\n{markdown(rows)}")
    parser.exit(any(row["result"] != "ok" for row in rows))


if __name__ == "__main__":
    main()
