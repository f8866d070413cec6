"""`emotion curve`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

import emotion
from emotion.cli.common import Device, Overwrite, import_lightning
from emotion.cli.predict import PICTURES
from emotion.cli.tables import print_table, say
from emotion.errors import require

if TYPE_CHECKING:
    from emotion.tasks import Task


def curve(
    run: Annotated[Path, Argument(help="A finished run.")],
    over: Annotated[Literal["clips", "speakers"], Option(help="What to train on fewer of.")] = "clips",
    plot: Annotated[Path | None, Option(help="Draw the curve as .png, .svg or .pdf.")] = None,
    overwrite: Overwrite = False,
    device: Device = "auto",
) -> None:
    """Train again on an eighth, a quarter and half of the data, to see whether more labelling will pay."""
    import_lightning()
    from emotion.evaluation.report.scores import figure
    from emotion.inference.answers import SYNTHETIC
    from emotion.storage.outputs import check_output

    if plot:
        require(plot.suffix.lower() in PICTURES, "--plot must end in .png, .svg or .pdf.")
        check_output(plot, overwrite, [])
    rows, task = emotion.learning_curve(run, over, device=device), emotion.Run(run).task
    name = next(iter(task.titles))
    table: list[list[Any]] = [["clips", "speakers", task.titles[name], "95%", "gain"]]
    for row in rows:
        shown = {key: figure(task, name, row[key]) for key in ("score", "low", "high", "gain", "margin")}
        gain = "" if row["gain"] is None else "{gain} ±{margin}".format(**shown)
        table.append([row["clips"], row["speakers"] or "-", shown["score"], "{low} to {high}".format(**shown), gain])
    print_table(table)
    say(_verdict(task, name, rows[-1], over))
    if emotion.Run(run).summary["synthetic"]:
        say(SYNTHETIC)
    if plot:
        from emotion.cli.plot import draw_curve

        draw_curve(plot, rows, over, task.titles[name])


def _verdict(task: "Task", name: str, last: dict[str, Any], over: str) -> str:
    from emotion.evaluation.report.scores import is_better

    is_clear = last["gain"] is not None and abs(last["gain"]) > last["margin"]
    if is_clear and is_better(task, name, last["gain"], 0):
        return f"The last doubling clearly helped, so more {over} will probably pay, by somewhat less."
    return f"The last doubling gained nothing beyond its margin, so more {over} like these may not pay."
