"""A trained converter as the source of a classifier's folds and mapped features."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from emotion.data.recordings import Prints
from emotion.data.splits import SPLIT_OPTIONS, Fold
from emotion.errors import EmotionError, require
from emotion.files import read_json
from emotion.inference.predictor import load
from emotion.inference.saved import SavedModel
from emotion.options import DataOptions
from emotion.tasks import Conversion
from emotion.utterance import Utterance

SIDES = ("train", "validation", "test")


class Converter:
    def __init__(self, path: Path) -> None:
        self.path, self.models = path, load(path).models
        first = self.models[0]
        require(isinstance(first.model.task, Conversion), f"--converter needs a bi_mgan run; {path} is {first.name}.")

    def inherit(self, options: DataOptions, prints: Prints) -> tuple[DataOptions, list[Fold]] | None:
        """The converter's own split, if this is its corpus and the options ask for no other."""
        if not (self.path / "folds.json").is_file():
            return None
        stored, defaults = read_json(self.path / "folds.json"), DataOptions()
        if any(getattr(options, key) not in (getattr(defaults, key), stored["options"][key]) for key in SPLIT_OPTIONS):
            return None
        folds = []
        for fold in stored["folds"]:
            known = {side: {digest for key in fold[side] for digest in stored["recordings"][key]} for side in SIDES}
            sides = {side: [key for key in prints if prints[key][0] in known[side]] for side in SIDES}
            if not all(sides.values()) or sum(map(len, sides.values())) != len(prints):
                return None
            folds.append(Fold(**fold | sides))
        # Of a run with several seeds, the first seed's models go with the folds.
        self.models = [load(self.path / f"fold-{number}").models[0] for number in range(len(folds))]
        return replace(options, **stored["options"]), folds

    def safe_for(self, fold: Fold, utterances: Sequence[Utterance], prints: Prints) -> list[SavedModel]:
        """The models that know nothing of this fold's test side. On their own folds, that is the fold's own."""
        tested = set(fold.test)
        speakers = {u.speaker for u in utterances if u.speaker and u.id in tested}
        if any(u.speaker in speakers for u in utterances if u.id not in tested):
            speakers = set()  # the split itself does not claim new speakers

        def leak(model: SavedModel) -> str | None:
            leaks = [f"utterance {key}" for key in fold.test if model.origin.has_recording(prints[key])]
            leaks += [f"speaker {name}" for name in sorted(speakers) if model.origin.has_speaker(name)]
            return leaks[0] if leaks else None

        if safe := [model for model in self.models if leak(model) is None]:
            return safe
        raise EmotionError(
            f"The converter {self.path} trained on the test {leak(self.models[0])}, so scores would leak. "
            "On its own corpus, leave out --split to inherit its folds. If two people share a name, rename one."
        )
