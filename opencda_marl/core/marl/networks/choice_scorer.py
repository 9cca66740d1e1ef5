"""An actor for choices that come with features of their own, such as a commander's objectives."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from opencda_marl.contracts.transitions import ObservationLayout
from opencda_marl.core.marl.networks.critics import TrunkValue
from opencda_marl.core.marl.networks.encoders.encoder import ContextEncoder
from opencda_marl.core.marl.networks.feedforward import mlp


class ChoiceScorer(nn.Module):
    """One network scores every choice, so what it learns about one holds for them all.

    Each choice is embedded beside the agent's own summary. The maximum over choices tells each of
    them what the alternatives are like (Zaheer et al., 2017).
    """

    def __init__(
        self,
        layout: ObservationLayout,
        choices: int,
        encoder_width: int,
        hidden: Sequence[int],
        **encoding: Any,
    ) -> None:
        super().__init__()
        assert layout.choices is not None
        self._columns, self._choices = layout.choices, choices
        self.encoder = ContextEncoder(layout, encoder_width, **encoding)
        columns, width = layout.choices.stop - layout.choices.start, hidden[0]
        own_size = self.encoder.output_size - columns
        self.summary_size = own_size + width
        self.choice = nn.Linear(columns // choices, width)
        self.agent = nn.Linear(own_size, width, bias=False)
        self.alternatives = nn.Linear(self.summary_size, width, bias=False)
        self.score = mlp(width, hidden[1:] or hidden, 1)

    def forward(self, observations: Tensor) -> Tensor:
        return self.with_summary(observations)[0]

    def with_summary(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """The logits, and a summary of the agent and all its choices."""
        encoded, columns = self.encoder(observations), self._columns
        own = torch.cat([encoded[:, : columns.start], encoded[:, columns.stop :]], dim=1)
        blocks = encoded[:, columns].detach().unflatten(1, (self._choices, -1))
        each = (self.choice(blocks) + self.agent(own)[:, None]).relu()
        summary = torch.cat([own, each.max(dim=1).values], dim=1)
        return self.score(each + self.alternatives(summary)[:, None]).squeeze(2), summary


class ScorerValue(TrunkValue):
    """A value from the world's state and a `ChoiceScorer`'s summary."""

    def __init__(
        self, layout: ObservationLayout, actor: ChoiceScorer, hidden: Sequence[int]
    ) -> None:
        nn.Module.__init__(self)
        self._layout, self._scored = layout, actor.with_summary  # a method is not saved again
        self._add_layers(actor.summary_size, layout.state_size, hidden)

    def with_actor(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        logits, summary = self._scored(observations)
        return logits, self.value(summary, self._layout.state(observations))
