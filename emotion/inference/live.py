"""Answers for audio as it is spoken."""

import numpy as np
import soxr

from emotion.errors import EmotionError, require
from emotion.inference.answers import Answer
from emotion.inference.clips import segmenter_for, stretch_clip
from emotion.inference.predictor import Predictor
from emotion.media.audio import SAMPLE_RATE
from emotion.media.containers import as_floats
from emotion.media.segmenter import Stretch


class Live:
    """It takes one channel of audio in pieces of any size, and answers each stretch of speech as it ends.

    Args:
        model: What `emotion.load` returns.
        sample_rate: The rate of the pieces, in Hz.
    """

    def __init__(self, model: Predictor, sample_rate: float = SAMPLE_RATE) -> None:
        require("audio" in model.info.sources, "Live audio needs a model of audio.")
        require(not model.info.needs_enrolment, "Live audio needs a model without enrolment.")
        require(8000 <= sample_rate <= 192_000, "The sample rate must be from 8,000 to 192,000 Hz.")
        self._model, self._segmenter = model, segmenter_for(model.info)
        self._resampler = soxr.ResampleStream(sample_rate, SAMPLE_RATE, 1)

    def push(self, samples: np.ndarray) -> list[Answer]:
        """Take more float or int16 samples, and return the answers for the stretches that have ended."""
        require(samples.ndim == 1, "Live audio has one channel.")
        require((np.abs(samples.astype(np.float64)) < 1e9).all(), "The audio holds NaN or infinite samples.")
        return self._answers(self._segmenter.push(self._resampler.resample_chunk(as_floats(samples))))

    def finish(self) -> list[Answer]:
        """Return the answers for what was being said when the audio ended."""
        rest = self._resampler.resample_chunk(np.zeros(0, np.float32), last=True)
        return self._answers(self._segmenter.push(rest) + self._segmenter.finish())

    def _answers(self, stretches: list[Stretch]) -> list[Answer]:
        answers = []
        for stretch in stretches:
            clip = stretch_clip("live", stretch, self._model.info, {})
            (output,) = self._model.backend.predict([clip.utterance])
            if isinstance(output, EmotionError):
                raise output
            answers.append(self._model.answer(clip, output))
        return answers
