import copy

import numpy as np
import torch

from opencda_marl.core.marl.networks.optimiser import Optimiser


def test_the_optimiser_is_torchs_adam_and_takes_up_its_saved_state():
    torch.manual_seed(0)
    theirs = torch.nn.ModuleList([torch.nn.Linear(3, 1) for _ in range(3)])
    adam, inputs = torch.optim.Adam(theirs.parameters(), 0.1), torch.randn(9, 5, 3)

    def loss(layers, step):
        return sum(layer(inputs[step]).square().mean() for layer in layers[: 1 + step % 3])

    for step in range(9):
        if step == 2:
            ours = copy.deepcopy(theirs)
            optimiser = Optimiser([ours], 0.1, max_grad_norm=np.inf)
            optimiser.load_state_dict(adam.state_dict())
        if step >= 2:
            optimiser.backward(loss(ours, step))
            optimiser.step()
        adam.zero_grad()
        loss(theirs, step).backward()
        adam.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
    torch.testing.assert_close(optimiser.state_dict()["state"], adam.state_dict()["state"])
