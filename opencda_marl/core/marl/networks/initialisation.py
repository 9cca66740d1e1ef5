"""Initial weights that depend on a seed alone."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

# Re-entrant, as one learner's networks may be built from another learner's.
_GLOBAL_GENERATOR = threading.RLock()


@contextmanager
def seeded_weights(seed: int) -> Iterator[None]:
    """Seed the modules that are built inside, and then put torch's generator back as it was.

    torch's layers take no generator of their own, so threads take turns with the global one.
    """
    with _GLOBAL_GENERATOR, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
