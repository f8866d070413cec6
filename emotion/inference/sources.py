"""From what a user hands to `predict` to utterances, whose ids are what the answers call them."""

import os
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from emotion.config.options import DataOptions
from emotion.corpora.base import Corpus
from emotion.corpora.frames import as_text, holds_audio, is_frame, is_parquet, rows_of
from emotion.corpora.given import with_given
from emotion.corpora.manifest import Manifest
from emotion.errors import EmotionError, require
from emotion.media.containers import as_floats
from emotion.media.ema.formats import EMA_SUFFIXES, is_ndi
from emotion.media.kinds import find_media, is_openface
from emotion.runtime.progress import notify
from emotion.storage.files import find_files
from emotion.storage.tables import Table
from emotion.utterance import VIDEO_SUFFIXES, Pcm, Utterance

# A path, bytes, an open file, an array or tensor, a dict with "array" and "sampling_rate", or several of these.
Inputs = Any
OnError = Callable[[EmotionError], None]

SUFFIXES = {"video": VIDEO_SUFFIXES, "ema": EMA_SUFFIXES, "openface": {".csv"}}
FILE_SOURCES = ("audio", *SUFFIXES)
MAX_CHANNELS = 8


@dataclass
class Gatherer:
    """It finds the inputs of a model that reads `sources`. A bad one goes to `report`, and the others go on."""

    sources: Collection[str]
    options: DataOptions
    report: OnError

    def gather(self, inputs: Inputs, sample_rate: float | None = None) -> Iterator[Utterance]:
        found = self._each(inputs, sample_rate)
        return iter(with_given(list(found), self.options)) if self.options.given else found

    def _each(self, inputs: Inputs, sample_rate: float | None) -> Iterator[Utterance]:
        is_single = _is_single(inputs)
        for number, item in enumerate([inputs] if is_single else inputs):
            require(_is_single(item), "predict takes paths, bytes, open files or arrays, or one list of them.")
            takes_rate = sample_rate is None or not isinstance(item, str | os.PathLike)
            require(takes_rate, "sample_rate goes with an array. Put several paths in one list.")
            try:
                if isinstance(item, str | os.PathLike):
                    yield from self._at(Path(item))
                elif is_frame(item):
                    yield from self._in_frame(item, Path.cwd())
                else:
                    yield _in_memory(item, sample_rate, "" if is_single else f" {number}")
            except EmotionError as error:
                self.report(error)
            except OSError as error:
                self.report(EmotionError(f"{item}: {error.strerror or error}"))

    def _at(self, path: Path) -> list[Utterance]:
        if is_parquet(path):
            return self._in_frame(path, path.absolute().parent)
        if _is_manifest(path):
            reader = Manifest(needs_labels=False, report=self.report)
            utterances = reader.read(path.absolute(), self.options)
            notify(" ".join(reader.notes))
            return utterances
        if not path.is_dir():
            require(path.exists(), f"{path} does not exist.")
            return [_from_file(path)]
        kinds = [kind for kind in FILE_SOURCES if kind in self.sources] or ["audio"]
        files = set(find_media(path) if "audio" in kinds else [])
        files.update(find_files(path, {suffix for kind in kinds for suffix in SUFFIXES.get(kind, ())}))
        found = [_from_file(file) for file in sorted(files) if not _is_manifest(file)]
        require(found, f"{path} holds no {' or '.join(kinds)} files.")
        return found

    def _in_frame(self, frame: Any, root: Path) -> list[Utterance]:
        """Read the rows as a manifest's, and keep any audio that they hold in memory."""
        if isinstance(frame, Corpus):
            return frame.utterances
        rows = list(rows_of(frame))
        column = next((key for row in rows[:1] for key, cell in row.items() if holds_audio(cell)), None)
        if column is None:
            names = list(dict.fromkeys(key for row in rows for key in row))
            cells = {n: [as_text(row.get(name)) for name in names] for n, row in enumerate(rows, start=1)}
            table = Table(Path("the table"), list(map(str, names)), cells)
            return Manifest(needs_labels=False, report=self.report).read_rows(table, root, self.options)
        utterances = [_in_memory(row[column], None, f" {number}") for number, row in enumerate(rows)]
        return [
            replace(utterance, id=as_text(row.get("id")) or utterance.id, text=row.get("text"))
            for utterance, row in zip(utterances, rows, strict=True)
        ]


def _is_single(item: Any) -> bool:
    is_file = isinstance(item, str | os.PathLike | bytes | bytearray | memoryview) or hasattr(item, "read")
    return is_file or is_frame(item) or isinstance(item, Mapping) or _is_array(item) or not isinstance(item, Iterable)


