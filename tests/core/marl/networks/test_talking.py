"""Cars that pass learned messages, from the links in their rows to the encoder's outputs."""

from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import opencda_marl as marl
from opencda_marl.config import resolve
from opencda_marl.contracts.transitions import ObservationLayout
from opencda_marl.core.marl.buffers.rollout import draw_runs
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.core.marl.networks.encoders.talking import Talking
from opencda_marl.envs import IntersectionEnv
from opencda_marl.errors import InputError, RunError
from opencda_marl.worlds import make_world
from tests.helpers.runs import TINY, small, tiny_config
from tests.helpers.worlds import Constant

LINKED = ObservationLayout(1, 2, 1, has_links=True)
SLOWLY = Constant(6.0)


def config_with(*overrides):
    return tiny_config(*small("mappo"), "env.rate_vph=700", *overrides, preset="mappo_talking")


def views_of(config, steps=14):
    view = (world := make_world(config.env)).reset(0)
    for _ in range(steps):
        yield (view := world.step(SLOWLY.act(view)).view), world


def heard_by_each(rows):
    """By the number in its first column, those of the rows that it links to."""
    links = LINKED.links(rows).astype(int)
    return {
        row[0]: {rows[at + link, 0] for link in links[at] if link} for at, row in enumerate(rows)
    }


@given(st.integers(1, 12), st.integers(0, 1000))
def test_links_survive_picking_rows_and_never_cross_a_run(count, seed):
    rng, rows = np.random.default_rng(seed), np.zeros((count, LINKED.size), np.float32)
    rows[:, 0] = np.arange(count)
    near = (np.arange(count)[:, None] + rng.integers(-2, 3, (count, 2))).clip(0, count - 1)
    LINKED.link(rows, np.where(rng.random(near.shape) < 0.4, near, -1))
    heard, chosen = heard_by_each(rows), rng.permutation(count)[: rng.integers(count + 1)]
    assert heard_by_each(LINKED.take(rows, chosen)) == {
        car: heard[car] & {*chosen} for car in chosen
    }
    spans = [sorted((car, other)) for car in heard for other in heard[car]]
    is_cut = [not any(low < at <= high for low, high in spans) for at in range(1, count)]
    assert LINKED.linked_runs(rows).tolist() == [0, *np.cumsum(is_cut)]


def test_runs_are_drawn_whole_and_weighted_without_bias():
    rng, runs = np.random.default_rng(0), np.arange(60).repeat(np.arange(60) % 7 + 1)
    advantage, sums = rng.standard_t(2, len(runs)), np.zeros(len(runs))
    for _ in range(1500):
        order, weight = draw_runs(advantage, runs, 0.4, rng)
        assert np.array_equal(
            np.bincount(runs[order], minlength=60) % np.bincount(runs), np.zeros(60)
        )
        sums[order] += weight / len(order)
    assert sums / 1500 * len(runs) == pytest.approx(1, abs=0.3)
    assert sums.sum() / 1500 == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("cues", ["raw", "map", "right_of_way"])
def test_a_link_leads_to_the_neighbour_that_its_row_describes(cues):
    config = config_with(f"env.cues={cues}")
    *_, (view, _) = views_of(config)
    choice = config.kind.spec.neighbour_choice
    pairs, counts = view.context(["seniority"], 5, choice)
    senders, age = view.senders(5, choice), view.feature("time_on_road")[:, 0]
    real = np.arange(5) < counts[:, None]
    assert real.sum() > 50
    assert np.array_equal(senders >= 0, real)
    assert pairs[real][:, 0] == pytest.approx((age[:, None] - age[senders])[real], abs=1e-4)


def share_heard(v2x, *overrides):
    heard = seen = 0
    for view, world in views_of(config_with(f"env.v2x={v2x}", *overrides)):
        senders, worlds = view.senders(12, "nearest"), world.driving[0]
        listeners, places = np.nonzero(senders >= 0)
        assert np.array_equal(worlds[listeners], worlds[senders[listeners, places]])
        at = view.feature("position_x")[:, 0] + 1j * view.feature("position_y")[:, 0]
        apart = np.abs(at[listeners] - at[senders[listeners, places]])
        assert (apart <= (world.config.v2x.range_m or np.inf)).all()
        heard, seen = heard + len(apart), seen + view.context(["ahead"], 12, "nearest")[1].sum()
    return heard / seen


def test_only_automated_cars_in_range_whose_message_arrived_are_heard():
    assert share_heard("{range_m: 25}") == 1
    assert share_heard("{loss: 0.4}") == pytest.approx(0.6, abs=0.06)
    assert 0.3 < share_heard("perfect", "env.automated_share=0.5") < 0.7


@pytest.mark.parametrize("rounds", [1, 2, 3])
def test_each_round_reaches_one_car_further(rounds):
    torch.manual_seed(0)
    encoder, ego = Talking(3, 2, 32, rounds), torch.rand(6, 3, requires_grad=True)
    each_hears_the_one_before = torch.arange(-1, 5)[:, None]
    summary = encoder(
        ego, torch.rand(6, 1, 2), torch.ones(6, 1, dtype=bool), each_hears_the_one_before
    )
    summary[5].sum().backward()
    assert ego.grad.any(dim=1).tolist() == [car >= 5 - rounds for car in range(6)]


