"""Raises an `env` key to what the config's policy needs, or refuses if the user chose it."""

from opencda_marl.config.messages import refuse
from opencda_marl.config.schema import Config
from opencda_marl.config.stack import Rank, Stack
from opencda_marl.config.validation import validate
from opencda_marl.contracts.kind import PolicyNeeds
from opencda_marl.support.notices import notice


def with_requirements_met(stack: Stack, *, is_trained: bool) -> Config:
    """With `is_trained`, a checkpoint has fixed what the agents see, so no key can be raised."""
    config = validate(stack)
    if config.driver is not None:
        for key, value in config.kind.env_for_driver(config.driver).items():
            if not (key in config.kind.key_roles.inherited and stack.is_chosen(("env", key))):
                stack.decide(("env", key), value, f"the driver {config.driver}")
        config = validate(stack)
    while unmet := config.kind.requirement(PolicyNeeds() if is_trained else _needs(config)):
        path, was = ("env", unmet.key), getattr(config.env, unmet.key)
        switch = ("env", *unmet.switch)
        fixed = is_trained or stack.is_chosen(path)
        if unmet.switch and (fixed or config.driver) and not stack.is_chosen(switch):
            if not config.driver and not is_trained:
                notice(f"{unmet.needed_by} is off, since env.{unmet.key} is {was}")
            stack.decide(switch, 0, unmet.needed_by)
        elif fixed:
            refuse(stack, path, f"is {was}, but {unmet.needed_by} needs {unmet.value}")
        else:
            notice(
                f"env.{unmet.key} rises from {was} to {unmet.value}, which {unmet.needed_by} needs"
            )
            stack.decide(path, unmet.value, unmet.needed_by)
        config = validate(stack)
    return _with_default_episodes(config, stack)


def _needs(config: Config) -> PolicyNeeds:
    if config.driver is not None:
        return PolicyNeeds(driver=config.driver)
    settings = config.MARL.settings
    return PolicyNeeds(settings.features or (), getattr(settings, "context_features", None) or ())


def _with_default_episodes(config: Config, stack: Stack) -> Config:
    """Uses the world's own number of test episodes, unless the user has chosen one."""
    rank = stack.place(("evaluation", "episodes")).rank
    is_default = config.evaluation.episodes == type(config.evaluation)().episodes
    # A stored config spells out every default, so there the default value is no choice.
    unchosen = rank is Rank.PRESET or (rank is Rank.STORED and is_default)
    if not (unchosen and (episodes := config.kind.report.episodes.default_count)):
        return config
    evaluation = config.evaluation.model_copy(update={"episodes": episodes})
    return config.model_copy(update={"evaluation": evaluation})
