"""From what a user hands to `predict` to utterances, whose ids are what the output calls them."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from typing_extensions import TypeIs

from emotion.audio import AUDIO_SUFFIXES, from_array
from emotion.corpora.manifest import Manifest
from emotion.ema.formats import EMA_SUFFIXES, is_ndi
from emotion.errors import EmotionError, require
from emotion.files import find_files
from emotion.options import DataOptions
from emotion.utterance import Utterance

PathLike = str | os.PathLike[str]
Audio = PathLike | Iterable[PathLike] | np.ndarray | torch.Tensor
OnError = Callable[[EmotionError], None]

SUFFIXES = {"audio": AUDIO_SUFFIXES, "ema": EMA_SUFFIXES}


def is_array(audio: Audio) -> TypeIs[np.ndarray | torch.Tensor]:
    return isinstance(audio, np.ndarray | torch.Tensor)


def gather(audio: Audio, sample_rate: float | None, sources: Collection[str], report: OnError) -> Iterator[Utterance]:
    """An utterance for an array, for each file, each file of `sources` in a folder, and each row of a manifest."""
    if is_array(audio):
        if not sample_rate or sample_rate < 0:
            raise EmotionError("An array needs its sample rate: predict(array, sample_rate=16000).")
        array = audio.numpy(force=True) if isinstance(audio, torch.Tensor) else audio
        yield Utterance("<array>", samples=from_array(array, sample_rate))
        return
    require(sample_rate is None, "sample_rate goes with an array. Put several paths in one list.")
    for name in [audio] if isinstance(audio, str | os.PathLike) else audio:
        require(isinstance(name, str | os.PathLike), "predict takes paths, or one NumPy array or tensor.")
        path = Path(name)
        try:
            if path.is_dir():
                files = find_files(path, {suffix for source in sources for suffix in SUFFIXES[source]})
                files = [file for file in files if not _is_manifest(file)]
                require(files, f"{path} holds no {' or '.join(sorted(sources))} files.")
                yield from map(_from_file, files)
            elif _is_manifest(path):
                yield from Manifest(labelled=False).read(path.absolute(), DataOptions())
            else:
                yield _from_file(path)
        except EmotionError as error:
            report(error)


def paired(utterances: Iterable[Utterance]) -> Iterator[Utterance]:
    """Join each audio file with the one EMA file of the same stem."""
    by_stem = defaultdict(list)
    for utterance in utterances:
        if utterance.audio and utterance.ema:
            yield utterance
        else:
            by_stem[Path(utterance.id).stem].append(utterance)
    for group in by_stem.values():
        audio, ema = [u for u in group if not u.ema], [u for u in group if u.ema]
        yield from [replace(audio[0], ema=ema[0].ema)] if len(audio) == len(ema) == 1 else group


def _is_manifest(path: Path) -> bool:
    return Manifest().recognises(path) and not is_ndi(path)


def _from_file(path: Path) -> Utterance:
    return Utterance(str(path), ema=path) if path.suffix.lower() in EMA_SUFFIXES else Utterance(str(path), path)
