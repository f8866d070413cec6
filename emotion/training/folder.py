"""The folder of a run in training: whose it is, and who may write what."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from emotion import ranks
from emotion.data.module import DataModule
from emotion.data.splits import SPLIT_OPTIONS
from emotion.errors import EmotionError, require
from emotion.files import digest, folder_name, read_json, remove, write_json, write_text
from emotion.inference.saved import FORMAT
from emotion.run import Run
from emotion.training.tracking import sweep_trial

OURS = re.compile(r"summary\.json|report\.html|predictions\.csv|config\.yaml|folds\.json|fold-\d+(-seed-\d+)?")


class RunFolder:
    def __init__(self, data: DataModule, out: str | Path | None) -> None:
        self.data, config, trial = data, data.config, sweep_trial()
        usual = Path("runs", folder_name(config.name, data.corpus.name, digest(config.to_dict())[:8], trial))
        self.path = Path(out).expanduser() / folder_name(trial) if out else usual
        self.run, seeds = Run(self.path), config.train.seeds
        self.folds = {
            (fold, seed): self.path / (f"fold-{fold}" if seed == seeds[0] else f"fold-{fold}-seed-{seed}")
            for fold in range(len(data.folds))
            for seed in seeds
        }
        require(not self.path.is_file(), f"--out {self.path} is a file.")
        inside = config.data.converter and Path(config.data.converter).is_relative_to(self.path.resolve())
        require(not inside, "--out would replace the converter.")

    @cached_property
    def identity(self) -> dict[str, str]:
        """What must be unchanged for a run to resume. Data is known by content, so it may move."""
        data, config = self.data, self.data.config.to_dict()
        config["data"] |= dict.fromkeys(["source", "also", "given", "root", "split", "converter", "noise"])
        utterances = [
            (u.id, u.label, u.scores, u.speaker, u.session, data.survey.contents(u.id)) for u in data.corpus.utterances
        ]
        features = [[feature.key for feature in data.inputs_for(fold).features] for fold in range(len(data.folds))]
        return {
            "config": digest(config, features),
            "corpus": digest(utterances, [repr(u.perturbations) for u in data.store.utterances]),
            "split": digest([asdict(fold) for fold in data.folds]),
        }

    def is_done(self, overwrite: bool) -> bool:
        if overwrite or not self._contents():
            return False
        with self._turn():
            return self._holds_this_run(overwrite) and self.run.finished

    @contextmanager
    def claimed(self, only: int | None, overwrite: bool) -> Iterator[list[tuple[int, int, Path]]]:
        """The folds left to train, of all or of `only` one, locked against other processes."""
        if ranks.rank():
            yield []
            return
        mine = {key: folder for key, folder in self.folds.items() if only in (None, key[0])}
        with ExitStack() as locks:
            with self._turn():
                # Each job of an array may say --overwrite, and must leave the others' folds alone.
                fresh = not self._holds_this_run(overwrite) or (overwrite and only is None)
                names = {folder.name for folder in mine.values()}
                with ExitStack() as others:
                    for name in names | {lock.name for lock in self.path.glob(".locks/fold-*") if fresh}:
                        (locks if name in names else others).enter_context(self._lock(name))
                    if fresh:
                        self._start()
                if overwrite:
                    for path in (self.path / "summary.json", *mine.values()):
                        remove(path)
                for draft in [d for folder in (self.path, *mine.values()) for d in folder.glob(".draft-*")]:
                    remove(draft)  # left by a process that was killed
                write_text(self.path / "config.yaml", self.data.config.to_yaml())
            yield [(*key, folder) for key, folder in mine.items() if not (folder / "result.json").is_file()]

    def finish(self, summarise: Callable[[DataModule, Path, list[Path]], None]) -> None:
        """Summarise the run if every fold is done."""
        with self._turn():
            if all((folder / "result.json").is_file() for folder in self.folds.values()):
                summarise(self.data, self.path, list(self.folds.values()))

    def _holds_this_run(self, overwrite: bool) -> bool:
        """Whole or in part. Anything else there is refused, unless it may be overwritten."""
        if not self._contents():
            return False
        problem: str | None = "has files that a run would replace"
        if (self.path / "folds.json").is_file() and not (overwrite and not self._readable()):
            stored = read_json(self.path / "folds.json")["identity"]
            problem = next((f"holds a run with another {k}" for k, v in self.identity.items() if stored[k] != v), None)
        require(
            overwrite or not problem, f"{self.path} {problem}. Choose another --out, or replace it with --overwrite."
        )
        return not problem

    def _readable(self) -> bool:
        try:
            return "identity" in read_json(self.path / "folds.json")
        except EmotionError:
            return False

    def _start(self) -> None:
        # The summary goes first and comes last, so a folder that has one is whole.
        for path in sorted(self._contents(), key=lambda path: (path.name != "summary.json", path.name == "folds.json")):
            remove(path)
        data = self.data
        options = {key: getattr(data.config.data, key) for key in SPLIT_OPTIONS}
        record = {"format": FORMAT, "identity": self.identity, "folds": [asdict(fold) for fold in data.folds]}
        write_json(self.path / "folds.json", record | {"options": options, "recordings": data.prints})

    def _contents(self) -> list[Path]:
        return [path for path in self.path.glob("*") if OURS.fullmatch(path.name)]

    def _turn(self) -> FileLock:
        """Held briefly, to start or to summarise."""
        return FileLock(self.path / ".locks/run")

    @contextmanager
    def _lock(self, name: str) -> Iterator[None]:
        try:
            with FileLock(self.path / ".locks" / name, blocking=False):
                yield
        except Timeout as error:
            raise EmotionError(f"Another process is training in {self.path}.") from error
