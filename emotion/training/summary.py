"""From the folds' results to a run's summary."""

from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean, pstdev

from emotion.data import protocol
from emotion.data.module import DataModule
from emotion.evaluation.results import identified, publish, stacked
from emotion.files import read_json
from emotion.tasks.base import Scores


def summarise(data: DataModule, run: Path, folders: Sequence[Path]) -> None:
    config, corpus, task = data.config, data.corpus, data.spec.task
    results = [read_json(folder / "result.json") for folder in folders]
    tables, folds = [], list[dict]()
    for folder, result in zip(folders, results, strict=True):
        utterances = [data.store.utterances[data.rows[key]] for key in data.folds[result["fold"]].test]
        tables.append(identified(result["test"], utterances, result["seed"], result["fold"], corpus.synthetic))
        folds.append(
            {key: result[key] for key in ("seed", "fold", "epoch")}
            | {"folder": folder.name, "n": len(utterances)}
            | {"scores": task.scores(result["test"]), "validation": task.scores(result["validation"])}
        )
    split = protocol.describe(config.data, data.folds, corpus, data.recordings)
    summary = {
        "model": config.name,
        "inputs": config.inputs,
        "corpus": corpus.name,
        "synthetic": corpus.synthetic,
        **split,
        "notes": split["notes"] + data.notes,
        "enroll": config.data.enroll,
        "speakers": len({u.speaker for u in corpus.utterances} - {None}),
        "labels": corpus.labels,
        "seeds": list(config.train.seeds),
        "fold_mean": _over([fold["scores"] for fold in folds], fmean),
        "fold_deviation": _over([fold["scores"] for fold in folds], pstdev),
        "validation": _over([fold["validation"] for fold in folds], fmean),
        "baselines": {n: task.scores(stacked([r["baselines"][n] for r in results])) for n in results[0]["baselines"]},
        "folds": folds,
    }
    publish(run, summary, task, stacked(tables), results)


def _over(folds: Sequence[Scores], statistic: Callable[[list[float]], float]) -> Scores:
    defined = {name: [value for fold in folds if (value := fold[name]) is not None] for name in folds[0]}
    return {name: statistic(values) if values else None for name, values in defined.items()}
