"""The checks that the built-in models, features and readers pass, for plugin authors to call from their own tests.

Each takes a registered name, uses the synthetic demo corpus unless it is given data, and raises AssertionError.
"""

import json
import math
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from emotion import registry
from emotion.config.options import DataOptions
from emotion.corpora import read_corpus
from emotion.data.config import configure
from emotion.data.module import DataModule
from emotion.devices.hardware import CPU
from emotion.devices.seeds import own_random_numbers
from emotion.features.base import build_feature
from emotion.features.extractor import Extractor
from emotion.features.padding import Batch, sequence_slots
from emotion.features.table import FeatureTable
from emotion.inference.answers import flattened
from emotion.loading import load
from emotion.media.front_end import FrontEnd
from emotion.models.base import Model
from emotion.training.fit import fit
from emotion.training.fold import as_saved_model
from emotion.training.trainer import make_trainer, quiet_lightning

QUICK = ("train.epochs=10", "train.batch_size=16")


def check_model(name: str, options: Iterable[str] = ()) -> None:
    """Run all the checks of a model. `options` are `key=value` strings."""
    options = list(options)
    for check in (check_gradients, check_device, check_padding, check_shortest_clip, check_saving, check_learning):
        check(name, options)


def check_gradients(name: str, options: Iterable[str] = ()) -> None:
    """Check that the model's own training steps change every trainable parameter."""
    # The batch size is odd, so that the signs of an L1 loss cannot cancel.
    steps = ["train.batch_size=15", "train.weight_decay=0", "trainer.max_steps=4", "trainer.precision=32"]
    model, data = _untrained(name, [*options, *steps])
    model.setup("fit")
    before = {key: weight.clone() for key, weight in model.named_parameters() if weight.requires_grad}
    with quiet_lightning():
        make_trainer(data.config, CPU, []).fit(model, data)
    idle = [key for key, weight in before.items() if torch.equal(weight, model.get_parameter(key))]
    assert not idle, f"no gradient reaches {idle}"


def check_device(name: str, options: Iterable[str] = ()) -> None:
    """Check without a GPU that every tensor would be on the model's device, in training and in prediction."""
    model, data = _untrained(name, options)
    for path, module in model.named_modules():
        loose = [key for key, value in vars(module).items() if isinstance(value, Tensor) and value.ndim]
        assert not loose, f"{path}.{loose[0]} would stay on the CPU: make it a buffer"
    batch = _batch(data, [0, 10, 20])
    # The default device is "meta" here, so a tensor that is made without its input's device lands there.
    with _NoStrays(), torch.device("meta"):
        outputs = model.train()(batch)
        if model.automatic_optimization:
            model.task.loss(outputs, batch)
        model.task.decode(model.eval()(batch))


class _NoStrays(TorchFunctionMode):
    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **kwargs or {})
        is_stray = isinstance(result, Tensor) and result.is_meta and result.ndim
        assert not is_stray, f"{function.__name__} makes a tensor without its input's device"
        return result


def check_padding(name: str, options: Iterable[str] = ()) -> None:
    """Check that neither padding nor the other clips of a batch change an answer."""
    model, data = _untrained(name, options)
    places = [0, 10, 20]
    batch = _batch(data, places)
    for slot in sequence_slots(batch):
        batch[slot] = torch.cat([batch[slot], torch.randn_like(batch[slot][:, :13])], dim=1)
    alone = torch.cat([model.eval()(_batch(data, [place])) for place in places])
    torch.testing.assert_close(model(batch), alone, atol=1e-4, rtol=1e-4, msg="padding or neighbours change an answer")


def check_shortest_clip(name: str, options: Iterable[str] = ()) -> None:
    """Check that a single frame gets an answer."""
    model, data = _untrained(name, options)
    assert model.eval()(_batch(data, [0], max_frames=1)).isfinite().all(), "one frame gets no answer"


