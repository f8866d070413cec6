"""Time Python calls inside one process, for benchmark.py. The last line printed is a row, as JSON."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np

import emotion
from emotion.features.base import build_feature


def seconds(call: Callable[[], object], digits: int = 1) -> float:
    started = time.perf_counter()
    call()
    return round(time.perf_counter() - started, digits)


def model(name: str, options: str, corpus: str, clips: str = "", long: str = "") -> dict:
    from emotion.evaluation.report import render

    def fit(epochs: int) -> emotion.Run:
        settings = [*options.split(), f"train.epochs={epochs}"]
        return emotion.fit(name, corpus, split="random", folds=2, options=settings, out="run", overwrite=True)

    emotion.configure(name, corpus, options=options.split())  # imports
    row = {"fit, cold": seconds(lambda: fit(1)), "fit, warm": seconds(lambda: fit(1), 2)}
    row["an epoch more"] = max(0, round((seconds(lambda: fit(3), 2) - row["fit, warm"]) / 2, 2))
    run = emotion.Run("run")
    results = [json.loads(file.read_bytes()) for file in run.path.glob("*/result.json")]
    row["report"] = seconds(lambda: render(run.summary, run.task, run.columns, results), 2)
    if clips:
        files, predictor = sorted(Path(clips).glob("*/*.*")), emotion.load(run)
        clip = emotion.load_audio(emotion.Utterance("clip", files[0]))[:48000]
        row["a 3 s clip, ms"] = round(
            1000 * median(seconds(lambda: predictor.predict(clip, 16000), 5) for _ in range(15)), 1
        )
        row["1,000 files"] = seconds(lambda: predictor.predict(files[:1000]))
        row["5 min timeline"] = seconds(lambda: predictor.predict(long, timeline=True))
    return row


def extraction(name: str, corpus: str) -> dict:
    import librosa
    from scipy import stats

    def plain(utterance: emotion.Utterance) -> np.ndarray:
        samples = librosa.load(utterance.audio, sr=16000)[0]
        settings = {"sr": 16000, "n_fft": 512, "hop_length": 160, "n_mels": 64, "htk": True}
        if name == "mel":
            power = librosa.feature.melspectrogram(
                y=librosa.effects.preemphasis(samples), win_length=400, window="hamming", **settings
            )
            return librosa.power_to_db(power)
        mfcc = librosa.feature.mfcc(y=samples, n_mfcc=12, **settings)
        return np.concatenate([f(mfcc, axis=1) for f in (stats.skew, stats.kurtosis, np.mean, np.var, np.median)])

    utterances, feature = emotion.read_corpus(corpus).utterances, build_feature(name, {})
    plain(utterances[0]), feature(utterances[0])
    theirs = min(seconds(lambda: list(map(plain, utterances)), 2) for _ in range(2))
    ours = min(seconds(lambda: list(feature.extract(utterances)), 2) for _ in range(2))
    return {"librosa loop, seconds": theirs, "ours, seconds": ours, "times faster": round(theirs / ours, 1)}


def video(corpus: str) -> dict:
    clips = [u for u in emotion.read_corpus(corpus).utterances if u.video][:2]
    length, row = sum(len(emotion.load_audio(clip)) for clip in clips) / 16000, {}
    for name in ("text_encoder", "speech_encoder", "face_embedding"):
        feature = build_feature(name, {})
        feature(clips[0])
        row[f"`{name}`, seconds"] = median(seconds(lambda f=feature: list(f.extract(clips)), 2) for _ in range(3))
    return {"seconds of video": round(length, 1)} | row | {"times real time": round(length / sum(row.values()), 1)}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
