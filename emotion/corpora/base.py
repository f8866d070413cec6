"""What a corpus reader is, and what readers share."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from os.path import commonpath
from pathlib import Path
from typing import ClassVar

from emotion.corpora.download import Download
from emotion.errors import EmotionError, require, some
from emotion.files import find_files
from emotion.options import DataOptions
from emotion.utterance import MEDIA_SUFFIXES, Utterance

SUBSETS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "dev", "devel", "development"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}


@dataclass(frozen=True)
class Corpus:
    name: str
    utterances: list[Utterance]
    split: str | None = None
    synthetic: bool = False
    targets: list[str] = field(default_factory=list)  # the scores to regress; none where labels are the target

    @property
    def labels(self) -> list[str]:
        return sorted({u.label for u in self.utterances if u.label is not None and not self.targets}, key=str.casefold)


class Reader(ABC):
    split: ClassVar[str | None] = None  # the corpus's own protocol
    download: ClassVar[Download | None] = None
    synthetic: ClassVar[bool] = False
    named_after_path: ClassVar[bool] = False

    def recognises(self, path: Path) -> bool:
        return False

    def fetch(self) -> Path:
        """Where the corpus lies when it is asked for by name."""
        if self.download is None:
            raise EmotionError("That corpus has no download. Give --data its path.")
        return self.download.fetch()

    @abstractmethod
    def read(self, path: Path, options: DataOptions) -> list[Utterance]: ...


class CodedNames(Reader):
    """A corpus whose file names spell out the speaker and the emotion."""

    pattern: ClassVar[re.Pattern[str]]  # with the groups `speaker` and `emotion`
    emotions: ClassVar[dict[str, str]]

    def recognises(self, path: Path) -> bool:
        # A user's own corpus with a few of these files in it is not this corpus.
        files = find_files(path, MEDIA_SUFFIXES)
        return sum(bool(self.pattern.fullmatch(file.stem)) for file in files) > 0.9 * len(files)

    def is_speech(self, file: Path) -> bool:
        return True

    def read(self, path: Path, options: DataOptions) -> list[Utterance]:
        utterances: dict[str, Utterance] = {}
        # Some copies hold the tree twice, or in two formats: the shallowest WAV stands for each take.
        files = find_files(path, MEDIA_SUFFIXES)
        for file in sorted(files, key=lambda file: (len(file.parts), file.suffix.lower() != ".wav")):
            if (name := self.pattern.fullmatch(file.stem)) and self.is_speech(file.relative_to(path)):
                label = self.emotions[name["emotion"].upper()]
                utterances.setdefault(file.stem.lower(), Utterance(file.stem, file, label, name["speaker"]))
        if not options.corpus:
            self._check_guess(path, files, list(utterances.values()))
        return list(utterances.values())

    def _check_guess(self, path: Path, files: list[Path], utterances: list[Utterance]) -> None:
        """Refuse a folder that may be a user's own arrangement of these files."""
        name = type(self).__name__.lower()
        choice = f"Say --corpus {name} to go by the file names, or --corpus folders to go by the folders."
        strays = [file.name for file in files if not self.pattern.fullmatch(file.stem)]
        require(not strays, f"{path} is mostly {name}, but not {some(strays, 3)}. {choice}")
        pairs = {(u.label, u.audio and u.audio.parent) for u in utterances}
        labels, folders = ({pair[side] for pair in pairs} for side in (0, 1))
        require(
            not 1 < len(folders) < len(labels) == len(pairs), f"{path} groups {name}'s emotions by folder. {choice}"
        )


def file_ids(files: Sequence[Path], root: Path) -> dict[Path, str]:
    """Stems where they all differ, else paths below `root` without the extension, else with it."""
    distinct = list(dict.fromkeys(files))
    if len({file.stem for file in distinct}) == len(distinct):
        return {file: file.stem for file in distinct}
    if not all(file.is_relative_to(root) for file in distinct):
        root = Path(commonpath(distinct))
    keep_suffix = len({file.with_suffix("") for file in distinct}) < len(distinct)
    return {f: (f if keep_suffix else f.with_suffix("")).relative_to(root).as_posix() for f in distinct}
