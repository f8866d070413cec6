"""What a corpus and its reader are."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os.path import commonpath
from pathlib import Path
from typing import ClassVar

from emotion.config.options import DataOptions
from emotion.corpora.download import Download
from emotion.errors import EmotionError
from emotion.utterance import Utterance


@dataclass(frozen=True)
class Corpus:
    """A name and a list of `Utterance`s. `emotion.read_corpus` gives one, and any `data` argument takes one."""

    name: str
    utterances: list[Utterance]
    split: str | None = None  # the corpus's own protocol
    synthetic: bool = False
    targets: list[str] = field(default_factory=list)  # the scores to regress; none where labels are the target
    notes: list[str] = field(default_factory=list)  # on how it was read
    speakers_guessed: bool = False  # from the names of folders, which may not be people

    @property
    def parts(self) -> list[str]:
        """The names of the corpora that it joins, or its own."""
        return list(dict.fromkeys(utterance.corpus for utterance in self.utterances))

    @property
    def labels(self) -> list[str]:
        if self.targets:
            return []
        return sorted({u.label for u in self.utterances if u.label is not None}, key=str.casefold)


class Reader(ABC):
    """A reader turns one layout of files into utterances. Each reading gets a new instance."""

    split: ClassVar[str | None] = None  # the corpus's own protocol
    download: ClassVar[Download | None] = None
    synthetic: ClassVar[bool] = False
    named_after_path: ClassVar[bool] = False  # it reads users' own data, and no published corpus

    needs_labels = True  # the command sets it to False where it can do without
    speakers_guessed = False

    @cached_property
    def notes(self) -> list[str]:
        """What `read` has to tell the user."""
        return []

    def recognises(self, path: Path) -> bool:
        return False

    def fetch(self) -> Path:
        """Return where the corpus lies when it is asked for by name."""
        if self.download is None:
            raise EmotionError("That corpus has no download. Give --data its path.")
        return self.download.fetch()

    @abstractmethod
    def read(self, path: Path, options: DataOptions) -> list[Utterance]: ...


def file_ids(files: Sequence[Path], root: Path) -> dict[Path, str]:
    """Name files by their stems if those all differ, else by their paths below `root`, with the suffix if needed."""
    distinct = list(dict.fromkeys(files))
    if len({file.stem for file in distinct}) == len(distinct):
        return {file: file.stem for file in distinct}
    if not all(file.is_relative_to(root) for file in distinct):
        root = Path(commonpath(distinct))
    if len({file.with_suffix("") for file in distinct}) == len(distinct):
        return {file: file.with_suffix("").relative_to(root).as_posix() for file in distinct}
    return {file: file.relative_to(root).as_posix() for file in distinct}
