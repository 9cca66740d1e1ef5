"""What the user asked for, and what came of it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from opencda_marl.config import Config
from opencda_marl.config.stored import code_named_in
from opencda_marl.support.files import is_file, located
from opencda_marl.support.run_paths import RunPaths

if TYPE_CHECKING:
    from opencda_marl.storage.checkpoint_file import Checkpoint


@dataclass(frozen=True)
class Request:
    config: Config
    out: Path = Path()
    checkpoint: Path | None = None
    resume: bool = False
    fresh: bool = False
    plugins: tuple[str, ...] = ()  # code that a checkpoint may use, besides what the config names
    subordinates_file: Path | None = None  # the checkpoint whose subordinates a driver commands
    loaded: "Checkpoint | None" = None  # the checkpoint to test, if it has already been read

    def __post_init__(self) -> None:
        if self.checkpoint is None and (named := self.config.training.load_checkpoint):
            object.__setattr__(self, "checkpoint", Path(named).expanduser())

    @property
    def paths(self) -> RunPaths:
        return self.config.paths(self.out)

    @property
    def input_files(self) -> dict[str, Path]:
        """The maps, recordings, weights and code that it names, by the name that it uses."""
        maps = self.config.training.mix.get("map", ())
        named = (*self.config.kind.resources.files, *maps, self.checkpoint, *self.trusted_code)
        return {str(Path(name)): located(name) for name in named if name and is_file(name)}

    @property
    def trusted_code(self) -> list[str]:
        return [*code_named_in(self.config.plain()), *self.plugins]


@dataclass(frozen=True)
class Result:
    name: str
    mode: Literal["train", "evaluate"]
    timesteps: int
    updates: int
    policy: str  # the checkpoint or driver that was tested
    scenario: dict[str, Any]
    evaluation: dict[str, Any]  # figures, and a dict for each group of them
    converged_at_episode: int | None = None
