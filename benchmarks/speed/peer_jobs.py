"""One side of one comparison, in a process of its own. It prints JSON. `peers.py` runs these."""

import json
import sys
import time
import warnings
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

STARTED = time.perf_counter()

# By algorithm: our preset, its task, and the return to reach.
TASKS = {
    "td3": ("pendulum_td3", "Pendulum-v1", -200),
    "sac": ("pendulum_sac", "Pendulum-v1", -200),
    "dqn": ("cartpole_dqn", "CartPole-v1", 475),
    "ppo": ("pendulum_mappo", "Pendulum-v1", -250),
}
# RL Baselines3 Zoo's timesteps and settings for those tasks.
ZOO: dict[str, tuple[int, dict[str, Any]]] = {
    "td3": (
        20_000,
        {
            "gamma": 0.98,
            "buffer_size": 200_000,
            "learning_starts": 10_000,
            "learning_rate": 1e-3,
            "policy_kwargs": {"net_arch": [400, 300]},
        },
    ),
    "sac": (20_000, {"learning_rate": 1e-3}),
    "dqn": (
        50_000,
        {
            "learning_rate": 2.3e-3,
            "batch_size": 64,
            "buffer_size": 100_000,
            "learning_starts": 1000,
            "target_update_interval": 10,
            "train_freq": 256,
            "gradient_steps": 128,
            "exploration_fraction": 0.16,
            "exploration_final_eps": 0.04,
            "policy_kwargs": {"net_arch": [256, 256]},
        },
    ),
    "ppo": (
        100_000,
        {
            "n_steps": 1024,
            "gae_lambda": 0.95,
            "gamma": 0.9,
            "learning_rate": 1e-3,
            "use_sde": True,
            "sde_sample_freq": 4,
        },
    ),
}
# For equal work: one environment, these layers, and as many gradient steps on as many rows.
LAYERS, BATCH, EQUAL_STEPS, WARMUP, ROLLOUT, EPOCHS = [64, 64], 128, 1024, 128, 512, 10
VALIDATIONS = 10
SUMO_TICKS = 24_000


def embedded(variant: str, seed: int) -> dict[str, float]:
    from opencda_marl.config import resolve
    from opencda_marl.contracts.observation.observer import Observer
    from opencda_marl.evaluation.evaluator import evaluate
    from opencda_marl.worlds import make_driver
    from opencda_marl.worlds.traffic.world import IntersectionWorld

    config = resolve("vanilla", ["env.num_worlds=256"])
    world, driver = IntersectionWorld(config.env), make_driver("vanilla")
    spec = world.spec
    observer = Observer(spec, spec.default_features, spec.default_context_features, 5)

    class Observing:
        def act(self, view: Any) -> Any:
            observer.observe(view)
            return driver.act(view)

    policy, episodes = (Observing(), 256) if variant == "observed" else (driver, 512)
    policy.act(world.step(policy.act(world.reset(0))).view)  # loads the kernels
    started = time.perf_counter()
    found = evaluate(world, policy, episodes, seed).summary
    ticks, seconds = found["agent_ticks"], time.perf_counter() - started
    return {"rate": ticks / seconds, "cars": ticks / episodes / found["mean_length_ticks"]}


