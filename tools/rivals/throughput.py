"""Print clips a second with the model loaded: `throughput.py pipeline|ours MODEL FOLDER`."""

import sys
import time
from pathlib import Path

system, name, folder = sys.argv[1:]
files = sorted(Path(folder).glob("*/*.*"))[::15]

if system == "ours":
    import emotion

    predict = emotion.load(name).predict
else:
    import librosa
    from transformers import pipeline

    classifier = pipeline("audio-classification", name)  # its head is untrained, which costs the same

    def predict(paths: list[Path]) -> list:
        return [classifier(librosa.load(path, sr=16000)[0]) for path in paths]


predict(files[:2])
started = time.perf_counter()
predict(files[2:])
print(len(files[2:]) / (time.perf_counter() - started))
