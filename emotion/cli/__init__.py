"""The `emotion` command. Each command imports what it needs, so that `--help` and `list` answer at once."""

import gc
import io
import re
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

import emotion
from emotion import registry
from emotion.errors import EmotionError, require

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
SWITCHES = ("--overwrite", "--wandb", "--artifact")

DATA = Option(help="A folder, a manifest, emodb or ravdess. Repeat it to join several.")
Corpus = Annotated[str | None, Option(help="Force a reader from `emotion list corpora`.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what is at --out.")]
Trained = Annotated[Path, Argument(help="A run, or one of its folds.")]


@app.callback(invoke_without_command=True)
def root(version: Annotated[bool, Option("--version", help="Print the version.")] = False) -> None:
    """Emotion recognition with scores that hold for new speakers."""
    if version:
        print(emotion.__version__)
        raise typer.Exit


@app.command(**WITH_OPTIONS)
def fit(
    context: typer.Context,
    model: Annotated[str | None, Option(help="See `emotion list models`.")] = None,
    data: Annotated[list[str] | None, DATA] = None,
    corpus: Corpus = None,
    split: Annotated[
        str | None, Option(help="speaker, loso, session, random, official, holdout, or a fold file.")
    ] = None,
    folds: Annotated[int | None, Option(help="For the speaker and random splits. Default: 5.")] = None,
    fold: Annotated[int | None, Option(help="Train this fold alone, counting from 0.")] = None,
    seed: Annotated[int | None, Option(help="Of weights and batches. Default: 0.")] = None,
    repeats: Annotated[int | None, Option(help="Train each fold with this many seeds.")] = None,
    config: Annotated[Path | None, Option(help="A YAML file of options.")] = None,
    out: Annotated[Path | None, Option(help="The run folder. Default: under runs/.")] = None,
    overwrite: Overwrite = False,
    converter: Annotated[str | None, Option(help="A bi_mgan run, for mapped features.")] = None,
    jobs: Annotated[int | None, Option(min=1, help="Folds to train side by side. Default: what suits.")] = None,
    devices: Annotated[int | None, Option(min=1, help="GPUs or processes that share each fold, by DDP.")] = None,
    precision: Annotated[str | None, Option(help="32, bf16-mixed or 16-mixed.")] = None,
    wandb: Annotated[bool, Option("--wandb", help="Log to Weights & Biases.")] = False,
    artifact: Annotated[bool, Option("--artifact", help="Upload the models there too.")] = False,
) -> None:
    """Train and cross-validate a model; without --data, on a synthetic demo corpus.

    Further options are dotted keys, such as train.epochs=20 or data.labels=[angry,sad].
    """
    _import_lightning()
    from emotion import ranks
    from emotion.cli.output import print_run

    run = emotion.fit(**context.params, options=_pairs(context.args))
    if not ranks.rank():
        print_run(run)


@app.command()
def predict(
    run: Trained,
    inputs: Annotated[list[str] | None, Argument(metavar="FILE_OR_FOLDER... [data.key=value ...]")] = None,
    format: Annotated[Literal["table", "csv", "json"], Option()] = "table",
    text: Annotated[str | None, Option(help="What the one clip says.")] = None,
    timeline: Annotated[bool, Option("--timeline", help="Label each stretch of speech, with its times.")] = False,
    plot: Annotated[Path | None, Option(help="Draw one file's timeline as .png, .svg or .pdf.")] = None,
    audacity: Annotated[Path | None, Option(help="Write one file's timeline as Audacity labels.")] = None,
    enroll: Annotated[list[Path] | None, Option(help="One speaker's clips, for a run fitted with enrolment.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the files of --plot and --audacity.")] = False,
) -> None:
    """Label recordings, videos or the rows of a manifest with a trained model."""
    _import_lightning()
    from emotion.cli import predictions
    from emotion.progress import console
    from emotion.report.scores import SYNTHETIC
    from emotion.utterance import MEDIA_SUFFIXES

    options = [name for name in inputs or () if re.match(r"data\.[\w.]+=", name)]
    files = [name for name in inputs or () if name not in options]
    require(files or text, "Give a file or folder to label, or --text.")
    outputs = [path for path in (plot, audacity) if path]
    require(
        not outputs or (len(files) == 1 and Path(files[0]).suffix.lower() in MEDIA_SUFFIXES),
        "--plot and --audacity take one recording.",
    )
    require(not plot or plot.suffix.lower() in predictions.PICTURES, "--plot must end in .png, .svg or .pdf.")
    taken = MEDIA_SUFFIXES | set(predictions.PICTURES)
    require(not audacity or audacity.suffix.lower() not in taken, "--audacity writes text. Name a .txt file.")
    require(
        overwrite or not any(map(Path.exists, outputs)), "The file of --plot or --audacity exists. Say --overwrite."
    )
    predictor, failures, timeline = emotion.load(run), Failures(), timeline or bool(outputs)
    if predictor.synthetic:
        console.print(SYNTHETIC)
    found: Any = predictor.stream(
        files, text=text, timeline=timeline, enroll=enroll or None, options=options, on_error=failures
    )
    written = predictions.print_predictions(found := list(found) if outputs else found, predictor, format, timeline)
    if timeline and not written and not failures.count:
        console.print("No speech was found.")
    if audacity and not failures.count:
        predictions.write_labels(audacity, found)
    if plot and not failures.count:
        predictions.draw_timeline(plot, found)
    if failures.count:
        raise typer.Exit(1 if written else 2)


