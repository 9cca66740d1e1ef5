"""The learners, by the name that `MARL.algorithm` gives them."""

import inspect

from opencda_marl.config import Config
from opencda_marl.contracts.spec import WorldSpec
from opencda_marl.contracts.transitions import ObservationLayout
from opencda_marl.core.marl.algorithms.base_algorithm import BaseAlgorithm
from opencda_marl.core.marl.algorithms.constrained_mappo import ConstrainedMAPPO
from opencda_marl.core.marl.algorithms.device_trial import gpu_is_faster
from opencda_marl.core.marl.algorithms.dqn import DQN
from opencda_marl.core.marl.algorithms.mappo import MAPPO
from opencda_marl.core.marl.algorithms.neural import NeuralAlgorithm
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
    kind = ALGORITHMS.get(name) or _own_class(name)
    if kind is MAPPO and config.MARL.mappo.cost_limits:
        kind = ConstrainedMAPPO

    def build(config: Config) -> BaseAlgorithm:
        return (
            kind(config, layout, spec)
            if name in ALGORITHMS
            else _build_own(kind, config, layout, spec)
        )

    algorithm = build(config)  # on the CPU under `auto`; a bad config is refused before any trial
    tries_a_gpu = config.training.device == "auto" and config.trains
    if tries_a_gpu and isinstance(algorithm, NeuralAlgorithm) and gpu_is_faster(config, build):
        algorithm = build(config.with_training(device="cuda"))
        algorithm.config = config  # so that its checkpoints do not demand a GPU
    return algorithm


def _own_class(name: str) -> type[BaseAlgorithm]:
    own = load_plugin(name)
    if not (isinstance(own, type) and issubclass(own, BaseAlgorithm)):
        raise ConfigError(f"{name} is not a subclass of BaseAlgorithm")
    if inspect.isabstract(own):
        raise ConfigError(f"{name} lacks {', '.join(sorted(own.__abstractmethods__))}")
    return own


def _build_own(
    own: type[BaseAlgorithm], config: Config, layout: ObservationLayout, spec: WorldSpec
) -> BaseAlgorithm:
    name = config.MARL.algorithm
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
