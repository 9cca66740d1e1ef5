"""The learners, by the name that `MARL.algorithm` gives them."""

from opencda_marl.core.marl.algorithms.base_algorithm import BaseAlgorithm
from opencda_marl.core.marl.algorithms.td3 import TD3

ALGORITHMS: dict[str, type[BaseAlgorithm]] = {"td3": TD3}
