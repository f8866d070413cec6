"""A trained converter as the source of a classifier's folds and mapped features."""

from dataclasses import replace
from pathlib import Path

from emotion.config.options import DataOptions
from emotion.data.splits import SPLIT_OPTIONS, SPLITS, Fold
from emotion.data.survey import Hashes, Survey
from emotion.errors import EmotionError, require
from emotion.saving.backend import TorchBackend
from emotion.saving.model import SavedModel
from emotion.storage.files import read_json


class Converter:
    def __init__(self, path: Path) -> None:
        self.path, self.models = path, TorchBackend.load(path, "cpu").models
        first = self.models[0]
        converts = first.preprocessor.slots.keys() == {"acoustic", "articulatory"} and first.model.task.any_slot
        require(converts, f"--converter needs a bi_mgan run; {path} is {first.name}.")

    def inherit(self, options: DataOptions, hashes: Hashes) -> tuple[DataOptions, list[Fold]] | None:
        """Return the converter's own split, if this is its corpus and the options ask for no other."""
        if not (self.path / "folds.json").is_file():
            return None
        stored, defaults = read_json(self.path / "folds.json"), DataOptions()
        for key in SPLIT_OPTIONS:
            if getattr(options, key) not in (getattr(defaults, key), stored["options"][key]):
                return None
        folds = []
        for fold in stored["folds"]:
            splits = {}
            for split in SPLITS:
                known = {digest for key in fold[split] for digest in stored["recordings"][key]}
                splits[split] = [key for key, own in hashes.items() if own[0] in known]
            if not all(splits.values()) or sum(map(len, splits.values())) != len(hashes):
                return None
            folds.append(Fold(**fold | splits))
        # Of a run with several seeds, the first seed's models go with the folds.
        self.models = [SavedModel.load(self.path / f"fold-{number}" / "model") for number in range(len(folds))]
        return replace(options, **stored["options"]), folds

    def safe_for(self, fold: Fold, survey: Survey) -> list[SavedModel]:
        """List the models that know nothing of this fold's test split. On their own folds, that is the fold's own."""
        speakers = {survey.usable[key].speaker or "" for key in fold.test} - {""}
        if any(survey.usable[key].speaker in speakers for key in fold.train + fold.validation):
            speakers = set()  # the split itself does not claim new speakers

        def leaks(model: SavedModel) -> list[str]:
            heard = {key for key in fold.test if model.origin.has_recording(survey.hashes[key])}
            heard |= model.origin.copies({key: survey.audio[key] for key in fold.test if key in survey.audio})
            known = [name for name in sorted(speakers) if model.origin.has_speaker(name)]
            return [*(f"utterance {key}" for key in sorted(heard)), *(f"speaker {name}" for name in known)]

        safe = [model for model in self.models if not leaks(model)]
        if not safe:
            raise EmotionError(
                f"The converter {self.path} trained on the test {leaks(self.models[0])[0]}, so scores would leak. "
                "On its own corpus, leave out --split to inherit its folds. If two people share a name, rename one."
            )
        return safe
