"""Observations as callers hand them to a frozen policy."""

from typing import Any

import numpy as np
import torch


def as_rows(observations: Any, size: int) -> tuple[np.ndarray, tuple[int, ...]]:
    """An array or tensor as [N, size] float32, and the shape of the batch that it was."""
    if isinstance(observations, torch.Tensor):
        observations = observations.detach().cpu().numpy()
    values = np.array(observations, np.float32)
    if values.shape[-1:] != (size,):
        raise ValueError(f"this policy takes observations of {size}; got shape {values.shape}")
    if not np.isfinite(values).all():
        raise ValueError("the observation contains NaN or infinity")
    return values.reshape(-1, size), values.shape[:-1]
