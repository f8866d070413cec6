"""From the folds' results to predictions.csv and summary.json."""

import platform
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from statistics import fmean, pstdev

from emotion import __version__
from emotion.data import protocol
from emotion.data.module import DataModule
from emotion.files import read_json, write_json, write_text
from emotion.inference.saved import FORMAT
from emotion.tables import to_csv
from emotion.tasks.base import Columns, Scores

LIBRARIES = ("torch", "torchaudio", "pytorch-lightning", "numpy")


def summarise(data: DataModule, run: Path, folders: Sequence[Path]) -> None:
    corpus, task = data.corpus, data.spec.task
    results = [read_json(folder / "result.json") for folder in folders]
    speakers = {u.id: u.speaker for u in corpus.utterances}

    tables, folds = list[Columns](), list[dict]()
    for folder, result in zip(folders, results, strict=True):
        fold = data.folds[result["fold"]]
        constants = {key: result[key] for key in ("seed", "fold")}
        tables.append(
            {"id": fold.test, "speaker": [speakers[key] for key in fold.test]}
            | {key: [value] * len(fold.test) for key, value in constants.items()}
            | result["test"]
            | ({"synthetic": [True] * len(fold.test)} if corpus.synthetic else {})
        )
        folds.append(
            constants
            | {"folder": folder.name, "epoch": result["epoch"], "n": len(fold.test)}
            | {"scores": task.scores(result["test"]), "validation": task.scores(result["validation"])}
        )
    table = _stack(tables)
    write_text(run / "predictions.csv", to_csv([list(table), *zip(*table.values(), strict=True)]))

    split = protocol.describe(str(data.config.data.split), data.folds, corpus.utterances, data.recordings)
    if (options := data.config.data).noise:
        sides = "all sides" if options.noise_side == "both" else "the test side"
        split["protocol"] += f", {Path(options.noise).name} noise at {options.snr:g} dB on {sides}"
    if options.enroll:
        split["protocol"] += ", WITH ENROLMENT on each test speaker's own unlabelled clips"
    split["notes"] += data.notes
    summary = {
        "format": FORMAT,
        "model": data.config.name,
        "task": type(task).__name__,
        "corpus": corpus.name,
        "synthetic": corpus.synthetic,
        **split,
        "enroll": data.config.data.enroll,
        "n": len(set(table["id"])),
        "speakers": len(set(speakers.values()) - {None}),
        "labels": corpus.labels,
        "seeds": list(data.config.train.seeds),
        "scores": task.scores(table),
        "fold_mean": _over([fold["scores"] for fold in folds], fmean),
        "fold_deviation": _over([fold["scores"] for fold in folds], pstdev),
        "validation": _over([fold["validation"] for fold in folds], fmean),
        "baselines": {n: task.scores(_stack([r["baselines"][n] for r in results])) for n in results[0]["baselines"]},
        "folds": folds,
        "versions": {"emotion": __version__, "python": platform.python_version()} | {n: version(n) for n in LIBRARIES},
    }
    write_json(run / "summary.json", summary)


def _stack(tables: Sequence[Columns]) -> Columns:
    return {name: [cell for table in tables for cell in table[name]] for name in tables[0]}


def _over(folds: Sequence[Scores], statistic: Callable[[list[float]], float]) -> Scores:
    defined = {name: [value for fold in folds if (value := fold[name]) is not None] for name in folds[0]}
    return {name: statistic(values) if values else None for name, values in defined.items()}
