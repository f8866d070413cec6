"""Options that a user set and that the run will not use."""

from collections.abc import Iterator

from emotion.corpora.base import Corpus
from emotion.data.augment import CHANGES
from emotion.data.config import Config
from emotion.tasks import Task


def idle_notes(config: Config, corpus: Corpus, task: Task) -> list[str]:
    """Name each such option, with the reason."""
    reasons = dict(_idle(config, corpus))
    for key in ("train.balance", "train.label_smoothing", "train.loss"):
        if key not in task.options:
            reasons[key] = f"this is {type(task).__name__.lower()}"
    reasons |= config.model_class.idle_options(config.model)
    return [f"{key} has no effect: {reason}." for key, reason in reasons.items() if key in config.changed]


def _idle(config: Config, corpus: Corpus) -> Iterator[tuple[str, str]]:
    data, train = config.data, config.train
    if data.split not in ("speaker", "random"):
        yield "data.folds", f"the split is {data.split}"
    if data.split != "holdout":
        yield "data.holdout", "it goes with --split holdout"
    if CHANGES.keys().isdisjoint(data.augment):
        yield "data.copies", "data.augment names nothing that makes copies"
    if "crop" not in data.augment:
        yield "data.crop", "data.augment does not name crop"
    if not data.has_condition:
        yield "data.noise_side", "it goes with data.noise, data.reverb or data.phone"
    if "iemocap" not in corpus.parts:
        yield "data.excited", "it is for IEMOCAP"
        yield "data.improvised", "it is for IEMOCAP"
    if data.split == "none":
        for key in ("data.validation", "data.share", "train.patience", "train.repeats"):
            yield key, "the split is none"
    if not train.validate:
        yield "train.patience", "train.validate is false"
        yield "train.choose_after", "train.validate is false"
    elif train.patience or not train.cosine:
        yield "train.choose_after", "it goes with train.cosine and no train.patience"
