"""A battalion's action, and the metrics that both wargames report."""

from typing import Any

from opencda_marl.contracts.spec import ActionKind, ActionSpec, Metric, Shown

PRIMITIVE_ACTION = ActionSpec(ActionKind.CONTINUOUS, (-1.0, -1.0, 0.0), (1.0, 1.0, 1.0))


def _per_episode(name: str, total: str, label: str, **showing: Any) -> Metric:
    return Metric(name, total, "episodes", f"Episode/{name}", label, "{:.1%}", **showing)


METRICS = (
    _per_episode("win_rate", "won", "Wins", better="higher"),
    _per_episode("loss_rate", "lost", "Losses", better="lower"),
    _per_episode("draw_rate", "drawn", "Draws"),
    _per_episode(
        "blue_strength_left", "blue_strength", "Blue's strength left", shown=Shown.AFTER_A_RUN
    ),
    _per_episode(
        "red_strength_left", "red_strength", "Red's strength left", shown=Shown.AFTER_A_RUN
    ),
)
