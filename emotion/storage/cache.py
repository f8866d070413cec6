"""The cache of features, corpora and models. An entry starts with its checksum, which also shows it to be ours."""

import functools
import os
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import platformdirs
from filelock import FileLock

from emotion.storage.files import WriteError, atomic, naming, new_draft, remove_draft, remove_drafts
from emotion.storage.outputs import foreign_files, has_ledger, writing

WHOLE_FOLDERS = ("corpora", "models")
PARTS = ("features", *WHOLE_FOLDERS)
KEY = re.compile("[0-9a-f]{32}")


def root() -> Path:
    return Path(os.environ.get("EMOTION_CACHE") or _default_root()).expanduser()


@functools.cache  # it is asked for with each entry, and takes longer than reading one
def _default_root() -> str:
    return platformdirs.user_cache_dir("emotion")


def feature_folder(key: str) -> Path:
    return root() / "features" / key


def read(entry: Path) -> bytes | None:
    """Return what the entry holds, or None if it is missing or damaged."""
    try:
        stored = entry.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    checksum, content = stored[:4], stored[4:]
    return content if content and checksum == _checksum(content) else None


def write(entry: Path, content: bytes) -> None:
    try:
        with atomic(entry) as draft:
            draft.write_bytes(_checksum(content) + content)
    except WriteError as error:
        raise WriteError(f"{error} Set EMOTION_CACHE to a folder with room.") from error


def remembered(entry: Path, make: Callable[[], bytes]) -> bytes:
    """Return what the entry holds, or else make that, and store it if the cache can be written."""
    content = read(entry)
    if content is None:
        content = make()
        with suppress(WriteError):
            write(entry, content)
    return content


def made_once(part: str, name: str, make: Callable[[Path], None]) -> Path:
    """Return a folder in one of the WHOLE_FOLDERS, which the first process to ask for it makes."""
    folder = root() / part / name
    if folder.exists():
        return folder
    with naming(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                with writing(folder) as draft:
                    make(draft)
    return folder


def size(part: str) -> int:
    """Count the bytes in one of the PARTS."""
    return sum(path.stat().st_size for path in (root() / part).rglob("*") if path.is_file())


def clear() -> list[Path]:
    """Remove all that we can show to be ours, and return the folders that stay."""
    for folder in _folders("features"):
        if KEY.fullmatch(folder.name):
            _clear_feature(folder)
    for part in WHOLE_FOLDERS:
        for folder in _folders(part):
            if has_ledger(folder) and not foreign_files(folder):
                # It is renamed first: half a corpus under its own name would pass for the whole.
                remove_draft(folder.rename(new_draft(folder.parent)))
        remove_drafts(root() / part)
    return [folder for part in PARTS for folder in _folders(part)]


def _clear_feature(folder: Path) -> None:
    remove_drafts(folder)
    for entry in folder.iterdir():
        if KEY.fullmatch(entry.name) and entry.is_file() and read(entry) is not None:
            entry.unlink()
    if not any(folder.iterdir()):
        folder.rmdir()


def _folders(part: str) -> list[Path]:
    return sorted(path for path in (root() / part).glob("*") if path.is_dir() and not path.is_symlink())


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)
