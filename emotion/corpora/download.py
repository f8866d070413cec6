"""Checksummed downloads into the cache."""

import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

from emotion.errors import EmotionError
from emotion.runtime.progress import notify
from emotion.storage import cache
from emotion.storage.files import DRAFT


@dataclass(frozen=True)
class Download:
    name: str
    url: str  # of a zip archive
    checksum: str  # "algorithm:digest"
    licence: str
    credit: str

    def fetch(self) -> Path:
        notify(f"{self.name} is licensed under {self.licence}. Cite {self.credit}.")
        return cache.made_once("corpora", self.name, self._unpack_into)

    def _unpack_into(self, folder: Path) -> None:
        import pooch
        from requests import RequestException

        pooch.get_logger().setLevel("WARNING")
        notify(f"Downloading {self.url}")
        with tempfile.TemporaryDirectory(prefix=DRAFT, dir=folder.parent) as scratch:
            try:
                archive = pooch.retrieve(self.url, self.checksum, path=scratch, progressbar=True)
            except (RequestException, ValueError) as error:
                cause = type(error).__name__ if isinstance(error, RequestException) else "its checksum is wrong"
                advice = "Try again, or unpack it yourself and give --data the folder."
                raise EmotionError(f"Could not download {self.url} ({cause}). {advice}") from error
            with zipfile.ZipFile(archive) as files:
                files.extractall(folder)
