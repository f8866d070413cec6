"""Choosing the unlabelled clips that a model has most to learn from."""

from pathlib import Path
from typing import Any

import numpy as np

from emotion.config.options import DataOptions
from emotion.corpora.copies import connected, copy_links
from emotion.errors import EmotionError, NoSpeech, raise_it, require
from emotion.inference.answers import Labels
from emotion.inference.backend import Output
from emotion.inference.predictor import Predictor
from emotion.inference.sources import Inputs, OnError
from emotion.runtime.progress import progress_bar
from emotion.utterance import Utterance

Row = dict[str, Any]


def leads(probabilities: np.ndarray) -> np.ndarray:
    """Give, for (clips, labels), how far the likeliest label leads the next."""
    ordered = np.sort(probabilities, axis=1)
    return ordered[:, -1] - ordered[:, -2]


def suggest(model: Predictor, audio: Inputs, count: int = 50, *, on_error: OnError | None = None) -> list[Row]:
    """Return manifest rows for the closest calls, without silence, training clips, or a second copy of any.

    Args:
        model: What `emotion.load` returns.
        audio: Files, folders or manifests of unlabelled clips.
        count: How many to suggest.
        on_error: A function that receives the EmotionError of each bad input. Without it, the first is raised.
    """
    answers, report = model.info.answers, on_error or raise_it
    require(isinstance(answers, Labels) and "audio" in model.info.sources, "suggest needs a classifier of audio.")
    require(count >= 1, "--count must be at least 1.")
    utterances = {u.id: u for u in model.gather(audio, None, DataOptions(), report)}
    require(all(u.audio for u in utterances.values()), "suggest needs audio files, which a manifest can name.")
    probabilities, fingerprints = {}, {}
    with progress_bar("Predicting", len(utterances), keep=False) as advance:
        for clip, output in model.wholes(utterances.values()):
            advance()
            key = clip.utterance.id
            if isinstance(output, Output):
                probabilities[key] = output.values
            elif not isinstance(output, NoSpeech):
                report(EmotionError(f"{key}: {output}"))
            if isinstance(output, Output) and clip.fingerprint:
                fingerprints[key] = clip.fingerprint

    heard = model.info.origin.copies(fingerprints)
    groups = connected(probabilities, copy_links([utterances[key] for key in probabilities], fingerprints))
    keys = [group[0] for group in groups if heard.isdisjoint(group)]
    require(keys, "There is no new clip with speech to suggest.")
    margins = leads(np.stack([probabilities[key] for key in keys]))
    rows = []
    for place in margins.argsort(kind="stable")[:count]:
        guess = answers.names[probabilities[keys[place]].argmax()]
        rows.append(_row(utterances[keys[place]]) | {"guess": guess, "lead": round(float(margins[place]), 3)})
    return rows


def _row(utterance: Utterance) -> Row:
    row: Row = {"audio": str(Path(str(utterance.audio)).absolute()), "label": None, "speaker": utterance.speaker}
    is_segment = utterance.start is not None or utterance.end is not None
    return row | {"start": utterance.start, "end": utterance.end} if is_segment else row
