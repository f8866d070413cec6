"""The `emotion` command. Each command imports what it needs, so that `--help` and `list` answer at once."""

import glob
import io
import sys
from typing import Annotated, Any

import typer
from typer import Option

import emotion
from emotion.cli import (
    cache,
    compare,
    curve,
    evaluate,
    export,
    extract,
    fit,
    inspect,
    names,
    predict,
    serve,
    suggest,
    sweep,
)
from emotion.cli.common import complain
from emotion.errors import EmotionError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
WITH_OPTIONS: dict[str, Any] = {
    "context_settings": {"allow_extra_args": True, "ignore_unknown_options": True},
    "options_metavar": "[OPTIONS] [key=value ...]",
}

app.command(**WITH_OPTIONS)(fit.fit)
app.command(**WITH_OPTIONS)(sweep.sweep)
app.command()(predict.predict)
app.command(**WITH_OPTIONS)(evaluate.evaluate)
app.command()(compare.compare)
app.command()(curve.curve)
app.command()(suggest.suggest)
app.command()(export.export)
app.command()(serve.serve)
app.command(**WITH_OPTIONS)(inspect.inspect)
app.command(**WITH_OPTIONS)(extract.extract)
app.command("list")(names.list_names)
app.command()(cache.cache)


@app.callback(invoke_without_command=True)
def root(version: Annotated[bool, Option("--version", help="Print the version.")] = False) -> None:
    """Emotion recognition with scores that hold for new speakers."""
    if version:
        print(emotion.__version__)
        raise typer.Exit


def expanded(arguments: list[str]) -> list[str]:
    """Expand *.wav and the like, which the shells of Windows leave to each program."""
    matches = (sorted(glob.glob(word.replace("[", "[[]"))) if {"*", "?"} & set(word) else [] for word in arguments)  # noqa: PTH207
    return [name for word, own in zip(arguments, matches, strict=True) for name in own or [word]]


def main() -> None:
    arguments = expanded(sys.argv[1:]) if sys.platform == "win32" else sys.argv[1:]
    if arguments[:1] == ["fit"]:
        arguments = fit.as_flags(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Windows would write a redirected stream in a local code page
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(arguments, prog_name="emotion")
    except (EmotionError, OSError) as error:
        complain(error)
        sys.exit(2)
    except ModuleNotFoundError as error:
        complain(EmotionError(f"This needs the package {error.name}, which the full install has: pip install ."))
        sys.exit(2)
