"""A comparison as one HTML file that needs nothing else."""

import base64

from opencda_marl.contracts.formats import figure
from opencda_marl.evaluation.charts import charts
from opencda_marl.evaluation.comparison import Comparison, interval, label
from opencda_marl.evaluation.pages import render


def report(comparison: Comparison) -> str:
    images = {title: base64.b64encode(svg).decode() for title, svg in charts(comparison)}
    helpers = {"figure": figure, "interval": interval, "label": label}
    return render("report.html", comparison=comparison, charts=images, **helpers)
