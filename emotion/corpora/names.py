"""What names mean: when two are one, and which are emotions, subsets or people."""

import re
import unicodedata
from collections.abc import Sequence

SYNONYMS = (
    "angry anger ang 生气 愤怒",
    "happy happiness hap joy joyful 高兴 开心 快乐",
    "sad sadness 悲伤 伤心",
    "neutral neu neutrality 中性",
    "fearful fear fea afraid scared 害怕 恐惧",
    "disgust disgusted dis 厌恶",
    "surprised surprise sur pleasant_surprise pleasant_surprised 惊讶",
    "bored boredom",
    "excited excitement exc",
    "frustrated frustration fru",
    "calm calmness",
)
_USUAL = {name: names.split()[0] for names in SYNONYMS for name in names.split()}

SUBSETS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "dev", "devel", "development"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}
SPEAKER = re.compile(r"(speaker|spkr?|actor|actress|subject|subj|participant|talker)[\W_]*(\d+\w?|[\W_]\w+)|[sp]\d+")
# Words that people put in the names of changed copies, and of the folders that hold those or the originals.
VERSION = (
    r"(orig(inals?)?|raw|clean(ed)?|aug(ment(ed|ations?)?)?|copy|copies|nois[ey]d?|denoised|pitch(ed)?|speed|tempo"
    r"|stretch(ed)?|shift(ed)?|reverb|trimmed|normali[sz]ed|resampled|(pre)?processed)"
)
NO_PERSON = re.compile(
    rf"({VERSION}|(fe)?males?|(wo)?m[ae]n|[mf]|boys|girls|child(ren)?|adults?|old|young|new|audio|wav|mp3|flac|data"
    r"|clips|files|recordings|speech|song|set|part|batch|fold|day|take|session|v|version|[\W\d_])+"
)


def spelling_key(name: str) -> str:
    """Give one key to names that differ in letter case or spacing, or are one whole number, as 3, 03 and 3.0 are."""
    name = unicodedata.normalize("NFKC", " ".join(name.split())).casefold()
    number = re.fullmatch(r"\+?(-?)0*(\d+)([.,]0+)?", name)
    return number[1] + number[2] if number else name


def person_key(name: str) -> str:
    """Give one key to the names of one speaker or session, such as Actor_3 and actor_03."""
    return re.sub(r"(?<![\d.,])0+(?=\d)", "", spelling_key(name))


def emotion_key(label: str) -> str:
    return _USUAL.get(spelling_key(label), spelling_key(label))


def is_emotion(name: str) -> bool:
    return emotion_key(name) in _USUAL


def is_unlabelled(folder: str) -> bool:
    return bool(
        re.fullmatch(r"(un|not?|to)[\W_]*(label+(ed)?s?|sort(ed)?|annotated?|do)", spelling_key(folder).strip("_"))
    )


def is_speaker(name: str) -> bool:
    """Tell whether the name says outright that it is a speaker's, as Actor_01 does."""
    return bool(SPEAKER.fullmatch(spelling_key(name)))


def could_be_person(name: str) -> bool:
    name = spelling_key(name)
    is_code = re.fullmatch(r"[mf]?[\W_]*\d+[mf]?", name)
    return bool(is_code or not NO_PERSON.fullmatch(name))


def subset_of(name: str) -> str | None:
    """Return the subset that a name such as Train or test_data stands for."""
    return SUBSETS.get(re.sub(r"[\W_]*(data(set)?|set|split|files|audio|clips|wavs?)$", "", spelling_key(name)))


def original_name(path: str) -> str:
    """Take the marks of a changed copy off a path, so that augmented/sad/a_pitch2 and original/sad/a give sad/a."""
    *folders, stem = spelling_key(path).split("/")
    folders = [name for name in folders if not re.fullmatch(rf"{VERSION}([\W_].*|\d+)?", name)]
    stem = re.sub(rf"[\W_]+{VERSION}([\W\d_].*)?$", "", stem)
    return "/".join([*folders, stem])


def matching_labels(theirs: Sequence[str], ours: Sequence[str]) -> dict[str, str]:
    """Map each of their labels that is one of ours, by its spelling or as the same emotion, to our name for it."""
    by_spelling = {spelling_key(label): label for label in ours}
    by_emotion = {emotion_key(label): label for label in ours}
    names = {label: by_spelling.get(spelling_key(label)) or by_emotion.get(emotion_key(label)) for label in theirs}
    return {label: name for label, name in names.items() if name}
