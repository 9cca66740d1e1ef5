from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import opencda_marl as marl
from opencda_marl.contracts.transitions import ObservationLayout
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.core.marl.networks.encoders.encoder import ContextEncoder
from opencda_marl.core.marl.networks.encoders.packed_max import max_over_real
from opencda_marl.core.marl.networks.muon import Muon, orthogonalised
from opencda_marl.errors import CheckpointError
from opencda_marl.worlds import make_world
from tests.helpers.runs import TINY, small, tiny_config

LAYOUT = ObservationLayout(ego_size=2, max_neighbours=4, neighbour_size=3)
OWN = """
import torch
from torch import nn

class Sum(nn.Module):
    def __init__(self, ego_size, neighbour_size, hidden_size):
        super().__init__()
        self.layer = nn.Linear(neighbour_size, hidden_size)

    def forward(self, ego, neighbours, real):
        return (self.layer(neighbours).relu() * real[..., None]).sum(1)

class Mean(Sum):
    def forward(self, ego, neighbours, real):
        return super().forward(ego, neighbours, real) / real.sum(1, keepdim=True)

class Narrow(Sum):
    def forward(self, ego, neighbours, real):
        return ego
"""


@given(st.lists(st.integers(0, 5), min_size=1, max_size=8))
def test_the_kernel_gives_the_maxima_and_gradients_of_torch(counts):
    torch.manual_seed(0)
    network, neighbours = torch.nn.Linear(3, 4), torch.randn(len(counts), 5, 3)
    real, slopes = torch.arange(5) < torch.tensor(counts)[:, None], torch.randn(len(counts), 4)
    expected = torch.stack(
        [
            torch.cat([network(rows[:count]), torch.zeros(1, 4)]).amax(dim=0)
            for rows, count in zip(neighbours, counts, strict=True)
        ]
    )
    wanted = torch.autograd.grad(expected, network.weight, slopes)
    for padded in (False, True):  # inputs that need a gradient take the path of a GPU
        found = max_over_real(network, neighbours.requires_grad_(padded), real)
        torch.testing.assert_close(found, expected)
        torch.testing.assert_close(torch.autograd.grad(found, network.weight, slopes), wanted)


@pytest.mark.parametrize("kind", ["max_pool", "attention"])
def test_order_and_padding_mean_nothing_and_nobody_gives_zeros(kind):
    torch.manual_seed(0)
    encoder, rows = ContextEncoder(LAYOUT, 8, kind=kind), torch.randn(1, LAYOUT.size).repeat(5, 1)
    _, neighbours, counts = LAYOUT.split(rows)
    counts[:] = torch.tensor([3, 3, 3, 2, 0])
    neighbours[1, :3] = neighbours[0, [2, 0, 1]]
    neighbours[2, 3] = 99
    summary = encoder(rows)[:, 2:].detach().numpy()
    assert summary[[1, 2]] == pytest.approx(summary[[0, 0]], abs=1e-6)
    assert (np.abs(summary[3] - summary[0]).max() > 1e-3, summary[4].any()) == (True, False)
    assert encoder(rows[:0]).shape == (0, 10)


@pytest.mark.parametrize("kind", ["lstm", "gru", "attention"])
def test_the_main_encoder_reads_the_nearest_and_the_pool_reads_them_all(kind):
    torch.manual_seed(0)
    encoder = ContextEncoder(LAYOUT, 8, kind=kind, pool_size=6, nearest=2)
    rows = torch.randn(1, LAYOUT.size).repeat(5, 1)
    _, neighbours, counts = LAYOUT.split(rows)
    counts[:] = torch.tensor([3, 3, 3, 3, 2])
    neighbours[1, 0], neighbours[2, 1], neighbours[3, 3] = 9, 9, 9  # furthest, nearer, padding
    neighbours[4, :2] = neighbours[0, 1:3]
    _, main, pooled = encoder(rows).detach().split([2, 8, 6], dim=1)
    assert [torch.allclose(row, main[0], atol=1e-6) for row in main[1:]] == [1, 0, 1, 1]
    assert [torch.allclose(row, pooled[0], atol=1e-6) for row in pooled[1:4]] == [0, 0, 1]
    assert encoder(rows[:0]).shape == (0, encoder.output_size)


