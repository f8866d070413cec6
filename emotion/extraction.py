"""A feature's values as a table or as arrays, for people who do their own statistics."""

import math
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from emotion import registry
from emotion.corpora import read_corpus
from emotion.errors import EmotionError, refuse, require
from emotion.features.base import Feature
from emotion.features.store import Derived, FeatureStore
from emotion.files import atomic, remove
from emotion.layers import (
    Data,
    Options,
    build_feature,
    check_keys,
    data_options,
    flag_layer,
    schema_of,
    to_layer,
    typed_section,
)
from emotion.tables import to_csv
from emotion.utterance import Utterance

Values = Iterator[tuple[Utterance, np.ndarray]]


def extract(
    feature: str,
    data: Data,
    out: str | Path,
    *,
    options: Options = (),
    corpus: str | None = None,
    overwrite: bool = False,
    on_error: Callable[[EmotionError], None] | None = None,
) -> Path:
    """Write a .csv table, an .npz archive, or a folder of .npy files, by id. `options` are `features.` and `data.`."""
    out, name, layer = (
        Path(out).expanduser(),
        feature.partition(":")[0],
        flag_layer(data, corpus=corpus) | to_layer(options),
    )
    write = {".csv": _table, ".npz": _archive, "": _folder}.get(out.suffix.lower())
    if write is None:
        raise EmotionError("--out must end in .csv or .npz, or be a folder.")
    if out.is_dir():
        require(not Path.cwd().is_relative_to(out.resolve()), "--out would replace the current folder.")
        foreign = [path for path in out.rglob("*") if path.is_file() and path.suffix != ".npy"]
        require(write is _folder and not foreign, f"{out} is a folder with other files in it. Choose another --out.")
    require(overwrite or not (out.is_file() or any(out.glob("*"))), f"{out} exists. Replace it with --overwrite.")
    section, schema = f"features.{name}", schema_of(registry.features.load(name))
    check_keys((key for key in layer if not key.startswith("data.")), {section: schema})
    built = build_feature(feature, typed_section(section, schema, layer))
    require(not isinstance(built, Derived), f"{name} comes from a converter: use `emotion predict` on its run.")
    utterances = read_corpus(data_options({key: v for key, v in layer.items() if key.startswith("data.")})).utterances

    unscored = {name: math.nan for u in utterances for name in u.scores}  # joined corpora may differ in these columns
    utterances = [replace(u, scores=unscored | u.scores) for u in utterances]
    built, store = built.adapted(utterances), FeatureStore(utterances)
    store.extract(built, range(len(utterances)), f"Extracting {name}")
    problems = [store.problem(row) for row in sorted(store.failures)]
    if on_error is None or len(problems) == len(utterances):
        refuse("These utterances cannot be used:", problems)
    else:
        for problem in problems:
            on_error(EmotionError(problem))
    with atomic(out) as draft:
        write(
            draft,
            built,
            ((u, store.value(built, n).numpy()) for n, u in enumerate(utterances) if n not in store.failures),
        )
        if out.is_dir():
            remove(out)
    return out


def _table(path: Path, feature: Feature, values: Values) -> None:
    """A row for each utterance, or for each frame."""
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        for utterance, array in values:
            frames = array.reshape(len(array) if feature.sequence else 1, -1)
            known: dict[str, Any] = {"id": utterance.id, "speaker": utterance.speaker, "label": utterance.label}
            known |= utterance.scores
            if not file.tell():
                stem = registry.features.name_of(type(feature))
                names = feature.names() or [f"{stem}_{number}" for number in range(frames.shape[1])]
                file.write(to_csv([[*known, *["frame"] * feature.sequence, *names]]))
            file.write(to_csv([*known.values(), *[n] * feature.sequence, *frame] for n, frame in enumerate(frames)))


def _archive(path: Path, feature: Feature, values: Values) -> None:
    with zipfile.ZipFile(path, "w") as archive:  # as numpy.savez does, but one array at a time
        for utterance, array in values:
            with archive.open(f"{utterance.id}.npy", "w", force_zip64=True) as file:
                np.save(file, array)


def _folder(path: Path, feature: Feature, values: Values) -> None:
    for utterance, array in values:
        file = path / f"{utterance.id}.npy"
        inside = file.resolve().is_relative_to(path.resolve()) and not file.exists()
        require(inside, f"The id '{utterance.id}' cannot be a file's name. Write .csv or .npz instead.")
        file.parent.mkdir(parents=True, exist_ok=True)
        np.save(file, array)
