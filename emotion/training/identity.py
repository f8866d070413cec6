"""What makes two runs the same run, on any machine and wherever the data lies."""

from dataclasses import asdict

from emotion.data.module import DataModule
from emotion.media import front_end
from emotion.storage.code import code_digest, named_files
from emotion.storage.files import digest

PATH_OPTIONS = ("source", "also", "given", "root", "split", "converter", "noise", "votes")
DIFFERENCES = {
    "config": "another config",
    "corpus": "another corpus",
    "split": "another split",
    "code": "another version of the model's code",
    "files": "other starting weights",
}

Identity = dict[str, str]  # a hash for each key of DIFFERENCES


def identity_of(data: DataModule) -> Identity:
    model_class: type = data.config.model_class
    options = data.config.to_dict()
    options["data"] |= dict.fromkeys(PATH_OPTIONS)  # what they name is hashed by its content
    options["train"]["init"] = None
    features = [[feature.identity for feature in data.features_in(fold)] for fold in range(len(data.trainings))]
    utterances = [
        (u.id, u.label, u.scores, u.votes, u.speaker, u.session, data.survey.content(u.id))
        for u in data.corpus.utterances
    ]
    return {
        "config": digest(options, features, front_end.VERSION),
        "corpus": digest(utterances, [repr(u.perturbations) for u in data.table.utterances]),
        "split": digest([asdict(fold) for fold in data.folds]),
        "code": code_digest(model_class),
        "files": digest(named_files(data.config.model_options), data.starts.digests),
    }


def difference(stored: Identity, current: Identity) -> str | None:
    """Say how a stored run differs from the current one, if it does."""
    return next((words for key, words in DIFFERENCES.items() if stored.get(key) != current[key]), None)
