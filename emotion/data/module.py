"""The LightningDataModule that serves every corpus, one fold at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from torch.utils.data import DataLoader

from emotion.config import Config
from emotion.corpora import read_corpus
from emotion.data.augment import augmented_copies, check_augmentation, masked
from emotion.data.batches import ShuffledBatches, rounded_up
from emotion.data.converter import Converter
from emotion.data.noise import Noise
from emotion.data.recordings import Survey
from emotion.data.splits import PROTOCOLS, Fold, default_split, make_folds
from emotion.errors import refuse, require, some
from emotion.features.inputs import Batch, Inputs, batches_by_length
from emotion.features.store import FeatureStore
from emotion.inference.mapped import Mapped
from emotion.models.base import Spec
from emotion.options import COLOURS, DataOptions
from emotion.tasks.base import Examples
from emotion.utterance import Utterance


class DataModule(pl.LightningDataModule):
    """Reads the corpus and makes the folds at once. `select` extracts features and fits the scaling."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        features = {name: config.build_feature(name) for names in config.inputs.values() for name in names}
        mapped = [name for name, feature in features.items() if isinstance(feature, Mapped)]
        require(config.data.converter or not mapped, f"The feature {some(mapped)} needs --converter RUN.")
        for name in config.data.given:
            used = any(feature.source == f"given.{name}" for feature in features.values())
            require(used, f"data.given.{name} would do nothing. Name it as an input: inputs.SLOT=given:{name}.")
        converter = Converter(Path(config.data.converter).expanduser()) if config.data.converter else None
        self.corpus = read_corpus(config.data)
        self.task_type = config.model_class.task_type(self.corpus)
        self.task_type.check(self.corpus)

        self.store = FeatureStore(self.corpus.utterances)
        self._features = {name: feature.adapted(self.corpus.utterances) for name, feature in features.items()}
        self.survey = Survey(self.store, self._features.values(), config.data)
        self.rows, self.prints, self.notes = self.survey.rows, self.survey.prints, self.survey.notes
        self.corpus = replace(self.corpus, utterances=self._utterances(list(self.rows.values())))
        self.task_type.check(self.corpus)
        self.recordings = {key: prints[0] for key, prints in self.prints.items()}
        utterances = self.corpus.utterances

        options = _absolute(config.data)
        if converter and (inherited := converter.inherit(options, self.prints)):
            options, self.folds = inherited
            self.notes.append("The folds are the converter's.")
        else:
            options = replace(options, split=options.split or default_split(self.corpus))
            self.folds = make_folds(utterances, self.recordings, options)
        self.config = replace(config, data=options)
        self._converters = (
            [converter.safe_for(fold, utterances, self.prints) for fold in self.folds] if converter else []
        )
        if converter and converter.models[0].origin.synthetic and not self.corpus.synthetic:
            self.notes.append("The converter was trained on the synthetic demo corpus.")
        require(not options.enroll or all(u.speaker for u in utterances), "data.enroll needs each utterance's speaker.")
        self._sides = self._copies(options)
        self._selected: int | None = None

    def _copies(self, options: DataOptions) -> dict[str, dict[str, list[int]]]:
        """The store's rows that stand for each id on each side: it or its noisy twin, and in training its copies."""
        noise, sides = Noise(options) if options.noise else None, defaultdict[str, dict](dict)
        trained = {key for fold in self.folds for key in fold.train}
        enrolment = defaultdict[tuple[str | None, bool], list[int]](list)
        for key, row in self.rows.items():
            utterance, recording = self.store.utterances[row], self.recordings[key]
            copies = augmented_copies(utterance, recording, options) if key in trained else []
            tested = self.store.add(noise.added_to(utterance, recording)) if noise else row
            if noise and options.noise_side == "both":
                copies, row = [noise.added_to(copy, recording) for copy in copies], tested
            sides["test"][key], sides["validation"][key] = [tested], [row]
            sides["train"][key] = [row, *map(self.store.add, copies)]
            for rows in {tested: [tested], row: sides["train"][key]}.values():
                # A speaker enrols under the same noise, and without the augmented copies.
                (own := enrolment[utterance.speaker, rows[0] == tested]).append(rows[0])
                self.store.own_clips |= dict.fromkeys(rows, own)
        return sides

    def inputs_for(self, fold: int) -> Inputs:
        features = {
            name: feature.through(self._converters[fold]) if isinstance(feature, Mapped) else feature
            for name, feature in self._features.items()
        }
        return Inputs(
            {slot: [features[name] for name in names] for slot, names in self.config.inputs.items()},
            enroll=self.config.data.enroll,
        )

    def select(self, fold: int = 0) -> Spec:
        """Serve this fold from now on, and return the spec of a model for it."""
        require(0 <= fold < len(self.folds), f"There is no fold {fold}: they run from 0 to {len(self.folds) - 1}.")
        if fold != self._selected:
            self.fold: Fold = self.folds[fold]
            self.inputs = self.inputs_for(fold)
            names = [name for names in self.config.inputs.values() for name in names]
            for name, feature in zip(names, self.inputs.features, strict=True):
                self.store.extract(feature, range(len(self.store.utterances)), f"Extracting {name}")
            failed = [row for row in self.store.failures if self.store.utterances[row].id in self.rows]
            refuse("These utterances cannot be used:", [self.store.problem(row) for row in failed])
            check_augmentation(self.config.data, self.inputs)
            train = self.side("train")
            self.inputs.fit(self.store, train, self.config.data.pca)
            task = self.task_type.fit(self.corpus, self._utterances(train), self.inputs, self.config.train)
            self.spec, self._selected = Spec(self.inputs, task), fold
        return self.spec

    def setup(self, stage: str | None = None) -> None:
        self.select(self._selected or 0)

    def side(self, name: str) -> list[int]:
        """The store's rows on the "train", "validation" or "test" side. Only the first has augmented copies."""
        return [row for key in getattr(self.fold, name) for row in self._sides[name][key]]

    def groups(self, rows: Sequence[int]) -> list[str]:
        """What a model's own cross-validation must keep together to mirror this fold's."""
        field = self.fold.grouped_by
        return [getattr(u, field) if field else self.recordings[u.id] for u in self._utterances(rows)]

    def batch(self, rows: Sequence[int], max_frames: int | None = None) -> Batch:
        return self.inputs.batch(self.store, rows, max_frames=max_frames) | self.spec.task.targets(
            self._utterances(rows)
        )

    def examples(self, name: str) -> Examples:
        return self.spec.examples(self.store, self.side(name))

    def train_dataloader(self) -> DataLoader:
        rows = self.side("train")
        batches = ShuffledBatches(rows, self.inputs.lengths(self.store, rows), options := self.config.train)
        return self._loader(
            batches, lambda rows: rounded_up(masked(self.batch(rows, options.max_frames), self.config.data))
        )

    def val_dataloader(self) -> DataLoader:
        return self._ordered_loader("validation")

    def test_dataloader(self) -> DataLoader:
        return self._ordered_loader("test")

    def _ordered_loader(self, name: str) -> DataLoader:
        rows = self.side(name)
        return self._loader(batches_by_length(rows, self.inputs.lengths(self.store, rows)), self.batch)

    def _loader(self, batches: Iterable[list[int]], collate: Callable[[list[int]], Batch]) -> DataLoader:
        rows: Any = range(len(self.store.utterances))
        # Its own generator: a draw from the global one would come at another moment in a resumed fold.
        return DataLoader(rows, batch_sampler=batches, collate_fn=collate, generator=torch.Generator())

    def _utterances(self, rows: Sequence[int]) -> list[Utterance]:
        return [self.store.utterances[row] for row in rows]


def _absolute(options: DataOptions) -> DataOptions:
    """With absolute paths, so that the config repeats the run from any folder."""

    def full(name: Any) -> Any:
        known = not name or name in ("demo", *PROTOCOLS, *COLOURS) or not Path(name).expanduser().exists()
        return name if known else str(Path(name).expanduser().resolve())

    paths = {key: full(getattr(options, key)) for key in ("source", "root", "converter", "split", "noise")}
    given = {name: full(path) for name, path in options.given.items()}
    return replace(options, also=list(map(full, options.also)), given=given, **paths)
