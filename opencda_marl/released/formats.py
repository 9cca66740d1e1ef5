"""Release 0.2 kept labels and formats in one table by name. Each metric now carries its own."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from opencda_marl.contracts.formats import progress_line
from opencda_marl.contracts.spec import Metric
from opencda_marl.contracts.world import MEAN_RETURN
from opencda_marl.envs.battle.spec import METRICS as _OF_BATTLES
from opencda_marl.envs.traffic.spec import METRICS as _OF_TRAFFIC

if TYPE_CHECKING:
    from opencda_marl.evaluation.statistics import Estimate

HEADLINE = (
    *("success_rate", "collision_rate", "unfinished_rate", "win_rate", "loss_rate", "draw_rate"),
    *("mean_delay_s", "mean_return"),
)
_OTHERS = (
    *("throughput_vph", "intervention_rate", "average_speed_kmh", "blue_strength_left"),
    *("red_strength_left", "elo", "vehicles", "episodes"),
)
_COUNTS = Metric("elo", "elo", format="{:.0f}"), Metric("episodes", "episodes", format="{:,.0f}")
_BY_NAME = {m.name: m for m in (*_OF_TRAFFIC, *_OF_BATTLES, MEAN_RETURN, *_COUNTS)}
METRICS = {name: (_BY_NAME[name].label, _BY_NAME[name].format) for name in HEADLINE + _OTHERS}


def figure(name: str, value: float | None) -> str:
    return "-" if value is None else _BY_NAME[name].text(value)


def headline(summary: Mapping[str, float | None]) -> str:
    return progress_line(map(_BY_NAME.__getitem__, HEADLINE), summary)


def label(metric: str) -> str:
    return _BY_NAME[metric].label


def interval(name: str, estimate: "Estimate") -> str:
    from opencda_marl.evaluation.statistics import interval_text

    return interval_text(_BY_NAME[name], estimate)
