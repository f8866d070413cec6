"""Features that were computed elsewhere: a table keyed by id, or a folder with one .npy file per utterance."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from emotion.corpora.manifest import HEADERS, SCORES
from emotion.errors import refuse, require
from emotion.files import find_files
from emotion.options import DataOptions
from emotion.tables import read_table
from emotion.utterance import Utterance, Values

KEYS = ("id", "file", "path", "audio", "name")
# A target or a fold number left in the table would give the answer away.
NOT_FEATURES = {*KEYS, *SCORES, "", "fold", "unnamed: 0", *(name for names in HEADERS.values() for name in names)}


def attacher(options: DataOptions) -> Callable[[Utterance], Utterance]:
    """Gives an utterance its values from each of `data.given`, found by its id or else its file's stem."""
    sources = {name: _read(Path(path).expanduser(), options) for name, path in options.given.items()}

    def attach(utterance: Utterance) -> Utterance:
        keys = [utterance.id, *([utterance.file.stem] if utterance.file and utterance.start is None else [])]
        found = {name: values[key] for name, values in sources.items() for key in keys[::-1] if key in values}
        return replace(utterance, given=utterance.given | found) if found else utterance

    return attach


def _read(path: Path, options: DataOptions) -> dict[str, Values | Path]:
    if path.is_dir():
        files = find_files(path.absolute(), [".npy"])
        require(files, f"{path} holds no .npy files.")
        return {file.relative_to(path.absolute()).with_suffix("").as_posix(): file for file in files}
    table = read_table(path, KEYS, options.encoding)
    key = next((name for name in KEYS if name in table.columns), None)
    require(key, f"{path} needs a column named id.")
    left_out = NOT_FEATURES | {name.casefold() for name in (*options.target, *options.columns.values())}
    names = tuple(name for name in table.names if name.casefold() not in left_out)
    require(names, f"{path} has no column of features.")
    require("frame" not in table.columns, f"{path} has a row per frame. Give sequences as a folder of .npy files.")
    found: dict[str, Values | Path] = {}
    problems, column = [], table.columns.index(str(key))
    for (number, cells), row in zip(table.cells.items(), table.numbers(names), strict=True):
        name = table.text(cells[column]) if key in ("id", "name") else PureWindowsPath(cells[column]).stem
        if not name or name in found:
            problems.append(f"row {number}: " + (f"'{name}' is there twice" if name else f"no {key}"))
        found[name] = Values(row, names)
    refuse(f"{path} has rows that cannot be used:", problems)
    return found
