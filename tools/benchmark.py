"""Time whole processes, ours and a rival's in turn, and write the tables of docs/results.md.

    python tools/benchmark.py commands nkululeko throughput plain --data CORPORA

CORPORA is as for reproduce.py. Use a quiet machine. Nkululeko is installed into a venv of its own.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import psutil
from results import Row, publish

RIVALS = Path(__file__).absolute().parent / "rivals"
PEER = "nkululeko==1.14.1"
PLAIN_EPOCHS = {"fbank_cnn": 40, "cnn_blstm_mda": 8, "fcn_lstm": 6}


class Timing(NamedTuple):
    seconds: float
    gigabytes: float  # the peak over the process and its children, with shared pages counted once
    output: str

    def cells(self, prefix: str = "") -> Row:
        return {
            f"{prefix}seconds": round(self.seconds, 2 if self.seconds < 1 else 1),
            f"{prefix}GB": round(self.gigabytes, 1),
        }


@dataclass
class Benchmarks:
    data: Path
    peer: Path
    scratch: Path

    def _time(self, *command: object, cache: str | None = None) -> Timing:
        """With an empty feature cache, unless one is named."""
        folder = self.scratch / cache if cache else tempfile.mkdtemp(dir=self.scratch)
        with tempfile.TemporaryFile("w+") as log:
            started, peak = time.perf_counter(), 0
            process = psutil.Popen(
                list(map(str, command)),
                stdout=log,
                stderr=log,
                cwd=self.scratch,
                env=os.environ | {"EMOTION_CACHE": str(folder)},
            )
            while process.poll() is None:
                with suppress(psutil.Error):
                    memory = [p.memory_full_info() for p in (process, *process.children(recursive=True))]
                    peak = max(peak, sum(getattr(m, "pss", m.rss) for m in memory))
                with suppress(psutil.TimeoutExpired):
                    process.wait(0.5)
            seconds = time.perf_counter() - started
            log.seek(0)
            if process.returncode:
                sys.exit(log.read())
            return Timing(seconds, peak / 1e9, log.read())

    def _fit(self, model: str, corpus: str, *options: object, cache: str | None = None) -> Timing:
        data = "demo" if corpus == "demo" else self.data / corpus
        return self._time(
            sys.executable,
            "-m",
            "emotion",
            "fit",
            "--model",
            model,
            "--data",
            data,
            "--out",
            "run",
            "--overwrite",
            *options,
            cache=cache,
        )

    def commands(self) -> Iterator[Row]:
        for word in ("--help", "list"):
            yield (
                {"command": f"`emotion {word}`"}
                | self._time(sys.executable, "-m", "emotion", word).cells()
                | {"GB": None}
            )
        yield {"command": "`restcn_fda`, demo"} | self._fit("restcn_fda", "demo").cells()
        yield {"command": "`restcn_fda`, RAVDESS, five folds"} | self._fit(
            "restcn_fda", "ravdess", "--split=random"
        ).cells()
        yield {"command": "`bi_mgan`, STEM-E2VA, five folds"} | self._fit(
            "bi_mgan", "stem-e2va", "--split=random"
        ).cells()
        for state in ("", ", features cached"):
            timing = self._fit("speech_probe", "ravdess", "--split", self.data / "ravdess-folds.csv", cache="probe")
            yield {"command": f"`speech_probe`, RAVDESS, six folds{state}"} | timing.cells()

    def spectrogram_commands(self) -> Iterator[Row]:
        for model in PLAIN_EPOCHS:
            yield {"model": f"`{model}`"} | self._fit(model, "emodb", "--split=random").cells()

    def nkululeko(self) -> Iterator[Row]:
        python = self.peer / "bin/python"
        if not python.exists():
            subprocess.run([sys.executable, "-m", "venv", self.peer], check=True)
        subprocess.run(
            [python, "-m", "pip", "install", "--quiet", PEER, "torch", "torchaudio", "transformers"], check=True
        )
        ours = self._fit("speech_probe", "emodb", "--split=loso", "model.encoders=[openai/whisper-base]")
        ua = json.loads((self.scratch / "run/summary.json").read_bytes())["scores"]["ua"]
        theirs = self._time(python, RIVALS / "nkululeko_svm.py", self.data / "emodb")
        yield {
            "system": f"{PEER}, whisper-base and an SVM",
            "UA": round(100 * float(theirs.output.split()[-1]), 1),
        } | theirs.cells()
        ratio = {"times faster": round(theirs.seconds / ours.seconds, 1)}
        yield {"system": "`speech_probe`, whisper-base", "UA": round(100 * ua, 1)} | ours.cells() | ratio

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
