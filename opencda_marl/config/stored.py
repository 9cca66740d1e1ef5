"""Configs that come from a checkpoint or a run's metadata, and so may name any code."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from opencda_marl.config.layers import Layer
from opencda_marl.config.schema import Config
from opencda_marl.errors import CheckpointError
from opencda_marl.support.files import located
from opencda_marl.support.plugins import Reference, map_references, references_in
from opencda_marl.worlds.external.config import foreign_module
from opencda_marl.worlds.kinds import BUILT_IN, KINDS, WITHOUT_IMPORTS

# These settings say what a policy's inputs and outputs mean. Other values may fit the same shapes.
POLICY_SETTINGS = (
    *("features", "context_features", "max_neighbours", "encoded_neighbours", "nearby", "bins"),
    *("speed_actions_mps", "speed_changes_mps", "min_action", "max_action"),
)
_MAY_NAME_CODE = ("env", "MARL", "driver")


@dataclass(frozen=True)
class Stored:
    config: Mapping[str, Any]  # as `read_stored` gives it
    path: Path | None
    replaces_presets: bool = False  # set if the presets may have changed since its run began

    def trusted_layer(self, named: Iterable[str]) -> Layer:
        return Layer.of(adopt(self.config, named, self.path), str(self.path or "config"))

    def require_same_world(self, config: Config) -> None:
        """Only built-in worlds are compared. A user's may have been renamed, and still fit."""
        trained, wanted = self.config["env"]["name"], config.env.name
        if trained != wanted and {trained, wanted} <= BUILT_IN.keys():
            raise CheckpointError(f"{self.path} is for the {trained}, not the {wanted}")

    def require_same_inputs(self, config: Config, keys: Collection[str] = POLICY_SETTINGS) -> None:
        stored, given = (
            map_references(
                marl.get(marl["algorithm"], marl.get("custom")), Reference.without_folder
            )
            for marl in (self.config["MARL"], config.plain()["MARL"])
        )
        for key in filter(keys.__contains__, POLICY_SETTINGS):
            if stored.get(key) != given.get(key):
                raise CheckpointError(
                    f"{self.path} was trained with {key} {stored.get(key)}, "
                    f"but the config has {given.get(key)}"
                )


def unopened(stored: Any) -> Config:
    """Validates by the schema alone, so that nothing that it names is imported or opened."""
    return Config.model_validate(stored, context=WITHOUT_IMPORTS)


def read_stored(stored: Any) -> dict[str, Any]:
    """The stored config with every missing key filled in."""
    return unopened(stored).plain()


def without_local_keys(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Drops the keys that say where results go, since the file may be a stranger's."""
    kept = Layer.of({key: stored[key] for key in stored.keys() - {"folders", "wandb"}}, "")
    kind = KINDS.get(stored["env"]["name"])
    for key in kind.key_roles.local if kind else ():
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
