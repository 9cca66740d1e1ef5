"""Checking stacked settings: the schema first, then what one key demands of another."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from opencda_marl.config.algorithms import (
    SECTIONS,
    AlgorithmConfig,
    ContextConfig,
    GreedyConfig,
    MAPPOConfig,
    NetworkConfig,
    QLearningConfig,
    ReplayConfig,
)
from opencda_marl.config.layers import KeyPath, Layer
from opencda_marl.config.limits import first_breach
from opencda_marl.config.messages import parsed, refuse
from opencda_marl.config.schema import Config, MARLConfig
from opencda_marl.config.stack import Rank, Stack
from opencda_marl.contracts.contest import ContestKind
from opencda_marl.contracts.kind import Problem
from opencda_marl.contracts.observation.observer import find_feature, load_feature
from opencda_marl.contracts.spec import ActionKind, ActionSpec, WorldSpec
from opencda_marl.contracts.teams import team_specs
from opencda_marl.errors import ConfigError, InputError, suggest
from opencda_marl.support.plugins import is_reference
from opencda_marl.worlds import env_section, make_driver, world_spec
from opencda_marl.worlds.kinds import KINDS

# A run's name is a folder on every system: no separators, nothing hidden, nothing Windows refuses.
_RUN_NAME = re.compile(r'[^./\\:*?"<>|\x00-\x1f][^/\\:*?"<>|\x00-\x1f]{0,59}(?<![. ])')
_CHANGES = "speed_changes_mps"


def parse(stack: Layer) -> Config:
    """Validates by the schema alone, which opens no world."""
    env = stack.values.get("env", {})
    with _blaming(stack, ("env", "name")):
        section = env_section(env)
    parsed(section, env, stack, ("env",))
    config = parsed(Config, stack.values, stack)
    if not _RUN_NAME.fullmatch(config.name):
        cause = 'must be a folder name of up to 60 characters, with no path, leading dot or :*?"<>|'
        refuse(stack, ("name",), f"{cause}; got {config.name!r}")
    return config.with_training(mix=_typed_mix(config, stack))


def validate(stack: Stack) -> Config:
    config = parse(stack)
    marl = _with_own_settings(config.MARL, stack)
    config = config.model_copy(update={"MARL": marl})
    with _blaming(stack, ("env", "name")):
        spec = world_spec(config.env)
    settings = marl.settings.resolved(spec)
    _check_features(settings, spec, stack, ("MARL", marl.section))
    lacks_speed = set(spec.controlled_features).isdisjoint(settings.features or ())
    if (
        getattr(settings, _CHANGES, None)
        and lacks_speed
        and _drop_speed_changes(stack, marl.section)
    ):
        return validate(stack)
    _check_talking(settings, spec, stack, ("MARL", marl.section))
    for own in team_specs(spec).values():
        _check_action(settings, own.action, stack, ("MARL", marl.section))
    _check_sizes(marl, settings, spec, stack)
    for key, cause in _problems_of_world(config):
        refuse(stack, tuple(key.split(".")), cause)
    if config.trains and _settle_cost_limits(config, spec, stack):
        return validate(stack)
    if breach := first_breach(config, spec):  # last, since it may read a map and counts
        refuse(stack, *breach)
    if config.trains and config.wandb.enabled and find_spec("wandb") is None:
        refuse(stack, ("wandb", "enabled"), "needs an extra: pip install 'opencda-marl[wandb]'")
    return config


def _drop_speed_changes(stack: Stack, section: str) -> bool:
    """Drops a preset's `speed_changes_mps`, as the policy does not see its speed."""
    paths = (("MARL", name, _CHANGES) for name in (*SECTIONS, "custom"))
    given = [path for path in paths if stack.get(path) is not None]
    for path in given:
        if path[1] == section and stack.is_chosen(path):
            refuse(
                stack, path, "is only for the intersection, and needs `speed` among the features"
            )
        stack.drop(path)
    return bool(given)


