"""`emotion export`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

import emotion
from emotion.cli.common import Overwrite, Trained, import_lightning


def export(
    run: Trained,
    out: Annotated[Path, Option(help="The file, which ends in .onnx.")],
    precision: Annotated[Literal["auto", "32", "int8"], Option(help="auto keeps int8 where answers hold.")] = "auto",
    data: Annotated[Path | None, Option(help="Recordings to check on, besides synthetic speech.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a model as one ONNX file, from a waveform to its answer."""
    import_lightning()
    print(emotion.export(run, out, precision=precision, data=data, overwrite=overwrite))
