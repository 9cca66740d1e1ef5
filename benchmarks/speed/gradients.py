"""Whether the hand-written gradients of the LSTM and of the pooling still beat torch's own."""

import time
import timeit
from collections.abc import Callable
from typing import Any
from unittest.mock import patch

from torch import Tensor, nn

from benchmarks.bench import Bench, Cores
from benchmarks.tables import Table, spread
from opencda_marl.config import resolve
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.core.marl.networks.encoders import set_encoders
from opencda_marl.worlds import make_world

WORLDS, STEPS = 128, 60


def own_gradients(bench: Bench) -> Table:
    repeats = bench.size(30, 1)
    lstms = {f"`{name}`, LSTM": (name, repeats) for name in ("td3_simple_v4", "sac")}
    found = bench.run(lstm_times, lstms, Cores.ONE_ALONE)
    found |= bench.run(pooling_times, {"`mappo`, pooling": (repeats,)}, Cores.ONE_ALONE)
    rows = []
    for label, each in found.items():
        gains = [theirs / ours for ours, theirs in zip(each["own"], each["torch"], strict=True)]
        times = (each.spread(name, "{:.1f}") for name in ("own", "torch"))
        rows.append([label, *times, spread(gains, "{:.2f}")])
    goals = {
        f"{label} is faster by hand": each.median("own") < each.median("torch")
        for label, each in found.items()
    }
    return Table(["Part", "Milliseconds by hand", "With torch's own", "Speed-up"], rows, goals)


def lstm_times(preset: str, repeats: int, seed: int) -> dict[str, float]:
    """Time two updates, since TD3 trains its actor in every second one."""
    learner, times = _with_experience(preset, seed), {}
    for name, fused in (("own", True), ("torch", False)):
        learner.online.encoder.fused = learner.target.encoder.fused = fused
        times[name] = _least_ms(lambda: (learner.update(), learner.update()), repeats)
    return times


def pooling_times(repeats: int, seed: int) -> dict[str, float]:
    """Time one gradient step on a minibatch."""
    learner = _with_experience("mappo", seed)
    rollout, _ = learner.prepare(learner.buffer.contents())
    batch = next(learner._minibatches(rollout))
    own = _least_ms(lambda: learner.learn(batch), repeats)
    with patch.object(set_encoders, "max_over_real", _max_by_scatter):
        return {"own": own, "torch": _least_ms(lambda: learner.learn(batch), repeats)}


def _max_by_scatter(network: nn.Module, neighbours: Tensor, real: Tensor) -> Tensor:
    values = network(neighbours[real])
    agents = real.nonzero()[:, :1].expand_as(values)
    zeros = values.new_zeros(len(neighbours), values.shape[1])
    return zeros.scatter_reduce(0, agents, values, "amax")


def _with_experience(preset: str, seed: int) -> Any:
    """The preset's learner, after it has driven for a while without updating."""
    config = resolve(preset, {"env.num_worlds": WORLDS, "training.seed": seed})
    manager, world = MARLManager(config), make_world(config.env, training=True)
    view = world.reset(seed)
    for _ in range(STEPS):
        decision = manager.explore(view, world.warmup_policy())
        step = world.step(decision.world_actions)
        manager.record(decision, step)
        view = step.view
    return manager.algorithm


def _least_ms(work: Callable[[], object], repeats: int) -> float:
    work()  # which may load a kernel
    return 1000 * min(timeit.repeat(work, timer=time.process_time, repeat=repeats, number=1))
