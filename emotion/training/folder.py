"""The folder of a run in training: whose it is, and who may write what."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import asdict
from pathlib import Path

from filelock import FileLock

from emotion.data.module import DataModule
from emotion.data.splits import SPLIT_OPTIONS
from emotion.devices import ranks
from emotion.errors import EmotionError, require
from emotion.evaluation import layout
from emotion.evaluation.run import Run
from emotion.saving.formats import FORMAT
from emotion.storage.files import PathLike, digest, folder_name, naming, remove_drafts
from emotion.storage.locks import alone
from emotion.storage.outputs import remove_ours, require_no_inputs, require_ours, write_json, write_text
from emotion.training.identity import difference, identity_of


class RunFolder:
    def __init__(self, data: DataModule, out: PathLike | None, trial: str) -> None:
        self.data, self.identity = data, identity_of(data)
        if out:
            self.path = Path(out).expanduser() / folder_name(trial)
        else:
            name = folder_name(data.config.name, data.corpus.name, digest(self.identity)[:8], trial)
            self.path = Path("runs", name)
        require(not self.path.is_file(), f"--out {self.path} is a file.")
        self.run = Run(self.path)
        seeds = data.config.train.seeds
        self.folds = {
            (fold, seed): self.path / (f"fold-{fold}" if seed == seeds[0] else f"fold-{fold}-seed-{seed}")
            for fold in range(len(data.folds))
            for seed in seeds
        }
        if len(data.trainings) > len(data.folds):
            self.folds[len(data.folds), seeds[0]] = self.path / layout.FINAL

    def is_done(self, overwrite: bool) -> bool:
        """Tell whether this run is here and whole. Refuse a folder that the run may not write to."""
        may_be_starting = os.access(self.path / ".locks", os.W_OK)  # by another job of an array
        with self._turn() if may_be_starting else nullcontext():
            holds_this_run = self._check(overwrite)
        if overwrite or not holds_this_run:
            return False
        return all((self.path / name).is_file() for name in layout.RESULTS) and all(map(_is_whole, self.folds.values()))

    @contextmanager
    def claimed(self, only: int | None, overwrite: bool) -> Iterator[list[tuple[int, int, Path]]]:
        """Give the folds left to train, of all or of `only` one, locked against other processes."""
        if not ranks.is_first():
            yield []
            return
        last = self.data.last_fold  # its job also trains a final model
        mine = {key: folder for key, folder in self.folds.items() if only in (None, min(key[0], last))}
        with ExitStack() as locks:
            with self._turn():
                for folder in mine.values():
                    locks.enter_context(self._lock(folder.name))
                # Each job of an array may say --overwrite, and must leave the others' folds alone.
                if not self._check(overwrite) or (overwrite and only is None):
                    self._start(list(mine.values()))
                todo = {key: folder for key, folder in mine.items() if overwrite or not _is_whole(folder)}
                self._prepare(list(todo.values()), overwrite)
            yield [(fold, seed, folder) for (fold, seed), folder in todo.items()]

    def finish(self, summarise: Callable[[DataModule, Path, list[Path]], None]) -> None:
        """Summarise the run if every fold is done."""
        with self._turn():
            if all(map(_is_whole, self.folds.values())):
                summarise(self.data, self.path, list(self.folds.values()))

    def _check(self, overwrite: bool) -> bool:
        """Tell whether the folder holds this run, whole or in part, and refuse what may not be replaced."""
        record = layout.own_record(self.path / "folds.json")
        if record is None:  # then even a folder named fold-1 is a stranger's
            require_ours([*self._run_files(), *self.folds.values()])
            other = "other results" if any(map(Path.exists, self._run_files())) else None
        else:
            differs_by = difference(record["identity"], self.identity)
            other = differs_by and f"a run with {differs_by}"
        if other and not overwrite:
            raise EmotionError(f"{self.path} holds {other}. Choose another --out, or replace it with --overwrite.")
        return record is not None and not other

    def _start(self, locked: list[Path]) -> None:
        """Clear away any earlier run, and write this one's folds."""
        layout.adopt_format_1(self.path)
        old_folds = layout.fold_folders(self.path)
        self._require_replaceable([*self._run_files(), self.path / layout.ENCODERS], old_folds)
        with ExitStack() as locks:
            for name in {folder.name for folder in old_folds} - {folder.name for folder in locked}:
                locks.enter_context(self._lock(name))
            for path in (*(self.path / name for name in (*layout.RESULTS, layout.ENCODERS, layout.CLIPS)), *old_folds):
                remove_ours(path)
        data = self.data
        record = {
            "format": FORMAT,
            "identity": self.identity,
            "folds": [asdict(fold) for fold in data.folds],
            "options": {key: getattr(data.config.data, key) for key in SPLIT_OPTIONS},
            "recordings": data.survey.hashes,
        }
        write_json(self.path / "folds.json", record)

    def _prepare(self, folds: list[Path], overwrite: bool) -> None:
        """Remove the summary and whatever is stale in the folds that will train."""
        results = [self.path / name for name in layout.RESULTS]
        self._require_replaceable(results, folds if overwrite else [])
        remove_ours(self.path / "summary.json")
        remove_drafts(self.path)
        for folder in folds:
            remove_drafts(folder)
            remove_ours(folder if overwrite else folder / "result.json")
        if not self._has_this_config():
            self._require_replaceable([self.path / "config.yaml"], [])
            write_text(self.path / "config.yaml", self.data.config.to_yaml())

    def _require_replaceable(self, files: list[Path], folds: list[Path]) -> None:
        outputs = [*files, *(folder / name for folder in folds for name in layout.FOLD_FILES)]
        if self._has_this_config():  # it stays as it is
            outputs = [path for path in outputs if path.name != "config.yaml"]
        require_ours(outputs)
        require_no_inputs(outputs, self.data.input_files())

    def _has_this_config(self) -> bool:
        file = self.path / "config.yaml"
        return file.is_file() and file.read_text("utf-8", "replace") == self.data.config.to_yaml()

    def _run_files(self) -> list[Path]:
        return [self.path / name for name in layout.RUN_FILES]

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Hold the run briefly, to start or to summarise it."""
        with naming(self.path), FileLock(self.path / ".locks/run"):
            yield

    def _lock(self, name: str) -> AbstractContextManager[None]:
        return alone(self.path / ".locks" / name, f"training in {self.path}")


def _is_whole(fold: Path) -> bool:
    return all((fold / name).is_file() for name in layout.FOLD_RESULTS)
