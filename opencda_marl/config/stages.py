"""The configs of a chain of command's lower echelons, derived from that of its top."""

from opencda_marl.config.resolving import resolve
from opencda_marl.config.schema import Config
from opencda_marl.contracts.contest import ContestKind, Stage
from opencda_marl.contracts.sections import FROM_STAGES
from opencda_marl.errors import ConfigError

# A stage starts afresh and has its own budget, so it does not inherit these `training` keys.
_OWN_TRAINING = ("load_checkpoint", "self_play", "total_episodes", "total_timesteps", "eval_freq")


def stage_configs(config: Config) -> list[Config]:
    """The stages' configs from the bottom up. Each is a run of its own, on the same field."""
    stages, above = [], config.kind
    while isinstance(above, ContestKind) and above.subordinates == FROM_STAGES:
        stage = above.stage_below(config.env)
        try:
            below = _stage(config, stage)
        except ConfigError as error:
            raise ConfigError(
                f"stages.{stage.name}: {str(error).removeprefix('config: ')}"
            ) from error
        if problem := above.subordinate_problem(below.env):
            raise ConfigError(f"the stage '{stage.name}' {problem}")
        stages.append(below)
        above = below.kind
    return stages[::-1]


def _stage(config: Config, stage: Stage) -> Config:
    top, settings = config.plain(), getattr(config.stages, stage.name)
    budget = max(1, round(settings.budget * config.training.total_timesteps))
    training = {key: value for key, value in top["training"].items() if key not in _OWN_TRAINING}
    if "total_episodes" not in settings.training:
        training["total_timesteps"] = budget
    own = {
        "env": stage.defaults | settings.env | stage.fixed,
        "MARL": {"algorithm": "mappo"} | settings.MARL,
        "training": training | {"eval_freq": 0} | settings.training,
    }
    top.pop("stages")  # so that a change to one stage leaves the others trained
    return resolve(top | own, name=f"{config.name[:49]}.{stage.name}")
