"""A user's learners and encoders, which the tests name as plugins."""

import json
from pathlib import Path

import numpy as np
import torch
from torch import nn

from opencda_marl.core.marl.algorithms import ALGORITHMS
from opencda_marl.core.marl.algorithms.base_algorithm import BaseAlgorithm


class Counting:
    multiplier = 0.0

    def update(self):
        self.last_report = super().update()
        self.multiplier += 0.5 * bool(self.last_report)
        return self.last_report


class InPlace(Counting):
    def save(self, path):
        Path(path).write_text(json.dumps(self.multiplier))

    def load(self, path):
        self.multiplier = json.loads(Path(path).read_text())


class Beside(Counting):
    def save(self, path):
        super().save(path)
        np.save(f"{path}.npy", self.multiplier)

    def load(self, path):
        super().load(path)
        self.multiplier = float(np.load(f"{path}.npy"))


class Within(Counting):
    def save(self, path):
        super().save(path)
        torch.save(torch.load(path) | {"multiplier": self.multiplier}, path)

    def load(self, path):
        super().load(path)
        self.multiplier = torch.load(path)["multiplier"]


for mixin in (Counting, InPlace, Beside, Within):
    for name, base in ALGORITHMS.items():
        globals()[f"{mixin.__name__}_{name}"] = type(mixin.__name__, (mixin, base), {})


class WithMemory(BaseAlgorithm):
    """It saves what it has learnt, and not its replay memory."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.memory, self.value = [], 0.0

    def select_action(self, state, training=True):
        return 0

    def store_transition(self, *transition):
        self.memory.append(transition)

    def update(self):
        self.loss = len(self.memory) + np.random.random()  # noqa: NPY002
        self.value += self.loss
        return {"loss": self.loss}

    def reset_episode(self):
        pass

    def get_training_info(self):
        return {}

    def save(self, path):
        Path(path).write_text(json.dumps(self.value))

    def load(self, path):
        self.value = json.loads(Path(path).read_text())


class WithoutItsValue(WithMemory):
    def load(self, path):
        pass


class Damper(WithMemory):
    """It pushes against a pendulum's speed."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.policy = nn.Linear(3, 1, bias=False).requires_grad_(False)
        self.policy.weight[:] = torch.tensor([0, 0, -1])

    def select_action(self, state, training=True):
        return 2 * self.policy(torch.tensor(state)).item()


class Regularised(nn.Module):
    def __init__(self, ego_size, neighbour_size, hidden_size):
        super().__init__()
        self.layer = nn.Linear(neighbour_size, hidden_size)
        self.norm, self.dropout = nn.BatchNorm1d(hidden_size), nn.Dropout(0.5)

    def forward(self, ego, neighbours, real):
        return self.dropout(self.norm((self.layer(neighbours) * real[..., None]).sum(dim=1)))
