"""The checkpoint format: tensors and plain values only, so that loading never runs code."""

import io
import pickle
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch

from opencda_marl.config import Config
from opencda_marl.config.stored import read_stored
from opencda_marl.core.files import atomic_write
from opencda_marl.core.plugins import Reference, describe_failure, map_references, short_name
from opencda_marl.envs import BUILT_IN
from opencda_marl.errors import CheckpointError

FORMAT_VERSION = 1
MAIN_POLICY = "main"

# Tags for NumPy values, which `weights_only` loading does not allow as such.
_ARRAY, _RECORDS = "__array__", "__records__"
# Settings that give the weights their meaning without showing in their shapes.
_MEANINGS = ("features", "context_features", "max_neighbours", "bins", "speed_actions_mps")


class Learner(Protocol):
    config: Config
    timesteps: int
    updates: int
    episodes: int

    def weights(self) -> dict[str, Any]: ...
    def load_weights(self, weights: Any) -> None: ...
    def state_dict(self) -> dict[str, Any]: ...
    def load_state_dict(self, state: Any) -> None: ...


@dataclass(frozen=True)
class Checkpoint:
    config: dict[str, Any]  # plain, and not to be loaded before `config.stored.adopt` allows it
    policies: dict[str, Any]  # weights, by name
    timesteps: int
    updates: int
    episodes: int
    score: list[float] | None = None  # higher is better, compared entry by entry
    learner: dict[str, Any] | None = None  # optimisers, memory and random streams
    trainer: dict[str, Any] | None = None  # worlds and metrics
    source: Path | None = None

    @classmethod
    def of(cls, learner: Learner, *, weights_only: bool = False, **extra: Any) -> "Checkpoint":
        return cls(
            config=learner.config.plain(),
            policies={MAIN_POLICY: learner.weights()},
            timesteps=learner.timesteps,
            updates=learner.updates,
            episodes=learner.episodes,
            learner=None if weights_only else learner.state_dict(),
            **extra,
        )

    def write(self, *paths: Path) -> None:
        content = {name: getattr(self, name) for name in _stored_fields()}
        content["format_version"] = FORMAT_VERSION
        # Through memory: torch's own writer reports a full disk as an internal assertion.
        data = io.BytesIO()
        torch.save(_to_tensors(content), data)
        for path in paths:
            with atomic_write(path) as file:
                file.write(data.getbuffer())

    @classmethod
    def read(cls, path: Path) -> "Checkpoint":
        return cls.parse(load_tensors(path), path)

    @classmethod
    def parse(cls, content: Any, path: Path) -> "Checkpoint":
        version = content.get("format_version") if isinstance(content, dict) else None
        if not isinstance(version, int):
            raise CheckpointError(f"{path} is not an opencda-marl checkpoint")
        if version > FORMAT_VERSION:
            raise CheckpointError(
                f"{path} has format version {version}, and this release reads up to "
                f"{FORMAT_VERSION}; upgrade opencda-marl"
            )
        try:
            stored = {name: _from_tensors(content[name]) for name in _stored_fields()}
            stored["config"] = read_stored(stored["config"])
            return cls(**stored, source=path)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise CheckpointError(f"{path} is damaged: {describe_failure(error)}") from error

    def restore(self, learner: Learner, *, weights_only: bool = False) -> None:
        names = self.config["MARL"]["algorithm"], learner.config.MARL.algorithm
        trained, wanted = map(short_name, names)
        if trained != wanted:
            raise CheckpointError(f"{self.source} was trained with {trained}, not {wanted}")
        self.require_same_world(learner.config)
        self.require_same_inputs(learner.config)
        try:
            learner.load_weights(self.policies[MAIN_POLICY])
            if self.learner is not None and not weights_only:
                learner.load_state_dict(self.learner)
        except (KeyError, TypeError, ValueError) as error:
            raise CheckpointError(f"{self.source} does not fit this config: {error}") from error

    def require_same_world(self, config: Config) -> None:
        """Among the built-in worlds, where equal sizes would be a coincidence."""
        trained, wanted = self.config["env"]["name"], config.env.name
        if trained != wanted and {trained, wanted} <= BUILT_IN.keys():
            raise CheckpointError(f"{self.source} is for the {trained}, not the {wanted}")

    def require_same_inputs(self, config: Config, keys: tuple[str, ...] = _MEANINGS) -> None:
        stored, given = (
            map_references(
                marl.get(marl["algorithm"], marl.get("custom")), Reference.without_folder
            )
            for marl in (self.config["MARL"], config.plain()["MARL"])
        )
        for key in keys:
            if stored.get(key) != given.get(key):
                raise CheckpointError(
                    f"{self.source} was trained with {key} {stored.get(key)}, "
                    f"but the config has {given.get(key)}"
                )


def _stored_fields() -> list[str]:
    return [field.name for field in fields(Checkpoint) if field.name != "source"]


def require_same_shapes(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
    for name in sorted(stored.keys() | wanted.keys()):
        has, needs = (tuple(w[name].shape) if name in w else "absent" for w in (stored, wanted))
        if has != needs:
            raise ValueError(f"{name} is {has} in the file and {needs} here")
        if not torch.as_tensor(stored[name]).isfinite().all():
            raise ValueError(f"{name} holds NaN or infinity")


def load_tensors(path: Path, member: io.BytesIO | None = None) -> Any:
    """What `torch.save` wrote to a file, or to a `member` taken from it, if it is plain data."""
    if not path.is_file():
        raise CheckpointError(f"{path}: no such checkpoint file")
    try:
        # torch does not verify the archive's checksums, and would load flipped bits as weights.
        with zipfile.ZipFile(member or path) as archive:
            if (damaged := archive.testzip()) is not None:
                raise zipfile.BadZipFile(f"bad checksum in {damaged}")
        if member is not None:
            member.seek(0)
        return torch.load(member or path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise CheckpointError(
            f"{path} holds pickled Python objects, which could run code; it was not loaded"
        ) from error
    except Exception as error:  # a damaged archive can fail in almost any way
        cause = str(error).partition("\n")[0]
        raise CheckpointError(f"{path} is damaged or not a checkpoint: {cause}") from error


def _to_tensors(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _to_tensors(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_tensors(item) for item in value]
    if isinstance(value, np.ndarray):
        if value.dtype.names:
            return {
                _RECORDS: {name: torch.tensor(value[name].copy()) for name in value.dtype.names}
            }
        return {_ARRAY: torch.from_numpy(np.ascontiguousarray(value))}
    if isinstance(value, torch.Tensor):
        return value.detach().cpu()
    return value.item() if isinstance(value, np.generic) else value


def _from_tensors(value: Any) -> Any:
    if isinstance(value, list):
        return [_from_tensors(item) for item in value]
    if not isinstance(value, dict):
        return value
    if _ARRAY in value:
        return value[_ARRAY].numpy()
    if _RECORDS in value:
        columns = {name: tensor.numpy() for name, tensor in value[_RECORDS].items()}
        dtype = [(name, column.dtype) for name, column in columns.items()]
        return np.asarray(np.rec.fromarrays(columns.values(), dtype))
    return {key: _from_tensors(item) for key, item in value.items()}