@app.command(**WITH_OPTIONS)
def evaluate(
    context: typer.Context,
    run: Trained,
    data: Annotated[list[str], DATA],
    corpus: Corpus = None,
    out: Annotated[Path | None, Option(help="The folder of results. Default: under runs/.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Score a trained model on another corpus, perhaps under noise: data.noise=white data.snr=10."""
    _import_lightning()
    from emotion.cli.output import print_run

    print_run(emotion.evaluate(**context.params, options=_pairs(context.args)))


@app.command()
def compare(
    runs: Annotated[list[Path], Argument(metavar="RUN RUN...")],
    format: Annotated[Literal["table", "csv", "markdown", "latex"], Option()] = "table",
) -> None:
    """Set runs side by side, with a paired test against the first."""
    _import_lightning()
    from emotion.cli.output import print_comparison

    print_comparison(emotion.compare(*runs), format)


@app.command(**WITH_OPTIONS)
def inspect(context: typer.Context, data: Annotated[list[str] | None, DATA] = None, corpus: Corpus = None) -> None:
    """Check a corpus: its size, faulty and duplicate files, and what gives its labels away."""
    from emotion.cli.output import print_inspection

    print_inspection(emotion.inspect(**context.params, options=_pairs(context.args)))


@app.command(**WITH_OPTIONS)
def extract(
    context: typer.Context,
    feature: Annotated[str, Option(help="See `emotion list features`.")],
    out: Annotated[Path, Option(help="A .csv table, an .npz archive, or a folder for .npy files.")],
    data: Annotated[list[str] | None, DATA] = None,
    corpus: Corpus = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a feature's values for every utterance."""
    failures = Failures()
    print(emotion.extract(**context.params, options=_pairs(context.args), on_error=failures))
    raise typer.Exit(int(failures.count > 0))


@app.command("list")
def list_names(kind: Annotated[Literal["models", "features", "corpora"] | None, Argument()] = None) -> None:
    """Show the models, features and corpora, and who provides each."""
    for name in [kind] if kind else ["models", "features", "corpora"]:
        print(f"{name}:")
        entries = [(key, entry) for key, providers in getattr(registry, name).entries.items() for entry in providers]
        width = max(len(entry.package) for _, entry in entries)
        for key, entry in entries:
            print(f"  {key:<21} {entry.package:<{width}}  {entry.summary}")


@app.command()
def cache(
    clear: Annotated[bool, Option("--clear", help="Delete the features and the downloaded corpora.")] = False,
) -> None:
    """Show where the cache is, and its size."""
    from emotion.files import CACHE_PARTS, cache_folder, cache_size, clear_cache

    if clear:
        clear_cache()
    print(cache_folder())
    for part in CACHE_PARTS:
        print(f"  {part:<10}{cache_size(part) / 1e6:>10,.1f} MB")


class Failures:
    """Names each bad input, and lets the others go on."""

    count = 0

    def __call__(self, error: EmotionError) -> None:
        self.count += 1
        _complain(error)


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


def _as_flags(arguments: list[str]) -> list[str]:
    """As a sweep agent writes them, `seed=1` means `--seed=1`, and `--seed=None` means nothing."""
    flags = []
    for before, argument in zip(["", *arguments], arguments, strict=False):
        is_value = re.fullmatch(r"--[^=]+", before) and before not in SWITCHES
        if not is_value and (pair := re.fullmatch(r"(?:--)?(\w+)=(.*)", argument)):
            flag, value = f"--{pair[1]}", pair[2]
            if value != "None" and (flag not in SWITCHES or value.lower() != "false"):
                flags.append(flag if flag in SWITCHES and value.lower() == "true" else f"{flag}={value}")
        else:
            flags.append(argument)
    return flags


def _complain(error: Exception) -> None:
    from emotion.progress import printable

    print("error:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)


def _import_lightning() -> None:
    """Hidden from the garbage collector, which would walk all its objects while it loads and again at exit."""
    if "pytorch_lightning" not in sys.modules:
        gc.disable()
        import pytorch_lightning  # noqa: F401

        gc.freeze()
        gc.enable()


def main() -> None:
    arguments = _as_flags(sys.argv[1:]) if sys.argv[1:2] == ["fit"] else sys.argv[1:]
    if isinstance(sys.stdout, io.TextIOWrapper):  # Windows would write a redirected stream in a local code page
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(arguments, prog_name="emotion")
    except (EmotionError, OSError) as error:
        _complain(error)
        sys.exit(2)
