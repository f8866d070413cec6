"""Progress and notices, on stderr."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

# Markup is off because messages quote users' paths and labels.
console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


@contextmanager
def progress_bar(title: str, total: int, *, keep: bool = True) -> Iterator[Callable[..., None]]:
    """Show a bar, and give the function that advances it. A log gets only the bars that are kept."""
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    with Progress(
        *columns,
        TimeElapsedColumn(),
        console=console,
        transient=not keep,
        redirect_stdout=False,
        refresh_per_second=4,
        disable=not total or not (keep or console.is_terminal),
    ) as bar:
        task = bar.add_task(title, total=total)
        yield partial(bar.advance, task)


def notify(message: str) -> None:
    """Tell the user something that is no result and no error."""
    console.print(printable(message))


def printable(text: str) -> str:
    """Spell out control characters, so that a label or a file name cannot steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda match: ascii(match[0])[1:-1], text)
