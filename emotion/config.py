"""Options in layers: a model's defaults, then a config file, then the command line."""

import inspect
import typing
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, make_dataclass
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from emotion import registry
from emotion.errors import EmotionError, require, some, unknown
from emotion.features.base import Feature
from emotion.models.base import Model, Spec
from emotion.options import DataOptions, TrainOptions

SECTIONS = ("model", "inputs", "features", "data", "train", "trainer")
FLAGS = {
    "model": "model.name",
    "data": "data.source",
    "corpus": "data.corpus",
    "converter": "data.converter",
    "split": "data.split",
    "folds": "data.folds",
    "seed": "train.seed",
    "repeats": "train.repeats",
    "precision": "trainer.precision",
}
NOTHING = ("None", "null", "~", "")

Layer = dict[str, Any]  # dotted keys and their values, perhaps still as text
Options = Mapping[str, Any] | Iterable[str]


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
        return {key: self.model[key] for key in _schema(self.model_class.__init__)}

    def build_model(self, spec: Spec) -> Model:
        model = self.model_class(spec, **self.model_options)
        model.schedule = self.train
        return model

    def build_feature(self, binding: str) -> Feature:
        """From `name`, or `name:value`, where the value is the feature's first option."""
        name, _, first = binding.partition(":")
        feature_class = registry.features.load(name)
        options = self.features[name]
        if first:
            key, field = next(iter(_schema(feature_class).items()), (None, None))
            require(key and field, f"The feature {name} has no option for '{first}' to set.")
            options = options | _typed(f"features.{name}", {key: field}, {f"features.{name}.{key}": first})
        try:
            return feature_class(**options)
        except EmotionError as error:
            raise EmotionError(f"features.{name}: {error}") from error

    def to_dict(self) -> dict[str, Any]:
        sections = asdict(self)
        return sections | {"model": {"name": sections.pop("name"), **self.model}}

    def to_yaml(self) -> str:
        sections = {key: value for key, value in self.to_dict().items() if key in SECTIONS}
        return yaml.safe_dump(sections, sort_keys=False, allow_unicode=True).replace("${", r"\${")


def configure(
    model: str | None = None,
    data: str | Path | None = None,
    *,
    config: str | Path | None = None,
    options: Options = (),
    **flags: Any,
) -> Config:
    """Resolve every option. `options` holds dotted keys, nested sections or `key=value` strings."""
    flags = {key: value for key, value in ({"model": model, "data": data} | flags).items() if value is not None}
    file = _read(Path(config)) if config else {}
    given = _layer(flags) | _layer(options)
    name = (file | given).get("model.name")
    require(name, f"Name a model with --model: {some(list(registry.models.entries), 20)}.")
    model_class = registry.models.load(str(name))
    layer = _layer(model_class.defaults) | file | given

    slot_schema = _schema(model_class.slots)
    # A run's config.yaml spells out its inputs; they still follow a `model.` option given on top of it.
    for slot, features in model_class.slots(**_typed("model", slot_schema, file)).items():
        if (
            file.get(f"inputs.{slot}") == features
            and given.keys() & {f"model.{key}" for key in slot_schema}
            and f"inputs.{slot}" not in given
        ):
            del layer[f"inputs.{slot}"]
    slots = model_class.slots(**_typed("model", slot_schema, layer))
    if _typed("data", _schema(DataOptions), layer)["converter"]:  # the paper's set that needs only audio
        slots = slots | {slot: [*features, "mapped_articulatory"] for slot, features in list(slots.items())[:1]}
    schemas = {
        "model": slot_schema | _schema(model_class.__init__),
        "inputs": {slot: (list[str], features) for slot, features in slots.items()},
        "data": _schema(DataOptions),
        "train": _schema(TrainOptions),
    }
    inputs = _typed("inputs", schemas["inputs"], layer)
    require(all(inputs.values()), "Each of the model's inputs needs at least one feature.")
    bindings = [binding for features in inputs.values() for binding in features]
    used = list(dict.fromkeys(binding.partition(":")[0] for binding in bindings))
    for feature in used:
        fields = list(_schema(registry.features.load(feature)).items())
        schemas[f"features.{feature}"] = dict(fields if feature in bindings else fields[1:])
    # A file may set up features that a later layer unbinds.
    idle = tuple(f"features.{feature}." for feature in registry.features.entries if feature not in used)
    _check_keys([*(key for key in file if not key.startswith(idle)), *given], schemas, idle)

    if str(layer.get("trainer.precision")).startswith("32"):  # full precision goes for the encoders too
        layer = {f"features.{feature}.precision": "32" for feature in used} | layer
    typed = {section: _typed(section, schema, layer) for section, schema in schemas.items()}
    return Config(
        name=str(name),
        model=typed["model"],
        inputs=inputs,
        features={feature: typed[f"features.{feature}"] for feature in used},
        data=DataOptions(**typed["data"]),
        train=TrainOptions(**typed["train"]),
        trainer={key[8:]: _scalar(value) for key, value in layer.items() if key.startswith("trainer.")},
    )


