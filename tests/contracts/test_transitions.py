import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opencda_marl.contracts.spec import ActionKind, ActionSpec
from opencda_marl.core.marl.buffers.n_step import NStepReturns
from opencda_marl.worlds.traffic.spec import TARGET_SPEED
from tests.helpers.worlds import transitions


def test_the_discount_follows_ticks_and_only_termination_stops_bootstrapping():
    rows = transitions(
        [0, 0, 0], terminated=[False, False, True], truncated=[False, True, False], ticks=[1, 3, 1]
    )
    assert rows.discount.tolist() == [0.5, 0.125, 0]
    assert rows.last.tolist() == [False, True, True]


def test_learner_actions_span_0_to_65_kmh():
    unit = np.array([[-1], [0], [1]], np.float32)
    assert TARGET_SPEED.to_world(unit)[:, 0] * 3.6 == pytest.approx([0, 32.5, 65])
    assert (TARGET_SPEED.to_learner(TARGET_SPEED.to_world(unit)) == unit).all()


def test_discrete_options_pass_through_and_are_sampled_to_both_ends():
    options = ActionSpec(ActionKind.DISCRETE, (0, 0), (5, 2))
    drawn = options.sample(200, np.random.default_rng(0))
    assert (drawn.min(axis=0).tolist(), drawn.max(axis=0).tolist()) == ([0, 0], [5, 2])
    assert (options.to_learner(options.to_world(drawn)) == drawn).all()


def test_a_three_step_return():
    returns = NStepReturns(3)
    done = [returns.push(transitions([r], start=i)) for i, r in enumerate([1, 2, 4])]
    assert [rows.rows for rows in done] == [0, 0, 1]
    assert (done[2].reward, done[2].discount, done[2].next_observation) == (3, 0.125, 3)


steps = st.tuples(st.integers(-5, 5), st.sampled_from("...tc"), st.integers(1, 3))


@given(st.integers(1, 4), st.lists(st.dictionaries(st.integers(0, 3), steps), max_size=15))
def test_returns_match_a_plain_sum_along_each_life(n, batches):
    """Ids are reused after a life ends, and agents skip turns; no reward crosses between lives."""
    returns, got, history, start = NStepReturns(n), [], [], 0
    for batch in filter(None, batches):
        rewards, endings, ticks = map(np.array, zip(*batch.values(), strict=True))
        ends = {"terminated": endings == "t", "truncated": endings == "c"}
        got.append(
            returns.push(transitions(rewards, list(batch), start=start, ticks=ticks, **ends))
        )
        history += [(agent, *step) for agent, step in batch.items()]
        start += len(batch)
    got += filter(None, [returns.flush()])

    expected = []
    for first, (agent, *_) in enumerate(history):
        total, discount = 0.0, 1.0
        for row in [row for row in range(first, len(history)) if history[row][0] == agent][:n]:
            _, reward, ending, ticks = history[row]
            total += discount * reward
            discount *= 0 if ending == "t" else 0.5**ticks
            if ending != ".":
                break
        expected.append((first, total, discount, row + 1))
    columns = [(t.observation[:, 0], t.reward, t.discount, t.next_observation[:, 0]) for t in got]
    assert sorted(row for c in columns for row in zip(*c, strict=True)) == expected
