"""What several commands share."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from emotion.errors import EmotionError

if TYPE_CHECKING:
    from emotion.inference.predictor import Predictor

DATA = Option(help="A folder, a manifest, emodb or ravdess. Repeat it to join several.")
Corpus = Annotated[str | None, Option(help="Force a reader from `emotion list corpora`.")]
By = Annotated[list[str] | None, Option(metavar="COLUMN", help="Also score each group in this column.")]
Device = Annotated[str, Option(help="auto, cpu, cuda:N or mps.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier result at --out.")]
Trained = Annotated[str, Argument(help="A run, one of its folds, an exported .onnx file, or ready.")]
LabelList = Annotated[str | None, Option(metavar="A,B", help="Answer only with these of the model's labels.")]


class Failures:
    """It names each bad input, and lets the others go on."""

    count = 0

    def __call__(self, error: EmotionError) -> None:
        self.count += 1
        complain(error)


def complain(error: Exception) -> None:
    from emotion.runtime.progress import printable

    print("error:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)


def options_in(context: Context) -> list[str]:
    """Return the `key=value` pairs among a command's further arguments."""
    from emotion.config.overrides import key_value_pairs

    return key_value_pairs(context.args)


def load_model(run: str, device: str) -> "Predictor":
    with _unseen_by_the_collector():
        from emotion.loading import load, needs_torch
        from emotion.saving.ready import locate

        if needs_torch(locate(run), device):
            import pytorch_lightning  # noqa: F401
        return load(run, device)


def import_lightning() -> None:
    with _unseen_by_the_collector():
        import pytorch_lightning  # noqa: F401


@contextmanager
def _unseen_by_the_collector() -> Iterator[None]:
    """Load what lasts as long as the process. The collector would walk it all while it loads, and ever after."""
    if gc.get_freeze_count():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