def _read(path: Path) -> Layer:
    require(path.is_file(), f"The config file {path} does not exist.")
    try:
        # Every value is read as text and later takes its option's type: YAML would turn 03 into 3.
        tree = yaml.load(path.read_bytes(), yaml.BaseLoader) or {}
        require(isinstance(tree, dict), f"{path} must hold sections such as `model:` and `train:`.")
        return _layer(typing.cast(Layer, OmegaConf.to_container(OmegaConf.create(tree), resolve=True)))
    except (yaml.YAMLError, OmegaConfBaseException) as error:
        raise EmotionError(f"{path} is not a valid config: {' '.join(str(error).split())}") from error


def _layer(options: Options, prefix: str = "") -> Layer:
    layer: Layer = {}
    if not isinstance(options, Mapping):
        pairs = [option.removeprefix("--").partition("=") for option in options]
        for key, equals, _ in pairs:
            require(equals, f"'{key}' is not an option. Write options as key=value.")
        options = {key: value for key, _, value in pairs}
    for key, value in options.items():
        if isinstance(value, str) and value.startswith("{") and value.endswith("}"):
            value = _parse(f"{prefix}{key}", value)
        if isinstance(value, Mapping):
            layer |= _layer(value, f"{prefix}{key}.")
        else:
            layer[FLAGS.get(f"{prefix}{key}", f"{prefix}{key}")] = str(value) if isinstance(value, Path) else value
    return layer


def _parse(key: str, text: str) -> Any:
    try:
        return yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise EmotionError(f"{key}: cannot read '{text}'. Check its brackets and quotes.") from error


def _schema(function: Callable[..., Any]) -> dict[str, Any]:
    """The type and default of each keyword."""
    hints, schema = typing.get_type_hints(function), {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.default is not parameter.empty:
            hint, default = hints[name], parameter.default
            container = typing.get_origin(hint)
            made_by_factory = container in (list, dict) and not isinstance(default, container)
            schema[name] = hint, container() if made_by_factory else default
    return schema


def _typed(section: str, schema: dict[Any, Any], layer: Layer) -> dict[str, Any]:
    values: Layer = {}
    for name, (hint, default) in schema.items():
        key, container = f"{section}.{name}", typing.get_origin(hint)
        value = layer.get(key, default)
        if container is dict:
            require(key not in layer, f"{key} takes pairs, as in {key}.NAME=VALUE.")
            value = {k.removeprefix(f"{key}."): v for k, v in layer.items() if k.startswith(f"{key}.")}
        elif container in (list, tuple) and isinstance(value, str):
            value = _parse(key, value) if value.startswith("[") else [v.strip() for v in value.split(",") if v]
        elif value in NOTHING and type(None) in typing.get_args(hint):
            value = None
        try:
            typed = OmegaConf.merge(OmegaConf.structured(make_dataclass("Option", [(name, hint)])), {name: value})
            resolved = OmegaConf.to_container(typed, resolve="str" not in str(hint), throw_on_missing=True)
            values |= typing.cast(Layer, resolved)
        except (OmegaConfBaseException, TypeError) as error:
            raise EmotionError(f"{key}: {str(error).splitlines()[0]}") from error
        if isinstance(values[name], tuple):
            values[name] = list(values[name])
    return values


def _scalar(value: Any) -> Any:
    """A `trainer.` value, which has no schema to give it a type."""
    if not isinstance(value, str):
        return value
    try:
        return None if value in NOTHING else OmegaConf.to_container(OmegaConf.from_dotlist([f"v={value}"]))["v"]  # type: ignore[index, call-overload]
    except (yaml.YAMLError, OmegaConfBaseException):
        return value


def _check_keys(keys: list[str], schemas: dict[str, dict[str, Any]], idle: tuple[str, ...]) -> None:
    known = {f"{section}.{name}": field[0] for section, schema in schemas.items() for name, field in schema.items()}
    open_ended = tuple(f"{key}." for key, hint in known.items() if typing.get_origin(hint) is dict)
    known |= dict.fromkeys(["model.name", *(f"trainer.{key}" for key in inspect.signature(pl.Trainer).parameters)])
    for key in keys:
        require(not key.startswith(idle), f"{key} would do nothing: no input uses that feature.")
        if key not in known and not key.startswith(open_ended):
            same_name = [name for name in known if name.endswith("." + key.rpartition(".")[2])]
            if same_name:
                raise EmotionError(f"Unknown option '{key}'. Did you mean '{same_name[0]}'?")
            raise unknown("option", key, [*known, *FLAGS])
