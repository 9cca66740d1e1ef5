"""An environment that is slow enough to gain from worker processes."""

import time
from typing import Any

import gymnasium

STEP_S = 0.002


class Slow(gymnasium.Wrapper):
    """CartPole, which also computes for 2 ms in each step."""

    def __init__(self) -> None:
        super().__init__(gymnasium.make("CartPole-v1"))

    def step(self, action: int) -> Any:
        until = time.thread_time() + STEP_S
        while time.thread_time() < until:
            pass
        return super().step(action)
