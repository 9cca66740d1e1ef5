"""Environments that a Python caller passes as objects, which a config can only label."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from opencda_marl.errors import ConfigError

# Each thread has its own, so that calls in parallel do not get one another's environment.
_SUPPLIED: ContextVar[Callable[..., Any] | None] = ContextVar("supplied", default=None)


@contextmanager
def supplying(make: Callable[..., Any] | None) -> Iterator[None]:
    """Within this context, an `env.name` that begins with `python:` means `make`."""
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
