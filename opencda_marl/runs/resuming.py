"""Whether a training command continues an earlier run."""

import hashlib
import logging
from collections.abc import Mapping
from typing import Any

from opencda_marl.config import Config
from opencda_marl.config.layers import differences
from opencda_marl.config.schema import WandbConfig
from opencda_marl.core.marl.checkpoint import CheckpointManager
from opencda_marl.errors import CheckpointError, InputError
from opencda_marl.runs.request import Request
from opencda_marl.storage.checkpoint_file import Checkpoint
from opencda_marl.storage.metadata import read_metadata
from opencda_marl.support.plugins import with_local_imports

log = logging.getLogger(__name__)

# A change to these keys does not make it another run.
_INCIDENTAL = {
    "name",
    "description",
    "training.device",
    "training.precision",
    "training.load_checkpoint",  # compared as the initial weights
    "logging.level",
}
_BUDGET = {"training.total_timesteps", "training.total_episodes"}
# --resume may also change how long the run goes on, and how it is saved and tested.
_ADJUSTABLE = {
    *_BUDGET,
    "training.eval_freq",
    "training.checkpoint_freq",
    "training.checkpoint_episodes",
    "training.metrics_episodes",
    "training.keep_checkpoints",
    "training.convergence.stop",
    "evaluation.episodes",
    "tensorboard.enabled",
    *(f"wandb.{key}" for key in WandbConfig.model_fields),
}


def resume_point(request: Request, config: Config) -> Checkpoint | None:
    """The checkpoint to carry on from, or None to start anew. `config` must list its features."""
    paths = request.paths
    saved = paths.latest.exists() or bool(paths.episodes())
    if request.resume and not saved and not stopped_before_saving(request, config):
        raise CheckpointError(f"there is no {paths.latest} to resume")
    if request.fresh or not saved or not (request.resume or _is_unfinished(request)):
        return None
    try:
        checkpoint = CheckpointManager(config, request.out).read("latest")
    except CheckpointError as error:
        raise CheckpointError(
            f"{error}. Add --fresh to move the run aside and start anew."
        ) from error
    changes = changed_keys(checkpoint.config, config)
    if not request.resume:
        return checkpoint if checkpoint.trainer is not None and not changes else None
    if checkpoint.trainer is None:
        raise CheckpointError(
            f"{checkpoint.source} was not saved by a run; start from it with --checkpoint"
        )
    for key in sorted(changes.keys() - _ADJUSTABLE):
        was, now = changes[key]
        raise InputError(f"cannot resume '{config.name}': {key} was {was} and is now {now}")
    for name in edited_inputs(request):
        log.warning("%s has changed since this run began", name)
    spent = config.training.progress(checkpoint.timesteps, checkpoint.episodes) >= 1
    if spent and changes.keys() & _BUDGET:
        unit = "episodes" if config.training.total_episodes else "timesteps"
        raise InputError(
            f"training.total_{unit} must be above the {getattr(checkpoint, unit):,} already trained"
        )
    return checkpoint


def stopped_before_saving(request: Request, config: Config) -> bool:
    """Whether this very run has begun here, and left nothing to carry on from."""
    paths = request.paths
    if request.fresh or paths.latest.exists() or paths.episodes():
        return False
    return _metadata(request).get("config") == config.plain() and _is_unfinished(request)


def finished_as_configured(request: Request) -> bool:
    metadata = _metadata(request)
    if not (metadata.get("finished") and request.paths.best.exists()):
        return False
    if metadata.get("initial_weights") != initial_weights(request):
        return False
    if edited_inputs(request):
        return False
    # The metadata has the latest config: --resume may have changed it after the best was saved.
    return not changed_keys(metadata.get("config", {}), request.config.with_default_features())


def _is_unfinished(request: Request) -> bool:
    """Whether the run is unfinished, and began from the same weights and input files."""
    metadata, weights = _metadata(request), initial_weights(request)
    same = metadata.get("initial_weights", weights) == weights
    return same and not metadata.get("finished") and not edited_inputs(request)


def origin(request: Request) -> dict[str, Any]:
    """For the metadata: what a run starts from, besides its config."""
    own = request.paths.checkpoints.resolve()  # left out, since these change as the run trains
    files = request.input_files
    for plugin in [file for file in files.values() if file.suffix == ".py"]:
        files |= {str(file): file for file in with_local_imports(plugin) if file != plugin}
    digests = {
        name: hashlib.sha256(file.read_bytes()).hexdigest()
        for name, file in files.items()
        if not file.resolve().is_relative_to(own)
    }
    return {"initial_weights": initial_weights(request), "inputs": digests}


def edited_inputs(request: Request) -> list[str]:
    """The input files that changed since the run began. One without a digest has not."""
    then, now = _metadata(request).get("inputs", {}), origin(request)["inputs"]
    return [name for name, digest in now.items() if then.get(name, digest) != digest]


def _metadata(request: Request) -> dict[str, Any]:
    try:
        return read_metadata(request.paths)
    except CheckpointError as error:
        log.debug("%s", error)  # the run reports it as it writes a new one
        return {}


def initial_weights(request: Request) -> str | None:
    return None if request.checkpoint is None else str(request.checkpoint)


def changed_keys(earlier: Mapping[str, Any], config: Config) -> dict[str, tuple[Any, Any]]:
    """The earlier and the present value of each key that would make it another run."""
    incidental = _INCIDENTAL | {f"env.{key}" for key in config.kind.key_roles.incidental}
    changed = differences(earlier, config.plain())
    return {key: values for key, values in changed.items() if key not in incidental}
