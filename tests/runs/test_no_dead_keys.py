"""Another value for any config key changes what happens, and no learner is trained to show it.

Only behaviour is compared, and never a label or a stored config, so a key that is read and has no
effect fails. The keys of the algorithms are in test_no_dead_settings.py.
"""

from functools import cache
from itertools import zip_longest

import numpy as np
import pandas as pd
import pytest

from opencda_marl.config import Config, resolve
from opencda_marl.config.algorithms import SECTIONS
from opencda_marl.config.messages import key_paths
from opencda_marl.config.stages import stage_configs
from opencda_marl.contracts.progress import Reporter
from opencda_marl.core.marl.extractor import ObservationExtractor
from opencda_marl.runs.request import Request
from opencda_marl.runs.training import train
from opencda_marl.worlds import make_world
from tests.helpers.other_tests import keys_missing_from
from tests.helpers.runs import tiny_config
from tests.helpers.worlds import ToyWorld, toy_trainer

# Each group of keys has the settings under which they can matter, and another value for each key.
CROWDED = "env={rate_vph: 900, max_steps: 200, drain_steps: 200, decision_ticks: 10, num_worlds: 2}"
MIXED = CROWDED, "env={automated_share: 0.5, max_steps: 600, drain_steps: 300}"
NOISE = "range_m: 60, position_m: 1, loss: 0.2"
TERMS = "fast: 1, stopped: 1, clear_road: 1, yielding: 1, danger: 1"
IN_A_WORLD = [
    (
        (CROWDED, "env.stuck_after_s=12"),
        {
            "env.num_worlds": 3,
            "env.rate_vph": 1000,
            "env.lane_choice": "any",
            "env.lanes": 2,
            "env.approach_m": 30,
            "env.max_steps": 210,
            "env.drain_steps": 100,
            "env.decision_ticks": 9,
            "env.stuck_after_s": 5,
            "env.stagger_starts": True,
            "env.max_speed_kmh": 20,
            "env.cruise_speed_kmh": 5,
            "env.tick_s": 0.04,
            "env.shield": True,
            "env.cues": "right_of_way",
            "env.vary_vehicles": True,
            "env.automated_share": 0.5,
            "env.near_miss_ttc_s": 0,
            "env.vehicle.acceleration_mps2": 1,
            "env.vehicle.braking_mps2": 3,
            "env.vehicle.jerk_mps3": 2,
            "env.vehicle.lateral_mps2": 1,
            "env.hazards.breakdown_share": 0.5,
            "env.hazards.runner_share": 0.5,
            "env.reward.first_failure_share": 0,
            "env.reward.guidance": True,
            "env.reward.report_shaping": True,
            **{
                f"env.reward.{term}": -9
                for term in (
                    *("arrival", "collision", "stuck", "delay", "hazard", "idling", "blocking"),
                    *("overcommitted", "tick", "progress", "fast", "stopped", "clear_road"),
                    *("yielding", "danger", "junction_delay", "standing", "hard_braking"),
                    *("discomfort", "closeness", "fuel"),
                )
            },
        },
    ),
    ((CROWDED, "env.rate_vph=null"), {"env.flows": "[{direction: east, rate_vph: 2000}]"}),
    ((CROWDED, "env.shield=true"), {"env.reward.overridden": -9}),
    (
        (CROWDED, f"env.reward={{{TERMS}}}"),
        {
            "env.reward.thresholds.fast_kmh": 10,
            "env.reward.thresholds.stopped_kmh": 20,
            "env.reward.thresholds.clear_gap_m": 5,
            "env.reward.thresholds.yielding_ttc_s": 0,
            "env.reward.thresholds.yielding_drop_kmh": 50,
            "env.reward.thresholds.safe_ttc_s": 1,
            "env.reward.thresholds.ttc_decay": 3,
        },
    ),
    (
        (CROWDED, f"env.v2x={{{NOISE}}}"),
        {
            "env.v2x.range_m": 20,
            "env.v2x.rate_hz": 2,
            "env.v2x.latency_s": 0.3,
            "env.v2x.position_m": 3,
            "env.v2x.speed_mps": 1,
            "env.v2x.heading_deg": 5,
            "env.v2x.drift_s": 0.5,
            "env.v2x.loss": 0.6,
            "env.v2x.burst": 8,
        },
    ),
    (
        (*MIXED, "env.people.control=two_way_stop"),
        {
            "env.people.control": "signal",
            "env.people.major": "[north, south]",
            "env.people.speed_kmh": 30,
            "env.reward.people_delay": -9,
            "env.reward.people_braking": -9,
        },
    ),
    (
        (*MIXED, "env.people={control: signal, signal: {min_green_s: 3, max_green_s: 9}}"),
        {
            "env.people.signal.min_green_s": 9,
            "env.people.signal.max_green_s": 3,
            "env.people.signal.gap_s": 0,
            "env.people.signal.yellow_s": 8,
            "env.people.signal.all_red_s": 5,
        },
    ),
]

