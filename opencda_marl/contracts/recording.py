"""One episode, kept frame by frame so that it can be replayed."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
from PIL import Image

from opencda_marl.contracts.world import Episode, Step
from opencda_marl.errors import RunError

MAX_EVENTS = 2000


class Frame(NamedTuple):
    tick: int
    ids: np.ndarray
    records: np.ndarray


class Event(NamedTuple):
    tick: int
    x: float
    y: float
    text: str


class Recording(ABC):
    kind: ClassVar[str]
    # The folder of `scene.js`, which draws a frame on the page, and of `legend.html` beside it.
    assets: ClassVar[Path]
    flipped: ClassVar[bool] = False  # whether x runs leftwards, as in a left-handed frame
    zoomable: ClassVar[bool] = False  # whether the page pans and zooms; it cannot be flipped too
    least_gif_stride: ClassVar[int] = 1
    key_colours: ClassVar[tuple[Any, ...]]  # of things too small to earn a place in a GIF's palette
    extent: tuple[float, float, float, float]  # least x and y, width and height
    ticks_per_second: float

    def __init__(self) -> None:
        self.frames: list[Frame] = []
        self.events: list[Event] = []
        self.episode: Episode | None = None
        self.opening: Event | None = None  # the replay starts just before it

    def start(self) -> None:  # noqa: B027
        """Called once the world has been reset."""

    @abstractmethod
    def step(self, actions: np.ndarray) -> Step:
        """Step the world and keep what happened. Sets `episode` at the end."""

    @abstractmethod
    def outcome(self) -> str: ...

    @abstractmethod
    def image(self, index: int) -> Image.Image: ...

    @abstractmethod
    def _columns(self, frame: Frame) -> list[np.ndarray]:
        """The heading in radians, and then the rest of a row as the page's script reads it."""

    @abstractmethod
    def _scenery(self) -> dict[str, Any]: ...

    def open_at(self, tick: int) -> None:
        """Start the replay at the event of this tick."""
        self.opening = next((event for event in self.events if event.tick == tick), None)
        if self.opening is None:
            raise RunError(f"played by itself, the episode has no event at tick {tick}")

    def asset(self, name: str) -> str:
        """The text of `scene.js` or `legend.html`."""
        return (self.assets / name).read_text(encoding="utf-8")

    def kept(self, stride: int) -> list[int]:
        return sorted({*range(0, len(self.frames), stride), len(self.frames) - 1})

    def plain(self, stride: int) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "flipped": self.flipped,
            "extent": self.extent,
            "ticks_per_second": self.ticks_per_second,
            "scenery": self._scenery(),
            "events": self.events[:MAX_EVENTS],
            "opening": self.opening,
            "frames": [
                (self.frames[at].tick, self._rows(self.frames[at])) for at in self.kept(stride)
            ],
        }

    def _rows(self, frame: Frame) -> list[list[int]]:
        heading, *rest = self._columns(frame)
        pose = 10 * frame.records["x"], 10 * frame.records["y"], np.degrees(heading) % 360
        return np.rint(np.column_stack([frame.ids, *pose, *rest])).astype(int).tolist()
