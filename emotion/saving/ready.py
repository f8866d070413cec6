"""The ready model, which comes with the package, and its name wherever a run can stand."""

from functools import cache
from pathlib import Path

from emotion.corpora.origin import Origin
from emotion.runtime.progress import notify
from emotion.saving.formats import is_run, read_model_record
from emotion.storage.files import PathLike

READY = "ready"
READY_FOLDER = Path(__file__).parent / "ready_model"
READY_ENCODER = "openai/whisper-small"


def locate(run: PathLike) -> Path:
    """Return where a run or the ready model lies."""
    path = Path(run).expanduser()
    if run != READY:  # a Path is always a path
        return path
    if is_run(path):
        _notify_of_own_run(path.absolute())
        return path
    return READY_FOLDER


@cache  # it is said once
def _notify_of_own_run(path: Path) -> None:
    notify(f"Using the run in {path}, and not the ready model.")


def with_ready(origin: Origin) -> Origin:
    """Add what the ready model has heard to the origin of a model that started from it."""
    if not origin.started_from_ready:
        return origin
    return Origin.joined([origin, Origin.from_record(read_model_record(READY_FOLDER)["origin"])])