@pytest.mark.parametrize("update_share", [1, 0.5])
def test_minibatches_and_next_values_keep_every_link(update_share):
    config = config_with(f"MARL.mappo={{update_share: {update_share}, n_steps: 600}}")
    manager, world = MARLManager(config), make_world(config.env, training=True)
    learner, view = manager.algorithm, world.reset(0)
    while not learner.updates_due():
        step = world.step((decision := manager.explore(view)).world_actions)
        manager.record(decision, step)
        view = step.view
    rows = learner.buffer.contents()
    kept, learner._scores = learner._scores, list(learner._scores)
    with torch.no_grad():
        after = learner.online.critic(torch.as_tensor(rows.next_observation)).numpy()
        assert learner._score(rows)[2][-5:] == pytest.approx(after[-5:], abs=1e-5)
    learner._scores = kept
    batches = list(learner._minibatches(learner.prepare(rows)[0]))
    assert len(batches) > 2
    for batch in batches:
        again = learner.online.head.log_probability(
            learner.online(batch.observation)[0], batch.action
        )
        assert torch.allclose(again, batch.log_probability, atol=1e-5)
    with pytest.raises(RunError, match="in one batch"):
        learner.act(
            rows.observation[learner.layout.links(rows.observation).any(axis=1)][:1], explore=False
        )


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    brief = [*TINY, *small("mappo"), "env.rate_vph=700"]
    return marl.train(
        "mappo_talking", brief, out=tmp_path_factory.mktemp("talking"), progress=False
    )


@pytest.mark.parametrize(
    "settings", [{}, {"v2x": {"loss": 0.3, "range_m": 40}}, {"automated_share": 0.7}]
)
def test_dicts_give_the_actions_of_the_batched_world(run, settings):
    policy, env = marl.load(run), IntersectionEnv(rate_vph=700, decision_ticks=10, **settings)
    env.reset(seed=0)
    for _ in range(12):
        observations, *_ = env.step(dict.fromkeys(env.agents, 25))
    expected, cars = 3.6 * policy.act(env._view), env.vehicle_data()
    assert np.array(list(policy.predict(cars).values())) == pytest.approx(expected, abs=1e-3)
    assert policy.predict(observations[env.agents[3]]) == pytest.approx(expected[3], abs=1e-3)
    manager = policy._manager
    assert manager.select_action(cars, env.agents[3], False) == pytest.approx(
        expected[3, 0], abs=1e-3
    )
    with pytest.raises(InputError, match="who hears whom"):
        policy.predict(np.array(observations[env.agents[3]]))
    with pytest.raises(ValueError, match="learn together"):
        manager.store_transition(cars, env.agents[3], 30, 0, cars, False)


@pytest.mark.interop
def test_a_talking_policy_exports_with_the_environment_that_feeds_it(run, tmp_path):
    import json

    import onnxruntime

    files = marl.export(run, out=tmp_path)
    arguments = json.loads(files["description"].read_text())["environment"]["arguments"]
    (env := IntersectionEnv(rate_vph=700, **arguments)).reset(seed=0)
    for _ in range(12):
        observations, *_ = env.step(dict.fromkeys(env.agents, 25))
    rows = np.stack([observations[car] for car in env.agents])
    (found,) = onnxruntime.InferenceSession(files["onnx"]).run(None, {"observation": rows})
    assert found == pytest.approx(3.6 * marl.load(run).act(env._view), abs=0.01)


ENCODER = """
from torch import nn

class Own(nn.Module):
    def __init__(self, ego_size, neighbour_size, hidden_size):
        super().__init__()
        self.layer = nn.Linear(ego_size, hidden_size)
        nn.init.zeros_(self.layer.weight)

    def forward(self, ego, neighbours, real{more}):
        own = self.layer(ego)
        return {summary}
"""


@pytest.mark.parametrize(
    ("more", "summary", "is_refused"),
    [
        (", rows", "(own[rows] * (rows >= 0)[..., None]).sum(1)", False),
        (", rows", "(own[rows] * real[..., None]).sum(1)", True),
        (", rows", "(own[rows.clamp(min=0)] * real[..., None]).sum(1)", True),
        (", rows", "own.roll(1, 0)", True),
        (", rows", "own.index_add(0, rows[:, -1].clamp(min=0), own * (rows[:, -1:] >= 0))", True),
        ("", "own + own.mean(0)", True),
    ],
)
def test_an_encoder_that_reads_a_car_that_it_cannot_hear_is_refused(
    tmp_path, more, summary, is_refused
):
    (file := Path(tmp_path, "own.py")).write_text(ENCODER.format(more=more, summary=summary))
    config = config_with(f"MARL.mappo.encoder={file}:Own")
    if not is_refused:
        assert MARLManager(config).extractor.layout.has_links
        return
    with pytest.raises(InputError, match=r"own.py:Own reads a car that it cannot hear"):
        MARLManager(config)


@pytest.mark.parametrize(
    ("preset", "override", "message"),
    [
        ("dqn", "MARL.dqn.encoder=talking", "needs MAPPO"),
        ("pendulum_mappo", "MARL.mappo.encoder=talking", "only the intersection"),
        ("mappo_talking", "MARL.mappo.share_policy=false", "needs share_policy"),
        ("mappo_talking", "MARL.mappo.max_neighbours=0", "max_neighbours above 0"),
        ("mappo_talking", "MARL.mappo.encoder=no_such.py:Own", "MARL.mappo.encoder: cannot import"),
        ("mappo", "MARL.mappo.message_rounds=2", "is for the encoder `talking`"),
    ],
)
def test_messages_that_cannot_be_passed_are_refused(preset, override, message):
    with pytest.raises(InputError, match=message):
        resolve(preset, [override])
