"""What a model trained and validated on, so that it is never scored on the same."""

import base64
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import accumulate, pairwise
from statistics import median
from typing import Any, Self

import numpy as np

from emotion.corpora.base import Corpus
from emotion.corpora.names import person_key
from emotion.media.audio import SAMPLE_RATE
from emotion.media.fingerprint import Fingerprint
from emotion.media.landmarks import Index
from emotion.storage.files import digest
from emotion.utterance import Utterance


@dataclass
class Origin:
    """It holds hashes and spectral peaks, and no names or audio."""

    corpora: list[str]
    synthetic: bool
    recordings: list[str]
    speakers: list[str]
    all_speakers_known: bool = False
    started_from_ready: bool = False  # then it has also heard what the ready model has
    longest: float = 0.0  # seconds
    margins: list[float] = field(default_factory=lambda: [0.1, 0.1])  # the usual quiet before and after the speech
    peaks: dict[str, np.ndarray] = field(default_factory=dict)  # by the clip's hash; format 1 has none

    _was_asked = False

    @classmethod
    def of(
        cls, corpus: Corpus, seen: Sequence[Utterance], hashes: dict[str, list[str]], clips: Sequence[Fingerprint]
    ) -> Self:
        origin = cls(
            corpora=sorted({u.corpus for u in seen}),
            synthetic=corpus.synthetic,
            recordings=sorted({recording for u in seen for recording in hashes[u.id]}),
            speakers=sorted({digest(person_key(u.speaker)) for u in seen if u.speaker}),
            all_speakers_known=all(u.speaker for u in seen) and not corpus.speakers_guessed,
            peaks={clip.digest: clip.peaks for clip in clips},
        )
        if clips:
            origin.longest = max(clip.seconds for clip in clips)
        spoken = [clip for clip in clips if clip.speech]
        if spoken:
            before = median(clip.speech[0][0] / SAMPLE_RATE for clip in spoken)
            after = median(clip.seconds - clip.speech[-1][1] / SAMPLE_RATE for clip in spoken)
            origin.margins = [before, after]
        return origin

    @classmethod
    def joined(cls, origins: Sequence[Self]) -> Self:
        """Return what the folds of one run saw between them."""
        return replace(
            origins[0],
            corpora=sorted({name for origin in origins for name in origin.corpora}),
            recordings=sorted({recording for origin in origins for recording in origin.recordings}),
            speakers=sorted({speaker for origin in origins for speaker in origin.speakers}),
            all_speakers_known=all(origin.all_speakers_known for origin in origins),
            started_from_ready=any(origin.started_from_ready for origin in origins),
            longest=max(origin.longest for origin in origins),
            peaks={key: peaks for origin in origins for key, peaks in origin.peaks.items()},
        )

    def has_recording(self, hashes: Iterable[str | None]) -> bool:
        return not self._recordings.isdisjoint(hashes)

    def copies(self, clips: dict[str, Fingerprint]) -> set[str]:
        """Return the keys of the clips that the model has heard, as they are or changed."""
        heard = {key for key, clip in clips.items() if clip.digest in self._recordings}
        others = [key for key in clips if key not in heard]
        if others and self.peaks:
            asked = Index([clips[key].peaks for key in others])
            heard |= {others[place] for place, _ in asked.copies_in(self._index_for(asked))}
        return heard

    def _index_for(self, asked: Index) -> Index:
        """A process often asks only once, so the first time only what could match is indexed."""
        if self._was_asked:
            return self._index
        self._was_asked = True
        return Index(list(self.peaks.values()), matching=asked)

    def has_speaker(self, name: str) -> bool:
        key = person_key(name)
        # Format 1 hashed a name as it was written.
        spellings = {key, name.casefold(), key.zfill(2), key.zfill(3)}
        return any(digest(spelling) in self.speakers for spelling in spellings)

    def record(self) -> dict[str, Any]:
        steps = [np.diff(peaks, prepend=0) for peaks in self.peaks.values()]
        packed = zlib.compress(np.concatenate([[], *steps]).astype("<i4").tobytes())
        counts = {key: len(peaks) for key, peaks in self.peaks.items()}
        plain = {entry.name: getattr(self, entry.name) for entry in fields(self)}
        return plain | {"peaks": {"counts": counts, "steps": base64.b64encode(packed).decode()}}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        if "peaks" not in record:
            return cls(**record)
        counts = record["peaks"]["counts"]
        steps = np.frombuffer(zlib.decompress(base64.b64decode(record["peaks"]["steps"])), "<i4")
        bounds = pairwise(accumulate(counts.values(), initial=0))
        peaks = {key: steps[first:last].cumsum() for key, (first, last) in zip(counts, bounds, strict=True)}
        return replace(cls(**record), peaks=peaks)

    @cached_property
    def _recordings(self) -> set[str]:
        return set(self.recordings)

    @cached_property
    def _index(self) -> Index:
        return Index(list(self.peaks.values()))
