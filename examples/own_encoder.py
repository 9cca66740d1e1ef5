"""An encoder of your own, in which each car tells its neighbours what it makes of the traffic."""

import torch
from torch import nn


class Gossip(nn.Module):
    def __init__(self, ego_size, neighbour_size, hidden_size):
        super().__init__()
        self.see = nn.Linear(neighbour_size, hidden_size)
        self.speak = nn.Linear(ego_size + hidden_size, 8)
        self.listen = nn.Linear(neighbour_size + 8, hidden_size)

    def forward(self, ego, neighbours, real, rows):
        seen = (self.see(neighbours).relu() * real[..., None]).amax(dim=1)
        message = self.speak(torch.cat([ego, seen], dim=1)).tanh()
        heard = message[rows] * (rows >= 0)[..., None]  # -1 is a car that cannot be heard
        read = self.listen(torch.cat([neighbours, heard], dim=2)).relu()
        return seen + (read * real[..., None]).amax(dim=1)
