"""One policy as an ONNX model, which is checked against the policy before anyone gets it."""

import json
import logging
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.metadata import version
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.torch_version import TorchVersion

from opencda_marl.contracts.kind import WorldKind
from opencda_marl.contracts.spec import ActionKind
from opencda_marl.contracts.world import View
from opencda_marl.core.marl.algorithms.q_learning import QLearning
from opencda_marl.core.marl.export.inputs import Inputs
from opencda_marl.core.marl.team_learners import TeamLearner
from opencda_marl.errors import InputError
from opencda_marl.support.plugins import describe_failure

FORMAT_VERSION, OPSET = 1, 18
OLDEST = {"torch": "2.8", "onnxscript": "0.7.2"}
ACTION = "action"
TOLERANCE = 5e-4  # of an action's range
MOST_TIES = 0.002  # the share of rows in which rounding may decide between two choices


def require_recent_exporter() -> None:
    """An older one fails deep in its own code."""
    for package, least in OLDEST.items():
        if TorchVersion(found := version(package)) < least:
            raise InputError(
                f"export --onnx needs {package} {least} or later, and {found} is installed; run: "
                f"pip install '{package}>={least}'"
            )


class PolicyGraph(nn.Module):
    """An algorithm's `policy`, from an environment's observations to its actions."""

    def __init__(self, team: TeamLearner, kind: WorldKind) -> None:
        super().__init__()
        name, policy = team.algorithm.config.MARL.algorithm, getattr(team.algorithm, "policy", None)
        if isinstance(team.algorithm, QLearning):
            raise InputError(f"{name} is a Q-table, and only networks export to ONNX")
        if not isinstance(policy, nn.Module):
            raise InputError(
                f"{name} cannot be exported until it has the attribute `policy`, a torch module "
                "from observations to actions"
            )
        self.policy, self.inputs, self.team = policy, Inputs(team, kind), team

    def forward(self, *given: Tensor) -> Tensor:
        actions = self.policy(self.inputs.rows(dict(zip(self.inputs.names, given, strict=True))))
        action = self.team.spec.action
        low, high = torch.tensor([action.low, action.high], dtype=torch.float32)
        if action.kind is ActionKind.CONTINUOUS:
            return (low + (actions + 1) / 2 * (high - low)) * action.public_scale
        actions = actions + low.long()
        return actions[:, 0] if action.size == 1 else actions


def onnx_model(
    graph: PolicyGraph, views: Sequence[View], about: Mapping[str, Any]
) -> tuple[bytes, dict[str, Any]]:
    """The model, and its description, which it also holds. It is checked on the `views`."""
    seen = [graph.inputs.of(view) for view in views]
    given = {name: np.concatenate([each[name] for each in seen]) for name in graph.inputs.names}
    model = _traced(graph, given)
    expected = np.concatenate([graph.team.act(view) for view in views])
    description = {
        "format_version": FORMAT_VERSION,
        **about,
        "inputs": graph.inputs.description(),
        "outputs": {ACTION: _action(graph)},
        "environment": dict(graph.inputs.form.environment),
        "check": _checked(graph, model.SerializeToString(), given, expected),
    }
    model.metadata_props.add(key="description", value=json.dumps(description))
    return model.SerializeToString(), description


def _traced(graph: PolicyGraph, given: Mapping[str, np.ndarray]) -> Any:
    examples = tuple(torch.from_numpy(rows[[0, -1, 0]]) for rows in given.values())
    rows = {0: torch.export.Dim("N")}
    try:
        with _quietly(), torch.no_grad():
            program = torch.onnx.export(
                graph.eval(),
                examples,
                input_names=list(given),
                output_names=[ACTION],
                dynamic_shapes=((rows,) * len(examples),),
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = describe_failure(error.__cause__ or error).splitlines()[0]
        raise InputError(f"torch cannot export this policy to ONNX: {cause}") from error
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        node.ClearField("metadata_props")  # stack traces, with this machine's paths
    return model


def _checked(
    graph: PolicyGraph, model: bytes, given: Mapping[str, np.ndarray], expected: np.ndarray
) -> dict[str, Any]:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # it is read as the library loads
    runtime, action = import_module("onnxruntime"), graph.team.spec.action
    runtime.disable_telemetry_events()
    (found,) = runtime.InferenceSession(model, providers=["CPUExecutionProvider"]).run(None, given)
    if found.size != expected.size:
        raise InputError(f"the policy gives shape {found.shape}, and not {expected.shape}")
    errors = np.abs(found.reshape(expected.shape) - expected * action.public_scale)
    allowed = TOLERANCE * np.subtract(action.high, action.low) * action.public_scale
    if (wrong := (~(errors <= allowed)).any(axis=1)).mean() > MOST_TIES:
        raise InputError(
            f"the ONNX model would act unlike the policy on {wrong.sum()} of {len(wrong)} "
            "observations; only what the algorithm's `policy` module does is exported"
        )
    return {"observations": len(errors), "largest_difference": float(errors.max())}


def _action(graph: PolicyGraph) -> dict[str, Any]:
    spec = graph.team.spec
    action, discrete = spec.action, spec.action.kind is ActionKind.DISCRETE
    return {
        "shape": ["N"] if discrete and action.size == 1 else ["N", action.size],
        "type": "int64" if discrete else "float32",
        "unit": "km/h" if action.unit == "m/s" else action.unit,
        "low": [round(action.public_scale * bound, 6) for bound in action.low],
        "high": [round(action.public_scale * bound, 6) for bound in action.high],
        "choices": list(spec.order_names),
        "decision_ticks": spec.decision_ticks,
    }


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter remarks on its own internals, and on libraries that are not needed here."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
