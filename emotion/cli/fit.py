"""`emotion fit`."""

import re
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import emotion
from emotion.cli.common import DATA, By, Corpus, Device, Overwrite, import_lightning, options_in

SWITCHES = ("--overwrite", "--wandb", "--artifact")


def fit(
    context: typer.Context,
    model: Annotated[str | None, Option(help="See `emotion list models`.")] = None,
    data: Annotated[list[str] | None, DATA] = None,
    corpus: Corpus = None,
    split: Annotated[
        str | None, Option(help="speaker, loso, session, random, official, holdout, corpus, none, or a fold file.")
    ] = None,
    folds: Annotated[int | None, Option(help="For the speaker and random splits. Default: 5.")] = None,
    fold: Annotated[int | None, Option(help="Train this fold alone, counting from 0.")] = None,
    seed: Annotated[int | None, Option(help="Of weights and batches. Default: 0.")] = None,
    repeats: Annotated[int | None, Option(help="Train each fold with this many seeds.")] = None,
    config: Annotated[Path | None, Option(help="A YAML file of options.")] = None,
    by: By = None,
    out: Annotated[Path | None, Option(help="The run folder. Default: under runs/.")] = None,
    overwrite: Overwrite = False,
    init: Annotated[str | None, Option(help="An earlier run of the same model, to start from its weights.")] = None,
    converter: Annotated[str | None, Option(help="A bi_mgan run, for mapped features.")] = None,
    device: Device = "auto",
    jobs: Annotated[int | None, Option(min=1, help="Folds to train side by side. Default: what suits.")] = None,
    devices: Annotated[int | None, Option(min=1, help="GPUs or processes that share each fold, by DDP.")] = None,
    precision: Annotated[str | None, Option(help="32, bf16-mixed or 16-mixed.")] = None,
    wandb: Annotated[bool, Option("--wandb", help="Log to Weights & Biases.")] = False,
    artifact: Annotated[bool, Option("--artifact", help="Upload the models there too.")] = False,
) -> None:
    """Train and cross-validate a model; without --data, on a synthetic demo corpus.

    Further options are dotted keys, such as train.epochs=20 or data.labels=[angry,sad].
    """
    import_lightning()
    from emotion.cli.runs import print_run
    from emotion.devices import ranks

    run = emotion.fit(**context.params, options=options_in(context))
    if ranks.is_first():
        print_run(run)


def as_flags(arguments: list[str]) -> list[str]:
    """Read arguments as a sweep agent writes them: `seed=1` means `--seed=1`, and `--seed=None` means nothing."""
    flags = []
    for before, argument in zip(["", *arguments], arguments, strict=False):
        is_value = re.fullmatch(r"--[^=]+", before) and before not in SWITCHES
        pair = re.fullmatch(r"(?:--)?(\w+)=(.*)", argument)
        flags += _flag(f"--{pair[1]}", pair[2]) if pair and not is_value else [argument]
    return flags


def _flag(flag: str, value: str) -> list[str]:
    if value == "None":
        return []
    if flag in SWITCHES and value.lower() in ("true", "false"):
        return [flag] if value.lower() == "true" else []
    return [f"{flag}={value}"]
