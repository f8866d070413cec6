"""Results on stdout."""

import json
import shlex
from collections.abc import Iterable
from typing import Any

import torch
from rich import box
from rich.console import Console
from rich.table import Table

from emotion.inference.predictor import Predictor
from emotion.progress import printable
from emotion.tables import to_csv
from emotion.tasks import TASKS
from emotion.training.run import Run

SYNTHETIC = "SYNTHETIC: trained on the demo corpus. This says nothing about real speech."
SPEAKERS = {
    True: "test speakers WERE heard in training, so expect less on new voices",
    False: "test speakers were never heard in training",
    None: "it is unknown whether test speakers were heard in training",
}


def print_run(run: Run) -> None:
    summary = run.summary
    task, seeds = TASKS[summary["task"]], summary["seeds"]
    counts = {"utterances": summary["n"], "speakers": summary["speakers"], "labels": len(summary["labels"])}
    counts["seeds"] = len(seeds) if len(seeds) > 1 else 0
    sizes = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    print(f"\n{summary['model']} on {printable(summary['corpus'])}: {sizes}")
    heard = SPEAKERS[summary["speakers_heard"]]
    print(f"Split: {printable(summary['protocol'])}; {heard}.")

    def cells(scores: dict[str, float | None]) -> list[str]:
        values = (scores.get(key) for key in task.titles)
        return ["-" if v is None else f"{100 * v:.1f}" if task.unit == "%" else f"{v:.3f}" for v in values]

    table = Table(task.unit, box=box.SIMPLE_HEAD)
    for title in task.titles.values():
        table.add_column(title, justify="right")
    table.add_row("test, synthetic" if summary["synthetic"] else "test", *cells(summary["scores"]), style="bold")
    if len(summary["folds"]) > 1:
        spread = zip(cells(summary["fold_mean"]), cells(summary["fold_deviation"]), strict=True)
        table.add_row("  by fold", *(f"{mean} ±{deviation}" for mean, deviation in spread))
    table.add_row("validation", *cells(summary["validation"]))
    for name, scores in summary["baselines"].items():
        table.add_row(f"{name.replace('_', ' ')} baseline", *cells(scores))
    Console(highlight=False, width=130).print(table)

    for note in summary["notes"]:
        print(printable(note))
    if summary["synthetic"]:
        print(SYNTHETIC)
        print(f"On real data:  emotion fit --model {summary['model']} --data {task.example}")
    enroll = " --enroll THAT_SPEAKERS_CLIPS" if summary["enroll"] else ""
    print(f"To predict:    emotion predict {shlex.quote(str(run.path))} FILE_OR_FOLDER{enroll}")


def print_predictions(predictions: Iterable[dict[str, Any]], predictor: Predictor, form: str) -> int:
    """Print each as it arrives, and return how many there were."""
    example = _flat(predictor.task.describe(torch.zeros(predictor.task.outputs)))
    columns, count = ["file", *example, *["synthetic"] * predictor.synthetic], 0
    for count, prediction in enumerate(predictions, start=1):
        if form == "json":
            print("[" if count == 1 else ",", json.dumps(prediction, ensure_ascii=False), sep="\n", end="")
        elif form == "csv" or "label" not in prediction:
            print(to_csv([columns] * (count == 1) + [list(map(_flat(prediction).get, columns))]), end="")
        else:
            print(printable(_line(prediction)))
    if form == "json":
        print("\n]" if count else "[]")
    return count


def _flat(prediction: dict[str, Any]) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for key, value in prediction.items():
        prefix = "p" if key == "probabilities" else key
        row |= {f"{prefix}_{name}": v for name, v in value.items()} if isinstance(value, dict) else {key: value}
    return row


def _line(prediction: dict[str, Any]) -> str:
    label, probabilities = prediction["label"], prediction["probabilities"]
    mark = "  (synthetic model)" if prediction.get("synthetic") else ""
    return f"{label:<{max(map(len, probabilities))}}  {probabilities[label]:4.0%}  {prediction['file']}{mark}"
