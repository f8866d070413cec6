"""The geometry of the page's charts. The template draws them as SVG, so that their text is the browser's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

WIDTH, HEIGHT, LEFT, BOTTOM, EDGE = 440, 300, 56, 44, 14

Point = Sequence[float]


@dataclass
class Chart:
    title: str
    x: str
    y: str
    series: dict[str, list[Point]]
    marks: str = "lines"  # or "dots", or "both"
    diagonal: bool = False  # both axes span the same range, and the ideal is drawn
    notes: list[str] = field(default_factory=list)  # one above each point
    colours: dict[str, str] = field(default_factory=dict)  # by series; the page has others for the rest

    @cached_property
    def ticks(self) -> list[list[float]]:
        axes = [[point[axis] for points in self.series.values() for point in points] for axis in (0, 1)]
        return [_ticks(axes[0] + axes[1] if self.diagonal else values) for values in axes]

    def across(self, x: float) -> float:
        return round(LEFT + (WIDTH - LEFT - EDGE) * _share(x, self.ticks[0]), 1)

    def up(self, y: float) -> float:
        return round(HEIGHT - BOTTOM - (HEIGHT - BOTTOM - EDGE) * _share(y, self.ticks[1]), 1)


def _share(value: float, ticks: list[float]) -> float:
    return (value - ticks[0]) / (ticks[-1] - ticks[0])


def _ticks(values: list[float]) -> list[float]:
    low, high = min(values), max(values)
    low, high = (low, high) if high - low > 1e-6 * abs(high) + 1e-9 else (low - 0.5, high + 0.5 + abs(high) / 1e5)
    decade = 10 ** math.floor(math.log10((high - low) / 6))
    step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= (high - low) / 6)
    return [n * step for n in range(math.floor(low / step), math.ceil(high / step) + 1)]
