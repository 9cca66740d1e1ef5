"""Brigade policies saved by Stable-Baselines3's PPO, read without that library.

The archive's `data` is JSON in which each pickle also stands as text. Only the text is read.
"""

import io
import json
import re
import zipfile
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from opencda_marl.core.marl.frozen.foreign_mappo import layer_sizes
from opencda_marl.core.marl.frozen.inputs import as_rows
from opencda_marl.core.marl.networks.distributions import CategoricalHead
from opencda_marl.core.marl.networks.seeding import seeded_torch
from opencda_marl.errors import CheckpointError
from opencda_marl.storage.checkpoint_file import require_same_shapes
from opencda_marl.storage.tensor_file import load_tensors
from opencda_marl.support.notices import notice
from opencda_marl.support.plugins import describe_failure
from opencda_marl.worlds.wargames.battle.constants import OPTION_NAMES
from opencda_marl.worlds.wargames.battle.spec import OBSERVATION_IN_FRAME, brigade_size

MAX_MEMBER_BYTES = 500_000_000

_ACTIVATIONS = {str(kind): kind for kind in (nn.Tanh, nn.ReLU, nn.ELU, nn.LeakyReLU, nn.SiLU)}
# Arguments that either show in the weights or do not affect how the policy acts.
_HARMLESS = {"net_arch", "ortho_init", "optimizer_class", "optimizer_kwargs", "log_std_init"}
_HIDDEN, _OF_THE_CRITIC = "mlp_extractor.policy_net", ("mlp_extractor.value_net.", "value_net.")


class PPOPolicy(nn.Module):
    takes_batches = True

    def __init__(
        self, sizes: Sequence[int], activation: type[nn.Module], battalions: int, frame: str
    ) -> None:
        super().__init__()
        self.obs_dim, self.bearing_frame = sizes[0], frame
        self.source: Path | None = None
        layers = [m for shape in pairwise(sizes) for m in (nn.Linear(*shape), activation())]
        self.mlp_extractor = nn.ModuleDict({"policy_net": nn.Sequential(*layers)})
        self._head = CategoricalHead([len(OPTION_NAMES)] * battalions)
        self.action_net = nn.Linear(sizes[-1], self._head.inputs)
        self._rng = np.random.default_rng(0)

    @torch.no_grad()
    def predict(self, observation: Any, deterministic: bool = False) -> tuple[np.ndarray, None]:
        rows, batch = as_rows(observation, self.obs_dim)
        logits = self.action_net(self.mlp_extractor["policy_net"](torch.from_numpy(rows)))
        chosen = self._head.choose(logits, None if deterministic else self._rng)
        return chosen.reshape(*batch, -1).numpy(), None


def is_ppo_archive(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            return "policy.pth" in archive.namelist()
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError):
        return False  # the reader of our own format says what is wrong with it


def read_foreign_ppo(path: Path, frame: str | None) -> PPOPolicy:
    try:
        with zipfile.ZipFile(path) as archive:
            data, tensors = (_member(archive, name) for name in ("data", "policy.pth"))
        described = json.loads(data)
    except Exception as error:  # a damaged archive can fail in almost any way
        raise CheckpointError(f"{path} is damaged: {describe_failure(error)}") from error
    weights = load_tensors(path, io.BytesIO(tensors))
    try:
        weights = {name: w for name, w in weights.items() if not name.startswith(_OF_THE_CRITIC)}
        sizes = layer_sizes(weights, _HIDDEN, stride=2)
        battalions = _battalions(described, sizes[0], len(weights["action_net.bias"]))
        frame = frame or _recorded_frame(described) or _assumed_frame(path)
        with seeded_torch(0):  # leaves the caller's generator as it was
            policy = PPOPolicy(sizes, _activation(described), battalions, frame)
        require_same_shapes(weights, policy.state_dict())
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        cause = error if isinstance(error, ValueError) else describe_failure(error)
        raise CheckpointError(
            f"{path} is not a brigade policy whose architecture can be confirmed: {cause}"
        ) from error
    policy.load_state_dict(weights)
    policy.source = path
    return policy


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    if archive.getinfo(name).file_size > MAX_MEMBER_BYTES:
        raise ValueError(f"{name} is over the limit of {MAX_MEMBER_BYTES:,} bytes")
    return archive.read(name)


def _activation(described: Mapping[str, Any]) -> type[nn.Module]:
    standard = "stable_baselines3.common.policies"
    if (module := described.get("policy_class", {}).get("__module__", standard)) != standard:
        raise ValueError(f"its policy class comes from {module}")
    stored = described.get("policy_kwargs", {})
    arguments = {name: value for name, value in stored.items() if not name.startswith(":")}
    if stored and not arguments:
        raise ValueError("its policy_kwargs are only pickled")
    activation = arguments.pop("activation_fn", str(nn.Tanh))
    if unknown := arguments.keys() - _HARMLESS:
        raise ValueError(f"its policy_kwargs set {', '.join(sorted(unknown))}")
    if activation not in _ACTIVATIONS:
        raise ValueError(f"its activation is {activation}")
    return _ACTIVATIONS[activation]


def _recorded_frame(described: Mapping[str, Any]) -> str | None:
    """`BrigadeEnv` notes the frame on its observation space, whose attributes the file lists."""
    frame = described.get("observation_space", {}).get("bearing_frame")
    if frame and frame not in OBSERVATION_IN_FRAME:
        raise ValueError(f"its bearing frame is {frame!r}")
    return frame


@cache  # so that the notice is given once
def _assumed_frame(path: Path) -> str:
    notice(
        f"{path} records no bearing frame, so it is shown the world's, as in wargames_training; "
        "env.red_bearing_frame changes that"
    )
    return "world"


def _battalions(described: Mapping[str, Any], inputs: int, logits: int) -> int:
    battalions, spare = divmod(logits, len(OPTION_NAMES))
    if spare or inputs != brigade_size(battalions):
        raise ValueError(f"no brigade has {inputs} inputs and {logits} logits")
    choices = re.findall(r"\d+", str(described.get("action_space", {}).get("nvec", "")))
    if set(choices) - {str(len(OPTION_NAMES))}:
        raise ValueError(f"its action space has {', '.join(choices)} choices")
    return battalions
