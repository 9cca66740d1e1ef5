"""The cues that a config needs, for the features, reward terms and driver that it names."""

from collections.abc import Iterator
from typing import NamedTuple

from opencda_marl.contracts.kind import Requirement, Uses
from opencda_marl.support.plugins import is_reference, short_name
from opencda_marl.worlds.traffic import cues
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.feature_table import CONTEXT_FEATURES, FEATURES


class _Need(NamedTuple):
    level: str
    needed_by: str
    optional: tuple[str, ...] = ()  # as in `Requirement`


def unmet_requirement(env: IntersectionConfig, uses: Uses) -> Requirement | None:
    need = max(_needs(env, uses), key=lambda need: cues.LEVELS.index(need.level), default=None)
    if need is None or cues.allows(env.cues, need.level):
        return None
    return Requirement("cues", need.level, need.needed_by, need.optional)


def level_of_driver(driver: str) -> str:
    return _level_of("driver", driver) if is_reference(driver) else cues.OF_DRIVERS[driver]


def _needs(env: IntersectionConfig, uses: Uses) -> Iterator[_Need]:
    """Names that are unknown are left to the checks that explain them."""
    for names, known in ((uses.features, FEATURES), (uses.context_features, CONTEXT_FEATURES)):
        for name in filter(known.__contains__, names):
            yield _Need(known[name].level or cues.RAW, f"the feature {name}")
    for term, level in cues.OF_REWARD_TERMS.items():
        if getattr(env.reward, term):
            yield _Need(level, f"the reward term {term}", ("reward", term))
    if uses.driver is not None:
        yield _Need(level_of_driver(uses.driver), f"the driver {short_name(uses.driver)}")
    for name in filter(is_reference, uses.features):
        yield _Need(_level_of("feature", name), f"the feature {short_name(name)}")
    if env.cues in cues.WITHOUT_PLANNER:
        for name in (name for name, weight in env.reward.custom.items() if weight):
            needed_by = f"the reward term {short_name(name)}"
            yield _Need(_level_of("reward term", name), needed_by, ("reward", "custom", name))


def _level_of(role: str, name: str) -> str:
    from opencda_marl.worlds.traffic.probe import level_of

    return level_of(role, name)
