"""Finding, hashing and safely writing files."""

import hashlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs

from emotion.errors import EmotionError

CACHE_PARTS = ("features", "corpora")
MARK = ".cached"  # in a corpus that can be fetched again


def cache_folder() -> Path:
    return Path(os.environ.get("EMOTION_CACHE") or platformdirs.user_cache_dir("emotion")).expanduser()


def cache_size(part: str) -> int:
    return sum(path.stat().st_size for entry in _cached(part) for path in entry.rglob("*") if path.is_file())


def clear_cache() -> None:
    for entry in [entry for part in CACHE_PARTS for entry in _cached(part)]:
        # Renamed first: half a corpus under its own name would pass for the whole.
        remove(entry.rename(entry.with_name(f".draft-{uuid.uuid4().hex}")))


def _cached(part: str) -> list[Path]:
    """Only what was written here, in case EMOTION_CACHE names a folder with a user's own `corpora`."""
    entries = [entry for entry in (cache_folder() / part).glob("*") if entry.is_dir()]
    return [e for e in entries if re.fullmatch(r"(\.draft-)?[0-9a-f]{32}", e.name) or (e / MARK).exists()]


def find_files(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Files below `folder`, sorted, without hidden ones or the copies of metadata that macOS leaves."""
    found: list[Path] = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        here = Path(parent)
        folders[:] = [
            name
            for name in folders
            if not name.startswith(".")
            and name != "__MACOSX"
            and not here.resolve().is_relative_to((here / name).resolve())  # a link back up the tree
        ]
        found += (here / name for name in names if not name.startswith("."))
    return sorted(path for path in found if path.suffix.lower() in suffixes)


def folder_name(*parts: str) -> str:
    return "-".join(re.sub(r"[^\w.-]+", "_", part)[:60] for part in parts if part)


def digest(*parts: Any) -> str:
    """A hash of JSON-able values that is the same in every process."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A place to build a file or folder, which becomes `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{uuid.uuid4().hex}")
    try:
        yield draft
        draft.replace(path)
    except BaseException:
        remove(draft)
        raise


def write_text(path: Path, text: str) -> None:
    with atomic(path) as draft:
        draft.write_bytes(text.encode(errors="backslashreplace"))  # a file's name need not be UTF-8


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise EmotionError(f"{path} is damaged: {error}") from error
