"""A W&B sweep file as a search for Optuna."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import optuna
import yaml
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from emotion.config.overrides import Overrides, flatten, key_value_pairs
from emotion.data.splits import SPLIT_OPTIONS
from emotion.errors import EmotionError, require, some

METHODS = ("bayes", "random", "grid")
RANDOM_FIRST = 6  # trials, before the Bayesian search has anything to go on
OF_THE_AGENT = ("${args}", "${args_no_hyphens}", "--wandb", "--artifact", "--overwrite")


@dataclass
class Search:
    """A point in it gives each parameter a number: its value, or its place among the choices."""

    method: str
    metric: str
    is_maximised: bool
    fixed: Overrides  # from the command
    space: dict[str, BaseDistribution]
    choices: dict[str, list[Any]]
    run_cap: int | None

    @classmethod
    def read(cls, path: Path) -> Self:
        require(path.is_file(), f"The sweep file {path} does not exist.")
        try:
            return cls._of(yaml.safe_load(path.read_bytes()))
        except KeyError as error:
            raise EmotionError(f"{path} is not a W&B sweep file: it lacks {error}.") from error
        except (yaml.YAMLError, TypeError, ValueError, AttributeError) as error:
            raise EmotionError(f"{path} is not a W&B sweep file: {' '.join(str(error).split())}") from error

    @classmethod
    def _of(cls, sweep: dict[str, Any]) -> Self:
        split, _, metric = sweep["metric"]["name"].partition("/")
        require(split == "validation", "A sweep's metric must be a validation score, such as validation/ua.")
        require(sweep["method"] in METHODS, f"A sweep's method is one of {some(METHODS)}.")
        words = [str(word) for word in sweep.get("command", []) if word not in OF_THE_AGENT]
        fixed = flatten(key_value_pairs(words[words.index("fit") + 1 :] if "fit" in words else []))
        space, choices = dict[str, BaseDistribution](), {}
        for key, parameter in _parameters(sweep["parameters"]).items():
            if "value" in parameter:
                fixed |= flatten({key: parameter["value"]})
                continue
            is_of_the_split = next(iter(flatten({key: 0}))).removeprefix("data.") in ("source", *SPLIT_OPTIONS)
            require(not is_of_the_split, f"A sweep cannot vary {key}: its trials must be scored on the same rows.")
            if "values" in parameter:
                choices[key] = parameter["values"]
                space[key] = CategoricalDistribution(range(len(choices[key])))
            else:
                require(sweep["method"] != "grid", f"A grid needs `values` for {key}.")
                space[key] = _range(key, parameter)
        require(space, "The sweep has no parameter that varies.")
        is_maximised = sweep["metric"].get("goal", "minimize") == "maximize"
        return cls(sweep["method"], metric, is_maximised, fixed, space, choices, sweep.get("run_cap"))

    @property
    def size(self) -> float:
        """How many different points it has, or infinity."""
        return math.prod(map(len, self.choices.values())) if self.choices.keys() == self.space.keys() else math.inf

    def options(self, point: dict[str, Any]) -> Overrides:
        return flatten({key: self.choices[key][n] if key in self.choices else n for key, n in point.items()})

    def next_point(self, tried: list[tuple[dict[str, Any], float | None]]) -> dict[str, Any]:
        """Choose a point that has not been tried, from the earlier ones and their scores where they have any."""
        if self.method == "grid":
            point, rest = {}, len(tried)
            for key, values in self.choices.items():
                rest, point[key] = divmod(rest, len(values))
            return point
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        for attempt in range(1000):
            is_random = self.method == "random" or attempt > 0
            sampler = optuna.samplers.TPESampler(
                n_startup_trials=len(tried) + 1 if is_random else RANDOM_FIRST, seed=1000 * len(tried) + attempt
            )
            study = optuna.create_study(sampler=sampler, direction="maximize" if self.is_maximised else "minimize")
            scored = [(point, score) for point, score in tried if score is not None]
            study.add_trials(optuna.create_trial(params=p, distributions=self.space, value=s) for p, s in scored)
            point = study.ask(self.space).params
            if all(point != other for other, _ in tried):
                break
        return point


def _parameters(tree: dict[str, Any], prefix: str = "") -> dict[str, dict[str, Any]]:
    """Bring nested parameters to dotted keys."""
    found: dict[str, dict[str, Any]] = {}
    for name, own in tree.items():
        found |= _parameters(own["parameters"], f"{prefix}{name}.") if "parameters" in own else {prefix + name: own}
    return found


def _range(key: str, parameter: dict[str, Any]) -> BaseDistribution:
    are_whole = all(isinstance(parameter[end], int) for end in ("min", "max"))
    kind = parameter.get("distribution", "int_uniform" if are_whole else "uniform")
    low, high, step = float(parameter["min"]), float(parameter["max"]), float(parameter.get("q", 1))
    if kind == "log_uniform":
        return FloatDistribution(math.exp(low), math.exp(high), log=True)
    if kind in ("uniform", "log_uniform_values"):
        return FloatDistribution(low, high, log=kind != "uniform")
    if kind in ("int_uniform", "q_uniform") and step.is_integer():
        return IntDistribution(int(low), int(high), step=int(step))
    if kind == "q_log_uniform_values" and step == 1:
        return IntDistribution(int(low), int(high), log=True)
    require(kind == "q_uniform", f"The distribution {kind} of {key} is not supported. Give its `values`.")
    return FloatDistribution(low, high, step=step)
