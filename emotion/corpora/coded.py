"""Published corpora whose file names spell out the speaker and the emotion."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from emotion.config.options import DataOptions
from emotion.corpora.base import Reader
from emotion.corpora.names import emotion_key, is_emotion, is_unlabelled
from emotion.errors import require, some
from emotion.storage.files import find_files
from emotion.utterance import MEDIA_SUFFIXES, Utterance

MOSTLY = 0.9  # of a folder's files; a user's own corpus may hold a few published ones
SORTED = 0.8  # of clips lie with their own label where folders stand for labels


class CodedNames(Reader):
    name: ClassVar[str]
    pattern: ClassVar[re.Pattern[str]]  # with the groups `speaker` and `emotion`
    emotions: ClassVar[dict[str, str]]  # by their codes in capitals

    def recognises(self, path: Path) -> bool:
        files = find_files(path, MEDIA_SUFFIXES)
        return sum(bool(self.parse(file)) for file in files) > MOSTLY * len(files)

    def parse(self, file: Path) -> re.Match[str] | None:
        """Match a take's name, which a user's changed copy follows with more words, as in NAME_noise."""
        match = self.pattern.match(file.stem)
        runs_on = match and file.stem[match.end() : match.end() + 1].isalnum()
        return None if runs_on else match

    def is_speech(self, file: Path) -> bool:
        return True

    def speaker(self, code: str) -> str:
        return code

    def columns(self, speaker: str) -> dict[str, str]:
        """Give what is known of a speaker."""
        return {}

    def read(self, path: Path, options: DataOptions) -> list[Utterance]:
        files = find_files(path, MEDIA_SUFFIXES)
        # Some copies hold the tree twice, or in two formats. The shallowest WAV comes first, and stands for its take.
        files.sort(key=lambda file: (len(file.parts), file.suffix.lower() != ".wav"))
        found = []
        for file in files:
            name = self.parse(file)
            if name and self.is_speech(file.relative_to(path)):
                label = self.emotions[name["emotion"].upper()]
                speaker = self.speaker(name["speaker"])
                found.append(Utterance(file.stem, file, label, speaker, columns=self.columns(speaker)))
        if not options.corpus:
            strays = [file.name for file in files if not self.parse(file)]
            require(not strays, f"{path} is mostly {self.name}, but not {some(strays, 3)}. {self._choice}")
            found = self._as_sorted(path, found)
        takes: dict[str, Utterance] = {}
        for utterance in found:
            first = takes.setdefault(utterance.id.lower(), utterance)
            conflict = f"{first.audio} also lies in another label's folder. Remove one of the two. {self._choice}"
            require(first.label == utterance.label, conflict)
        return list(takes.values())

    def _as_sorted(self, path: Path, utterances: list[Utterance]) -> list[Utterance]:
        """Give each clip the emotion that its folder is named after: whoever moved it there meant to."""
        own_names = {emotion_key(label): label for label in self.emotions.values()}
        result, moved = [], []
        elsewhere = defaultdict[tuple[str, ...], Counter](Counter)
        for utterance in utterances:
            assert utterance.audio is not None
            folders = utterance.audio.relative_to(path).parts[:-1]
            emotion = next(filter(None, map(_emotion_in, reversed(folders))), None)
            if any(map(is_unlabelled, folders)):
                utterance = replace(utterance, label=None)
            elif emotion is None:
                elsewhere[folders][utterance.label] += 1
            elif own_names.get(emotion, emotion) != utterance.label:
                utterance = replace(utterance, label=own_names.get(emotion, emotion))
                moved.append(f"{utterance.id} as {utterance.label}")
            result.append(utterance)
        require(not _regrouped(list(elsewhere.values())), f"{path} sorts {self.name} by other labels. {self._choice}")
        if moved:
            self.notes.append(f"Read by their folder, against their name: {some(moved)}.")
        return result

    @property
    def _choice(self) -> str:
        return f"Say --corpus {self.name} to go by the file names, or --corpus folders to go by the folders."


def _emotion_in(folder: str) -> str | None:
    """Find the emotion in a name such as angry, 05-angry or OAF_angry."""
    words = [word for word in re.split(r"[\W\d_]+", folder) if is_emotion(word)]
    return emotion_key(words[0]) if len(words) == 1 else None


def _regrouped(folders: list[Counter]) -> bool:
    """Tell whether folders with these counts of labels stand for labels that differ from the files' own."""
    if len(folders) < 2 or all(len(labels) == 1 for labels in folders):
        return False
    total = sum(folders, Counter())
    at_home = sum(max(labels[label] for labels in folders) for label in total)
    largest = max(labels.total() for labels in folders)
    # One large folder beside a few stray files says nothing of labels.
    return at_home >= SORTED * total.total() > largest
