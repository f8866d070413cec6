"""Testing under a stated condition: noise, a room, a phone line, or several of these."""

import random
from dataclasses import replace
from pathlib import Path

import numpy as np

from emotion.config.options import COLOURS, DataOptions
from emotion.errors import EmotionError, require
from emotion.media.audio import load_audio
from emotion.media.perturbation import Perturbation
from emotion.storage.files import file_digest, find_files
from emotion.utterance import AUDIO_SUFFIXES, Utterance


class Condition:
    def __init__(self, options: DataOptions) -> None:
        self.options = options
        name = options.noise or "white"
        self.noises: dict[str, np.ndarray | None] = {name: None} if name in COLOURS else _recordings(Path(name))

    def added_to(self, utterance: Utterance, recording: str) -> Utterance:
        """Return the utterance under this condition. Its content and the split seed decide the noise and the room."""
        options = self.options
        chance = random.Random(f"{recording}-{options.split_seed}")
        noise = chance.choice(sorted(self.noises))
        change = Perturbation(
            reverb_s=options.reverb,
            snr_db=options.snr if options.noise else None,
            noise=noise,
            recording=self.noises[noise],
            phone=options.phone,
            seed=chance.getrandbits(32),
        )
        return replace(utterance, perturbations=(*utterance.perturbations, change))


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
