"""From what a user hands to `predict` to utterances, whose ids are what the output calls them."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from typing_extensions import TypeIs

from emotion.audio import from_array
from emotion.corpora.given import attacher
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
        if not sample_rate or sample_rate < 0:
            raise EmotionError("An array needs its sample rate: predict(array, sample_rate=16000).")
        array = audio.numpy(force=True) if isinstance(audio, torch.Tensor) else audio
        yield Utterance("<array>", samples=from_array(array, sample_rate))
        return
    require(sample_rate is None, "sample_rate goes with an array. Put several paths in one list.")
    attach = attacher(options)
    for name in [audio] if isinstance(audio, str | os.PathLike) else audio:
        require(isinstance(name, str | os.PathLike), "predict takes paths, or one NumPy array or tensor.")
        try:
            yield from map(attach, _at(Path(name), sources, options))
        except EmotionError as error:
            report(error)


def _at(path: Path, sources: Collection[str], options: DataOptions) -> list[Utterance]:
    if _is_manifest(path):
        return Manifest(labelled=False).read(path.absolute(), options)
    if not path.is_dir():
        return [_from_file(path)]
    kinds = sorted(SUFFIXES.keys() & sources) or ["audio"]
    files = find_files(path, {suffix for kind in kinds for suffix in SUFFIXES[kind]})
    found = [_from_file(file) for file in files if not _is_manifest(file)]
    require(found, f"{path} holds no {' or '.join(kinds)} files.")
    return found


def with_text(utterances: Iterator[Utterance], text: str | None) -> Iterator[Utterance]:
    if text is None:
        return utterances
    first, *others = list(utterances) or [Utterance("<text>")]
    require(text.strip(), "--text is empty.")
    require(not others, "--text goes with one clip. For several, give a manifest with a text column.")
    return iter([replace(first, text=text.strip())])


def paired(utterances: Iterable[Utterance]) -> Iterator[Utterance]:
    """Join the files of one stem, where each is of another kind."""
    by_stem = defaultdict(list)
    for utterance in utterances:
        if utterance.id == str(utterance.file):
            by_stem[Path(utterance.id).stem].append(utterance)
        else:  # a manifest's row says what goes with it
            yield utterance
    for group in by_stem.values():
        kinds = {next(kind for kind in ("video", "audio", "ema", "openface") if u.has(kind)): u for u in group}
        named = next(kinds[kind] for kind in SUFFIXES if kind in kinds)
        yield from (
            [replace(named, **{k: u.content(k) for k, u in kinds.items()})] if len(kinds) == len(group) else group
        )


def _is_manifest(path: Path) -> bool:
    return Manifest().recognises(path) and not is_ndi(path) and not is_openface(path)


def _from_file(path: Path) -> Utterance:
    if is_openface(path):
        return Utterance(str(path), openface=path)
    return Utterance(str(path), ema=path) if path.suffix.lower() in EMA_SUFFIXES else Utterance(str(path), path)
