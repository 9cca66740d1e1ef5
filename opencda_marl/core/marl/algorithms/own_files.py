"""Keeping whatever a user's `save(path)` writes inside a checkpoint, as bytes."""

from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

FILE_NAME = "model.pth"


def saved_files(save: Callable[[str], None]) -> dict[str, np.ndarray]:
    """All files that `save` writes, since it may add a suffix to the path or write several."""
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        save(str(folder / FILE_NAME))
        return {
            file.relative_to(folder).as_posix(): np.fromfile(file, np.uint8)
            for file in sorted(folder.rglob("*"))
            if file.is_file()
        }


def load_from_files(load: Callable[[str], None], files: Mapping[str, np.ndarray]) -> None:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch).resolve()
        for name, data in files.items():
            file = (folder / name).resolve()
            if folder not in file.parents or not isinstance(data, np.ndarray):
                raise ValueError(f"{name} is not a file that this algorithm saved")
            file.parent.mkdir(parents=True, exist_ok=True)
            data.tofile(file)
        load(str(folder / FILE_NAME))
