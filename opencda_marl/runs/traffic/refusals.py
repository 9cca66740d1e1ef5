"""What a run at the intersection is refused for, beyond its config alone."""

from collections.abc import Sequence

import numpy as np

from opencda_marl.config import Config
from opencda_marl.errors import ConfigError, InputError
from opencda_marl.extras import require_extra
from opencda_marl.runs.request import Request
from opencda_marl.runs.traffic.outputs import record_file
from opencda_marl.storage.folders import require_writable
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.kind.size import agents_at_once

FEWEST_AGENTS_IN_A_WORLD = 0.01  # about four cars an hour
MAX_SPARSE_STEPS = 100_000


def require_runnable(request: Request) -> None:
    """Refuses a run that would fail only at its test, or that would seem to hang."""
    config, env = request.config, request.config.env
    if not isinstance(env, IntersectionConfig):
        return
    if env.simulator == "carla":
        require_extra("carla", "carla", "env.simulator=carla")
    if path := record_file(request):
        require_writable(path.parent)
    if config.trains:
        # Only decisions use up the budget, so nearly empty roads would take very many steps.
        agents = agents_at_once(env, config.training.mix)
        is_sparse = 0 < agents < max(1, FEWEST_AGENTS_IN_A_WORLD * env.num_worlds)
        if is_sparse and config.training.total_timesteps / agents > MAX_SPARSE_STEPS:
            raise ConfigError(
                f"there is too little demand to train on: all worlds together hold {agents:.2g} "
                "agents at a time; raise the demand"
            )


def require_observed_weights(configs: Sequence[Config]) -> None:
    """Refuses a preference that none of these policies observes, or that is beyond its range."""
    env = configs[0].env
    if not isinstance(env, IntersectionConfig):
        return
    trained = [
        c.with_default_features().MARL.settings.weight_ranges for c in configs if not c.driver
    ]
    for term in env.preference:
        if not any(term in ranges for ranges in trained or [env.terms.ranges]):
            raise ConfigError(
                f"env.preference.{term} would change nothing, since no policy here observes that "
                f"weight; train one with a range, as in env.reward.{term}=[-2,-0.5]"
            )
    weights = env.terms.weights | env.preference
    for term, (low, high) in (each for ranges in trained for each in ranges.items()):
        if term not in weights:
            raise ConfigError(
                f"a policy observes the weight of '{term}', which is no reward term here"
            )
        if not low <= np.min(weights[term]) <= np.max(weights[term]) <= high:
            key = "preference" if term in env.preference else "reward"
            raise ConfigError(
                f"env.{key}.{term} is {weights[term]}, but the policy knows only weights from "
                f"{low:g} to {high:g}; set env.preference.{term} to one of those"
            )


def require_own_cars(config: Config, wanted: str) -> None:
    """Refuses a world in which the cars' records, and so what is `wanted` of them, are not kept."""
    if not isinstance(env := config.env, IntersectionConfig):
        raise InputError(f"{wanted} are kept only at the intersection, and this is {env.name}")
    if env.has_sumo_drivers:
        raise InputError(f"{wanted} are not kept for SUMO's own drivers; `watch` replays them")
