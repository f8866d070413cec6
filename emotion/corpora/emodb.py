"""The Berlin Database of Emotional Speech: 535 German sentences by ten actors, in seven emotions.

`wav/03a01Fa.wav` is speaker 03, text a01, emotion F, take a. https://zenodo.org/records/7447302
"""

import re
from pathlib import Path
from typing import ClassVar

from emotion.corpora.coded import CodedNames
from emotion.corpora.download import Download

SEXES = dict.fromkeys(["03", "10", "11", "12", "15"], "male") | dict.fromkeys(["08", "09", "13", "14", "16"], "female")


class EmoDB(CodedNames):
    name = "emodb"
    download = Download(
        "emodb",
        "https://zenodo.org/records/7447302/files/emodb.zip",
        "md5:9d21362dbc5676ef3ab4745d83ced0db",
        "CC BY 4.0",
        "Burkhardt et al., Interspeech 2005",
    )
    pattern = re.compile(r"(?P<speaker>\d\d)[ab]\d\d(?P<emotion>[WLEAFTN])[a-z]", re.IGNORECASE)
    emotions: ClassVar = {  # by the initials of the German words
        "W": "anger",
        "L": "boredom",
        "E": "disgust",
        "A": "fear",
        "F": "happiness",
        "T": "sadness",
        "N": "neutral",
    }

    def columns(self, speaker: str) -> dict[str, str]:
        return {"sex": SEXES[speaker]} if speaker in SEXES else {}

    def is_speech(self, file: Path) -> bool:
        return "laryngo" not in map(str.lower, file.parts)
