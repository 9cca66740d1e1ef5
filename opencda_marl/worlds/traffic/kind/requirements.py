"""The cues that a config needs, for the features, reward terms and driver that it names."""

from collections.abc import Iterator
from functools import partial

from opencda_marl.contracts.kind import PolicyNeeds, Requirement
from opencda_marl.support.plugins import is_reference, short_name
from opencda_marl.worlds.traffic.config import IntersectionConfig, cues
from opencda_marl.worlds.traffic.observation.context_table import CONTEXT_FEATURES
from opencda_marl.worlds.traffic.observation.feature_table import FEATURES

_cues = partial(Requirement, "cues")


def unmet_requirement(env: IntersectionConfig, needs: PolicyNeeds) -> Requirement | None:
    """The highest level of cues that anything needs, if `env.cues` is below it."""
    if needs.trained_env is not None:
        level = needs.trained_env.get("cues")
        return None if cues.allows(env.cues, level) else _cues(level, "the trained policy")
    levels = _requirements(env, needs)
    highest = max(levels, key=lambda each: cues.LEVELS.index(each.value), default=None)
    return None if highest is None or cues.allows(env.cues, highest.value) else highest


def level_of_driver(driver: str) -> str:
    return _level_of("driver", driver) if is_reference(driver) else cues.OF_DRIVERS[driver]


def _requirements(env: IntersectionConfig, needs: PolicyNeeds) -> Iterator[Requirement]:
    """Unknown names are skipped here, since a later check gives a better error for them."""
    for names, known in ((needs.features, FEATURES), (needs.context_features, CONTEXT_FEATURES)):
        for name in filter(known.__contains__, names):
            yield _cues(known[name].level or cues.RAW, f"the feature {name}")
    for term, level in cues.OF_REWARD_TERMS.items():
        if getattr(env.reward, term):
            yield _cues(level, f"the reward term {term}", ("reward", term))
    if needs.driver is not None:
        yield _cues(level_of_driver(needs.driver), f"the driver {short_name(needs.driver)}")
    for name in filter(is_reference, needs.features):
        yield _cues(_level_of("feature", name), f"the feature {short_name(name)}")
    for name in filter(is_reference, needs.context_features):
        yield _cues(_level_of("context feature", name), f"the context feature {short_name(name)}")
    if env.cues in cues.WITHOUT_PLANNER:
        for name in filter(is_reference, map(env.terms.sources.__getitem__, env.terms.costs)):
            yield _cues(_level_of("reward term", name), f"the cost {short_name(name)}")
        for name in (name for name, weight in env.reward.custom.items() if weight):
            needed_by = f"the reward term {short_name(name)}"
            yield _cues(_level_of("reward term", name), needed_by, ("reward", "custom", name))


def _level_of(role: str, name: str) -> str:
    from opencda_marl.worlds.traffic.kind.probe import level_of

    return level_of(role, name)
