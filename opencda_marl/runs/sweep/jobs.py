"""A sweep: every combination of some seeds and values, as a run of its own."""

import hashlib
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import TYPE_CHECKING, Any

from opencda_marl.config import Config, ConfigSource, resolve
from opencda_marl.config.layers import Layer
from opencda_marl.config.overrides import Override
from opencda_marl.config.stages import stage_configs
from opencda_marl.contracts.progress import Reporter
from opencda_marl.errors import ConfigError, InputError
from opencda_marl.runs.compare.scenarios import different_worlds, on_scenario
from opencda_marl.runs.naming import first_weights, with_opponent_found
from opencda_marl.runs.request import Request

if TYPE_CHECKING:
    from opencda_marl.evaluation.entries import Entry

MOST_RUNS = 1000
LONGEST_NAME = 45  # which leaves room for the seed, and for a stage's suffix
RETRIES = 2  # of a run whose worker is lost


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
    def values(self) -> str:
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
        """The value of each varied key. One in another spelling is only in the run's name."""
        plain = Layer.of(self.request.config.plain(), "")
        return {
            key: value
            for key in self.varied
            if (value := plain.get(tuple(key.split(".")))) is not None
        }

    @property
    def tested(self) -> Request:
        return replace(self.request, config=self.common, checkpoint=self.request.paths.best)

    @property
    def exclusive(self) -> bool:
        return self.request.config.kind.resources.exclusive

    def finish(self, reporter: Reporter) -> Any:
        """Its `Entry`."""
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
    first_name, first = next(iter(configs.items()))
    for run, config in configs.items():
        if config.kind.key_roles.arena != first.kind.key_roles.arena:
            raise different_worlds(run, config, first_name, first)
    keys = (*(options[0].key for options in choices if options[1:]), "training.seed")
    return [
        Job(template(config), on_scenario(run, config, first_name, first), keys, values[run])
        for run, config in configs.items()
    ]


def try_out(jobs: Sequence[Job], *, elsewhere: bool = False) -> dict[str, str]:
    """By run, why it cannot start. An invalid setting is raised, as is the cause if none can.

    Runs that train `elsewhere` may want a GPU that this machine lacks.
    """
    from opencda_marl.runs.preparing import rehearse

    causes: dict[str, InputError] = {}
    for values, job in {job.values: job for job in jobs}.items():
        try:
            rehearse(replace(on_cpu(job.request) if elsewhere else job.request, fresh=True))
        except ConfigError:
            raise
        except InputError as error:
            causes[values] = error
    if all(job.values in causes for job in jobs):
        raise causes[jobs[0].values]
    return {job.name: str(causes[job.values]) for job in jobs if job.values in causes}


def on_cpu(request: Request) -> Request:
    return replace(request, config=request.config.with_training(device="cpu"))


def on_first_scenario(jobs: Sequence[Job]) -> list[Job]:
    """For those that are left once others have failed."""
    name, first = jobs[0].name, jobs[0].request.config
    return [replace(j, common=on_scenario(j.name, j.request.config, name, first)) for j in jobs]


def _label(name: str, varied: Sequence[Override]) -> str:
    """Such as `mappo_rate_vph=400`. One that is too long or odd for a folder gets a digest."""
    label = "_".join([name, *(f"{each.key.rpartition('.')[2]}={each.text}" for each in varied)])
    plain = name + re.sub(r"[^\w.=+-]+", "_", label[len(name) :])
    if plain == label and len(label) <= LONGEST_NAME:
        return label
    return f"{plain[: LONGEST_NAME - 7]}_{hashlib.sha256(label.encode()).hexdigest()[:6]}"


@dataclass(frozen=True)
class Outcomes:
    entries: Mapping[str, "Entry"]  # by run, of those that finished
    failures: Mapping[str, str]
