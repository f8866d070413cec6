"""`emotion sweep`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import emotion
from emotion.cli.common import DATA, Device, import_lightning, options_in
from emotion.cli.tables import print_table, say


def sweep(
    context: typer.Context,
    file: Annotated[Path, Argument(help="A W&B sweep file.")],
    out: Annotated[Path, Option(help="The sweep's folder.")],
    data: Annotated[list[str] | None, DATA] = None,
    trials: Annotated[int | None, Option(min=1, help="How many to run in all. Default: the file's run_cap.")] = None,
    jobs: Annotated[int | None, Option(min=1, help="Trials to run side by side. Default: what suits.")] = None,
    device: Device = "auto",
    wandb: Annotated[bool, Option("--wandb", help="Log each trial to Weights & Biases.")] = False,
) -> None:
    """Search a model's options, rank the trials by validation, and test the winner alone."""
    import_lightning()
    from emotion.cli.runs import print_run
    from emotion.evaluation.report.scores import figure, span

    ranked, metric, winner = emotion.sweep(**context.params, options=options_in(context))
    task, first = winner.task, ranked[0]["options"]
    keys = [key for key in first if any(trial["options"].get(key) != first[key] for trial in ranked)]
    table = [["trial", f"validation {task.titles.get(metric, metric)}", "95%", *keys]]
    for trial in ranked:
        score = figure(task, metric, trial["score"]) if "score" in trial else "failed"
        interval = span(task, metric, {metric: trial.get("interval") or []})
        values = (trial["options"].get(key) for key in keys)
        table.append([trial["number"], score, interval, *(f"{v:.3g}" if isinstance(v, float) else v for v in values)])
    print_table(table, strong=True)
    say(f"The winner, trial {ranked[0]['number']}, was trained again and tested on rows that no trial met:")
    print_run(winner)
