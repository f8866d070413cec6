"""A model as one ONNX file, which is checked against the model before it is kept."""

import json
from dataclasses import asdict, replace
from itertools import cycle
from pathlib import Path
from typing import Literal

import numpy as np
import onnx
import torch
from torch import Tensor

from emotion import __version__
from emotion.corpora import read_corpus
from emotion.errors import EmotionError, require, some
from emotion.features.pretrained import LOADING, Pretrained
from emotion.inference.backend import Output
from emotion.inference.exported import EXPORT_FORMAT, OUTPUTS, is_exported
from emotion.media.audio import SAMPLE_RATE, load_audio
from emotion.pretrained.graphs import quantised, traced, wide_products
from emotion.runtime.progress import notify
from emotion.runtime.sessions import open_session
from emotion.runtime.threads import attempt
from emotion.saving.backend import TorchBackend
from emotion.saving.ready import locate
from emotion.storage.files import PathLike, digest
from emotion.storage.outputs import check_output, writing
from emotion.utterance import Utterance, describe_source

Precision = Literal["auto", "32", "int8"]

CHECKED_SECONDS = (0.025, 0.31, 1.0, 1.7, 2.3, 3.1, 4.3, 9.9, 31.3)  # the last needs two windows of an encoder
CHECKED_CLIPS = 40  # of the user's own, besides
FLOAT_DRIFT = 2e-3  # at any length
INT8_DRIFT, INT8_WORST_DRIFT = 0.03, 0.15  # in the mean, and in any clip


def export(
    run: PathLike,
    out: PathLike,
    *,
    precision: Precision = "auto",
    data: PathLike | None = None,
    overwrite: bool = False,
) -> Path:
    """Write a model of audio as one self-contained ONNX file, and return its path.

    Args:
        run: A run, one of its folds, or "ready".
        out: The file, which ends in .onnx.
        precision: "32", "int8", or "auto" for int8 where the answers hold.
        data: Recordings to check the answers on, besides synthetic speech.
        overwrite: Replace an earlier export at `out`.
    """
    path, file = locate(run), Path(out).expanduser()
    require(precision in ("auto", "32", "int8"), f"--precision takes auto, 32 or int8, not {precision}.")
    require(is_exported(file), "--out must end in .onnx.")
    require(not is_exported(path), f"{path} is exported already.")
    check_output(file, overwrite, [path])
    backend = _exportable(path)
    clips = [*_synthetic_clips(), *(_clips_of(data) if data else [])]
    graph, chosen = _checked_graph(backend, clips, precision)
    onnx.helper.set_model_props(graph, _metadata(backend, chosen))
    with writing(file) as draft:
        draft.write_bytes(graph.SerializeToString())
    return file


def _exportable(path: Path) -> TorchBackend:
    backend = TorchBackend.load(path, "cpu")
    name, others = backend.info.name, sorted(backend.info.sources - {"audio"})
    reads = some([describe_source(source) for source in others])
    require(not others, f"{name} cannot be exported: it also reads each utterance's {reads}.")
    require(not backend.info.needs_enrolment, f"{name} cannot be exported: it was fitted with data.enroll.")
    for feature in backend.features:
        if isinstance(feature, Pretrained):
            feature.precision = "32"
    return backend


def _synthetic_clips() -> list[Utterance]:
    """Join demo clips into one of each length. They count as speech throughout, so that the lengths stay."""
    sources, clips = cycle(read_corpus("demo").utterances[::7]), []
    for seconds in CHECKED_SECONDS:
        length, samples = round(seconds * SAMPLE_RATE), np.zeros(0, np.float32)
        while len(samples) < length:
            source = load_audio(next(sources))
            samples = np.concatenate([samples, source[len(source) // 4 :]])
        clips.append(Utterance(f"{seconds} s", samples=samples[:length], spans=((0, length),)))
    return clips


def _clips_of(data: PathLike) -> list[Utterance]:
    utterances = read_corpus(Path(data), needs_labels=False).utterances
    decoded = [(u, attempt(load_audio, u)) for u in utterances[:: len(utterances) // CHECKED_CLIPS + 1]]
    clips = [replace(u, samples=samples) for u, samples in decoded if isinstance(samples, np.ndarray)]
    require(clips, f"{data} holds no recording that can be read.")
    return clips


def _checked_graph(backend: TorchBackend, clips: list[Utterance], precision: Precision) -> tuple[onnx.ModelProto, str]:
    """Return the graph, and the precision that it is in."""
    name, pipeline, expected = backend.info.name, backend.pipeline(), _predictions(backend, clips)
    output = next((key for key, kind in OUTPUTS.items() if isinstance(backend.info.answers, kind)), None)
    require(output, f"{name} cannot be exported: it gives neither probabilities nor scores.")

    def drift_of(graph: onnx.ModelProto) -> Tensor:
        session = open_session(graph.SerializeToString())
        found = [session.run(None, {"waveform": backend.info.front_end.cut(clip)[None]})[0] for clip in clips]
        return backend.task.drift(torch.from_numpy(np.concatenate(found)), expected).nan_to_num(1)

    notify(f"Tracing {name}, and checking it on {len(clips)} clips.")
    try:
        with LOADING:
            floats = traced(pipeline, str(output))
        drift = drift_of(floats)
    except Exception as error:  # from the exporter or from ONNX Runtime, in many types
        cause = " ".join(str(error).split())[:300]
        raise EmotionError(f"{name} cannot be exported, since it cannot be traced at any length: {cause}") from error
    wrong = [clip.id for clip, own in zip(clips, drift, strict=True) if own > FLOAT_DRIFT]
    require(not wrong, f"{name} cannot be exported: once traced, it gives other answers for {some(wrong)}.")
    if precision == "32" or not wide_products(floats):
        return floats, "32"

    notify("Converting it to int8, and checking that.")
    integers = quantised(floats)
    drift = drift_of(integers)
    holds = drift.mean() <= INT8_DRIFT and drift.max() <= INT8_WORST_DRIFT
    moved = f"In int8 an answer moves by {drift.mean():.1%} in the mean, and by {drift.max():.1%} at most"
    if holds or precision == "int8":
        notify(f"{moved}.")
        return integers, "int8"
    notify(f"{moved}, so the file stays in full precision.")
    return floats, "32"


def _predictions(backend: TorchBackend, clips: list[Utterance]) -> Tensor:
    rows = []
    for clip, output in zip(clips, backend.predict(clips), strict=True):
        if not isinstance(output, Output):
            raise EmotionError(f"{backend.info.name} has no answer for a clip of the check, {clip.id}: {output}")
        rows.append(output.values)
    return torch.from_numpy(np.stack(rows))


def _metadata(backend: TorchBackend, precision: str) -> dict[str, str]:
    info, first = backend.info, backend.models[0]
    slots = first.preprocessor.slots
    recipe = {
        "format": EXPORT_FORMAT,
        "emotion": __version__,
        "digest": digest(backend.digest, precision),
        "model": info.name,
        "precision": precision,
        "sample_rate": SAMPLE_RATE,
        "front_end": asdict(info.front_end),
        "inputs": {slot: [{"feature": f.registered_name, **f.recipe()} for f in own] for slot, own in slots.items()},
        "task": info.task,
    }
    records = {"labels": info.answers.names, "recipe": recipe, "origin": info.origin.record()}
    return {key: json.dumps(value) for key, value in records.items()} | {"card": info.card}