@contextmanager
def _blaming(stack: Layer, path: KeyPath) -> Iterator[None]:
    """Add the key, and where it was written, to an error from loading what it names."""
    try:
        yield
    except ConfigError as error:
        raise ConfigError(f"{stack.origin(path)}: {'.'.join(path)}: {error}") from error


def _typed_mix(config: Config, stack: Layer) -> dict[str, tuple[Any, ...]]:
    prefix, section = ("training", "mix"), type(config.env)
    mix = {}
    for key, values in config.training.mix.items():
        if key not in section.MIXABLE:
            hint = suggest(key, section.MIXABLE) if section.MIXABLE else "This world has no mix."
            refuse(stack, (*prefix, key), f"cannot be mixed. {hint}")
        mix[key] = tuple(getattr(parsed(section, {key: v}, stack, prefix), key) for v in values)
    return mix


def _with_own_settings(marl: MARLConfig, stack: Layer) -> MARLConfig:
    """A user's subclass of a built-in algorithm starts from that algorithm's section."""
    if marl.section != "custom":
        if marl.custom:
            refuse(stack, ("MARL", "custom"), f"is for your own algorithm; use MARL.{marl.section}")
        return marl
    with _blaming(stack, ("MARL", "algorithm")):
        own = marl.settings_class
    values: dict[str, Any] = {}
    for name, section in SECTIONS.items():
        if issubclass(own, section):
            values |= getattr(marl, name).model_dump(exclude_unset=True)
    return marl.with_settings(parsed(own, values | marl.custom, stack, ("MARL", "custom")))


def _check_features(
    settings: AlgorithmConfig, spec: WorldSpec, stack: Layer, section: KeyPath
) -> None:
    features = settings.features or ()
    for name in features:
        with _blaming(stack, (*section, "features")):
            find_feature(name, settings.features_of(spec))
        if features.count(name) > 1:
            refuse(stack, (*section, "features"), f"has '{name}' twice")
    named: list[tuple[str, tuple[str, ...], Mapping[str, Any]]] = []
    if isinstance(settings, ContextConfig):
        context = settings.context_features or ()
        own = [name for name in context if is_reference(name) and spec.context_features]
        with _blaming(stack, (*section, "context_features")):
            loaded = {name: load_feature(name, {}) for name in own}
        named.append(("context_features", context, {**spec.context_features, **loaded}))
    if isinstance(settings, QLearningConfig):
        binned = dict.fromkeys((*features, *(settings.context_features or ())))
        named.append(("bins", tuple(settings.bins), binned))
    for key, names, known in named:
        for name in names:
            if name not in known:
                cause = f"has the unknown feature '{name}'. {suggest(name, known)}"
                refuse(stack, (*section, key), cause)


def _check_talking(
    settings: AlgorithmConfig, spec: WorldSpec, stack: Layer, section: KeyPath
) -> None:
    path = (*section, "encoder")
    with _blaming(stack, path):
        talks = isinstance(settings, NetworkConfig) and settings.talks
    if not isinstance(settings, MAPPOConfig):
        if talks:
            cause = "needs MAPPO, since a replay buffer keeps each car apart from its neighbours"
            refuse(stack, path, f"passes messages, which {cause}")
    elif talks and not spec.has_senders:
        refuse(stack, path, "passes messages, which only the intersection's cars can")
    elif talks and not (settings.max_neighbours and settings.share_policy):
        refuse(stack, path, "passes messages, which needs share_policy and max_neighbours above 0")
    elif settings.message_rounds > 1 and settings.encoder != "talking":
        refuse(stack, (*section, "message_rounds"), "is for the encoder `talking`")


