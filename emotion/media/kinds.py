"""Telling what kind of file one is."""

import mimetypes
import re
from pathlib import Path

from emotion.errors import EmotionError
from emotion.media.containers import open_track
from emotion.media.ema.formats import EMA_SUFFIXES
from emotion.storage.files import find_files
from emotion.utterance import MEDIA_SUFFIXES

# These lie beside recordings by the thousand, or only point to them.
NO_MEDIA = EMA_SUFFIXES | {".npy", ".pk", ".pkf", ".peak", ".tag", ".ini", ".lab", ".textgrid", ".m3u", ".m3u8", ".pls"}


def find_media(folder: Path) -> list[Path]:
    """List the recordings below a folder: those with a usual suffix, and any other file whose sound FFmpeg plays."""
    return [file for file in find_files(folder) if file.suffix.lower() in MEDIA_SUFFIXES or _has_sound(file)]


def _has_sound(file: Path) -> bool:
    kind = mimetypes.guess_type(file.name)[0] or ""
    if file.suffix.lower() in NO_MEDIA or kind.startswith(("text/", "image/")) or not file.is_file():
        return False
    try:
        with open_track(file, "audio") as track:
            return bool(track.cctx.rate)
    except (EmotionError, OSError):
        return False


def is_openface(path: Path) -> bool:
    if path.suffix.lower() != ".csv" or not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(re.search(rb"timestamp\W+confidence\W+success", file.read(1024).lower()))
