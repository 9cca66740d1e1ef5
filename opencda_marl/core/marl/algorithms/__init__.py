"""The learners, by the name that `MARL.algorithm` gives them."""

import inspect

from opencda_marl.config import Config
from opencda_marl.contracts.spec import WorldSpec
from opencda_marl.contracts.transitions import ObservationLayout
from opencda_marl.core.marl.algorithms.base_algorithm import BaseAlgorithm
from opencda_marl.core.marl.algorithms.dqn import DQN
from opencda_marl.core.marl.algorithms.mappo import MAPPO
from opencda_marl.core.marl.algorithms.q_learning import QLearning
from opencda_marl.core.marl.algorithms.sac import SAC
from opencda_marl.core.marl.algorithms.td3 import TD3
from opencda_marl.errors import ConfigError, InputError
from opencda_marl.support.plugins import describe_failure, load_plugin

ALGORITHMS: dict[str, type[BaseAlgorithm]] = {
    "td3": TD3,
    "sac": SAC,
    "dqn": DQN,
    "q_learning": QLearning,
    "mappo": MAPPO,
}


def make_algorithm(config: Config, layout: ObservationLayout, spec: WorldSpec) -> BaseAlgorithm:
    name = config.MARL.algorithm
    if name in ALGORITHMS:
        return ALGORITHMS[name](config, layout, spec)
    own = load_plugin(name)
    if not (isinstance(own, type) and issubclass(own, BaseAlgorithm)):
        raise ConfigError(f"{name} is not a subclass of BaseAlgorithm")
    if inspect.isabstract(own):
        raise ConfigError(f"{name} lacks {', '.join(sorted(own.__abstractmethods__))}")
    try:
        algorithm = own(config, layout, spec)
    except InputError:
        raise
    except Exception as error:
        cause = describe_failure(error)
        raise ConfigError(f"{name}(config, layout, spec) failed: {cause}") from error
    if not hasattr(algorithm, "exploration_rng"):
        raise ConfigError(f"{name} must call super().__init__(config, layout, spec)")
    return algorithm
