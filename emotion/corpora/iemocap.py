"""IEMOCAP: five sessions of English dialogues, each between two actors. By licence from sail.usc.edu/iemocap.

Labels are in `SessionN/dialog/EmoEvaluation/`, texts in `SessionN/dialog/transcriptions/`, and audio in
`SessionN/sentences/wav/<dialog>/`.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from emotion.config.options import DataOptions
from emotion.corpora.base import Reader
from emotion.errors import refuse
from emotion.storage.files import find_files
from emotion.utterance import AUDIO_SUFFIXES, Utterance

USUAL = {"ang": "angry", "hap": "happy", "neu": "neutral", "sad": "sad"}
EMOTIONS = USUAL | {
    "exc": "excited",
    "fru": "frustrated",
    "fea": "fearful",
    "sur": "surprised",
    "dis": "disgusted",
    "oth": "other",
}
NO_AGREEMENT = "xxx"
# In Ses01F_impro01_M003 the last field tells who speaks; the F before it is who wore the markers.
RATING = re.compile(
    r"\[[^]]*\]\s+(?P<id>Ses(?P<session>\d\d)[FM]_\w+_(?P<sex>[FM])\d+)\s+(?P<emotion>\w+)\s+"
    r"\[(?P<valence>\d+\.?\d*),\s*(?P<arousal>\d+\.?\d*),\s*(?P<dominance>\d+\.?\d*)\]\s*"
)
DIMENSIONS = ("valence", "arousal", "dominance")
TEXT = re.compile(r"(?P<id>Ses\w+) \[[^]]*\]:(?P<text>.*)")
SEXES = {"F": "female", "M": "male"}


class Iemocap(Reader):
    split = "session"

    def recognises(self, path: Path) -> bool:
        return bool(_sessions(path))

    def read(self, path: Path, options: DataOptions) -> list[Utterance]:
        emotions = EMOTIONS | ({"exc": "happy"} if options.excited == "merge" else {})
        if options.target:  # every clip has the three ratings
            emotions[NO_AGREEMENT] = "undecided"
        elif not options.labels:  # else the user picks from all of them
            wanted = {*USUAL.values(), *map(str.casefold, options.merge)} | (
                {"excited"} if options.excited == "keep" else set()
            )
            emotions = {code: name for code, name in emotions.items() if name in wanted}
        utterances, problems = [], []
        for session in _sessions(path):
            audio = {file.stem: file for file in find_files(session / "sentences/wav", AUDIO_SUFFIXES)}
            lines = (TEXT.match(line) for _, line in _lines(session / "dialog/transcriptions"))
            texts = {line["id"]: line["text"].strip() for line in lines if line}
            for place, line in _lines(session / "dialog/EmoEvaluation"):
                if not line.startswith("["):  # a heading, or one annotator's rating
                    continue
                rating = RATING.fullmatch(line)
                if not rating or rating["emotion"] not in (*EMOTIONS, NO_AGREEMENT):
                    problems.append(f"{place}: not a rating")
                elif rating["emotion"] in emotions and ("impro" in rating["id"] or not options.improvised):
                    key, number = rating["id"], rating["session"]
                    label, speaker = emotions[rating["emotion"]], f"Ses{number}{rating['sex']}"
                    scores = {name: float(rating[name]) for name in DIMENSIONS}
                    utterances.append(
                        Utterance(
                            key,
                            audio.get(key),
                            label,
                            speaker,
                            number,
                            text=texts.get(key),
                            scores=scores,
                            columns={"sex": SEXES[speaker[-1]]},
                        )
                    )
        refuse(f"{path} has lines that cannot be read:", problems)
        return utterances


def _sessions(path: Path) -> list[Path]:
    found = [*path.glob("Session[1-5]"), *path.glob("IEMOCAP*/Session[1-5]")]
    return sorted(folder for folder in found if (folder / "dialog/EmoEvaluation").is_dir())


def _lines(folder: Path) -> Iterator[tuple[str, str]]:
    """Read the lines of the folder's own files: its sub-folders hold each annotator's ratings."""
    for file in sorted(folder.glob("Ses*.txt")):
        for number, line in enumerate(file.read_text("utf-8-sig", "replace").splitlines(), start=1):
            yield f"{file.name}, line {number}", line