def libsumo(_: str, seed: int) -> dict[str, float]:
    """The same roads and demand. Each car is read and commanded at every tick, and nothing more."""
    from opencda_marl.worlds.traffic.road.road_map import default_map
    from opencda_marl.worlds.traffic.road.sumo.session import QUIET, libsumo
    from opencda_marl.worlds.traffic.simulators.sumo.network import Network
    from opencda_marl.worlds.traffic.simulators.sumo.simulator import OBEY_SPEED, OPTIONS

    sumo, road, ticks = libsumo(), default_map(), 0
    network = Network.of(road, road.routes.table["dedicated"])
    flow = '<flow id="{0}" from="{0}" to="{1}" period="exp(0.0833)"/>'
    with TemporaryDirectory() as folder:
        Path(folder, "net.xml").write_text(network.xml())
        flows = "".join(flow.format(way.entry, way.exit) for way in network.passages.values())
        Path(folder, "cars.xml").write_text(f"<routes>{flows}</routes>")
        options = OPTIONS | {"net-file": f"{folder}/net.xml", "route-files": f"{folder}/cars.xml"}
        options |= QUIET | {
            "step-length": 0.05,
            "seed": seed,
            "collision.action": "remove",
            "insertion-checks": "all",
        }
        sumo.start(["sumo", *(f"--{key}={value}" for key, value in options.items())])
        vehicle, started = sumo.vehicle, time.perf_counter()
        for _ in range(SUMO_TICKS):
            sumo.simulationStep()
            for car in (cars := vehicle.getIDList()):
                vehicle.getPosition(car), vehicle.getSpeed(car)
                vehicle.setSpeed(car, 12.5)
            for car in set(sumo.simulation.getDepartedIDList()).intersection(cars):
                vehicle.setSpeedMode(car, OBEY_SPEED)
            ticks += len(cars)
        seconds = time.perf_counter() - started
        sumo.close()
    return {"rate": ticks / seconds, "cars": ticks / SUMO_TICKS}


def highway_env(_: str, seed: int) -> dict[str, float]:
    import gymnasium
    import highway_env  # noqa: F401 (registers its environments)

    warnings.filterwarnings("ignore", ".*intersection-v0 is out of date")  # v1 has other actions
    clock = {"simulation_frequency": 20, "policy_frequency": 4}
    env, cars = gymnasium.make("intersection-v0", config=clock).unwrapped, []
    env.reset(seed=seed)
    started = time.perf_counter()
    while time.perf_counter() - started < 3:
        cars.append(len(env.road.vehicles))
        if any(env.step(1)[2:4]):
            paused = time.perf_counter()
            env.reset()  # which simulates too, so it is not counted
            started += time.perf_counter() - paused
    return {"rate": 5 * sum(cars) / (time.perf_counter() - started), "cars": sum(cars) / len(cars)}


def _train(preset: str, overrides: list[str], reporter: Any) -> dict[str, float]:
    import opencda_marl as marl
    from benchmarks.commands import seconds_spent
    from opencda_marl.storage.checkpoint_file import Checkpoint

    with TemporaryDirectory() as out:
        run = marl.train(preset, overrides, out=out, progress=reporter)
        critic = Checkpoint.read(run.paths.latest).learner["optimisers"]["critic"]
        return {
            "seconds": seconds_spent(out, preset)["training"],
            "steps": int(critic["state"][0]["step"]),
            "return": run.evaluation["mean_return"],
        }


def our_equal(algorithm: str, seed: int) -> dict[str, float]:
    section = f"MARL.{'mappo' if algorithm == 'ppo' else algorithm}"
    own = (
        {"n_steps": ROLLOUT, "ppo_epochs": EPOCHS}
        if algorithm == "ppo"
        else {"warmup_steps": WARMUP, "train_freq": 1}
    )
    settings = {"hidden_dims": LAYERS, "batch_size": BATCH, **own}
    overrides = [f"{section}.{key}={value}" for key, value in settings.items()]
    overrides += [
        f"training={{seed: {seed}, total_timesteps: {_equal_steps(algorithm)}, eval_freq: 0}}"
    ]
    overrides += ["env.num_worlds=1", "evaluation={episodes: 1, validation_episodes: 1}"]
    return _train(TASKS[algorithm][0], overrides, False)


def sb3_equal(algorithm: str, seed: int) -> dict[str, float]:
    own: dict[str, Any] = {"n_steps": ROLLOUT, "n_epochs": EPOCHS}
    if algorithm != "ppo":
        own = {"learning_starts": WARMUP, "train_freq": 1}
    model = _model(algorithm, seed, 1, batch_size=BATCH, policy_kwargs={"net_arch": LAYERS}, **own)
    started = time.perf_counter()
    model.learn(_equal_steps(algorithm))
    seconds = time.perf_counter() - started
    optimiser = getattr(model, "critic", model.policy).optimizer
    return {"seconds": seconds, "steps": int(next(iter(optimiser.state.values()))["step"])}


