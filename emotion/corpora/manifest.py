"""A table with one row per utterance. docs/data.md lists its columns."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from emotion.config.options import DataOptions
from emotion.corpora.base import Reader, file_ids
from emotion.corpora.columns import ALIASES, SCORES, SOURCES, describe_columns, find_columns, header_names
from emotion.corpora.frames import root_of
from emotion.corpora.names import spelling_key, subset_of
from emotion.corpora.votes import counts_in, label_columns, voted
from emotion.errors import EmotionError, refuse, require
from emotion.storage.tables import TABLE_SUFFIXES, Table, column_key, read_table, to_number
from emotion.utterance import Utterance

CLOCK = re.compile(r"(?:(\d+):)?(\d+):(\d\d?(?:[.,]\d+)?)")


@dataclass
class Manifest(Reader):
    needs_labels: bool = True
    report: Callable[[EmotionError], None] | None = None  # takes each bad row, so that the others go on

    named_after_path = True

    def recognises(self, path: Path) -> bool:
        return path.is_file() and path.suffix.lower() in TABLE_SUFFIXES

    def read(self, path: Path, options: DataOptions) -> list[Utterance]:
        table = read_table(path, header_names(options), options.encoding)
        return self.read_rows(table, root_of(path), options)

    def read_rows(self, table: Table, root: Path, options: DataOptions) -> list[Utterance]:
        path, columns = table.path, find_columns(table, options)
        root = Path(options.root).expanduser().absolute() if options.root else root
        voting = {} if options.target else label_columns(table, marked_only="label" in columns)
        parser = RowParser(columns, options, root, self.needs_labels, has_votes=bool(voting))
        used = [field for field in columns if field in parser.targets or (field in ALIASES and field != "score")]
        self.notes.append(describe_columns(table, columns, used, voting))
        taken = {"", *voting, *(columns[field] for field in used)}
        others = {column: name for column, name in zip(table.columns, table.names, strict=True) if column not in taken}

        utterances, problems = {}, {}
        for number, cells in table.rows.items():
            try:
                utterance = parser.parse({field: cells[c] for field, c in columns.items() if c in cells})
                kept = {name: cells[column] for column, name in others.items() if column in cells}
                utterances[number] = replace(utterance, columns=kept, votes=counts_in(cells, voting))
            except EmotionError as error:
                problems[number] = str(error)
        utterances = {number: voted(u, u.votes) for number, u in _with_ids(utterances, root).items()}
        if "rater" in columns and "label" in columns:
            utterances = _with_votes_joined(utterances)
        first_rows: dict[str, int] = {}
        for number, utterance in utterances.items():
            first = first_rows.setdefault(utterance.id, number)
            if first != number:
                problems[number] = f"the id '{utterance.id}' is also in row {first}"

        lines = [f"row {number}: {problems[number]}" for number in sorted(problems)]
        if self.report is None:
            refuse(f"{path} has rows that cannot be used:", lines)
        else:
            for line in lines:
                self.report(EmotionError(f"{path}, {line}"))
        return [utterance for number, utterance in utterances.items() if number not in problems]


class RowParser:
    """It makes an utterance of a row's cells, which are given by field."""

    def __init__(
        self, columns: dict[str, str], options: DataOptions, root: Path, needs_labels: bool, has_votes: bool
    ) -> None:
        self.columns, self.root, self.needs_labels = columns, root, needs_labels
        self.targets = [] if has_votes else _targets(columns, options)
        self.sources = [source for source in SOURCES if source in columns]
        if options.given:  # with an id alone, a row can still get its features from there
            self.sources.append("id")
        self.required = {"id"} & columns.keys()
        if needs_labels and not options.label_pattern:
            self.required |= set(self.targets or ["label"]) & columns.keys()

    def parse(self, row: dict[str, str]) -> Utterance:
        require(not row.keys().isdisjoint(self.sources), f"no {self.sources[0]}")
        empty = sorted(self.required - row.keys())
        require(not empty, f"no {' and no '.join(empty)}")
        start, end, duration = (self._seconds(row, field) for field in ("start", "end", "duration"))
        if duration is not None:
            end = (start or 0) + duration
        require(end is None or end > (start or 0), "the end is not after the start")
        return Utterance(
            id=row.get("id", ""),
            audio=self._file(row.get("audio", row.get("video"))),
            video=self._file(row.get("video")),
            openface=self._file(row.get("openface")),
            ema=self._file(row.get("ema")),
            text=row.get("text"),
            scores=self._scores(row),
            label=None if "label" in self.targets else row.get("label"),
            speaker=row.get("speaker"),
            session=row.get("session"),
            subset=subset_of(row.get("subset", "")) or row.get("subset"),
            corpus=row.get("corpus", ""),
            start=start,
            end=end,
        )

    def _file(self, cell: str | None) -> Path | None:
        if cell is None:
            return None
        path = Path(os.path.normpath(self.root / cell.replace("\\", "/")))
        require(os.path.isfile(path), f"{path} does not exist")  # noqa: PTH113  Path.is_file raises for a long name
        return path

    def _scores(self, row: dict[str, str]) -> dict[str, float]:
        scores = {}
        for name in self.targets:
            number = to_number(row.get(name, ""))
            if number is not None and abs(number) <= 1e15:
                scores[name] = number
            elif self.needs_labels:
                raise EmotionError(f"the {name} '{row.get(name, '')}' is not a number")
        return scores

    def _seconds(self, row: dict[str, str], field: str) -> float | None:
        if field not in row:
            return None
        seconds = to_number(row[field])
        clock = CLOCK.fullmatch(row[field])
        if clock:
            seconds = 3600 * int(clock[1] or 0) + 60 * int(clock[2]) + float(clock[3].replace(",", "."))
        elif seconds is not None and column_key(self.columns[field]).endswith("ms"):
            seconds /= 1000
        if seconds is None or not 0 <= seconds < 1e9:
            raise EmotionError(f"the {field} '{row[field]}' is not a number of seconds")
        return seconds


def _targets(columns: dict[str, str], options: DataOptions) -> list[str]:
    """List the numeric columns to regress: those that were named, or without labels the usual ones."""
    if options.target:
        return [name for name in map(str.casefold, options.target) if name in columns]
    if "label" in columns or options.label_pattern:
        return []
    return ["score"] if "score" in columns else [name for name in SCORES if name in columns]


def _with_votes_joined(utterances: dict[int, Utterance]) -> dict[int, Utterance]:
    """Make one utterance of the rows in which raters label the same clip."""
    rows = defaultdict(list)
    for number, utterance in utterances.items():
        rows[utterance.id, utterance.file, utterance.start, utterance.end].append(number)
    joined = {}
    for numbers in rows.values():
        labels = [utterances[number].label for number in numbers]
        votes = Counter(spelling_key(label) for label in labels if label)
        joined[numbers[0]] = voted(replace(utterances[numbers[0]], label=None), votes)
    return joined


def _with_ids(utterances: dict[int, Utterance], root: Path) -> dict[int, Utterance]:
    """Name the utterances that have no id after their file and start, or else after their place."""
    names = file_ids([u.file for u in utterances.values() if u.file], root)
    named = {}
    for place, (number, utterance) in enumerate(utterances.items(), start=1):
        if utterance.id:
            key = utterance.id
        elif utterance.file is None:
            key = f"row-{place}"
        elif utterance.start is None:
            key = names[utterance.file]
        else:
            key = f"{names[utterance.file]}@{utterance.start:.10g}"
        named[number] = replace(utterance, id=key)
    return named
