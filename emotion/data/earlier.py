"""The earlier run that `--init` names, whose weights each training starts from."""

from dataclasses import replace
from typing import NamedTuple

from emotion.corpora.base import Corpus
from emotion.corpora.origin import Origin
from emotion.data.config import Config
from emotion.data.heard import has_name, heard_recordings, speakers_heard
from emotion.data.splits import Fold
from emotion.data.survey import Survey
from emotion.devices.seeds import own_random_numbers
from emotion.errors import EmotionError, require, some
from emotion.features.table import Slots
from emotion.models.base import Model
from emotion.saving.backend import TorchBackend
from emotion.saving.model import SavedModel
from emotion.saving.ready import locate, with_ready
from emotion.tasks import Classification


class Choice(NamedTuple):
    saved: SavedModel
    speakers_are_new: bool  # whether it is known never to have heard the test speakers


class EarlierRun:
    def __init__(self, config: Config, corpus: Corpus, survey: Survey, slots: Slots) -> None:
        self.name, self.config, self.corpus, self.survey = str(config.train.init), config, corpus, survey
        self.models = TorchBackend.load(locate(self.name), "cpu").models
        first = self.models[0]
        require(first.name == config.name, f"--init needs a run of {config.name}, and {self.name} is {first.name}.")
        has_pca = config.data.pca or any(scaler.pca is not None for scaler in first.preprocessor.scaler.values())
        require(not has_pca, "--init does not go with data.pca, whose axes differ from run to run.")
        if _recipes(slots) != _recipes(first.preprocessor.slots):
            raise self._misfit("other inputs or feature options")
        self._origins = [with_ready(saved.origin) for saved in self.models]
        self._heard = [heard_recordings(origin, survey) for origin in self._origins]

    def choose(self, fold: Fold) -> Choice:
        """Return the first of its models that knows nothing of this fold's test split."""
        usable = self.survey.usable
        tested = [usable[key] for key in fold.test]
        # Where the split itself trains on the test speakers, it makes no claim that they are new.
        new_speakers = {u.speaker for u in tested} - {usable[key].speaker for key in fold.train + fold.validation}
        leaks = []
        for saved, origin, heard in zip(self.models, self._origins, self._heard, strict=True):
            are_heard = speakers_heard(origin, self.corpus, tested, [usable[key] for key in heard])
            leaks = [f"utterance {key}" for key in fold.test if key in heard]
            if are_heard is not False:
                known = self._speakers_known(origin, heard)
                leaks += [f"speaker {name}" for name in sorted(known & new_speakers)]
            if not leaks:
                return Choice(saved, are_heard is False)
        raise EmotionError(
            f"{self.name} has heard the test {leaks[-1]}, so starting from it would inflate the score. "
            "If two people share a name, rename one."
        )

    def _speakers_known(self, origin: Origin, heard: set[str]) -> set[str]:
        """Name the corpus's speakers that a model has heard, by their recordings or by their names."""
        return {
            u.speaker
            for u in self.survey.usable.values()
            if u.speaker and (u.id in heard or has_name(origin, u.speaker))
        }

    def copy_weights(self, saved: SavedModel, model: Model) -> None:
        """Give the model the saved one's weights, but for a head of other labels or targets."""
        theirs, own = saved.model.learned(), model.learned()
        if saved.model.task.answer_format() != model.task.answer_format():
            theirs |= {name: own[name] for name in self._head_of(model)}
        if {name: value.shape for name, value in theirs.items()} != {name: value.shape for name, value in own.items()}:
            options = self.config.model_options
            changed = [f"model.{key}={value}" for key, value in saved.options.items() if options.get(key) != value]
            raise self._misfit(some(changed) or "another layout")
        model.restore(theirs)

    def _head_of(self, model: Model) -> list[str]:
        """Name the tensors that grow with the outputs, by building the same network with one more."""
        count = model.task.outputs + 1
        task = Classification([str(number) for number in range(count)], [1.0] * count)
        with own_random_numbers():
            wider = self.config.build_model(replace(model.spec, task=task)).learned()
        return [name for name, value in model.learned().items() if name in wider and wider[name].shape != value.shape]

    def _misfit(self, difference: str) -> EmotionError:
        return EmotionError(f"The weights of {self.name} do not fit: it has {difference}. Give this run the same.")


def _recipes(slots: Slots) -> dict[str, list[dict]]:
    """Describe the features, less what only says where an encoder lies or how exactly it runs."""
    incidental = dict.fromkeys(("precision", "revision"))
    return {slot: [{"name": f.registered_name} | f.recipe() | incidental for f in own] for slot, own in slots.items()}
