"""Writing a world as files for other programs."""

from pathlib import Path

from opencda_marl.envs import EnvConfig, kind_of
from opencda_marl.run.folders import write_new


def export_roads(env: EnvConfig, out: Path) -> list[Path]:
    stem, files = kind_of(env).export()
    return write_new(out / "maps" / stem, files)
