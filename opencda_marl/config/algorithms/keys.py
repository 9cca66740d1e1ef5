"""The kinds of value that several algorithms' sections hold."""

from itertools import pairwise
from typing import Annotated

from pydantic import AfterValidator, Discriminator, Field, Tag

from opencda_marl.support.settings import (
    Count,
    Number,
    PositiveCount,
    Share,
)


def _rising(values: tuple[float, ...]) -> tuple[float, ...]:
    if any(first >= second for first, second in pairwise(values)):
        raise ValueError("must rise from each value to the next")
    return values


Width = Annotated[PositiveCount, Field(le=8192)]
Layers = Annotated[tuple[Width, ...], Field(min_length=1, max_length=16)]
Names = Annotated[tuple[str, ...], Field(min_length=1)]
Rising = Annotated[
    tuple[Number, ...], Field(min_length=1, max_length=10_000), AfterValidator(_rising)
]
BinCount = Annotated[PositiveCount, Field(le=10_000)]
Bins = Annotated[
    Annotated[BinCount, Tag("count")] | Annotated[Rising, Tag("edges")],
    Discriminator(lambda bins: "edges" if isinstance(bins, list | tuple) else "count"),
]

# Keys that several sections have, each with a default of its own.
Rate = Annotated[Number, Field(gt=0, le=1)]
ActorRate = Annotated[Rate, Field(description="The initial Adam learning rate of the actor.")]
CriticRate = Annotated[
    Rate,
    Field(description="The initial Adam learning rate of the critic and of its neighbour encoder."),
]
FinalShare = Annotated[
    Share,
    Field(
        description="The share of each initial learning rate that is left at the end of the "
        "training budget. Rates fall linearly, and 1 keeps them constant."
    ),
]
Neighbours = Annotated[
    Count,
    Field(
        le=12,
        description="The largest number of neighbours that an agent sees; 0 turns the neighbour "
        "encoder off.",
    ),
]
Encoder = Annotated[
    Width,
    Field(description="The hidden size of the neighbour encoder, of whichever kind."),
]
Hidden = Annotated[
    Layers,
    Field(description="The widths of the hidden layers of the actor, or of DQN's Q-network."),
]
CriticHidden = Annotated[
    Layers | None,
    Field(
        description="The widths of the hidden layers of each critic; null means the same as "
        "`hidden_dims`."
    ),
]
TrainFreq = Annotated[
    PositiveCount, Field(description="The number of timesteps that are collected for each update.")
]
BatchSize = Annotated[
    PositiveCount, Field(le=65_536, description="The number of transitions in a minibatch.")
]
MemorySize = Annotated[
    PositiveCount,
    Field(le=10_000_000, description="The capacity of the replay buffer, in transitions."),
]
NStep = Annotated[
    PositiveCount,
    Field(
        le=100,
        description="The number of decisions whose rewards are summed before the TD target "
        "bootstraps.",
    ),
]
