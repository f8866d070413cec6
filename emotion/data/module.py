"""The LightningDataModule that serves every corpus, one fold at a time."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from torch.utils.data import DataLoader

from emotion.config.options import COLOURS, DataOptions
from emotion.config.overrides import paths_in
from emotion.corpora import read_corpus
from emotion.corpora.origin import Origin
from emotion.data import feeding
from emotion.data.augment import CHANGES, check_augmentation, masked
from emotion.data.batches import ShuffledBatches, rounded_up
from emotion.data.config import Config
from emotion.data.converter import Converter
from emotion.data.extraction import fill_on_all_ranks
from emotion.data.feeding import Held, ReadAhead, TrainingBatches
from emotion.data.inner import fields_apart, inner_groups
from emotion.data.splits import PROTOCOLS, SPLITS, Fold, default_split, make_folds
from emotion.data.starts import starts_of
from emotion.data.survey import Survey
from emotion.data.versions import Versions
from emotion.devices.hardware import CPU, choose_device
from emotion.errors import refuse, require, some
from emotion.features.base import Feature
from emotion.features.extractor import Extractor
from emotion.features.padding import Batch
from emotion.features.preprocessor import Preprocessor
from emotion.features.table import FeatureTable, Rows, Slots, features_of
from emotion.media.front_end import FrontEnd
from emotion.models.base import Model, TrainingSet
from emotion.models.spec import Spec
from emotion.saving.formats import model_folders
from emotion.saving.mapped import Mapped
from emotion.saving.ready import READY
from emotion.tasks.base import Examples, examples_of
from emotion.utterance import files_of


class DataModule(pl.LightningDataModule):
    """It reads the corpus and makes the folds at once. `select` extracts the features and fits the scaling.

    Args:
        config: What `emotion.configure` returns.
    """

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config, self.device = config, choose_device(config.device)
        features = _build_features(config)
        self.converter = Converter(Path(config.data.converter).expanduser()) if config.data.converter else None
        corpus = read_corpus(config.data)
        self.task_type = config.model_class.task_type(corpus)
        self.task_type.check(corpus)
        self.features = {name: feature.adapted(corpus.utterances).on(self.device) for name, feature in features.items()}

        self.survey = Survey.for_features(corpus.utterances, self.features.values(), config.data)
        self.notes = list(self.survey.notes)
        self.front_end = self._choose_front_end()
        utterances, notes = self.survey.marked_for(self.front_end)
        self.notes += notes
        self.corpus = replace(corpus, utterances=utterances)
        self.task_type.check(self.corpus)  # again, since the survey may have left some out

        options, folds = self._make_folds(self._data_options())
        init = config.train.init if config.train.init == READY else _full_path(config.train.init)
        self.config = replace(config, data=options, train=replace(config.train, init=init))
        require(not options.enroll or all(u.speaker for u in utterances), "data.enroll needs each utterance's speaker.")
        self._plan(folds)
        self._slots = [self._slots_for(fold) for fold in self.trainings]
        check_augmentation(options, features_of(self._slots[0]))
        self.starts = starts_of(self.config, self.corpus, self.survey, self._slots[0], self.trainings)

        trained = {key for fold in self.trainings for key in fold.train}
        self.versions = Versions(utterances, trained, self.survey, options)
        self.table = FeatureTable(self.versions.utterances, Extractor(self.front_end, self.survey.contents))
        self._selected: int | None = None

    def _plan(self, folds: list[Fold]) -> None:
        """Set the folds that are tested, and all the trainings, of which the last may be a final one on everything."""
        self._folds_as_made, self.folds = folds, folds
        validates_itself = self.config.model_class.validates_itself(self.config.model)
        has_official_validation = self.config.data.split == "official" and any(
            u.subset == "validation" for u in self.corpus.utterances
        )
        if not self.config.train.validate or (validates_itself and not has_official_validation):
            self.folds = [fold.without_validation() for fold in folds]
        self.trainings = list(self.folds)
        if (validates_itself and self.config.data.trains_on_all) or not folds:
            self.trainings.append(Fold([u.id for u in self.corpus.utterances], [], []))

    def _choose_front_end(self) -> FrontEnd:
        options, sounds = self.config.data, self.survey.other_sounds()
        if sounds:
            self.notes.append(f"There is often no speech in {some(sounds)}, so the model will answer for any sound.")
        raw = self.converter.models[0].front_end.raw if self.converter else options.raw_audio
        require(raw or not options.raw_audio, "data.raw_audio needs a converter that was fitted with it too.")
        return FrontEnd(raw, speech_only=not sounds, margin_s=options.margin)

    def _data_options(self) -> DataOptions:
        options = _with_absolute_paths(self.config.data)
        if "audio" in self.survey.sources or "data.augment" in self.config.changed:
            return options
        # The model's default copies need audio, which its inputs do not read.
        return replace(options, augment=[name for name in options.augment if name not in CHANGES])

    def _make_folds(self, options: DataOptions) -> tuple[DataOptions, list[Fold]]:
        """Return the folds, and the options with the split that they come from."""
        if self.converter:
            if self.converter.models[0].origin.synthetic and not self.corpus.synthetic:
                self.notes.append("The converter was trained on the synthetic demo corpus.")
            inherited = self.converter.inherit(options, self.survey.hashes)
            if inherited:
                self.notes.append("The folds are the converter's.")
                return inherited
        if not options.split:
            split, reason = default_split(self.corpus, self.survey.recordings)
            options = replace(options, split="holdout" if options.inner_folds and split != "official" else split)
            if reason:
                self.notes.append(reason)
        return options, make_folds(self.corpus.utterances, self.survey.recordings, options)

    def _slots_for(self, fold: Fold) -> Slots:
        features = dict(self.features)
        if self.converter:
            converters = self.converter.safe_for(fold, self.survey)
            features |= {name: f.through(converters) for name, f in features.items() if isinstance(f, Mapped)}
        slots = {slot: [features[name] for name in names] for slot, names in self.config.inputs.items()}
        for slot, own in slots.items():
            are_alike = len({feature.sequence for feature in own}) == 1
            require(are_alike, f"inputs.{slot} joins a frame sequence with one vector per utterance.")
        return slots

    def features_in(self, fold: int) -> list[Feature]:
        return features_of(self._slots[fold])

    def input_files(self) -> list[Path]:
        """List every file and folder that the run reads."""
        converters = model_folders(self.converter.path) if self.converter else []
        return [*paths_in(self.config.to_dict()), *self.config.files, *converters, *files_of(self.corpus.utterances)]

    def select(self, fold: int = 0) -> Spec:
        """Serve this fold from now on, and return the spec of a model for it. A final training comes after the last."""
        require(0 <= fold < len(self.trainings), f"There is no fold {fold}: they run from 0 to {self.last_fold}.")
        if fold == self._selected:
            return self.spec
        options, self.fold, self.slots = self.config.data, self.trainings[fold], self._slots[fold]
        failures = fill_on_all_ranks(self.table, features_of(self.slots))
        refuse("These utterances cannot be used:", self.table.describe(failures))
        self._splits = {name: self._rows(self.fold, name) for name in SPLITS}
        train = self.split("train")
        self.preprocessor = Preprocessor.fit(train, options.pca, options.enroll)
        task = self.task_type.fit(self.corpus, train.utterances, self.preprocessor, self.config.train)
        self.spec: Spec = Spec.of(self.preprocessor, task)
        self._selected = fold
        return self.spec

    def build_model(self) -> Model:
        """Return a model for the selected fold, with the weights that it starts from."""
        model = self.config.build_model(self.spec)
        self.starts.initialise(model, self._selected or 0)
        return model

    def origin_of(self, model: Model) -> Origin:
        """Return what a model of the selected fold has heard."""
        survey, seen = self.survey, self.fold.train + self.fold.validation
        own = Origin.of(self.corpus, [survey.usable[key] for key in seen], survey.hashes, survey.clips(seen))
        return self.starts.origin(own, model, self._selected or 0)

    @property
    def last_fold(self) -> int:
        return max(0, len(self.folds) - 1)

    def _rows(self, fold: Fold, split: str) -> Rows:
        rows = Rows(self.table, self.slots, self.versions.rows_of(getattr(fold, split), split))
        if not self.config.data.enroll:
            return rows
        # A speaker enrols with all their clips, under the split's own condition and without the augmented copies.
        plain = self.versions.rows_of(self.versions.rows, "test" if split == "test" else "validation")
        return rows.enrolled(rows.only(plain).speaker_means())

    def split(self, name: str) -> Rows:
        """Return the rows of "train", "validation" or "test". Only the first has augmented copies."""
        return self._splits[name]

    def originals(self) -> Rows:
        """Return a row for each utterance, without copies."""
        return Rows(self.table, self.slots, self.versions.rows_of(self.versions.rows, "validation"))

    def batch(self, rows: Rows, max_frames: int | None = None) -> Batch:
        return self.preprocessor.batch(rows, max_frames) | self.spec.task.targets(rows.utterances)

    def examples(self, split: str) -> Examples:
        """Return a split for the baselines, which need validation rows even where the model does not."""
        fold = self._folds_as_made[self._selected or 0]
        return examples_of(self._rows(fold, split), self.preprocessor, self.spec.task)

    def training_set(self) -> TrainingSet:
        parts, usable = self.split("train").by_length(4096), self.survey.usable
        # The final training mirrors the test split of the first fold.
        mirrored = self.fold if self.fold.test else self.trainings[0]
        fields = fields_apart([usable[key] for key in mirrored.train], [usable[key] for key in mirrored.test])
        groups = inner_groups([usable[key] for key in self.fold.train], self.survey.recordings, fields)
        originals = set(self.versions.rows_of(self.fold.train, "validation"))
        start = self.starts.linear(self._selected or 0)
        return TrainingSet(
            batches=map(self.batch, parts),
            groups=[groups[utterance.id] for part in parts for utterance in part.utterances],
            originals=[self.table.utterances[n] if n in originals else None for part in parts for n in part.numbers],
            start=start.scaled_for(self.preprocessor) if start else {},
        )

    def setup(self, stage: str | None = None) -> None:
        self.select(self._selected or 0)
        model = self.trainer.lightning_module if self.trainer else None
        if stage == "fit" and isinstance(model, Model):
            model.receive(self.training_set)

    def train_dataloader(self) -> TrainingBatches:
        rows, options = self.split("train"), self.config.train
        device = self.trainer.strategy.root_device if self.trainer else CPU
        inputs: Held | ReadAhead = ReadAhead(rows, self.preprocessor, options.max_frames)
        is_solved = self.config.model_class.is_solved(self.config.model)  # then it takes a single batch
        if self.table.nbytes <= feeding.HELD_BYTES and not is_solved:
            inputs = Held(rows, self.preprocessor, device, options.max_frames)

        def finish(batch: Batch, numbers: list[int]) -> Batch:
            return rounded_up(masked(batch, self.config.data)) | self.spec.task.targets(rows.only(numbers).utterances)

        return TrainingBatches(ShuffledBatches(rows.numbers, rows.lengths(), options), inputs, finish)

    def val_dataloader(self) -> DataLoader:
        return self._ordered_loader(self.split("validation"))

    def test_dataloader(self) -> DataLoader:
        return self._ordered_loader(self.split("test"))

    def _ordered_loader(self, rows: Rows) -> DataLoader:
        parts: Any = rows.by_length()
        collate: Any = self.batch
        # It has its own generator: a draw from the global one would come at another moment in a resumed fold.
        return DataLoader(parts, batch_size=None, collate_fn=collate, generator=torch.Generator())


def _build_features(config: Config) -> dict[str, Feature]:
    features = {name: config.build_feature(name) for names in config.inputs.values() for name in names}
    mapped = [name for name, feature in features.items() if isinstance(feature, Mapped)]
    require(config.data.converter or not mapped, f"The feature {some(mapped)} needs --converter RUN.")
    for name in config.data.given:
        is_used = any(feature.source == f"given.{name}" for feature in features.values())
        require(is_used, f"data.given.{name} would do nothing. Name it as an input: inputs.SLOT=given:{name}.")
    return features


def _with_absolute_paths(options: DataOptions) -> DataOptions:
    """Spell out the paths, so that the config repeats the run from any folder."""
    keys = ("source", "root", "converter", "split", "noise", "votes")
    paths = {key: _full_path(getattr(options, key)) for key in keys}
    given = {name: _full_path(path) for name, path in options.given.items()}
    return replace(options, also=list(map(_full_path, options.also)), given=given, **paths)


def _full_path(name: Any) -> Any:
    if not name or name in ("demo", *PROTOCOLS, *COLOURS):
        return name
    path = Path(name).expanduser()
    return str(path.resolve()) if path.exists() else name
