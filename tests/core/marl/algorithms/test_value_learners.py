"""DQN and Q-learning."""

import copy

import gymnasium
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from opencda_marl.config import resolve
from opencda_marl.contracts.transitions import Transitions
from opencda_marl.contracts.views import ArrayView
from opencda_marl.core.marl.algorithms.off_policy import Batch
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.errors import ConfigError
from tests.helpers.runs import same_weights, small, tiny_config
from tests.helpers.worlds import transitions
from tests.worlds.external.shapes import HERE, Doors

GAMMA = 0.9


def lake(name, settings, slippery):
    env = {"name": "gymnasium:FrozenLake-v1", "kwargs": {"is_slippery": slippery}}
    marl = {"algorithm": name, name: settings | {"gamma": GAMMA, "n_step": 1}}
    manager = MARLManager({"env": env, "MARL": marl, "training": {"device": "cpu"}})
    model = gymnasium.make("FrozenLake-v1", is_slippery=slippery).unwrapped.P
    return manager, model


def value_iteration(model):
    q = np.zeros((16, 4))
    for _ in range(300):
        best = q.max(axis=1)
        for state, action in np.ndindex(q.shape):
            outcomes = model[state][action]
            q[state, action] = sum(
                p * (r + GAMMA * best[s] * (not end)) for p, s, r, end in outcomes
            )
    return q


def observed(manager, states):
    return manager.extractor.observe(ArrayView(states, {"observation": states}))


def every_outcome(manager, model):
    """Once each; the outcomes of an action on this lake are equally likely."""
    rows = [(s, a, *outcome[1:]) for s, a in np.ndindex(16, 4) for outcome in model[s][a]]
    state, action, following, reward, ended = map(np.array, zip(*rows, strict=True))
    return Transitions.build(
        agent_id=np.arange(len(rows)),
        observation=observed(manager, state),
        action=action[:, None],
        reward=reward,
        next_observation=observed(manager, following),
        terminated=ended,
        truncated=~ended,
        ticks=np.ones(len(rows)),
        gamma=GAMMA,
    )


@pytest.mark.parametrize("slippery", [False, True])
def test_q_learning_reaches_the_values_of_dynamic_programming(slippery):
    manager, model = lake("q_learning", {"learning_rate": 0.5}, slippery)
    rows = every_outcome(manager, model)
    for _ in range(300):
        manager.algorithm.observe(rows)
        manager.update()
    assert manager.algorithm.table == pytest.approx(value_iteration(model), abs=1e-6)


def test_dqn_reaches_the_values_of_dynamic_programming():
    settings = {"warmup_steps": 0, "target_update_freq": 25, "learning_rate": 3e-3}
    manager, model = lake("dqn", settings | {"recency_ratio": 0}, slippery=False)
    dqn = manager.algorithm
    dqn.observe(every_outcome(manager, model))
    for update in range(600):
        dqn.progress = update / 600
        dqn.update()
    learnt = dqn.online(dqn.tensor(observed(manager, np.arange(16)))).detach().numpy()
    assert learnt == pytest.approx(value_iteration(model), abs=0.02)


@given(st.integers(1, 6), st.floats(-5, 5))
def test_rows_of_one_entry_move_it_as_far_together_as_one_by_one(repeats, reward):
    values = []
    for together in (True, False):
        learner = MARLManager("q_learning_guided").algorithm
        learner.visits[:] = 10**6
        for _ in range(repeats):
            learner.store_transition(np.zeros(learner.state_dim), 0, reward, np.zeros(4), True)
            together or learner.update()
        learner.update()
        values.append(learner.table.sum())
    assert values[0] == pytest.approx(values[1], abs=1e-9)


def test_bin_edges_are_in_the_features_own_units():
    section = {"features": ["speed", "turn"], "bins": {"speed": [5, 10]}, "default_bins": 2}
    manager = MARLManager({"algorithm": "q_learning", "q_learning": section})
    view = ArrayView(
        np.arange(4), {"speed": np.array([4.9, 5.1, 99, 0]), "turn": np.eye(4)[3] - 0.5}
    )
    states, _ = manager.algorithm.binning(manager.extractor.observe(view))
    assert states.tolist() == [[0], [2], [4], [1]]


def test_a_table_too_large_is_refused():
    with pytest.raises(ConfigError, match="limit of 10,000,000 entries"):
        MARLManager(resolve("q_learning", ["MARL.q_learning.features=[nearby_vehicles]"]))


@pytest.mark.parametrize(("double_q", "expected"), [(True, 1 + 2 / 2), (False, 1 + 9 / 2)])
def test_double_q_values_the_online_networks_choice_with_the_target(double_q, expected):
    dqn = MARLManager(tiny_config(*small("dqn"), f"MARL.dqn.double_q={double_q}")).algorithm
    dqn.online.forward = lambda _: torch.tensor([[0.0, 5, 1]])
    dqn.target.forward = lambda _: torch.tensor([[9.0, 2, 3]])
    one = torch.ones(1)
    assert dqn.td_target(Batch(one, one, one, one, one / 2, one)).item() == expected


def test_dqn_has_the_published_shape_and_copies_its_target_every_100_updates():
    dqn = MARLManager(
        resolve("dqn_guided", ["MARL.dqn={warmup_steps: 0, batch_size: 2}"])
    ).algorithm
    layers = [layer for layer in dqn.online.modules() if isinstance(layer, torch.nn.Linear)]
    assert [layer.in_features for layer in layers] == [dqn.state_dim, 64, 32]
    dqn.store_transition(np.ones(dqn.state_dim), 18.0, 1.0, np.ones(dqn.state_dim), True)
    start = copy.deepcopy(dqn.target.state_dict())
    for _ in range(99):
        dqn.update()
    assert same_weights(dqn.target.state_dict(), start)
    dqn.update()
    assert same_weights(dqn.target.state_dict(), dqn.weights())


