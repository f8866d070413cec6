"""A colour for each label, which suits the emotion where it is a usual one."""

from collections.abc import Sequence
from itertools import cycle

from emotion.corpora.names import emotion_key

USUAL = {
    "angry": "#d1342f",
    "disgust": "#5c8f2e",
    "fearful": "#8456b5",
    "happy": "#e8b010",
    "neutral": "#9aa5b1",
    "sad": "#2f6db5",
    "surprised": "#f07f2e",
    "calm": "#4fb8a8",
    "bored": "#a08c73",
    "excited": "#e8639c",
    "frustrated": "#8f3a2a",
}
OTHERS = ("#1b9e77", "#c2549d", "#4bb3d9", "#8c510a", "#3b4a5a", "#b5b520", "#e39d94", "#5e4fa2")


def colours_of(labels: Sequence[str]) -> dict[str, str]:
    others = cycle(OTHERS)
    return {label: USUAL.get(emotion_key(label)) or next(others) for label in labels}
