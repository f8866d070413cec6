"""The everyday commands and Python calls, each timed on a small input, a large one, and ten times that."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import recordings
from results import Row
from timing import Stopwatch, Timing

import emotion

SIZES = (50, 150, 1500)  # clips
SWEEP = Path(__file__).absolute().parents[1] / "configs/sweeps/restcn_fda.yaml"

# They run in this order in one folder, so a later one may read what an earlier one wrote.
COMMANDS = (
    "inspect --data clips.csv",
    "fit --model restcn_fda --data clips.csv --by speaker --out run",
    "fit --model restcn_fda --data clips.csv --init first --out started",
    "compare run started",
    "curve run",
    "sweep sweep.yaml --data clips.csv --trials 2 --out sweep",
    "export run --data clips.csv --out run.onnx",
    "predict run.onnx clips.csv",
    "predict run clips.csv --explain",
    "suggest first clips.csv --count 20",
    "evaluate first --data clips.csv data.noise=pink data.snr=10",
    "predict clips.csv --out answers.parquet",
    "predict long.wav --speakers long.rttm",
)
CALLS = {
    "Run.doubtful_labels": ("run = emotion.Run('run')", "run.doubtful_labels()"),
    "Run.scores_by": ("run = emotion.Run('run')", "run.scores_by('speaker')"),
    "Predictor.adapted": ("model = emotion.load('run.onnx')", "model.adapted(reference='clips.csv')"),
    "Predictor.predict": (
        "model = emotion.load('run.onnx'); frame = pandas.read_csv('clips.csv')",
        "model.predict(frame)",
    ),
    "Live.push": (
        "live = emotion.Live(emotion.load('run.onnx'), 16000)",
        "[live.push(piece) for piece in soundfile.blocks('long.wav', 1600)]",
    ),
}


def measure(corpus: Path, other: Path, scratch: Path) -> Iterator[Row]:
    """Time them on clips of `corpus`. The run `first` is trained on the `other` one."""
    timed = Stopwatch(scratch)
    timed.emotion("fit", "--model=restcn_fda", "--data", other, "--split=none", "--out=first", "--overwrite")
    timed.emotion("predict", emotion.read_corpus(other).utterances[0].audio, cache="ready")  # which exports it once
    columns = [_at_size(corpus, size, scratch) for size in SIZES]
    for title in columns[0]:
        timings = [column[title] for column in columns]
        yield {
            "command or call": f"`{title}`",
            **{f"{size:,} clips": round(own.seconds, 2) for size, own in zip(SIZES, timings, strict=True)},
            "GB": ", ".join(f"{own.gigabytes:.1f}" for own in timings),
        }


def _at_size(corpus: Path, size: int, scratch: Path) -> dict[str, Timing]:
    folder = scratch / f"{size}-clips"
    shutil.copytree(scratch / "first", folder / "first")
    shutil.copytree(scratch / "ready", folder / "cache")
    shutil.copy(SWEEP, folder / "sweep.yaml")
    recordings.conversation(recordings.some(corpus, folder / "clips.csv", size), folder / "long.wav")
    timed = Stopwatch(folder)
    timings = {command: timed.emotion(*command.split(), cache="cache") for command in COMMANDS}
    for title, (preparation, call) in CALLS.items():
        script = f"import emotion, pandas, soundfile, time; {preparation}; started = time.perf_counter(); {call}; "
        timing = timed(sys.executable, "-c", script + "print(time.perf_counter() - started)", cache="cache")
        timings[title] = timing._replace(seconds=float(timing.output.split()[-1]))
    return timings
