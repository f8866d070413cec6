"""MMSA's pickled features of CH-SIMS, CMU-MOSI and CMU-MOSEI, such as `unaligned_39.pkl`. github.com/thuiar/MMSA"""

import pickle
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from emotion.config.options import DataOptions
from emotion.corpora.base import Reader
from emotion.corpora.names import SUBSETS
from emotion.errors import EmotionError, require
from emotion.utterance import Utterance, Values

ALLOWED = {
    *(f"numpy.{name}" for name in ("ndarray", "dtype")),
    *(f"numpy._core.{name}" for name in ("multiarray._reconstruct", "multiarray.scalar", "numeric._frombuffer")),
    "_codecs.encode",  # how old protocols write bytes
}


class ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core.", "numpy._core.")
        require(f"{module}.{name}" in ALLOWED, f"it holds {module}.{name}, and only arrays and plain values are read")
        return super().find_class(module, name)


class MMSA(Reader):
    split = "official"
    named_after_path = True

    def recognises(self, path: Path) -> bool:
        return path.is_file() and path.suffix.lower() in (".pkl", ".pickle")

    def read(self, path: Path, options: DataOptions) -> list[Utterance]:
        return list(_read(path, path.stat().st_mtime_ns, path.stat().st_size))


@lru_cache(1)  # a run reads its corpus twice, and this one is gigabytes
def _read(path: Path, *version: int) -> list[Utterance]:
    try:
        with path.open("rb") as file:
            sides = ArraysOnly(file).load()
        return [utterance for name in ("train", "valid", "test") for utterance in _side(sides[name], SUBSETS[name])]
    except EmotionError as error:
        raise EmotionError(f"{path} is refused: {error}.") from error
    except Exception as error:  # a damaged pickle fails in any way
        raise EmotionError(f"{path} is not one of MMSA's feature files ({type(error).__name__}: {error}).") from error


def _side(side: dict[str, Any], subset: str) -> Iterator[Utterance]:
    lengths = {key: side.get(f"{key}_lengths") for key in ("audio", "vision")}
    lengths["text"] = np.asarray(side["text_bert"])[:, 1].sum(axis=1) if "text_bert" in side else None
    for row, (name, score) in enumerate(zip(side["id"], np.ravel(side["regression_labels"]), strict=True)):
        given: dict[str, Values | Path] = {}
        for key in lengths.keys() & side.keys():
            frames = np.asarray(side[key][row], np.float32)
            # MOSEI's audio features hold -inf, which MMSA also reads as zero.
            frames = np.where(np.isneginf(frames), 0, frames)
            known = lengths[key]
            frames = _without_padding(frames) if known is None else frames[: max(1, int(known[row]))]
            given["face" if key == "vision" else key] = Values(frames)
        text = str(side["raw_text"][row]) if "raw_text" in side else None
        key = str(name).replace("$_$", "_")
        yield Utterance(key, subset=subset, text=text, scores={"score": round(float(score), 6)}, given=given)


def _without_padding(frames: np.ndarray) -> np.ndarray:
    """Cut the frames of zeros off both ends: the aligned files state no lengths."""
    real = np.flatnonzero(frames.any(axis=1))
    return frames[real[0] : real[-1] + 1] if len(real) else frames[:1]
