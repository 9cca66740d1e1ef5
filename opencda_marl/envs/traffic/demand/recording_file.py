"""OpenCDA-MARL's JSON format for arrivals. Poses are in CARLA's frame, with angles in degrees."""

import json
from collections import Counter
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from opencda_marl.contracts.settings import Count, Number
from opencda_marl.errors import InputError
from opencda_marl.support.files import version_of

VERSION = "1.0"
MAX_BYTES, MAX_EVENTS = 100_000_000, 100_000


class _Part(BaseModel):
    """Labels that have no use here are ignored."""

    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)


class _Location(_Part):
    x: Number
    y: Number


class _Rotation(_Part):
    yaw: Number


class Transform(_Part):
    location: _Location
    rotation: _Rotation


class Event(_Part):
    spawn_step: Annotated[Count, Field(le=10**9)]
    target_speed: Annotated[Number, Field(ge=0)] | None = None
    spawn_transform: Transform
    destination_transform: Transform
    vehicle_id: str | None = None
    flow_name: str | None = None


class _File(_Part):
    version: str = VERSION
    total_events: Count | None = None
    events: list[Event] = Field(max_length=MAX_EVENTS)


def events_in(path: Path) -> list[Event]:
    return _read(path, version_of(path))


@lru_cache(maxsize=1)
def _read(path: Path, _version: object) -> list[Event]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"larger than the limit of {MAX_BYTES:,} bytes")
        content = _File.model_validate(json.loads(path.read_bytes(), object_pairs_hook=_once_each))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: not valid JSON: {error.msg}") from error
    except ValidationError as error:
        problem = error.errors()[0]
        place = "".join(f"[{k}]" if isinstance(k, int) else f".{k}" for k in problem["loc"])
        cause = "must be an object" if problem["type"] == "model_type" else problem["msg"]
        raise InputError(f"{path}: {place.lstrip('.') or 'the recording'}: {cause}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from error
    if content.version.strip().partition(".")[0] != VERSION.partition(".")[0]:
        raise InputError(f"{path} has version {content.version}, and this release reads {VERSION}")
    if content.total_events not in (None, len(content.events)):
        raise InputError(
            f"{path}: total_events is {content.total_events}, but there are {len(content.events)}"
        )
    return content.events


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    section = dict(pairs)
    if len(section) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"an object has the key '{key}' twice")
    return section
