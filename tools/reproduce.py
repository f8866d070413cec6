"""Run named tables of docs/results.md, and write their figures.

    python tools/reproduce.py losses attention --data CORPORA [key=value ...]

docs/results.md says what CORPORA holds.
Options go to every run. Runs are kept under runs/, so tables share them and an interrupted table carries on.
"""

import argparse
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations, permutations, product
from pathlib import Path
from statistics import fmean, median, stdev

import copies
import labelling
import numpy as np
import ready_scores
import robustness
from results import Row, publish
from simulation import DESIGNS, simulate

import emotion
from emotion.config.overrides import flatten

PAPERS = Path(__file__).parents[1] / "configs/papers"
MODALITIES = ("text", "audio", "face")
SOUNDS = "esc-10/manifest.csv"
NEW_SPEAKERS = {"emodb": "loso", "ravdess": "ravdess-folds.csv"}
TITLES = {"ravdess": "RAVDESS", "emodb": "EMO-DB", "stem-e2va": "STEM-E2VA"}
UNTUNED_SEEDS = (101, 102, 103)  # of splits on which no default was chosen
FOLDS = {"restcn_fda": 5, "cnn_blstm_mda": 10, "fcn_lstm": 10, "timnet": 10}  # random ones, as in each paper


def percent(scores: dict, *names: str, prefix: str = "") -> Row:
    return {f"{prefix}{name.upper()}": round(100 * scores[name], 1) for name in names}


def p_value(p: float) -> float | str:
    return round(p, 3) if p >= 0.001 else "under 0.001"


