"""What the intersection's speed is worth in other libraries."""

import time
from collections.abc import Callable
from runpy import run_path

import numpy as np

import opencda_marl as marl
from benchmarks.bench import Bench, Cores
from benchmarks.commands import ROOT
from benchmarks.tables import DELAY, PER_CENT, TIME, Table
from opencda_marl import envs
from opencda_marl.config import resolve
from opencda_marl.core.marl.extractor import ObservationExtractor
from opencda_marl.worlds import make_world

SETTINGS = {"decision_ticks": 10, "stagger_starts": True}
NEIGHBOURS, SPEED_MPS, WARM_UP_STEPS = 4, 9.0, 40

Stepper = Callable[[], int]  # it takes a step, and returns the number of agents that acted


def own_loop(worlds: int) -> Stepper:
    """The trainer's steps and observations, without a learner."""
    env = {**SETTINGS, "num_worlds": worlds}
    config = resolve({"env": env, "MARL": {"td3": {"max_neighbours": NEIGHBOURS}}})
    world, extractor = make_world(config.env, training=True), ObservationExtractor(config)
    views = [world.reset(0)]

    def step() -> int:
        rows = extractor.observe(views.pop())
        outcome = world.step(np.full((len(rows), 1), SPEED_MPS))
        views.append(outcome.view)
        return len(extractor.observe(outcome.final_view))

    return step


def vec_env(seats: int) -> Stepper:
    env = envs.IntersectionVecEnv(seats, max_neighbours=NEIGHBOURS)
    rows = [env.reset()]

    def step() -> int:
        speeds = (rows.pop()[:, :1] + 1) / 2 * 65 / 3.6  # the first feature
        rows.append(env.step(((SPEED_MPS - speeds) / 2.3).clip(-1, 1))[0])
        return seats

    return step


def batched(worlds: int) -> Stepper:
    env = envs.BatchedIntersectionEnv(worlds, max_neighbours=NEIGHBOURS, **SETTINGS)
    env.reset(seed=0)
    return lambda: len(env.step(np.full(len(env.agents), 3.6 * SPEED_MPS))[1])


def pettingzoo(_: int) -> Stepper:
    env = envs.IntersectionEnv(max_neighbours=NEIGHBOURS, **SETTINGS)

    def step() -> int:
        if not env.agents:
            env.reset()
        env.step(actions := dict.fromkeys(env.agents, 3.6 * SPEED_MPS))
        return len(actions)

    return step


# A world has about 12 cars, so the loops of one size step about as many cars at once.
LOOPS = {
    "Our own loop, 22 worlds": ("own_loop", 22),
    "`IntersectionVecEnv(256)`": ("vec_env", 256),
    "Our own loop, 256 worlds": ("own_loop", 256),
    "`IntersectionVecEnv(3072)`": ("vec_env", 3072),
    "`BatchedIntersectionEnv(256)`": ("batched", 256),
    "`IntersectionEnv()`": ("pettingzoo", 1),
}


def stepping(loop: str, size: int, seconds: float, seed: int) -> dict[str, float]:
    step = globals()[loop](size)
    for _ in range(WARM_UP_STEPS):
        step()
    agents, started = 0, time.perf_counter()
    while (spent := time.perf_counter() - started) < seconds:
        agents += step()
    return {"rate": agents / spent}


def other_libraries(bench: Bench) -> Table:
    cases = {name: (*case, bench.size(3, 0.05)) for name, case in LOOPS.items()}
    found = bench.run(stepping, cases, Cores.ALL)
    small, few, large, many, *_ = (each.median("rate") for each in found.values())
    goals = {"IntersectionVecEnv keeps half our speed": min(few / small, many / large) >= 0.5}
    rows = [[name, each.spread("rate", "{:,.0f}")] for name, each in found.items()]
    return Table(["Loop", "Agent-steps a second"], rows, goals)


def train_sb3(size: dict[str, int], episodes: int, seed: int) -> dict[str, float]:
    train = run_path(str(ROOT / "examples" / "train_sb3.py"))["train"]
    started = time.perf_counter()
    env, model = train(**size, seed=seed)
    found = {"seconds": time.perf_counter() - started, **env.evaluate(model, episodes, seed)}
    rule = marl.evaluate("map_rule", episodes=episodes, seed=seed)
    return found | {"rule": rule, "stood_in": env.stand_in_decisions / env.decisions}


def sb3_learns(bench: Bench) -> Table:
    case = bench.size({}, {"timesteps": 8192}), bench.size(100, 2)
    found = bench.run(train_sb3, {"PPO": case})["PPO"]
    rows = [
        [
            name,
            found.spread(f"{group}success_rate", PER_CENT),
            found.spread(f"{group}mean_delay_s", DELAY),
            *more,
        ]
        for name, group, more in (
            ("SB3's PPO", "", [found.spread("seconds", TIME), found.spread("stood_in", PER_CENT)]),
            ("`map_rule`", "rule.", ["-", "-"]),
        )
    ]
    goals = {"95% get through": found.median("success_rate") >= 0.95}
    return Table(
        ["Policy", "Success", "Mean delay", "Training", "Stand-in's decisions"], rows, goals
    )
