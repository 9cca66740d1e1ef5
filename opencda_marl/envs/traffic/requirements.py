"""The cues that a config needs, for the features, reward terms and driver that it names."""

from collections.abc import Iterator

from opencda_marl.contracts.kind import Requirement, Uses
from opencda_marl.envs.traffic import cues
from opencda_marl.envs.traffic.config import IntersectionConfig
from opencda_marl.envs.traffic.feature_table import CONTEXT_FEATURES, FEATURES
from opencda_marl.support.plugins import is_reference, short_name

_TERM = "the reward term "


def unmet_requirement(env: IntersectionConfig, uses: Uses) -> Requirement | None:
    named = _levels_named(env, uses)
    level, needed_by = max(named, key=lambda pair: cues.LEVELS.index(pair[0]), default=(None, ""))
    if cues.allows(env.cues, level):
        return None
    # Release 0.2 let a learner with `right_of_way` name the features of `gaps`.
    binding = env.cues in cues.WITHOUT_PLANNER or uses.driver is not None
    term = needed_by.removeprefix(_TERM)
    optional = f"reward.{term}" if term in cues.OF_REWARD_TERMS else None
    return Requirement("cues", level, needed_by, binding, optional)


def _levels_named(env: IntersectionConfig, uses: Uses) -> Iterator[tuple[str, str]]:
    """Names that are unknown are left to the checks that explain them."""
    for names, known in ((uses.features, FEATURES), (uses.context_features, CONTEXT_FEATURES)):
        yield from ((known[n].level or cues.RAW, f"the feature {n}") for n in names if n in known)
    for term, level in cues.OF_REWARD_TERMS.items():
        if getattr(env.reward, term):
            yield level, _TERM + term
    if uses.driver in cues.OF_DRIVERS:
        yield cues.OF_DRIVERS[uses.driver], f"the driver {uses.driver}"
    own = [("driver", uses.driver or "")]
    if env.cues in cues.WITHOUT_PLANNER:
        own += [("feature", name) for name in uses.features]
        own += [("reward term", name) for name, weight in env.reward.custom.items() if weight]
    for role, name in own:
        if is_reference(name):
            from opencda_marl.envs.traffic.probe import level_of

            yield level_of(role, name), f"the {role} {short_name(name)}"
