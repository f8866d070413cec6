"""A few sentences on what a model is, which go with it into an exported file and a server."""

from pathlib import Path

from emotion.corpora.origin import Origin
from emotion.inference.answers import SYNTHETIC
from emotion.saving.formats import read_summary

CAUTION = (
    "It gives perceived expression, not what a person feels. "
    "Do not use it to judge anyone's honesty, health, or fitness for a job or a course."
)


def card_of(path: Path, name: str, origin: Origin) -> str:
    """Word the card of a run or a model, unless its folder has one of its own."""
    if (path / "card.txt").is_file():
        return (path / "card.txt").read_text("utf-8").strip()
    sentences = [f"This is {name}, trained on {', '.join(origin.corpora)}."]
    if origin.synthetic:
        sentences.append(SYNTHETIC)
    summary = read_summary(path) if (path / "summary.json").is_file() else {}
    headline, score = next(iter(summary.get("scores", {}).items()), ("", None))
    if score is not None:
        sentences.append(f"Its test {headline.upper()} is {score:.3f} ({summary['protocol']}).")
    return " ".join([*sentences, CAUTION])
