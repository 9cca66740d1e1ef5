"""OpenMP's threads do not survive a fork, so a forked process keeps to one thread."""

import os
import sys

_forked = False


def is_forked() -> bool:
    return _forked


def _after_fork() -> None:
    global _forked
    _forked = True
    if torch := sys.modules.get("torch"):  # torch would wait forever for the lost threads
        torch.set_num_threads(1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
