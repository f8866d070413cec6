"""Writing results without harming a user's files.

Each folder that we write to gets a ledger of the names and hashes of our files in it. A file is replaced or removed
only while the ledger shows that we wrote it and that nobody has changed it since.
"""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from emotion.errors import EmotionError, require, some
from emotion.storage.files import DRAFT, atomic, file_digest

LEDGER = ".emotion-written"

Ledger = dict[str, set[str]]  # the hashes that each file has had


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """Give a place to build a file or folder, which then replaces an earlier output of ours at `path`."""
    require_ours([path])
    with atomic(path) as draft:
        yield draft
        if draft.is_dir():
            adopt(_files(draft))
            remove_ours(path)
        else:
            _record(path, file_digest(draft))


def write_text(path: Path, text: str) -> None:
    with writing(path) as draft:
        draft.write_bytes(text.encode(errors="backslashreplace"))  # a file's name need not be UTF-8


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n")


def check_output(path: Path, overwrite: bool, inputs: Iterable[Path]) -> None:
    """Refuse, before any work is done, a file or folder that the command may not replace."""
    require_no_inputs([path], inputs)
    require_ours([path])
    require(overwrite or not _files(path), f"{path} exists. Replace it with --overwrite.")


def require_ours(outputs: Iterable[Path]) -> None:
    foreign = [str(file) for output in outputs for file in foreign_files(output)]
    if foreign:
        raise EmotionError(
            f"Not replacing {some(foreign, 3)}: emotion did not write that, or it has been changed since. "
            "Choose another place for the output, or move that away."
        )


def require_no_inputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    existing = {output.resolve(): output for output in outputs if output.exists()}
    if not existing:
        return
    for given in set(inputs):
        resolved = given.resolve()
        for place in (resolved, *resolved.parents):
            if place in existing:
                raise EmotionError(f"Not replacing {existing[place]}: this command reads {given}. Write elsewhere.")


def foreign_files(path: Path) -> list[Path]:
    """List the files at or below `path` that we cannot show to be ours."""
    files = _files(path)
    ledgers = {folder: _read_ledger(folder) for folder in {file.parent for file in files}}
    return [file for file in files if not _is_ours(file, ledgers[file.parent])]


def remove_ours(path: Path) -> None:
    """Remove our files at or below `path`, and the folders that are then empty."""
    foreign = set(foreign_files(path))
    for file in _files(path):
        if file not in foreign:
            file.unlink()
    if path.is_symlink():
        return
    for folder, _, _ in os.walk(path, topdown=False):
        if all(entry.name == LEDGER for entry in Path(folder).iterdir()):
            Path(folder, LEDGER).unlink(missing_ok=True)
            Path(folder).rmdir()


def adopt(files: Iterable[Path]) -> None:
    """Enter in the ledger the files that a library wrote for us."""
    for file in files:
        _record(file, file_digest(file))


def has_ledger(folder: Path) -> bool:
    return (folder / LEDGER).is_file()


def _is_ours(file: Path, ledger: Ledger) -> bool:
    if file.is_symlink() or not file.is_file():
        return False
    return file.name in ledger and file_digest(file) in ledger[file.name]


def _files(path: Path) -> list[Path]:
    """List all but folders, ledgers and drafts. Links are listed, and never followed."""
    if path.name == LEDGER or (path.name.startswith(DRAFT) and not path.is_dir()):
        return []
    if path.is_dir() and not path.is_symlink():
        return [file for entry in sorted(path.iterdir()) for file in _files(entry)]
    return [path] if os.path.lexists(path) else []


def _record(file: Path, digest: str) -> None:
    # The line break comes first, so that a line cut short by a full disk spoils no later one.
    with (file.parent / LEDGER).open("a", encoding="ascii") as ledger:
        ledger.write("\n" + json.dumps([file.name, digest]))


def _read_ledger(folder: Path) -> Ledger:
    entries: Ledger = {}
    if has_ledger(folder):
        for line in (folder / LEDGER).read_bytes().splitlines():
            with suppress(ValueError, TypeError):
                name, digest = json.loads(line)
                entries.setdefault(name, set()).add(digest)
    return entries
