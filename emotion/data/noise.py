"""The noise experiment: each utterance with noise at a stated signal-to-noise ratio."""

import random
from dataclasses import replace
from pathlib import Path

import numpy as np

from emotion.audio import load_audio
from emotion.errors import EmotionError, require
from emotion.files import file_digest, find_files
from emotion.options import COLOURS, DataOptions
from emotion.perturbation import Perturbation
from emotion.utterance import AUDIO_SUFFIXES, Utterance


class Noise:
    def __init__(self, options: DataOptions) -> None:
        self.options, name = options, str(options.noise)
        self.kinds: dict[str, np.ndarray | None] = {name: None} if name in COLOURS else _recordings(Path(name))

    def added_to(self, utterance: Utterance, recording: str) -> Utterance:
        """Seeded by the content and the split seed, so every model meets the same noise."""
        chance = random.Random(f"{recording}-{self.options.split_seed}")
        kind, seed = chance.choice(sorted(self.kinds)), chance.getrandbits(32)
        noise = Perturbation(snr_db=self.options.snr, noise=kind, recording=self.kinds[kind], seed=seed)
        return replace(utterance, perturbations=(*utterance.perturbations, noise))


def _recordings(path: Path) -> dict[str, np.ndarray | None]:
    files = find_files(path, AUDIO_SUFFIXES) if path.is_dir() else [path]
    require(path.exists() and files, f"data.noise takes white, pink, or audio files. {path} is none of these.")
    recordings: dict[str, np.ndarray | None] = {}
    for file in files:
        try:
            recordings[file_digest(file)] = load_audio(Utterance(file.name, file))
        except EmotionError as error:
            raise EmotionError(f"The noise {file} cannot be used: {error}.") from error
    return recordings
