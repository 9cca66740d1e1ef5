"""OpenCDA-MARL's JSON format for arrivals. Poses are in CARLA's frame, with angles in degrees."""

import json
from collections import Counter
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from opencda_marl.errors import InputError
from opencda_marl.support.files import version_of
from opencda_marl.support.settings import Count, Number

VERSION = "1.0"
MAX_BYTES, MAX_EVENTS = 100_000_000, 100_000
MAX_VALUES = 50 * MAX_EVENTS  # parsing allocates them all before anything can be checked

_Step = Annotated[Count, Field(le=10**9)]
_Coordinate = Annotated[Number, Field(ge=-1e9, le=1e9)]


class _Part(BaseModel):
    """Labels that have no use here are ignored."""

    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)


class _Location(_Part):
    x: _Coordinate
    y: _Coordinate


class _Rotation(_Part):
    yaw: _Coordinate


class Transform(_Part):
    location: _Location
    rotation: _Rotation


class Event(_Part):
    spawn_step: _Step
    target_speed: Annotated[Number, Field(ge=0)] | None = None
    spawn_transform: Transform
    destination_transform: Transform
    vehicle_id: str | None = None
    flow_name: Annotated[str, Field(max_length=1000)] | None = None


class _File(_Part):
    version: str = VERSION
    total_events: Count | None = None
    events: list[Event] = Field(min_length=1, max_length=MAX_EVENTS)
    # OpenCDA-MARL writes neither of these.
    total_steps: _Step | None = None
    tick_s: Annotated[Number, Field(gt=0, le=1)] | None = None


class TimedEvents(NamedTuple):
    events: list[Event]
    due: np.ndarray  # the tick of each event
    ticks: int  # the length of the period in which cars arrive


def timed_events(path: Path, tick_s: float, usual_ticks: int) -> TimedEvents:
    """Read a file in ticks of `tick_s`. If it states no length, it lasts at least `usual_ticks`."""
    content = _read(path, version_of(path))
    scale = (content.tick_s or tick_s) / tick_s
    due = (scale * np.array([event.spawn_step for event in content.events]) + 1e-6).astype(np.int64)
    stated = round(scale * content.total_steps) if content.total_steps else usual_ticks
    return TimedEvents(content.events, due, max(stated, int(due.max()) + 1))


@lru_cache(maxsize=1)
def _read(path: Path, _version: object) -> _File:
    try:
        with path.open("rb") as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise ValueError(f"larger than the limit of {MAX_BYTES:,} bytes")
        if sum(map(text.count, b",[{")) > MAX_VALUES:
            raise ValueError(f"more than the limit of {MAX_VALUES:,} values")
        content = _File.model_validate(json.loads(text, object_pairs_hook=_once_each))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: not valid JSON: {error.msg}") from error
    except ValidationError as error:
        problem = error.errors()[0]
        place = "".join(f"[{k}]" if isinstance(k, int) else f".{k}" for k in problem["loc"])
        cause = "must be an object" if problem["type"] == "model_type" else problem["msg"]
        raise InputError(f"{path}: {place.lstrip('.') or 'the recording'}: {cause}") from error
    except RecursionError as error:
        raise InputError(f"{path}: its lists or objects are nested too deeply") from error
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error
    if content.version.strip().partition(".")[0] != VERSION.partition(".")[0]:
        raise InputError(f"{path} has version {content.version}, and this release reads {VERSION}")
    if content.total_events not in (None, len(content.events)):
        raise InputError(
            f"{path}: total_events is {content.total_events}, but there are {len(content.events)}"
        )
    return content


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    section = dict(pairs)
    if len(section) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"an object has the key '{key}' twice")
    return section
