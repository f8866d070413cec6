"""A run's network, folds and epochs, written the plain way: `plain.py RUN`.

librosa on each file once, a stock DataLoader and Trainer, AdamW, fp32, one fold after another.
"""

import json
import sys
from pathlib import Path

import librosa
import numpy as np
import pytorch_lightning as pl
import torch
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader

import emotion
from emotion.data.augment import masked

run = Path(sys.argv[1])
config = emotion.configure(config=run / "config.yaml")
corpus = emotion.read_corpus(config.data)
spec = emotion.load(run / "fold-0").backend.models[0].model.spec
labels = {u.id: corpus.labels.index(u.label) for u in corpus.utterances}


def features(path: Path, name: str) -> torch.Tensor:
    options = config.features[name]
    samples = librosa.effects.preemphasis(librosa.load(path, sr=16000)[0], coef=options["preemphasis"])
    power = (
        np.abs(
            librosa.stft(
                samples,
                n_fft=options["n_fft"],
                hop_length=options["hop"],
                win_length=options["frame"],
                window="hamming",
            )
        )
        ** 2
    )

    def bands(count: int) -> np.ndarray:
        return librosa.power_to_db(librosa.feature.melspectrogram(S=power, sr=16000, n_mels=count, htk=True))

    values, delta = bands(options["n_mels"]), librosa.feature.delta
    if name == "mel_deltas":
        values = np.stack([values, delta(values), delta(values, order=2)])
    elif name == "mel_mfcc":
        mfcc, mel = librosa.feature.mfcc(S=values, n_mfcc=15), bands(25)
        values = np.concatenate([mfcc, delta(mfcc), mel, delta(mel)])
    return torch.from_numpy(values).float().movedim(-1, 0)


class Plain(pl.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.network = config.build_model(spec)
        self.network.setup("fit")

    def training_step(self, batch: dict) -> torch.Tensor:
        loss = spec.task.loss(self.network(masked(batch, config.data)), batch)
        self.log("train_loss", loss)
        return loss

    def validation_step(self, batch: dict) -> None:
        self.log("val_loss", spec.task.loss(self.network(batch), batch), batch_size=len(batch["target"]))

    def test_step(self, batch: dict) -> None:
        self.log(
            "wa", (self.network(batch).argmax(1) == batch["target"]).float().mean(), batch_size=len(batch["target"])
        )

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), config.train.lr, weight_decay=config.train.weight_decay)


def cross_validate() -> None:
    values = {
        slot: {u.id: features(u.audio, name) for u in corpus.utterances} for slot, (name,) in config.inputs.items()
    }
    for fold in json.loads((run / "folds.json").read_bytes())["folds"]:
        scaled = {}
        for slot, clips in values.items():
            deviation, mean = torch.std_mean(torch.cat([clips[key] for key in fold["train"]]), dim=0)
            scaled[slot] = {key: (clip - mean) / deviation for key, clip in clips.items()}

        def collate(keys: list[str], scaled: dict = scaled) -> dict:
            batch = {"target": torch.tensor([labels[key] for key in keys])}
            for slot, clips in scaled.items():
                batch[slot] = pad_sequence([clips[key] for key in keys], batch_first=True)
                batch[f"{slot}_length"] = torch.tensor([len(clips[key]) for key in keys])
            return batch

        train, validation, test = (
            DataLoader(
                fold[side],
                config.train.batch_size,
                shuffle=side == "train",
                drop_last=side == "train",
                collate_fn=collate,
            )
            for side in ("train", "validation", "test")
        )
        trainer = pl.Trainer(
            max_epochs=config.train.epochs, callbacks=[pl.callbacks.ModelCheckpoint(monitor="val_loss")]
        )
        trainer.fit(Plain(), train, validation)
        trainer.test(dataloaders=test, ckpt_path="best")


cross_validate()
