"""Time whole processes, ours and a rival's in turn, and write the tables of docs/results.md.

    python tools/benchmark.py commands nkululeko throughput plain --data CORPORA

CORPORA is as for reproduce.py. Use a quiet machine. Nkululeko is installed into a venv of its own.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import load
import recordings
import sizes
import yaml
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
    release: Path | None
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

    def sizes(self) -> Iterator[Row]:
        return sizes.measure(self.data / "crema-d/manifest.csv", self.data / "emodb", self.scratch)

    def probe_commands(self) -> Iterator[Row]:
        for state in ("none", "all"):
            timing = self._fit("speech_probe", "ravdess", "--split", self.data / "ravdess-folds.csv", cache="probe")
            yield {"features cached": state} | timing.cells()

    def spectrogram_commands(self) -> Iterator[Row]:
        for model in PLAIN_EPOCHS:
            yield {"model": f"`{model}`"} | self._fit(model, "emodb", "--split=random").cells()

    def deployment(self) -> Iterator[Row]:
        if self.release is None:
            sys.exit("This table needs --release, a checkout of the release to compare with.")
        some = recordings.some(self.data / "ravdess", self.scratch / "some.csv", 40)
        release = ["env", f"PYTHONPATH={self.release}", sys.executable]
        self._time(*release, "-m", "emotion", "fit", "--model=speech_probe", "--data", some, "--out=released")
        self._fit("speech_probe", some)
        self._time.emotion("export", "run", "--out=run.onnx")
        systems = {
            "release 0.1.0": (release, "released"),
            "a run": ([sys.executable], "run"),
            "its exported file": ([sys.executable], "run.onnx"),
            "`ready`": ([sys.executable], "ready"),
        }
        clip, rows = sorted(self.data.glob("ravdess/*/*"))[1], list[Row]()
        for title, (python, model) in systems.items():
            first = min(self._time(*python, "-m", "emotion", "predict", model, clip, cache="kept") for _ in range(5))
            rate = self._rate(python, model)
            rows.append({"model": title, "seconds": round(first.seconds, 2), "MB": round(1000 * first.gigabytes)})
            rows[-1]["times sooner"] = round(rows[0]["seconds"] / first.seconds, 1)
            rows[-1]["clips/s"] = round(rate, 1)
            rows[-1] |= {"times faster": round(rate / rows[0]["clips/s"], 2), "hours": round(1e6 / rate / 3600, 1)}
        return iter(rows)

    def _rate(self, python: list[str], model: str) -> float:
        script = "import emotion, sys, time; model, files = emotion.load(sys.argv[1]), sys.argv[2:]; "
        script += "model.predict(files[:4]); started = time.perf_counter(); model.predict(files); "
        script += "print(len(files) / (time.perf_counter() - started))"
        return float(self._time(*python, "-c", script, model, *self._clips(), cache="kept").output.split()[-1])

    def _clips(self) -> list[Path]:
        return sorted(self.data.glob("ravdess/*/*"))[::3]

    def server(self) -> Iterator[Row]:
        good, command_rate = [clip.read_bytes() for clip in self._clips()], self._rate([sys.executable], "ready")
        with load.server() as (process, address):
            load.post_all(address, good[:16])
            started = time.perf_counter()
            load.post_all(address, good)
            share = len(good) / (time.perf_counter() - started) / command_rate
            yield {"measure": "Clips a second from 16 clients, in % of the command's", "value": round(100 * share)}

            delays = [load.live_delay(address, clip) for clip in self._clips()[::24]]
            yield {"measure": "Seconds to a live answer, in the median", "value": round(median(delays), 2)}
            yield {"measure": "The same, at worst", "value": round(max(delays), 2)}

            bad = [b"no audio", good[0][: len(good[0]) // 2], b"RIFF" + bytes(999), b"#EXTM3U\n"]
            bodies = [good[n % len(good)] if n % 10 else bad[n // 10 % len(bad)] for n in range(1000)]
            expected, wrong, memory = [200 if n % 10 else 422 for n in range(1000)], 0, []
            for _ in range(10):
                wrong += sum(a != b for a, b in zip(load.post_all(address, bodies), expected, strict=True))
                memory.append(round(process.memory_info().rss / 1e6))
            yield {"measure": "Of 10,000 requests, a tenth bad: those lost or wrongly answered", "value": wrong}
            yield {
                "measure": "MB after 1,000, 5,000 and all of them",
                "value": f"{memory[0]}, {memory[4]}, {memory[-1]}",
            }

    def models(self) -> Iterator[Row]:
        small = recordings.some(self.data / "stem-e2va", self.scratch / "some.csv", 60)
        long = recordings.long(self.data / "ravdess", self.scratch / "long.wav", minutes=5)
        for model, options in [*EVERY_MODEL.items(), ("bi_mgan", "")]:
            for size, corpus in ((60, small), (325, self.data / "stem-e2va")):
                inputs = [self.data / "ravdess", long] if size == 325 else []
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
        yield {"system": f"`{model}`, {title}" if options else f"`{model}`", "UA": self._ua()} | ours.cells() | ratio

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
            yield self._against_plain(model, f"train.epochs={epochs}")

    def gpu_plain(self) -> Iterator[Row]:
        yield self._against_plain("fbank_cnn")
        yield self._against_plain("cnn_blstm_mda")
        yield self._against_plain("fcn_lstm", "model.weights=random")  # it costs the same, with no download

    def _against_plain(self, model: str, *options: str) -> Row:
        ours = self._fit(model, "emodb", "--split=random", "data.augment=[crop]", *options)
        plain = self._time(sys.executable, RIVALS / "plain.py", "run")
        epochs = yaml.safe_load((self.scratch / "run/config.yaml").read_bytes())["train"]["epochs"]
        ratio = {"times faster": round(plain.seconds / ours.seconds, 1)}
        return {"model": f"`{model}`", "epochs": epochs} | plain.cells("plain, ") | ours.cells("ours, ") | ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "tables", nargs="+", choices=[n for n, v in vars(Benchmarks).items() if callable(v) and n[0] != "_"]
    )
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--peer", type=Path, default=Path("runs/peer-venv"), help="where the peer's venv goes")
    parser.add_argument("--release", type=lambda name: Path(name).absolute(), help="a checkout of release 0.1.0")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        benchmarks = Benchmarks(arguments.data.absolute(), arguments.peer.absolute(), arguments.release, Path(scratch))
        for name in arguments.tables:
            publish(name, list(getattr(benchmarks, name)()))


if __name__ == "__main__":
    main()
