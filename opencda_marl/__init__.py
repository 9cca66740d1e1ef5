"""Multi-agent reinforcement learning. The functions of `api` are all to be had from here."""

from importlib import import_module

TYPE_CHECKING = False  # importing `typing` would take longer than all the rest
if TYPE_CHECKING:
    from opencda_marl.api import (
        Run,
        TrainedPolicy,
        compare,
        evaluate,
        export,
        load,
        sweep,
        train,
        trajectories,
        tune,
        watch,
    )

__version__ = "0.4.0.dev0"
__all__ = [
    "Run",
    "TrainedPolicy",
    "compare",
    "evaluate",
    "export",
    "load",
    "sweep",
    "train",
    "trajectories",
    "tune",
    "watch",
]


def __getattr__(name: str) -> object:
    if name == "errors":
        return import_module("opencda_marl.errors")
    if name in __all__:
        return getattr(import_module("opencda_marl.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "errors", "__version__"]
