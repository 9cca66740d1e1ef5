"""Loads the policy that shares the road with the tested one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, cast

from opencda_marl.config import Config
from opencda_marl.config.overrides import Override
from opencda_marl.contracts.world import Policy, World
from opencda_marl.errors import InputError
from opencda_marl.runs.naming import request_to_test
from opencda_marl.runs.request import Request
from opencda_marl.support.plugins import is_reference
from opencda_marl.worlds import kind_of
from opencda_marl.worlds.traffic.config import IntersectionConfig

if TYPE_CHECKING:
    from opencda_marl.worlds.traffic.world import IntersectionWorld


def second_request(request: Request) -> Request | None:
    """The policy that `env.second_policy` names, on the request's road."""
    config, env = request.config, request.config.env
    if not isinstance(env, IntersectionConfig) or not (name := env.second_policy):
        return None
    try:
        driver = [Override.of("driver", name)] if is_reference(name) else []
        second = request_to_test(
            "vanilla" if driver else name, driver, request.out, request.plugins
        )
        own = second.config.env
        if not isinstance(own, IntersectionConfig) or not own.automated_share:
            raise InputError("it drives no automated cars; env.automated_share mixes in people")
        kept = {key: getattr(own, key) for key in ("cues", "decision_ticks", "cruise_speed_kmh")}
        moved = config.with_env(**kept, second_policy=None, second_share=own.second_share).env
        _require_one_road(env, own, second.config.driver is None)
        for key, cause in kind_of(moved).problems(trains=False, mix={}):
            raise InputError(f"{key} {cause}")
    except InputError as error:
        raise InputError(f"env.second_policy cannot be {name}: {error}") from error
    return replace(second, config=second.config.model_copy(update={"env": moved}))


def _require_one_road(env: IntersectionConfig, own: IntersectionConfig, is_trained: bool) -> None:
    if own.shield and not env.shield:
        raise InputError("it drives behind the shield, which needs env.shield=true for all cars")
    if is_trained and own.vehicle != env.vehicle:
        raise InputError(f"its vehicle is {own.vehicle.label}, and the road's {env.vehicle.label}")
    if is_trained and (own.tick_s != env.tick_s or own.decision_ticks % env.control_ticks):
        raise InputError(
            f"it decides every {own.decision_ticks} ticks of {own.tick_s:g} s, and cars on this "
            f"road can decide only every {env.control_ticks} ticks of {env.tick_s:g} s"
        )


def shared_road(world: World, configs: Sequence[Config], policies: Sequence[Policy]) -> Policy:
    from opencda_marl.worlds.traffic.drivers.shared_road import SharedRoad, Sharer

    junction, sharers = cast("IntersectionWorld", world), []
    for config, policy in zip(configs, policies, strict=True):
        is_built_in = config.driver is not None and not is_reference(config.driver)
        ticks = junction.config.control_ticks if is_built_in else config.kind.spec.decision_ticks
        sharers.append(Sharer(policy, ticks, is_rule=config.driver is not None))
    return SharedRoad(sharers, junction)
