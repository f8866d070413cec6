"""Which moments of a clip carried its label, found by silencing each in turn."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from emotion.inference.answers import Answer
from emotion.inference.backend import Backend, Output
from emotion.media.audio import SAMPLE_RATE
from emotion.utterance import Utterance

MOMENT = SAMPLE_RATE // 4
MOST_MOMENTS = 24  # each costs a prediction, so a long clip has longer ones
FADE = SAMPLE_RATE // 200  # or the silence would begin with a click


def moments(backend: Backend, utterance: Utterance, output: Output, offset_s: float) -> list[Answer]:
    """Give each moment of the speech its "weight": how far the label's probability falls without it."""
    samples = utterance.samples
    if samples is None:
        return []
    first, last = (utterance.spans[0][0], utterance.spans[-1][1]) if utterance.spans else (0, len(samples))
    count = int(np.clip(round((last - first) / MOMENT), 2, MOST_MOMENTS))
    spans = list(pairwise(np.linspace(first, last, count + 1).astype(int).tolist()))
    outputs = backend.predict([replace(utterance, samples=silenced(samples, *span)) for span in spans])
    label, found = output.values.argmax(), []
    for (start, end), without in zip(spans, outputs, strict=True):
        if isinstance(without, Output):
            times = {"start": round(offset_s + start / SAMPLE_RATE, 3), "end": round(offset_s + end / SAMPLE_RATE, 3)}
            found.append(times | {"weight": float(output.values[label] - without.values[label])})
    return found


def silenced(samples: np.ndarray, start: int, end: int) -> np.ndarray:
    gain = np.interp(np.arange(len(samples)), [start - FADE, start, end, end + FADE], [1, 0, 0, 1])
    return (samples.mean() + gain * (samples - samples.mean())).astype(np.float32)
