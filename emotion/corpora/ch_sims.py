"""CH-SIMS: 2,281 Chinese video clips with a sentiment from -1 to 1. Yu et al., ACL 2020; github.com/thuiar/MMSA.

`label.csv`, with or without its header, and any clips in `Raw/<video_id>/<clip_id>.mp4`. MMSA ships CMU-MOSI
and MOSEI in the same layout.
"""

from pathlib import Path

from emotion.config.options import DataOptions
from emotion.corpora.base import Reader
from emotion.corpora.names import SUBSETS
from emotion.errors import EmotionError, refuse
from emotion.storage.tables import Table, read_table, to_number
from emotion.utterance import Utterance

HEADER = ("video_id", "clip_id", "text", "label", "label_T", "label_A", "label_V", "annotation", "mode")
NEEDED = {"video_id", "clip_id", "label", "mode"}


class ChSims(Reader):
    split = "official"

    def recognises(self, path: Path) -> bool:
        if not (path / "label.csv").is_file() and path.suffix.lower() != ".csv":
            return False
        try:  # latin-1 reads any bytes, so that `read` can name a wrong encoding
            table = _table(path, "latin-1")
        except EmotionError:
            return False
        named = NEEDED - {"video_id"} <= set(table.columns)
        return named and any(row.get("mode", "").lower() in SUBSETS and "clip_id" in row for row in table.rows.values())

    def read(self, path: Path, options: DataOptions) -> list[Utterance]:
        raw, utterances, problems = (path if path.is_dir() else path.parent) / "Raw", [], []
        for number, row in _table(path, options.encoding).rows.items():
            score = to_number(row.get("label", ""))
            if not row.keys() >= NEEDED:
                problems.append(f"row {number}: no {' and no '.join(sorted(NEEDED - row.keys()))}")
            elif score is None:
                problems.append(f"row {number}: the label '{row['label']}' is not a number")
            else:
                film, clip = row["video_id"], row["clip_id"]
                clip = clip.zfill(4) if film.startswith("video_") else clip  # a spreadsheet drops the zeros
                file = raw / film / f"{clip}.mp4"
                utterances.append(
                    Utterance(
                        f"{film}_{clip}",
                        file if file.is_file() else None,
                        session=film,
                        subset=SUBSETS.get(row["mode"].lower(), row["mode"]),
                        text=row.get("text"),
                        scores={"score": score},
                    )
                )
        refuse(f"{path} has rows that cannot be used:", problems)
        return utterances


def _table(path: Path, encoding: str) -> Table:
    return read_table(path / "label.csv" if path.is_dir() else path, ["clip_id"], encoding, HEADER)
