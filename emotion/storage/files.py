"""Finding and hashing files, and writing them whole or not at all."""

import hashlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from emotion.errors import EmotionError

DRAFT = ".emotion-draft-"

PathLike = str | os.PathLike[str]


def find_files(folder: Path, suffixes: Collection[str] | None = None) -> list[Path]:
    """List the files below `folder` in order, without hidden ones or the copies of metadata that macOS leaves."""
    found: list[Path] = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        here = Path(parent)
        folders[:] = [name for name in folders if _is_worth_entering(here / name)]
        found += [here / name for name in names if not name.startswith(".")]
    return sorted(path for path in found if suffixes is None or path.suffix.lower() in suffixes)


def _is_worth_entering(folder: Path) -> bool:
    if folder.name.startswith(".") or folder.name == "__MACOSX":
        return False
    links_back_up = folder.parent.resolve().is_relative_to(folder.resolve())
    return not links_back_up


def folder_name(*parts: str) -> str:
    """Join the parts into a name that every file system takes."""
    return "-".join(re.sub(r"[^\w.-]+", "_", part)[:60] for part in parts if part)


def digest(*parts: Any) -> str:
    """Hash JSON-able values, in the same way in every process."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise EmotionError(f"{path} is damaged: {error}") from error


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Give a place to build a file or folder, which becomes `path` only once it is whole."""
    draft = new_draft(path.parent)
    try:
        with naming(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield draft
            draft.replace(path)
    except BaseException:
        with suppress(OSError):
            remove_draft(draft)
        raise


class WriteError(EmotionError):
    """The disk is full or read-only."""


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Report a failed write with its path, which the system's own error for a full disk lacks."""
    try:
        yield
    except OSError as error:
        raise WriteError(f"Cannot write {_without_drafts(path)}: {error.strerror or error}.") from error


def _without_drafts(path: Path) -> Path:
    return Path(*(part for part in path.parts if not part.startswith(DRAFT)))


def new_draft(folder: Path) -> Path:
    return folder / f"{DRAFT}{uuid.uuid4().hex}"


def remove_draft(draft: Path) -> None:
    if draft.is_dir():
        shutil.rmtree(draft)
    else:
        draft.unlink(missing_ok=True)


def remove_drafts(folder: Path) -> None:
    """Remove what killed processes left half written."""
    for draft in folder.glob(f"{DRAFT}*"):
        remove_draft(draft)
