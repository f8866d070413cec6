"""Who speaks when, from a diariser's RTTM file."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from emotion.errors import EmotionError, refuse, require, some
from emotion.media.audio import SAMPLE_RATE
from emotion.media.segmenter import Stretch
from emotion.storage.files import PathLike
from emotion.storage.tables import to_number
from emotion.utterance import Span, Utterance

SHORTEST_TURN = SAMPLE_RATE // 4
SHORTEST_UNCLAIMED = SAMPLE_RATE  # less than this outside all turns is a disagreement on where a turn ends
JOINED_WITHIN = SAMPLE_RATE // 2

Turns = dict[str, list[Span]]  # by speaker, in samples and in order


class Rttm:
    def __init__(self, file: PathLike | BinaryIO) -> None:
        if isinstance(file, str | os.PathLike):
            require(Path(file).is_file(), f"{file} is not a file.")
            path, content = os.fspath(file), Path(file).read_bytes()
        else:
            path, content = getattr(file, "name", "The RTTM"), file.read()
        self.path = path
        self.recordings = defaultdict[str, Turns](dict)
        self.first_input: str | None = None
        problems = []
        for number, line in enumerate(content.decode("utf-8-sig", "replace").splitlines(), start=1):
            fields = line.split()
            if not fields or fields[0].upper() != "SPEAKER":
                continue
            times = [to_number(cell) for cell in fields[3:5]]
            start, length = (
                time if time is not None and 0 <= time < 1e9 else None for time in (*times, None, None)[:2]
            )
            if len(fields) < 8 or start is None or length is None:
                problems.append(f"line {number}")
                continue
            speaker = " ".join(fields[7:-2] if len(fields) > 10 else fields[7:8])
            span = round(start * SAMPLE_RATE), round((start + length) * SAMPLE_RATE)
            self.recordings[fields[1]].setdefault(speaker, []).append(span)
        refuse(f"{path} has lines that are not SPEAKER FILE CHANNEL START LENGTH <NA> <NA> NAME:", problems, limit=5)
        require(self.recordings, f"{path} is not an RTTM file: no line starts with SPEAKER.")

    def turns(self, utterance: Utterance) -> Turns:
        """Find the recording by its name. A file of one recording also fits one input of any name."""
        file = utterance.file or Path(utterance.id)
        names = [name for name in (utterance.id, file.stem, file.name) if name in self.recordings]
        self.first_input = self.first_input or str(file)
        if not names and len(self.recordings) == 1 and self.first_input == str(file):
            names = list(self.recordings)
        if not names:
            raise EmotionError(f"{self.path} has no recording named {file.stem}. It has: {some(list(self.recordings))}")
        return {speaker: _joined(spans) for speaker, spans in self.recordings[names[0]].items()}


def by_speaker(stretch: Stretch, turns: Turns) -> list[tuple[Stretch, str | None]]:
    """Cut a stretch where its speakers change. Where two speak at once, each gets that part."""
    parts: list[tuple[Span, str | None]] = []
    for speaker, spans in turns.items():
        for start, end in spans:
            if start < stretch.end and end > stretch.start:
                parts.append(((max(start, stretch.start), min(end, stretch.end)), speaker))
    claimed = _joined([span for span, _ in parts])
    parts = [(span, speaker) for span, speaker in parts if span[1] - span[0] >= SHORTEST_TURN]
    parts += [(span, None) for span in _gaps(claimed, stretch) if span[1] - span[0] >= SHORTEST_UNCLAIMED]
    if not parts:
        return [(stretch, None)]
    return [(stretch.between(*span), speaker) for span, speaker in sorted(parts, key=lambda part: part[0])]


def _joined(spans: list[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1] + JOINED_WITHIN:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined


def _gaps(spans: list[Span], stretch: Stretch) -> Iterator[Span]:
    starts = [stretch.start, *(end for _, end in spans)]
    ends = [*(start for start, _ in spans), stretch.end]
    return zip(starts, ends, strict=True)
