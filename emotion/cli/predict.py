"""`emotion predict`."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

import emotion
from emotion.cli.common import Device, Failures, LabelList, complain, load_model
from emotion.errors import EmotionError, require

if TYPE_CHECKING:
    from emotion.archive.job import Outcome
    from emotion.inference.answers import Answer

PICTURES = (".png", ".svg", ".pdf")
SHOWN_FAILURES = 20
OF_A_MODEL = (".json", ".safetensors", ".yaml", ".onnx")


def predict(
    arguments: Annotated[list[str], Argument(metavar="[RUN] FILE_OR_FOLDER... [data.key=value ...]")],
    labels: LabelList = None,
    reference: Annotated[list[Path] | None, Option(help="Ordinary, neutral speech to adapt to.")] = None,
    format: Annotated[Literal["table", "csv", "json", "srt", "vtt"], Option()] = "table",
    text: Annotated[str | None, Option(help="What the one clip says.")] = None,
    timeline: Annotated[bool, Option("--timeline", help="Label each stretch of speech, with its times.")] = False,
    speakers: Annotated[Path | None, Option(help="A diariser's RTTM file, for a timeline by speaker.")] = None,
    explain: Annotated[bool, Option("--explain", help="Show the moments that carried each label.")] = False,
    plot: Annotated[Path | None, Option(help="Draw one file's timeline as .png, .svg or .pdf.")] = None,
    audacity: Annotated[Path | None, Option(help="Write one file's timeline as Audacity labels.")] = None,
    enroll: Annotated[list[Path] | None, Option(help="One speaker's clips, for a run fitted with enrolment.")] = None,
    out: Annotated[Path | None, Option(help="Write a .csv or .parquet table, in a job that resumes.")] = None,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="Run that job on a Ray cluster.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier output.")] = False,
    device: Device = "auto",
) -> None:
    """Label recordings, videos or the rows of a manifest, with a trained run or else with the ready model."""
    from emotion.inference.answers import SYNTHETIC
    from emotion.inference.shares import Shares
    from emotion.inference.text import SUBTITLES, as_text, audacity_labels, columns_of, share_lines
    from emotion.runtime.progress import notify
    from emotion.storage.outputs import check_output, write_text
    from emotion.storage.tables import TABLE_SUFFIXES

    options = [word for word in arguments if re.match(r"data\.[\w.]+=", word)]
    run, files = _run_and_inputs([word for word in arguments if word not in options])
    require(files or text, "Give a file or folder to label, or --text.")
    outputs = [path for path in (plot, audacity) if path]
    require(not explain or (format in ("table", "json") and not out), "--explain gives a table or JSON on stdout.")
    require(out or not ray, "--ray needs --out.")
    if out:
        require(not outputs and text is None, "--out takes no --plot, --audacity or --text.")
        require(format in ("table", out.suffix.lower()[1:]), "With --out, its suffix gives the format.")
        outcome = emotion.predict_into(
            out,
            files,
            run,
            labels=labels,
            reference=reference,
            timeline=timeline,
            speakers=speakers,
            enroll=enroll,
            options=options,
            device=device,
            ray=ray,
            overwrite=overwrite,
        )
        raise typer.Exit(_print_outcome(out, outcome))
    if outputs or format in SUBTITLES:
        is_one = len(files) == 1 and not Path(files[0]).is_dir() and Path(files[0]).suffix not in TABLE_SUFFIXES
        require(is_one, "--plot, --audacity and subtitles take one recording.")
    require(not plot or plot.suffix.lower() in PICTURES, "--plot must end in .png, .svg or .pdf.")
    require(not audacity or audacity.suffix.lower() not in PICTURES, "--audacity writes text. Name a .txt file.")
    for output in outputs:
        check_output(output, overwrite, [*map(Path, files), *(enroll or []), *(reference or [])])
    timeline = timeline or bool(outputs or speakers) or format in SUBTITLES

    predictor, failures = load_model(run, device), Failures()
    if predictor.info.origin.synthetic:
        notify(SYNTHETIC)
    if predictor.info.any_source and format != "json":  # a converter's vectors have no one-line form
        require(not outputs and format not in SUBTITLES, "A converter's answers are written as CSV or JSON.")
        format = "csv"
    answers = predictor.stream(
        files,
        labels=labels,
        reference=reference,
        text=text,
        timeline=timeline,
        speakers=speakers,
        explain=explain,
        enroll=enroll,
        options=options,
        on_error=failures,
    )
    columns = columns_of(predictor.adapted(labels).info, timeline, bool(speakers))
    kept: list[Answer] = []
    shares, count = Shares(), 0

    def watched(answers: Iterable["Answer"]) -> Iterator["Answer"]:
        nonlocal count
        for answer in answers:
            count += 1
            if "warning" in answer:
                notify(f"{answer['file']}: {answer['warning']}.")
            if timeline and "reason" in answer:
                notify(f"No speech was found in {answer['file']}.")
            if timeline:
                shares.add(answer)
            if outputs:
                kept.append(answer)
            yield answer

    for piece in as_text(watched(answers), format, columns):
        print(piece, end="", flush=True)
    for line in share_lines(shares):
        print(line, file=sys.stdout if format == "table" else sys.stderr)
    if failures.count:
        raise typer.Exit(1 if count else 2)
    if audacity:
        write_text(audacity, audacity_labels(kept))
    if plot:
        from emotion.cli.plot import draw_timeline

        draw_timeline(plot, kept)


def _print_outcome(out: Path, outcome: "Outcome") -> int:
    """Name the table and the first failures, and return the exit status."""
    from emotion.archive.job import failures_file

    print(out)
    if not outcome.failures:
        return 0
    for name, cause in outcome.failures[:SHOWN_FAILURES]:
        complain(EmotionError(f"{name}: {cause}" if name else cause))
    complain(EmotionError(f"{len(outcome.failures):,} failed. {failures_file(out)} lists them."))
    return 1 if outcome.answered else 2


def _run_and_inputs(words: list[str]) -> tuple[str, list[str]]:
    """Take the first word for a run unless it is plainly an input, so that a mistyped run is an error."""
    from emotion.runtime.progress import notify
    from emotion.saving.ready import READY

    require(words, "Give a file or folder to label.")
    if words[0] == READY or not _is_input(Path(words[0]).expanduser()):
        return words[0], words[1:]
    notify("No run was named, so the ready model answers.")
    return READY, words


def _is_input(path: Path) -> bool:
    from emotion.media.kinds import find_media
    from emotion.saving.formats import is_run
    from emotion.utterance import MEDIA_SUFFIXES

    if os.path.isdir(path):  # noqa: PTH112  Path raises for a long name
        return not is_run(path) and bool(find_media(path))
    if path.suffix.lower() in MEDIA_SUFFIXES:
        return True
    is_of_a_run = path.name in ("predictions.csv", "history.csv") or path.suffix.lower() in OF_A_MODEL
    return os.path.isfile(path) and not is_of_a_run  # noqa: PTH113
