import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opencda_marl.core.marl.buffers.prioritized import PrioritizedReplayBuffer
from opencda_marl.core.marl.buffers.smart import SmartReplayBuffer
from opencda_marl.core.marl.buffers.sum_tree import SumTree
from tests.helpers.worlds import transitions


def filled(kind, capacity, rows, **settings):
    buffer = kind(capacity, np.random.default_rng(0), **settings)
    for row in range(rows):
        buffer.add(transitions([row], start=row))
    return buffer


def shares(buffer, rows):
    drawn = buffer.sample(100_000).transitions.reward.astype(int)
    return np.bincount(drawn, minlength=rows) / len(drawn)


def test_exactly_the_oldest_rows_go_at_90_percent():
    assert len(filled(SmartReplayBuffer, 100, 89)) == 89
    assert filled(SmartReplayBuffer, 100, 90).contents().reward.tolist() == list(range(18, 90))


def test_half_of_a_batch_is_from_the_newest_fifth_after_wrapping_and_trimming():
    buffer = filled(SmartReplayBuffer, 100, 224)
    assert buffer.contents().reward.tolist() == list(range(144, 224))
    expected = np.r_[[0] * 144, [0.5 / 80] * 64, [0.5 / 80 + 0.5 / 16] * 16]
    assert shares(buffer, 224) == pytest.approx(expected, rel=0.2)


@given(st.integers(2, 30), st.lists(st.integers(0, 40), min_size=1, max_size=12))
def test_the_recency_buffer_always_holds_an_unbroken_run_of_the_newest_rows(capacity, sizes):
    buffer, added = filled(SmartReplayBuffer, capacity, 1), 1
    for size in sizes:
        buffer.add(transitions(np.arange(added, added + size)))
        added += size
        assert 0 < len(buffer) < 0.9 * capacity
        assert buffer.contents().reward.tolist() == list(range(added - len(buffer), added))


def test_an_integer_first_reward_does_not_truncate_later_ones():
    buffer = filled(SmartReplayBuffer, 10, 1)
    buffer.add(transitions([0.25]))
    assert buffer.contents().reward.tolist() == [0, 0.25]


def test_priorities_set_the_proportions_part_filled_and_wrapped():
    buffer = filled(PrioritizedReplayBuffer, 5, 3, alpha=0.5, epsilon=1e-12)
    buffer.update_priorities(np.arange(3), np.array([1, -4, 9]))
    assert shares(buffer, 3) == pytest.approx(np.array([1, 2, 3]) / 6, abs=1e-3)
    buffer.add(transitions([3, 4, 5]))  # the last overwrites row 0; all get the highest priority
    assert shares(buffer, 6) == pytest.approx(np.array([0, 2, 3, 3, 3, 3]) / 14, abs=1e-3)


def test_beta_anneals_to_1_where_weights_undo_the_bias():
    buffer = filled(PrioritizedReplayBuffer, 5, 2, alpha=1, beta_increment=0.25, epsilon=1e-12)
    buffer.update_priorities(np.arange(2), np.array([1, 4]))
    least = [buffer.sample(10).weights.min() for _ in range(5)]
    assert least == pytest.approx(0.25 ** np.array([0.4, 0.65, 0.9, 1, 1]))


def test_extreme_and_repeated_priorities_leave_the_tree_exact():
    buffer, rng = filled(PrioritizedReplayBuffer, 5, 3), np.random.default_rng(1)
    for update in range(3000):
        if update == 1500:
            buffer.add(transitions([3, 4, 5, 6]))
        _, slots, weights = buffer.sample(8)
        assert slots.max() < len(buffer)
        assert ((weights > 0) & (weights <= 1)).all()
        buffer.update_priorities(slots, rng.choice([0, 1e-12, 1e6], 8))
        assert buffer.tree.total == pytest.approx(buffer.tree.leaves.sum(), rel=1e-14)


@given(st.lists(st.integers(0, 9), min_size=1, max_size=40).filter(any))
def test_the_sum_tree_agrees_with_a_cumulative_sum(priorities):
    tree = SumTree(len(priorities))
    tree.set(np.arange(len(priorities)), np.array(priorities))
    masses = np.arange(0, tree.total, 0.5)
    assert (tree.find(masses) == np.searchsorted(np.cumsum(priorities), masses, "right")).all()
    assert priorities[tree.find(np.array([tree.total]))[0]] > 0


@pytest.mark.parametrize("kind", [SmartReplayBuffer, PrioritizedReplayBuffer])
def test_a_restored_buffer_draws_the_same_rows(kind):
    buffer, restored = filled(kind, 20, 47), filled(kind, 20, 0)
    buffer.update_priorities(buffer.sample(6).slots, np.arange(6.0))
    restored.load_state_dict(buffer.state_dict())
    for each in (buffer, restored):
        each.add(transitions([99]))
    expected, got = buffer.sample(50), restored.sample(50)
    assert (got.transitions.reward == expected.transitions.reward).all()
    assert (got.weights == expected.weights).all()
