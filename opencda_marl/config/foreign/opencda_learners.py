"""OpenCDA-MARL 1.x's keys under `MARL`, apart from the reward."""

import math
from typing import Any

from opencda_marl.config.algorithms import SECTIONS
from opencda_marl.config.foreign.rewriter import Rewriter
from opencda_marl.errors import suggest
from opencda_marl.support.settings import Count, PositiveCount
from opencda_marl.worlds.traffic.constants import KMH_PER_MPS
from opencda_marl.worlds.traffic.observation.feature_table import FEATURES, FEATURES_OF_VEHICLE_DATA

_TRAINING = {
    "checkpoint_dir": "folders.checkpoints",
    "save_freq": "training.checkpoint_episodes",
    "keep_checkpoints": "training.keep_checkpoints",
    "load_checkpoint": "training.load_checkpoint",
    "metrics_export_interval": "training.metrics_episodes",
    "metrics_export_dir": "folders.metrics",
}
# OpenCDA-MARL has these in each algorithm's section, although they are settings of the run.
_OF_THE_RUN = {
    "reward_window_size": "training.reward_window",
    "convergence_threshold": "training.convergence.reward_cv",
    "convergence_window": "training.convergence.window",
    "min_episodes_for_convergence": "training.convergence.min_episodes",
}
_OF_ANY = {"discount": "gamma", "discount_factor": "gamma"}
_NETWORK = {
    "lstm_hidden_size": "lstm_hidden",
    "lstm_num_layers": "lstm_layers",
    "actor_hidden_dims": "hidden_dims",
}
_RENAMED = {
    "td3": {
        "conflict_encoder.type": "encoder",
        "conflict_encoder.hidden_size": "lstm_hidden",
        "conflict_encoder.num_layers": "lstm_layers",
        "min_exploration_noise": "min_noise",
    },
    "sac": _NETWORK,
    "mappo": {
        **_NETWORK,
        "clip_epsilon": "clip_param",
        "n_epochs": "ppo_epochs",
        "value_coef": "value_loss_coef",
        "actor_lr": "learning_rate_actor",
        "critic_lr": "learning_rate_critic",
        "use_centralized_V": "use_centralized_critic",
    },
}
_NEARBY = {
    "detection_radius": "radius_m",
    "max_vehicles": "vehicles",
    "include_ttc": "include_ttc",
    "max_relative_velocity": "max_relative_speed_mps",
    "max_ttc": "max_ttc_s",
}
_FOLLOWS = "it follows from the others"


def translate_training_section(rewriter: Rewriter) -> None:
    """OpenCDA-MARL's `MARL.training` is a section. Ours is that section's `training_mode`."""
    section = "MARL.training"
    if not isinstance(rewriter.get(section), dict | None):
        return
    mode = f"{section}.training_mode"
    modes = [rewriter.take(mode)] if rewriter.has(mode) else []
    if isinstance(rewriter.get("training"), str | bool):
        modes = [rewriter.take("training")]
    for source, key in _TRAINING.items():
        rewriter.move(f"{section}.{source}", key)
    rewriter.close(section)
    for value in modes:
        rewriter.layer.put(("MARL", "training"), value, rewriter.layer.origin((*mode.split("."),)))


def translate(rewriter: Rewriter) -> None:
    for name, schema in SECTIONS.items():
        at = f"MARL.{name}"
        if not isinstance(rewriter.get(at), dict):
            continue
        for source, key in (_OF_ANY | _RENAMED.get(name, {})).items():
            rewriter.move(f"{at}.{source}", f"{at}.{key}")
        for source, key in _OF_THE_RUN.items():
            if name == rewriter.all_layers.algorithm:
                rewriter.move(f"{at}.{source}", key)
            rewriter.take(f"{at}.{source}")
        for key in ("batch_size", "memory_size", "warmup_steps", "tau"):
            if key not in schema.model_fields:
                rewriter.ignore(f"{at}.{key}", f"{name} has no such thing")
        _translate_nearby(rewriter, at)
        _translate_features(rewriter, at)
        _OWN_KEYS[name](rewriter, at)


def _translate_features(rewriter: Rewriter, at: str) -> None:
    """Turn a mapping of features to widths into a list. A width of 0 leaves the feature out."""
    source = f"{at}.features"
    if not isinstance(rewriter.get(source), dict):
        return
    names, merged = [], rewriter.all_layers.get(source)
    for name, given in (merged if isinstance(merged, dict) else rewriter.get(source)).items():
        width = rewriter.typed(f"{source}.{name}", Count, "the feature's width", given)
        reshaped = name == "nearby_vehicles" and _any_is_set(
            rewriter, at, "nearby_vehicle_config", "nearby"
        )
        if width and name in FEATURES and width != FEATURES[name].width and not reshaped:
            rewriter.refuse(f"{source}.{name}", f"is {FEATURES[name].width} wide, not {width}")
        names += [name] * bool(width)
    rewriter.move(source, source, lambda _: names)


def _any_is_set(rewriter: Rewriter, at: str, *keys: str) -> bool:
    return any(rewriter.all_layers.get(f"{at}.{key}") is not None for key in keys)


