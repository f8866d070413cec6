"""The checks that the built-in models, features and readers pass, for plugin authors to call from their own tests.

Each takes a registered name, uses the synthetic demo corpus unless it is given data, and raises AssertionError.
"""

import json
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

import torch

from emotion import registry
from emotion.config import configure
from emotion.corpora import read_corpus
from emotion.data.module import DataModule
from emotion.features.store import FeatureStore
from emotion.inference.predictor import load
from emotion.layers import build_feature
from emotion.models.base import Model
from emotion.options import DataOptions
from emotion.training.fit import fit

QUICK = ("train.epochs=10", "train.batch_size=16")


def check_model(name: str, options: Iterable[str] = ()) -> None:
    """All of the checks below. `options` are `key=value` strings."""
    options = list(options)
    for check in (check_gradients, check_padding, check_shortest_clip, check_learning_and_saving):
        check(name, options)


def check_gradients(name: str, options: Iterable[str] = ()) -> None:
    """Every trainable parameter gets a gradient from one training step."""
    model, data = _untrained(name, options)
    for weight in model.parameters():  # some start at zero on purpose, which hides those before them
        weight.data += 0.01
    batch = data.batch(range(0, len(data.rows), 13))  # an odd number, so that the signs of an L1 loss cannot cancel
    loss = model.task.loss(model(batch), batch)
    if hasattr(model, "discriminator_loss"):
        loss = loss + model.discriminator_loss(batch, model.map(batch))  # type: ignore[operator]
    loss.backward()
    idle = [key for key, p in model.named_parameters() if p.requires_grad and (p.grad is None or not p.grad.any())]
    assert not idle, f"no gradient reaches {idle}"


def check_padding(name: str, options: Iterable[str] = ()) -> None:
    """Neither padding nor the other clips of a batch change an answer."""
    model, data = _untrained(name, options)
    batch = data.batch(rows := [0, 20, 40])
    for slot in filter(data.inputs.is_sequence, data.inputs.slots):
        batch[slot] = torch.cat([batch[slot], torch.randn_like(batch[slot][:, :13])], dim=1)
    alone = torch.cat([model.eval()(data.batch([row])) for row in rows])
    torch.testing.assert_close(model(batch), alone, atol=1e-4, rtol=1e-4, msg="padding or neighbours change an answer")


def check_shortest_clip(name: str, options: Iterable[str] = ()) -> None:
    model, data = _untrained(name, options)
    assert model.eval()(data.batch([0], max_frames=1)).isfinite().all(), "one frame gets no answer"


def check_learning_and_saving(name: str, options: Iterable[str] = ()) -> None:
    """It beats the constant baseline clearly, and its moved files give the run's predictions again."""
    with tempfile.TemporaryDirectory() as folder:
        run = fit(name, split="holdout", out=Path(folder, "run"), options=[*QUICK, *options])
        headline, table, summary = next(iter(run.task.titles)), run.columns, run.summary
        score, constant = run.scores[headline], summary["baselines"]["constant"][headline]
        assert score is not None
        learned = score > 2 * constant if headline == "ua" else score < 0.8 * constant
        assert learned, f"it does not learn: {headline} is {score:.3f}, and a constant gets {constant:.3f}"
        predictor = load(shutil.move(run.path, Path(folder, "moved")))
        manifest = registry.corpora.load("demo")().fetch() / "synthetic.csv"
        predictions = {prediction["file"]: prediction for prediction in predictor.stream(manifest)}
    for row, key in enumerate(table["id"]):
        again = predictions[key]
        values = {f"p_{label}": p for label, p in again.get("probabilities", {}).items()}
        if "score" in again:
            scores = again["score"]
            values = (
                {f"prediction_{k}": v for k, v in scores.items()}
                if isinstance(scores, dict)
                else {"prediction": scores}
            )
        assert all(abs(table[column][row] - v) < 1e-3 for column, v in values.items()), f"{key} changed with saving"


def check_feature(name: str, data: str | Path = "demo", **options: object) -> None:
    """Finite float32 values of one shape, the same alone, in a batch, and after saving."""
    utterances = read_corpus(data).utterances[:4]
    feature = build_feature(name, options).adapted(utterances)
    store = FeatureStore(utterances, cached=False)
    store.extract(feature, range(len(utterances)))
    assert not store.failures, [store.problem(row) for row in store.failures]
    values = [store.value(feature, row) for row in range(len(utterances))]
    assert {value.dtype for value in values} == {torch.float32}, "values must be float32"
    assert len({value.shape[feature.sequence :] for value in values}) == 1, "only a sequence's first axis may vary"
    with tempfile.TemporaryDirectory() as folder:
        restored = type(feature).load(json.loads(json.dumps(feature.save(Path(folder)))), Path(folder))
        assert restored.key == feature.key, "its recipe changes with saving"
        torch.testing.assert_close(restored(utterances[-1]), values[-1], atol=1e-3, rtol=1e-3)


def check_corpus(name: str, path: str | Path) -> None:
    """It recognises its corpus and not an empty folder, reads the same twice, and names only files that exist."""
    reader = registry.corpora.load(name)()
    assert reader.recognises(Path(path)), "it does not recognise its corpus"
    with tempfile.TemporaryDirectory() as folder:
        assert not reader.recognises(Path(folder)), "it claims an empty folder"
    first, second = (read_corpus(DataOptions(source=str(path), corpus=name)).utterances for _ in range(2))
    assert first == second, "two readings differ"
    assert all(u.file is None or u.file.is_file() for u in first), "it names files that do not exist"


def _untrained(name: str, options: Iterable[str]) -> tuple[Model, DataModule]:
    data = DataModule(config := configure(name, options=options))
    torch.manual_seed(0)
    return config.build_model(data.select()), data
