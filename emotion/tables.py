"""Tables as people save them, and CSV that is safe to open in a spreadsheet."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

from emotion.errors import EmotionError, refuse, require, some

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".xlsx")
HEADER_WITHIN_ROWS = 30

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


class Table(NamedTuple):
    columns: list[str]  # in lower case
    rows: dict[int, dict[str, str]]  # by row number in the file; empty cells are left out


def read_table(path: Path, keys: Collection[str], encoding: str = "utf-8-sig") -> Table:
    """Read every cell as text. The header is the row with the most cells of those that name one of `keys`."""
    require(path.is_file(), f"{path} is not a file.")
    try:
        if path.suffix.lower() == ".xlsx":
            sheet = _workbook_rows(path)
            return _table(path, sheet, _header(path, [sheet], keys)[1])
        text = path.read_bytes().decode(encoding)
        if path.suffix.lower() in (".jsonl", ".ndjson"):
            return _json_lines(path, text)
        heads = [list(islice(_split(text, separator), HEADER_WITHIN_ROWS)) for separator in ",;\t|"]
        choice, header = _header(path, heads, keys)
        return _table(path, _all_rows(path, text, ",;\t|"[choice]), header)
    except (UnicodeError, LookupError) as error:
        raise EmotionError(
            f"{path} is not {encoding.removesuffix('-sig')} text. Save it as UTF-8, or name its encoding, "
            "as in data.encoding=gbk, cp1252 or utf-16."
        ) from error
    except csv.Error as error:
        raise EmotionError(f"{path} is not a table: {error}") from error


def _split(text: str, separator: str, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict)


def _all_rows(path: Path, text: str, separator: str) -> list[list[str]]:
    rows: list[list[str]] = []
    try:
        rows.extend(_split(text, separator, strict=True))  # or an unclosed quote swallows the rows after it
    except csv.Error as error:
        raise EmotionError(
            f"{path}, row {len(rows) + 1}: a cell opens with a quote, and does not end with one."
        ) from error
    return rows


def _workbook_rows(path: Path) -> list[list[str]]:
    import openpyxl

    try:
        sheet = openpyxl.load_workbook(path, data_only=True).worksheets[0]
    except (BadZipFile, KeyError) as error:
        raise EmotionError(f"{path} is not an Excel workbook.") from error
    return [["" if cell is None else str(cell) for cell in row] for row in sheet.values]


def _header(path: Path, readings: list[list[list[str]]], keys: Collection[str]) -> tuple[int, int]:
    """Which of several readings of the file has the header, and in which row."""
    firsts = []
    for choice, rows in enumerate(readings):
        named = (n for n, row in enumerate(rows) if any(cell.strip().casefold() in keys for cell in row))
        # A title may be a lone word such as "Audio", so a wider row is preferred.
        widths = [(sum(map(bool, rows[n])) > 1, -n) for n in named if n < HEADER_WITHIN_ROWS]
        if widths:
            number = -max(widths)[1]
            firsts.append((len(rows[number]), choice, number))
    if not firsts:
        widest = max((row for rows in readings for row in rows[:HEADER_WITHIN_ROWS]), key=len, default=[])
        found = f"It has: {some(widest, 12)}." if widest else "It is empty."
        raise EmotionError(f"{path} has no column named {' or '.join(keys)}. {found}")
    return max(firsts, key=lambda first: first[0])[1:]


def _table(path: Path, rows: list[list[str]], header: int) -> Table:
    columns = [cell.strip().casefold() for cell in rows[header]]
    repeated = sorted({name for name in columns if name and columns.count(name) > 1})
    require(not repeated, f"{path} has more than one column named {some(repeated)}.")
    table, problems = Table([name for name in columns if name], {}), []
    for number, row in enumerate(rows[header + 1 :], start=header + 2):
        cells = [cell.strip() for cell in row]
        if any(cells[len(columns) :]):
            problems.append(f"row {number}: {len(cells)} cells under {len(columns)} columns")
        elif any(cells) and row != rows[header]:  # files that were joined repeat their header
            table.rows[number] = {k: unescape(v) for k, v in zip(columns, cells, strict=False) if k and v}
    refuse(f"{path} has cells with no column. Put quotes around text that holds the separator.", problems)
    return table


def _json_lines(path: Path, text: str) -> Table:
    columns: dict[str, None] = {}
    rows = {}
    for number, line in enumerate(text.split("\n"), start=1):
        if line.strip():
            try:
                record = json.loads(line, parse_int=str, parse_float=str).items()
            except (ValueError, AttributeError) as error:
                raise EmotionError(f"{path}, row {number}: not a JSON object.") from error
            cells = {k.strip().casefold(): "" if v is None else str(v).strip() for k, v in record}
            columns |= dict.fromkeys(cells)
            rows[number] = {name: cell for name, cell in cells.items() if cell}
    return Table(list(columns), rows)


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