# The budget ends within the warm-up, but after several episodes, saves and checks of convergence.
WARM_UP = (
    "env={rate_vph: 700, max_steps: 60, drain_steps: 300, decision_ticks: 100}",
    "MARL.td3={warmup_steps: 1000, max_neighbours: 0}",
    "training={total_timesteps: 200, eval_freq: 0, checkpoint_freq: 120, keep_checkpoints: 9}",
    "training.convergence={window: 2, min_episodes: 2, reward_cv: 99, success_cv: 99}",
    "training.convergence.min_success_rate=0",
)
IN_A_RUN = {
    "name": "other",
    "folders.checkpoints": "elsewhere",
    "folders.metrics": "elsewhere",
    "folders.tensorboard": "elsewhere",
    "tensorboard.enabled": False,
    "training.total_timesteps": 100,
    "training.total_episodes": 2,
    "training.eval_freq": 100,
    "training.checkpoint_freq": 0,
    "training.checkpoint_episodes": 1,
    "training.keep_checkpoints": 1,
    "training.seed": 1,
    "training.mix": "{rate_vph: [500]}",
    "training.convergence.stop": True,
    "training.convergence.window": 50,
    "training.convergence.min_episodes": 50,
    "training.convergence.reward_cv": 1e-9,
    "training.convergence.success_cv": 1e-9,
    "training.convergence.min_success_rate": 1,
    "evaluation.episodes": 1,
    "evaluation.validation_episodes": 1,
    "evaluation.validate_on_mix": True,
    "evaluation.seed": 1,
}

IN_A_STAGE = {
    f"stages.{stage}.{key}": value
    for stage in ("battalion", "brigade")
    for key, value in {
        "budget": 7,
        "env": "{num_worlds: 3}",
        "MARL": "{mappo: {gamma: 0.5}}",
        "training": "{seed: 7}",
    }.items()
}

