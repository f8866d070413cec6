"""Options in layers: a model's defaults, then a config file, then the command line."""

import inspect
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import yaml

from emotion import registry
from emotion.corpora import read_corpus
from emotion.errors import require, some
from emotion.features.base import Feature
from emotion.layers import (
    Data,
    Layer,
    Options,
    build_feature,
    check_keys,
    flag_layer,
    read_layer,
    scalar,
    schema_of,
    to_layer,
    typed_section,
)
from emotion.models.base import Model, Spec
from emotion.options import DataOptions, TrainOptions

SECTIONS = ("model", "inputs", "features", "data", "train", "trainer")


@dataclass
class Config:
    name: str
    model: dict[str, Any]
    inputs: dict[str, list[str]]
    features: dict[str, dict[str, Any]]
    data: DataOptions
    train: TrainOptions
    trainer: dict[str, Any]

    @property
    def model_class(self) -> type[Model]:
        return registry.models.load(self.name)

    @property
    def model_options(self) -> dict[str, Any]:
        """The constructor's keywords."""
        return {key: self.model[key] for key in schema_of(self.model_class.__init__)}

    def build_model(self, spec: Spec) -> Model:
        model = self.model_class(spec, **self.model_options)
        model.schedule = self.train
        return model

    def build_feature(self, binding: str) -> Feature:
        return build_feature(binding, self.features[binding.partition(":")[0]])

    def to_dict(self) -> dict[str, Any]:
        sections = asdict(self)
        return sections | {"model": {"name": sections.pop("name"), **self.model}}

    def to_yaml(self) -> str:
        sections = {key: value for key, value in self.to_dict().items() if key in SECTIONS}
        return yaml.safe_dump(sections, sort_keys=False, allow_unicode=True).replace("${", r"\${")


def configure(
    model: str | None = None,
    data: Data = None,
    *,
    config: str | Path | None = None,
    options: Options = (),
    **flags: Any,
) -> Config:
    """Resolve every option. `options` holds dotted keys, nested sections or `key=value` strings."""
    file = read_layer(Path(config)) if config else {}
    given = flag_layer(data, model=model, **flags) | to_layer(options)
    name = (file | given).get("model.name")
    require(name, f"Name a model with --model: {some(list(registry.models.entries), 20)}.")
    model_class = registry.models.load(str(name))
    file = _overtaken(file, given, model_class)
    layer = to_layer(model_class.defaults) | file | given
    data_options = DataOptions(**typed_section("data", schema_of(DataOptions), layer))
    layer = to_layer(model_class.defaults_for(lambda: read_corpus(data_options), layer)) | layer

    slots = _slots(model_class, layer)
    if data_options.converter:  # the paper's set that needs only audio
        slots = slots | {slot: [*features, "mapped_articulatory"] for slot, features in list(slots.items())[:1]}
    schemas = {
        "model": schema_of(model_class.slots) | schema_of(model_class.__init__),
        "inputs": {slot: (list[str], features) for slot, features in slots.items()},
        "data": schema_of(DataOptions),
        "train": schema_of(TrainOptions),
    }
    inputs = typed_section("inputs", schemas["inputs"], layer)
    require(all(inputs.values()), "Each of the model's inputs needs at least one feature.")
    bindings = [binding for features in inputs.values() for binding in features]
    used = list(dict.fromkeys(binding.partition(":")[0] for binding in bindings))
    for feature in used:
        fields = list(schema_of(registry.features.load(feature)).items())
        schemas[f"features.{feature}"] = dict(fields if feature in bindings else fields[1:])
    idle = tuple(f"features.{feature}." for feature in registry.features.entries if feature not in used)
    for key in given:  # a file may set up features that a later layer unbinds
        require(not key.startswith(idle), f"{key} would do nothing: no input uses that feature.")
    others = ["model.name", *(f"trainer.{key}" for key in inspect.signature(pl.Trainer).parameters)]
    check_keys((key for key in file | given if not key.startswith(idle)), schemas, others)

    if str(layer.get("trainer.precision")).startswith("32"):  # full precision goes for the encoders too
        layer = {f"features.{feature}.precision": "32" for feature in used} | layer
    return Config(
        name=str(name),
        model=typed_section("model", schemas["model"], layer),
        inputs=inputs,
        features={name: typed_section(f"features.{name}", schemas[f"features.{name}"], layer) for name in used},
        data=data_options,
        train=TrainOptions(**typed_section("train", schemas["train"], layer)),
        trainer={key[8:]: scalar(value) for key, value in layer.items() if key.startswith("trainer.")},
    )


def _slots(model_class: type[Model], layer: Layer) -> dict[str, list[str]]:
    return model_class.slots(**typed_section("model", schema_of(model_class.slots), layer))


def _overtaken(file: Layer, given: Layer, model_class: type[Model]) -> Layer:
    """Without what the command line outdates: a run's config.yaml spells out inputs that follow `model.` options."""
    before, after = _slots(model_class, file), _slots(model_class, file | given)
    stale = {"data.also"} if "data.source" in given else set()
    for slot, features in before.items():
        if slot not in after or file.get(f"inputs.{slot}") == features != after[slot]:
            stale.add(f"inputs.{slot}")
    return {key: value for key, value in file.items() if key not in stale}
