"""The `emotion` command. Each command imports what it needs, so that `--help` and `list` answer at once."""

import io
import re
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from emotion import __version__, registry
from emotion.errors import EmotionError, require

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
WITH_OPTIONS = {"allow_extra_args": True, "ignore_unknown_options": True}


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


class Kind(StrEnum):
    models = "models"
    features = "features"
    corpora = "corpora"


@app.callback(invoke_without_command=True)
def root(version: Annotated[bool, Option("--version", help="Print the version.")] = False) -> None:
    """Emotion recognition with scores that hold for new speakers."""
    if version:
        print(__version__)
        raise typer.Exit


@app.command(context_settings=WITH_OPTIONS, options_metavar="[OPTIONS] [key=value ...]")
def fit(
    context: typer.Context,
    model: Annotated[str | None, Option(help="See `emotion list models`.")] = None,
    data: Annotated[
        str | None, Option(help="A folder, a manifest, emodb or ravdess. Default: a synthetic demo.")
    ] = None,
    corpus: Annotated[str | None, Option(help="Force a reader from `emotion list corpora`.")] = None,
    split: Annotated[
        str | None, Option(help="speaker, loso, session, random, official, holdout, or a fold file.")
    ] = None,
    folds: Annotated[int | None, Option(help="For the speaker and random splits. Default: 5.")] = None,
    seed: Annotated[int | None, Option(help="Of weights and batches. Default: 0.")] = None,
    repeats: Annotated[int | None, Option(help="Train each fold with this many seeds.")] = None,
    config: Annotated[Path | None, Option(help="A YAML file of options.")] = None,
    out: Annotated[Path | None, Option(help="The run folder. Default: under runs/.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the run in that folder.")] = False,
    converter: Annotated[str | None, Option(help="A bi_mgan run, for mapped features.")] = None,
    jobs: Annotated[int | None, Option(min=1, help="Folds to train side by side. Default: what suits.")] = None,
    precision: Annotated[str | None, Option(help="32, bf16-mixed or 16-mixed.")] = None,
) -> None:
    """Train and cross-validate a model.

    Further options are dotted keys, such as train.epochs=20 or data.labels=[angry,sad].
    """
    from emotion.cli.output import print_run
    from emotion.training.fit import fit

    print_run(fit(**context.params, options=_pairs(context.args)))


@app.command()
def predict(
    run: Annotated[Path, Argument(help="A run, or one of its folds.")],
    inputs: Annotated[list[Path], Argument(metavar="FILE_OR_FOLDER...")],
    format: Annotated[Format, Option()] = Format.table,
    enroll: Annotated[list[Path] | None, Option(help="One speaker's clips, for a run fitted with enrolment.")] = None,
) -> None:
    """Label recordings with a trained model, or map their features with a converter."""
    from emotion.cli.output import SYNTHETIC, print_predictions
    from emotion.inference.predictor import load
    from emotion.progress import console

    predictor, failures = load(run), []

    def report(error: EmotionError) -> None:
        failures.append(error)
        _complain(error)

    if predictor.synthetic:
        console.print(SYNTHETIC)
    written = print_predictions(predictor.stream(inputs, enroll=enroll or None, on_error=report), predictor, format)
    if failures:
        raise typer.Exit(1 if written else 2)


@app.command("list")
def list_names(kind: Annotated[Kind | None, Argument()] = None) -> None:
    """Show the models, features and corpora."""
    for name in [kind] if kind else Kind:
        print(f"{name}:")
        for key, entry in getattr(registry, name).entries.items():
            print(f"  {key:<22}{entry.summary}")


def _pairs(arguments: list[str]) -> list[str]:
    """Join `--key value` into `key=value`."""
    pairs, rest = [], iter(arguments)
    for argument in rest:
        if argument.startswith("--") and "=" not in argument:
            value = next(rest, "--")
            require(not value.startswith("--"), f"Unknown option '{argument}', or it lacks a value. See --help.")
            argument = f"{argument}={value}"
        pairs.append(argument)
    return pairs


def _complain(error: Exception) -> None:
    from emotion.progress import printable

    print("error:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)


def main() -> None:
    arguments = sys.argv[1:]
    if arguments[:1] == ["fit"]:  # `seed=1` means `--seed=1`, as a sweep agent writes it
        arguments = [
            f"--{argument}"
            if re.match(r"\w+=", argument) and not re.fullmatch(r"--[^=]+(?<!overwrite)", before)
            else argument
            for before, argument in zip(["", *arguments], arguments, strict=False)
        ]
    if isinstance(sys.stdout, io.TextIOWrapper):  # Windows would write a redirected stream in a local code page
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(arguments, prog_name="emotion")
    except (EmotionError, OSError) as error:
        _complain(error)
        sys.exit(2)
