"""The released home of `opencda_marl.core.formats`."""

from opencda_marl.core.formats import HEADLINE, METRICS, clock, figure, headline

__all__ = ["HEADLINE", "METRICS", "clock", "figure", "headline"]
