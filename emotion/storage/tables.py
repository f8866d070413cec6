"""Tables as people save them, and CSV that is safe to open in a spreadsheet."""

import csv
import io
import json
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np

from emotion.errors import EmotionError, refuse, require, some

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".xlsx")
SEPARATORS = ",;\t|"
HEADER_WITHIN_ROWS = 30
MAX_MEGABYTES, MAX_ROWS = 200, 1_000_000

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_THOUSANDS, _DECIMAL = re.compile(r'"-?[1-9]\d{0,2},\d{3}"'), re.compile(r'"-?(0,\d+|\d+,(\d\d?|\d{4,}))"')
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


@dataclass
class Table:
    path: Path
    names: list[str]  # of the columns, as written
    cells: dict[int, list[str]]  # by row number in the file

    @cached_property
    def columns(self) -> list[str]:
        return [name.casefold() for name in self.names]

    @cached_property
    def rows(self) -> dict[int, dict[str, str]]:
        """The rows by lower-case column, without their empty cells."""
        self._require_distinct(self.columns)
        rows = {}
        for number, cells in self.cells.items():
            texts = zip(self.columns, map(self.text, cells), strict=True)
            rows[number] = {name: text for name, text in texts if name and text}
        return rows

    @staticmethod
    def text(cell: str) -> str:
        return unescape(cell.strip())

    def numbers(self, names: Sequence[str], kept: Iterable[bool] | None = None) -> np.ndarray:
        """Read the columns as (rows, names). Letter case counts only where it must: OpenFace has x_0 and X_0."""
        self._require_distinct(self.names)
        once = Counter(self.columns)
        places = {name: n for n, name in enumerate(self.columns) if once[name] == 1}
        places |= {name: n for n, name in enumerate(self.names)}
        lacking = [name for name in names if name not in places and name.casefold() not in places]
        require(not lacking, f"{self.path} has no column named {some(lacking)}.")
        columns = [places[name if name in places else name.casefold()] for name in names]
        rows = list(self.cells.items() if kept is None else compress(self.cells.items(), kept))
        values, problems = np.empty((len(rows), len(columns)), np.float32), []
        with np.errstate(over="ignore"):
            for out, (number, row) in zip(values, rows, strict=True):
                try:
                    out[:] = [float(row[n]) for n in columns]
                except ValueError:
                    out[:] = [to_number(row[n]) for n in columns]
                bad = np.flatnonzero(~np.isfinite(out))
                if len(bad):
                    problems.append(f"row {number}: {names[bad[0]]} is '{row[columns[bad[0]]].strip()}'")
        refuse(f"{self.path} has cells that are not numbers:", problems)
        return values

    def _require_distinct(self, names: list[str]) -> None:
        repeated = sorted(name for name, count in Counter(names).items() if name and count > 1)
        require(not repeated, f"{self.path} has more than one column named {some(repeated)}.")


def column_key(name: str) -> str:
    """Give one key to Speaker ID, speaker_id and SpeakerId."""
    return re.sub(r"[\W_]+", "", name.casefold())


def to_number(cell: str) -> float | None:
    """Read a number with a decimal point or comma."""
    try:
        number = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def read_table(path: Path, keys: Collection[str], encoding: str = "utf-8-sig", header: Sequence[str] = ()) -> Table:
    """Read every cell as text. The header is the row that names one of `keys`; `header` stands in for none."""
    require(path.is_file(), f"{path} is not a file.")
    _require_within_limits(path, path.stat().st_size)
    try:
        if path.suffix.lower() == ".xlsx":
            sheet = _workbook_rows(path)
            return _table(path, sheet, _header(path, [sheet], keys, header)[1], header)
        text = path.read_bytes().decode(encoding).removeprefix("\ufeff")
        _require_within_limits(path, rows=max(text.count("\n"), text.count("\r")))
        if path.suffix.lower() in (".jsonl", ".ndjson"):
            return _json_lines(path, text)
        heads = [list(islice(_split(text[: 2**22], separator), HEADER_WITHIN_ROWS)) for separator in SEPARATORS]
        choice, number = _header(path, heads, keys, header)
        unclear = _THOUSANDS.search(text) if SEPARATORS[choice] == "," else None
        if unclear and not _DECIMAL.search(text):
            raise EmotionError(f"{path} has {unclear[0]}, which may be thousands or a decimal. Write it with no comma.")
        return _table(path, _all_rows(path, text, SEPARATORS[choice]), number, header)
    except (UnicodeError, LookupError) as error:
        raise EmotionError(
            f"{path} is not {encoding.removesuffix('-sig')} text. Save it as UTF-8, or name its encoding, "
            "as in data.encoding=gbk, cp1252 or utf-16."
        ) from error
    except csv.Error as error:
        raise EmotionError(f"{path} is not a table: {error}") from error


