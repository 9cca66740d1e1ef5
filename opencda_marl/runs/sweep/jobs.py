"""A sweep: every combination of some seeds and values, as a run of its own."""

import hashlib
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

from opencda_marl.config import Config, ConfigSource, resolve
from opencda_marl.config.layers import value_at
from opencda_marl.config.overrides import Override
from opencda_marl.config.stages import stage_configs
from opencda_marl.contracts.progress import Reporter
from opencda_marl.errors import ConfigError, InputError
from opencda_marl.runs.compare.scenarios import on_scenario_of
from opencda_marl.runs.naming import first_weights, with_opponent_found
from opencda_marl.runs.request import Request

if TYPE_CHECKING:
    from opencda_marl.evaluation.entries import Entry

MOST_RUNS = 1000
LONGEST_NAME = 45  # this leaves room for the seed, and for a stage's suffix


@dataclass(frozen=True)
class Job:
    """What a worker does: train one run, and play it on the sweep's common episodes."""

    request: Request
    common: Config  # the same, on the first run's scenario and test episodes
    varied: tuple[str, ...] = ()  # the keys in which it differs from other jobs
    chosen: Mapping[str, Any] = field(default_factory=dict)  # its values, as a chart shows them

    @property
    def name(self) -> str:
        return self.request.config.name

    @property
    def variant(self) -> str:
        """Its name without the seed, which all runs of the same values share."""
        return self.name.rpartition("-")[0]

    @property
    def wants_gpu(self) -> bool:
        return self.request.config.training.device.startswith("cuda")

    @property
    def takes_any_gpu(self) -> bool:
        return self.request.config.training.device in ("auto", "cuda")

    @property
    def settings(self) -> dict[str, Any]:
        """The value of each varied key, except those written in another project's spelling."""
        plain = self.request.config.plain()
        return {key: value for key in self.varied if (value := value_at(plain, key)) is not None}

    @property
    def tested(self) -> Request:
        return replace(self.request, config=self.common, checkpoint=self.request.paths.best)

    def finish(self, reporter: Reporter) -> Any:
        """Trains the run, unless that is already done, and returns its `Entry`."""
        from opencda_marl.runs.compare.comparing import entry_of
        from opencda_marl.runs.resuming import finished_as_configured
        from opencda_marl.runs.testing import Contestant
        from opencda_marl.runs.training import train

        if finished_as_configured(self.request):
            reporter.note("Already trained")
        else:
            train(self.request, reporter)
        return entry_of(self.name, Contestant(self.tested), reporter)


def plan(
    scenario: ConfigSource,
    choices: Sequence[Sequence[Override]],
    seeds: int,
    template: Callable[[Config], Request],
    name: str | None = None,
) -> list[Job]:
    """Every run's config is checked here. Seeds count up from the config's own."""
    count = seeds * math.prod(map(len, choices))
    if count > MOST_RUNS:
        raise InputError(f"this sweep has {count:,} runs, over the limit of {MOST_RUNS:,}")
    configs: dict[str, Config] = {}
    values: dict[str, dict[str, Any]] = {}
    for chosen in product(*choices):
        varied = [each for each, options in zip(chosen, choices, strict=True) if len(options) > 1]
        config = resolve(scenario, chosen, first_weights, name=name)
        if not config.trains:
            raise InputError(f"{config.name} trains nothing here; `compare` is for testing alone")
        config = with_opponent_found(config, template(config).out)
        stage_configs(config)
        for seed in range(config.training.seed, config.training.seed + seeds):
            run = f"{_label(config.name, varied)}-{seed}"
            if run.lower() in map(str.lower, configs):
                raise InputError(f"two runs would both be named '{run}'; list each value once")
            configs[run] = config.with_training(seed=seed).model_copy(update={"name": run})
            values[run] = {each.key: each.typed_in(config.plain()) for each in varied}
    keys = (*(options[0].key for options in choices if options[1:]), "training.seed")
    jobs = [Job(template(config), config, keys, values[run]) for run, config in configs.items()]
    return on_first_scenario(jobs)


def dry_run_jobs(jobs: Sequence[Job], *, on_cluster: bool = False) -> dict[str, str]:
    """Returns why each run that cannot start is refused.

    It raises instead for an invalid setting, or if no run can start. Runs `on_cluster` are tried on
    the CPU, since they may ask for a GPU that this machine lacks.
    """
    from opencda_marl.runs.preparing import dry_run

    causes: dict[str, InputError] = {}
    for variant, job in {job.variant: job for job in jobs}.items():
        try:
            dry_run(replace(on_cpu(job.request) if on_cluster else job.request, fresh=True))
        except ConfigError:
            raise
        except InputError as error:
            causes[variant] = error
    if all(job.variant in causes for job in jobs):
        raise causes[jobs[0].variant]
    return {job.name: str(causes[job.variant]) for job in jobs if job.variant in causes}


def on_cpu(request: Request) -> Request:
    return replace(request, config=request.config.with_training(device="cpu"))


def on_first_scenario(jobs: Sequence[Job]) -> list[Job]:
    """Has every job tested in the scenario of the first."""
    first = jobs[0].request.config
    return [replace(job, common=on_scenario_of(first, job.request.config)) for job in jobs]


def _label(name: str, varied: Sequence[Override]) -> str:
    """Such as `mappo_rate_vph=400`. One that is too long or odd for a folder gets a digest."""
    label = "_".join([name, *(f"{each.key.rpartition('.')[2]}={each.text}" for each in varied)])
    plain = name + re.sub(r"[^\w.=+-]+", "_", label[len(name) :])
    if plain == label and len(label) <= LONGEST_NAME:
        return label
    return f"{plain[: LONGEST_NAME - 7]}_{hashlib.sha256(label.encode()).hexdigest()[:6]}"


class Outcomes(NamedTuple):
    entries: dict[str, "Entry"]  # by run, of those that finished
    failures: dict[str, str]