def _translate_nearby(rewriter: Rewriter, at: str) -> None:
    section, features = f"{at}.nearby_vehicle_config", rewriter.all_layers.get(f"{at}.features")
    rewriter.ignore(f"{section}.features_per_vehicle", _FOLLOWS)
    for source, key in _NEARBY.items():
        if isinstance(features, dict | list) and "nearby_vehicles" in features:
            rewriter.move(f"{section}.{source}", f"{at}.nearby.{key}")
        rewriter.ignore(f"{section}.{source}", "nearby_vehicles is not among the features")
    rewriter.close(section)


def _td3(rewriter: Rewriter, at: str) -> None:
    rewriter.ignore(f"{at}.conflict_encoder.input_size", _FOLLOWS)
    rewriter.close(f"{at}.conflict_encoder")
    planner = f"{at}.motion_planner"
    widths, depth = f"{planner}.output_dim", f"{planner}.num_layers"
    rewriter.ignore(f"{planner}.input_dim", _FOLLOWS)
    if rewriter.has(widths) | rewriter.has(depth):
        stated = rewriter.get(widths) or rewriter.all_layers.get(widths)
        given = stated or [*SECTIONS["td3"].model_fields["hidden_dims"].default, 1]
        *hidden, outputs = rewriter.typed(widths, list[PositiveCount], "a list of widths", given)
        if outputs != 1 or not hidden:
            rewriter.refuse(widths, "must be the hidden layers' widths, and then 1 for the action")
        if rewriter.has(depth):
            layers = rewriter.typed(depth, PositiveCount, "a whole number")
            if not 2 <= layers <= 17 or (stated and layers != len(stated)):
                expected = f"{len(stated)}, as in output_dim" if stated else "between 2 and 17"
                rewriter.refuse(depth, f"must be {expected}; got {layers}")
            hidden = (hidden + hidden[-1:] * layers)[: layers - 1]
        rewriter.set(f"{at}.hidden_dims", hidden, widths if rewriter.has(widths) else depth)
        rewriter.take(widths), rewriter.take(depth)
    rewriter.close(planner)


def _sac(rewriter: Rewriter, at: str) -> None:
    if str(rewriter.get(source := f"{at}.target_entropy")).lower() == "auto":
        rewriter.move(source, source, lambda _: None)


def _mappo(rewriter: Rewriter, at: str) -> None:
    if rewriter.has(source := f"{at}.learning_rate"):
        rate, used = rewriter.get(source), False
        for part in ("actor", "critic"):
            if not rewriter.has(key := f"{at}.learning_rate_{part}"):
                rewriter.set(key, rate, source)
                used = True
        rewriter.take(source) if used else rewriter.ignore(source, "both parts have their own")
    decay = f"{at}.use_lr_decay"
    rewriter.move(decay, f"{at}.final_lr_share", lambda _: float(not rewriter.flag(decay)))
    if rewriter.has(source := f"{at}.use_gae"):
        if not rewriter.flag(source):
            rewriter.ignore(f"{at}.gae_lambda", "use_gae is false")
            rewriter.set(f"{at}.gae_lambda", 1, source)
        rewriter.take(source)
    if rewriter.get(f"{at}.num_mini_batch") is not None:
        rewriter.ignore(f"{at}.batch_size", "num_mini_batch decides")


def _speed_levels(rewriter: Rewriter, at: str) -> None:
    source = f"{at}.speed_actions"

    def in_mps(_: Any) -> list[float]:
        levels = rewriter.typed(source, list[Any], "a list of speeds in km/h")
        return sorted({rewriter.number(source, kmh) / KMH_PER_MPS for kmh in levels})

    rewriter.move(source, f"{at}.speed_actions_mps", in_mps)


def _q_learning(rewriter: Rewriter, at: str) -> None:
    _speed_levels(rewriter, at)
    section = f"{at}.state_features"
    bins: dict[str, Any] = {}
    for key in rewriter.keys(section):
        if key not in FEATURES_OF_VEHICLE_DATA:
            hint = suggest(key, FEATURES_OF_VEHICLE_DATA)
            rewriter.refuse(f"{section}.{key}", f"is not a number in vehicle_data. {hint}")
        source = f"{section}.{key}.bins"
        given = rewriter.get(source) if rewriter.has(source) else None
        if isinstance(given, list):
            edges = (rewriter.number(source, edge) for edge in given if not _is_infinite(edge))
            given = [edge / (KMH_PER_MPS if key == "speed" else 1) for edge in edges]
        bins |= dict.fromkeys(FEATURES_OF_VEHICLE_DATA[key], given)
        rewriter.take(source)
        rewriter.close(f"{section}.{key}")
    if bins:
        everywhere = rewriter.all_layers.get(section)
        names = [n for key in everywhere or () for n in FEATURES_OF_VEHICLE_DATA.get(key, ())]
        rewriter.ignore(f"{at}.features", "state_features decides")
        rewriter.set(f"{at}.features", names, section)
        rewriter.set(f"{at}.bins", {n: b for n, b in bins.items() if b is not None}, section)
    rewriter.close(section)


def _is_infinite(edge: Any) -> bool:
    """The outer bins are open anyway."""
    return edge in (math.inf, -math.inf) or str(edge).lower().lstrip("+-.") in ("inf", "infinity")


_OWN_KEYS = {
    "td3": _td3,
    "sac": _sac,
    "mappo": _mappo,
    "dqn": _speed_levels,
    "q_learning": _q_learning,
}
