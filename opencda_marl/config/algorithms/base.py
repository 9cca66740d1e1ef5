"""The keys of every algorithm, of those that see neighbours, and of those with networks."""

from collections.abc import Mapping
from dataclasses import replace
from inspect import signature
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field

from opencda_marl.config.algorithms.keys import (
    Encoder,
    FinalShare,
    Hidden,
    Names,
    Neighbours,
    TrainFreq,
)
from opencda_marl.contracts.observation.observer import Observer
from opencda_marl.contracts.sections import NearbyConfig
from opencda_marl.contracts.spec import Feature, WorldSpec, weight_features
from opencda_marl.support.plugins import is_reference, load_plugin
from opencda_marl.support.settings import (
    AnyCase,
    Count,
    KeywordOrCode,
    Number,
    PositiveCount,
    Range,
    Section,
    Share,
)

ENCODERS = ("lstm", "gru", "max_pool", "attention", "talking")


def _known_encoder(name: str) -> str:
    if name not in ENCODERS and not is_reference(name):
        raise ValueError(f"must be {', '.join(ENCODERS)} or file.py:Class")
    return name


class AlgorithmConfig(Section):
    features: Names | None = Field(
        None,
        description="The names of the features that make up an agent's own observation; null "
        "means the world's default list.",
    )
    gamma: Share = Field(
        0.99,
        description="The discount factor for each simulator tick, not for each decision. At 5 "
        "ticks to a decision, 0.99 is about 0.95 for each decision.",
    )
    min_action: Number | None = Field(
        None,
        description="The lowest value that the policy may give each entry of a continuous action, "
        "in km/h at the intersection; null means the world's own limit.",
    )
    max_action: Number | None = Field(
        None,
        description="The highest value that the policy may give each entry of a continuous "
        "action, in km/h at the intersection; null means the world's own limit.",
    )
    nearby: NearbyConfig | None = Field(
        None,
        description="A section that changes the size and ranges of the intersection's "
        "`nearby_vehicles` feature; null keeps the feature's default shape.",
    )
    weight_ranges: dict[str, Range] = Field(
        {},
        description="The reward terms whose weights the policy observes, each with the range that "
        "is scaled to -1 and 1. Training adds the ranges of `env.reward`.",
    )

    def resolved(self, spec: WorldSpec) -> Self:
        """With the world's defaults spelt out, so that it does not depend on today's."""
        ranges = {**spec.weight_ranges, **self.weight_ranges}
        features = self.features or self._default_features(spec)
        features += tuple(name for name in weight_features(ranges) if name not in features)
        return self.model_copy(update={"features": features, "weight_ranges": ranges})

    def _default_features(self, spec: WorldSpec) -> tuple[str, ...]:
        return spec.default_features

    def observer(self, spec: WorldSpec) -> Observer:
        """Of a resolved section."""
        spec = replace(spec, features=self.features_of(spec))
        return Observer(spec, self.features or (), **self._observer_options())

    def features_of(self, spec: WorldSpec) -> Mapping[str, Feature]:
        features = {**spec.features, **weight_features(self.weight_ranges)}
        if self.nearby is None or spec.nearby_feature is None:
            return features
        return features | {"nearby_vehicles": spec.nearby_feature(self.nearby)}

    def narrowed(self, spec: WorldSpec) -> WorldSpec:
        """The world as this learner may act in it."""
        return replace(spec, action=spec.action.narrowed(self.min_action, self.max_action))

    def _observer_options(self) -> dict[str, Any]:
        return {}


class ContextConfig(AlgorithmConfig):
    context_features: Names | None = Field(
        None,
        description="The names of the context features that describe each neighbour, with "
        "your own as `file.py:function`; null means the world's default list.",
    )
    max_neighbours: Neighbours = 5

    def resolved(self, spec: WorldSpec) -> Self:
        context = self.context_features or spec.default_context_features or None
        return super().resolved(spec).model_copy(update={"context_features": context})

    def _observer_options(self) -> dict[str, Any]:
        context = self.context_features or ()
        return {"context_features": context, "max_neighbours": self.max_neighbours}


class PerAgentConfig(ContextConfig):
    """For a user's algorithm that has only the per-agent methods."""

    max_neighbours: Neighbours = 0
    train_freq: TrainFreq = 16


class NetworkConfig(ContextConfig):
    lstm_hidden: Encoder = 256
    lstm_layers: PositiveCount = Field(
        1, le=8, description="The number of stacked recurrent layers in the neighbour encoder."
    )
    encoder: Annotated[str, KeywordOrCode, AfterValidator(_known_encoder)] = Field(
        "lstm",
        description="The network that summarises a car's neighbours: `lstm`, `gru`, `max_pool`, "
        "`attention`, MAPPO's `talking`, or your own as `file.py:Class`.",
    )
    pool_hidden: Count = Field(
        0,
        le=8192,
        description="The width of a `max_pool` encoder that reads every neighbour, beside the "
        "main encoder; 0 for none.",
    )
    encoded_neighbours: PositiveCount | None = Field(
        None,
        le=12,
        description="The number of nearest neighbours that the main encoder reads; null means all. "
        "A wide LSTM is slow, so it can leave the others to `pool_hidden`.",
    )
    fused_lstm: bool = Field(
        False,
        description="Whether a one-layer LSTM computes its gates in one kernel, which is faster on "
        "a CPU in float32. The results differ from torch's by up to 1e-4.",
    )
    hidden_dims: Hidden = (512, 256)
    final_lr_share: FinalShare = 0.0
    optimiser: Annotated[Literal["adam", "muon"], AnyCase] = Field(
        "adam",
        description="The rule that turns gradients into steps: `adam`, or `muon`, which steps "
        "equally far along every direction of a hidden layer's gradient.",
    )
    max_grad_norm: Number = Field(
        1.0,
        gt=0,
        description="The largest gradient norm in an optimiser step. A larger gradient is scaled "
        "down to this norm.",
    )

    @property
    def talks(self) -> bool:
        """Whether the encoder takes the neighbours' row numbers. It imports a user's own."""
        if not is_reference(self.encoder):
            return self.encoder == "talking"
        forward = getattr(load_plugin(self.encoder), "forward", None)
        return callable(forward) and "rows" in signature(forward).parameters

    @property
    def encoding(self) -> dict[str, Any]:
        return {
            "layers": self.lstm_layers,
            "kind": self.encoder,
            "fused": self.fused_lstm,
            "pool_size": self.pool_hidden,
            "nearest": self.encoded_neighbours,
        }
