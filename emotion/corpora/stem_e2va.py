"""STEM-E2VA: Mandarin sentences in seven emotions, with parallel audio and EMA.

`wavfiles/DPMIA01.wav` and `matfiles/DPMIA01.mat` are speaker DP, sex M, emotion IA, text 01. Recorded by
Soochow University and Taiyuan University of Technology; a sample is at github.com/zziqian/STEM-E2VA.
"""

import re
from pathlib import Path

from emotion.config.options import DataOptions
from emotion.corpora.base import Reader
from emotion.errors import require
from emotion.storage.files import find_files
from emotion.utterance import AUDIO_SUFFIXES, Utterance

EMOTIONS = {
    "NE": "neutral",
    "IJ": "ecstatic",
    "MJ": "pleased",
    "IA": "angry",
    "MA": "indifferent",
    "IS": "pained",
    "MS": "sad",
}
NAME = re.compile(rf"(?P<speaker>[A-Z]+)[MF](?P<emotion>{'|'.join(EMOTIONS)})\d+")


class StemE2VA(Reader):
    def recognises(self, path: Path) -> bool:
        return any(NAME.fullmatch(stem) for files in _sources(path) for stem in files)

    def read(self, path: Path, options: DataOptions) -> list[Utterance]:
        audio, ema = _sources(path)
        utterances = []
        for stem in audio.keys() | ema.keys():  # one with no partner is kept, for whoever needs both to report
            name = NAME.fullmatch(stem)
            require(name, f"{audio.get(stem) or ema[stem]} is not named like DPMIA01.")
            assert name is not None
            utterances.append(
                Utterance(stem, audio.get(stem), EMOTIONS[name["emotion"]], name["speaker"], ema=ema.get(stem))
            )
        return utterances


def _sources(path: Path) -> list[dict[str, Path]]:
    files = find_files(path, AUDIO_SUFFIXES | {".mat"})
    return [
        {f.stem.upper(): f for f in files if f.parent.name.lower() == folder and f.suffix.lower() in suffixes}
        for folder, suffixes in (("wavfiles", AUDIO_SUFFIXES), ("matfiles", {".mat"}))
    ]
