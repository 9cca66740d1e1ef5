"""The checkpoint format: tensors and plain values only, so that loading never runs code."""

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import torch

from opencda_marl.config import Config
from opencda_marl.config.stored import Stored
from opencda_marl.errors import CheckpointError, InputError
from opencda_marl.storage.tensor_file import NOT_FROM_1X, from_tensors, load_tensors, to_tensors
from opencda_marl.storage.upgrade import FORMAT_VERSION, upgrade, upgrade_experience
from opencda_marl.support.files import atomic_write, located
from opencda_marl.support.plugins import describe_failure, short_name

MAIN_POLICY, SUBORDINATES = "main", "subordinates"

_ITS_OWN_CONFIG = (
    "To use the checkpoint's own config, give --checkpoint without -t, or in Python build "
    "MARLManager(opencda_marl.load(CHECKPOINT).config)"
)
_STATE_ERRORS = (LookupError, TypeError, ValueError, AttributeError, RuntimeError, ArithmeticError)
_FIELD_TYPES = {
    **dict.fromkeys(("config", "policies"), dict),
    **dict.fromkeys(("timesteps", "updates", "episodes"), int),
    **dict.fromkeys(("learner", "trainer"), dict | None),
    "score": list | None,
}


class Learner(Protocol):
    config: Config

    @property
    def timesteps(self) -> int: ...
    @property
    def updates(self) -> int: ...
    @property
    def episodes(self) -> int: ...

    def saved_policy(self) -> dict[str, Any]: ...
    def load_policy(self, policy: Any) -> None: ...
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
    stored_version: int = FORMAT_VERSION

    @classmethod
    def of(
        cls,
        learner: Learner,
        *,
        weights_only: bool = False,
        below: "Checkpoint | None" = None,
        **extra: Any,
    ) -> "Checkpoint":
        """`below` is the echelon under it in a chain of command, with any under that."""
        chain = {} if below is None else {SUBORDINATES: below._as_subordinates()}
        return cls(
            config=learner.config.plain(),
            policies={MAIN_POLICY: learner.saved_policy(), **chain},
            timesteps=learner.timesteps,
            updates=learner.updates,
            episodes=learner.episodes,
            learner=None if weights_only else learner.state_dict(),
            **extra,
        )

    @property
    def stored(self) -> Stored:
        return Stored(self.config, self.source)

    def subordinates(self) -> "Checkpoint":
        """The echelon under it, whose weights it holds."""
        with self.must_fit():
            below = self.policies[SUBORDINATES]
            return Checkpoint(below["config"], below["policies"], 0, 0, 0, source=self.source)

    def _as_subordinates(self) -> dict[str, Any]:
        return {"config": self.config, "policies": self.policies}

    def write(self, *paths: Path) -> None:
        content = {name: getattr(self, name) for name in _FIELD_TYPES}
        content["format_version"] = FORMAT_VERSION
        # Through memory: torch's own writer reports a full disk as an internal assertion.
        data = io.BytesIO()
        torch.save(to_tensors(content), data)
        for path in paths:
            with atomic_write(path) as file:
                file.write(data.getbuffer())

    def copy_to(self, path: Path) -> None:
        """Copy the file that it was read from, which may be in an earlier format."""
        assert self.source is not None
        with atomic_write(path) as file:
            file.write(self.source.read_bytes())

    @classmethod
    def read(cls, path: Path) -> "Checkpoint":
        return cls.parse(load_tensors(located(path)), path)

    @classmethod
    def parse(cls, content: Any, path: Path) -> "Checkpoint":
        version = content.get("format_version") if isinstance(content, dict) else None
        if not isinstance(version, int):
            raise CheckpointError(f"{path} is not an opencda-marl checkpoint. {NOT_FROM_1X}")
        if version > FORMAT_VERSION:
            raise CheckpointError(
                f"{path} has format version {version}, and this release reads up to "
                f"{FORMAT_VERSION}; upgrade opencda-marl"
            )
        try:
            stored = {name: from_tensors(content[name]) for name in _FIELD_TYPES}
            for name, kind in _FIELD_TYPES.items():
                if not isinstance(stored[name], kind):
                    raise TypeError(f"its {name} is a {type(stored[name]).__name__}")
            stored["score"] = stored["score"] and [float(entry) for entry in stored["score"]]
            stored = upgrade(stored, version)
            fields = {name: stored[name] for name in _FIELD_TYPES}
            return cls(**fields, source=path, stored_version=version)
        except _STATE_ERRORS as error:
            raise CheckpointError(f"{path} is damaged: {describe_failure(error)}") from error

    @contextmanager
    def must_fit(self) -> Iterator[None]:
        """Report an error in loading this checkpoint's state as a fault of the file."""
        try:
            yield
        except InputError:
            raise
        except _STATE_ERRORS as error:
            cause = error if type(error) is ValueError else describe_failure(error)
            raise CheckpointError(f"{self.source} does not fit this config: {cause}") from error

    def restore(self, learner: Learner, *, weights_only: bool = False) -> None:
        """A learner never changes to suit a file, so one that does not fit is refused."""
        try:
            self._require_fit(learner.config)
            with self.must_fit():
                learner.load_policy(self.policies[MAIN_POLICY])
        except CheckpointError as error:
            raise CheckpointError(f"{error}. {_ITS_OWN_CONFIG}") from error
        if self.learner is not None and not weights_only:
            with self.must_fit():
                learner.load_state_dict(
                    upgrade_experience(self.learner, self.stored_version, learner)
                )

    def _require_fit(self, config: Config) -> None:
        names = self.config["MARL"]["algorithm"], config.MARL.algorithm
        trained, wanted = map(short_name, names)
        if trained != wanted:
            raise CheckpointError(f"{self.source} was trained with {trained}, not {wanted}")
        self.stored.require_same_world(config)
        then, now = self.config["env"], config.plain()["env"]
        for key in config.kind.key_roles.inherited:
            if then.get(key, now[key]) != now[key]:
                raise CheckpointError(
                    f"{self.source} was trained with env.{key} {then[key]}, "
                    f"but the config has {now[key]}"
                )
        self.stored.require_same_inputs(config)


def require_same_shapes(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
    for name in sorted(stored.keys() | wanted.keys()):
        has, needs = (tuple(w[name].shape) if name in w else "absent" for w in (stored, wanted))
        if has != needs:
            raise ValueError(f"{name} is {has} in the file and {needs} here")
        if not torch.as_tensor(stored[name]).isfinite().all():
            raise ValueError(f"{name} holds NaN or infinity")
