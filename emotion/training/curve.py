"""A run's score against the amount of training data."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any, Literal

from emotion.corpora import read_corpus
from emotion.data.config import configure
from emotion.errors import require
from emotion.evaluation.intervals import difference
from emotion.evaluation.run import Run
from emotion.saving.formats import FORMAT
from emotion.storage.files import PathLike
from emotion.training.fit import fit

SHARES = (0.125, 0.25, 0.5)


def learning_curve(
    run: PathLike,
    over: Literal["clips", "speakers"] = "clips",
    *,
    shares: Sequence[float] = SHARES,
    device: str = "auto",
) -> list[dict[str, Any]]:
    """Train a run's model again on shares of its training data, and return a row for each and for the run itself.

    A row has the mean "clips" and "speakers" of a fold, the headline "score" with its "low" and "high", and its "gain"
    over the row before with that gain's 95% "margin". The test splits stay the same.

    Args:
        run: A finished run with test splits.
        over: Whether to leave out clips or whole speakers.
        shares: The shares of the training data to keep.
        device: "auto", "cpu", "cuda:N" or "mps".
    """
    whole = Run(run)
    config = whole.path / "config.yaml"
    require(whole.scores and config.is_file(), f"{whole.path} is not a run of `fit` with test splits.")
    speaker_of = {u.id: u.speaker for u in read_corpus(configure(config=config).data).utterances}
    options = [{"data.share": share, "data.share_of": over} for share in sorted(shares) if share < 1]
    if whole.summary["format"] < FORMAT:  # its config is silent on later options, whose defaults would skew the curve
        whole = fit(config=config, device=device)
    runs = [*(fit(config=config, options=own, device=device) for own in options), whole]
    tests = [[fold["test"] for fold in each.folds] for each in runs]
    require(all(own == tests[-1] for own in tests), f"The data of {whole.path} has changed since it was fitted.")

    headline, rows = next(iter(whole.task.titles)), []
    for before, point in zip([None, *runs], runs, strict=False):
        seen = [fold["train"] + fold["validation"] for fold in point.folds]
        low, high = point.summary["intervals"].get(headline, (None, None))
        gain = difference((before.task, before.columns), (point.task, point.columns), headline) if before else None
        rows.append(
            {
                "clips": round(fmean(map(len, seen))),
                "speakers": round(fmean(len({speaker_of[key] for key in keys} - {None}) for keys in seen)),
                "score": point.scores[headline],
                "low": low,
                "high": high,
                "gain": gain.value if gain else None,
                "margin": gain.margin if gain else None,
                "run": str(point.path),
            }
        )
    return rows
