"""Measured figures as data in docs/results/, and the tables that the manual shows of them."""

import json
import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
PAGES = [DOCS / "results.md", DOCS / "ready.md"]

Row = dict[str, str | float | None]


def publish(name: str, rows: list[Row]) -> None:
    """Store a table, and put it between its markers in the page."""
    record = {"hardware": hardware(), "emotion": version("emotion"), "torch": version("torch"), "rows": rows}
    (DOCS / "results" / f"{name}.json").write_text(json.dumps(record, indent=1, ensure_ascii=False) + "\n", "utf-8")
    print(markdown(rows), flush=True)
    for page in PAGES:
        page.write_text(filled(page.read_text("utf-8")), "utf-8")


def filled(page: str) -> str:
    def table(match: re.Match[str]) -> str:
        file = DOCS / "results" / f"{match[1]}.json"
        record = json.loads(file.read_bytes()) if file.exists() else None
        body = ""
        if record:
            body = f"{markdown(record['rows'])}\n<sub>`{match[1]}`; {record['emotion']}; {record['hardware']}</sub>\n"
        return f"<!-- {match[1]} -->\n{body}<!-- end -->"

    return re.sub(r"<!-- (\w+) -->\n.*?<!-- end -->", table, page, flags=re.DOTALL)


def markdown(rows: list[Row]) -> str:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [columns, ["---"] * len(columns), *(["" if r.get(c) is None else str(r[c]) for c in columns] for r in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def hardware() -> str:
    import torch

    from emotion.devices.hardware import CPU, has_fast_bf16

    processor = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
    gpu = f", {torch.cuda.get_device_name()}" if torch.cuda.is_available() else ""
    return f"{processor}, {os.cpu_count()} cores, {'with' if has_fast_bf16(CPU) else 'no'} bf16{gpu}"