def _is_array(item: Any) -> bool:
    return hasattr(item, "__array__") and np.dtype(object) != getattr(item, "dtype", None) and not hasattr(item, "iloc")


def _in_memory(item: Any, sample_rate: float | None, number: str) -> Utterance:
    """Make an utterance of audio that has no path. `number` tells it from the others in a list."""
    name = None
    if isinstance(item, Mapping):
        require("array" in item or item.get("bytes"), 'A dict needs the keys "array" and "sampling_rate".')
        name, sample_rate = item.get("path"), item.get("sampling_rate", sample_rate)
        item = item["array"] if "array" in item else item["bytes"]
        item = np.array(item) if isinstance(item, list) else item
    elif hasattr(item, "read"):
        name, item = getattr(item, "name", None), item.read()
        require(isinstance(item, bytes), "Open an audio file in binary mode.")
    name = name if isinstance(name, str) else None
    if isinstance(item, bytes | bytearray | memoryview):
        return Utterance(name or f"<bytes{number}>", recording=bytes(item))
    require(_is_array(item), f"predict takes paths, bytes, open files or arrays, not {type(item).__name__}.")
    if not isinstance(sample_rate, Real) or not 1000 <= sample_rate <= 1e6:
        raise EmotionError("An array needs its sample rate in Hz: predict(array, sample_rate=16000).")
    return Utterance(name or f"<array{number}>", recording=Pcm(_frames_of(item), float(sample_rate)))


def _frames_of(array: Any) -> np.ndarray:
    """Return float or PCM samples as float32 (frames, channels)."""
    if hasattr(array, "detach"):  # a tensor, which may be on a GPU or in half precision
        array = (array.float() if array.is_floating_point() else array).detach().cpu()
    array = np.asarray(array)
    require(array.ndim in (1, 2), f"An audio array has one or two axes, not {array.ndim}.")
    require(array.dtype.kind == "f" or array.dtype in ("uint8", "int16", "int32"), f"{array.dtype} is not audio.")
    holds_16_bits = array.dtype == "int32" and 0 < np.abs(array).max(initial=0) <= 2**15
    require(not holds_16_bits, "These int32 samples hold 16-bit values. Give int16.")
    if array.ndim == 1:
        return as_floats(array[:, None])
    rows, columns = array.shape
    if columns <= min(rows, MAX_CHANNELS):
        return as_floats(array)
    require(
        rows <= 2,
        f"An array of shape {array.shape} may be a batch or the channels of one recording. "
        f"Give list(array) for a batch, or (samples, channels) with up to {MAX_CHANNELS} channels.",
    )
    return as_floats(array.T)


def with_text(utterances: Iterable[Utterance], text: str) -> Iterator[Utterance]:
    found = [replace(utterance, text=text.strip()) for utterance in utterances]
    require(text.strip(), "--text is empty.")
    require(len(found) < 2, "--text goes with one clip. For several, give a manifest with a text column.")
    return iter(found)


def paired(utterances: Iterable[Utterance]) -> Iterator[Utterance]:
    """Join the files of one stem, where each is of another kind: within a folder first, then further apart."""
    loose = []
    for utterance in utterances:
        if utterance.id == str(utterance.file):
            loose.append(utterance)
        else:  # a manifest's row says what goes with it
            yield utterance
    for distance in (1, 2, sys.maxsize):
        groups = defaultdict(list)
        for utterance in loose:
            file = Path(utterance.id).absolute()
            groups[file.stem, file.parts[:-distance]].append(utterance)
        loose = [utterance for group in groups.values() for utterance in _merged(group, side_by_side=distance == 1)]
    yield from loose


def _merged(group: list[Utterance], side_by_side: bool) -> list[Utterance]:
    """Make one utterance of the group, unless two of its files are of one kind."""
    fields = [(kind, u) for kind in FILE_SOURCES for u in group if u.has(kind)]
    if side_by_side and any(u.audio and not u.video for u in group):  # a sound file beside a video is its better sound
        fields = [(kind, u) for kind, u in fields if not (kind == "audio" and u.video)]
    contents = {kind: u.content(kind) for kind, u in fields}
    if len(contents) < len(fields):
        return group
    return [replace(fields[0][1], **contents)]


def _is_manifest(path: Path) -> bool:
    return Manifest().recognises(path) and not is_ndi(path) and not is_openface(path)


def _from_file(path: Path) -> Utterance:
    if is_openface(path):
        return Utterance(str(path), openface=path)
    if path.suffix.lower() in EMA_SUFFIXES:
        return Utterance(str(path), ema=path)
    return Utterance(str(path), audio=path)
