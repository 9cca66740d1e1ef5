import json
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

import opencda_marl as marl
from opencda_marl.config import resolve
from opencda_marl.core.marl.export import onnx_model
from opencda_marl.core.marl.export.onnx_model import PolicyGraph
from opencda_marl.core.marl.marl_manager import MARLManager
from opencda_marl.errors import InputError
from opencda_marl.worlds import make_world
from tests.helpers.maps import TEE, opendrive
from tests.helpers.runs import TINY, brief_run, small
from tests.helpers.traffic import VEHICLES
from tests.worlds.external.shapes import HERE, Doors

EXAMPLE = Path(__file__).parents[4] / "examples" / "drive_onnx.py"
BUSY = "env={rate_vph: 900, lane_choice: any}"


def scrambled(preset, *overrides):
    """A new network acts alike on everything, which would hide a mistake."""
    manager = MARLManager(resolve(preset, [*overrides, "env.num_worlds=2"]))
    rng = torch.Generator().manual_seed(0)
    weights = manager.algorithm.weights()
    noise = {name: 0.1 * torch.randn(w.shape, generator=rng) for name, w in weights.items()}
    manager.algorithm.load_weights({name: w + noise[name] for name, w in weights.items()})
    return manager


@pytest.mark.slow_unless(setting=[f"td3_simple_v4 | {BUSY}", f"mappo | {BUSY}", "pendulum_td3"])
@pytest.mark.parametrize(
    "setting",
    [
        f"td3_simple_v4 | {BUSY}",
        f"td3_guided | {BUSY} | MARL.td3={{encoder: lstm, lstm_layers: 2}}",
        f"sac | {BUSY} | MARL.sac={{encoder: gru, encoded_neighbours: 2, pool_hidden: 8}}",
        f"sac | {BUSY} | MARL.sac.encoder=gru",
        f"sac_guided | {BUSY}",
        f"dqn | {BUSY}",
        f"mappo | {BUSY} | MARL.mappo.encoder=attention",
        f"mappo_guided | {BUSY} | MARL.mappo.share_policy=false",
        f"mappo | {BUSY} | MARL.mappo.encoder=lstm",
        f"mappo | {BUSY}",
        "campaign | env.subordinates= | training.mix.red=[mass]",
        "experiment_mappo_2v2",
        "experiment_brigade | env.n_blue=3",
        "experiment_division",
        "pendulum_td3",
        "cartpole_dqn | env.name=gymnasium:Blackjack-v1",
    ],
    ids=lambda setting: setting.replace(f" | {BUSY}", ""),
)
def test_the_graph_acts_as_the_policy_does(setting, monkeypatch):
    manager = scrambled(*setting.split(" | "))
    (team,) = manager.teams.values()
    graph, action, seen = PolicyGraph(team, manager.config.kind), manager.spec.action, []
    with closing(make_world(manager.config.env)) as world, torch.no_grad():
        view = world.reset(0)
        for _ in range(40):
            if len(view.agent_ids):
                with monkeypatch.context() as patch:  # the paths that tracing takes
                    patch.setattr(torch.compiler, "is_compiling", lambda: True)
                    found = graph(*map(torch.from_numpy, graph.inputs.of(view).values())).numpy()
                expected = manager.act(view) * action.public_scale
                assert found.reshape(expected.shape) == pytest.approx(expected, abs=2e-3)
                seen += found.ravel().tolist()
            view = world.step(manager.act(view)).view
    assert len(set(seen)) > 1


