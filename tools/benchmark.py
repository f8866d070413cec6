"""Time whole processes, ours and a rival's in turn, and write the tables of docs/results.md.

    python tools/benchmark.py commands nkululeko throughput plain --data CORPORA

CORPORA is as for reproduce.py. Use a quiet machine. Nkululeko is installed into a venv of its own.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import recordings
from results import Row, publish
from timing import Stopwatch, Timing

TOOLS = Path(__file__).absolute().parent
RIVALS = TOOLS / "rivals"
PEER = "nkululeko==1.14.1"
PLAIN_EPOCHS = {"fbank_cnn": 40, "cnn_blstm_mda": 8, "fcn_lstm": 6}
BASE, TINY = "model.encoders=[openai/whisper-base]", "model.encoders=[openai/whisper-tiny]"
EVERY_MODEL = {
    "restcn_fda": "",
    "speech_probe": TINY,
    "fbank_cnn": "data.augment=[]",
    "cnn_blstm_mda": "",
    "fcn_lstm": "",
    "lstm_mlp_fusion": "model.modalities=audio model.audio=lstm",
}


@dataclass
class Benchmarks:
    data: Path
    peer: Path
    scratch: Path

    def __post_init__(self) -> None:
        self._time = Stopwatch(self.scratch)

    def _fit(self, model: str, corpus: str | Path, *options: object, **settings: Any) -> Timing:
        data = "demo" if corpus == "demo" else self.data / corpus
        arguments = f"--model={model}", f"--data={data}", "--out=run", "--overwrite"
        return self._time.emotion("fit", *arguments, *options, **settings)

    def _ua(self) -> float:
        return round(100 * json.loads((self.scratch / "run/summary.json").read_bytes())["scores"]["ua"], 1)

    def _calls(self, *arguments: object) -> Row:
        timing = self._time(sys.executable, TOOLS / "calls.py", *arguments)
        return json.loads(timing.output.splitlines()[-1]) | {"GB": round(timing.gigabytes, 1)}

    def commands(self) -> Iterator[Row]:
        def row(title: str, timing: Timing) -> Row:
            return {"command": title} | timing.cells()

        ravdess, run = self.data / "ravdess", self._time.emotion
        for word in ("--help", "list", "cache"):
            yield row(f"`emotion {word}`", run(word)) | {"GB": None}
        yield row("`inspect`, RAVDESS", run("inspect", "--data", ravdess))
        yield row(
            "`extract`, `mfcc_stats` of RAVDESS",
            run("extract", "--feature=mfcc_stats", "--data", ravdess, "--out=a.csv"),
        )
        yield row("`fit`, `bi_mgan`, STEM-E2VA, five folds", self._fit("bi_mgan", "stem-e2va", "--split=random"))
        yield row("`fit`, `restcn_fda`, demo", self._fit("restcn_fda", "demo"))
        yield row("`fit`, `restcn_fda`, RAVDESS, five folds", self._fit("restcn_fda", "ravdess", "--split=random"))
        yield row("`evaluate`, that run on EMO-DB", run("evaluate", "run", "--data", self.data / "emodb"))
        yield row("`compare`, two such runs", run("compare", "run", "run"))

    def probe_commands(self) -> Iterator[Row]:
        for state in ("none", "all"):
            timing = self._fit("speech_probe", "ravdess", "--split", self.data / "ravdess-folds.csv", cache="probe")
            yield {"features cached": state} | timing.cells()

    def spectrogram_commands(self) -> Iterator[Row]:
        for model in PLAIN_EPOCHS:
            yield {"model": f"`{model}`"} | self._fit(model, "emodb", "--split=random").cells()

    def first_prediction(self) -> Iterator[Row]:
        def best(*command: object) -> Timing:
            return min(self._time(sys.executable, *command) for _ in range(3))

        yield {"process": "`import pytorch_lightning`"} | best("-c", "import pytorch_lightning").cells()
        floor = best("-c", "import gc; gc.disable(); import pytorch_lightning; gc.freeze()")
        yield {"process": "the same without garbage collection, as ours does"} | floor.cells()
        for model in ("restcn_fda", "speech_probe"):
            self._fit(model, recordings.some(self.data / "emodb", self.scratch / "some.csv", 40))
            timing = best("-m", "emotion", "predict", "run", next(self.data.glob("ravdess/*/*")))
            beyond = {"beyond that": round(timing.seconds - floor.seconds, 1)}
            yield {"process": f"`emotion predict`, `{model}`"} | timing.cells() | beyond

    def models(self) -> Iterator[Row]:
        small = recordings.some(self.data / "stem-e2va", self.scratch / "some.csv", 60)
        long = recordings.long(self.data / "ravdess", self.scratch / "long.wav", minutes=5)
        for model, options in [*EVERY_MODEL.items(), ("bi_mgan", "")]:
            for size, corpus in ((60, small), (325, self.data / "stem-e2va")):
                inputs = [self.data / "ravdess", long] * (size == 325)
                yield {"model": f"`{model}`", "clips": size} | self._calls("model", model, options, corpus, *inputs)

    def extraction(self) -> Iterator[Row]:
        for feature in ("mfcc_stats", "mel"):
            for corpus in ("stem-e2va", "ravdess"):
                yield {"feature": f"`{feature}`", "corpus": corpus} | self._calls(
                    "extraction", feature, self.data / corpus
                )

    def video(self) -> Iterator[Row]:
        yield self._calls("video", self.data / "ch-sims")

    def timeline(self) -> Iterator[Row]:
        some = recordings.some(self.data / "ravdess", self.scratch / "some.csv", 120)
        systems = {
            "`restcn_fda`": (["restcn_fda"], (18, 180)),
            "`speech_probe`, whisper-base": (["speech_probe", BASE], (18, 180)),
        }
        for name, ((model, *options), lengths) in (systems | {"`speech_probe`": (["speech_probe"], (30,))}).items():
            self._fit(model, some, *options)
            for minutes in lengths:
                file = recordings.long(self.data / "ravdess", self.scratch / "long.wav", minutes)
                timing = self._time.emotion("predict", "run", file, "--timeline")
                yield (
                    {"model": name, "minutes": minutes}
                    | timing.cells()
                    | {"times real time": round(60 * minutes / timing.seconds)}
                )

    def scale(self) -> Iterator[Row]:
        once, tenfold = (recordings.copies(self.data / "ravdess", self.scratch / "copies", n) for n in (1, 10))
        for model, *options in (
            ["restcn_fda"],
            ["restcn_fda", "inputs.x=mel", "train.epochs=1"],
            ["speech_probe", TINY],
        ):
            small, large = (self._fit(model, corpus, "--split=holdout", *options) for corpus in (once, tenfold))
            row = (
                {"model": f"`{' '.join([model, *options])}`"}
                | small.cells("1,440 clips, ")
                | large.cells("14,400 clips, ")
            )
            yield row | {"times longer": round(large.seconds / small.seconds, 1)}

    def jobs(self) -> Iterator[Row]:
        timings, tables = [], []
        for count in (1, 2):
            arguments = "--split", self.data / "ravdess-folds.csv", "train.epochs=150", f"--jobs={count}"
            timings.append(self._fit("restcn_fda", "ravdess", *arguments, cores=count))
            tables.append((self.scratch / "run/predictions.csv").read_bytes())
            ratio = {
                "times faster": round(timings[0].seconds / timings[-1].seconds, 2),
                "same predictions": str(tables[0] == tables[-1]),
            }
            yield {"jobs and cores": count} | timings[-1].cells() | ratio

    def _against_nkululeko(self, features: str, title: str, model: str, *options: str) -> Iterator[Row]:
        python = self.peer / "bin/python"
        if not python.exists():
            subprocess.run([sys.executable, "-m", "venv", self.peer], check=True)
        subprocess.run(
            [python, "-m", "pip", "install", "--quiet", PEER, "torch", "torchaudio", "transformers"], check=True
        )
        ours = self._fit(model, "emodb", "--split=loso", *options)
        theirs = self._time(python, RIVALS / "nkululeko_svm.py", self.data / "emodb", features)
        yield {
            "system": f"{PEER}, {title} and an SVM",
            "UA": round(100 * float(theirs.output.split()[-1]), 1),
        } | theirs.cells()
        ratio = {"times faster": round(theirs.seconds / ours.seconds, 1)}
        yield {"system": f"`{model}`" + f", {title}" * bool(options), "UA": self._ua()} | ours.cells() | ratio

    def nkululeko(self) -> Iterator[Row]:
        return self._against_nkululeko("whisper-base", "whisper-base", "speech_probe", BASE)

    def egemaps(self) -> Iterator[Row]:
        return self._against_nkululeko("os", "eGeMAPS", "restcn_fda")

    def throughput(self) -> Iterator[Row]:
        for encoder in ("openai/whisper-base", "facebook/wav2vec2-base-960h"):
            self._fit("speech_probe", "demo", f"model.encoders=[{encoder}]")
            row: Row = {"encoder": encoder}
            for name, model in (("pipeline", encoder), ("ours", "run")):
                timing = self._time(sys.executable, RIVALS / "throughput.py", name, model, self.data / "ravdess")
                row |= {
                    f"{name}, clips/s": round(float(timing.output.split()[-1]), 2),
                    f"{name}, GB": round(timing.gigabytes, 1),
                }
            yield row | {"times faster": round(row["ours, clips/s"] / row["pipeline, clips/s"], 1)}

    def plain(self) -> Iterator[Row]:
        for model, epochs in PLAIN_EPOCHS.items():
            ours = self._fit(model, "emodb", "--split=random", f"train.epochs={epochs}", "data.augment=[crop]")
            plain = self._time(sys.executable, RIVALS / "plain.py", "run")
            ratio = {"times faster": round(plain.seconds / ours.seconds, 1)}
            yield {"model": f"`{model}`", "epochs": epochs} | plain.cells("plain, ") | ours.cells("ours, ") | ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "tables", nargs="+", choices=[n for n, v in vars(Benchmarks).items() if callable(v) and n[0] != "_"]
    )
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--peer", type=Path, default=Path("runs/peer-venv"), help="where the peer's venv goes")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        benchmarks = Benchmarks(arguments.data.absolute(), arguments.peer.absolute(), Path(scratch))
        for name in arguments.tables:
            publish(name, list(getattr(benchmarks, name)()))


if __name__ == "__main__":
    main()
