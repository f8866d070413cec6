"""Overrides of options as dotted keys, from text, a dict, flags or a file. Their values may still be text."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from emotion.config.options import Options
from emotion.errors import EmotionError, require
from emotion.storage.files import PathLike

FLAGS = {
    "model": "model.name",
    "data": "data.source",
    "corpus": "data.corpus",
    "converter": "data.converter",
    "split": "data.split",
    "folds": "data.folds",
    "seed": "train.seed",
    "repeats": "train.repeats",
    "init": "train.init",
    "precision": "trainer.precision",
}

Overrides = dict[str, Any]  # by dotted key


def flatten(options: Options, prefix: str = "") -> Overrides:
    """Bring options of any form to dotted keys."""
    overrides: Overrides = {}
    for name, value in _pairs(options):
        key = f"{prefix}{name}"
        if isinstance(value, str) and value.startswith("{") and value.endswith("}"):
            value = parse(key, value)
        if isinstance(value, Mapping):
            overrides |= flatten(value, f"{key}.")
        else:
            overrides[FLAGS.get(key, key)] = str(value) if isinstance(value, Path) else value
    return overrides


def _pairs(options: Options) -> Iterable[tuple[str, Any]]:
    if isinstance(options, Mapping):
        return options.items()
    pairs = []
    for option in options:
        key, equals, value = option.removeprefix("--").partition("=")
        require(equals, f"'{key}' is not an option. Write options as key=value.")
        pairs.append((key, value))
    return pairs


def key_value_pairs(arguments: list[str]) -> list[str]:
    """Join `--key value` into `key=value`."""
    pairs, rest = [], iter(arguments)
    for argument in rest:
        if argument.startswith("--") and "=" not in argument:
            value = next(rest, "--")
            require(not value.startswith("--"), f"Unknown option '{argument}', or it lacks a value. See --help.")
            argument = f"{argument}={value}"
        pairs.append(argument)
    return pairs


def from_flags(sources: Sequence[PathLike], flags: Mapping[str, Any]) -> Overrides:
    """Turn the corpora and the flags that were given into overrides."""
    overrides = flatten({name: value for name, value in flags.items() if value is not None})
    if sources:
        overrides["data.source"] = os.fspath(sources[0])
    if len(sources) > 1:
        overrides["data.also"] = [os.fspath(source) for source in sources[1:]]
    return overrides


def from_file(path: Path) -> Overrides:
    require(path.is_file(), f"The config file {path} does not exist.")
    try:
        # Every value is read as text and later takes its option's type: YAML would turn 03 into 3.
        tree = yaml.load(path.read_bytes(), yaml.BaseLoader) or {}
        require(isinstance(tree, dict), f"{path} must hold sections such as `model:` and `train:`.")
        resolved = OmegaConf.to_container(OmegaConf.create(tree), resolve=True)
    except (yaml.YAMLError, OmegaConfBaseException) as error:
        raise EmotionError(f"{path} is not a valid config: {' '.join(str(error).split())}") from error
    return flatten(cast(dict[str, Any], resolved))


def parse(key: str, text: str) -> Any:
    """Read a list or a dict, with its items as text."""
    try:
        return yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise EmotionError(f"{key}: cannot read '{text}'. Check its brackets and quotes.") from error


def paths_in(options: Any) -> list[Path]:
    """List the files and folders that nested options name, also as the VALUE of a feature's NAME:VALUE."""
    if isinstance(options, dict):
        return paths_in(list(options.values()))
    if isinstance(options, list | tuple):
        return [path for value in options for path in paths_in(value)]
    if not isinstance(options, str):
        return []
    names = (os.path.expanduser(name) for name in (options, options.partition(":")[2]))  # noqa: PTH111
    return [Path(name) for name in names if os.path.exists(name)]  # noqa: PTH110  Path raises for odd text
