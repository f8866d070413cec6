"""A table with one row per utterance. docs/data.md lists its columns."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from emotion.corpora.base import SUBSETS, Reader, file_ids
from emotion.errors import EmotionError, refuse, require, some, unknown
from emotion.options import DataOptions
from emotion.tables import TABLE_SUFFIXES, read_table, to_number
from emotion.utterance import Utterance

HEADERS = {
    "audio": ("audio", "path", "file"),
    "label": ("label", "emotion"),
    **{field: (field,) for field in ("id", "score", "ema", "video", "openface", "text")},
    **{field: (field,) for field in ("speaker", "session", "subset", "start", "end")},
}
SOURCES = ("audio", "video", "ema", "openface", "text")
SCORES = ("score", "sentiment", "valence", "arousal", "dominance")  # the targets of a table without labels


@dataclass
class Manifest(Reader):
    labelled: bool = True  # whether the targets are read, and must be filled in
    report: Callable[[EmotionError], None] | None = None  # takes each bad row, so that the others go on

    named_after_path = True

    def recognises(self, path: Path) -> bool:
        return path.is_file() and path.suffix.lower() in TABLE_SUFFIXES

    def read(self, path: Path, options: DataOptions) -> list[Utterance]:
        root = Path(options.root).expanduser().absolute() if options.root else path.parent
        utterances, problems = {}, {}
        fields, rows = _rows(path, options)
        named = [name.casefold() for name in options.target]
        scores = [name for name in named or SCORES if name in fields and (named or "label" not in fields)]
        scores = (["score"] if "score" in scores and not named else scores) if self.labelled else []
        required = fields & {"id", *(scores or ["label"] if self.labelled else [])}
        for number, row in rows.items():
            try:
                # With an id alone, a row can still get its features from data.given.
                require(not row.keys().isdisjoint(SOURCES) or (options.given and "id" in row), f"no {_first(fields)}")
                utterances[number] = _utterance(row, required, scores, root)
            except EmotionError as error:
                problems[number] = str(error)

        ids = file_ids([u.file for u in utterances.values() if u.file], root)
        first_row: dict[str, int] = {}
        for place, (number, utterance) in enumerate(utterances.items(), start=1):
            if not utterance.id:
                start = "" if utterance.start is None else f"@{utterance.start:.10g}"
                name = ids[utterance.file] + start if utterance.file else f"row-{place}"
                utterances[number] = utterance = replace(utterance, id=name)
            if first_row.setdefault(utterance.id, number) != number:
                problems[number] = f"the id '{utterance.id}' is also in row {first_row[utterance.id]}"
        lines = [f"row {number}: {problems[number]}" for number in sorted(problems)]
        if self.report is None:
            refuse(f"{path} has rows that cannot be used:", lines)
        else:
            for line in lines:
                self.report(EmotionError(f"{path}, {line}"))
        return [utterance for number, utterance in utterances.items() if number not in problems]


def _rows(path: Path, options: DataOptions) -> tuple[set[str], dict[int, dict[str, str]]]:
    """The fields that the table has, and its rows under those names."""
    for field in options.columns.keys() - HEADERS.keys():
        raise unknown("option", f"data.columns.{field}", (f"data.columns.{name}" for name in HEADERS))
    headers = {name.casefold(): (name.casefold(),) for name in (*SCORES, *options.target)} | HEADERS
    headers |= {field: (name.strip().casefold(),) for field, name in options.columns.items()}
    keys = [name for field in (*SOURCES, "label", "score", *["id"] * bool(options.given)) for name in headers[field]]
    table = read_table(path, keys, options.encoding)
    columns = {field: name for field, names in headers.items() for name in names[::-1] if name in table.columns}
    needed = [*options.columns, *(["audio"] if columns.keys().isdisjoint(SOURCES) and not options.given else [])]
    for field in (field for field in needed if field not in columns):
        raise EmotionError(
            f"{path} has no column named {' or '.join(headers[field])}. It has: {some(table.columns, 12)}. "
            f"Name the right one with data.columns.{field}=NAME."
        )
    rows = {n: {f: row[c] for f, c in columns.items() if c in row} for n, row in table.rows.items()}
    return set(columns), rows


def _first(fields: set[str]) -> str:
    return next((source for source in SOURCES if source in fields), "id")


def _utterance(row: dict[str, str], required: set[str], scores: list[str], root: Path) -> Utterance:
    empty = sorted(required - row.keys())
    require(not empty, f"no {' and no '.join(empty)}")
    start, end = _seconds(row, "start"), _seconds(row, "end")
    require(end is None or end > (start or 0), "the end is not after the start")
    subset = row.get("subset", "").lower()
    return Utterance(
        id=row.get("id", ""),
        audio=_file(row.get("audio", row.get("video")), root),
        video=_file(row.get("video"), root),
        openface=_file(row.get("openface"), root),
        text=row.get("text"),
        scores={name: _number(row, name) for name in scores},
        ema=_file(row.get("ema"), root),
        label=None if "label" in scores else row.get("label"),
        speaker=row.get("speaker"),
        session=row.get("session"),
        subset=SUBSETS.get(subset, subset) or None,
        start=start,
        end=end,
    )


def _file(cell: str | None, root: Path) -> Path | None:
    if cell is None:
        return None
    path = Path(os.path.normpath(root / cell.replace("\\", "/")))
    require(os.path.isfile(path), f"{path} does not exist")  # noqa: PTH113  Path.is_file raises for a long name
    return path


def _number(row: dict[str, str], field: str) -> float:
    number = to_number(row[field])
    if number is None or abs(number) > 1e15:
        raise EmotionError(f"the {field} '{row[field]}' is not a number")
    return number


def _seconds(row: dict[str, str], field: str) -> float | None:
    seconds = to_number(row.get(field, ""))
    require(
        field not in row or 0 <= (-1 if seconds is None else seconds) < 1e9,
        f"the {field} '{row.get(field)}' is not a number of seconds",
    )
    return seconds
