"""Cars on the CARLA stand-in whose engines, brakes and steering are 40% weaker or stronger.

python benchmarks/carla_plants.py [--keep DIR]    # takes up the mappo run that learning.py kept
"""

import sys
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from runner import measured, options_parser, run

from tests.carla_stand_in.launch import StandIn

GOAL, PLANTS = 0.99, (0.6, 1.4)
POLICIES = {"mappo": False, "all_way_stop": False, "vanilla": True}  # whether it has the shield


def main() -> int:
    parser = options_parser(__doc__)
    parser.add_argument("--episodes", type=int, default=4)
    options = parser.parse_args()
    seed, served = options.seeds[0], []
    print("| Policy | Plant | Cars | Success | Delay |\n|---|--:|--:|--:|--:|")
    with TemporaryDirectory() as scratch:
        out = (options.keep or Path(scratch)) / f"mappo-{seed}"
        if not (out / "checkpoints" / "mappo").exists():
            run("mappo", seed, out, options.threads)
        for (name, shield), plant in product(POLICIES.items(), PLANTS):
            with StandIn(car={"plant": plant}) as server:
                command = ["-t", name, "training=false", f"env.shield={shield}"]
                command += ["env.simulator=carla", f"env.carla.port={server.port}"]
                command += [f"evaluation.seed={seed}", f"evaluation.episodes={options.episodes}"]
                found = measured(command, out, options.threads, own_cache=False)[0]["evaluation"]
            served.append(found["success_rate"])
            cells = f"{found['vehicles']} | {served[-1]:.2%} | {found['mean_delay_s']:.2f} s"
            print(f"| `{name}{'+shield' * shield}` | {plant} | {cells} |", flush=True)
    return 0 if min(served) >= GOAL else 1


if __name__ == "__main__":
    sys.exit(main())
