"""The cues that a config needs, for the features, reward terms and driver that it names."""

from collections.abc import Iterator
from typing import NamedTuple

from opencda_marl.contracts.kind import Requirement, Uses
from opencda_marl.envs.traffic import cues
from opencda_marl.envs.traffic.config import IntersectionConfig
from opencda_marl.envs.traffic.feature_table import CONTEXT_FEATURES, FEATURES
from opencda_marl.support.plugins import is_reference, short_name


class _Need(NamedTuple):
    level: str
    needed_by: str
    optional: str | None = None  # as in `Requirement`


def unmet_requirement(env: IntersectionConfig, uses: Uses) -> Requirement | None:
    need = max(_needs(env, uses), key=lambda need: cues.LEVELS.index(need.level), default=None)
    if need is None or cues.allows(env.cues, need.level):
        return None
    # Release 0.2 let a learner with `right_of_way` name the features of `gaps`.
    binding = env.cues in cues.WITHOUT_PLANNER or uses.driver is not None
    return Requirement("cues", need.level, need.needed_by, binding, need.optional)


def _needs(env: IntersectionConfig, uses: Uses) -> Iterator[_Need]:
    """Names that are unknown are left to the checks that explain them."""
    for names, known in ((uses.features, FEATURES), (uses.context_features, CONTEXT_FEATURES)):
        for name in filter(known.__contains__, names):
            yield _Need(known[name].level or cues.RAW, f"the feature {name}")
    for term, level in cues.OF_REWARD_TERMS.items():
        if getattr(env.reward, term):
            yield _Need(level, f"the reward term {term}", f"reward.{term}")
    if uses.driver in cues.OF_DRIVERS:
        yield _Need(cues.OF_DRIVERS[uses.driver], f"the driver {uses.driver}")
    own = [("driver", uses.driver or "")]
    if env.cues in cues.WITHOUT_PLANNER:
        own += [("feature", name) for name in uses.features]
        own += [("reward term", name) for name, weight in env.reward.custom.items() if weight]
    for role, name in own:
        if is_reference(name):
            from opencda_marl.envs.traffic.probe import level_of

            yield _Need(level_of(role, name), f"the {role} {short_name(name)}")
