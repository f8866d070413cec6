"""Checksummed downloads into the cache."""

import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from emotion.errors import EmotionError
from emotion.files import MARK, atomic, cache_folder
from emotion.progress import console


@dataclass(frozen=True)
class Download:
    name: str
    url: str  # of a zip archive
    checksum: str  # "algorithm:digest"
    licence: str
    credit: str

    def fetch(self) -> Path:
        folder = cache_folder() / "corpora" / self.name
        folder.parent.mkdir(parents=True, exist_ok=True)
        console.print(f"{self.name} is licensed under {self.licence}. Cite {self.credit}.")
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                self._unpack_into(folder)
        return folder

    def _unpack_into(self, folder: Path) -> None:
        import pooch

        pooch.get_logger().setLevel("WARNING")
        console.print(f"Downloading {self.url}")
        try:
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch, atomic(folder) as draft:
                archive = pooch.retrieve(self.url, self.checksum, path=scratch, progressbar=True)
                with zipfile.ZipFile(archive) as files:
                    files.extractall(draft)
                (draft / MARK).touch()
        except (OSError, ValueError, zipfile.BadZipFile) as error:
            cause = "its checksum is wrong" if isinstance(error, ValueError) else type(error).__name__
            raise EmotionError(
                f"Could not download {self.url} ({cause}). Try again, or unpack it yourself and give --data the folder."
            ) from error
