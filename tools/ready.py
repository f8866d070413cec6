"""Rebuild the ready model with `emotion.fit`, and put it into the package.

    python tools/ready.py --data CORPORA

CORPORA holds emodb/ as it is published, and crema-d/, banglaser/, indowave/ and librispeech/, each with a manifest.csv
of audio, label and speaker. docs/ready.md says where they come from.
"""

import argparse
import shutil
from pathlib import Path

import emotion
from emotion.corpora.names import matching_labels
from emotion.saving.ready import READY_FOLDER
from emotion.storage.tables import to_csv

LABELS = ["angry", "disgusted", "fearful", "happy", "neutral", "sad", "surprised"]
TRAINING = {
    "crema_d": "crema-d/manifest.csv",
    "banglaser": "banglaser/manifest.csv",
    "indowave": "indowave/manifest.csv",
    "emodb": "emodb",
    "librispeech": "librispeech/manifest.csv",
}
MANIFEST = Path("runs/open-corpora.csv")


def write_manifest(data: Path, file: Path) -> Path:
    """List the clips that have one of the model's labels, with each corpus's speakers apart."""
    rows = [["id", "audio", "label", "speaker", "corpus"]]
    for name, place in TRAINING.items():
        corpus = emotion.read_corpus(data / place)
        labels = matching_labels(corpus.labels, LABELS)
        for u in corpus.utterances:
            if u.label in labels:
                rows.append([f"{name}/{u.id}", u.audio, labels[u.label], f"{name}/{u.speaker}", name])
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(to_csv(rows), "utf-8")
    return file


def train(data: Path) -> emotion.Run:
    manifest = write_manifest(data.absolute(), MANIFEST)
    options = {"data.skip_unusable": True, "model.from_ready": False}
    return emotion.fit("speech_probe", manifest, split="none", options=options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    run = train(parser.parse_args().data)
    READY_FOLDER.mkdir(exist_ok=True)
    for name in ("model.json", "model.safetensors"):
        shutil.copyfile(run.path / "final/model" / name, READY_FOLDER / name)


if __name__ == "__main__":
    main()
