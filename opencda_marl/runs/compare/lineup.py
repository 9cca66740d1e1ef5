"""The requests of a comparison: each name's own, and then all of them on one scenario."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from opencda_marl.config import Config
from opencda_marl.config.overrides import Override
from opencda_marl.config.presets import presets
from opencda_marl.config.resolving import chosen_in
from opencda_marl.errors import InputError
from opencda_marl.runs.compare.scenarios import by_precedence, on_equal_terms, on_one_scenario
from opencda_marl.runs.naming import (
    WITH_SHIELD,
    Tested,
    config_file_named,
    names_something,
    request_to_test,
    run_named,
)
from opencda_marl.runs.request import Request
from opencda_marl.support.plugins import is_reference
from opencda_marl.worlds.kinds import DEFAULT_WORLD, KINDS

if TYPE_CHECKING:
    from opencda_marl.storage.checkpoint_file import Checkpoint


class Against(NamedTuple):
    """A scenario key that the user varies."""

    key: str  # within `env`
    requests: Mapping[Any, Mapping[str, Request]]  # by its value, and then by label


def lineup(
    named: Mapping[str, Tested],
    overrides: Sequence[Override],
    out: Path,
    plugins: tuple[str, ...],
    varied: Sequence[Override] = (),
) -> tuple[dict[str, Request], Against | None]:
    """Returns the request for each label, which does not depend on the order of the names."""
    if not named:
        raise InputError("name what to compare, as in: compare mappo traffic_light reservation")
    files = {label: config_file_named(name) for label, name in named.items()}
    chosen = {label: chosen_in(file) for label, file in files.items() if file}
    loaded: dict[str, Checkpoint | None] = {}  # so that each file is read once for all values
    tables = []
    for changes in ([], *([override] for override in varied)):
        requests = requests_to_test(named, [*overrides, *changes], out, plugins, loaded)
        loaded = {label: request.loaded for label, request in requests.items()}
        configs = {label: request.config for label, request in requests.items()}
        shared = on_one_scenario(configs, chosen, announce=not changes)
        tables.append({label: replace(requests[label], config=shared[label]) for label in named})
    everyone = [request.config for table in tables for request in table.values()]
    users = [*(override.layer for override in (*overrides, *varied)), *chosen.values()]
    user_keys = {".".join(path) for layer in users for path in layer.leaves()}
    terms = on_equal_terms(everyone, user_keys)
    main, *along = (
        {label: replace(request, config=terms(request.config)) for label, request in table.items()}
        for table in tables
    )
    by_value: dict[Any, Mapping[str, Request]] = {}
    for override, table in zip(varied, along, strict=True):
        if (value := _value_of(override, [each.config for each in table.values()])) in by_value:
            raise InputError(f"--against has {override} twice; list each value once")
        by_value[value] = table
    return main, Against(varied[0].key.removeprefix("env."), by_value) if varied else None


def requests_to_test(
    named: Mapping[str, Tested],
    overrides: Sequence[Override],
    out: Path,
    plugins: tuple[str, ...],
    loaded: "Mapping[str, Checkpoint | None] | None" = None,
) -> dict[str, Request]:
    """Each in its own scenario. A driver that has no preset borrows the scenario of another."""

    def request(name: Tested, label: str | None, *more: Override) -> Request:
        checkpoint = loaded.get(label) if loaded and label else None
        return request_to_test(name, [*overrides, *more], out, plugins, checkpoint)

    bare = {label: str(name) for label, name in named.items() if _is_bare(name, out)}
    requests = {label: request(name, label) for label, name in named.items() if label not in bare}
    worlds = [each.config for each in requests.values()]
    drivers = {label: name for label, name in bare.items() if _is_driver(name, worlds)}
    requests |= {
        label: request(name, label) for label, name in bare.items() if label not in drivers
    }
    hosts = by_precedence({label: each.config for label, each in requests.items()})
    for label, name in drivers.items():
        driver = name.removesuffix(WITH_SHIELD)
        able = [host for host in hosts if _drives_in(driver, requests[host].config)] or hosts
        host = named[able[0]] if able else _first_preset_for(driver)
        if isinstance(host, str) and not run_named(host, out):
            host = host.removesuffix(WITH_SHIELD)
        shield = [Override.of("env.shield", True)] * (name != driver)
        host_label = able[0] if able else None
        requests[label] = request(host, host_label, Override.of("driver", driver), *shield)
    return {label: requests[label] for label in named}


def _value_of(override: Override, configs: Sequence[Config]) -> bool | float | str:
    """The value with the type that a config gives it. Some configs may have kept their own."""
    values = [override.typed_in(config.plain()) for config in configs]
    asked = str(override.value).lower()
    return next((value for value in values if str(value).lower() == asked), values[0])


def _is_bare(name: Tested, out: Path) -> bool:
    """Whether it names no file or run, so that it can only be a preset or a driver."""
    if not isinstance(name, str) or names_something(name, out):
        return False
    name = name.removesuffix(WITH_SHIELD)
    return is_reference(name) or name.isidentifier()


def _is_driver(name: str, worlds: Sequence[Config]) -> bool:
    name = name.removesuffix(WITH_SHIELD)
    if name in presets():  # a user's world may have a driver with the name of a preset
        return any(name in c.kind.drivers and c.env.name not in KINDS for c in worlds)
    built_in = any(name in kind.drivers for kind in KINDS.values())
    return built_in or is_reference(name) or any(name in c.kind.drivers for c in worlds)


def _drives_in(driver: str, config: Config) -> bool:
    return is_reference(driver) or driver in config.kind.drivers


def _first_preset_for(driver: str) -> str:
    kind = next((kind for kind in KINDS.values() if driver in kind.drivers), KINDS[DEFAULT_WORLD])
    usual = type(kind)(kind.Config.model_validate({}))  # of a battle's echelons, the brigade
    return str(usual.report.first_preset)
