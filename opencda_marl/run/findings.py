"""What `check` finds out about a config that has loaded."""

from collections.abc import Iterator

from opencda_marl.config import Config
from opencda_marl.config.stages import stage_configs
from opencda_marl.config.stored import code_named_in
from opencda_marl.contracts.contest import ContestKind
from opencda_marl.contracts.sections import FROM_STAGES


def findings(config: Config) -> Iterator[str]:
    """Each thing that is seen to be in order. The first that is not raises."""
    kind = config.kind
    for stage in stage_configs(config):
        yield f"the stage '{stage.name}', of {stage.training.total_timesteps:,} timesteps"
    if isinstance(kind, ContestKind) and kind.subordinates not in (None, FROM_STAGES):
        from opencda_marl.core.marl.frozen.chain import subordinates_for

        subordinates_for(config.env, None)
    if kind.needs_trial or code_named_in(config.plain()):
        from opencda_marl.run.checking import check_contracts

        yield from check_contracts(config)
    yield from kind.findings()
