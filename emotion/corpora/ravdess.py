"""RAVDESS: 1,440 English speech clips by 24 actors, in eight emotions.

`Actor_12/03-01-06-01-02-01-12.wav` gives the modality, channel, emotion, intensity, statement,
repetition and actor. https://zenodo.org/records/1188976
"""

import re
from pathlib import Path
from typing import ClassVar

from emotion.corpora.base import CodedNames
from emotion.corpora.download import Download


class Ravdess(CodedNames):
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
        return file.name.startswith("03-01")  # not song, nor the same take from a video
