"""A feature's values as a table or as arrays, for people who do their own statistics."""

import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from emotion import registry
from emotion.config.options import Options
from emotion.config.overrides import Overrides, flatten, from_flags, paths_in
from emotion.config.schema import check_keys, data_options, schema_of, typed_section
from emotion.corpora import Data, read_corpus, sources_of
from emotion.corpora.contents import ContentHashes
from emotion.devices.hardware import choose_device
from emotion.errors import EmotionError, refuse, require
from emotion.features.base import Feature, build_feature
from emotion.features.extractor import Extractor
from emotion.features.table import FeatureTable
from emotion.media.front_end import FrontEnd
from emotion.runtime.progress import notify
from emotion.storage.files import PathLike
from emotion.storage.outputs import check_output, require_no_inputs, writing
from emotion.storage.tables import to_csv
from emotion.utterance import Utterance, files_of

Arrays = Iterator[tuple[Utterance, np.ndarray]]


def extract(
    feature: str,
    data: Data,
    out: PathLike | None = None,
    *,
    options: Options = (),
    corpus: str | None = None,
    overwrite: bool = False,
    device: str = "auto",
    on_error: Callable[[EmotionError], None] | None = None,
) -> Path | dict[str, np.ndarray]:
    """Compute a feature for every utterance, and return the arrays by id, or write them and return the path.

    Args:
        feature: A name from `emotion list features`, or NAME:VALUE to set its first option.
        data: The corpus, as for `emotion.fit`. It needs no labels.
        out: A .csv table, an .npz archive, or a folder for .npy files.
        options: `features.` and `data.` options, as a dict or as "key=value" strings.
        corpus: The name of a reader to force.
        overwrite: Replace an earlier output at `out`.
        device: Where an encoder runs: "auto", "cpu", "cuda:N" or "mps".
        on_error: A function that receives the EmotionError of each bad utterance. Without it, any is raised.
    """
    overrides = {"data.raw_audio": True} | from_flags(sources_of(data), {"corpus": corpus}) | flatten(options)
    path = None if out is None else _checked_output(Path(out).expanduser(), overwrite, [feature, overrides])
    built = _build(feature, overrides)
    of_data = {key: value for key, value in overrides.items() if key.startswith("data.")}
    reading = data_options(of_data, also=["raw_audio", "margin"])
    found = read_corpus(reading, needs_labels=False)
    require_no_inputs([path] if path else [], files_of(found.utterances))
    for note in found.notes:
        notify(note)

    built = built.adapted(found.utterances).on(choose_device(device))
    extractor = Extractor(FrontEnd(reading.raw_audio, margin_s=reading.margin), ContentHashes())
    table = FeatureTable(found.utterances, extractor)
    failures = table.fill([built], show_progress=True)
    if on_error is None or len(failures) == len(found.utterances):
        refuse("These utterances cannot be used:", table.describe(failures))
    else:
        for problem in table.describe(failures):
            on_error(EmotionError(problem))

    arrays = ((u, table.value(built, row).numpy()) for row, u in enumerate(found.utterances) if row not in failures)
    if path is None:
        return {utterance.id: array for utterance, array in arrays}
    with writing(path) as draft:
        if path.suffix.lower() == ".csv":
            _write_table(draft, arrays, built, list(dict.fromkeys(n for u in found.utterances for n in u.scores)))
        elif path.suffix:
            _write_archive(draft, arrays)
        else:
            _write_folder(draft, arrays)
    return path


def _checked_output(out: Path, overwrite: bool, options: object) -> Path:
    require(out.suffix.lower() in (".csv", ".npz", ""), "--out must end in .csv or .npz, or be a folder.")
    require(not (out.suffix and out.is_dir()), f"{out} is a folder. Choose another --out.")
    require(not Path.cwd().is_relative_to(out.resolve()), "--out would replace the current folder.")
    check_output(out, overwrite, paths_in(options))
    return out


def _build(binding: str, overrides: Overrides) -> Feature:
    name = binding.partition(":")[0]
    require(not name.startswith("mapped_"), f"{name} comes from a converter: use `emotion predict` on its run.")
    section, schema = f"features.{name}", schema_of(registry.features.load(name))
    check_keys((key for key in overrides if not key.startswith("data.")), {section: schema})
    return build_feature(binding, typed_section(section, schema, overrides))


def _write_table(path: Path, arrays: Arrays, feature: Feature, targets: list[str]) -> None:
    """Write a row for each utterance, or for each frame."""
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        for u, array in arrays:
            header = ["id", "speaker", "label", *targets]
            known = [u.id, u.speaker, u.label, *(u.scores.get(name) for name in targets)]
            if feature.sequence:
                header.append("frame")
                rows = [[*known, number, *frame.ravel()] for number, frame in enumerate(array)]
            else:
                rows = [[*known, *array.ravel()]]
            if not file.tell():
                numbered = [f"{feature.registered_name}_{n}" for n in range(len(rows[0]) - len(header))]
                file.write(to_csv([header + (feature.names() or numbered)]))
            file.write(to_csv(rows))


def _write_archive(path: Path, arrays: Arrays) -> None:
    with zipfile.ZipFile(path, "w") as archive:  # as numpy.savez does, but one array at a time
        for utterance, array in arrays:
            with archive.open(f"{utterance.id}.npy", "w", force_zip64=True) as file:
                np.save(file, array)


def _write_folder(path: Path, arrays: Arrays) -> None:
    for utterance, array in arrays:
        file = path / f"{utterance.id}.npy"
        is_free = file.resolve().is_relative_to(path.resolve()) and not file.exists()
        require(is_free, f"The id '{utterance.id}' cannot be a file's name. Write .csv or .npz instead.")
        file.parent.mkdir(parents=True, exist_ok=True)
        np.save(file, array)