@pytest.mark.interop
@pytest.mark.parametrize(
    "setting",
    [
        "td3_simple_v4 | MARL.td3={lstm_hidden: 8, encoded_neighbours: 2, pool_hidden: 8}",
        "dqn | MARL.dqn.speed_changes_mps=[-3, 0, 2]",
        "td3_guided | MARL.td3={encoder: lstm, lstm_layers: 2, hidden_dims: [8], lstm_hidden: 8}",
        "sac | MARL.sac.encoder=gru",
        "mappo | MARL.mappo.encoder=attention",
        "mappo_guided | MARL.mappo.share_policy=false",
        "experiment_brigade | env.n_blue=3",
        "campaign | env.subordinates= | training.mix.red=[mass]",
    ],
)
def test_the_model_acts_as_the_policy_does_for_many_rows_and_for_one(setting):
    preset, *overrides = setting.split(" | ")
    at_a_junction = resolve(preset).env.name == "intersection"
    manager, views = scrambled(preset, *overrides, *[BUSY] * at_a_junction), []
    with closing(make_world(manager.config.env)) as world:
        view = world.reset(0)
        while len(views) < 20:
            views += [view] * bool(len(view.agent_ids))
            view = world.step(manager.act(view)).view
    graph = PolicyGraph(*manager.teams.values(), manager.config.kind)
    model, description = onnx_model.onnx_model(graph, views, {})
    assert description["check"]["largest_difference"] < 2e-3
    # The first car has no neighbours.
    first = {name: rows[:1] for name, rows in graph.inputs.of(views[0]).items()}
    (found,) = onnxruntime.InferenceSession(model).run(None, first)
    expected = manager.act(views[0])[0] * manager.spec.action.public_scale
    assert found.ravel() == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("vehicle", VEHICLES, ids=str)
def test_a_model_s_description_names_the_vehicle_that_it_was_trained_for(vehicle):
    config = resolve("mappo", {"env.vehicle": vehicle})
    described = config.kind.codec.model_input(["speed"], [], 0).environment
    env = marl.envs.IntersectionEnv(**json.loads(json.dumps(described["arguments"])))
    assert env._world.road.vehicle == config.env.vehicle.limits


@pytest.mark.interop
def test_an_algorithm_of_your_own_exports_its_policy_module(tmp_path):
    own = Path(__file__).parents[1] / "algorithms" / "own_learners.py"
    world = "env.name=gymnasium:Pendulum-v1"
    run = brief_run("sac", tmp_path, world, f"MARL.algorithm={own}:Damper")
    session = onnxruntime.InferenceSession(marl.export(run, out=tmp_path)["onnx"])
    (torque,) = session.run(None, {"observation": np.float32([[1, 0, 4], [1, 0, -8]])})
    assert torque.ravel() == pytest.approx([-1, 2])
    run = brief_run("sac", tmp_path, world, f"MARL.algorithm={own}:WithMemory")
    with pytest.raises(InputError, match="until it has the attribute `policy`"):
        marl.export(run, out=tmp_path)


@pytest.mark.interop
def test_the_example_drives_without_torch_as_the_policy_does(cli):
    assert cli("-t", "mappo", *TINY, *small("mappo"))[0] == 0
    status, out, err = cli("export", "mappo", "--onnx", "--json")
    assert (status, err) == (0, "")
    files = json.loads(out)
    assert str(Path(marl.__file__).parent).encode() not in Path(files["onnx"]).read_bytes()
    described = json.loads(Path(files["description"]).read_text())
    assert described["outputs"]["action"]["unit"] == "km/h"

    program = (
        f"import runpy, sys; runpy.run_path({str(EXAMPLE)!r}); assert 'torch' not in sys.modules"
    )
    driven = subprocess.run([sys.executable, "-c", program, files["onnx"]], capture_output=True)
    assert driven.returncode == 0, driven.stderr
    env = marl.envs.IntersectionEnv(**described["environment"]["arguments"])
    policy, (observations, _) = marl.load("mappo"), env.reset(seed=0)
    while env.agents:
        observations, *_ = env.step(policy.predict({car: observations[car] for car in env.agents}))
    assert json.loads(driven.stdout)["mean_return"] == pytest.approx(
        env.metrics["mean_return"], 1e-3
    )


