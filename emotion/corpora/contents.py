"""Hashes of what utterances hold."""

import hashlib
from pathlib import Path

from emotion.storage.files import digest, file_digest
from emotion.utterance import Utterance, Values


class ContentHashes:
    """It reads each file once. A file goes by its bytes, because a date can outlive a rewrite."""

    def __init__(self) -> None:
        self._files: dict[Path, str] = {}

    def of_whole(self, utterance: Utterance, source: str) -> str:
        """Hash the utterance's file, text or values, whichever part of a file the utterance is."""
        content = utterance.content(source)
        if isinstance(content, Values):
            return digest(hashlib.sha256(content.array.tobytes()).hexdigest())
        if not isinstance(content, Path):
            return digest(content)
        if content not in self._files:
            self._files[content] = file_digest(content)
        return self._files[content]

    def of_segment(self, utterance: Utterance, source: str) -> str:
        return digest(self.of_whole(utterance, source), utterance.start or 0, utterance.end)