@pytest.mark.parametrize("name", ["dqn", "q_learning"])
def test_epsilon_is_the_share_of_random_levels_and_decays_per_episode(name):
    section = f"MARL.{name}={{epsilon: 0.8, epsilon_decay: 0.5, epsilon_min: 0.1}}"
    learner = MARLManager(tiny_config(*small(name), section)).algorithm
    learner.timesteps = 10**6
    if name == "q_learning":
        learner.table[:, 2] = 1
    rows, shares = np.zeros((20_000, learner.state_dim), np.float32), []
    for learner.episodes in (0, 1, 9):
        kmh = 3.6 * learner.spec.action.to_world(learner.act(rows, explore=True))
        levels, counts = np.unique(kmh.round(3), return_counts=True)
        shares.append(counts.min() * 5 / len(rows))
        assert levels == pytest.approx(3.6 * np.array([0, 5, 8, 12, 15]))
    assert shares == pytest.approx([0.8, 0.4, 0.1], rel=0.15)


@pytest.mark.parametrize("name", ["dqn", "q_learning"])
def test_a_masked_action_is_not_bootstrapped_from(name):
    settings = [*small(name), f"env.name={HERE}:Doors", f"MARL.{name}.n_step=1"]
    manager = MARLManager(resolve({}, settings))
    learner, rooms = manager.algorithm, np.array([0, 1])
    view = ArrayView(rooms, {"observation": rooms, "action_mask": Doors.MASKS[:2]})
    first, second = manager.extractor.observe(view)[:, None]
    values = [1.0, 2.0, 100.0]  # the second room does not allow the last
    if name == "dqn":
        learner.online = learner.target = lambda observations: torch.tensor([values])
        rows = dict.fromkeys(Batch._fields) | {"reward": 0, "discount": 0.5}
        target = learner.td_target(Batch(**rows | {"next_observation": torch.tensor(second)}))
    else:
        learner.table[learner.binning(second)[0]] = values
        step = transitions([0.0])._replace(observation=first, next_observation=second)
        learner.observe(step)
        learner.update()
        target = learner.table[learner.binning(first)[0], 0]
    assert target.item() == pytest.approx(1)


PAIRS = {
    "features": ["speed"],
    "context_features": ["other_speed"],
    "max_neighbours": 3,
    "bins": {"speed": [9], "other_speed": [9]},
    "speed_actions_mps": [0, 15],
    "learning_rate": 0.5,
    "n_step": 1,
}


def among_neighbours(*each_agents):
    """A Q-learner, and rows of slow agents whose neighbours are slow (-1) or fast (1)."""
    learner = MARLManager({"algorithm": "q_learning", "q_learning": PAIRS}).algorithm
    rows = np.full((len(each_agents), learner.layout.size), -1, np.float32)
    _, neighbours, counts = learner.layout.split(rows)
    for row, own in enumerate(each_agents):
        neighbours[row, : len(own), 0], counts[row] = own, len(own)
    return learner, rows


def test_each_neighbour_adds_its_entry_to_a_value_and_padding_adds_nothing():
    learner, rows = among_neighbours([], [-1], [-1, -1], [-1, -1, 1])
    learner.visits[:] = 1
    learner.table[:] = [[0, 3], [99, 0], [0, -2], [0, 2]]  # slow and fast, own and then another's
    speeds = learner.spec.action.to_world(learner.act(rows, explore=False))
    assert speeds[:, 0] == pytest.approx([15, 15, 0, 15])


def test_an_error_is_shared_among_the_entries_and_half_of_it_moves_every_action():
    learner, rows = among_neighbours([1])
    step = transitions([8.0], terminated=True)
    learner.observe(step._replace(observation=rows, next_observation=rows, action=np.array([[1]])))
    learner.update()
    assert learner.table.tolist() == [[1, 2], [0, 0], [0, 0], [1, 2]]


@pytest.mark.parametrize("name", ["dqn", "q_learning"])
def test_speed_changes_are_from_the_cars_own_speed_and_within_its_range(name):
    section = f"MARL.{name}={{features: [speed], speed_changes_mps: [-3, 0, 2], epsilon: 1}}"
    manager = MARLManager(tiny_config(*small(name), section, "MARL.state_dim="))
    manager.algorithm.timesteps = 10**6
    view = ArrayView(np.arange(200), {"speed": np.repeat([10.0, 1.0], 100)})
    actions = manager.algorithm.act(manager.extractor.observe(view), explore=True)
    fast, slow = manager.spec.action.to_world(actions).reshape(2, -1).round(3)
    assert (np.unique(fast).tolist(), np.unique(slow).tolist()) == ([7, 10, 12], [0, 1, 3])


@pytest.mark.parametrize("name", ["dqn", "q_learning"])
def test_a_users_speed_levels_take_the_place_of_a_presets_changes(name):
    levels, changes = f"MARL.{name}.speed_actions_mps", f"MARL.{name}.speed_changes_mps"
    assert resolve(name).MARL.settings.speed_changes_mps
    learner = MARLManager(resolve(name, {levels: [0, 4, 8, 12, 16]})).algorithm
    assert (learner.settings.speed_changes_mps, learner.menu.size) == (None, 5)
    with pytest.raises(ConfigError, match="cannot be used beside"):
        resolve(name, {levels: [0, 9], changes: [-1, 1]})