@pytest.mark.interop
def test_a_mask_is_a_second_input_and_an_observation_is_not_scaled_first(tmp_path):
    run = brief_run("dqn", tmp_path, env=Doors, timesteps=1200)
    session = onnxruntime.InferenceSession(marl.export(run, out=tmp_path)["onnx"])
    masks = np.float32([*Doors.MASKS[:2], [1, 0, 0]])
    given = {"observation": np.float32([[0], [1], [0]]), "action_mask": masks}
    assert session.run(["action"], given)[0].tolist() == [2, 1, 0]


@pytest.mark.interop
def test_each_team_gets_a_model(tmp_path):
    run = brief_run("dqn", tmp_path, f"env.name={HERE}:Duel", timesteps=1800)
    teams, given = marl.export(run, out=tmp_path)["teams"], {"observation": np.float32([[1]])}
    acts = {
        t: onnxruntime.InferenceSession(f["onnx"]).run(None, given)[0] for t, f in teams.items()
    }
    assert acts == {"red": 1, "blue": 0}


@pytest.mark.interop
@pytest.mark.parametrize("lost", ["counts.csv", "tee.xodr"])
def test_a_policy_exports_without_the_files_that_it_was_trained_on(cli, lost):
    shutil.copy(Path(__file__).parents[3] / "fixtures/release_0.3/counts.csv", ".")
    Path("tee.xodr").write_text(opendrive((1, 500, TEE)))
    world = ["env.counts=counts.csv"] if lost == "counts.csv" else ["env.map=tee.xodr"]
    status, _, err = cli("-t", "dqn", *TINY, *small("dqn"), *world)
    assert status == 0, err
    Path(lost).unlink()
    status, out, err = cli("export", "dqn", "--onnx", "--json")
    assert status == 0, err
    described = json.loads(Path(json.loads(out)["description"]).read_text())
    assert described["check"]["observations"] > 100


@pytest.mark.interop
def test_exports_in_threads_all_work_and_dropout_is_off(tmp_path):
    encoder = Path(__file__).parents[1] / "algorithms" / "own_learners.py"
    settings = [*TINY, f"MARL.td3.encoder={encoder}:Regularised", "training.total_timesteps=600"]
    run = marl.train("td3_guided", settings, out=tmp_path, progress=False)
    with ThreadPoolExecutor(3) as threads:
        written = list(threads.map(lambda _: marl.export(run, out=tmp_path)["onnx"], range(3)))
    assert len(set(written)) == 3
    assert len({Path(file).read_bytes() for file in written}) == 1


@pytest.mark.parametrize(("package", "old"), [("torch", "2.7.1+cu126"), ("onnxscript", "0.5.7")])
def test_an_exporter_that_is_too_old_is_named(tmp_path, monkeypatch, package, old):
    run = brief_run("dqn", tmp_path)
    monkeypatch.setattr(onnx_model, "version", lambda name: old if name == package else "2.10")
    with pytest.raises(InputError, match=f"needs {package} .* and {re.escape(old)} is installed"):
        marl.export(run, out=tmp_path)


@pytest.mark.interop
def test_a_subclass_that_acts_otherwise_is_refused(tmp_path):
    (tmp_path / "contrary.py").write_text(
        "from opencda_marl.core.marl.algorithms.dqn import DQN\n"
        "class Contrary(DQN):\n"
        "    def act(self, observations, *, explore):\n"
        "        return 1 - super().act(observations, explore=explore)\n"
    )
    run = brief_run("dqn", tmp_path, f"MARL.algorithm={tmp_path}/contrary.py:Contrary")
    with pytest.raises(InputError, match="would act unlike the policy"):
        marl.export(run, out=tmp_path)
    assert not (tmp_path / "exports").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("brief --onnx", "q_learning is a Q-table"),
        ("reservation --onnx", "reservation"),
        ("mappo --onnx", "mappo"),
        ("--onnx", "one trained run"),
        ("brief", "add --onnx"),
    ],
)
def test_what_cannot_be_exported_is_refused(cli, arguments, message):
    brief_run("q_learning", ".", "env.name=gymnasium:FrozenLake-v1", timesteps=10)
    status, _, err = cli("export", *arguments.split())
    assert (status, message in err) == (2, True), err
    assert not Path("exports").exists()
