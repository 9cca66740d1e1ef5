"""A user's own encoder, and the checks that it must pass."""

import copy

import torch
from torch import Tensor, nn

from opencda_marl.core.marl.networks.modes import in_mode
from opencda_marl.errors import ConfigError, InputError, RunError
from opencda_marl.support.plugins import describe_failure, load_plugin, short_name

TRIAL_CARS = 6


class UsersEncoder(nn.Module):
    """A `file.py:Class`, whose outputs are checked. It is first tried on random rows."""

    def __init__(
        self,
        name: str,
        ego_size: int,
        neighbour_size: int,
        hidden_size: int,
        limit: int,
        talks: bool,
    ) -> None:
        super().__init__()
        self._name, self._width = f"the encoder {short_name(name)}", hidden_size
        found = load_plugin(name)
        if not (isinstance(found, type) and issubclass(found, nn.Module)):
            raise ConfigError(f"{self._name} is not a subclass of torch.nn.Module")
        try:
            self.own = found(ego_size, neighbour_size, hidden_size)
            real = torch.arange(limit) < torch.arange(limit + 1)[:, None]  # from none to all
            neighbours = torch.rand(*real.shape, neighbour_size) * real[..., None]
            with torch.no_grad(), in_mode(self, training=False):
                self(torch.rand(len(real), ego_size), neighbours, real, *[real.long() - 1] * talks)
                with torch.random.fork_rng(devices=[]):
                    self._require_deaf(ego_size, neighbour_size, limit, talks)
        except RunError as error:
            raise ConfigError(str(error)) from error
        except InputError:
            raise
        except Exception as error:
            usage = "Class(ego_size, neighbour_size, hidden_size)(ego, neighbours, real[, rows])"
            raise ConfigError(
                f"{self._name} failed as {usage}: {describe_failure(error)}"
            ) from error

    def forward(self, ego: Tensor, neighbours: Tensor, real: Tensor, *rows: Tensor) -> Tensor:
        if torch.compiler.is_compiling():  # a graph cannot hold the checks
            return self.own(ego, neighbours, real, *rows)
        wanted = len(ego), self._width
        if not len(ego):
            return ego.new_zeros(wanted)
        if self.training and min(len(ego), int(real.sum())) < 2:  # too few rows for batch norm
            with in_mode(self, training=False):
                return self(ego, neighbours, real, *rows)
        summary = self.own(ego, neighbours, real, *rows)
        if not isinstance(summary, Tensor):
            raise RunError(f"{self._name} gave a {type(summary).__name__}, not a tensor")
        if summary.shape != wanted:
            raise RunError(f"{self._name} gave shape {tuple(summary.shape)}, not {wanted}")
        if not summary.isfinite().all():
            raise RunError(
                f"{self._name} gave NaN or infinity; note that an agent may have no neighbours"
            )
        return summary

    def _require_deaf(self, ego_size: int, neighbour_size: int, limit: int, talks: bool) -> None:
        """Changing one car's inputs may change only its own output, and those that hear it.

        Each of these cars has all its neighbours, and hears at most the car two rows before it.
        The weights are shaken, as a layer that starts at 0 would hide what it reads.
        """
        trial, cars = copy.deepcopy(self).eval(), torch.arange(TRIAL_CARS)
        for weight in trial.parameters():
            weight.add_(0.1 * torch.randn_like(weight))
        real, rows = (
            torch.ones(TRIAL_CARS, limit, dtype=torch.bool),
            torch.full((TRIAL_CARS, limit), -1),
        )
        rows[2:, -1] = cars[:-2]
        inputs = torch.rand(TRIAL_CARS, ego_size), torch.rand(*real.shape, neighbour_size)
        before = trial(*inputs, real, *[rows] * talks)
        for car in cars:
            changed = [each.clone() for each in inputs]
            for each in changed:
                each[car] *= -1
            after = trial(*changed, real, *[rows] * talks)
            may_change = (cars >= car) & ((cars - car) % 2 == 0) if talks else cars == car
            if not torch.allclose(before[~may_change], after[~may_change], atol=1e-5):
                advice = (
                    "read other cars only through `rows`, and mask out its entries of -1"
                    if talks
                    else "to pass messages, give forward a fourth argument, `rows`"
                )
                raise ConfigError(f"{self._name} reads a car that it cannot hear; {advice}")
