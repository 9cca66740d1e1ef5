"""Training and `reservation` on OpenDRIVE junctions, and the cost of loading a 2 MB map.

python benchmarks/maps.py FILE.xodr[:JUNCTION] ...
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from runner import measured, options_parser, run

from tests.maps import Arm, opendrive

LEARNT_GOAL, LOAD_GOAL_S, LOAD_GOAL_GB = 0.98, 5.0, 1.0


def large_map(folder: Path) -> bool:
    arms = [Arm(degrees, lanes=3) for degrees in (0, 90, 180, 270)]
    places = (200 * complex(*divmod(number, 12)) for number in range(115))
    (path := folder / "city.xodr").write_text(
        opendrive(*((f"j{n}", place, arms) for n, place in enumerate(places)), radius=18)
    )
    check = ["check", "vanilla", f"env.map={path}", "env.junction=j57"]
    measured(check, None, None)  # so that the kernels are compiled
    _, seconds, gigabytes = measured(check, None, None)
    size = path.stat().st_size / 1e6
    print(f"`check` with a map of {size:.1f} MB: {seconds:.1f} s, {gigabytes:.2f} GB\n")
    return seconds < LOAD_GOAL_S and gigabytes < LOAD_GOAL_GB


def main() -> int:
    parser = options_parser(__doc__)
    parser.add_argument("maps", nargs="*")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        met = large_map(Path(scratch))
        print(
            "| Map | Seed | `mappo_guided` at 200 vph | Delay | Time | `reservation` at 150 |\n"
            "|---|--:|--:|--:|--:|--:|"
        )
        for number, name in enumerate(options.maps):
            file, _, junction = name.partition(".xodr:")
            on_map = (
                [f"env.map={file}.xodr", f"env.junction={junction}"]
                if junction
                else [f"env.map={file}"]
            )
            out = (options.keep or Path(scratch)) / f"map-{number}"
            for seed in options.seeds:
                learnt = run(
                    "mappo_guided", seed, out, options.threads, *on_map, "env.rate_vph=200"
                )
                booked = run("reservation", seed, out, options.threads, *on_map, "env.rate_vph=150")
                ours, theirs = (r.evaluation["success_rate"] for r in (learnt, booked))
                delay = learnt.evaluation["mean_delay_s"]
                cells = f"{ours:.2%} | {delay:.2f} s | {learnt.seconds:.0f} s | {theirs:.2%}"
                print(f"| {Path(name).name} | {seed} | {cells} |", flush=True)
                met &= ours >= LEARNT_GOAL and theirs == 1
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
