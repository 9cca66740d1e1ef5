"""Policies from the embedded simulator, without fine-tuning, in SUMO and on the CARLA stand-in.

python benchmarks/transfer.py [--keep DIR]    # takes up the runs that learning.py kept there
"""

import sys
import time
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from runner import measured, options_parser, run

from opencda_marl.envs import make_driver, make_world
from opencda_marl.envs.traffic.config import IntersectionConfig
from opencda_marl.envs.traffic.road.road_map import default_map
from tests.carla_stand_in.launch import StandIn, lateral_errors

PRESETS = ("mappo", "td3_simple_v4", "mappo_guided", "td3_guided")
SUMO_EPISODES, CARLA_EPISODES = 30, 4
SUMO_GOAL, CARLA_GOAL, LATERAL_GOAL_M, TICK_GOAL_MS, CARS = 0.98, 0.95, 0.5, 2.0, 30


def transferred(preset: str, seed: int, out: Path, threads: int | None) -> list[float]:
    """Success in SUMO, success on the stand-in, and the largest lateral error there."""
    if preset != "vanilla" and not (out / "checkpoints" / preset).exists():
        run(preset, seed, out, threads)

    def success(*overrides: str) -> float:
        arguments = ["-t", preset, "training=false", f"evaluation.seed={seed}", *overrides]
        return measured(arguments, out, threads, own_cache=False)[0]["evaluation"]["success_rate"]

    in_sumo = success("env.simulator=sumo", f"evaluation.episodes={SUMO_EPISODES}")
    with StandIn(blocked_spawns=20) as server:
        carla = "env.simulator=carla", f"env.carla.port={server.port}"
        in_carla = success(*carla, f"evaluation.episodes={CARLA_EPISODES}")
        return [in_sumo, in_carla, lateral_errors(server.report(), default_map()).max()]


def tick_cost() -> tuple[float, float]:
    """Milliseconds of a tick that the server does not spend, and the cars on the road."""
    with StandIn() as server:
        carla = {"simulator": "carla", "carla": {"port": server.port}}
        config = IntersectionConfig(rate_vph=900, max_steps=9000, **carla)
        with closing(make_world(config)) as world:
            view, driver, marks, cars = world.reset(0), make_driver("vanilla"), [], []
            for steps in (80, 400):  # the first fill the road
                started, cars = time.perf_counter(), []
                for _ in range(steps):
                    view = world.step(driver.act(view)).view
                    cars.append(len(view.agent_ids))
                marks.append((time.perf_counter() - started, server.report()))
    (_, before), (seconds, after) = marks
    ours = seconds - (after["busy_s"] - before["busy_s"])
    return 1000 * ours / (after["ticks"] - before["ticks"]), sum(cars) / len(cars)


def main() -> int:
    options = options_parser(__doc__).parse_args()
    met = True
    print("| Policy | SUMO | Stand-in | Largest lateral error |\n|---|--:|--:|--:|")
    with TemporaryDirectory() as scratch:
        for preset in (*PRESETS, "vanilla"):
            sumo, carla, lateral = zip(
                *(
                    transferred(
                        preset,
                        seed,
                        (options.keep or Path(scratch)) / f"{preset}-{seed}",
                        options.threads,
                    )
                    for seed in options.seeds[: 1 if preset == "vanilla" else None]
                ),
                strict=True,
            )
            cells = (f"{median(r):.2%} ({min(r):.2%} to {max(r):.2%})" for r in (sumo, carla))
            print(f"| `{preset}` | {' | '.join(cells)} | {max(lateral):.2f} m |", flush=True)
            good = median(sumo) >= SUMO_GOAL and median(carla) >= CARLA_GOAL
            met &= (max(sumo) < 0.95 if preset == "vanilla" else good) and max(
                lateral
            ) < LATERAL_GOAL_M
    milliseconds, cars = tick_cost()
    print(f"\nOur side of a CARLA tick: {milliseconds:.2f} ms with {cars:.1f} cars")
    return 0 if met and milliseconds * max(1, CARS / cars) < TICK_GOAL_MS else 1


if __name__ == "__main__":
    sys.exit(main())
