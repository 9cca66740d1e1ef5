"""OpenCDA-MARL 1.x's keys for the world, the traffic, the agents and the reward."""

from collections.abc import Sequence
from typing import Any, Literal

from opencda_marl.config.foreign.rewriter import AllLayers, Rewriter
from opencda_marl.config.layers import Layer
from opencda_marl.config.messages import refuse
from opencda_marl.config.schema import EvaluationConfig, TensorBoardConfig
from opencda_marl.support.settings import keyword
from opencda_marl.worlds.traffic.config.cues import OF_REWARD_TERMS
from opencda_marl.worlds.traffic.config.flows import Flow, Peak

SECTIONS = ("world", "meta", "spectator", "agents", "scenario", "world_reset")
AGENT_TYPES = ("marl", "vanilla", "behavior", "rule_based")

_RENAMED = {
    "world.seed": "training.seed",
    "world.fixed_delta_seconds": "env.tick_s",
    "world.host": "env.carla.host",
    "world.client_port": "env.carla.port",
    "world.timeout": "env.carla.timeout",
    "meta.simulator": "env.simulator",
    "scenario.simulation.max_steps": "env.max_steps",
    "tensorboard.log_dir": "folders.tensorboard",
}
# `_extend_fields` adds to these values if no base file sets the key.
_DEFAULTS = {
    "world.seed": 11,
    "world.fixed_delta_seconds": 0.05,
    "world.client_port": 2000,
    "scenario.simulation.max_steps": 2400,
}
_REWARDS = {
    "collision": "reward.collision",
    "success": "reward.arrival",
    "step_penalty": "reward.tick",
    "speed_bonus": "reward.fast",
    "speed_threshold": "reward.thresholds.fast_kmh",
    "stop_penalty": "reward.stopped",
    "stop_threshold": "reward.thresholds.stopped_kmh",
    "clearance_speed_bonus": "reward.clear_road",
    "clearance_threshold": "reward.thresholds.clear_gap_m",
    "progress_scale": "reward.progress",
    "yielding_bonus": "reward.yielding",
    "yielding_ttc_threshold": "reward.thresholds.yielding_ttc_s",
    "yielding_speed_drop": "reward.thresholds.yielding_drop_kmh",
    "ttc_safe_threshold": "reward.thresholds.safe_ttc_s",
    "ttc_decay_rate": "reward.thresholds.ttc_decay",
    "ttc_near_miss_threshold": "near_miss_ttc_s",
}
# OpenCDA-MARL's reward replaces every term of the default reward and of a preset's.
_WITH_ITS_REWARD = {
    **dict.fromkeys(OF_REWARD_TERMS, 0),
    "collision": -500,
    "arrival": 400,
    "first_failure_share": 1,
}
_UNUSED_REWARDS = ("junction_threshold", "ttc_caution_", "ttc_danger_", "ttc_critical_")


def is_opencda_file(layer: Layer) -> bool:
    """Only in such a file are unknown keys under `evaluation` and `tensorboard` ignored."""
    marl = layer.get(("MARL",))
    inside = marl if isinstance(marl, dict) else {}
    features = (section.get("features") for section in inside.values() if isinstance(section, dict))
    as_maps = any(isinstance(value, dict) for value in (inside.get("training"), *features))
    return as_maps or "rewards" in inside or bool(layer.values.keys() & SECTIONS)


def extend_fields(layers: Sequence[Layer]) -> None:
    """Add each value that `_extend_fields` lists to the one beneath it."""
    for height, layer in enumerate(layers):
        if "_extend_fields" not in layer.values:
            continue
        rewriter = Rewriter(layer, beneath := AllLayers(layers[:height]))
        for key in rewriter.typed("_extend_fields", list[str] | None, "a list of keys") or ():
            value, base = rewriter.get(key), beneath.get(key)
            base = _DEFAULTS.get(key) if base is None else base
            if not key or value is None or (isinstance(value, list) and base is None):
                continue
            if base is None:
                refuse(
                    layer, ("_extend_fields",), f"has {key}, but no base gives a value to add to"
                )
            lists = isinstance(value, list) and isinstance(base, list)
            total = base + value if lists else _sum(rewriter, key, base, value)
            path = tuple(key.split("."))
            layer.put(path, total, layer.origin(path))
        rewriter.take("_extend_fields")


def _sum(rewriter: Rewriter, key: str, *values: Any) -> float:
    total = sum((rewriter.number(key, value) for value in values), 0.0)
    return int(total) if total.is_integer() else total


def translate(rewriter: Rewriter, from_opencda: bool) -> None:
    for source, key in _RENAMED.items():
        rewriter.move(source, key)
    _translate_traffic(rewriter)
    _translate_agents(rewriter)
    _translate_episodes(rewriter)
    _translate_rewards(rewriter)
    rewriter.close("scenario.simulation")
    rewriter.close("scenario")
    for section in ("world", "meta", "agents"):
        rewriter.ignore_rest(section)
    for section in ("spectator", "world_reset"):
        rewriter.ignore(section)
    if from_opencda:
        rewriter.ignore_rest("evaluation", keep=EvaluationConfig.model_fields)
        rewriter.ignore_rest("tensorboard", keep=TensorBoardConfig.model_fields)


