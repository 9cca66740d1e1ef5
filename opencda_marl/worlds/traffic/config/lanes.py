"""The value of `env.lanes`."""

from itertools import pairwise
from typing import Annotated, Any

from pydantic import BeforeValidator

from opencda_marl.support.settings import PositiveCount, keyword
from opencda_marl.worlds.traffic.config.layout import LETTERS
from opencda_marl.worlds.traffic.config.quantities import ARM_NAMES, LANES, Arm

MOST_LANES = 5  # that enter from one arm
_ORDER = "".join(LETTERS)


def _checked(value: Any) -> Any:
    """Check the value, and write each lane's letters as capitals in the order L, T, R."""
    if not isinstance(value, dict):
        if isinstance(value, bool) or str(value).strip() not in [str(lane + 1) for lane in LANES]:
            raise ValueError("must be 1, 2 or 3, or each arm's lanes, as in {north: [L, TR], ...}")
        return value
    arms = {
        keyword(arm): _lanes_of(arm, lanes) for arm, lanes in value.items() if lanes is not None
    }
    for arm in arms.keys() - ARM_NAMES:
        raise ValueError(f"has the arm {arm!r}; the arms are {', '.join(ARM_NAMES)}")
    if len(arms) < 3 or not any(arms.values()):
        raise ValueError("needs three or four arms, and a lane that enters the junction")
    return arms


def _lanes_of(arm: str, lanes: Any) -> tuple[str, ...]:
    if not isinstance(lanes, list | tuple) or len(lanes) > MOST_LANES:
        raise ValueError(f"needs a list of up to {MOST_LANES} lanes for {arm}, as in [L, T, TR]")
    for lane in lanes:
        if not (
            isinstance(lane, str) and lane.strip() and set(lane.strip().upper()) <= set(_ORDER)
        ):
            raise ValueError(
                f"has the lane {lane!r} for {arm}; write L for left, T for through and R for right"
            )
    found = tuple("".join(turn for turn in _ORDER if turn in lane.upper()) for lane in lanes)
    for inner, outer in pairwise(found):
        if _ORDER.index(inner[-1]) > _ORDER.index(outer[0]):
            raise ValueError(
                f"has the lanes {inner} and {outer} for {arm}, whose turns would cross; list the "
                "lanes from the middle of the road to the kerb"
            )
    return found


Lanes = Annotated[PositiveCount | dict[Arm, tuple[str, ...]], BeforeValidator(_checked)]
