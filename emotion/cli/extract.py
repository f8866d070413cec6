"""`emotion extract`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import emotion
from emotion.cli.common import DATA, Corpus, Device, Failures, Overwrite, options_in


def extract(
    context: typer.Context,
    feature: Annotated[str, Option(help="See `emotion list features`.")],
    out: Annotated[Path, Option(help="A .csv table, an .npz archive, or a folder for .npy files.")],
    data: Annotated[list[str] | None, DATA] = None,
    corpus: Corpus = None,
    overwrite: Overwrite = False,
    device: Device = "auto",
) -> None:
    """Write a feature's values for every utterance."""
    failures = Failures()
    print(emotion.extract(**context.params, options=options_in(context), on_error=failures))
    raise typer.Exit(1 if failures.count else 0)
