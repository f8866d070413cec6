"""The record of a job's progress, which survives a kill at any moment."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from emotion.errors import EmotionError
from emotion.inference.answers import Answer
from emotion.storage.files import atomic, naming


class Entry(NamedTuple):
    """All that one input gave."""

    id: str
    stamp: str  # it changes when the input does
    answers: list[Answer]
    error: str | None


class Journal:
    """It has a line that names the job, and then a line of JSON for each entry. An input's last entry counts."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.stamps: dict[str, str] = {}  # of the inputs that were answered, by id
        self.errors: dict[str, str] = {}
        self._offsets: dict[str, int] = {}

    def job(self) -> str | None:
        """Read which job the file is of, if it exists."""
        if not self.path.exists():
            return None
        with self.path.open("rb") as file, suppress(ValueError, LookupError, TypeError):
            return json.loads(file.readline(1000))["emotion_job"]
        raise EmotionError(f"Not replacing {self.path}: emotion did not write that. Choose another --out.")

    def start(self, job: str) -> None:
        with atomic(self.path) as draft:
            draft.write_text(json.dumps({"emotion_job": job}) + "\n")

    def resume(self) -> None:
        """Read the entries, and cut off one that a kill left unfinished."""
        with self.path.open("r+b") as file:
            offset = len(file.readline())
            for line in file:
                if not line.endswith(b"\n"):
                    break
                with suppress(ValueError, TypeError):  # then its input is answered again
                    self._enter(Entry(*json.loads(line)), offset)
                offset += len(line)
            file.truncate(offset)

    def add(self, entries: Iterable[Entry]) -> None:
        with naming(self.path), self.path.open("ab") as file:
            for entry in entries:
                self._enter(entry, file.tell())
                file.write(json.dumps(entry).encode() + b"\n")

    def answers(self, order: Iterable[str]) -> Iterator[Answer]:
        """Yield the answers of these ids, and then those of any inputs that have gone since."""
        with self.path.open("rb") as file:
            for key in dict.fromkeys([*order, *self._offsets]):
                if key in self._offsets:
                    file.seek(self._offsets[key])
                    yield from Entry(*json.loads(file.readline())).answers

    def _enter(self, entry: Entry, offset: int) -> None:
        self._offsets[entry.id] = offset
        if entry.error:
            self.errors[entry.id] = entry.error
            self.stamps.pop(entry.id, None)
        else:
            self.stamps[entry.id] = entry.stamp
            self.errors.pop(entry.id, None)