def _translate_episodes(rewriter: Rewriter) -> None:
    """`max_episodes` is the training budget or, if the file does not train, the test's length."""
    source, mode = "scenario.simulation.max_episodes", "MARL.training"
    only_tests = rewriter.has(source) and rewriter.has(mode) and not rewriter.flag(mode)
    if rewriter.has(source) and (only_tests or _agent_type(rewriter) != "marl"):
        rewriter.imply("evaluation.episodes", rewriter.get(source), source)
    rewriter.move(source, "training.total_episodes")


def _agent_type(rewriter: Rewriter) -> str:
    return rewriter.all_layers.word("agents.agent_type", rewriter.all_layers.word("driver", "marl"))


def _translate_agents(rewriter: Rewriter) -> None:
    source, active = "agents.agent_type", _agent_type(rewriter)
    if rewriter.has(source):
        expected = ", ".join(AGENT_TYPES)
        kind = rewriter.typed(source, Literal[AGENT_TYPES], expected, keyword(rewriter.get(source)))
        rewriter.move(source, "driver", lambda _: None if kind == "marl" else kind)
    source = f"agents.{active}.max_speed"
    if active != "marl" and rewriter.has(source):
        rewriter.imply("env.cruise_speed_kmh", rewriter.get(source), source)
    rewriter.move(source, "env.max_speed_kmh")
    if active in AGENT_TYPES:
        rewriter.ignore_rest(f"agents.{active}")


def _translate_traffic(rewriter: Rewriter) -> None:
    traffic, all_layers = "scenario.traffic", rewriter.all_layers
    files = {"live": None, "replay": "env.replay_file", "record": "env.record_file"}
    if rewriter.has(source := f"{traffic}.mode"):
        mode = keyword(rewriter.get(source))
        rewriter.typed(source, Literal[tuple(files)], "live, replay or record", mode)
        if mode != "live" and not all_layers.get(f"{traffic}.replay_file"):
            rewriter.refuse(source, f"is {mode}, which needs {traffic}.replay_file")
        rewriter.take(source)
    if key := files.get(all_layers.word(source, "live")):
        rewriter.imply("env.compass", "carla", source)
        rewriter.move(f"{traffic}.replay_file", key)
    rewriter.ignore(f"{traffic}.replay_file", "the mode is live")

    if rewriter.has(source := f"{traffic}.active_junctions") and all_layers.get("env.map"):
        junctions = rewriter.typed(source, list[Any] | None, "a list") or [None]
        if len(junctions) > 1:
            rewriter.refuse(source, "may name one junction; train on each in a run of its own")
        rewriter.move(source, "env.junction", lambda _: junctions[0])
    rewriter.ignore(source, "there is no env.map")

    rewriter.move(f"{traffic}.base_speed", "env.cruise_speed_kmh")
    if rewriter.has(source := f"{traffic}.flows"):
        for flow in rewriter.typed(source, list[Any] | None, "a list of flows") or ():
            _ignore_rest_of_flow(rewriter, flow, source)
        if all_layers.word(f"{traffic}.mode", "live") == "replay":
            rewriter.ignore(source, "the mode is replay")
        if rewriter.get(source) and all_layers.get("env.compass") is None:
            rewriter.set("env.compass", "carla", source)
        rewriter.move(source, "env.flows")
    rewriter.ignore_rest(traffic)


def _ignore_rest_of_flow(rewriter: Rewriter, flow: Any, source: str) -> None:
    peak = flow.get("middle_peak") if isinstance(flow, dict) else None
    # In OpenCDA-MARL the rush is the same at any intensity above 0.
    if isinstance(peak, dict) and rewriter.number(source, peak.get("intensity", 0)) > 0:
        del peak["intensity"]
        rewriter.all_layers.unused.append(f"{source}[].middle_peak.intensity")
    for section, model, place in ((flow, Flow, ""), (peak, Peak, ".middle_peak")):
        if isinstance(section, dict):
            for key in sorted(section.keys() - model.model_fields):
                del section[key]
                rewriter.all_layers.unused.append(f"{source}[]{place}.{key}")


def _translate_rewards(rewriter: Rewriter) -> None:
    rewards = "MARL.rewards"
    if rewriter.keys(rewards):
        for key, value in _WITH_ITS_REWARD.items():
            rewriter.imply(f"env.reward.{key}", value, rewards)
        for algorithm in ("td3", "sac", "dqn"):
            rewriter.imply(f"MARL.{algorithm}.normalize_rewards", True, rewards)
    for source, key in _REWARDS.items():
        rewriter.move(f"{rewards}.{source}", f"env.{key}")
    source = f"{rewards}.ttc_max_penalty"
    rewriter.move(source, "env.reward.danger", lambda _: -abs(rewriter.number(source)))
    for key in rewriter.keys(rewards):
        if key.startswith(_UNUSED_REWARDS):
            rewriter.ignore(f"{rewards}.{key}")
    rewriter.close(rewards)
