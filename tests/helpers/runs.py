"""Configs and runs that are small enough for a test."""

import torch

import opencda_marl as marl
from opencda_marl.config import resolve

_NETWORK = "lstm_hidden: 8, hidden_dims: [16, 16], batch_size: 16"
_REPLAY = f"{_NETWORK}, memory_size: 2000, warmup_steps: 200, train_freq: 64"
_SMALL = {
    "td3": _REPLAY,
    "sac": _REPLAY,
    "dqn": f"{_REPLAY}, target_update_freq: 4",
    "q_learning": "learning_rate: 0.5",
    "mappo": "lstm_hidden: 8, hidden_dims: [16, 16], n_steps: 128, batch_size: 64",
}
_EAGER = {
    "td3": ["MARL.td3={learning_rate_actor: 0.02, learning_rate_critic: 0.02, train_freq: 8}"],
    "sac": ["MARL.sac={learning_rate_actor: 0.02, learning_rate_critic: 0.02, train_freq: 8}"],
    "dqn": ["MARL.dqn={learning_rate: 0.02, train_freq: 8}"],
    "mappo": ["MARL.mappo={learning_rate_actor: 0.01, n_steps: 64, batch_size: 64}"],
}


def small(algorithm):
    """Overrides that choose an algorithm and make it tiny."""
    return [f"MARL.algorithm={algorithm}", f"MARL.{algorithm}={{{_SMALL[algorithm]}}}"]


SMALL_NETWORK = [*small("td3"), "training.device=cpu", "training.precision=float32"]
# A whole run at the intersection in half a second.
TINY = [
    *SMALL_NETWORK,
    "env.num_worlds=8",
    "env.decision_ticks=10",
    "env.max_steps=100",
    "env.drain_steps=260",
    "training.total_timesteps=2400",
    "training.eval_freq=1200",
    "training.checkpoint_freq=600",
    "evaluation.episodes=2",
    "evaluation.validation_episodes=2",
]


def tiny_config(*overrides, preset="td3_guided"):
    """That preset has the algorithm's plain defaults, which the others change."""
    return resolve(preset, [*TINY, *overrides])


def brief_run(algorithm, out, *overrides, timesteps=200, **arguments):
    """A tiny learner in an outside environment."""
    settings = [
        *small(algorithm),
        "env.num_worlds=2",
        f"training={{total_timesteps: {timesteps}, eval_freq: {timesteps // 2}, device: cpu}}",
        "evaluation={episodes: 4, validation_episodes: 2}",
        "tensorboard.enabled=no",
        *_EAGER.get(algorithm, ()),
        *overrides,
    ]
    config = {"name": "brief", "env": {"name": "gymnasium:CartPole-v1"}}
    return marl.train(config, settings, out=out, progress=False, **arguments)


def same_weights(a, b):
    return a.keys() == b.keys() and all(
        torch.equal(torch.as_tensor(a[name]), torch.as_tensor(b[name])) for name in a
    )