def check_saving(name: str, options: Iterable[str] = ()) -> None:
    """Check that the model's files, once moved, give from recordings what the model gave from its training table."""
    model, data = _untrained(name, options)
    for weight in model.learned().values():  # or building it again could pass for loading it
        if weight.is_floating_point():
            weight.add_(torch.rand_like(weight) / 100)
    saved, rows = as_saved_model(model, data), data.split("test")
    rows = rows.only(rows.numbers[:6])
    answers = model.task.answer_format()
    expected = {u.id: answers.describe(p.numpy()) for u, p in zip(rows.utterances, saved.predict(rows), strict=True)}
    with tempfile.TemporaryDirectory() as folder:
        saved.save(Path(folder, "model"), Path(folder, "encoders"))
        backend = load(shutil.move(Path(folder, "model"), Path(folder, "moved")), "cpu").backend
        outputs = backend.predict(rows.utterances)
    for key, output in zip(expected, outputs, strict=True):
        assert not isinstance(output, Exception), f"{key} gets no answer after saving: {output}"
        before, after = flattened(expected[key]), flattened(answers.describe(output.values))
        numbers = [column for column, value in before.items() if isinstance(value, float)]
        assert numbers and before.keys() == after.keys(), f"{key} gets another kind of answer after saving"
        assert all(math.isclose(before[c], after[c], rel_tol=1e-3, abs_tol=1e-4) for c in numbers), f"{key} changed"


def check_learning(name: str, options: Iterable[str] = ()) -> None:
    """Check that the model clearly beats the constant baseline."""
    with tempfile.TemporaryDirectory() as folder:
        run = fit(name, split="holdout", out=Path(folder, "run"), options=[*QUICK, *options])
        headline = next(iter(run.task.titles))
        score, constant = run.scores[headline], run.summary["baselines"]["constant"][headline]
        assert score is not None
        has_learned = score > 2 * constant if headline in run.task.shares else score < 0.8 * constant
    assert has_learned, f"it does not learn: {headline} is {score:.3f}, and a constant gets {constant:.3f}"


def check_feature(name: str, data: str | Path = "demo", **options: object) -> None:
    """Check for finite float32 values of one shape, which are the same alone, in a batch, and after saving."""
    utterances = read_corpus(data).utterances[:4]
    feature = build_feature(name, options).adapted(utterances)
    table = FeatureTable(utterances, Extractor(FrontEnd(raw=True)))
    failures = table.fill([feature])
    assert not failures, table.describe(failures)
    values = [table.value(feature, row) for row in range(len(utterances))]
    assert {value.dtype for value in values} == {torch.float32}, "values must be float32"
    shapes = {value.shape[1:] if feature.sequence else value.shape for value in values}
    assert len(shapes) == 1, "only a sequence's first axis may vary"
    with tempfile.TemporaryDirectory() as folder:
        saved = json.dumps(feature.save(Path(folder), Path(folder, "encoders")))
        restored = type(feature).load(json.loads(saved), Path(folder))
        assert restored.key == feature.key, "its recipe changes with saving"
        torch.testing.assert_close(restored(utterances[-1]), values[-1], atol=1e-3, rtol=1e-3)


def check_corpus(name: str, path: str | Path) -> None:
    """Check that a reader recognises its corpus and not an empty folder, reads the same twice, and names real files."""
    reader = registry.corpora.load(name)()
    assert reader.recognises(Path(path)), "it does not recognise its corpus"
    with tempfile.TemporaryDirectory() as folder:
        assert not reader.recognises(Path(folder)), "it claims an empty folder"
    first, second = (read_corpus(DataOptions(source=str(path), corpus=name)).utterances for _ in range(2))
    assert first == second, "two readings differ"
    assert all(u.file is None or u.file.is_file() for u in first), "it names files that do not exist"


def _untrained(name: str, options: Iterable[str]) -> tuple[Model, DataModule]:
    config = configure(name, options=options, device="cpu")
    data = DataModule(config)
    with own_random_numbers():
        torch.manual_seed(0)
        return config.build_model(data.select()), data


def _batch(data: DataModule, places: list[int], max_frames: int | None = None) -> Batch:
    rows = data.split("test")
    return data.batch(rows.only([rows.numbers[place] for place in places]), max_frames)
