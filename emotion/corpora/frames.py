"""Data that is not a text table: a pandas DataFrame, a Hugging Face Dataset, a Parquet file or a Corpus.

Each becomes a manifest in the cache, so that a run can name its data, and be resumed and repeated.
"""

import hashlib
import io
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from emotion.corpora.base import Corpus
from emotion.errors import EmotionError, require
from emotion.storage import cache
from emotion.storage.files import digest, folder_name
from emotion.storage.tables import MAX_ROWS, to_csv
from emotion.utterance import Utterance

ROOT = ".root"  # beside such a manifest: the folder that its paths are relative to
FIELDS = ("id", "audio", "label", "speaker", "session", "subset", "start", "end", "ema", "text", "video", "openface")

Row = dict[str, Any]


def is_frame(data: Any) -> bool:
    """Tell a table in memory by its attributes, since importing pandas or datasets is slow."""
    is_dataset = hasattr(data, "features") and hasattr(data, "cast_column")
    return isinstance(data, Corpus) or is_dataset or (hasattr(data, "columns") and hasattr(data, "iloc"))


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet" and path.is_file()


def rows_of(data: Any) -> Iterator[Row]:
    if isinstance(data, Corpus):
        return map(_row_of, data.utterances)
    if isinstance(data, Path):
        return _parquet_rows(data)
    if hasattr(data, "iloc"):
        frame = data.reset_index() if any(data.index.names) else data
        require(frame.columns.is_unique, "The DataFrame has several columns of one name.")
        return iter(frame.astype(object).where(frame.notna(), None).to_dict("records"))
    return _dataset_rows(data)


def _row_of(utterance: Utterance) -> Row:
    require(not utterance.given, "A Corpus cannot bring its given features. Name their file with data.given.")
    row = {field: getattr(utterance, field) for field in FIELDS} | {"corpus": utterance.corpus}
    row |= {f"votes_{label}": count for label, count in utterance.votes.items()}
    return {key: value for key, value in (utterance.columns | utterance.scores | row).items() if value is not None}


def _dataset_rows(dataset: Any) -> Iterator[Row]:
    for name, feature in dataset.features.items():
        if type(feature).__name__ == "Audio":  # its own decoding needs torchcodec
            dataset = dataset.cast_column(name, type(feature)(decode=False))
    classes = {name: feature.names for name, feature in dataset.features.items() if hasattr(feature, "int2str")}
    return (_with_class_names(row, classes) for row in dataset.with_format(None))


def _parquet_rows(path: Path) -> Iterator[Row]:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            require(file.metadata.num_rows <= MAX_ROWS, f"{path} is too large: a table can have {MAX_ROWS:,} rows.")
            saved = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
            features = saved.get("info", {}).get("features", {})
            classes = {name: own["names"] for name, own in features.items() if "names" in own}
            for batch in file.iter_batches(256):
                yield from (_with_class_names(row, classes) for row in batch.to_pylist())
    except (pyarrow.ArrowException, ValueError) as error:
        raise EmotionError(f"{path} is not a Parquet file, or is damaged.") from error


def _with_class_names(row: Row, classes: dict[str, list[str]]) -> Row:
    """Spell out the labels that a dataset stores as numbers, where -1 stands for none."""
    return row | {key: None if row[key] in (None, -1) else names[row[key]] for key, names in classes.items()}


def holds_audio(cell: Any) -> bool:
    return isinstance(cell, bytes) or (isinstance(cell, Mapping) and ("array" in cell or bool(cell.get("bytes"))))


def as_text(cell: Any) -> str:
    if isinstance(cell, Mapping):
        return as_text(cell.get("path"))
    if cell is None or isinstance(cell, list | np.ndarray) or cell != cell:  # NaN differs from itself
        return ""
    if isinstance(cell, float) and cell.is_integer():  # pandas makes floats of a column of numbers with a gap
        return str(int(cell))
    return str(cell)


def as_manifest(data: Any) -> Path:
    """Return the cached manifest of the data, beside which lies any audio that the data holds itself."""
    name, root = _name_of(data), data.absolute().parent if isinstance(data, Path) else Path.cwd()
    table = [{key: _stored_name(cell) for key, cell in row.items()} for row in rows_of(data)]
    require(table, f"The {name} has no rows.")
    folder = f"table-{digest(name, str(root), [list(map(str, row.items())) for row in table])[:16]}"

    def make(draft: Path) -> None:
        (draft / "audio").mkdir(parents=True)
        for row, texts in zip(rows_of(data), table, strict=True):
            for key in (key for key, cell in row.items() if holds_audio(cell)):
                file = draft / "audio" / texts[key]
                file.parent.mkdir(exist_ok=True)
                file.write_bytes(_audio_bytes(row[key]))
                texts[key] = str(cache.root().absolute() / "corpora" / folder / "audio" / texts[key])
        names = list(dict.fromkeys(key for texts in table for key in texts))
        rows = [list(map(str, names)), *([texts.get(key, "") for key in names] for texts in table)]
        (draft / f"{name}.csv").write_text(to_csv(rows), "utf-8")
        (draft / ROOT).write_bytes(os.fsencode(root))

    return cache.made_once("corpora", folder, make) / f"{name}.csv"


def root_of(manifest: Path) -> Path:
    """Return the folder that a manifest's paths are relative to."""
    stored = manifest.with_name(ROOT)
    return Path(os.fsdecode(stored.read_bytes())) if stored.is_file() else manifest.parent


def _name_of(data: Any) -> str:
    if isinstance(data, Corpus):  # the demo reader knows its table by this name
        return "synthetic" if data.synthetic else folder_name(data.name)
    return data.stem if isinstance(data, Path) else "table" if hasattr(data, "iloc") else "dataset"


def _stored_name(cell: Any) -> str:
    """Give a cell's text, or for audio a path that holds its hash and keeps the name that it had."""
    if not holds_audio(cell):
        return as_text(cell)
    key = hashlib.sha256(_audio_bytes(cell)).hexdigest()[:16]
    stem = Path(as_text(cell)).stem if isinstance(cell, Mapping) else ""
    return f"{key}/{folder_name(stem) or key}.audio"


def _audio_bytes(cell: Any) -> bytes:
    if isinstance(cell, bytes) or "array" not in cell:
        return cell if isinstance(cell, bytes) else cell["bytes"]
    require(cell.get("sampling_rate"), 'Audio as an "array" needs its "sampling_rate".')
    samples, file = np.asarray(cell["array"], np.float32), io.BytesIO()
    frames = samples.T if samples.ndim == 2 and len(samples) <= 2 else samples
    soundfile.write(file, frames, int(cell["sampling_rate"]), "FLOAT", format="AU")  # a WAV of floats holds the time
    return file.getvalue()
