"""What `check` finds out about a config, besides that a run could start with it."""

from collections.abc import Iterator

from opencda_marl.config import Config
from opencda_marl.config.stages import stage_configs
from opencda_marl.config.stored import code_named_in
from opencda_marl.runs.traffic import road_findings


def findings(config: Config) -> Iterator[str]:
    """Each thing that is seen to be in order. The first that is not raises."""
    for stage in stage_configs(config):
        yield f"the stage '{stage.name}', of {stage.training.total_timesteps:,} timesteps"
    if config.kind.resources.needs_trial or code_named_in(config.plain()):
        from opencda_marl.runs.check.checking import check_contracts

        yield from check_contracts(config)
    yield from road_findings(config)
