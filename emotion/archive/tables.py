"""Answers as a CSV or Parquet file, in bounded memory."""

from collections.abc import Callable, Iterable
from itertools import batched
from pathlib import Path
from typing import Any

from emotion.errors import require
from emotion.inference.answers import Answer, flattened
from emotion.storage.tables import to_csv

ROWS_AT_A_TIME = 50_000
TYPES = dict.fromkeys(["file", "label", "missing", "speaker", "reason", "warning"], "string")
TYPES |= {"channel": "int32", "synthetic": "bool"}  # any other column holds floats

Writer = Callable[[Path, list[str], Iterable[Answer]], None]


def writer_for(path: Path) -> Writer:
    writers = {".csv": write_csv, ".parquet": write_parquet}
    require(path.suffix.lower() in writers, "--out must end in .csv or .parquet.")
    return writers[path.suffix.lower()]


def write_csv(path: Path, columns: list[str], answers: Iterable[Answer]) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        file.write(to_csv([columns]))
        for rows in batched(map(flattened, answers), ROWS_AT_A_TIME):
            file.write(to_csv([row.get(column) for column in columns] for row in rows))


def write_parquet(path: Path, columns: list[str], answers: Iterable[Answer]) -> None:
    import pyarrow
    import pyarrow.parquet

    schema = pyarrow.schema([(column, TYPES.get(column, "float64")) for column in columns])
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        for rows in batched(map(flattened, answers), ROWS_AT_A_TIME):
            cells = {column: [_encodable(row.get(column)) for row in rows] for column in columns}
            writer.write_table(pyarrow.table(cells, schema))


def _encodable(cell: Any) -> Any:
    """Spell out the bytes of a file's name that are not UTF-8."""
    return cell.encode(errors="backslashreplace").decode() if isinstance(cell, str) else cell
