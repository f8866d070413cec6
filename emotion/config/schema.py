"""Giving overrides the types of the signatures that take them."""

import inspect
import typing
from collections.abc import Callable, Iterable
from dataclasses import make_dataclass
from typing import Any, NamedTuple

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from emotion.config.options import READING, DataOptions
from emotion.config.overrides import FLAGS, Overrides, parse
from emotion.errors import EmotionError, require, some, unknown

NOTHING = ("None", "null", "~", "")


class Field(NamedTuple):
    hint: Any
    default: Any


Schema = dict[str, Field]


def schema_of(function: Callable[..., Any]) -> Schema:
    """Return the type and default of each keyword."""
    hints = typing.get_type_hints(function)
    schema = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.default is parameter.empty:
            continue
        hint = hints.get(name, type(parameter.default))
        container = typing.get_origin(hint)
        is_made_by_factory = container in (list, dict) and not isinstance(parameter.default, container)
        schema[name] = Field(hint, container() if is_made_by_factory else parameter.default)
    return schema


def typed_section(section: str, schema: Schema, overrides: Overrides) -> dict[str, Any]:
    """Return every option of a section, overridden or not, as a plain value of its type."""
    values = {}
    for name, field in schema.items():
        key = f"{section}.{name}"
        values[name] = _typed(key, field.hint, _untyped(key, field, overrides))
    return values


def _untyped(key: str, field: Field, overrides: Overrides) -> Any:
    value, container = overrides.get(key, field.default), typing.get_origin(field.hint)
    if container is dict:
        require(key not in overrides, f"{key} takes pairs, as in {key}.NAME=VALUE.")
        return {name.removeprefix(f"{key}."): item for name, item in overrides.items() if name.startswith(f"{key}.")}
    if not isinstance(value, str):
        return value
    if container in (list, tuple):
        return parse(key, value) if value.startswith("[") else [item.strip() for item in value.split(",") if item]
    may_be_none = type(None) in typing.get_args(field.hint)
    return None if may_be_none and value in NOTHING else value


def _typed(key: str, hint: Any, value: Any) -> Any:
    require("Path" not in str(hint), f"{key}: options are saved as JSON, so type it as str, not Path.")
    if hint in (bool, int, float, str) and type(value) is hint:  # most options, at a fraction of OmegaConf's time
        return value
    if value is None and type(None) in typing.get_args(hint):
        return None
    holds_text = "str" in str(hint)  # which stays as it was typed, even with ${ in it
    try:
        option = OmegaConf.structured(make_dataclass("Option", [("value", hint)]))
        merged = OmegaConf.merge(option, {"value": value})
        plain: Any = OmegaConf.to_container(merged, resolve=not holds_text, throw_on_missing=True)
    except (OmegaConfBaseException, TypeError) as error:
        raise EmotionError(f"{key}: {str(error).splitlines()[0]}") from error
    typed = plain["value"]
    if typing.get_origin(hint) in (list, tuple) and typing.get_args(hint)[0] in (str, int, float):
        is_nested = any(isinstance(item, list | dict) for item in typed)  # OmegaConf lets these pass
        require(not is_nested, f"{key} takes a list of plain values. Put quotes around one with ': ' or brackets.")
    return list(typed) if isinstance(typed, tuple) else typed


def guess_type(value: Any) -> Any:
    """Read a `trainer.` value as YAML would, since it has no schema."""
    if not isinstance(value, str):
        return value
    if value in NOTHING:
        return None
    try:
        plain: Any = OmegaConf.to_container(OmegaConf.from_dotlist([f"value={value}"]))
    except (yaml.YAMLError, OmegaConfBaseException, ValueError):  # Lightning then judges the text
        return value
    return plain["value"]


def check_keys(keys: Iterable[str], schemas: dict[str, Schema], others: Iterable[str] = ()) -> None:
    """Refuse a key that is in none of the sections' schemas, nor among `others`."""
    fields = {f"{section}.{name}": field for section, schema in schemas.items() for name, field in schema.items()}
    open_ended = tuple(f"{key}." for key, field in fields.items() if typing.get_origin(field.hint) is dict)
    known = [*fields, *others]
    for key in keys:
        if key in known or key.startswith(open_ended):
            continue
        same_name = [name for name in known if name.endswith("." + key.rpartition(".")[2])]
        if same_name:
            raise EmotionError(f"Unknown option '{key}'. Did you mean '{same_name[0]}'?")
        raise unknown("option", key, [*known, *(flag for flag in FLAGS if FLAGS[flag] in known)])


def data_options(overrides: Overrides, also: Iterable[str] = ()) -> DataOptions:
    """Resolve the options of a command that does not train: those that read a corpus, and those in `also`."""
    schema = schema_of(DataOptions)
    check_keys(overrides, {"data": schema})
    idle = [key for key in overrides if key.split(".")[1] not in (*READING, *also)]
    require(not idle, f"{some(idle)} would do nothing in this command.")
    return DataOptions(**typed_section("data", schema, overrides))
