"""What one process does for a job, here or on a cluster."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from emotion.archive.journal import Entry
from emotion.config.options import DataOptions
from emotion.errors import EmotionError
from emotion.inference.adapting import LabelNames
from emotion.inference.predictor import Predictor
from emotion.inference.rttm import Rttm
from emotion.loading import load
from emotion.storage.files import PathLike
from emotion.utterance import Utterance

Stamped = tuple[Utterance, str]


@dataclass
class Worker:
    """It holds the arguments of `predict`, and loads its model at first use."""

    run: PathLike
    device: str
    labels: LabelNames
    reference: list[Path] | None
    enroll: list[Path] | None
    timeline: bool
    rttm: Rttm | None

    @cached_property
    def predictor(self) -> Predictor:
        return (
            load(self.run, self.device).enrolled(self.enroll, None, DataOptions()).adapted(self.labels, self.reference)
        )

    def __call__(self, inputs: Sequence[Stamped]) -> list[Entry]:
        """Give an entry for each input. One that fails midway keeps none of its answers."""
        entries = {utterance.id: Entry(utterance.id, stamp, [], None) for utterance, stamp in inputs}
        for key, outcome in self.predictor.outcomes([u for u, _ in inputs], self.timeline, self.rttm):
            if isinstance(outcome, EmotionError):
                entries[key] = entries[key]._replace(answers=[], error=str(outcome))
            elif not entries[key].error:
                entries[key].answers.append(outcome)
        return list(entries.values())
