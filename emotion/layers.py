"""Options as dotted keys: read from text or a file, and typed by the signatures that take them."""

import inspect
import os
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import make_dataclass
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from emotion import registry
from emotion.errors import EmotionError, require, some, unknown
from emotion.options import READING, DataOptions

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
Data = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None


def read_layer(path: Path) -> Layer:
    require(path.is_file(), f"The config file {path} does not exist.")
    try:
        # Every value is read as text and later takes its option's type: YAML would turn 03 into 3.
        tree = yaml.load(path.read_bytes(), yaml.BaseLoader) or {}
        require(isinstance(tree, dict), f"{path} must hold sections such as `model:` and `train:`.")
        return to_layer(typing.cast(Layer, OmegaConf.to_container(OmegaConf.create(tree), resolve=True)))
    except (yaml.YAMLError, OmegaConfBaseException) as error:
        raise EmotionError(f"{path} is not a valid config: {' '.join(str(error).split())}") from error


def to_layer(options: Options, prefix: str = "") -> Layer:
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
            layer |= to_layer(value, f"{prefix}{key}.")
        else:
            layer[FLAGS.get(f"{prefix}{key}", f"{prefix}{key}")] = str(value) if isinstance(value, Path) else value
    return layer


def _parse(key: str, text: str) -> Any:
    try:
        return yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise EmotionError(f"{key}: cannot read '{text}'. Check its brackets and quotes.") from error


def schema_of(function: Callable[..., Any]) -> dict[str, Any]:
    """The type and default of each keyword."""
    hints, schema = typing.get_type_hints(function), {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.default is not parameter.empty:
            hint, default = hints.get(name, type(parameter.default)), parameter.default
            container = typing.get_origin(hint)
            made_by_factory = container in (list, dict) and not isinstance(default, container)
            schema[name] = hint, container() if made_by_factory else default
    return schema


def typed_section(section: str, schema: dict[Any, Any], layer: Layer) -> dict[str, Any]:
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
        plain = container in (list, tuple) and typing.get_args(hint)[0] in (str, int, float)
        nested = plain and any(isinstance(item, list | dict) for item in values[name])  # OmegaConf lets these pass
        require(not nested, f"{key} takes a list of plain values. Put quotes around one that holds ': ' or brackets.")
        require("Path" not in str(hint), f"{key}: options are saved as JSON, so type it as str, not Path.")
        if isinstance(values[name], tuple):
            values[name] = list(values[name])
    return values


def scalar(value: Any) -> Any:
    """A `trainer.` value, which has no schema to give it a type."""
    if not isinstance(value, str):
        return value
    try:
        return None if value in NOTHING else OmegaConf.to_container(OmegaConf.from_dotlist([f"v={value}"]))["v"]  # type: ignore[index, call-overload]
    except (yaml.YAMLError, OmegaConfBaseException, ValueError):  # Lightning then judges the text
        return value


def check_keys(keys: Iterable[str], schemas: dict[str, dict[str, Any]], others: Iterable[str] = ()) -> None:
    known = {f"{section}.{name}": field[0] for section, schema in schemas.items() for name, field in schema.items()}
    open_ended = tuple(f"{key}." for key, hint in known.items() if typing.get_origin(hint) is dict)
    known |= dict.fromkeys(others)
    for key in keys:
        if key not in known and not key.startswith(open_ended):
            same_name = [name for name in known if name.endswith("." + key.rpartition(".")[2])]
            if same_name:
                raise EmotionError(f"Unknown option '{key}'. Did you mean '{same_name[0]}'?")
            raise unknown("option", key, [*known, *(flag for flag in FLAGS if FLAGS[flag] in known)])


def flag_layer(data: Data = None, **flags: Any) -> Layer:
    """The command's flags that were given. `data` may be several corpora."""
    sources = [os.fspath(one) for one in ([data] if isinstance(data, str | os.PathLike) else data or ())]
    given = {"data": sources[0] if sources else None, "data.also": sources[1:] or None} | flags
    return to_layer({key: value for key, value in given.items() if value is not None})


def data_options(layer: Layer, also: Iterable[str] = ()) -> DataOptions:
    """For the commands that do not train. They take the `data.` options that read a corpus, and those in `also`."""
    check_keys(layer, {"data": schema_of(DataOptions)})
    idle = [key for key in layer if key.split(".")[1] not in (*READING, *also)]
    require(not idle, f"{some(idle)} would do nothing in this command.")
    return DataOptions(**typed_section("data", schema_of(DataOptions), layer))


def build_feature(binding: str, options: dict[str, Any]) -> Any:
    """From `name`, or `name:value`, where the value is the feature's first option."""
    name, _, first = binding.partition(":")
    feature_class = registry.features.load(name)
    if first:
        key, field = next(iter(schema_of(feature_class).items()), (None, None))
        require(key and field, f"The feature {name} has no option for '{first}' to set.")
        options = options | typed_section(f"features.{name}", {key: field}, {f"features.{name}.{key}": first})
    try:
        return feature_class(**options)
    except EmotionError as error:
        raise EmotionError(f"features.{name}: {error}") from error
