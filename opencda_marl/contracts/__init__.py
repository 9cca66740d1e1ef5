"""What worlds, learners and reports agree on. These names are all that a new world needs."""

from opencda_marl.contracts.codec import Codec
from opencda_marl.contracts.kind import Problem, Purpose, SizeLimit, WorldKind
from opencda_marl.contracts.reports import Axis, Breakdown, Details, Report, Suggestion
from opencda_marl.contracts.sections import WorldConfig
from opencda_marl.contracts.spec import (
    ActionKind,
    ActionSpec,
    Column,
    Feature,
    Metric,
    Shown,
    Team,
    WorldSpec,
    feature,
)
from opencda_marl.contracts.views import ArrayView
from opencda_marl.contracts.world import Episode, Policy, Step, View, World

__all__ = [
    "ActionKind",
    "ActionSpec",
    "ArrayView",
    "Axis",
    "Breakdown",
    "Codec",
    "Column",
    "Details",
    "Episode",
    "Feature",
    "Metric",
    "Policy",
    "Problem",
    "Purpose",
    "Report",
    "Shown",
    "SizeLimit",
    "Step",
    "Suggestion",
    "Team",
    "View",
    "World",
    "WorldConfig",
    "WorldKind",
    "WorldSpec",
    "feature",
]
