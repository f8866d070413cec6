"""Speech emotion recognition with scores that hold for new speakers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from emotion.errors import EmotionError

if TYPE_CHECKING:
    from emotion.config import configure
    from emotion.corpora import read_corpus
    from emotion.data.module import DataModule
    from emotion.inference.predictor import Predictor, load
    from emotion.training.fit import fit
    from emotion.training.run import Run

__version__ = "0.1.0"
__all__ = ["DataModule", "EmotionError", "Predictor", "Run", "configure", "fit", "load", "read_corpus"]

# Imported on first use: torch and Lightning take seconds, and `emotion --help` needs neither.
_HOMES = {
    "DataModule": "data.module",
    "Predictor": "inference.predictor",
    "Run": "training.run",
    "configure": "config",
    "fit": "training.fit",
    "load": "inference.predictor",
    "read_corpus": "corpora",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'emotion' has no attribute {name!r}")
    return getattr(import_module(f"emotion.{_HOMES[name]}"), name)
