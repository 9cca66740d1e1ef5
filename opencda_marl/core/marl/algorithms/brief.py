"""A config for a short trial of a learner."""

from opencda_marl.config import Config
from opencda_marl.config.algorithms import MAPPOConfig, ReplayConfig

MOST_TIMESTEPS = 1024  # before the first update


def with_short_warmup(config: Config) -> Config:
    """Shorten the rollout or the warm-up, which may be longer than the whole trial."""
    settings = config.MARL.settings
    if not isinstance(settings, MAPPOConfig | ReplayConfig):
        return config
    key = "n_steps" if isinstance(settings, MAPPOConfig) else "warmup_steps"
    settings = settings.model_copy(update={key: min(getattr(settings, key), MOST_TIMESTEPS)})
    return config.model_copy(update={"MARL": config.MARL.with_settings(settings)})
