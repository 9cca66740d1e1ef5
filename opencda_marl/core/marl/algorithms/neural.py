"""What learners with networks share: seeding, precision, guarded steps and saving."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from opencda_marl.config import Config
from opencda_marl.config.algorithms import NetworkConfig
from opencda_marl.contracts.spec import WorldSpec
from opencda_marl.contracts.transitions import ObservationLayout
from opencda_marl.core.marl.algorithms.base_algorithm import Decision
from opencda_marl.core.marl.algorithms.choice_algorithm import ChoiceAlgorithm
from opencda_marl.core.marl.hardware import uses_bfloat16
from opencda_marl.core.marl.networks.modes import depends_on_mode, in_mode
from opencda_marl.core.marl.networks.muon import Muon
from opencda_marl.core.marl.networks.optimiser import Optimiser
from opencda_marl.core.marl.networks.seeding import seeded_torch
from opencda_marl.core.marl.policies.base import PolicyModule
from opencda_marl.storage.checkpoint_file import require_same_shapes
from opencda_marl.support.seeding import Stream, derive_seed

Networks = TypeVar("Networks", bound=nn.Module)
OPTIMISERS = {"adam": Optimiser, "muon": Muon}


class NeuralAlgorithm(ChoiceAlgorithm, Generic[Networks]):
    """Its `policy` is the module that is validated, tested and exported."""

    settings: NetworkConfig

    def __init__(self, config: Config, layout: ObservationLayout, spec: WorldSpec) -> None:
        super().__init__(config, layout, spec)
        with seeded_torch(derive_seed(config.training.seed, Stream.WEIGHTS)):
            self.online = self.build_networks().to(self.device)
        self.policy = self.build_policy(self.online)
        self.action_map = self.policy.action_map
        # Networks without dropout or the like stay in training mode, which cuDNN's LSTM needs.
        self._has_modes = depends_on_mode(self.online)
        self.online.train(not self._has_modes)
        optimiser = OPTIMISERS[self.settings.optimiser]
        self._optimisers = {
            part: optimiser(modules, rate, self.settings.max_grad_norm)
            for part, (modules, rate) in self.trained_parts().items()
        }
        self.weight_count = sum(parameter.numel() for parameter in self.online.parameters())
        if uses_bfloat16(config.training.precision, self.device, self.weight_count):
            self.precision = "bfloat16"

    @abstractmethod
    def build_networks(self) -> Networks: ...

    @abstractmethod
    def build_policy(self, networks: Networks) -> PolicyModule: ...

    @abstractmethod
    def trained_parts(self) -> dict[str, tuple[list[nn.Module], float]]:
        """Each optimiser's modules and learning rate, by the name that `gradient_step` takes."""

    @torch.inference_mode()
    def best_actions(self, observations: np.ndarray) -> np.ndarray:
        return self.policy(self.tensor(observations)).cpu().numpy()

    def decision_of(
        self, observations: np.ndarray, choices: Tensor | np.ndarray, scores: Tensor | None = None
    ) -> Decision:
        chosen = torch.as_tensor(choices).cpu()
        actions = self.action_map(torch.from_numpy(observations), chosen)
        kept = None if scores is None else scores.cpu().numpy()
        return Decision(observations, actions.numpy(), chosen.numpy(), kept)

    def gradient_step(self, part: str, loss: Tensor) -> dict[str, float]:
        """One clipped Adam step of a part alone. Reports its loss and gradient norm."""
        grad_norm = self._optimisers[part].backward(loss)
        report = {f"{part}_loss": loss.item(), f"{part}_grad_norm": grad_norm}
        self.require_finite(report)
        self._optimisers[part].step(self.rate_share(self.settings.final_lr_share))
        return report

    @contextmanager
    def training_mode(self, *step: int) -> Iterator[None]:
        """Dropout is seeded by the update and its `step`, so that a resumed run repeats it."""
        if not self._has_modes:
            yield
            return
        seed = derive_seed(self.config.training.seed, Stream.WEIGHTS, self.updates, *step)
        with seeded_torch(seed, self.device), in_mode(self.online, training=True):
            yield

    def evaluation_mode(self) -> AbstractContextManager[None]:
        """Turn dropout off for a TD target that reads the online networks during an update."""
        return in_mode(self.online, training=False) if self._has_modes else nullcontext()

    def autocast(self) -> AbstractContextManager[Any]:
        if self.precision != "bfloat16":
            return nullcontext()
        return torch.autocast(self.device.type, torch.bfloat16)

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    def weights(self) -> dict[str, Any]:
        return dict(self.online.state_dict())

    def load_weights(self, weights: Mapping[str, Any]) -> None:
        require_same_shapes(weights, self.weights())
        self.online.load_state_dict(weights)

    def state_dict(self) -> dict[str, Any]:
        optimisers = {part: optimiser.state_dict() for part, optimiser in self._optimisers.items()}
        return super().state_dict() | {"optimisers": optimisers}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        for part, optimiser in self._optimisers.items():
            optimiser.load_state_dict(state["optimisers"][part])
