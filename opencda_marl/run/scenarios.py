"""Putting one policy's config on the scenario of another's."""

from opencda_marl.config import Config
from opencda_marl.envs.battle.config import BattleConfig, BrigadeConfig
from opencda_marl.errors import InputError

# These belong to a policy. Every other key of `env` is the scenario, which all must share.
_OF_THE_POLICY = {
    "name",
    "num_worlds",
    "shield",
    "decision_ticks",
    "temporal_ratio",
    "bearing_frame",
    "cruise_speed_kmh",
    "cues",
    "subordinates",
    "under_orders",
    "order_weight",
}


def on_scenario(name: str, config: Config, first_name: str, first: Config) -> Config:
    own, shared = config.env, first.env
    if (
        isinstance(own, BattleConfig)
        and isinstance(shared, BattleConfig)
        and own.name != shared.name
    ):
        # Echelons may meet on one field, and each keeps its own way of stating the sides.
        same_world, keys = own.sides == shared.sides, set(BattleConfig.model_fields)
    else:
        same_world, keys = own.name == shared.name, set(type(own).model_fields)
    if not same_world:
        raise InputError(
            f"cannot compare policies from different worlds: '{first_name}' is for "
            f"{_world_of(first)}, and '{name}' for {_world_of(config)}"
        )
    if isinstance(own, BrigadeConfig):
        keys.discard("n_brigades")
    env = own.model_copy(update={key: getattr(shared, key) for key in keys - _OF_THE_POLICY})
    return config.model_copy(update={"env": env, "evaluation": first.evaluation})


def _world_of(config: Config) -> str:
    env = config.env
    return "a {}v{} {}".format(*env.sides, env.name) if isinstance(env, BattleConfig) else env.name
