"""Libraries that come with an optional extra."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from opencda_marl.errors import ConfigError


def _missing_extra(extra: str, wanted_by: str, cause: object) -> ConfigError:
    return ConfigError(
        f"{wanted_by} needs the {extra} extra ({cause}); in the project's folder run: "
        f"pip install '.[{extra}]', or once it is installed: pip install 'opencda-marl[{extra}]'"
    )


def import_extra(module: str, extra: str, wanted_by: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise _missing_extra(extra, wanted_by, error) from error


def require_extra(module: str, extra: str, wanted_by: str) -> None:
    """Check that a module is installed, without importing it."""
    if find_spec(module) is None:
        raise _missing_extra(extra, wanted_by, f"No module named '{module}'")
