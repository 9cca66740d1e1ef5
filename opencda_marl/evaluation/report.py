"""A comparison as one HTML file that needs nothing else."""

import base64

from opencda_marl.contracts.spec import Shown
from opencda_marl.evaluation.charts import captioned_charts
from opencda_marl.evaluation.comparison import Comparison
from opencda_marl.evaluation.pages import render
from opencda_marl.evaluation.ratings import DUELS_WON, ELO
from opencda_marl.evaluation.statistics import interval_text


def report(comparison: Comparison) -> str:
    charts = [
        (title, caption, base64.b64encode(svg).decode())
        for title, caption, svg in captioned_charts(comparison)
    ]
    return render(
        "report.html",
        comparison=comparison,
        metrics=comparison.shown(Shown.IN_REPORTS),
        charts=charts,
        interval=interval_text,
        elo=ELO,
        duels_won=DUELS_WON,
    )
