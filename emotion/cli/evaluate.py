"""`emotion evaluate`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import emotion
from emotion.cli.common import (
    DATA,
    By,
    Corpus,
    Device,
    LabelList,
    Overwrite,
    Trained,
    import_lightning,
    options_in,
)


def evaluate(
    context: typer.Context,
    run: Trained,
    data: Annotated[list[str], DATA],
    corpus: Corpus = None,
    labels: LabelList = None,
    by: By = None,
    out: Annotated[Path | None, Option(help="The folder of results. Default: under runs/.")] = None,
    overwrite: Overwrite = False,
    device: Device = "auto",
) -> None:
    """Score a trained model on another corpus, perhaps under noise: data.noise=white data.snr=10."""
    import_lightning()
    from emotion.cli.runs import print_run

    print_run(emotion.evaluate(**context.params, options=options_in(context)))
