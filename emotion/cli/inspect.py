"""`emotion inspect`."""

from typing import Annotated, Any

import typer

import emotion
from emotion.cli.common import DATA, Corpus, options_in
from emotion.cli.tables import print_table, say
from emotion.errors import some

SHOWN = 20  # of each kind of fault


def inspect(context: typer.Context, data: Annotated[list[str] | None, DATA] = None, corpus: Corpus = None) -> None:
    """Check a corpus: its size, faulty and duplicate files, and what gives its labels away."""
    found = emotion.inspect(data, corpus=corpus, options=options_in(context))
    _print_size(found)
    _print_counts(found["speakers"])
    _print_faults(found)


def _print_size(found: dict[str, Any]) -> None:
    name = f"{found['corpus']} (SYNTHETIC)" if found["synthetic"] else found["corpus"]
    say(f"{name}: {found['clips']:,} clips, {found['hours']:.2f} hours")
    say("With: " + ", ".join(f"{source} ({count:,})" for source, count in found["sources"].items()))
    say(*found["notes"])
    if found["seconds"]:
        say("Seconds: {:.1f} at least, {:.1f} in the median, {:.1f} at most".format(*found["seconds"]))
        say("Rates: " + ", ".join(f"{rate} Hz ({count:,})" for rate, count in found["rates"].items()))
    for target, (low, high) in found["targets"].items():
        say(f"{target}: from {low:g} to {high:g}")


def _print_counts(speakers: dict[str, dict[str, int]]) -> None:
    labels = list(next(iter(speakers.values())))
    rows: list[list[Any]] = [[speaker, *counts.values()] for speaker, counts in speakers.items()]
    if len(rows) > 1:
        rows.append(["all", *(sum(counts[label] for counts in speakers.values()) for label in labels)])
    print_table([["speaker", *labels], *rows])


def _print_faults(found: dict[str, Any]) -> None:
    faults = {
        "Unreadable": [f"{key}: {cause}" for key, cause in found["unreadable"].items()],
        "Silent": found["silent"],
        "Clipped": found["clipped"],
        "Duplicates": [" = ".join(keys) for keys in found["duplicates"]],
        "Files in several segments": [some(keys, 3) for keys in found["segments"]],
    }
    for title, lines in faults.items():
        say(f"{title}: {len(lines) or 'none'}", *(f"  {line}" for line in lines[:SHOWN]))
        if len(lines) > SHOWN:
            say(f"  {some(lines[SHOWN:], 3)}")
    for fact, score in found["giveaways"].items():
        say(f"WARNING: the {fact} alone gives the label away ({score}). A model may learn that in place of emotion.")
