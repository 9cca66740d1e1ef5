"""Initial weights and dropout that depend on a seed alone."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

# Re-entrant, as one learner's networks may be built from another learner's.
_GLOBAL_GENERATOR = threading.RLock()


@contextmanager
def seeded_torch(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed what torch draws on the CPU and the `device`, and then put its generators back.

    torch's layers take no generator of their own, so threads take turns with the global one.
    """
    cards = [device] if device and device.type == "cuda" else []
    with _GLOBAL_GENERATOR, torch.random.fork_rng(devices=cards):
        torch.default_generator.manual_seed(seed)
        for card in cards:
            with torch.cuda.device(card):
                torch.cuda.manual_seed(seed)
        yield
