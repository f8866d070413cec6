"""RAVDESS: 1,440 English speech clips by 24 actors, in eight emotions.

`Actor_12/03-01-06-01-02-01-12.wav` gives the modality, channel, emotion, intensity, statement,
repetition and actor. Modality 03 is audio, 01 video with sound and 02 without.
https://zenodo.org/records/1188976
"""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from emotion.config.options import DataOptions
from emotion.corpora.coded import CodedNames
from emotion.corpora.download import Download
from emotion.utterance import Utterance


class Ravdess(CodedNames):
    name = "ravdess"
    download = Download(
        "ravdess",
        "https://zenodo.org/records/1188976/files/Audio_Speech_Actors_01-24.zip",
        "md5:bc696df654c87fed845eb13823edef8a",
        "CC BY-NC-SA 4.0 (no commercial use)",
        "Livingstone and Russo, PLoS ONE 2018",
    )
    pattern = re.compile(r"0[123]-0[12]-(?P<emotion>0[1-8])(-0[12]){3}-(?P<speaker>\d\d)")
    emotions: ClassVar = {
        "01": "neutral",
        "02": "calm",
        "03": "happy",
        "04": "sad",
        "05": "angry",
        "06": "fearful",
        "07": "disgust",
        "08": "surprised",
    }

    def is_speech(self, file: Path) -> bool:
        return file.name[3:5] == "01"  # not song

    def columns(self, speaker: str) -> dict[str, str]:
        return {"sex": "male" if int(speaker) % 2 else "female"}

    def read(self, path: Path, options: DataOptions) -> list[Utterance]:
        """Make one utterance for each take, whichever of its three files are there."""
        takes = defaultdict[str, dict[str, Utterance]](dict)
        for utterance in super().read(path, options):
            takes[utterance.id[3:]][utterance.id[:2]] = utterance
        joined = []
        for files in takes.values():
            sound, picture = files.get("03") or files.get("01"), files.get("01") or files.get("02")
            joined.append(replace(sound or replace(files["02"], audio=None), video=picture.video if picture else None))
        return joined
