"""Made-up test sides with a known truth, to check the intervals and the paired test."""

from typing import ClassVar

import numpy as np

from emotion.evaluation.intervals import difference, intervals
from emotion.tasks import Classification

DESIGNS = [(5, 40), (10, 45), (24, 20), (200, 1)]  # speakers, and clips of each


class Accuracy(Classification):
    """Quick enough to simulate with."""

    titles: ClassVar = {"wa": "WA"}

    def scores(self, columns: dict) -> dict:
        return {"wa": float(np.mean(columns["right"]))}


def made_up(random: np.random.Generator, skill: np.ndarray, clips: int) -> dict:
    """Each speaker's clips are right with that speaker's own chance. With one clip each, speakers are unknown."""
    speakers = np.repeat(np.arange(len(skill)), clips)
    names = [f"s{number}" if clips > 1 else "" for number in speakers]
    right = random.random(len(names)) < skill[speakers]
    return {"id": list(map(str, range(len(names)))), "speaker": names, "right": right}


def simulate(speakers: int, clips: int, trials: int) -> tuple[float, float]:
    """How often the interval covers the truth, and how often two equally good models are called different."""
    random, task, covered, differ = np.random.default_rng(0), Accuracy([], []), [], []
    for _ in range(trials):
        skill = random.beta(7, 3, speakers)
        first, second = (made_up(random, (skill + random.normal(0, 0.04, speakers)).clip(0, 1), clips) for _ in "ab")
        low, high = intervals(task, first)["intervals"]["wa"]
        covered.append(low <= 0.7 <= high)
        differ.append(difference((task, first), (task, second), "wa").p < 0.05)
    return float(np.mean(covered)), float(np.mean(differ))
