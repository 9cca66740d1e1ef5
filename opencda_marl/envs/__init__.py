"""Our worlds as Gymnasium, PettingZoo and SB3 environments. Each is imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import gymnasium

from opencda_marl.extras import require_extra

if TYPE_CHECKING:
    from opencda_marl.envs.battalion_env import MultiBattalionEnv as MultiBattalionEnv
    from opencda_marl.envs.campaign_env import CampaignEnv as CampaignEnv
    from opencda_marl.envs.commander_envs import BrigadeEnv as BrigadeEnv
    from opencda_marl.envs.commander_envs import DivisionEnv as DivisionEnv
    from opencda_marl.envs.intersection_batch import (
        BatchedIntersectionEnv as BatchedIntersectionEnv,
    )
    from opencda_marl.envs.intersection_env import IntersectionEnv as IntersectionEnv
    from opencda_marl.envs.intersection_vec_env import IntersectionVecEnv as IntersectionVecEnv
    from opencda_marl.worlds.wargames.battle.options import Option as Option
    from opencda_marl.worlds.wargames.battle.options import default_options as default_options

_LOADED_ON_USE = {
    "IntersectionEnv": "envs.intersection_env",
    "BatchedIntersectionEnv": "envs.intersection_batch",
    "IntersectionVecEnv": "envs.intersection_vec_env",
    "MultiBattalionEnv": "envs.battalion_env",
    "CampaignEnv": "envs.campaign_env",
    "BrigadeEnv": "envs.commander_envs",
    "DivisionEnv": "envs.commander_envs",
    "Option": "worlds.wargames.battle.options",
    "default_options": "worlds.wargames.battle.options",
}

for _name in ("Brigade", "Division"):
    gymnasium.register(f"opencda_marl/{_name}-v0", f"{__name__}.commander_envs:{_name}Env")


def __getattr__(name: str) -> Any:
    if name not in _LOADED_ON_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name == "IntersectionVecEnv":
        require_extra("stable_baselines3", "sb3", name)
    return getattr(import_module(f"opencda_marl.{_LOADED_ON_USE[name]}"), name)