# By the name of a test, the keys whose effect it shows. They need files, servers or other worlds.
ELSEWHERE = {
    "test_a_cost_leaves_the_reward_and_is_reported_without_a_weight": ["env.costs"],
    "test_a_preference_holds_in_a_test_and_not_in_training": ["env.preference"],
    "test_each_policy_drives_its_own_share": ["env.second_policy", "env.second_share"],
    "test_check_takes_a_run_under_out_and_prints_text_as_it_is": ["description"],
    "test_a_function_or_a_class_drives_as_its_built_in_twin": ["driver"],
    "test_training_meets_crashes_far_more_often_and_a_test_does_not": ["env.rehearsal_share"],
    "test_one_word_swaps_a_presets_world": ["env.name"],
    "test_a_missing_extra_names_the_command_that_installs_it": ["env.simulator"],
    "test_the_compass_changes_names_and_nothing_else": ["env.compass"],
    "test_several_junctions_are_listed": ["env.map", "env.junction"],
    "test_a_written_recording_replays_to_the_same_result": ["env.replay_file", "env.record_file"],
    "test_another_hour_and_site_can_be_chosen": [
        *("env.counts", "env.counts_site", "env.counts_from")
    ],
    "test_an_included_file_is_played_and_a_long_number_in_it_is_named": ["env.route_file"],
    "test_other_road_users_are_named_until_they_are_ignored": ["env.ignore"],
    "test_a_lone_car_reaches_the_limit_or_its_own_top_speed": ["env.vehicle.top_speed_kmh"],
    "test_a_feature_and_a_reward_term_are_found_beside_the_config_that_names_them": [
        "env.reward.custom"
    ],
    "test_training_on_counts_takes_the_network_that_the_test_will_have": ["env.study_network"],
    "test_a_signal": [
        *("env.people.signal.phases", "env.people.signal.walk_s", "env.study.heavy_share"),
        *(f"env.site.{key}" for key in ("downtown", "parking_vph", "crossings", "lane_width_m")),
    ],
    "test_a_roundabout_with_bypasses": ["env.site.bypasses", "env.study.peak_hour_factor"],
    "test_each_repeat_has_the_counted_classes_after_a_warm_up_that_does_not_count": [
        *("env.growth", "env.study.warm_up_s")
    ],
    "test_feet_and_mph_are_an_option": ["env.study.units", "env.site.speed_limit_kmh"],
    "test_a_disagreement_of_over_one_level_is_named": ["env.site.bays_m"],
    "test_people_turn_on_red_only_where_they_may": ["env.people.signal.right_on_red"],
    "test_a_real_server": ["env.carla.host"],
    "test_an_absent_or_silent_server_is_named": ["env.carla.port", "env.carla.timeout"],
    "test_a_town_is_loaded_and_reloaded_and_gives_the_map": [
        *("env.carla.town", "env.carla.blueprint", "env.carla.reload_episodes")
    ],
    "test_a_signal_leaves_the_server_tidy": ["env.carla.rendering"],
    "test_a_server_lost_in_training_costs_no_checkpoint": ["env.carla.reconnects"],
    "test_seven_methods_train_and_are_tested_from_what_they_saved": [
        *("MARL.algorithm", "MARL.custom")
    ],
    "test_an_error_names_the_file_the_line_and_the_cause": ["MARL.state_dim", "MARL.action_dim"],
    "test_each_way_to_turn_training_off_keeps_the_training_keys": ["MARL.training"],
    "test_only_a_network_under_auto_has_a_trial": ["training.device"],
    "test_another_precision_changes_what_is_learnt": ["training.precision"],
    "test_a_budget_in_episodes_can_be_extended_and_old_weights_start_a_new_run": [
        "training.load_checkpoint"
    ],
    "test_rows_are_written_and_averaged_over_the_stated_numbers_of_episodes": [
        *("training.metrics_episodes", "training.reward_window")
    ],
    "test_self_play_meets_scripts_and_a_bounded_pool": [
        f"training.self_play.{key}" for key in ("snapshots", "snapshot_episodes", "share")
    ],
    "test_a_later_checkpoint_may_score_a_little_lower": ["evaluation.prefer_later"],
    "test_the_logging_level_decides_what_is_shown": ["logging.level"],
    "test_weights_and_biases_gets_the_win_rate_offline": [
        f"wandb.{key}" for key in ("enabled", "mode", "project", "entity", "group", "tags")
    ],
}


def test_every_key_is_listed_once():
    paths = key_paths(Config)
    leaves = {".".join(path) for path in set(paths) - {path[:-1] for path in paths}}
    of_algorithms = tuple(f"MARL.{name}." for name in SECTIONS)
    groups = *(keys for _, keys in IN_A_WORLD), IN_A_RUN, IN_A_STAGE, *ELSEWHERE.values()
    listed = sorted(key for keys in groups for key in keys)
    assert listed == sorted(key for key in leaves if not key.startswith(of_algorithms))


@pytest.mark.parametrize("test", ELSEWHERE)
def test_a_test_elsewhere_exists_and_sets_its_keys(test):
    assert keys_missing_from(test, ELSEWHERE[test]) == []


