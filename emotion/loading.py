"""Opening a trained model."""

from pathlib import Path

from emotion.errors import EmotionError, require
from emotion.inference.backend import Backend
from emotion.inference.exported import EXPORT_FORMAT, OnnxBackend, is_exported
from emotion.inference.predictor import Predictor
from emotion.runtime.progress import notify
from emotion.saving.ready import READY, READY_FOLDER, locate
from emotion.storage import cache
from emotion.storage.files import PathLike, digest, file_digest

ON_CPU = ("auto", "cpu")


def load(run: PathLike = READY, device: str = "auto") -> Predictor:
    """Load a trained model.

    Args:
        run: A run's folder, a fold's, a `model` folder, or an exported .onnx file. By default it is the ready model.
        device: Where it runs: "auto", "cpu", "cuda:N" or "mps". For the ready model, "auto" is the CPU.
    """
    return Predictor(load_backend(locate(run), device))


def needs_torch(path: Path, device: str) -> bool:
    return not is_exported(path) and not (path == READY_FOLDER and device in ON_CPU)


def load_backend(path: Path, device: str) -> Backend:
    if needs_torch(path, device):
        from emotion.saving.backend import TorchBackend

        return TorchBackend.load(path, device)
    require(device in ON_CPU, f"An exported model runs on the CPU. For --device {device}, name its run.")
    return OnnxBackend(path) if is_exported(path) else _exported_ready()


def _exported_ready() -> OnnxBackend:
    version = digest(EXPORT_FORMAT, [file_digest(file) for file in sorted(READY_FOLDER.iterdir())])
    file = cache.made_once("models", f"{READY}-{version[:12]}", _export_ready) / "model.onnx"
    try:
        return OnnxBackend(file)
    except EmotionError:  # it was damaged in the cache
        file.unlink(missing_ok=True)
        _export_ready(file.parent)
        return OnnxBackend(file)


def _export_ready(folder: Path) -> None:
    notify("Preparing the ready model. This happens once, and downloads its encoder (1 GB) unless that is here.")
    from emotion.saving.export import export

    export(READY_FOLDER, folder / "model.onnx")
