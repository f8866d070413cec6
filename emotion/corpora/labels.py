"""When two spellings are one name, and two names one emotion."""

import unicodedata

SYNONYMS = (
    "angry anger ang 生气 愤怒",
    "happy happiness hap joy joyful 高兴 开心 快乐",
    "sad sadness 悲伤 伤心",
    "neutral neu neutrality 中性",
    "fearful fear fea afraid scared 害怕 恐惧",
    "disgust disgusted dis 厌恶",
    "surprised surprise sur 惊讶",
    "bored boredom",
    "excited excitement exc",
    "frustrated frustration fru",
    "calm calmness",
)
_USUAL = {name: names.split()[0] for names in SYNONYMS for name in names.split()}


def spelling_key(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.split())).casefold()


def emotion_key(label: str) -> str:
    return _USUAL.get(spelling_key(label), spelling_key(label))


def is_emotion(name: str) -> bool:
    return emotion_key(name) in _USUAL
