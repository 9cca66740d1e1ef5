"""Training, testing and comparing from Python. Each function gives what its command does.

Bad input raises `InputError` before anything is written. torch is imported only after the
arguments have been checked, so that a mistake shows at once.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opencda_marl.config import ConfigSource
from opencda_marl.config.overrides import (
    Override,
    Overrides,
    choices_text,
    read_choices,
    read_overrides,
)
from opencda_marl.contracts.progress import Reporter
from opencda_marl.errors import InputError, SweepError
from opencda_marl.extras import require_extra
from opencda_marl.runs import naming
from opencda_marl.runs.compare.lineup import lineup, requests_to_test
from opencda_marl.runs.python.arguments import (
    AnyPolicy,
    FilePath,
    config_source,
    count,
    identify,
    identify_all,
    if_given,
    reporter_for,
    scenario_values,
    users_code,
)
from opencda_marl.runs.python.commands import command_line, named_config, names_and_labels
from opencda_marl.runs.python.policy import TrainedPolicy as TrainedPolicy
from opencda_marl.runs.python.trained import Run as Run
from opencda_marl.runs.python.trained import remember_code
from opencda_marl.runs.request import Request
from opencda_marl.runs.sweep.jobs import MOST_RUNS, plan
from opencda_marl.storage.folders import require_writable
from opencda_marl.worlds.external.supplied import supplying

if TYPE_CHECKING:
    import pandas as pd

    from opencda_marl.evaluation.reports.table import ResultTable
    from opencda_marl.runs.sweep.pool import Pool
    from opencda_marl.runs.tune.tuning import Tuned


def train(
    config: ConfigSource,
    overrides: Overrides = None,
    *,
    env: Any = None,
    out: FilePath = ".",
    name: str | None = None,
    seed: int | None = None,
    checkpoint: FilePath | None = None,
    resume: bool = False,
    fresh: bool = False,
    plugins: Sequence[FilePath] = (),
    progress: bool | Reporter = True,
) -> Run:
    """Train a policy, and test its best checkpoint.

    `config` is a preset's name, a YAML file or a dict, and `overrides` changes its keys, as in
    `{"env.rate_vph": 400}`. `env` replaces its world with a Gymnasium or PettingZoo environment,
    or with a function that makes one. An unfinished run of the same name and config carries on;
    any other run of that name is moved aside.
    """
    with users_code(env, plugins) as code:
        settings = [*code.overrides, *read_overrides(overrides), *if_given("training.seed", seed)]
        weights = None if checkpoint is None else Path(checkpoint)
        source, folder = config_source(config), naming.output_folder(out)
        request = naming.request_for(
            naming.Invocation(source, settings, folder, name, weights, resume, fresh, code.plugins)
        )
        if not request.config.trains:
            raise InputError(
                f"{request.config.name} trains nothing here; test it with evaluate, or train a "
                "finished run further with resume=True"
            )
        from opencda_marl.runs import training

        result = training.train(request, reporter_for(progress))
        remember_code(request)
        return Run(request, result)


def load(
    policy: AnyPolicy,
    *,
    env: Any = None,
    out: FilePath = ".",
    plugins: Sequence[FilePath] = (),
    unshielded: bool = False,
) -> TrainedPolicy:
    """Read a checkpoint file, or the best checkpoint of a run under `out`, to act on the CPU.

    The shield is part of the world, so a policy that learnt behind it needs `unshielded=True`.
    """
    folder = naming.output_folder(out)
    given = identify(policy, folder)
    with users_code(env, plugins, [given]) as code:
        loaded = TrainedPolicy(naming.checkpoint_named(given.source, folder), code)
    if loaded.config.kind.report.shield and not unshielded:
        raise InputError(
            f"{given.label} was trained behind the shield, which is part of the simulator, and "
            "it may crash without it; if you provide a shield or can do without one, add "
            "--unshielded, or unshielded=True in Python"
        )
    return loaded


def evaluate(
    policy: AnyPolicy,
    overrides: Overrides = None,
    *,
    env: Any = None,
    episodes: int | None = None,
    seed: int | None = None,
    out: FilePath = ".",
    save: bool = False,
    plugins: Sequence[FilePath] = (),
    progress: bool | Reporter = False,
) -> dict[str, Any]:
    """Play test episodes without exploration, and return each metric by name.

    `policy` is what `train` or `load` returned, a checkpoint's path, or the name of a driver or
    of a run under `out`. With `save`, the test is also added to the run's CSV files.
    """
    tests = [*if_given("evaluation.episodes", episodes), *if_given("evaluation.seed", seed)]
    with _request(policy, [*read_overrides(overrides), *tests], env, out, plugins) as request:
        from opencda_marl.runs.testing import evaluate_only

        return evaluate_only(request, reporter_for(progress), save=save).evaluation


def compare(
    policies: Iterable[AnyPolicy] | Mapping[str, AnyPolicy],
    overrides: Overrides = None,
    *,
    against: str | Mapping[str, Any] | None = None,
    env: Any = None,
    out: FilePath = ".",
    plugins: Sequence[FilePath] = (),
    progress: bool | Reporter = True,
) -> "ResultTable":
    """Test policies on the same episodes, and return a row for each.

    A dict gives the rows names of your own. `against`, as in `{"env.rate_vph": [200, 400]}`, also
    tests them at each value of that key. An HTML report and a CSV file are written under `out`,
    and their paths are the table's `report` and `csv`.
    """
    folder, settings = naming.output_folder(out), read_overrides(overrides)
    require_writable(folder / "reports")
    varied = [] if against is None else scenario_values(against)
    given = identify_all(policies, folder)
    with users_code(env, plugins, given) as code:
        named = {each.label: each.source for each in given}
        requests, along = lineup(named, [*code.overrides, *settings], folder, code.plugins, varied)
        from opencda_marl.evaluation.reports.table import result_table
        from opencda_marl.runs.compare import comparing, report_files

        comparison = comparing.compare(requests, reporter_for(progress), along)
    names, labels = names_and_labels(given, folder)
    axis = choices_text(varied) if varied else None
    options = {"against": axis, "label": labels, "out": folder, "plugin": code.plugins}
    command = command_line(["compare", *names, *code.overrides, *settings], **options)
    comparison = replace(comparison, command=command)
    page, csv, *_ = report_files.write_report(comparison, folder)
    return result_table(comparison, page, csv, {})


def watch(
    policy: AnyPolicy,
    overrides: Overrides = None,
    *,
    episode: int | None = None,
    crash: int | None = None,
    gif: bool = False,
    env: Any = None,
    out: FilePath = ".",
    plugins: Sequence[FilePath] = (),
) -> Path:
    """Write the replay of one test episode under `out`, as an HTML page or a GIF.

    It is of episode 0 unless you choose another. With `crash`, it opens at that entry of the
    test's `crashes`, or at that crash of the chosen episode. Both count from 0.
    """
    from opencda_marl.runs import watching

    folder = naming.output_folder(out)
    require_writable(folder / "replays")
    with _request(policy, read_overrides(overrides), env, out, plugins) as request:
        episode = None if episode is None else count("episode", episode, 0)
        crash = None if crash is None else count("crash", crash, 0)
        return watching.watch(request, episode, crash, gif=gif, out=folder)


def trajectories(
    policy: AnyPolicy,
    overrides: Overrides = None,
    *,
    episode: int = 0,
    out: FilePath = ".",
    plugins: Sequence[FilePath] = (),
) -> "pd.DataFrame":
    """Play one test episode at the intersection, and return a row for each car and tick.

    The columns are `time_s`, `vehicle`, `x`, `y`, `heading`, `speed` and `acceleration`, in SI
    units, and the `outcome` of the car's trip and the vehicle that it `crashed_with`.
    """
    from opencda_marl.runs import watching

    with _request(policy, read_overrides(overrides), None, out, plugins) as request:
        return watching.trajectories(request, count("episode", episode, 0))


def sweep(
    config: ConfigSource,
    overrides: Overrides = None,
    *,
    seeds: int = 1,
    seed: int | None = None,
    env: Any = None,
    out: FilePath = ".",
    name: str | None = None,
    jobs: int | None = None,
    ray: str | None = None,
    plugins: Sequence[FilePath] = (),
    progress: bool | Reporter = True,
) -> "ResultTable":
    """Train every combination of values and seeds, `jobs` at a time, and return a row for each.

    A list in `overrides` holds the values to try, as in `{"env.rate_vph": [200, 400]}`. A tuple
    is one value. `ray` is the address of a running Ray cluster, or "auto". If any run fails, the
    others are still compared, and `SweepError` is raised with their table.
    """
    folder = naming.output_folder(out)
    require_writable(folder / "reports")
    pool = _pool(ray, jobs, progress)
    with users_code(env, plugins) as code:
        choices = _choices(code.overrides, overrides, seed)
        request = partial(Request, out=folder, plugins=code.plugins)
        planned = plan(config_source(config), choices, count("seeds", seeds, 1), request, name)
        from opencda_marl.runs.sweep.sweeping import run_sweep

        words = ["sweep", named_config(config), *map(choices_text, choices)]
        command = command_line(words, seeds=seeds, name=name, out=folder, plugin=code.plugins)
        table, failures = run_sweep(planned, pool, command)
    if table is None or failures:
        message = f"{len(failures)} of {len(planned)} runs failed; the same sweep tries them again"
        raise SweepError(message, failures, table)
    return table


def tune(
    config: ConfigSource,
    overrides: Overrides,
    *,
    trials: int = 20,
    seeds: int = 3,
    seed: int | None = None,
    env: Any = None,
    out: FilePath = ".",
    name: str | None = None,
    jobs: int | None = None,
    ray: str | None = None,
    plugins: Sequence[FilePath] = (),
    progress: bool | Reporter = True,
) -> "Tuned":
    """Search for the best settings on validation episodes, then train and test them on new seeds.

    In `overrides`, a text such as "1e-4..1e-2" is a range, and a list holds choices. The same call
    carries on after an interruption, and also with more `trials`.
    """
    from opencda_marl.runs.tune.space import Space

    folder = naming.output_folder(out)
    require_writable(folder / "reports", folder / "tuning")
    trials, seeds = count("trials", trials, 1, MOST_RUNS), count("seeds", seeds, 1, MOST_RUNS)
    pool = _pool(ray, jobs, progress)
    with users_code(env, plugins) as code:
        choices = _choices(code.overrides, overrides, seed)
        space = Space(config_source(config), choices, name, folder)
        require_extra("optuna", "tune", "tune")
        from opencda_marl.runs.tune import tuning

        words = ["tune", named_config(config), *map(choices_text, choices)]
        options = {"trials": trials, "seeds": seeds, "name": name, "out": folder}
        command = command_line(words, **options, plugin=code.plugins)
        base = Request(space.base, folder, plugins=code.plugins)
        return tuning.tune(space, trials, seeds, base, pool, command)


def export(
    policy: AnyPolicy,
    *,
    env: Any = None,
    out: FilePath = ".",
    plugins: Sequence[FilePath] = (),
    unshielded: bool = False,
) -> dict[str, Any]:
    """Write a neural policy under `out` as an ONNX model, with a description of its inputs.

    The result has the paths `onnx` and `description`. With teams, `teams` has them for each. A
    model holds no shield, so a policy that learnt behind it needs `unshielded=True`.
    """
    require_writable(naming.output_folder(out) / "exports")
    for module in ("onnx", "onnxscript", "onnxruntime"):
        require_extra(module, "onnx", "export --onnx")
    loaded = load(policy, env=env, out=out, plugins=plugins, unshielded=unshielded)
    with supplying(loaded.code.make_env):
        from opencda_marl.runs.exporting import export_onnx

        return export_onnx(loaded, naming.output_folder(out))


def _choices(env: Sequence[Override], given: Overrides, seed: int | None) -> list[list[Override]]:
    """For each key, the values to try."""
    layers = env, given, if_given("training.seed", seed)
    return [choices for layer in layers for choices in read_choices(layer)]


def _pool(ray: str | None, jobs: int | None, progress: bool | Reporter) -> "Pool":
    from opencda_marl.runs.sweep.pool import Pool

    return Pool(ray, None if jobs is None else count("jobs", jobs, 1), reporter_for(progress))


@contextmanager
def _request(
    policy: AnyPolicy,
    overrides: Sequence[Override],
    env: Any,
    out: FilePath,
    plugins: Sequence[FilePath],
) -> Iterator[Request]:
    folder = naming.output_folder(out)
    given = identify(policy, folder)
    with users_code(env, plugins, [given]) as code:
        settings = [*code.overrides, *overrides]
        yield requests_to_test({"": given.source}, settings, folder, code.plugins)[""]
