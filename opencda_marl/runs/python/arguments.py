"""From the objects that a Python caller passes to what the command line would have named."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

from opencda_marl.config import Config, ConfigSource
from opencda_marl.config.overrides import Override, read_choices
from opencda_marl.contracts.progress import Reporter
from opencda_marl.errors import InputError
from opencda_marl.runs.naming import WITH_SHIELD, Tested, run_named
from opencda_marl.runs.python.policy import TrainedPolicy
from opencda_marl.runs.python.trained import Run, UserCode, remembered_code
from opencda_marl.runs.reporting import PlainDisplay, stderr_console
from opencda_marl.support.run_paths import public_name
from opencda_marl.worlds.external.supplied import supplying

FilePath = str | os.PathLike[str]
AnyPolicy = FilePath | Run | TrainedPolicy


class GivenPolicy(NamedTuple):
    label: str
    source: Tested
    code: UserCode


def identify(policy: AnyPolicy, out: Path, label: object = None) -> GivenPolicy:
    if label is not None and label != policy:
        return identify(policy, out)._replace(label=str(label))
    if isinstance(policy, TrainedPolicy):
        checkpoint = policy.checkpoint
        return GivenPolicy(public_name(str(checkpoint.source)), checkpoint, policy.code)
    if isinstance(policy, Run):
        paths = policy.paths
        return GivenPolicy(paths.name, paths, remembered_code(paths.checkpoints))
    if not isinstance(policy, str | os.PathLike):
        raise InputError(
            f"a policy is a name, a path, or what train or load returned; got {policy!r}"
        )
    name = os.fspath(policy)
    run = run_named(name.removesuffix(WITH_SHIELD), out)
    public = public_name(name) if Path(name).is_absolute() else name
    return GivenPolicy(public, name, remembered_code(run.checkpoints if run else Path(name).parent))


def identify_all(
    policies: Iterable[AnyPolicy] | Mapping[str, AnyPolicy], out: Path
) -> list[GivenPolicy]:
    """A policy that is listed twice counts once, and labels that would clash are numbered."""
    if isinstance(policies, str) or not isinstance(policies, Iterable):
        raise InputError(f"give the policies to compare as a list; got {policies!r}")
    if isinstance(policies, Mapping):
        found = [identify(policy, out, label) for label, policy in policies.items()]
    else:
        by_policy = {policy: each for policy in policies if (each := identify(policy, out))}
        found = list(by_policy.values())
    given: dict[str, GivenPolicy] = {}
    for place, each in enumerate(found, 1):
        label = f"{each.label} ({place})" if each.label in given else each.label
        given[label] = each._replace(label=label)
    return list(given.values())


def scenario_values(against: str | Mapping[str, Any]) -> list[Override]:
    """The override for each value, from `KEY=A,B` or from `{KEY: [A, B]}`."""
    has_values = not isinstance(against, str) or all(map(str.strip, against.partition("=")))
    given = read_choices([against] if isinstance(against, str) else against) if has_values else []
    if len(given) != 1:
        raise InputError(
            f"--against takes one key and values, as env.rate_vph=200,400; got {against}"
        )
    written = given[0][0].key
    section, key = written.partition(".")[0], written.removeprefix("env.")
    if section in Config.model_fields.keys() - {"name", "env"} or key == "num_worlds":
        raise InputError(
            f"--against takes a key of the scenario, and {written} is none; to vary a key of "
            "training, use sweep"
        )
    return [replace(override, key=f"env.{key}") for override in given[0]]


@contextmanager
def users_code(
    env: Any, plugins: FilePath | Sequence[FilePath], given: Sequence[GivenPolicy] = ()
) -> Iterator[UserCode]:
    """Lets configs build the caller's `env` or, if it is None, that of the first policy."""
    named = [plugins] if isinstance(plugins, str | os.PathLike) else plugins
    trusted = [*map(str, named), *(file for each in given for file in each.code.plugins)]
    code = UserCode(given[0].code.make_env if given else None, tuple(trusted))
    if env is not None:
        from opencda_marl.worlds.external.loading import describe

        make, keys = describe(env)
        overrides = tuple(Override.of(f"env.{key}", value) for key, value in keys.items())
        code = UserCode(make, code.plugins, overrides)
    with supplying(code.make_env):
        yield code


def config_source(config: Any) -> ConfigSource:
    if not isinstance(config, str | os.PathLike | Mapping | Config):
        raise InputError(f"a config is a preset's name, a YAML file or a dict; got {config!r}")
    return os.fspath(config) if isinstance(config, os.PathLike) else config


def if_given(key: str, value: Any) -> list[Override]:
    """The override that an optional argument is short for."""
    return [] if value is None else [Override.of(key, value)]


def count(name: str, value: Any, least: int, most: int = 10**9) -> int:
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        raise InputError(f"{name} must be a whole number from {least} to {most:,}; got {value!r}")
    return int(value)


def reporter_for(progress: bool | Reporter) -> Reporter:
    if isinstance(progress, Reporter):
        return progress
    return PlainDisplay(stderr_console()) if progress else Reporter()
