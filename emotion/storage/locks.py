"""Keeping a second process out of work that one is doing."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from emotion.errors import EmotionError


@contextmanager
def alone(path: Path, doing: str) -> Iterator[None]:
    """Hold the lock at `path`, or refuse at once and say what the other process is doing."""
    lock = FileLock(path, blocking=False)
    try:
        lock.acquire()
    except Timeout as error:
        raise EmotionError(f"Another process is {doing}.") from error
    try:
        yield
    finally:
        lock.release()
