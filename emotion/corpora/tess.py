"""The Toronto Emotional Speech Set: 2,800 English clips by two actresses, in seven emotions.

`OAF_angry/OAF_back_angry.wav` gives the older or younger actress, the word and the emotion. Pichora-Fuller and Dupuis,
University of Toronto.
"""

import re
from typing import ClassVar

from emotion.corpora.coded import CodedNames


class Tess(CodedNames):
    name = "tess"
    pattern = re.compile(r"(?P<speaker>[OY]A)F?_[a-z]+_(?P<emotion>angry|disgust|fear|happy|neutral|ps|sad)\d*", re.I)
    emotions: ClassVar = {
        "ANGRY": "angry",
        "DISGUST": "disgusted",
        "FEAR": "fearful",
        "HAPPY": "happy",
        "NEUTRAL": "neutral",
        "PS": "surprised",  # "pleasant surprise"
        "SAD": "sad",
    }

    def columns(self, speaker: str) -> dict[str, str]:
        return {"sex": "female"}

    def speaker(self, code: str) -> str:
        return f"{code.upper()}F"  # one published name lacks the F
