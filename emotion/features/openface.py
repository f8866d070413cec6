"""OpenFace's CSV output: one row a frame, in several layouts, so columns go by name."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from emotion.errors import Absent, EmotionError, require, some, unknown
from emotion.features.base import Feature
from emotion.storage.tables import Table, read_table
from emotion.utterance import Utterance

GROUPS = {
    "landmarks": r"(eye_lmk_)?[xyXYZ]_\d+|p_\w+",
    "action_units": r"(?i)AU\d+_[rc]",
    "gaze": r"(?i)gaze_\w+",
    "pose": r"(?i)pose_\w+",
}


@dataclass
class OpenFace(Feature):
    """It gives (frames, values) of the frames in which the face was tracked."""

    groups: tuple[str, ...] = tuple(GROUPS)
    columns: tuple[str, ...] = ()  # in place of `groups`

    source: ClassVar = "openface"

    def __post_init__(self) -> None:
        for name in set(self.groups) - GROUPS.keys():
            raise unknown("group", name, GROUPS)

    @property
    def sequence(self) -> bool:
        return True

    def adapted(self, utterances: Sequence[Utterance]) -> Self:
        """Name the columns, so that a file in another layout is refused rather than misread."""
        for file in (u.openface for u in utterances if u.openface):
            with suppress(EmotionError, OSError):  # reported later, with the utterance's id
                return replace(self, columns=self._columns(_read(file)))
        return self

    def __call__(self, utterance: Utterance) -> Tensor:
        assert utterance.openface is not None
        table = _read(utterance.openface)
        columns = self._columns(table)
        success, time, face = (
            table.numbers([name])[:, 0] if name in table.columns else np.ones(len(table.cells))
            for name in ("success", "timestamp", "face_id")
        )
        is_whole = utterance.start is None and utterance.end is None
        require(is_whole or "timestamp" in table.columns, "it has no timestamp column")
        kept = (success > 0) & (time >= (utterance.start or 0)) & (time < (utterance.end or np.inf))
        if not kept.any():
            raise Absent("OpenFace tracked no face in it")
        faces, counts = np.unique(face[kept], return_counts=True)
        kept &= face == faces[counts.argmax()]  # of several people, the one seen longest
        return torch.from_numpy(table.numbers(columns, kept))

    def names(self) -> list[str]:
        return list(self.columns)

    def _columns(self, table: Table) -> tuple[str, ...]:
        found = tuple(name for name in table.names if any(re.fullmatch(GROUPS[group], name) for group in self.groups))
        require(self.columns or found, f"it has no columns of {some(self.groups)}")
        return tuple(self.columns) or found


def _read(path: Path) -> Table:
    return read_table(path, ["success", "confidence"])
