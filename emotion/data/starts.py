"""What each training of a run starts from: nothing, the ready model, or the run that `--init` names."""

from emotion.corpora.base import Corpus
from emotion.corpora.origin import Origin
from emotion.data.config import Config
from emotion.data.earlier import EarlierRun
from emotion.data.linear_start import Start
from emotion.data.splits import Fold
from emotion.data.survey import Survey
from emotion.errors import require
from emotion.features.table import Slots
from emotion.models.base import Model

NO_SHARED_LABELS = "A frozen probe has only its head to pass on, so --init needs one encoder and two shared labels."


class Starts:
    """It starts a training from nothing, or adds the ready model's logits where the model takes them."""

    speakers_are_new = True  # whether the starting weights are known never to have heard a test speaker

    def __init__(self, config: Config, corpus: Corpus, survey: Survey, slots: Slots) -> None:
        may_start = config.model_class.starts_from_ready(config.model) and not (config.data.pca or config.data.enroll)
        self._ready = Start.find(corpus, slots, survey) if may_start else None
        self.digests = [self._ready.digest] if self._ready else []

    def linear(self, training: int) -> Start | None:
        """Return the weights that a model which is solved in closed form may add to its own."""
        return self._ready

    def initialise(self, model: Model, training: int) -> None:
        """Set the weights that a model trains from."""

    def origin(self, own: Origin, model: Model, training: int) -> Origin:
        """Add what the model has heard through its start."""
        own.started_from_ready = model.start_share > 0
        return own


class StartsFromRun(Starts):
    def __init__(self, config: Config, corpus: Corpus, survey: Survey, slots: Slots, trainings: list[Fold]) -> None:
        self._run, self._labels = EarlierRun(config, corpus, survey, slots), corpus.labels
        choices = [self._run.choose(fold) for fold in trainings]
        self._models = [choice.saved for choice in choices]
        tested = [choice for choice, fold in zip(choices, trainings, strict=True) if fold.test]
        self.speakers_are_new = all(choice.speakers_are_new for choice in tested)
        self.digests = [saved.digest for saved in self._models]
        self._is_solved = config.model_class.is_solved(config.model)
        require(not self._is_solved or self.linear(0), NO_SHARED_LABELS)

    def linear(self, training: int) -> Start | None:
        return Start.of(self._models[training], self._labels, "x") if self._is_solved else None

    def initialise(self, model: Model, training: int) -> None:
        if not self._is_solved:
            self._run.copy_weights(self._models[training], model)

    def origin(self, own: Origin, model: Model, training: int) -> Origin:
        return Origin.joined([own, self._models[training].origin])


def starts_of(config: Config, corpus: Corpus, survey: Survey, slots: Slots, trainings: list[Fold]) -> Starts:
    if config.train.init:
        return StartsFromRun(config, corpus, survey, slots, trainings)
    return Starts(config, corpus, survey, slots)
