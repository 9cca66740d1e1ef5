"""Redraw the README's pictures from a trained `mappo`, and an `experiment_brigade` that met `line`.

python docs/write_pictures.py [OUT]
"""

import sys
from pathlib import Path

from opencda_marl.contracts.progress import Reporter
from opencda_marl.evaluation.charts import charts
from opencda_marl.run.comparing import compare
from opencda_marl.run.naming import request_to_test
from opencda_marl.run.watching import watch

PICTURES = Path(__file__).with_name("pictures")
COMPARED = ("mappo", "vanilla", "gap_rule", "traffic_light", "all_way_stop", "reservation")
REPLAYS = {
    "intersection.gif": ("mappo", "env={max_steps: 400, rate_vph: 450, lane_choice: any}"),
    "battle.gif": ("experiment_brigade", "env.red=line"),
}


def main(out: Path) -> None:
    PICTURES.mkdir(exist_ok=True)
    for file, (name, setting) in REPLAYS.items():
        gif = watch(request_to_test(name, [setting], out, ()), gif=True)
        (PICTURES / file).write_bytes(gif.read_bytes())
    requests = {
        name: request_to_test(name, ["evaluation.episodes=16"], out, ()) for name in COMPARED
    }
    figures = dict(charts(compare(requests, Reporter()), "png"))
    (PICTURES / "comparison.png").write_bytes(figures["Against demand"])


if __name__ == "__main__":
    main(Path(*sys.argv[1:]))
