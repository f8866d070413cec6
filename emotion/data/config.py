"""A run's options: the model's defaults, overridden by a config file, and then by the command line."""

import inspect
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import yaml

from emotion import registry
from emotion.config.options import DataOptions, Options, TrainOptions
from emotion.config.overrides import Overrides, flatten, from_file, from_flags
from emotion.config.schema import Field, Schema, check_keys, guess_type, schema_of, typed_section
from emotion.corpora import Data, read_corpus, sources_of
from emotion.errors import require, some
from emotion.features.base import Feature, build_feature
from emotion.models.base import Model
from emotion.models.spec import Spec
from emotion.storage.files import PathLike

Bindings = dict[str, list[str]]  # the features in each of a model's inputs, as NAME or NAME:VALUE


@dataclass
class Config:
    """Every option of a run, by section."""

    name: str
    model: dict[str, Any]
    inputs: Bindings
    features: dict[str, dict[str, Any]]
    data: DataOptions
    train: TrainOptions
    trainer: dict[str, Any]
    device: str = field(default="auto", compare=False)  # it is no part of what the run is
    changed: frozenset[str] = field(default=frozenset(), compare=False)  # the keys that differ from the defaults
    files: tuple[Path, ...] = field(default=(), compare=False)  # the config file, if one was read

    @property
    def model_class(self) -> type[Model]:
        return registry.models.load(self.name)

    @property
    def model_options(self) -> dict[str, Any]:
        """The keywords of the model's constructor."""
        return {key: self.model[key] for key in schema_of(self.model_class.__init__)}

    def build_model(self, spec: Spec) -> Model:
        model = self.model_class(spec, **self.model_options)
        model.schedule = self.train
        return model

    def build_feature(self, binding: str) -> Feature:
        return build_feature(binding, self.features[binding.partition(":")[0]])

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": {"name": self.name, **self.model},
            "inputs": self.inputs,
            "features": self.features,
            "data": asdict(self.data),
            "train": asdict(self.train),
            "trainer": self.trainer,
        }

    def to_yaml(self) -> str:
        return yaml.safe_dump(self.to_dict(), sort_keys=False, allow_unicode=True).replace("${", r"\${")


def configure(
    model: str | type[Model] | None = None,
    data: Data = None,
    *,
    config: PathLike | None = None,
    options: Options = (),
    corpus: str | None = None,
    split: PathLike | None = None,
    folds: int | None = None,
    seed: int | None = None,
    repeats: int | None = None,
    init: PathLike | None = None,
    converter: PathLike | None = None,
    precision: str | int | None = None,
    device: str = "auto",
) -> Config:
    """Resolve every option of a run, for use with `emotion.DataModule` and a Trainer of your own.

    The parameters are those of `emotion.fit`.
    """
    if isinstance(model, type):
        model = registry.models.add(model)
    flags = {"model": model, "corpus": corpus, "split": split, "folds": folds, "seed": seed, "repeats": repeats}
    flags |= {"init": init, "converter": converter, "precision": precision}
    given = from_flags(sources_of(data), flags) | flatten(options)
    filed = from_file(Path(config)) if config else {}
    name = (filed | given).get("model.name")
    require(name, f"Name a model with --model: {some(list(registry.models.entries), 20)}.")
    model_class = registry.models.load(str(name))
    chosen = _without_outdated(filed, given, model_class) | given
    defaults = _defaults(model_class, chosen)

    resolved, schemas = _resolve(str(name), defaults | chosen)
    _check_keys(resolved, schemas, chosen, given)
    for section in ("model", "data", "train"):
        defaults |= flatten(typed_section(section, schemas[section], defaults), f"{section}.")
    values = flatten(resolved.to_dict())
    changed = frozenset(key for key in chosen if values.get(key) != defaults.get(key))
    if resolved.trainer.get("accelerator") == "cpu":
        device = "cpu"
    return replace(resolved, device=device, changed=changed, files=(Path(config),) if config else ())


def _defaults(model_class: type[Model], chosen: Overrides) -> Overrides:
    fixed = flatten(model_class.defaults)
    reading = _data_options(fixed | chosen)
    return fixed | flatten(model_class.defaults_for(lambda: read_corpus(reading), fixed | chosen))


def _resolve(name: str, overrides: Overrides) -> tuple[Config, dict[str, Schema]]:
    """Type every section. Also return their schemas, which depend on the model and on the features that it uses."""
    model_class, data = registry.models.load(name), _data_options(overrides)
    slots = _slots(model_class, overrides)
    if data.converter:  # the paper's feature set that needs only audio
        first = next(iter(slots))
        slots = slots | {first: [*slots[first], "mapped_articulatory"]}
    schemas = {
        "model": schema_of(model_class.slots) | schema_of(model_class.__init__),
        "inputs": {slot: Field(list[str], features) for slot, features in slots.items()},
        "data": schema_of(DataOptions),
        "train": schema_of(TrainOptions),
    }
    inputs = typed_section("inputs", schemas["inputs"], overrides)
    require(all(inputs.values()), "Each of the model's inputs needs at least one feature.")

    bindings = [binding for own in inputs.values() for binding in own]
    features = {}
    for feature in dict.fromkeys(binding.partition(":")[0] for binding in bindings):
        section, fields = f"features.{feature}", list(schema_of(registry.features.load(feature)).items())
        schemas[section] = dict(fields if feature in bindings else fields[1:])  # NAME:VALUE has set the first
        if str(overrides.get("trainer.precision")).startswith("32"):  # full precision goes for the encoders too
            overrides = {f"{section}.precision": "32"} | overrides
        features[feature] = typed_section(section, schemas[section], overrides)

    trainer = {key: value for key, value in overrides.items() if key.startswith("trainer.")}
    config = Config(
        name=name,
        model=typed_section("model", schemas["model"], overrides),
        inputs=inputs,
        features=features,
        data=data,
        train=TrainOptions(**typed_section("train", schemas["train"], overrides)),
        trainer={key.removeprefix("trainer."): guess_type(value) for key, value in trainer.items()},
    )
    return config, schemas


def _check_keys(config: Config, schemas: dict[str, Schema], chosen: Overrides, given: Overrides) -> None:
    unused = tuple(f"features.{name}." for name in registry.features.entries if name not in config.features)
    for key in given:  # a file may set up features that the command line then replaces
        require(not key.startswith(unused), f"{key} would do nothing: no input uses that feature.")
    others = ["model.name", *(f"trainer.{key}" for key in inspect.signature(pl.Trainer).parameters)]
    check_keys((key for key in chosen if not key.startswith(unused)), schemas, others)


def _data_options(overrides: Overrides) -> DataOptions:
    return DataOptions(**typed_section("data", schema_of(DataOptions), overrides))


def _slots(model_class: type[Model], overrides: Overrides) -> Bindings:
    return model_class.slots(**typed_section("model", schema_of(model_class.slots), overrides))


def _without_outdated(filed: Overrides, given: Overrides, model_class: type[Model]) -> Overrides:
    """Drop what a run's config.yaml spells out because of other options, where the command line changes those."""
    before, after = _slots(model_class, filed), _slots(model_class, filed | given)
    outdated = {"data.also"} if "data.source" in given else set()
    if "trainer.precision" in given:
        outdated |= {key for key, value in filed.items() if key.endswith(".precision") and value == "auto"}
    for slot, features in before.items():
        followed_options = filed.get(f"inputs.{slot}") == features
        if slot not in after or (followed_options and after[slot] != features):
            outdated.add(f"inputs.{slot}")
    return {key: value for key, value in filed.items() if key not in outdated}
