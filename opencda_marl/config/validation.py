"""Checking stacked settings, with one message that says where, what and how to mend it."""

import re
from collections.abc import Mapping
from typing import Any, NoReturn, TypeVar

from pydantic import BaseModel, ValidationError

from opencda_marl.config.algorithms import ReplayConfig
from opencda_marl.config.layers import KeyPath, Layer
from opencda_marl.config.schema import Config
from opencda_marl.core.spec import Feature
from opencda_marl.envs import EnvConfig, world_spec
from opencda_marl.errors import ConfigError, suggest

Model = TypeVar("Model", bound=BaseModel)

_BOUNDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}
_EXPECTED = {
    "model_type": "must be a section of keys",
    "dict_type": "must be a section of keys",
    "tuple_type": "must be a list, as in [a, b]",
    "too_short": "must not be empty",
    "bool_parsing": "must be true or false",
    "bool_type": "must be true or false",
    "float_parsing": "must be a number, written like 0.001 or 1e-3",
    "int_parsing": "must be a whole number",
    "int_from_float": "must be a whole number",
}
# A run's name is a folder on every system: no separators, nothing hidden, nothing Windows refuses.
_RUN_NAME = re.compile(r'[^./\\:*?"<>|\x00-\x1f][^/\\:*?"<>|\x00-\x1f]{0,59}(?<![. ])')


def validate(stack: Layer) -> Config:
    config = _parsed(Config, stack.values, stack)
    if not _RUN_NAME.fullmatch(config.name):
        cause = 'must be a folder name of up to 60 characters, with no path, leading dot or :*?"<>|'
        _refuse(stack, ("name",), f"{cause}; got {config.name!r}")
    training = config.training.model_copy(update={"mix": _typed_mix(config, stack)})
    config = config.model_copy(update={"training": training})
    _check_sizes(config, stack)
    _check_learning_can_start(config, stack)
    return config


def _refuse(stack: Layer, path: KeyPath, cause: str) -> NoReturn:
    raise ConfigError(f"{stack.origin(path)}: {'.'.join(path)} {cause}")


def _parsed(model: type[Model], values: Any, stack: Layer, prefix: KeyPath = ()) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        path = tuple(key for key in problem["loc"] if isinstance(key, str))
        _refuse(stack, (*prefix, *path), _cause(model, path, problem))


def _cause(model: type[BaseModel], path: KeyPath, problem: Mapping[str, Any]) -> str:
    for key in path[:-1]:
        default = model.model_fields[key].default
        if not isinstance(default, BaseModel):
            break
        model = type(default)
    if problem["type"] == "extra_forbidden":
        return f"is not a known key. {_nearest_key(path[-1], model)}"
    field = model.model_fields.get(path[-1])
    rules = [*(field.metadata if field else ()), problem.get("ctx", {})]
    bounds = {
        words: bound
        for rule in rules
        for name, words in _BOUNDS.items()
        if (bound := rule.get(name) if isinstance(rule, dict) else getattr(rule, name, None))
        is not None
    }
    if problem["type"].startswith(("greater_than", "less_than")):
        expected = "must be " + " and ".join(f"{words} {b:,}" for words, b in bounds.items())
    else:
        expected = _EXPECTED.get(problem["type"], re.sub(r"^\w+ should", "must", problem["msg"]))
    got = "nothing" if problem["input"] is None else repr(problem["input"])[:80]
    return f"{expected}; got {got}"


def _nearest_key(key: str, model: type[BaseModel]) -> str:
    """Prefer the same name in another section: the key is more often misplaced than misspelt."""
    elsewhere = [path for path in key_paths(Config) if path[-1] == key]
    if elsewhere:
        return f"Did you mean {' or '.join(repr('.'.join(path)) for path in elsewhere)}?"
    return suggest(key, model.model_fields)


def key_paths(model: type[BaseModel], prefix: KeyPath = ()) -> list[KeyPath]:
    """Every key of the schema, sections included."""
    paths = []
    for key, field in model.model_fields.items():
        paths.append((*prefix, key))
        if isinstance(field.default, BaseModel):
            paths += key_paths(type(field.default), (*prefix, key))
    return paths


def _typed_mix(config: Config, stack: Layer) -> dict[str, tuple[Any, ...]]:
    prefix = ("training", "mix")
    mix = {}
    for key, values in config.training.mix.items():
        if key not in EnvConfig.MIXABLE:
            _refuse(stack, (*prefix, key), f"cannot be mixed. {suggest(key, EnvConfig.MIXABLE)}")
        mix[key] = tuple(getattr(_parsed(EnvConfig, {key: v}, stack, prefix), key) for v in values)
    return mix


def _check_sizes(config: Config, stack: Layer) -> None:
    spec, marl = world_spec(config.env), config.MARL
    section = ("MARL", marl.algorithm)
    features = marl.settings.features or spec.default_features
    _check_names(stack, (*section, "features"), features, spec.features)
    context = marl.settings.context_features or ()
    _check_names(stack, (*section, "context_features"), context, spec.context_features)
    width = sum(spec.features[name].width for name in features)
    if marl.state_dim not in (None, width):
        cause = f"is {marl.state_dim}, but the features are {width} wide ({', '.join(features)})"
        _refuse(stack, ("MARL", "state_dim"), f"{cause}; set MARL.state_dim={width}")
    if marl.action_dim not in (None, spec.action.size):
        cause = f"is {marl.action_dim}, but this world takes {spec.action.size}"
        _refuse(stack, ("MARL", "action_dim"), cause)


def _check_names(
    stack: Layer, path: KeyPath, names: tuple[str, ...], known: Mapping[str, Feature]
) -> None:
    for name in names:
        if name not in known:
            _refuse(stack, path, f"has the unknown feature '{name}'. {suggest(name, known)}")
        if names.count(name) > 1:
            _refuse(stack, path, f"has '{name}' twice")


def _check_learning_can_start(config: Config, stack: Layer) -> None:
    settings = config.MARL.settings
    if isinstance(settings, ReplayConfig) and settings.memory_size < 2 * settings.batch_size:
        cause = f"must be at least twice batch_size ({settings.batch_size})"
        _refuse(stack, ("MARL", config.MARL.algorithm, "memory_size"), cause)
    if config.trains and not any(config.training.mix.get("rate_vph", [config.env.rate_vph])):
        mixed = "rate_vph" in config.training.mix
        path = ("training", "mix", "rate_vph") if mixed else ("env", "rate_vph")
        _refuse(stack, path, "is 0, so there would be no cars to train on")
