"""Run named tables of docs/results.md, and write their figures.

    python tools/reproduce.py losses attention --data CORPORA [key=value ...]

CORPORA holds emodb/, ravdess/, stem-e2va/ and ravdess-folds.csv. Options go to every run. Runs are kept
under runs/, so tables share them and an interrupted table carries on.
"""

import argparse
import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev

import torch
from results import Row, publish

import emotion
from emotion.features.store import FeatureStore

PAPERS = Path(__file__).parents[1] / "configs/papers"
TITLES = {"ravdess": "RAVDESS", "emodb": "EMO-DB", "stem-e2va": "STEM-E2VA"}


def percent(scores: dict, *names: str, prefix: str = "") -> Row:
    return {f"{prefix}{name.upper()}": round(100 * scores[name], 1) for name in names}


@dataclass
class Tables:
    data: Path
    options: list[str]

    def _fit(self, model: str, corpus: str, split: str | None, options: str = "", **flags: object) -> emotion.Run:
        split = str(self.data / split) if split and split.endswith(".csv") else split
        return emotion.fit(model, self.data / corpus, split=split, options=options.split() + self.options, **flags)

    def _both_splits(self, model: str, corpus: str) -> Row:
        row: Row = {}
        for split in ("random", "speaker"):
            summary = self._fit(model, corpus, split).summary
            row |= percent(summary["scores"], "wa", "ua", prefix=f"{split} ")
            row |= percent(summary["baselines"]["linear"], "ua", prefix=f"{split}, linear ")
        return row

    def _short(self, model: str, epochs: int, options: str) -> Row:
        """Two folds and few epochs, so that a table of ablations takes minutes."""
        run = self._fit(model, "emodb", "random", f"train.epochs={epochs} {options}", folds=2)
        return percent(run.scores, "wa", "ua")

    def restcn_fda(self) -> Iterator[Row]:
        for corpus, title in TITLES.items():
            paper = self._fit("restcn_fda", corpus, "random", config=PAPERS / "restcn_fda.yaml")
            yield (
                {"corpus": title}
                | self._both_splits("restcn_fda", corpus)
                | percent(paper.scores, "wa", prefix="paper config, random ")
            )

    def attention(self) -> Iterator[Row]:
        variants = {"TCN": "none model.residual=false", "ResTCN": "none", "+FA": "fa", "+DA": "da", "+FDA": "fda"}
        for name, variant in variants.items():
            runs = {
                title: self._fit("restcn_fda", c, "random", f"model.attention={variant}") for c, title in TITLES.items()
            }
            yield {"network": name} | {f"{title} WA": round(100 * run.scores["wa"], 1) for title, run in runs.items()}

    def losses(self) -> Iterator[Row]:
        def row(split: str, system: str, scores: dict) -> Row:
            return {"split": split, "system": system} | {k.replace("_", " "): round(v, 3) for k, v in scores.items()}

        variants = {"gan": "GAN", "cyclegan": "CycleGAN", "g": "+G", "m": "+M", "gm": "+GM, the default"}
        for split, chosen in (("random", variants), ("loso", ["gm"])):
            for variant in chosen:
                summary = self._fit("bi_mgan", "stem-e2va", split, f"model.variant={variant}").summary
                yield row(split, variants[variant], summary["scores"])
            for name, scores in summary["baselines"].items():
                yield row(split, f"{name.replace('_', ' ')} baseline", scores)

    def feature_sets(self) -> Iterator[Row]:
        sets = {
            "real acoustic": "mfcc_stats",
            "mapped acoustic": "mapped_acoustic",
            "real articulatory": "ema_stats",
            "mapped articulatory": "mapped_articulatory",
            "real acoustic + mapped articulatory": "mfcc_stats,mapped_articulatory",
            "real articulatory + mapped acoustic": "ema_stats,mapped_acoustic",
            "both real": "mfcc_stats,ema_stats",
        }
        converters = {split: self._fit("bi_mgan", "stem-e2va", split).path for split in ("random", "loso")}
        for name, features in sets.items():
            row: Row = {"features": name}
            for split, converter in converters.items():
                rows = self._fit(
                    "restcn_fda", "stem-e2va", None, f"inputs.x={features}", converter=converter, repeats=3
                ).predictions
                seeds = (100 * (rows.label == rows.prediction)).groupby(rows.seed).mean()
                row[f"{split} WA"] = f"{fmean(seeds):.1f} ± {stdev(seeds):.1f}"
            yield row

    def pretrained_features(self) -> Iterator[Row]:
        for size in (60, 88):
            options = f"inputs.x=speech_encoder:facebook/wav2vec2-base-960h data.pca={size}"
            runs = {split: self._fit("restcn_fda", "stem-e2va", split, options) for split in ("random", "loso")}
            yield {"features": f"wav2vec 2.0, PCA to {size}"} | {
                f"{s} WA": round(100 * r.scores["wa"], 1) for s, r in runs.items()
            }

    def speech_probe(self) -> Iterator[Row]:
        systems = {
            "whisper-small, the default": "",
            "the same with enrolment": "data.enroll=true",
            "whisper-base": "model.encoders=[openai/whisper-base]",
            "whisper-small + wav2vec2-base-960h": "model.encoders=[openai/whisper-small,facebook/wav2vec2-base-960h]",
        }
        for name, options in systems.items():
            row: Row = {"encoders": name}
            for corpus, split in (("ravdess", "ravdess-folds.csv"), ("emodb", "loso")):
                summary = self._fit("speech_probe", corpus, split, options).summary
                row |= percent(summary["scores"], "ua", "wa", prefix=f"{TITLES[corpus]} ")
                row |= percent(summary["validation"], "ua", prefix=f"{TITLES[corpus]} validation ")
            yield row

    def tuning(self) -> Iterator[Row]:
        systems = {
            "frozen": "",
            "frozen, one copy with speed, gain and noise": "data.augment=[speed,gain,noise]",
            "top two layers tuned": "model.finetune=top train.epochs=3",
            "LoRA on them": "model.finetune=lora train.epochs=3",
        }
        for name, options in systems.items():
            summary = self._fit(
                "speech_probe", "emodb", "speaker", f"model.encoders=[openai/whisper-base] {options}", folds=4
            ).summary
            yield (
                {"whisper-base": name}
                | percent(summary["scores"], "ua")
                | percent(summary["validation"], "ua", prefix="validation ")
            )

    def enrolment(self) -> Iterator[Row]:
        run = self._fit("speech_probe", "ravdess", "ravdess-folds.csv", "data.enroll=true")
        utterances, tested = emotion.read_corpus(self.data / "ravdess").utterances, run.predictions
        choices = {
            "all 60": lambda clips: clips,
            "20 at random": lambda clips: random.Random(clips[0].id).sample(clips, 20),
            "5 at random": lambda clips: random.Random(clips[0].id).sample(clips, 5),
            "the 4 neutral ones": lambda clips: [clip for clip in clips if clip.label == "neutral"],
        }
        models = [emotion.load(run.path / fold["folder"]).models[0] for fold in run.summary["folds"]]
        task = models[0].model.task
        for name, choose in choices.items():
            predictions, truth = [], []
            for speaker, fold in tested.groupby("speaker").fold.first().items():
                clips = [u for u in utterances if u.speaker == speaker]
                enrolment = FeatureStore(choose(clips))  # not `predict`, which would encode every clip again
                store = FeatureStore(clips, enrolment=enrolment)
                for each in (enrolment, store):
                    each.extract(models[fold].inputs.features[0], range(len(each.utterances)))
                predictions.append(models[fold].predict(store, range(len(clips))))
                truth.append(task.truth(task.targets(clips)))
            yield {"enrolment clips": name} | percent(
                task.scores(task.columns(torch.cat(predictions), torch.cat(truth))), "ua"
            )

    def spectrogram_models(self) -> Iterator[Row]:
        for model in ("fbank_cnn", "cnn_blstm_mda", "fcn_lstm"):
            yield {"model": f"`{model}`"} | self._both_splits(model, "emodb")

    def fbank_cnn(self) -> Iterator[Row]:
        for name, options in {
            "mel": "",
            "learned": "model.filters=learned",
            "mel, no batch norm": "model.batch_norm=false",
        }.items():
            yield {"filters": name} | self._short("fbank_cnn", 20, options)

    def cnn_blstm_mda(self) -> Iterator[Row]:
        variants = {
            "CNN alone": "model.blstm=false",
            "no attention": "model.attention=none",
            "single": "model.attention=single",
        }
        variants |= {
            f"{kind}, {n} heads": f"model.attention={kind} model.heads={n}"
            for kind in ("multi", "mixed")
            for n in (8, 32)
        }
        for name, options in variants.items():
            yield {"attention": name} | self._short("cnn_blstm_mda", 15, options)

    def fcn_lstm(self) -> Iterator[Row]:
        variants = {
            "FCN alone": "model.branches=fcn",
            "LSTM alone, 64 values": "model.branches=lstm inputs.frames=mel",
            "LSTM alone, 80 values": "model.branches=lstm",
            "both, 64 values, plain fusion": "inputs.frames=mel model.fusion=plain",
            "both, plain fusion": "model.fusion=plain",
            "both, weighted fusion": "",
        }
        if "model.trunk=alexnet" in self.options:
            variants["AlexNet with its dense layers"] = "model.branches=fcn model.dense=true"
            variants["the same with the LSTM on 64"] = "model.dense=true inputs.frames=mel model.fusion=plain"
        for name, options in variants.items():
            yield {"network": name} | self._short("fcn_lstm", 10, options)

    def noise(self) -> Iterator[Row]:
        yield {"noise": "none"} | self._short("cnn_blstm_mda", 15, "")
        for kind, snr, side in (
            ("white", -3, "both"),
            ("white", -6, "both"),
            ("pink", -3, "both"),
            ("white", -3, "test"),
        ):
            options = f"data.noise={kind} data.snr={snr} data.noise_side={side}"
            yield {"noise": f"{kind}, {snr} dB, {'all sides' if side == 'both' else 'test side'}"} | self._short(
                "cnn_blstm_mda", 15, options
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "tables", nargs="+", choices=[n for n, v in vars(Tables).items() if callable(v) and n[0] != "_"]
    )
    parser.add_argument("--data", type=Path, required=True)
    arguments, options = parser.parse_known_args()
    for name in arguments.tables:
        publish(name, list(getattr(Tables(arguments.data, options), name)()))


if __name__ == "__main__":
    main()
