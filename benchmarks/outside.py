"""Other people's environments: foraging, tag, and what worker processes gain."""

import json
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium
import numpy as np
from runner import options_parser, run

TAG_EPISODES, CATCH_REWARD = 1000, 10
STEP_S = 0.002
COOPERATIVE = [
    "env.name=gymnasium:lbforaging:Foraging-8x8-2p-2f-coop-v3",
    "MARL.mappo={gamma: 0.95, entropy_coef: 0.03}",
]


class Slow(gymnasium.Wrapper):
    """CartPole, which also computes for 2 ms in each step."""

    def __init__(self) -> None:
        super().__init__(gymnasium.make("CartPole-v1"))

    def step(self, action: int) -> Any:
        until = time.thread_time() + STEP_S
        while time.thread_time() < until:
            pass
        return super().step(action)


def catches(checkpoint: Path, trained: str, seed: int) -> float:
    """In an episode of PettingZoo's own loop. Only agents whose names begin so are `trained`."""
    import mpe2  # noqa: F401 (registers its ids)
    import pettingzoo

    import opencda_marl as marl

    env, policy = pettingzoo.make("parallel", "mpe/simple_tag-v4"), marl.load(checkpoint)
    rng, earned = np.random.default_rng(seed), 0.0
    for _ in range(TAG_EPISODES):
        seen, _ = env.reset(seed=int(rng.integers(2**31)))
        while env.agents:
            own = {agent: seen[agent] for agent in env.agents if agent.startswith(trained)}
            actions = {agent: rng.integers(5) for agent in env.agents} | policy.predict(own)
            seen, rewards, *_ = env.step(actions)
            earned += rewards["adversary_0"]
    return earned / CATCH_REWARD / TAG_EPISODES


def foraging(seed: int, out: Path, threads: int | None, *overrides: str) -> dict[str, float]:
    trained = run("foraging_mappo", seed, out, threads, *overrides)
    return {"seconds": trained.seconds, "team return": trained.evaluation["mean_return"]}


def cooperative(seed: int, out: Path, threads: int | None) -> dict[str, float]:
    return foraging(seed, out, threads, *COOPERATIVE)


def tag(seed: int, out: Path, threads: int | None) -> dict[str, float]:
    seconds = run("simple_tag_mappo", seed, out, threads).seconds
    best = out / "checkpoints/simple_tag_mappo/best_checkpoint.pth"
    sides = {"all random": "nobody", "trained hunters": "adversary", "trained prey": "agent"}
    return {"seconds": seconds} | {
        f"catches, {side}": catches(best, trained, seed) for side, trained in sides.items()
    }


def processes(seed: int, out: Path, threads: int | None) -> dict[str, float]:
    """The time of training itself, without start-up, validation and the test."""
    seconds = {}
    for apart in (False, True):
        settings = f"env={{name: '{__file__}:Slow', num_worlds: 16, processes: {apart}}}"
        brief = "training.total_timesteps=8192", "evaluation={episodes: 1, validation_episodes: 1}"
        run("foraging_mappo", seed, out, threads, settings, *brief)
        metadata = json.loads((out / "checkpoints/foraging_mappo/metadata.json").read_text())
        seconds[apart] = sum(metadata["seconds"].values()) - metadata["seconds"]["validating"]
    return {"seconds in one process": seconds[False], "speed-up": seconds[False] / seconds[True]}


TASKS: dict[str, Callable[..., dict[str, float]]] = {
    task.__name__: task for task in (foraging, cooperative, tag, processes)
}


def main() -> None:
    parser = options_parser(__doc__)
    parser.add_argument("tasks", nargs="+", choices=TASKS)
    options = parser.parse_args()
    with TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as pool:
        root = options.keep or Path(scratch)
        for name in options.tasks:
            started = [
                pool.submit(TASKS[name], seed, root / f"{name}-{seed}", options.threads)
                for seed in options.seeds
            ]
            results = [each.result() for each in started]
            for figure in results[0]:
                values = [result[figure] for result in results]
                spread = f"{min(values):.3f} to {max(values):.3f}"
                print(f"{name}, {figure}: {median(values):.3f} ({spread})", flush=True)


if __name__ == "__main__":
    main()
