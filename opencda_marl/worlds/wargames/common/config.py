"""What the shared code needs to know of either wargame's `env` section."""

from abc import abstractmethod
from typing import ClassVar

from opencda_marl.contracts.sections import WorldConfig


class WargameConfig(WorldConfig):
    MIXABLE: ClassVar[tuple[str, ...]] = ("red",)

    @property
    @abstractmethod
    def sides(self) -> tuple[int, int]:
        """The numbers of battalions that Blue and Red have."""

    @property
    @abstractmethod
    def decision_every(self) -> int:
        """The largest number of ticks between two decisions of an agent."""

    @property
    def pause_every(self) -> int:
        """The interval, in ticks, at which to check whether a frozen policy must decide."""
        return self.decision_every

    @property
    @abstractmethod
    def opponent_files(self) -> dict[str, str]:
        """The checkpoint that plays Red, by its key. Empty if a script plays."""

    @property
    def takes_orders(self) -> bool:
        return getattr(self, "under_orders", False)

    @property
    def subordinates_file(self) -> str | None:
        return getattr(self, "subordinates", None)
