"""From the objects that a Python caller passes to what the command line would have named."""

import fnmatch
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

from opencda_marl.config import Config, ConfigSource
from opencda_marl.config.overrides import Override, read_choices, read_overrides
from opencda_marl.contracts.progress import Reporter
from opencda_marl.errors import InputError
from opencda_marl.runs.naming import WITH_SHIELD, Tested, run_named
from opencda_marl.runs.policy import TrainedPolicy
from opencda_marl.runs.reporting import PlainDisplay, stderr_console
from opencda_marl.runs.trained import Run, UserCode, remembered_code
from opencda_marl.support.run_paths import public_name
from opencda_marl.worlds.external.supplied import supplying

FilePath = str | os.PathLike[str]
AnyPolicy = FilePath | Run | TrainedPolicy


class Subject(NamedTuple):
    label: str
    tested: Tested
    code: UserCode


def subject_of(policy: AnyPolicy, out: Path) -> Subject:
    if isinstance(policy, TrainedPolicy):
        return Subject(public_name(str(policy.checkpoint.source)), policy.checkpoint, policy.code)
    if isinstance(policy, Run):
        paths = policy.paths
        return Subject(paths.name, paths, remembered_code(paths.checkpoints))
    if not isinstance(policy, str | os.PathLike):
        raise InputError(
            f"a policy is a name, a path, or what train or load returned; got {policy!r}"
        )
    name = os.fspath(policy)
    run = run_named(name.removesuffix(WITH_SHIELD), out)
    label = public_name(name) if Path(name).is_absolute() else name
    return Subject(label, name, remembered_code(run.checkpoints if run else Path(name).parent))


def subjects_of(
    policies: Iterable[AnyPolicy] | Mapping[str, AnyPolicy], out: Path
) -> list[Subject]:
    """Each once, and with a label of its own."""
    if isinstance(policies, Mapping):
        found = [subject_of(policy, out) for policy in policies.values()]
        found = [
            subject if label == policy else subject._replace(label=str(label))
            for subject, (label, policy) in zip(found, policies.items(), strict=True)
        ]
    elif isinstance(policies, str) or not isinstance(policies, Iterable):
        raise InputError(f"give the policies to compare as a list; got {policies!r}")
    else:
        by_policy = {policy: subject for policy in policies if (subject := subject_of(policy, out))}
        found = list(by_policy.values())
    subjects: dict[str, Subject] = {}
    for place, subject in enumerate(found, 1):
        label = f"{subject.label} ({place})" if subject.label in subjects else subject.label
        subjects[label] = subject._replace(label=label)
    return list(subjects.values())


def labelled(names: Sequence[str], labels: Sequence[str]) -> dict[str, str]:
    """The names by label, from `NAME=TEXT`. Several that match a pattern get numbers."""
    texts = dict(zip(names, names, strict=True))
    for label in labels:
        # A name and a text may both hold `=`, so the longest name that fits is meant.
        splits = [(label[:at], label[at + 1 :]) for at, sign in enumerate(label) if sign == "="]
        exact = [([name], text) for name, text in splits if name in texts]
        matched = [(fnmatch.filter(texts, pattern), text) for pattern, text in splits]
        meant, text = next((each for each in (*exact[::-1], *matched) if each[0]), ([], ""))
        if not text.strip():
            raise InputError(f"--label takes NAME=TEXT for one of {', '.join(texts)}; got {label}")
        texts |= {name: f"{text} {n}" if meant[1:] else text for n, name in enumerate(meant, 1)}
    for text, uses in Counter(texts.values()).items():
        if uses > 1:
            raise InputError(f"{uses} rows would have the label {text}")
    return {text: name for name, text in texts.items()}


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


class Supplied(NamedTuple):
    overrides: list[Override]  # which put a config in the caller's environment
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
        from opencda_marl.worlds.external.loading import describe

        make, keys = describe(env)
        code = replace(code, make_env=make)
    with supplying(code.make_env):
        yield Supplied(read_overrides({f"env.{key}": value for key, value in keys.items()}), code)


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
