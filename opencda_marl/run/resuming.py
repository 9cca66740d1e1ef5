"""Whether a training command continues an earlier run."""

from collections.abc import Iterator, Mapping
from typing import Any

from opencda_marl.config import Config
from opencda_marl.config.schema import WandbConfig
from opencda_marl.core.marl.checkpoint import CheckpointManager
from opencda_marl.core.marl.checkpoint_file import Checkpoint
from opencda_marl.errors import CheckpointError, InputError
from opencda_marl.run.request import Request

# These do not make it another run.
_INCIDENTAL = {"name", "description", "training.device", "training.precision"}
_BUDGET = "training.total_timesteps"
# --resume may also change how long the run goes on, and how it is saved and tested.
_ADJUSTABLE = {
    _BUDGET,
    "training.eval_freq",
    "training.checkpoint_freq",
    "training.keep_checkpoints",
    "training.convergence.stop",
    "evaluation.episodes",
    "tensorboard.enabled",
    *(f"wandb.{key}" for key in WandbConfig.model_fields),
}


def resume_point(request: Request, config: Config) -> Checkpoint | None:
    """The checkpoint to carry on from, or None to start anew. `config` names its features."""
    paths = request.paths
    saved = paths.latest.exists() or bool(paths.episodes())
    if request.resume and not saved:
        raise CheckpointError(f"there is no {paths.latest} to resume")
    if request.fresh or not saved:
        return None
    try:
        metadata = paths.read_metadata()
        same_start = metadata.get("initial_weights") == initial_weights(request)
        if not request.resume and (metadata.get("finished") or not same_start):
            return None
        checkpoint = CheckpointManager(config, request.out).read("latest")
    except CheckpointError as error:
        raise CheckpointError(
            f"{error}. Add --fresh to move the run aside and start anew."
        ) from error
    changes = _changes(checkpoint.config, config)
    if not request.resume:
        return checkpoint if checkpoint.trainer is not None and not changes else None
    if checkpoint.trainer is None:
        raise CheckpointError(
            f"{checkpoint.source} was not saved by a run; start from it with --checkpoint"
        )
    for key in sorted(changes.keys() - _ADJUSTABLE):
        was, now = changes[key]
        raise InputError(f"cannot resume '{config.name}': {key} was {was} and is now {now}")
    if _BUDGET in changes and config.training.total_timesteps <= checkpoint.timesteps:
        raise InputError(f"{_BUDGET} must be above the {checkpoint.timesteps:,} already trained")
    return checkpoint


def initial_weights(request: Request) -> str | None:
    return None if request.checkpoint is None else str(request.checkpoint)


def _changes(earlier: Mapping[str, Any], config: Config) -> dict[str, tuple[Any, Any]]:
    was, now = (dict(_flattened(plain)) for plain in (earlier, config.plain()))
    keys = (was.keys() | now.keys()) - _INCIDENTAL
    return {key: (was.get(key), now.get(key)) for key in keys if was.get(key) != now.get(key)}


def _flattened(section: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in section.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
