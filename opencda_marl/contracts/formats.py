"""Figures as people read them."""

from collections.abc import Mapping

# Label and format of the metrics that are shown, in order. `--json` has them all.
METRICS = {
    "success_rate": ("Success", "{:.2%}"),
    "collision_rate": ("Collisions", "{:.2%}"),
    "unfinished_rate": ("Unfinished", "{:.2%}"),
    "win_rate": ("Wins", "{:.1%}"),
    "loss_rate": ("Losses", "{:.1%}"),
    "draw_rate": ("Draws", "{:.1%}"),
    "mean_delay_s": ("Mean delay", "{:.2f} s"),
    "mean_return": ("Mean return", "{:.3f}"),
    "throughput_vph": ("Throughput", "{:,.0f} vph"),
    "intervention_rate": ("Shield overrides", "{:.2%}"),
    "average_speed_kmh": ("Average speed", "{:.1f} km/h"),
    "blue_strength_left": ("Blue's strength left", "{:.1%}"),
    "red_strength_left": ("Red's strength left", "{:.1%}"),
    "elo": ("Elo", "{:.0f}"),
    "vehicles": ("Vehicles", "{:,.0f}"),
    "episodes": ("Episodes", "{:,.0f}"),
}
HEADLINE = tuple(METRICS)[: tuple(METRICS).index("mean_return") + 1]


def figure(name: str, value: float | None) -> str:
    return "-" if value is None else METRICS[name][1].format(value)


def headline(summary: Mapping[str, float | None]) -> str:
    shown = (name for name in HEADLINE if name in summary)
    return ", ".join(f"{METRICS[name][0].lower()} {figure(name, summary[name])}" for name in shown)


def clock(seconds: float) -> str:
    minutes, whole_seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{whole_seconds:02}" if hours else f"{minutes}:{whole_seconds:02}"


def scenario_text(scenario: Mapping[str, object]) -> str:
    """As overrides would spell it."""
    spelt = (str(v).lower() if isinstance(v, bool) else v for v in scenario.values())
    return " ".join(f"{key}={value}" for key, value in zip(scenario, spelt, strict=True))
