import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from opencda_marl.contracts.transitions import ObservationLayout
from opencda_marl.core.marl.networks.encoders.encoder import INPUT_GAIN, ContextEncoder
from opencda_marl.core.marl.networks.optimiser import Optimiser

LAYOUT = ObservationLayout(ego_size=2, max_neighbours=4, neighbour_size=3)


@given(st.lists(st.integers(0, 4), min_size=1, max_size=6).filter(any))
def test_the_encoder_and_its_gradients_equal_torchs_lstm_over_the_real_rows_alone(counts):
    torch.manual_seed(0)
    encoder, lstm = ContextEncoder(LAYOUT, 5), torch.nn.LSTM(3, 5)
    lstm.load_state_dict({f"{name}_l0": w for name, w in encoder.cell.state_dict().items()})
    observations = torch.randn(len(counts), LAYOUT.size)  # so the padding is noise
    observations[:, 2] = torch.tensor(counts)
    ego, neighbours, _ = LAYOUT.split(observations)
    last = [
        lstm(rows[:count])[0][-1] if count else torch.zeros(5)
        for rows, count in zip(neighbours, counts, strict=True)
    ]
    got, expected = encoder(observations), torch.cat([INPUT_GAIN * ego, torch.stack(last)], dim=1)
    torch.testing.assert_close(got, expected)
    (got.square().sum() + expected.square().sum()).backward()
    for own, reference in zip(encoder.cell.parameters(), lstm.parameters(), strict=True):
        own_gradient = torch.zeros_like(own) if own.grad is None else own.grad
        torch.testing.assert_close(own_gradient, reference.grad)


def test_a_subclass_of_the_cell_takes_its_own_steps():
    class Counting(torch.nn.LSTMCell):
        steps = 0

        def forward(self, inputs, state):
            self.steps += 1
            return super().forward(inputs, state)

    encoder, cell = ContextEncoder(LAYOUT, 5), Counting(3, 5)
    cell.load_state_dict(encoder.cell.state_dict())
    observations = torch.randn(4, LAYOUT.size)
    observations[:, 2] = torch.tensor([1, 3, 0, 2])
    expected, encoder.cell = encoder(observations), cell
    torch.testing.assert_close(encoder(observations), expected)
    assert cell.steps == 3


@pytest.mark.parametrize("rows", [0, 3])
def test_with_no_neighbours_the_context_is_zero(rows):
    encoded = ContextEncoder(LAYOUT, 5)(torch.zeros(rows, LAYOUT.size))
    assert encoded.shape == (rows, 7)
    assert not encoded.any()


def test_gradients_are_clipped_and_their_norm_before_that_is_reported():
    layer = torch.nn.Linear(2, 1, bias=False)
    norm = Optimiser([layer], 0.1, max_grad_norm=1).backward(layer(torch.tensor([3.0, 4.0])).sum())
    assert norm == pytest.approx(5)
    assert layer.weight.grad[0].tolist() == pytest.approx([0.6, 0.8])
