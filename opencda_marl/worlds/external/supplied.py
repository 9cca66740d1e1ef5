"""Environments that a Python caller passes as objects, which a config can only label."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from opencda_marl.errors import ConfigError

# For each thread, so that calls side by side do not get one another's.
_SUPPLIED: ContextVar[Callable[..., Any] | None] = ContextVar("supplied", default=None)


@contextmanager
def supplying(make: Callable[..., Any] | None) -> Iterator[None]:
    """Meanwhile an `env.name` that begins with `python:` means this factory or class."""
    token = _SUPPLIED.set(make)
    try:
        yield
    finally:
        _SUPPLIED.reset(token)


def supplied() -> Callable[..., Any] | None:
    return _SUPPLIED.get()


def require_supplied(name: str) -> Callable[..., Any]:
    if (make := supplied()) is None:
        raise ConfigError(
            f"{name} was an object in a Python program; pass it again as env=, or name its code "
            "as env.name=file.py:Name"
        )
    return make
