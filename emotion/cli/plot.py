"""Pictures: a timeline with a lane for each speaker or channel, and a learning curve."""

import warnings
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import font_manager, rc_context
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from emotion.inference.answers import Answer
from emotion.inference.colours import colours_of
from emotion.inference.shares import lane_of
from emotion.inference.text import scores_of, synthetic_mark, with_speech
from emotion.runtime.progress import printable
from emotion.storage.outputs import writing

FONTS = ("DejaVu Sans", "Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei", "WenQuanYi Micro Hei")
MINUTES_FROM_S = 300


def draw_timeline(path: Path, answers: list[Answer]) -> None:
    lanes = defaultdict(list)
    for answer in with_speech(answers):
        lanes[lane_of(answer)].append(answer)
    end = max(answer["end"] for answer in answers)
    unit, seconds = ("minutes", 60) if end > MINUTES_FROM_S else ("seconds", 1)
    installed = set(font_manager.get_font_names())
    style: Any = {"font.family": [f for f in FONTS if f in installed], "text.parse_math": False, "svg.fonttype": "none"}

    with rc_context(style), warnings.catch_warnings(action="ignore"):  # about glyphs that no font has
        figure = Figure((12, 1.6 + 1.1 * max(1, len(lanes))), layout="constrained")
        rows = figure.subplots(max(1, len(lanes)), sharex=True, squeeze=False)[:, 0]
        legend: dict[str, str] = {}
        for axes, lane in zip(rows, sorted(lanes), strict=False):
            draw = _draw_labels if "label" in answers[0] else _draw_scores
            legend |= draw(axes, lanes[lane], seconds)
            axes.set_title("" if lane == "all" else printable(lane), loc="left", fontsize="medium")
            axes.spines[["top", "right"]].set_visible(False)
        if legend:
            patches = [Patch(color=legend[name]) for name in sorted(legend)]
            figure.legend(patches, map(printable, sorted(legend)), loc="outside lower center", ncols=8, frameon=False)
        else:
            rows[0].text(0.5, 0.5, "No speech was found.", ha="center", transform=rows[0].transAxes)
        rows[-1].set(xlabel=unit, xlim=(0, end / seconds))
        figure.suptitle(printable(Path(answers[0]["file"]).name) + synthetic_mark(answers[0]))
        with writing(path) as draft:
            figure.savefig(draft, format=path.suffix[1:].lower(), dpi=120)


def _draw_labels(axes: Any, answers: list[Answer], seconds: int) -> dict[str, str]:
    """Draw each stretch as a bar as tall as its confidence, and return the colours in use."""
    colours = colours_of(list(answers[0]["probabilities"]))
    axes.bar(
        [answer["start"] / seconds for answer in answers],
        [100 * answer["probabilities"][answer["label"]] for answer in answers],
        [(answer["end"] - answer["start"]) / seconds for answer in answers],
        align="edge",
        color=[colours[answer["label"]] for answer in answers],
    )
    axes.set(ylim=(0, 100), yticks=[0, 50, 100], ylabel="confidence, %")
    return {answer["label"]: colours[answer["label"]] for answer in answers}


def _draw_scores(axes: Any, answers: list[Answer], seconds: int) -> dict[str, str]:
    colours = colours_of(list(scores_of(answers[0])))
    starts = [answer["start"] / seconds for answer in answers]
    ends = [answer["end"] / seconds for answer in answers]
    for name, colour in colours.items():
        axes.hlines([scores_of(answer)[name] for answer in answers], starts, ends, colour, linewidth=3)
    return colours


def draw_curve(path: Path, rows: list[dict[str, Any]], over: str, title: str) -> None:
    figure = Figure((6, 4), layout="constrained")
    axes, sizes = figure.subplots(), [row[over] for row in rows]
    scores, lows, highs = (np.array([row[key] for row in rows], float) for key in ("score", "low", "high"))
    axes.fill_between(sizes, lows, highs, alpha=0.2)
    axes.plot(sizes, scores, marker="o")
    axes.set(xscale="log", xlabel=f"training {over}", ylabel=f"{title}, with its 95% interval")
    axes.set_xticks(sizes, map(str, sizes))
    axes.minorticks_off()
    with writing(path) as draft:
        figure.savefig(draft, format=path.suffix[1:].lower(), dpi=120)
