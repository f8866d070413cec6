"""A table with one row per utterance. docs/data.md lists its columns."""

import math
from dataclasses import dataclass, replace
from os.path import normpath
from pathlib import Path

from emotion.corpora.base import SUBSETS, Reader, file_ids
from emotion.errors import EmotionError, refuse, require, some, unknown
from emotion.options import DataOptions
from emotion.tables import TABLE_SUFFIXES, read_table
from emotion.utterance import Utterance

HEADERS = {
    "audio": ("audio", "path", "file"),
    "label": ("label", "emotion"),
    **{field: (field,) for field in ("id", "ema", "speaker", "session", "subset", "start", "end")},
}


@dataclass
class Manifest(Reader):
    labelled: bool = True  # whether a label column must be filled in

    named_after_path = True

    def recognises(self, path: Path) -> bool:
        return path.is_file() and path.suffix.lower() in TABLE_SUFFIXES

    def read(self, path: Path, options: DataOptions) -> list[Utterance]:
        root = Path(options.root).expanduser().absolute() if options.root else path.parent
        utterances, problems = {}, {}
        fields, rows = _rows(path, options)
        for number, row in rows.items():
            try:
                utterances[number] = _utterance(row, fields & ({"id", "label"} if self.labelled else {"id"}), root)
            except EmotionError as error:
                problems[number] = str(error)

        ids = file_ids([u.file for u in utterances.values() if u.file], root)
        first_row: dict[str, int] = {}
        for number, utterance in utterances.items():
            if not utterance.id and utterance.file:
                start = "" if utterance.start is None else f"@{utterance.start:.10g}"
                utterances[number] = utterance = replace(utterance, id=ids[utterance.file] + start)
            if first_row.setdefault(utterance.id, number) != number:
                problems[number] = f"the id '{utterance.id}' is also in row {first_row[utterance.id]}"
        refuse(f"{path} has rows that cannot be used:", [f"row {n}: {problems[n]}" for n in sorted(problems)])
        return list(utterances.values())


def _rows(path: Path, options: DataOptions) -> tuple[set[str], dict[int, dict[str, str]]]:
    """The fields that the table has, and its rows under those names."""
    for field in options.columns.keys() - HEADERS.keys():
        raise unknown("option", f"data.columns.{field}", (f"data.columns.{name}" for name in HEADERS))
    headers = HEADERS | {field: (name.strip().casefold(),) for field, name in options.columns.items()}
    table = read_table(path, [*headers["audio"], *headers["label"], *headers["ema"]], options.encoding)
    columns = {}
    for field, names in headers.items():
        present = [name for name in names if name in table.columns]
        if present:
            columns[field] = present[0]
        elif (field == "audio" and headers["ema"][0] not in table.columns) or field in options.columns:
            raise EmotionError(
                f"{path} has no column named {' or '.join(names)}. It has: {some(table.columns, 12)}. "
                f"Name the right one with data.columns.{field}=NAME."
            )
    rows = {n: {f: row[c] for f, c in columns.items() if c in row} for n, row in table.rows.items()}
    return set(columns), rows


def _utterance(row: dict[str, str], required: set[str], root: Path) -> Utterance:
    empty = sorted(required - row.keys()) + ["audio"] * row.keys().isdisjoint({"audio", "ema"})
    require(not empty, f"no {' and no '.join(empty)}")
    start, end = _seconds(row, "start"), _seconds(row, "end")
    require(end is None or end > (start or 0), "the end is not after the start")
    subset = row.get("subset", "").lower()
    return Utterance(
        id=row.get("id", ""),
        audio=_file(row.get("audio"), root),
        ema=_file(row.get("ema"), root),
        label=row.get("label"),
        speaker=row.get("speaker"),
        session=row.get("session"),
        subset=SUBSETS.get(subset, subset) or None,
        start=start,
        end=end,
    )


def _file(cell: str | None, root: Path) -> Path | None:
    if cell is None:
        return None
    path = Path(normpath(root / cell.replace("\\", "/")))
    require(path.is_file(), f"{path} does not exist")
    return path


def _seconds(row: dict[str, str], field: str) -> float | None:
    if field not in row:
        return None
    try:
        seconds = float(row[field].replace(",", "."))
    except ValueError:
        seconds = math.nan
    require(0 <= seconds < math.inf, f"the {field} '{row[field]}' is not a number of seconds")
    return seconds