def sentiment(scores: dict) -> Row:
    shares = {f"Acc-{n}": round(100 * scores[f"acc{n}"], 1) for n in (2, 3, 5)} | percent(scores, "f1")
    return shares | {"MAE": round(scores["mae"], 3), "Corr": scores["corr"] and round(scores["corr"], 3)}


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

    def _as_published(self, model: str, corpus: str, split_seed: int, options: str = "") -> emotion.Run:
        """Train on all but the test rows, since none of these papers names a validation split."""
        options = f"train.validate=false data.split_seed={split_seed} {options}"
        return self._fit(model, corpus, "random", options, folds=FOLDS[model])

    def _beside_paper(self, model: str, corpus: str, score: str, published: float) -> Row:
        scores = [100 * self._as_published(model, corpus, seed).scores[score] for seed in UNTUNED_SEEDS]
        return {
            "model": f"`{model}`",
            "protocol": f"{TITLES[corpus]}, {FOLDS[model]} random folds, {score.upper()}",
            "ours": round(fmean(scores), 1),
            "published": published,
            "by split seed": ", ".join(f"{value:.1f}" for value in scores),
        }

    def _paired(self, model: str, corpus: str, variants: dict[str, str]) -> Iterator[Row]:
        """Test each variant against the first, on the same folds."""
        runs = [self._as_published(model, corpus, UNTUNED_SEEDS[0], options) for options in variants.values()]
        for name, row in zip(variants, emotion.compare(runs), strict=True):
            cells = {"corpus": TITLES[corpus], "network": name} | percent(row, "wa", "ua")
            if row["p"] is not None:
                cells["difference in UA"] = f"{100 * row['difference']:+.1f} ± {100 * row['margin']:.1f}"
                cells["p"] = p_value(row["p"])
            yield cells

    def vector_papers(self) -> Iterator[Row]:
        yield self._beside_paper("restcn_fda", "emodb", "wa", 80.16)
        yield self._beside_paper("restcn_fda", "ravdess", "wa", 66.55)

    def spectrogram_papers(self) -> Iterator[Row]:
        yield self._beside_paper("cnn_blstm_mda", "emodb", "wa", 93.79)
        yield self._beside_paper("fcn_lstm", "emodb", "ua", 81.4)

    def init(self) -> Iterator[Row]:
        for model, options in {"restcn_fda": "", "fbank_cnn": "data.augment=[frequency_mask] train.epochs=15"}.items():
            first = self._fit(model, "crema-d/manifest.csv", "none", f"data.skip_unusable=true {options}")
            for corpus, split in NEW_SPEAKERS.items():
                alone, started = (self._fit(model, corpus, split, options, init=own) for own in (None, first.path))
                yield (
                    {"model": f"`{model}`", "corpus": TITLES[corpus]}
                    | percent(alone.summary["baselines"]["linear"], "ua", prefix="linear ")
                    | percent(alone.scores, "ua", prefix="from scratch, ")
                    | percent(started.scores, "ua", prefix="from CREMA-D, ")
                    | {"p": p_value(emotion.compare(alone, started)[1]["p"])}
                )

    def restcn_fda(self) -> Iterator[Row]:
        for corpus, title in TITLES.items():
            paper = self._fit("restcn_fda", corpus, "random", config=PAPERS / "restcn_fda.yaml")
            yield (
                {"corpus": title}
                | self._both_splits("restcn_fda", corpus)
                | percent(paper.scores, "wa", prefix="paper config, random ")
            )

    def attention(self) -> Iterator[Row]:
        variants = {"ResTCN": "model.attention=none", "TCN": "model.attention=none model.residual=false"}
        variants |= {f"ResTCN + {kind.upper()}": f"model.attention={kind}" for kind in ("fa", "da", "fda")}
        for corpus in ("emodb", "ravdess"):
            yield from self._paired("restcn_fda", corpus, variants)

    def mixed_attention(self) -> Iterator[Row]:
        variants = {"no attention": "model.attention=none", "32 heads": "model.attention=multi", "32 mixed heads": ""}
        return self._paired("cnn_blstm_mda", "emodb", variants)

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
            "not from the ready model": "model.from_ready=false",
            "with enrolment": "data.enroll=true",
            "w2v-bert-2.0": "model.encoders=[facebook/w2v-bert-2.0]",
        }
        corpora = {"RAVDESS": ("ravdess", "ravdess-folds.csv"), "EMO-DB": ("emodb", "loso")}
        corpora["EMOVO"] = ("emovo/manifest.csv", "loso")
        for name, options in systems.items():
            row: Row = {"encoder": name}
            for title, (corpus, split) in corpora.items():
                summary = self._fit("speech_probe", corpus, split, options).summary
                row |= percent(summary["scores"], "ua", prefix=f"{title} ")
                row |= percent(summary["validation"], "ua", prefix=f"{title} validation ")
            yield row

    def encoders(self) -> Iterator[Row]:
        for name in (
            "openai/whisper-base",
            "openai/whisper-small",
            "facebook/w2v-bert-2.0",
            "openai/whisper-large-v3-turbo",
        ):
            row: Row = {"encoder": name}
            options = f"model.encoders=[{name}] data.augment=[] model.from_ready=false"
            for title, corpus, split in (
                ("RAVDESS", "ravdess", "ravdess-folds.csv"),
                ("EMOVO", "emovo/manifest.csv", "loso"),
            ):
                row |= percent(self._fit("speech_probe", corpus, split, options).scores, "ua", prefix=f"{title} ")
            yield row

    def int8(self) -> Iterator[Row]:
        run = self._fit("speech_probe", "ravdess", "ravdess-folds.csv")
        yield {"`speech_probe`": "as it was trained"} | percent(run.scores, "ua")
        utterances = {u.id: u for u in emotion.read_corpus(self.data / "ravdess").utterances}
        truth, answers = [], []
        for number, fold in enumerate(run.folds):
            file = emotion.export(run.path / f"fold-{number}", "runs/fold.onnx", overwrite=True)
            answers += emotion.load(file).predict([utterances[key].audio for key in fold["test"]])
            truth += [utterances[key].label for key in fold["test"]]
        yield {"`speech_probe`": "each fold exported", "UA": robustness.unweighted_accuracy(truth, answers)}
        run = self._fit("speech_probe", "ravdess", "ravdess-folds.csv", "features.speech_encoder.precision=int8")
        yield {"`speech_probe`": "trained and tested in int8"} | percent(run.scores, "ua")

    def tuning(self) -> Iterator[Row]:
        systems = {
            "frozen": "",
            "frozen, one copy with speed, gain and noise": "data.augment=[speed,gain,noise]",
            "top two layers tuned": "model.finetune=top train.epochs=3",
            "LoRA on them": "model.finetune=lora train.epochs=3",
        }
        for name, options in systems.items():
            options = f"model.encoders=[openai/whisper-base] data.augment=[] {options}"
            summary = self._fit("speech_probe", "emodb", "speaker", options, folds=4).summary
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
        for name, choose in choices.items():
            truth, answers = [], []
            for speaker, fold in tested.groupby("speaker").fold.first().items():
                clips = [u for u in utterances if u.speaker == speaker]
                model = emotion.load(run.path / f"fold-{fold}")
                answers += model.predict([u.audio for u in clips], enroll=[u.audio for u in choose(clips)])
                truth += [u.label for u in clips]
            yield {"enrolment clips": name, "UA": robustness.unweighted_accuracy(truth, answers)}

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

    def ch_sims(self) -> Iterator[Row]:
        for way in ("mean", "lstm"):
            summary = self._fit(
                "lstm_mlp_fusion", "ch-sims", None, f"model.modalities=text model.text={way}", repeats=5
            ).summary
            yield (
                {"text": f"`{way}`"}
                | sentiment(summary["fold_mean"])
                | {"validation MAE": round(summary["validation"]["mae"], 3)}
            )
        for name, scores in summary["baselines"].items():
            yield {"text": f"{name} baseline"} | sentiment(scores)

    def _paper(self, options: str) -> Row:
        return sentiment(
            self._fit("lstm_mlp_fusion", "ch-sims", None, options, config=PAPERS / "lstm_mlp_fusion.yaml").summary[
                "fold_mean"
            ]
        )

    def fusion_grid(self) -> Iterator[Row]:
        for ways in product(["lstm", "gru", "bert"], *[["lstm", "gru", "mean"]] * 2):
            row = dict(zip(MODALITIES, ways, strict=True))
            yield row | self._paper(
                f"model.modalities={','.join(MODALITIES)} " + " ".join(f"model.{k}={v}" for k, v in row.items())
            )

    def fusion_subsets(self) -> Iterator[Row]:
        for subset in (subset for size in (1, 2, 3) for subset in combinations(MODALITIES, size)):
            yield {"modalities": " + ".join(subset)} | self._paper(f"model.modalities={','.join(subset)}")

    def _voice_and_face(self, model: str, modalities: str = "audio,face") -> Row:
        options = f"model.modalities={modalities}"
        if "face" in modalities:
            options += f" data.given.face={self.data / 'ravdess-action-units.csv'}"
        summary = self._fit(model, "ravdess", "ravdess-folds.csv", options).summary
        row = {"model": f"`{model}`", "modalities": modalities.replace(",", " + ")} | percent(
            summary["scores"], "ua", "wa"
        )
        return (
            row
            | percent(summary["validation"], "ua", prefix="validation ")
            | percent(summary["baselines"]["linear"], "ua", prefix="linear ")
        )

    def voice_and_face(self) -> Iterator[Row]:
        return (self._voice_and_face("lstm_mlp_fusion", modalities) for modalities in ("audio", "face", "audio,face"))

    def tensor_fusion(self) -> Iterator[Row]:
        return map(self._voice_and_face, ["tfn", "lmf"])

    def timnet(self) -> Iterator[Row]:
        yield self._beside_paper("timnet", "emodb", "wa", 90.28)

    def cross_corpus(self) -> Iterator[Row]:
        for model, options in {"speech_probe": "model.from_ready=false", "restcn_fda": ""}.items():
            for source, target in permutations(["emodb", "ravdess"]):
                summary = emotion.evaluate(
                    self._fit(model, source, NEW_SPEAKERS[source], options), self.data / target
                ).summary
                row = {
                    "model": f"`{model}`",
                    "trained on": TITLES[source],
                    "tested on": TITLES[target],
                    "clips": summary["n"],
                }
                yield (
                    row
                    | percent(summary["scores"], "ua", "wa")
                    | {"95% of UA": "{:.1%} to {:.1%}".format(*summary["intervals"]["ua"]).replace("%", "")}
                )

    def copies(self) -> Iterator[Row]:
        for title, corpus in {"EMO-DB": "emodb", "CREMA-D": "crema-d/manifest.csv"}.items():
            yield {"corpus": title} | copies.measure(self.data / corpus)

    def robustness(self) -> Iterator[Row]:
        changes = {"clean": lambda x, random: x} | robustness.HARMLESS | robustness.harmful(self.data / SOUNDS)
        rows: dict[str, Row] = {name: {"change": name} for name in changes}
        for model, (corpus, split) in product(["speech_probe", "restcn_fda"], NEW_SPEAKERS.items()):
            run = self._fit(model, corpus, split)
            for name, change in changes.items():
                rows[name][f"`{model}`, {TITLES[corpus]}"] = robustness.accuracy_under(change, run, self.data / corpus)
        return iter(rows.values())

    def detector(self) -> Iterator[Row]:
        model = emotion.load(self._fit("restcn_fda", "emodb", "loso").path / "fold-0")
        sounds = emotion.read_corpus(self.data / SOUNDS).utterances
        for title, folds in (("1 to 3, which it was tuned on", "123"), ("4 and 5", "45")):
            answered = robustness.share_answered(model, [u.audio for u in sounds if u.id[0] in folds])
            yield {"error": f"An emotion for a sound of ESC-10, folds {title}", "%": round(100 * answered, 1)}
        for title, corpus in {"EMO-DB": "emodb", "RAVDESS": "ravdess", "CREMA-D": "crema-d/manifest.csv"}.items():
            answered = robustness.share_answered(
                model, [u.audio for u in emotion.read_corpus(self.data / corpus).utterances]
            )
            yield {"error": f"No speech found in a clip of {title}", "%": round(100 * (1 - answered), 2)}
        frames = robustness.disagreement(model, self.data / "samples/conversation")
        yield {"error": "A frame of a meeting in which a timeline and its RTTM disagree", "%": round(100 * frames, 1)}

    def ready(self) -> Iterator[Row]:
        return ready_scores.on_new_corpora(self.data)

    def ready_conditions(self) -> Iterator[Row]:
        return ready_scores.under_conditions(self.data)

    def ready_choices(self) -> Iterator[Row]:
        return ready_scores.while_choosing(self.data)

    def ready_talk(self) -> Iterator[Row]:
        return ready_scores.on_ordinary_talk(self.data)

    def few_clips(self) -> Iterator[Row]:
        return ready_scores.from_few_clips(self.data)

    def doubtful(self) -> Iterator[Row]:
        for seed in range(3):
            found = labelling.planted_found(self.data / "ravdess", self.data / "ravdess-folds.csv", seed)
            yield {"seed": seed, "found in the first tenth, %": round(100 * found, 1)}

    def suggestions(self) -> Iterator[Row]:
        for title, corpus in {"RAVDESS": "ravdess", "EMOVO": "emovo/manifest.csv"}.items():
            yield {"corpus": title} | labelling.savings(self.data / corpus)

    def explanations(self) -> Iterator[Row]:
        utterances = emotion.read_corpus(self.data / "ravdess").utterances
        for model in ("speech_probe", "restcn_fda"):
            run = self._fit(model, "ravdess", "ravdess-folds.csv")
            tested = [u for u in utterances if u.id in run.folds[0]["test"]][::5]
            yield {"model": f"`{model}`"} | labelling.masking(emotion.load(run.path / "fold-0"), tested)

    def votes(self) -> Iterator[Row]:
        table = str(self.data / "crema-d/tabulatedVotes.csv")
        corpus = emotion.read_corpus(emotion.DataOptions(str(self.data / "crema-d/audio"), votes=table))
        corpus = replace(corpus, utterances=[u for u in corpus.utterances if int(u.speaker) <= 1030])
        options = ["data.augment=[]", "model.from_ready=false", "data.skip_unusable=true", *self.options]
        majority = replace(corpus, utterances=[replace(u, votes={}) for u in corpus.utterances])
        for title, data in {"the majority": majority, "the votes' shares": corpus}.items():
            summary = emotion.fit("speech_probe", data, split="speaker", options=options).summary
            yield {"answers": f"`speech_probe`, trained on {title}"} | percent(summary["scores"], "ua", "wa")
        yield {"answers": "one rater, against the others"} | percent(summary["raters"], "ua", "wa")

    def sweeps(self) -> Iterator[Row]:
        """Only for this table, every trial is tested too."""
        for corpus, seed in product(["emodb", "ravdess"], range(2)):
            shared = f"data.split_seed={seed} data.holdout=0.3 data.augment=[] train.epochs=20"
            file, out = PAPERS.with_name("sweeps") / "restcn_fda.yaml", f"runs/sweep-{corpus}-{seed}"
            trials, _, winner = emotion.sweep(file, self.data / corpus, out=out, trials=12, options=shared.split())
            options = [flatten(shared.split()) | trial["options"] for trial in trials]
            tests = [emotion.fit("restcn_fda", self.data / corpus, split="holdout", options=own) for own in options]
            yield (
                {"corpus": TITLES[corpus], "split seed": seed, "winner, validation": round(100 * trials[0]["score"], 1)}
                | percent(winner.scores, "ua", prefix="winner, test ")
                | {"median trial, test UA": round(100 * median(run.scores["ua"] for run in tests), 1)}
            )

    def calibration(self) -> Iterator[Row]:
        for model in ("speech_probe", "restcn_fda"):
            scores = self._fit(model, "ravdess", "ravdess-folds.csv").scores
            yield {"model": f"`{model}`", "expected calibration error": round(scores["ece"], 3)} | percent(scores, "ua")

    def intervals(self) -> Iterator[Row]:
        for speakers, clips in DESIGNS:
            covered, differ = (round(100 * share, 1) for share in simulate(speakers, clips, trials=2000))
            yield {"speakers": speakers, "clips of each": clips, "covered": covered, "called different": differ}

    def joined_clips(self) -> Iterator[Row]:
        for model, (corpus, split) in product(["speech_probe", "restcn_fda"], NEW_SPEAKERS.items()):
            run = self._fit(model, corpus, split)
            alone = run.predictions.query("fold == 0").set_index("id").prediction
            clips = {
                u.id: emotion.load_audio(u) for u in emotion.read_corpus(self.data / corpus).utterances if u.id in alone
            }
            samples = np.concatenate([np.pad(clip, (0, 16000)) for clip in clips.values()])
            ends = np.cumsum([len(clip) / 16000 + 1 for clip in clips.values()])
            found = emotion.load(run.path / "fold-0").predict(samples, 16000, timeline=True)
            by_length = sorted(found, key=lambda segment: segment["end"] - segment["start"])  # a clip's longest counts
            labels = {int(ends.searchsorted((s["start"] + s["end"]) / 2 + 0.5)): s["label"] for s in by_length}
            same = fmean(labels.get(number) == alone[key] for number, key in enumerate(clips))
            yield {
                "model": f"`{model}`",
                "corpus": TITLES[corpus],
                "clips": len(clips),
                "segments": len(found),
                "same label": round(100 * same, 1),
            }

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