def _settle_cost_limits(config: Config, spec: WorldSpec, stack: Stack) -> bool:
    """Whether a preset's limit was dropped, as the user has chosen other costs."""
    limits = getattr(config.MARL.settings, "cost_limits", {})
    for name in limits.keys() - spec.costs:
        paths = [("MARL", section, "cost_limits", name) for section in ("custom", "mappo")]
        path = next((path for path in paths if stack.get(path) is not None), paths[1])
        if stack.get(path) is None or stack.place(path).rank is not Rank.PRESET:
            costs = ", ".join(spec.costs) or "it is empty"
            refuse(stack, path, f"limits nothing, since env.costs lacks '{name}' ({costs})")
        stack.drop(path)
        return True
    if config.MARL.section != "custom" and (free := [c for c in spec.costs if c not in limits]):
        cause = f"takes '{free[0]}' out of the reward, and nothing limits it; train MAPPO with"
        refuse(stack, ("env", "costs"), f"{cause} MARL.mappo.cost_limits.{free[0]}=LIMIT")
    return False


def _check_sizes(
    marl: MARLConfig, settings: AlgorithmConfig, spec: WorldSpec, stack: Layer
) -> None:
    layout = settings.observer(spec).layout
    if marl.state_dim not in (None, width := layout.ego_size):
        features = ", ".join(settings.features or ())
        cause = f"is {marl.state_dim}, but the features are {width} wide ({features})"
        refuse(stack, ("MARL", "state_dim"), f"{cause}; set MARL.state_dim={width}")
    if marl.action_dim not in (None, spec.action.size):
        cause = f"is {marl.action_dim}, but this world takes {spec.action.size}"
        refuse(stack, ("MARL", "action_dim"), cause)
    if isinstance(settings, ReplayConfig):
        path = ("MARL", marl.section, "memory_size")
        if settings.memory_size < 2 * settings.batch_size:
            refuse(stack, path, f"must be at least twice batch_size ({settings.batch_size})")


def _check_action(
    settings: AlgorithmConfig, action: ActionSpec, stack: Layer, section: KeyPath
) -> None:
    narrowed = action.narrowed(settings.min_action, settings.max_action)
    low, high = max(action.low), min(action.high)
    for key, bound in (("min_action", narrowed.low[0]), ("max_action", narrowed.high[0])):
        if getattr(settings, key) is None:
            continue
        if action.kind is ActionKind.DISCRETE:
            refuse(stack, (*section, key), "is for continuous actions, and this world has none")
        if not low <= bound <= high:
            span = f"{low * action.public_scale:g} and {high * action.public_scale:g}"
            refuse(
                stack, (*section, key), f"must lie between {span}; got {getattr(settings, key):g}"
            )
        if max(narrowed.low) >= min(narrowed.high):
            refuse(stack, (*section, key), "leaves no actions; min_action must be below max_action")
    if isinstance(settings, GreedyConfig) and action.unit == "m/s":
        speeds = settings.speed_actions_mps
        if speeds[0] < low or speeds[-1] > high:
            cause = (
                f"must lie between {low:g} and {high:.2f} m/s ({high * action.public_scale:g} km/h)"
            )
            refuse(stack, (*section, "speed_actions_mps"), cause)


def _problems_of_world(config: Config) -> Iterator[Problem]:
    kind, driver = config.kind, config.driver
    if driver is not None and is_reference(driver):
        try:
            make_driver(driver, config.env)
        except InputError as error:
            yield Problem("driver", f"cannot be used: {error}")
    elif driver is not None and driver not in kind.drivers:
        cause = f"must be one of {', '.join(kind.drivers)} or file.py:name; got {driver!r}"
        if worlds := [name for name, other in KINDS.items() if driver in other.drivers]:
            cause = f"{driver} drives only in these worlds: {', '.join(worlds)}"
        yield Problem("driver", cause)
    if config.training.self_play.snapshots and not isinstance(kind, ContestKind):
        yield Problem("training.self_play.snapshots", "is only for battles and the campaign")
    if config.training.self_play.snapshots and isinstance(kind, ContestKind) and config.trains:
        yield from kind.self_play_problems()
    yield from kind.problems(config.trains, config.training.mix)
