"""Predictions on stdout as they arrive, and a timeline's picture and Audacity labels."""

import json
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch

from emotion.errors import EmotionError
from emotion.files import atomic, write_text
from emotion.inference.predictor import Prediction, Predictor
from emotion.progress import printable
from emotion.tables import to_csv

PICTURES = (".png", ".svg", ".pdf")
FONTS = ("DejaVu Sans", "Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei", "WenQuanYi Micro Hei")


def print_predictions(predictions: Iterable[Prediction], predictor: Predictor, form: str, timeline: bool) -> int:
    """Returns how many there were."""
    example = _flat(predictor.task.describe(torch.zeros(predictor.task.outputs)))
    marks = ["missing"] * predictor.optional_slots + ["synthetic"] * predictor.synthetic
    columns, count = ["file", *["start", "end"] * timeline, *example, *marks], 0
    try:
        for count, prediction in enumerate(predictions, start=1):
            if form == "json":
                text = ("[\n" if count == 1 else ",\n") + json.dumps(prediction, ensure_ascii=False)
            elif form == "csv" or predictor.task.any_slot:
                text = to_csv([columns] * (count == 1) + [list(map(_flat(prediction).get, columns))])
            else:
                text = printable(_line(prediction)) + "\n"
            print(text, end="", flush=True)
    finally:
        if form == "json" and count:
            print("\n]")
    print(end="[]\n" * (form == "json" and not count))
    return count


def _flat(prediction: Prediction) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for key, value in prediction.items():
        prefix = "p" if key == "probabilities" else key
        row |= {f"{prefix}_{name}": v for name, v in value.items()} if isinstance(value, dict) else {key: value}
    return row | ({"missing": " ".join(row["missing"])} if "missing" in row else {})


def _scores(prediction: Prediction) -> dict[str, float]:
    return prediction["score"] if isinstance(prediction["score"], dict) else {"score": prediction["score"]}


def _verdict(prediction: Prediction) -> str:
    if "label" not in prediction:
        return "  ".join(f"{name} {value:+.2f}" for name, value in _scores(prediction).items())
    label, probabilities = prediction["label"], prediction["probabilities"]
    return f"{label:<{max(map(len, probabilities))}}  {probabilities[label]:4.0%}"


def _line(prediction: Prediction) -> str:
    times = f"{_clock(prediction['start'])} - {_clock(prediction['end'])}  " if "start" in prediction else ""
    without = f"  (without {' or '.join(prediction['missing'])})" if prediction.get("missing") else ""
    return f"{times}{_verdict(prediction)}  {prediction['file']}{without}{_mark(prediction)}"


def _mark(prediction: Prediction) -> str:
    return " (synthetic model)" * ("synthetic" in prediction)


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes // 60}:{minutes % 60:02}:{tenths / 10:04.1f}"


def write_labels(path: Path, segments: list[Prediction]) -> None:
    """Audacity's label track: start, end and text, with tabs between."""
    texts = (printable(s.get("label") or _verdict(s)) + _mark(s) for s in segments)
    write_text(
        path, "".join(f"{s['start']:.6f}\t{s['end']:.6f}\t{text}\n" for s, text in zip(segments, texts, strict=True))
    )


def draw_timeline(path: Path, segments: list[Prediction]) -> None:
    from matplotlib import font_manager, rc_context
    from matplotlib.figure import Figure

    if not segments:
        raise EmotionError("No speech was found, so there is nothing to draw.")
    installed, first = set(font_manager.get_font_names()), segments[0]
    unit, per = ("minutes", 60) if segments[-1]["end"] > 300 else ("seconds", 1)
    style = {"font.family": [f for f in FONTS if f in installed], "text.parse_math": False, "svg.fonttype": "none"}
    with rc_context(style), warnings.catch_warnings(action="ignore"):  # type: ignore[arg-type]
        labels = list(first.get("probabilities", ()))
        figure = Figure((12, 1.5 + 0.4 * (len(labels) or 5)), layout="constrained")
        axes = figure.subplots()
        for number, label in enumerate(labels):
            spans = [(s["start"] / per, (s["end"] - s["start"]) / per) for s in segments if s["label"] == label]
            axes.broken_barh(spans, (number - 0.4, 0.8), color=f"C{number}")
        if labels:
            axes.set_yticks(range(len(labels)), list(map(printable, labels)))
            axes.set_ylim(len(labels) - 0.5, -0.5)
        else:
            starts, ends = ([s[key] / per for s in segments] for key in ("start", "end"))
            for number, name in enumerate(_scores(first)):
                axes.hlines([_scores(s)[name] for s in segments], starts, ends, f"C{number}", label=name, linewidth=3)
            axes.legend()
        axes.set(
            xlabel=unit,
            xlim=0,
            title=printable(Path(first["file"]).name) + _mark(first),
        )
        with atomic(path) as draft:
            figure.savefig(draft, format=path.suffix[1:].lower(), dpi=120)
