"""Measured figures as data in docs/results/, and the tables that the manual shows of them."""

import json
import os
import platform
import re
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
PAGES = [DOCS / "results.md", DOCS / "ready.md", DOCS.parent / "README.md"]

Row = dict[str, str | float | None]


def publish(name: str, rows: list[Row]) -> None:
    """Store a table, and put it between its markers in the page."""
    record = {"hardware": hardware(), "emotion": version("emotion"), "torch": version("torch"), "rows": rows}
    (DOCS / "results" / f"{name}.json").write_text(json.dumps(record, indent=1, ensure_ascii=False) + "\n", "utf-8")
    print(markdown(rows), flush=True)
    for page in PAGES:
        page.write_text(filled(page.read_text("utf-8")), "utf-8")


def stored(name: str) -> dict:
    file = DOCS / "results" / f"{name}.json"
    return json.loads(file.read_bytes()) if file.exists() else {}


def overview() -> list[Row]:
    """Set our headline figures, as the tables have them, beside the published ones and a peer's."""
    probe, ready = stored("speech_probe")["rows"][0], [row["UA"] for row in stored("ready")["rows"]]
    lines = [
        ("`speech_probe`", "RAVDESS, EmoBox's speaker folds, UA", probe["RAVDESS UA"], 75.32, "Whisper large v3"),
        ("`speech_probe`", "EMO-DB, one speaker left out, UA", probe["EMO-DB UA"], 93.38, "audEERING"),
        ("`speech_probe`", "EMOVO, one speaker left out, UA", probe["EMOVO UA"], 57.82, "EmoBox's best"),
        ("`ready`", "RAVDESS without calm, no training, UA", ready[0], 61.3, "MERaLiON-SER v1"),
        ("`ready`", "EMOVO, no training, UA", ready[1], 56.0, "Melati"),
        ("`ready`", "TESS, no training, UA", ready[2], 50.4, "Melati"),
    ]
    for name in ("vector_papers", "spectrogram_papers", "timnet"):
        for row in stored(name).get("rows", []):
            source = "its paper's FCN alone" if row["model"] == "`fcn_lstm`" else "its paper"
            lines.append((row["model"], row["protocol"], row["ours"], row["published"], source))
    rows = [_contest(*line, best=max) for line in lines]
    for name, source in (("nkululeko", "Nkululeko, the same encoder"), ("egemaps", "Nkululeko, eGeMAPS")):
        peer, ours = stored(name)["rows"]
        for column, best in (("UA", max), ("seconds", min)):
            protocol = f"EMO-DB, one speaker left out, {column}"
            rows.append(_contest(ours["system"], protocol, ours[column], peer[column], source, best))
    return rows


def _contest(model: str, protocol: str, ours: float, theirs: float, source: str, best: Callable) -> Row:
    figures = {"ours": ours, "theirs": theirs}
    cells = {side: f"**{value}**" if value == best(ours, theirs) else value for side, value in figures.items()}
    return {"model": model, "protocol": protocol, **cells, "by": source}


def filled(page: str) -> str:
    def table(match: re.Match[str]) -> str:
        body = ""
        if match[1] == "overview":
            body = markdown(overview())
        elif record := stored(match[1]):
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