def our_race(algorithm: str, seed: int) -> dict[str, float | None]:
    from opencda_marl.contracts.progress import Reporter

    preset, _, goal = TASKS[algorithm]
    reached: list[float] = []

    class Timer(Reporter):
        def validated(self, timesteps: int, summary: Any, is_best: bool) -> None:
            reached.extend([time.perf_counter() - STARTED] * (summary["mean_return"] >= goal))

    found = _train(preset, [f"training.seed={seed}", f"evaluation.seed={seed}"], Timer())
    return found | {"seconds": time.perf_counter() - STARTED, "reached": min(reached, default=None)}


def sb3_race(algorithm: str, seed: int) -> dict[str, float | None]:
    """SB3 plays our validation and test episodes. Unlike ours, its time leaves them out."""
    import numpy as np
    from stable_baselines3.common.callbacks import BaseCallback
    from stable_baselines3.common.noise import NormalActionNoise

    (steps, settings), (preset, _, goal) = ZOO[algorithm], TASKS[algorithm]
    noise = (
        {"action_noise": NormalActionNoise(np.zeros(1), np.full(1, 0.1))}
        if algorithm == "td3"
        else {}
    )
    model = _model(algorithm, seed, 4 if algorithm == "ppo" else 1, **settings, **noise)
    checks: list[tuple[float, float, float]] = []

    class Timer(BaseCallback):
        evaluating = 0.0

        def _on_step(self) -> bool:
            if self.num_timesteps % (steps // VALIDATIONS) == 0:
                now = time.perf_counter()
                checks.append((now - STARTED - self.evaluating, *_returns(model, preset, seed)))
                self.evaluating += time.perf_counter() - now
            return True

    model.learn(steps, timer := Timer())
    _, _, tested = max(reversed(checks), key=lambda check: check[1])
    return {
        "seconds": time.perf_counter() - STARTED - timer.evaluating,
        "reached": min((at for at, validated, _ in checks if validated >= goal), default=None),
        "return": tested,
    }


def _returns(model: Any, preset: str, seed: int) -> tuple[float, float]:
    """An SB3 model's mean returns on a preset's validation episodes, and on its test episodes."""
    from opencda_marl.config import resolve
    from opencda_marl.evaluation.evaluator import evaluate
    from opencda_marl.support.seeding import Stream, derive_seed
    from opencda_marl.worlds import make_world
    from opencda_marl.worlds.external.config import OBSERVATION

    class Greedy:
        def act(self, view: Any) -> Any:
            seen = view.feature(OBSERVATION)
            return model.predict(seen, deterministic=True)[0].reshape(len(seen), -1)

    def mean_return(episodes: int, stream: Stream) -> float:
        return evaluate(world, Greedy(), episodes, derive_seed(seed, stream)).summary["mean_return"]

    config = resolve(preset, ["env.num_worlds=20"])
    with closing(make_world(config.env)) as world:
        validated = mean_return(config.evaluation.validation_episodes, Stream.VALIDATION)
        return validated, mean_return(config.evaluation.episodes, Stream.TEST)


def _equal_steps(algorithm: str) -> int:
    return 4 * EQUAL_STEPS if algorithm == "ppo" else EQUAL_STEPS + WARMUP


def _model(algorithm: str, seed: int, copies: int, **settings: Any) -> Any:
    import stable_baselines3
    from stable_baselines3.common.env_util import make_vec_env

    envs = make_vec_env(TASKS[algorithm][1], copies)
    return getattr(stable_baselines3, algorithm.upper())(
        "MlpPolicy", envs, seed=seed, device="cpu", **settings
    )


if __name__ == "__main__":
    job, variant, seed = sys.argv[1:]
    print(json.dumps(globals()[job](variant, int(seed))))