@pytest.mark.parametrize("encoder", ["gru", "max_pool", "attention", "own.py:Sum"])
@pytest.mark.parametrize("algorithm", ["td3", "sac", "dqn", "mappo"])
def test_every_neural_learner_trains_every_encoder(tmp_path, monkeypatch, algorithm, encoder):
    monkeypatch.chdir(tmp_path)
    Path("own.py").write_text(OWN)
    chosen = f"MARL.{algorithm}={{encoder: '{encoder}', max_neighbours: 3}}"
    manager = MARLManager(
        tiny_config(*small(algorithm), chosen, "env.rate_vph=1500", preset="td3_simple_v4")
    )
    world, learner = make_world(manager.config.env, training=True), manager.algorithm
    encoders = [part for part in learner.online.modules() if isinstance(part, ContextEncoder)]
    before, view = [next(each.parameters()).clone() for each in encoders], world.reset(0)
    while learner.updates < 2:
        step = world.step((decision := manager.explore(view)).world_actions)
        manager.record(decision, step)
        manager.update()
        view = step.view
    assert before
    assert not any(map(torch.equal, before, (next(each.parameters()) for each in encoders)))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("Narrow", "the encoder own.py:Narrow gave shape (5, 8), not (5, 16)"),
        ("Mean", "the encoder own.py:Mean gave NaN"),
        ("nn", "the encoder own.py:nn is not a subclass of torch.nn.Module"),
    ],
)
def test_a_faulty_encoder_is_named_before_anything_is_written(cli, name, cause):
    Path("own.py").write_text(OWN)
    settings = f"MARL.td3={{encoder: 'own.py:{name}', lstm_hidden: 16, max_neighbours: 4}}"
    status, _, err = cli("-t", "td3_guided", *TINY, settings)
    assert (status, cause in err) == (2, True), err
    assert [file.name for file in Path().iterdir()] == ["own.py"]


@pytest.mark.slow
def test_a_checkpoint_imports_its_encoder_only_when_that_is_named(cli):
    Path("own.py").write_text(OWN)
    run = marl.train("td3_simple_v4", [*TINY, "MARL.td3.encoder=own.py:Sum"], progress=False)
    Path("copy.pth").write_bytes(run.checkpoint.read_bytes())
    with pytest.raises(CheckpointError, match="--plugin"):
        marl.evaluate("copy.pth")
    assert marl.evaluate("copy.pth", plugins=["own.py"]) == run.evaluation


@pytest.mark.parametrize("shape", [(16, 40), (40, 16)])
def test_muon_keeps_a_gradient_s_directions_and_evens_their_sizes(shape):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    evened = left.T @ orthogonalised(left * torch.logspace(0, -2, 16) @ right) @ right.T
    assert evened.numpy() == pytest.approx(np.diag(evened.diag()), abs=1e-3)
    assert 0.6 < evened.diag().min() <= evened.diag().max() < 1.25


def test_muon_steps_as_torch_s_own_does():
    torch.manual_seed(0)
    ours, theirs, inputs = torch.nn.Linear(12, 8), torch.nn.Linear(12, 8), torch.randn(30, 12)
    theirs.load_state_dict(ours.state_dict())
    start, muon = ours.weight.detach().clone(), Muon([ours], 0.01, 1e9)
    options = {"momentum": 0.9, "weight_decay": 0, "adjust_lr_fn": "match_rms_adamw"}
    peers = (
        torch.optim.Muon([theirs.weight], 0.01, **options),
        torch.optim.Adam([theirs.bias], 0.01),
    )
    for _ in range(3):
        muon.backward(ours(inputs).square().mean())
        muon.step()
        theirs.zero_grad()
        theirs(inputs).square().mean().backward()
        for peer in peers:
            peer.step()
    assert (ours.weight - theirs.weight).norm() < 0.05 * (ours.weight - start).norm()
    assert torch.allclose(ours.bias, theirs.bias, atol=1e-3)


@pytest.mark.parametrize("scale", [1, 30])
def test_the_fused_lstm_has_the_outputs_and_gradients_of_the_plain_one(scale):
    torch.manual_seed(0)
    encoder, rows, found = ContextEncoder(LAYOUT, 12), scale * torch.randn(40, LAYOUT.size), []
    rows[:, LAYOUT.ego_size], slopes = torch.arange(40) % 5, torch.randn(40, 14)
    for encoder.fused in (False, True):
        summary = encoder(rows)
        found.append([summary, *torch.autograd.grad(summary, [*encoder.parameters()], slopes)])
    assert not torch.equal(found[0][0], found[1][0])
    for plain, fused in zip(*found, strict=True):
        assert (plain - fused).norm() < 1e-3 * plain.norm()
