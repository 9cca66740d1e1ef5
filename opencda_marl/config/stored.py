"""Configs that come from a checkpoint or a run's metadata, and so may name any code."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from opencda_marl.config.layers import Layer
from opencda_marl.config.schema import Config
from opencda_marl.config.yaml_reader import read_override
from opencda_marl.envs.adapters.config import foreign_module
from opencda_marl.envs.kinds import KINDS, WITHOUT_IMPORTS
from opencda_marl.errors import CheckpointError
from opencda_marl.support.files import located
from opencda_marl.support.plugins import Reference, map_references, references_in

_MAY_NAME_CODE = ("env", "MARL", "driver")


def unopened(stored: Any) -> Config:
    """By the schema alone, so that nothing that it names is imported or opened."""
    return Config.model_validate(stored, context=WITHOUT_IMPORTS)


def read_stored(stored: Any) -> dict[str, Any]:
    """With today's defaults filled in."""
    return unopened(stored).plain()


def without_local_keys(stored: Mapping[str, Any]) -> dict[str, Any]:
    """A file from elsewhere does not decide where results are written or sent."""
    kept = Layer.of({key: stored[key] for key in stored.keys() - {"folders", "wandb"}}, "")
    for key in (
        key for kind in KINDS for key in kind.local_keys if stored["env"]["name"] in kind.sections()
    ):
        kept.pop(("env", *key.split(".")))
    return kept.values


def code_named_in(settings: Mapping[str, Any]) -> list[str]:
    """The files and modules that running these settings would import."""
    env = settings.get("env")
    files = [
        reference.file for reference in references_in([settings.get(key) for key in _MAY_NAME_CODE])
    ]
    module = foreign_module(str(env.get("name"))) if isinstance(env, dict) else None
    return list(dict.fromkeys([*files, *filter(None, [module])]))


def code_named_by(overrides: Sequence[str]) -> list[str]:
    return [name for text in overrides for name in code_named_in(read_override(text).values)]


def adopt(stored: Mapping[str, Any], named: Iterable[str], source: Path | None) -> dict[str, Any]:
    """Point stored settings at the code that the user has named, and refuse any other.

    Files match by name, so a checkpoint still works after its plugin has moved.
    """
    named = list(named)
    files = {_file_name(name): str(located(name).resolve()) for name in named}
    for needed in code_named_in(stored):
        is_file = needed.endswith(".py")
        if (_file_name(needed) not in files) if is_file else (needed not in named):
            raise CheckpointError(
                f"{source} needs the code in {needed}, which is imported only if you name it; "
                f"if you trust it, add --plugin {needed}"
            )

    def to_named_file(reference: Reference) -> Reference:
        return Reference(files[_file_name(reference.file)], reference.name)

    sections = stored.keys() & _MAY_NAME_CODE
    return dict(stored) | {key: map_references(stored[key], to_named_file) for key in sections}


def _file_name(path: str) -> str:
    return Reference(path, "").without_folder().file
