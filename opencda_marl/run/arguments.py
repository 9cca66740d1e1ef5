"""From the objects that a Python caller passes to what the command line would have named."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

from opencda_marl.config import Config, ConfigSource
from opencda_marl.config.overrides import as_text
from opencda_marl.contracts.progress import Reporter
from opencda_marl.envs.adapters.supplied import supplying
from opencda_marl.errors import InputError
from opencda_marl.run.naming import WITH_SHIELD, Tested, run_named
from opencda_marl.run.policy import TrainedPolicy
from opencda_marl.run.reporting import PlainDisplay, stderr_console
from opencda_marl.run.trained import Run, UserCode, remembered_code

FilePath = str | os.PathLike[str]
AnyPolicy = FilePath | Run | TrainedPolicy


class Subject(NamedTuple):
    label: str
    tested: Tested
    code: UserCode


def subject_of(policy: AnyPolicy, out: Path) -> Subject:
    if isinstance(policy, TrainedPolicy):
        return Subject(str(policy.checkpoint.source), policy.checkpoint, policy.code)
    if isinstance(policy, Run):
        paths = policy.paths
        return Subject(paths.name, paths, remembered_code(paths.checkpoints))
    if not isinstance(policy, str | os.PathLike):
        raise InputError(
            f"a policy is a name, a path, or what train or load returned; got {policy!r}"
        )
    name = os.fspath(policy)
    run = run_named(name.removesuffix(WITH_SHIELD), out)
    return Subject(name, name, remembered_code(run.checkpoints if run else Path(name).parent))


def subjects_of(
    policies: Iterable[AnyPolicy] | Mapping[str, AnyPolicy], out: Path
) -> list[Subject]:
    """Each once, and with a label of its own."""
    if isinstance(policies, Mapping):
        return [subject_of(p, out)._replace(label=str(label)) for label, p in policies.items()]
    if isinstance(policies, str) or not isinstance(policies, Iterable):
        raise InputError(f"give the policies to compare as a list; got {policies!r}")
    subjects: dict[str, Subject] = {}
    distinct = {policy: subject for policy in policies if (subject := subject_of(policy, out))}
    for place, subject in enumerate(distinct.values(), 1):
        label = f"{subject.label} ({place})" if subject.label in subjects else subject.label
        subjects[label] = subject._replace(label=label)
    return list(subjects.values())


class Supplied(NamedTuple):
    overrides: list[str]  # which put a config in the caller's environment
    code: UserCode


@contextmanager
def users_code(
    env: Any, plugins: FilePath | Sequence[FilePath], subjects: Sequence[Subject] = ()
) -> Iterator[Supplied]:
    """Meanwhile the caller's `env` can be built; without one, that of the first subject."""
    named = [plugins] if isinstance(plugins, str | os.PathLike) else plugins
    trusted = [*map(str, named), *(file for s in subjects for file in s.code.plugins)]
    code = UserCode(subjects[0].code.make_env if subjects else None, tuple(trusted))
    keys: dict[str, str] = {}
    if env is not None:
        from opencda_marl.envs.adapters.loading import describe

        make, keys = describe(env)
        code = replace(code, make_env=make)
    with supplying(code.make_env):
        yield Supplied(as_text({f"env.{key}": value for key, value in keys.items()}), code)


def config_source(config: Any) -> ConfigSource:
    if not isinstance(config, str | os.PathLike | Mapping | Config):
        raise InputError(f"a config is a preset's name, a YAML file or a dict; got {config!r}")
    return os.fspath(config) if isinstance(config, os.PathLike) else config


def if_given(key: str, value: Any) -> list[str]:
    """The override that an optional argument is short for."""
    return [] if value is None else as_text({key: value})


def count(name: str, value: Any, least: int, most: int = 10**9) -> int:
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        raise InputError(f"{name} must be a whole number from {least} to {most:,}; got {value!r}")
    return int(value)


def reporter_for(progress: bool | Reporter) -> Reporter:
    if isinstance(progress, Reporter):
        return progress
    return PlainDisplay(stderr_console()) if progress else Reporter()
