"""Weights & Biases: one run for all folds. It is told what is already on disk, so its failure loses nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from emotion.config.overrides import flatten
from emotion.devices import ranks
from emotion.evaluation.run import Run
from emotion.runtime.progress import notify
from emotion.storage.files import folder_name, read_json
from emotion.training.folder import RunFolder


def sweep_trial() -> str:
    """Return the id that a sweep agent gave this process, if one started it."""
    return os.environ.get("WANDB_RUN_ID", "") if os.environ.get("WANDB_SWEEP_ID") else ""


class Tracker:
    def __init__(self, enabled: bool, artifact: bool) -> None:
        self.enabled, self.artifact = enabled, artifact
        self.client: Any = None
        self.logged: set[str] = set()

    @contextmanager
    def following(self, folder: RunFolder) -> Iterator[None]:
        self.folder, status = folder, 1
        if self.enabled and ranks.is_first():
            with _harmless():
                import wandb

                self.client = wandb.init(
                    project=os.environ.get("WANDB_PROJECT", "emotion"),
                    name=folder.path.name,
                    config=flatten(folder.data.config.to_dict()),
                    settings=wandb.Settings(console="off"),  # forked folds must not write to its socket
                )
        try:
            yield
            status = 0
            self.log_folds()
            if self.client and folder.run.finished:
                with _harmless():
                    self._log_result(folder.run)
        finally:
            if self.client:
                with _harmless():
                    self.client.finish(status)

    def log_folds(self) -> None:
        if not self.client:
            return
        for fold in self.folder.folds.values():
            if fold.name not in self.logged and (fold / "result.json").is_file():
                self.logged.add(fold.name)
                with _harmless():
                    self.client.define_metric(f"{fold.name}/*", step_metric=f"{fold.name}/epoch")
                    for row in read_json(fold / "result.json")["history"]:
                        self.client.log({f"{fold.name}/{name}": value for name, value in row.items()})

    def _log_result(self, run: Run) -> None:
        import wandb

        summary = run.summary
        rows = {"validation": summary["validation"], "test": summary["scores"], **summary["baselines"]}
        if summary.get("tuning"):
            del rows["test"]
        self.client.log({f"{split}/{key}": value for split, row in rows.items() for key, value in row.items()})
        self.client.summary.update({key: summary[key] for key in ("protocol", "speakers_heard", "synthetic", "n")})
        labels = summary["labels"]
        if labels and summary["scores"]:
            truth, guess = ([labels.index(name) for name in run.columns[key]] for key in ("label", "prediction"))
            self.client.log({"confusion_matrix": wandb.plot.confusion_matrix(None, truth, guess, labels)})
        if self.artifact:
            artifact = wandb.Artifact(folder_name(summary["model"], self.client.id), type="model")
            artifact.add_file(str(run.path / "summary.json"))
            for fold in self.folder.folds.values():
                artifact.add_dir(str(fold / "model"), f"{fold.name}/model")
            self.client.log_artifact(artifact)


@contextmanager
def _harmless() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        notify(f"W&B failed, and the run goes on without it: {error}. The same command sends a finished run.")
