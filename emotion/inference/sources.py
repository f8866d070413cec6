"""From what a user hands to `predict` to utterances, whose ids are what the output calls them."""

import os
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import torch
from typing_extensions import TypeIs

from emotion.audio import from_array
from emotion.corpora.given import with_given
from emotion.corpora.manifest import Manifest
from emotion.ema.formats import EMA_SUFFIXES, is_ndi
from emotion.errors import EmotionError, require
from emotion.features.openface import is_openface
from emotion.files import find_files
from emotion.options import DataOptions
from emotion.utterance import MEDIA_SUFFIXES, VIDEO_SUFFIXES, Utterance

PathLike = str | os.PathLike[str]
Audio = PathLike | Iterable[PathLike] | np.ndarray | torch.Tensor
OnError = Callable[[EmotionError], None]

SUFFIXES = {"audio": MEDIA_SUFFIXES, "video": VIDEO_SUFFIXES, "ema": EMA_SUFFIXES, "openface": {".csv"}}


def is_array(audio: Audio) -> TypeIs[np.ndarray | torch.Tensor]:
    return isinstance(audio, np.ndarray | torch.Tensor)


def gather(
    audio: Audio, sample_rate: float | None, sources: Collection[str], options: DataOptions, report: OnError
) -> Iterator[Utterance]:
    """An utterance for an array, for each file, each file of `sources` in a folder, and each row of a manifest."""
    if is_array(audio):
        if not isinstance(sample_rate, Real) or not 1000 <= sample_rate <= 1e6:
            raise EmotionError("An array needs its sample rate in Hz: predict(array, sample_rate=16000).")
        if isinstance(audio, torch.Tensor):
            audio = (audio.float() if audio.is_floating_point() else audio).numpy(force=True)
        yield Utterance("<array>", samples=from_array(audio, sample_rate))
        return
    require(sample_rate is None, "sample_rate goes with an array. Put several paths in one list.")
    found = _from_paths(audio, sources, options, report)
    yield from with_given(list(found), options) if options.given else found


def _from_paths(audio: Any, sources: Collection[str], options: DataOptions, report: OnError) -> Iterator[Utterance]:
    for name in audio if isinstance(audio, Iterable) and not isinstance(audio, str) else [audio]:
        require(isinstance(name, str | os.PathLike), "predict takes paths, or one NumPy array or tensor.")
        try:
            yield from _at(Path(name), sources, options, report)
        except EmotionError as error:
            report(error)


def _at(path: Path, sources: Collection[str], options: DataOptions, report: OnError) -> list[Utterance]:
    if _is_manifest(path):
        return Manifest(labelled=False, report=report).read(path.absolute(), options)
    if not path.is_dir():
        require(path.exists(), f"{path} does not exist.")
        return [_from_file(path)]
    kinds = sorted(SUFFIXES.keys() & sources) or ["audio"]
    files = find_files(path, {suffix for kind in kinds for suffix in SUFFIXES[kind]})
    found = [_from_file(file) for file in files if not _is_manifest(file)]
    require(found, f"{path} holds no {' or '.join(kinds)} files.")
    return found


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
        loose = [utterance for group in groups.values() for utterance in _merged(group, distance == 1)]
    yield from loose


def _merged(group: list[Utterance], side_by_side: bool) -> list[Utterance]:
    fields = [(kind, u) for kind in SUFFIXES for u in group if u.has(kind)]
    if side_by_side and any(u.audio and not u.video for u in group):  # a sound file beside a video is its better sound
        fields = [(kind, u) for kind, u in fields if not (kind == "audio" and u.video)]
    if len(dict(fields)) < len(fields):
        return group
    return [replace(fields[0][1], **{kind: u.content(kind) for kind, u in fields})]


def _is_manifest(path: Path) -> bool:
    return Manifest().recognises(path) and not is_ndi(path) and not is_openface(path)


def _from_file(path: Path) -> Utterance:
    if is_openface(path):
        return Utterance(str(path), openface=path)
    return Utterance(str(path), ema=path) if path.suffix.lower() in EMA_SUFFIXES else Utterance(str(path), path)
