"""What an exported policy takes as its input."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class ModelInput:
    """By default, the policy's features side by side in their own units, and then its context."""

    scaled: bool = False  # the world's environment gives them already scaled
    environment: Mapping[str, Any] = field(default_factory=dict)  # how to build one that gives it
    # Where the features follow from one that the environment gives: its name, and a function from
    # the module `torch` and its rows to all of them by name.
    feature: str | None = None
    derive: Callable[[Any, Any], Mapping[str, Any]] | None = None
