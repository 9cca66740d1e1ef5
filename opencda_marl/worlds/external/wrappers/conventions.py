"""What `reset` and `step` return, in Gymnasium's convention or in that of the older Gym."""

from collections.abc import Mapping
from typing import Any

import numpy as np

TIMED_OUT = "TimeLimit.truncated"  # how a four-value step tells a time limit from an end


class UnreadableError(ValueError):
    """An environment returned something unusable. The text completes "NAME gave ..."."""


def read_reset(result: Any) -> tuple[Any, Any]:
    """The observation and the info."""
    has_info = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping)
    return result if has_info else (result, {})


def read_step(result: Any) -> tuple[Any, Any, Any, Any, Any]:
    """Observation, reward, terminated, truncated and info; each may be a dict by agent."""
    if not isinstance(result, tuple | list) or len(result) not in (4, 5):
        got = f"{len(result)} values" if isinstance(result, tuple | list) else repr(result)[:60]
        raise UnreadableError(f"{got} from its step, where there should be five")
    if len(result) == 5:
        return tuple(result)
    observation, reward, done, info = result
    if isinstance(done, Mapping):
        cut = {agent: bool(over) and _timed_out(info.get(agent)) for agent, over in done.items()}
        ended = {agent: bool(over) and not cut[agent] for agent, over in done.items()}
        return observation, reward, ended, cut, info
    never = np.zeros_like(done, bool)
    return observation, reward, *((never, done) if _timed_out(info) else (done, never)), info


def one_number(value: Any, what: str) -> float:
    """Reads a number, or an array with one element."""
    if isinstance(value, float | int):
        return float(value)
    array = np.asarray(value)
    if array.size != 1 or array.dtype.kind not in "biuf":
        raise UnreadableError(
            f"{' '.join(repr(value).split())[:60]} as {what}, which is not one number"
        )
    return float(array.item())


def _timed_out(info: Any) -> bool:
    return isinstance(info, Mapping) and bool(info.get(TIMED_OUT))