def _require_within_limits(path: Path, size: int = 0, rows: int = 0) -> None:
    within = size <= MAX_MEGABYTES * 10**6 and rows <= MAX_ROWS + HEADER_WITHIN_ROWS
    require(within, f"{path} is too large: a table can have {MAX_MEGABYTES} MB and {MAX_ROWS:,} rows.")


def _split(text: str, separator: str, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict)


def _all_rows(path: Path, text: str, separator: str) -> list[list[str]]:
    rows: list[list[str]] = []
    unpadded = re.sub(rf'" +(?=[{separator}\r\n]|\Z)', '"', text)
    try:
        rows.extend(_split(unpadded, separator, strict=True))  # or an unclosed quote swallows the rows after it
        if separator != "\t" or not any("\t" in cell and "\n" in cell for row in rows for cell in row):
            return rows
    except csv.Error as error:
        if separator != "\t":
            unclosed = f"{path}, row {len(rows) + 1}: a cell opens with a quote, and does not end with one."
            raise EmotionError(unclosed) from error
    # Between tabs, many programs write quotes as they are.
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=separator, quoting=csv.QUOTE_NONE))


def _workbook_rows(path: Path) -> list[list[str]]:
    import openpyxl

    try:
        with ZipFile(path) as archive:
            _require_within_limits(path, sum(member.file_size for member in archive.infolist()))
        with path.open("rb") as file:
            sheet = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets[0]
            sheet.reset_dimensions()  # other programs write them wrongly
            return [["" if cell is None else str(cell) for cell in row] for row in sheet.values]
    except EmotionError:
        raise
    except Exception as error:  # from zipfile, zlib, the XML parser or openpyxl
        raise EmotionError(f"{path} is not an Excel workbook, or is damaged.") from error


def _header(
    path: Path, readings: list[list[list[str]]], keys: Collection[str], usual: Sequence[str]
) -> tuple[int, int]:
    """Find which of several readings of the file has the header, and in which row: -1 where `usual` stands in."""
    firsts, wanted = [], set(map(column_key, keys))
    for choice, rows in enumerate(readings):
        named = [n for n, row in enumerate(rows[:HEADER_WITHIN_ROWS]) if not wanted.isdisjoint(map(column_key, row))]
        # A title may be a lone word such as "Audio", so a wider row is preferred.
        wide = [n for n in named if len(list(filter(None, rows[n]))) > 1]
        if named:
            number = (wide or named)[0]
            firsts.append((len(rows[number]), choice, number))
    if usual and not firsts:
        firsts = [(0, choice, -1) for choice, rows in enumerate(readings) if len(usual) in map(len, rows)]
    if not firsts:
        widest = max((row for rows in readings for row in rows[:HEADER_WITHIN_ROWS]), key=len, default=[])
        found = f"It has: {some(widest, 12)}." if widest else "It is empty."
        raise EmotionError(f"{path} has no column named {' or '.join(list(keys)[:3])}. {found}")
    return max(firsts, key=lambda first: first[0])[1:]


def _table(path: Path, rows: list[list[str]], header: int, usual: Sequence[str]) -> Table:
    written = rows[header] if header >= 0 else list(usual)
    table, problems, width = Table(path, [cell.strip() for cell in written], {}), [], len(written)
    for number, row in enumerate(rows[header + 1 :], start=header + 2):
        if any(map(str.strip, row[width:])):
            problems.append(f"row {number}: {len(row)} cells under {width} columns")
        elif any(map(str.strip, row)) and row != written:  # files that were joined repeat their header
            table.cells[number] = row if len(row) == width else (row + [""] * width)[:width]
    refuse(f"{path} has cells with no column. Put quotes around text that holds the separator.", problems)
    return table


def _json_lines(path: Path, text: str) -> Table:
    rows = {}
    for number, line in enumerate(text.split("\n"), start=1):
        if line.strip():
            try:
                record = json.loads(line, parse_int=str, parse_float=str, parse_constant=lambda _: None).items()
            except (ValueError, AttributeError, RecursionError) as error:
                raise EmotionError(f"{path}, row {number}: not a JSON object.") from error
            rows[number] = {k.strip().casefold(): "" if v is None else escape(str(v)) for k, v in record}
    names = list(dict.fromkeys(name for row in rows.values() for name in row))
    _require_within_limits(path, len(names) * len(rows))
    return Table(path, names, {number: [row.get(name, "") for name in names] for number, row in rows.items()})


def escape(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    risky = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if risky else cell


def unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def to_csv(rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(escape, row) for row in rows)
    return text.getvalue()
