"""Answers as text: a table, CSV, JSON, subtitles, or Audacity's labels."""

import html
import json
from collections.abc import Iterable, Iterator

import numpy as np

from emotion.inference.answers import Answer, flattened
from emotion.inference.backend import ModelInfo
from emotion.inference.shares import Shares, lane_of
from emotion.runtime.progress import printable
from emotion.storage.tables import to_csv

SHOWN_MOMENTS = 3
SUBTITLES = ("srt", "vtt")
NO_MARKUP = str.maketrans("<>{}", "\u2039\u203a()")  # SRT has tags, and no way to escape them


def columns_of(info: ModelInfo, timeline: bool, speakers: bool) -> list[str]:
    columns = ["file"]
    if timeline:
        columns += ["start", "end"]
    columns += flattened(info.answers.describe(np.zeros(info.answers.size)))
    if info.optional_slots:
        columns.append("missing")
    if info.origin.synthetic:
        columns.append("synthetic")
    if timeline:
        columns.append("speaker" if speakers else "channel")
    return [*columns, "reason", "warning"]


def as_text(answers: Iterable[Answer], form: str, columns: list[str]) -> Iterator[str]:
    """Yield the output piece by piece, as the answers arrive."""
    if form == "json":
        return _json(answers)
    if form == "csv":
        return _csv(answers, columns)
    if form in SUBTITLES:
        return _subtitles(answers, form)
    return (printable(line) + "\n" for answer in answers for line in (_line(answer), *_explanation(answer)))


def _json(answers: Iterable[Answer]) -> Iterator[str]:
    separator = "[\n"
    for answer in answers:
        yield separator + json.dumps(answer, ensure_ascii=False)
        separator = ",\n"
    yield "[]\n" if separator == "[\n" else "\n]\n"


def _csv(answers: Iterable[Answer], columns: list[str]) -> Iterator[str]:
    for number, answer in enumerate(answers):
        if number == 0:
            yield to_csv([columns])
        row = flattened(answer)
        yield to_csv([[row.get(column) for column in columns]])


def _subtitles(answers: Iterable[Answer], form: str) -> Iterator[str]:
    if form == "vtt":
        yield "WEBVTT\n\n"
    for number, answer in enumerate(with_speech(answers), start=1):
        text = printable(_caption(answer, " ".join(verdict(answer).split())))
        text = html.escape(text, quote=False) if form == "vtt" else text.translate(NO_MARKUP)
        times = " --> ".join(_timestamp(answer[key]) for key in ("start", "end"))
        yield f"{number}\n{times if form == 'vtt' else times.replace('.', ',')}\n{text}\n\n"


def audacity_labels(answers: Iterable[Answer]) -> str:
    """Write a label track: start, end and text, with tabs between."""
    lines = []
    for answer in with_speech(answers):
        text = printable(_caption(answer, answer.get("label") or verdict(answer)))
        lines.append(f"{answer['start']:.6f}\t{answer['end']:.6f}\t{text}\n")
    return "".join(lines)


def share_lines(shares: Shares) -> list[str]:
    rows = shares.rows()
    several_files = len({row["file"] for row in rows}) > 1
    lines = ["", "Share of speech by emotion:"] if rows else []
    for row in rows:
        who = f"{row['file']}, {row['speaker']}" if several_files else row["speaker"]
        parts = ", ".join(f"{label} {share:.0%}" for label, share in row["shares"].items())
        lines.append(printable(f"  {who} ({row['seconds']:.1f} s): {parts}"))
    return lines


def with_speech(answers: Iterable[Answer]) -> Iterator[Answer]:
    return (answer for answer in answers if "reason" not in answer)


def scores_of(answer: Answer) -> dict[str, float]:
    return answer["score"] if isinstance(answer["score"], dict) else {"score": answer["score"]}


def verdict(answer: Answer) -> str:
    if "reason" in answer:
        return f"({answer['reason']})"
    if "label" not in answer:
        return "  ".join(f"{name} {value:+.2f}" for name, value in scores_of(answer).items())
    label, probabilities = answer["label"], answer["probabilities"]
    return f"{label:<{max(map(len, probabilities))}}  {probabilities[label]:4.0%}"


def synthetic_mark(answer: Answer) -> str:
    return " (synthetic model)" if "synthetic" in answer else ""


def _caption(answer: Answer, words: str) -> str:
    who = f"{lane_of(answer)}: " if answer.keys() & {"speaker", "channel"} else ""
    return f"{who}{words}{synthetic_mark(answer)}"


def _line(answer: Answer) -> str:
    parts = [verdict(answer), answer["file"]]
    if "start" in answer:
        parts.insert(0, f"{_clock(answer['start'])} - {_clock(answer['end'])}")
    if answer.keys() & {"speaker", "channel"}:
        parts.insert(-1, lane_of(answer))
    if answer.get("missing"):
        parts.append(f"(without {' or '.join(answer['missing'])})")
    return "  ".join(parts) + synthetic_mark(answer)


def _explanation(answer: Answer) -> list[str]:
    lines = []
    for moment in sorted(answer.get("moments", []), key=lambda moment: -moment["weight"])[:SHOWN_MOMENTS]:
        if moment["weight"] >= 0.005:
            times = f"{moment['start']:.2f} to {moment['end']:.2f} s"
            lines.append(f"  {times}: without it, {100 * moment['weight']:.0f} points less")
    if answer.get("moments") and not lines:
        lines.append("  No single moment carries it.")
    nearest = [f"{clip['id']} ({clip['label']})" for clip in answer.get("nearest", [])]
    return [*lines, f"  Nearest in training: {', '.join(nearest)}"] if nearest else lines


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes // 60}:{minutes % 60:02}:{tenths / 10:04.1f}"


def _timestamp(seconds: float) -> str:
    minutes, thousandths = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{thousandths / 1000:06.3f}"
