import numpy as np
import pytest

from opencda_marl.contracts.progress import Reporter
from opencda_marl.core.marl import trainer as trainer_module
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.errors import ConfigError, RunError
from opencda_marl.runs.request import Request
from opencda_marl.runs.training import train
from opencda_marl.storage.checkpoint_file import Checkpoint
from tests.helpers.runs import small, tiny_config
from tests.helpers.traffic import scripted_world
from tests.helpers.worlds import ToyWorld, toy_trainer


def test_a_cut_stores_the_last_observation_and_the_next_action_sees_the_first(tmp_path):
    settings = ["training.total_timesteps=6", "MARL.td3.n_step=2", "MARL.td3.gamma=0.5"]
    trainer = toy_trainer(lambda: ToyWorld([3], show=lambda age: age), tmp_path, *settings)
    trainer.train()
    stored = trainer.algorithm.buffer.contents()
    assert (stored.observation[:, 0] * 4).tolist() == [0, 1, 2] * 2
    assert (stored.next_observation[:, 0] * 4).tolist() == [2, 3, 3] * 2
    assert stored.reward.tolist() == [1.5, 1.5, 1] * 2
    assert stored.discount.tolist() == [0.25, 0.25, 0.5] * 2


def test_the_last_transition_of_a_crashed_car_reaches_the_learner():
    manager = MARLManager(tiny_config("MARL.td3.n_step=1", "MARL.td3.warmup_steps=9999"))
    arrivals = [("west_2_straight_2", 0), ("north_2_straight_2", 17)]
    world, view = scripted_world(arrivals, cues="right_of_way", reward={"collision": -100})
    while not manager.algorithm.episodes:
        decision = manager.explore(view, world.warmup_policy())
        step = world.step(decision.world_actions)
        manager.record(decision, step)
        view = step.view
    stored = manager.algorithm.buffer.contents()
    assert stored.rows == manager.algorithm.timesteps
    assert stored.reward[stored.discount == 0] == pytest.approx([-100, -100], abs=2)


def test_a_nan_loss_stops_the_run_by_name_and_leaves_the_last_good_checkpoint(tmp_path):
    settings = ["training.checkpoint_freq=300", "MARL.td3.train_freq=4"]
    trainer = toy_trainer(lambda: ToyWorld([5] * 4), tmp_path, *settings)
    trainer.world.reward = lambda _: np.full(4, np.nan if trainer.algorithm.timesteps > 400 else 1)
    with pytest.raises(RunError, match="critic_loss is nan"):
        trainer.train()
    saved = Checkpoint.read(trainer.checkpoints.paths.latest)
    assert saved.timesteps == 300
    for weights in (saved.policies["main"], trainer.algorithm.weights()):
        assert all(weight.isfinite().all() for weight in weights.values())


@pytest.mark.parametrize(("stop", "timesteps"), [("no", 150), ("yes", 20)])
def test_convergence_is_reported_and_stops_training_only_if_asked(tmp_path, stop, timesteps):
    settings = ["training.total_timesteps=150", f"training.convergence.stop={stop}"]
    trainer = toy_trainer(lambda: ToyWorld([1]), tmp_path, *settings)
    trainer.world.reward = lambda _: np.array([min(trainer.algorithm.timesteps, 10)])
    trainer.train()
    assert trainer.metrics.convergence.converged_at == 20
    assert trainer.algorithm.timesteps == timesteps
    assert trainer.checkpoints.paths.best.exists()


def test_a_world_that_never_has_an_agent_does_not_loop_for_ever(tmp_path, monkeypatch):
    monkeypatch.setattr(trainer_module, "MAX_STEPS_WITHOUT_AGENTS", 50)
    with pytest.raises(ConfigError, match="too little demand to train on"):
        train(Request(tiny_config("env.rate_vph=0.01"), tmp_path), Reporter())
    monkeypatch.setattr("opencda_marl.runs.traffic.refusals.MAX_SPARSE_STEPS", float("inf"))
    with pytest.raises(RunError, match="no agent has appeared"):
        train(Request(tiny_config("env.rate_vph=1e-9"), tmp_path), Reporter())


def test_the_last_update_still_has_a_learning_rate(tmp_path):
    two_rollouts = *small("mappo"), "training.total_timesteps=256"
    trainer = toy_trainer(lambda: ToyWorld([4] * 4), tmp_path, *two_rollouts)
    update, rates = trainer.algorithm.update, []
    trainer.algorithm.update = lambda: rates.append(1 - trainer.algorithm.progress) or update()
    trainer.train()
    assert rates == [1, 0.5]


def test_a_warm_up_policy_may_have_teams_of_its_own(tmp_path):
    class Coach:
        teams = ("left", "right")

        def act(self, view):
            return np.full((len(view.agent_ids), 1), 0.25)

    trainer = toy_trainer(lambda: ToyWorld([4] * 2), tmp_path)
    decision = trainer.manager.explore(trainer.world.reset(0), Coach())
    assert decision.world_actions.tolist() == [[0.25], [0.25]]