def moments_in_a_world(*overrides):
    """What a learner is given in each step of an episode, and the totals of those that end."""
    config = tiny_config(*overrides)
    world, extractor = make_world(config.env, training=True), ObservationExtractor(config)
    world.progress = 0
    view, rng = world.reset(0), np.random.default_rng(0)
    while True:
        # Most cars race, some brake at random, and some park.
        ids, top_speed = view.agent_ids[:, None], world.spec.action.high
        shares = np.select([ids % 7 == 0, ids % 3 == 0], [0, rng.random(ids.shape)], 1)
        warm_up = world.warmup_policy().act(view)
        view = (step := world.step(shares * top_speed)).view
        given = warm_up, step.reward, step.terminated, step.truncated, extractor.observe(view)
        yield [part.tobytes() for part in given], [episode.totals for episode in step.episodes]
        if step.episodes:
            return


@cache
def usual_moments(settings):
    return list(moments_in_a_world(*settings))


@pytest.mark.parametrize("settings", [settings for settings, _ in IN_A_WORLD])
def test_the_same_config_gives_the_same_world(settings):
    assert list(moments_in_a_world(*settings)) == usual_moments(settings)


@pytest.mark.parametrize(
    ("settings", "key", "value"),
    [pytest.param(s, key, keys[key], id=key) for s, keys in IN_A_WORLD for key in keys],
)
def test_another_value_changes_the_world(settings, key, value):
    changed = moments_in_a_world(*settings, f"{key}={value}")
    assert any(ours != usual for ours, usual in zip_longest(changed, usual_moments(settings)))


def test_the_trainer_tells_the_world_how_much_of_the_budget_is_spent(tmp_path):
    """`env.reward.first_failure_share` has no effect without that."""
    trainer, told = toy_trainer(lambda: ToyWorld([9]), tmp_path, "training.total_timesteps=4"), []
    trainer.world.reward = lambda _: told.append(trainer.world.progress) or np.ones(1)
    trainer.train()
    assert told == [0, 0.25, 0.5, 0.75]


class SaveCounter(Reporter):
    saves = 0

    def saved(self):
        self.saves += 1


def traces_of_a_run(out, *overrides):
    """Its saves, files and figures, without anything that only repeats the config or the clock."""
    request, counter = Request(tiny_config(*WARM_UP, *overrides), out), SaveCounter()
    assert train(request, counter).updates == 0
    episodes = pd.read_csv(request.paths.metrics / "episodes.csv")
    return (
        counter.saves,
        sorted(path.relative_to(out) for path in [*out.glob("*/*"), *out.glob("*/*/*.pth")]),
        episodes[["total_reward", "converged"]].to_dict("list"),
        pd.read_csv(request.paths.metrics / "evaluations.csv")["agent_ticks"].tolist(),
    )


@pytest.fixture(scope="module")
def usual_traces(tmp_path_factory):
    return traces_of_a_run(tmp_path_factory.mktemp("usual"))


def test_the_same_config_leaves_the_same_traces(usual_traces, tmp_path):
    assert traces_of_a_run(tmp_path) == usual_traces


@pytest.mark.parametrize("key", IN_A_RUN)
def test_another_value_changes_the_run(usual_traces, tmp_path, key):
    rival = ["training.total_timesteps=null"] if key == "training.total_episodes" else []
    assert traces_of_a_run(tmp_path, f"{key}={IN_A_RUN[key]}", *rival) != usual_traces


@pytest.mark.parametrize("key", IN_A_STAGE)
def test_another_value_changes_only_its_own_stage(key):
    def stages(*overrides):
        configs = stage_configs(resolve("division_league", overrides))
        return {each.name.split(".")[1]: (each.env, each.MARL, each.training) for each in configs}

    usual, changed = stages(), stages(f"{key}={IN_A_STAGE[key]}")
    assert [name for name in usual if changed[name] != usual[name]] == [key.split(".")[1]]
