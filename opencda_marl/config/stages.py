"""The configs of a chain of command's lower echelons, derived from that of its top."""

from typing import Any

from opencda_marl.config.loader import load_config
from opencda_marl.config.schema import Config
from opencda_marl.envs.battle.config import (
    ECHELON_BELOW,
    FROM_STAGES,
    BattleConfig,
    CommanderConfig,
)
from opencda_marl.errors import ConfigError

# What a stage does not take from the run: it picks its best by its own world, and starts afresh.
_OWN_TRAINING = ("load_checkpoint", "self_play", "total_episodes", "total_timesteps", "eval_freq")


def stage_configs(config: Config) -> list[Config]:
    """From the bottom up. Each is a run of its own, on the same field as the top."""
    if getattr(config.env, "subordinates", None) != FROM_STAGES:
        return []
    stages, above = [], config.env
    while isinstance(above, CommanderConfig):
        echelon = ECHELON_BELOW[above.name]
        try:
            stages.append(_stage(config, echelon, above))
        except ConfigError as error:
            raise ConfigError(f"stages.{echelon}: {str(error).removeprefix('config: ')}") from error
        below = stages[-1].env
        assert isinstance(below, BattleConfig)
        if above.temporal_ratio % below.decision_every:
            raise ConfigError(
                f"the {above.name}'s temporal_ratio of {above.temporal_ratio} must be a multiple "
                f"of the {below.decision_every} ticks between the {echelon}'s decisions"
            )
        above = below
    return stages[::-1]


def _stage(config: Config, echelon: str, above: CommanderConfig) -> Config:
    top, stage = config.plain(), getattr(config.stages, echelon)
    field = {key: top["env"][key] for key in BattleConfig.model_fields}
    place: dict[str, Any] = dict(zip(("n_blue", "n_red"), above.sides, strict=True))
    place |= {"name": echelon, "under_orders": True}
    if echelon != "battalion":
        place |= {"n_brigades": above.formations, "subordinates": FROM_STAGES}
    budget = max(1, round(stage.budget * config.training.total_timesteps))
    training = {key: value for key, value in top["training"].items() if key not in _OWN_TRAINING}
    own = {
        "env": field | stage.env | place,
        "MARL": {"algorithm": "mappo"} | stage.MARL,
        "training": training | {"total_timesteps": budget, "eval_freq": 0} | stage.training,
    }
    top.pop("stages")  # so that a change to one stage leaves the others trained
    return load_config(top | own, name=f"{config.name[:49]}.{echelon}")
