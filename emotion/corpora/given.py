"""Features that were computed elsewhere: a table keyed by id or by file, or a folder with one .npy file for each."""

from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from emotion.config.options import DataOptions
from emotion.corpora.columns import ALIASES, SCORES
from emotion.errors import refuse, require
from emotion.storage.files import find_files
from emotion.storage.tables import column_key, read_table
from emotion.utterance import Utterance, Values

KEYS = ("id", "file", "path", "audio", "name")
# A target or a fold number left in the table would give the answer away.
NOT_FEATURES = {*KEYS, *SCORES, "", "fold", "unnamed0"}
NOT_FEATURES |= {name for field, names in ALIASES.items() if field != "duration" for name in names}

Key = tuple[str, ...]  # an id or a path, cut at its slashes


def with_given(utterances: list[Utterance], options: DataOptions) -> list[Utterance]:
    """Give each utterance its values from `data.given`. A row that could be either of two's goes to neither."""
    for name, path in options.given.items():
        values, by_id = _read(Path(path).expanduser(), options)
        ids = [tuple(u.id.split("/")) for u in utterances]
        if by_id and {key[-1] for key in ids} & {key[-1] for key in values}:
            found = _matches(ids, values)
        else:
            files = [u.file.absolute().with_suffix("").parts if u.file and u.start is None else () for u in utterances]
            found = _matches(files, values, stems=True)
        utterances = [
            replace(u, given=u.given | {name: values[found[row]]}) if row in found else u
            for row, u in enumerate(utterances)
        ]
    return utterances


def _matches(ours: list[Key], theirs: dict[Key, Values | Path], stems: bool = False) -> dict[int, Key]:
    """Keys match if they are equal, else if one ends with the other, else by `stems` where all of those differ."""
    by_stem, counts = defaultdict(list), Counter(key[-1] for key in set(ours) if key)
    for key in theirs:
        by_stem[key[-1]].append(key)
    stems = stems and len(by_stem) == len(theirs) and max(counts.values(), default=0) == 1
    found, equal = {}, theirs.keys() & ours
    for row, key in enumerate(ours):
        if key in equal:
            found[row] = key
        elif key:
            near = [k for k in by_stem[key[-1]] if k not in equal and (stems or k[-len(key) :] == key[-len(k) :])]
            if len(near) == 1:
                found[row] = near[0]
    claims = Counter(key for key, _ in {(key, ours[row]) for row, key in found.items()})
    return {row: key for row, key in found.items() if claims[key] == 1}


def _read(path: Path, options: DataOptions) -> tuple[dict[Key, Values | Path], bool]:
    """Read the values, and tell whether their keys may be ids."""
    if path.is_dir():
        files = find_files(path.absolute(), [".npy"])
        require(files, f"{path} holds no .npy files.")
        return {file.relative_to(path.absolute()).with_suffix("").parts: file for file in files}, True
    table = read_table(path, KEYS, options.encoding)
    column = next((name for name in KEYS if name in table.columns), "")
    require(column, f"{path} needs a column named id.")
    left_out = NOT_FEATURES | {column_key(name) for name in (*options.target, *options.columns.values())}
    names = tuple(name for name in table.names if column_key(name) not in left_out)
    require(names, f"{path} has no column of features.")
    require("frame" not in table.columns, f"{path} has a row per frame. Give sequences as a folder of .npy files.")
    found: dict[Key, Values | Path] = {}
    problems, place, by_id = [], table.columns.index(column), column in ("id", "name")
    for (number, cells), row in zip(table.cells.items(), table.numbers(names), strict=True):
        cell = table.text(cells[place])
        key = tuple(cell.split("/")) if by_id else _path_key(cell)
        if not cell or key in found:
            problems.append(f"row {number}: " + (f"'{cell}' is there twice" if cell else f"no {column}"))
        found[key] = Values(row, names)
    refuse(f"{path} has rows that cannot be used:", problems)
    return found, by_id


def _path_key(cell: str) -> Key:
    file = PureWindowsPath(cell)  # it takes both kinds of slash
    folders = [part for part in file.parent.parts if part not in ("..", file.anchor)]
    return (*folders, file.stem)
