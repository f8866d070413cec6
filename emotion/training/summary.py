"""From the folds' results to a run's summary."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean, pstdev
from typing import Any

from emotion.data import protocol
from emotion.data.module import DataModule
from emotion.evaluation.layout import FINAL
from emotion.evaluation.report import Tests
from emotion.evaluation.results import by_corpus, identified, publish, stacked
from emotion.saving.clips import ClipSpace
from emotion.storage.files import read_json
from emotion.tasks.base import Columns, Scores, Task, grouped


def summarise(data: DataModule, run: Path, folders: Sequence[Path], by: Sequence[str] = ()) -> None:
    config, corpus, task = data.config, data.corpus, data.select(0).task
    results = {folder.name: read_json(folder / "result.json") for folder in folders}
    final: Any = results.pop(FINAL, None)
    tables, folds = [], list[dict]()
    for name, result in results.items():
        utterances = [data.survey.usable[key] for key in data.folds[result["fold"]].test]
        tables.append(identified(result["test"], utterances, result["seed"], result["fold"], corpus))
        fold = {key: result[key] for key in ("seed", "fold", "epoch")} | {"folder": name, "n": len(utterances)}
        validation = task.scores(result["validation"]) if result["validation"] else {}
        folds.append(fold | {"scores": task.scores(result["test"]), "validation": validation})
    split = protocol.describe(config.data, data.folds, corpus, data.survey.recordings)
    if split["speakers_heard"] is False and not data.starts.speakers_are_new:
        split["speakers_heard"] = None
    if config.train.init:
        split["protocol"] += f", starting from {Path(config.train.init).name}"
    notes = _notes_on_models(final, config.train.init)
    if not (final or folds[0])["validation"]:
        notes.append("With no validation rows, a model keeps its last epoch, and its probabilities are not calibrated.")
    summary = {
        "model": config.name,
        "inputs": config.inputs,
        "corpus": corpus.name,
        "synthetic": corpus.synthetic,
        **split,
        "notes": split["notes"] + notes + data.notes + corpus.notes,
        "enroll": config.data.enroll,
        "speakers": len({u.speaker for u in corpus.utterances} - {None}),
        "labels": corpus.labels,
        "seeds": list(config.train.seeds),
        "folds": folds,
        "final": FINAL if final else None,
    }
    space = ClipSpace.of(data.originals())
    space.save(run)
    if not folds:
        summary |= _untested(task, final["validation"], len(corpus.utterances))
        publish(run, summary, task, Tests({}, [], corpus.utterances), by)
        return
    table = stacked(tables)
    summary |= {
        "fold_mean": _over([fold["scores"] for fold in folds], fmean),
        **_deviations(task, folds, table),
        "validation": _over([fold["validation"] for fold in folds], fmean),
        "baselines": _baselines(task, list(results.values())),
    }
    if config.data.inner_folds:  # then every score is a validation score, and the pooled ones are the steadiest
        summary |= {"validation": task.scores(table), "tuning": True}
    publish(run, summary, task, Tests(table, list(results.values()), corpus.utterances, space), by)


def _deviations(task: Task, folds: list[dict], table: Columns) -> dict[str, Scores]:
    """Keep the luck of the test split apart from the luck of training."""
    by_fold = defaultdict(list)
    for fold in folds:
        by_fold[fold["fold"]].append(fold["scores"])
    deviations = {"fold_deviation": _over([_over(seeds, fmean) for seeds in by_fold.values()], pstdev)}
    if len(set(table["seed"])) > 1:
        by_seed = [task.scores(part) for part in grouped(table, "seed").values()]
        deviations |= {"seed_mean": _over(by_seed, fmean), "seed_deviation": _over(by_seed, pstdev)}
    return deviations


def _notes_on_models(final: dict | None, init: str | None) -> list[str]:
    if final is None:
        return []
    notes = ["`predict` uses one final model, which trained on every utterance."]
    if final["history"][-1].get("start_share") and not init:
        notes.append("It starts from the ready model, which its validation favoured.")
    return notes


def _untested(task: Task, validation: Columns | None, count: int) -> dict[str, Any]:
    """Give the figures of a run without a test split, which may still have validated itself."""
    figures: dict[str, Any] = {"n": count, "scores": {}, "intervals": {}, "resampled": None, "baselines": {}}
    if validation is None:
        return figures | {"validation": {}, "by_corpus": {}}
    return figures | {"validation": task.scores(validation), "by_corpus": by_corpus(task, validation)}


def _baselines(task: Task, results: Sequence[dict]) -> dict[str, Scores]:
    tables = {name: [result["baselines"][name] for result in results] for name in results[0]["baselines"]}
    scores = {name: task.scores(stacked(folds)) for name, folds in tables.items()}
    if "constant" in tables:
        # Each fold has a constant of its own. Pooled, those would seem to rank the rows, and backwards.
        by_fold = _over([task.scores(fold) for fold in tables["constant"]], fmean)
        scores["constant"] |= {name: value for name, value in by_fold.items() if name.startswith(task.rankings)}
    return scores


def _over(folds: Sequence[Scores], statistic: Callable[[list[float]], float]) -> Scores:
    scores: Scores = {}
    for name in folds[0]:
        defined = [value for value in (fold[name] for fold in folds) if value is not None]
        scores[name] = statistic(defined) if defined else None
    return scores
