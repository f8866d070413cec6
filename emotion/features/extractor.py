"""Computing a feature's values: through the front end, and through the cache on disk."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from emotion.corpora.contents import ContentHashes
from emotion.devices.threads import on_all_cores
from emotion.errors import EmotionError
from emotion.features.base import Feature
from emotion.features.waveform import normalise_level
from emotion.media import front_end
from emotion.runtime.progress import progress_bar
from emotion.runtime.threads import attempt, in_background
from emotion.storage import cache
from emotion.storage.files import digest
from emotion.utterance import Utterance, Values

CHUNK = 256  # clips that are decoded at a time


class Extracted(NamedTuple):
    values: Tensor
    entry: Path | None  # where the cache has them


@dataclass
class Extractor:
    front_end: front_end.FrontEnd
    hashes: ContentHashes | None = None  # without them, nothing is cached

    def extract(
        self, feature: Feature, utterances: Sequence[Utterance], show_progress: bool = False
    ) -> Iterator[tuple[int, Extracted | EmotionError]]:
        """Yield each utterance's place in the list with its result: the cached ones first, and then the others."""
        entries: dict[int, Path | None] = {}
        for row, utterance in enumerate(utterances):
            entry = attempt(lambda u: self._entry(feature, u), utterance)
            if isinstance(entry, EmotionError):
                yield row, utterance.blamed(entry, feature.source)
                continue
            values = read_values(entry) if entry else None
            if values is None:
                entries[row] = entry
            else:
                yield row, Extracted(values, entry)

        results = self.compute(feature, [utterances[row] for row in entries])
        with progress_bar(f"Extracting {feature.registered_name}", len(entries) if show_progress else 0) as advance:
            for (row, entry), result in zip(entries.items(), results, strict=True):
                advance()
                if isinstance(result, EmotionError):
                    yield row, utterances[row].blamed(result, feature.source)
                    continue
                if entry:
                    _write_values(entry, result)
                yield row, Extracted(result, entry)

    def compute(self, feature: Feature, utterances: Sequence[Utterance]) -> Iterator[Tensor | EmotionError]:
        """Yield each utterance's values or error in order, without the cache."""
        chunks: Iterator[Sequence[Utterance | EmotionError]] = batched(utterances, CHUNK)
        if feature.source == "audio" and not self.front_end.raw:
            chunks = batched(on_all_cores(self._as_heard, utterances), CHUNK)
        if len(utterances) > CHUNK:
            # Finding speech mostly holds the interpreter's lock and encoding does not, so together they fill the cores.
            chunks = in_background(chunks)
        for chunk in chunks:
            results = iter(feature.extract([u for u in chunk if isinstance(u, Utterance)]))
            for utterance in chunk:
                yield _checked(next(results)) if isinstance(utterance, Utterance) else utterance

    def _as_heard(self, utterance: Utterance) -> Utterance:
        waveform = normalise_level(torch.from_numpy(self.front_end.cut(utterance)))
        return replace(utterance, samples=waveform.numpy(), perturbations=())

    def _entry(self, feature: Feature, utterance: Utterance) -> Path | None:
        utterance.require(feature.source)
        if self.hashes is None or isinstance(utterance.content(feature.source), Values):  # those are in memory
            return None
        parts: list[object] = [self.hashes.of_segment(utterance, feature.source)]
        if feature.source == "audio":
            parts += [repr(utterance.perturbations), asdict(self.front_end), front_end.VERSION]
        return cache.feature_folder(feature.key) / digest(*parts)


def _checked(result: Tensor | EmotionError) -> Tensor | EmotionError:
    if isinstance(result, EmotionError):
        return result
    values = torch.as_tensor(result).contiguous()
    return values if np.isfinite(values.numpy()).all() else EmotionError("its features are not finite")


def read_values(entry: Path) -> Tensor | None:
    stored = cache.read(entry)
    return None if stored is None else torch.from_numpy(np.load(io.BytesIO(stored)))


def _write_values(entry: Path, values: Tensor) -> None:
    array = io.BytesIO()
    np.save(array, values.numpy())
    cache.write(entry, array.getvalue())
