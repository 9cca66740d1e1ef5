"""Redraw the README's pictures from the runs under OUT.

python docs/write_pictures.py [OUT [PICTURE ...]]

It needs `mappo`, `campaign`, `campaign_flat`, and an `experiment_brigade` that met `line`.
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
CHARTS = {"comparison.png": "Against demand"}
REPLAYS = {
    "intersection.gif": ("mappo", "env={max_steps: 400, rate_vph: 450, lane_choice: any}"),
    "battle.gif": ("experiment_brigade", "env.red=line"),
    "campaign.gif": ("campaign", "env.red=campaign_flat"),
}


def picture(file: str, out: Path) -> bytes:
    if file in REPLAYS:
        name, setting = REPLAYS[file]
        return watch(request_to_test(name, [setting], out, ()), gif=True).read_bytes()
    requests = {
        name: request_to_test(name, ["evaluation.episodes=16"], out, ()) for name in COMPARED
    }
    return dict(charts(compare(requests, Reporter()), "png"))[CHARTS[file]]


def main(out: str = ".", *files: str) -> None:
    for file in files or (*REPLAYS, *CHARTS):
        (PICTURES / file).write_bytes(picture(file, Path(out)))


if __name__ == "__main__":
    main(*sys.argv[1:])
