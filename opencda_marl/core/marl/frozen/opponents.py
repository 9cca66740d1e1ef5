"""Loads the files that can play Red: our checkpoints, and those of other projects."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from opencda_marl.contracts.contest import Player
from opencda_marl.core.marl.frozen.chain import load_player
from opencda_marl.core.marl.frozen.foreign_mappo import MAPPOPolicy, read_foreign_mappo
from opencda_marl.core.marl.frozen.foreign_ppo import PPOPolicy, is_ppo_archive, read_foreign_ppo
from opencda_marl.core.marl.frozen.own import BattalionPolicy, BrigadePolicy
from opencda_marl.errors import CheckpointError
from opencda_marl.storage.checkpoint_file import Checkpoint
from opencda_marl.storage.tensor_file import load_tensors
from opencda_marl.support.files import located
from opencda_marl.support.plugins import short_name
from opencda_marl.worlds.wargames.battle.opponents import battalion_player, brigade_player
from opencda_marl.worlds.wargames.battle.spec import OBSERVATION_IN_FRAME


def load_frozen_battalion_policy(
    checkpoint_path: str | Path,
    obs_dim: int | None = None,
    action_dim: int | None = None,
    state_dim: int | None = None,
    n_agents: int | None = None,
    *,
    plugins: Sequence[str] = (),
) -> MAPPOPolicy | BattalionPolicy:
    """Sizes are read from the file; those given are checked against it."""
    path = located(checkpoint_path)
    if is_ppo_archive(path):
        raise CheckpointError(f"{path} is a Stable-Baselines3 commander, not a battalion policy")
    content = load_tensors(path)
    policy: MAPPOPolicy | BattalionPolicy
    if isinstance(content, dict) and "format_version" in content:
        policy = BattalionPolicy(Checkpoint.parse(content, path), plugins)
    else:
        policy = read_foreign_mappo(content, path, n_agents)
    wanted = {"obs_dim": obs_dim, "action_dim": action_dim, "state_dim": state_dim}
    for name, size in (wanted | {"n_agents": n_agents}).items():
        if size not in (None, getattr(policy, name)):
            raise CheckpointError(f"{path} has {name} {getattr(policy, name)}, not {size}")
    return policy.requires_grad_(False).eval()


def load_frozen_brigade_policy(
    checkpoint_path: str | Path, bearing_frame: str | None = None, *, plugins: Sequence[str] = ()
) -> PPOPolicy | BrigadePolicy:
    """`bearing_frame` is for a Stable-Baselines3 file that does not record its own."""
    if bearing_frame not in (None, *OBSERVATION_IN_FRAME):
        raise ValueError(f"bearing_frame must be 'heading' or 'world'; got {bearing_frame!r}")
    path = located(checkpoint_path)
    policy: PPOPolicy | BrigadePolicy
    if is_ppo_archive(path):
        policy = read_foreign_ppo(path, bearing_frame)
    else:
        policy = BrigadePolicy(Checkpoint.read(path), plugins)
    return policy.requires_grad_(False).eval()


def load_opponent(env: Any, plugins: Sequence[str]) -> Player:
    """The player in the file that a wargame's `env` section names for Red."""
    ((key, file),) = env.opponent_files.items()
    if key == "battalion_checkpoint":
        return battalion_player(load_frozen_battalion_policy(file, plugins=plugins), env)
    if key == "brigade_checkpoint":
        policy = load_frozen_brigade_policy(file, env.red_bearing_frame, plugins=plugins)
        return brigade_player(policy, env)
    checkpoint = Checkpoint.read(located(file))
    if (game := checkpoint.config["env"]["name"]) != env.name:
        raise CheckpointError(
            f"env.{key}: {checkpoint.source} was trained in another game, the "
            f"{short_name(game)}, and cannot play the {env.name}"
        )
    return load_player(checkpoint, plugins)
