"""Lines and tables on stdout, in which users' text stays text."""

import re
from collections.abc import Sequence
from typing import Any

LATEX = {c: f"\\{c}" for c in "&%$#_{}"} | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\^{}"}
LATEX |= {"±": r"$\pm$", "<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}"}

Rows = list[list[str]]


def say(*lines: str) -> None:
    from emotion.runtime.progress import printable

    for line in lines:
        print(printable(line))


def print_remark(text: str, form: str) -> None:
    """Print a line that goes with a table of that form."""
    if form == "latex":
        text = f"% {text}"
    if form == "markdown":
        text = re.sub(r"[\\<\[]", r"\\\g<0>", text)
    say(text)


def print_table(rows: Sequence[Sequence[Any]], form: str = "table", strong: bool = False) -> None:
    """Print the rows, of which the first is the header. With `strong`, the one after it is bold."""
    from emotion.runtime.progress import printable

    titles = [[printable(line) for line in str(title).split("\n")] for title in rows[0]]
    body = [[printable(str(cell)) for cell in row] for row in rows[1:]]
    if form == "markdown":
        _print_markdown([" ".join(lines) for lines in titles], body)
    elif form == "latex":
        _print_latex([" ".join(lines) for lines in titles], body)
    else:
        _print_aligned(["\n".join(lines) for lines in titles], body, strong)


def _print_markdown(header: list[str], body: Rows) -> None:
    escaped = [[re.sub(r"[\\|<>*_`\[\]&]", r"\\\g<0>", cell) for cell in row] for row in (header, *body)]
    escaped.insert(1, ["---"] * len(header))
    print("", *(f"| {' | '.join(row)} |" for row in escaped), "", sep="\n")


def _print_latex(header: list[str], body: Rows) -> None:
    lines = [" & ".join(cell.translate(str.maketrans(LATEX)) for cell in row) + r" \\" for row in (header, *body)]
    lines.insert(1, r"\hline")
    columns = "l" + "r" * (len(header) - 1)
    print(rf"\begin{{tabular}}{{{columns}}}", *lines, r"\end{tabular}", sep="\n")


def _print_aligned(header: list[str], body: Rows, strong: bool) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD)
    for number, title in enumerate(header):
        table.add_column(title, justify="right" if number else "left")
    for number, row in enumerate(body):
        table.add_row(*row, style="bold" if strong and number == 0 else None)
    Console(highlight=False, markup=False, emoji=False, width=10_000).print(table)
