"""A timeline in sum: each speaker's share of time by emotion."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from emotion.inference.answers import Answer


def lane_of(answer: Answer) -> str:
    """Name whoever speaks in a stretch, as far as that is known."""
    if "speaker" in answer:
        return answer["speaker"] or "unknown"
    return f"channel {answer['channel']}" if "channel" in answer else "all"


class Shares:
    """It adds up a timeline as it passes."""

    def __init__(self) -> None:
        self.seconds = defaultdict[tuple[str, str], Counter](Counter)  # by file and lane, and then by label

    def add(self, answer: Answer) -> None:
        if answer.get("label") is not None:
            self.seconds[answer["file"], lane_of(answer)][answer["label"]] += answer["end"] - answer["start"]

    def rows(self) -> list[Answer]:
        rows = []
        for (file, lane), seconds in self.seconds.items():
            total = seconds.total()
            by_label = {label: own / total for label, own in seconds.most_common()}
            rows.append({"file": file, "speaker": lane, "seconds": round(total, 3), "shares": by_label})
        return rows


def shares(timeline: Iterable[Answer]) -> list[Answer]:
    """Sum up a timeline: for each "file" and "speaker", the "seconds" of speech and their "shares" by label.

    Args:
        timeline: The answers of `predict(..., timeline=True)`.
    """
    total = Shares()
    for answer in timeline:
        total.add(answer)
    return total.rows()
