"""CREMA-D: 7,442 English clips by 91 actors, in six emotions. Cao et al., IEEE Trans. Affective Computing, 2014.

`AudioWAV/1001_DFA_ANG_XX.wav` gives the actor, sentence, emotion and intensity. `AudioMP3/` and `VideoFlash/` hold the
same takes. https://github.com/CheyneyComputerScience/CREMA-D
"""

import re
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from emotion.config.options import DataOptions
from emotion.corpora.coded import CodedNames
from emotion.storage.files import find_files
from emotion.storage.tables import read_table
from emotion.utterance import VIDEO_SUFFIXES, Utterance


class CremaD(CodedNames):
    name = "crema_d"
    # One published name ends in a single X.
    pattern = re.compile(r"(?P<speaker>1\d{3})_[A-Z]{3}_(?P<emotion>ANG|DIS|FEA|HAP|NEU|SAD)_(LO|MD|HI|XX?)", re.I)
    emotions: ClassVar = {
        "ANG": "angry",
        "DIS": "disgusted",
        "FEA": "fearful",
        "HAP": "happy",
        "NEU": "neutral",
        "SAD": "sad",
    }

    def read(self, path: Path, options: DataOptions) -> list[Utterance]:
        """Join each take's sound and video, whose names differ for the take with the single X."""
        videos = {_take(file.stem): file for file in find_files(path, VIDEO_SUFFIXES)}
        takes: dict[str, Utterance] = {}
        for utterance in super().read(path, options):
            takes.setdefault(_take(utterance.id), utterance)
        actors = _actors(path)
        return [replace(u, video=videos.get(take), columns=actors.get(u.speaker, {})) for take, u in takes.items()]


def _actors(path: Path) -> dict[str | None, dict[str, str]]:
    """Read each actor's sex and age from the table that is published beside the audio."""
    for folder in (path, path.parent):
        if (folder / "VideoDemographics.csv").is_file():
            rows = read_table(folder / "VideoDemographics.csv", ["actorid"]).rows.values()
            return {row.get("actorid"): {k: row[k].lower() for k in ("sex", "age") if k in row} for row in rows}
    return {}


def _take(stem: str) -> str:
    return stem.upper().replace("_XX", "_X")
