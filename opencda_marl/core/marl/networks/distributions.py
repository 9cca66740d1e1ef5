"""The action distributions of stochastic policies."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

LOG_SQRT_TAU = math.log(math.tau) / 2
AT_BOUND = 1 - 1e-6  # an action that went through km/h and back may miss its bound by this
LAST_CHOICE_LOGIT = 2.0  # at first cars should speed up, or they never reach the junction


def squashed_gaussian(mean: Tensor, log_std: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """tanh of a Gaussian sample, and its log density."""
    raw = mean + log_std.exp() * noise
    log_slope = 2 * (math.log(2) - raw - functional.softplus(-2 * raw))  # log(1 - tanh²), stably
    return raw.tanh(), (-(noise**2) / 2 - log_std - LOG_SQRT_TAU - log_slope).sum(dim=1)


class ClippedGaussianHead(nn.Module):
    """A Gaussian clipped to [-1, 1], whose tails are the probabilities of the bounds.

    The action that the world took thus has an exact likelihood, and the sample need not be stored
    as it was before clipping (Fujita and Maeda, 2018).
    """

    def __init__(self, size: int, std: float) -> None:
        super().__init__()
        self.inputs = size
        self.log_std = nn.Parameter(torch.full((size,), math.log(std)))

    def choose(self, mean: Tensor, rng: np.random.Generator | None) -> Tensor:
        """A sample or, with no generator, the likeliest action."""
        if rng is not None:
            mean = mean + self.log_std.exp() * mean.new_tensor(rng.standard_normal(mean.shape))
        return mean.clamp(-1, 1)

    def log_probability(self, mean: Tensor, actions: Tensor) -> Tensor:
        deviations = (actions - mean) / self.log_std.exp()
        inside = -(deviations**2) / 2 - self.log_std - LOG_SQRT_TAU
        tail = torch.special.log_ndtr(-actions.sign() * deviations)
        return torch.where(actions.abs() < AT_BOUND, inside, tail).sum(dim=1)

    def entropy(self, _mean: Tensor) -> Tensor:
        """Before clipping."""
        return (self.log_std + LOG_SQRT_TAU + 0.5).sum()


class CategoricalHead(nn.Module):
    """An independent categorical distribution for each entry of the action."""

    _starts: Tensor  # the column of each entry's first logit

    def __init__(self, choices: Sequence[int]) -> None:
        super().__init__()
        self.inputs = sum(choices)
        self._choices = list(choices)
        self.register_buffer("_starts", torch.tensor([0, *choices[:-1]]).cumsum(0), False)

    def choose(self, logits: Tensor, rng: np.random.Generator | None) -> Tensor:
        if rng is not None:
            logits = logits + logits.new_tensor(rng.gumbel(size=logits.shape))
        return torch.stack([part.argmax(dim=1) for part in logits.split(self._choices, 1)], dim=1)

    def log_probability(self, logits: Tensor, actions: Tensor) -> Tensor:
        return self._normalised(logits).gather(1, actions + self._starts).sum(dim=1)

    def entropy(self, logits: Tensor) -> Tensor:
        logs = self._normalised(logits)
        return -(logs.exp() * logs).sum(dim=1).mean()

    def _normalised(self, logits: Tensor) -> Tensor:
        if len(set(self._choices)) == 1:
            return logits.unflatten(1, (len(self._choices), -1)).log_softmax(2).flatten(1)
        return torch.cat([part.log_softmax(1) for part in logits.split(self._choices, 1)], dim=1)


class MergedChoicesHead(CategoricalHead):
    """One choice among several, some of which may come to the same action.

    `log_probability` takes a mask of the choices that give the action, and sums their
    probabilities. The last choice starts as the likeliest.
    """

    def __init__(self, choices: int) -> None:
        super().__init__([choices])
        self.bias = nn.Parameter(torch.zeros(choices))
        nn.init.constant_(self.bias[-1:], LAST_CHOICE_LOGIT)

    def choose(self, logits: Tensor, rng: np.random.Generator | None) -> Tensor:
        logits = logits + self.bias
        if rng is not None:  # Gumbel noise, from the draw that is quickest
            noise = rng.standard_exponential(logits.shape, dtype=np.float32)
            logits = logits - torch.as_tensor(noise, device=logits.device).log()
        return logits.max(dim=1, keepdim=True).indices

    def log_probability(self, logits: Tensor, actions: Tensor) -> Tensor:
        chance = (self._by_choice(logits).exp() * actions.T).sum(dim=0)
        return chance.clamp(min=torch.finfo(chance.dtype).tiny).log()

    def entropy(self, logits: Tensor) -> Tensor:
        logs = self._by_choice(logits)
        return -(logs.exp() * logs).sum(dim=0).mean()

    def chances(self, logits: Tensor) -> Tensor:
        return self._by_choice(logits).exp().T

    def _by_choice(self, logits: Tensor) -> Tensor:
        """[choices, rows] log probabilities. torch is slow along a short last axis."""
        return (logits + self.bias).T.contiguous().log_softmax(0)
