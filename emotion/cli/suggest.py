"""`emotion suggest`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import emotion
from emotion.cli.common import Device, Failures, Overwrite, Trained, load_model


def suggest(
    run: Trained,
    inputs: Annotated[list[Path], Argument(metavar="FOLDER...")],
    count: Annotated[int, Option(min=1, help="How many clips to suggest.")] = 50,
    out: Annotated[Path | None, Option(help="The manifest to write. Default: stdout.")] = None,
    overwrite: Overwrite = False,
    device: Device = "auto",
) -> None:
    """Write a manifest of the unlabelled clips that are most worth labelling next."""
    from emotion.storage.outputs import check_output, write_text
    from emotion.storage.tables import to_csv

    if out:
        check_output(out, overwrite, inputs)
    failures = Failures()
    rows = emotion.suggest(load_model(run, device), inputs, count, on_error=failures)
    names = list(dict.fromkeys(name for row in rows for name in row))
    manifest = to_csv([names, *([row.get(name) for name in names] for row in rows)])
    if out:
        write_text(out, manifest)
    print(out or manifest.removesuffix("\n"))
    raise typer.Exit(1 if failures.count else 0)
