import numpy as np
import pytest

from opencda_marl.evaluation.evaluator import evaluate
from opencda_marl.worlds import make_driver, make_world
from opencda_marl.worlds.traffic.config import IntersectionConfig
from opencda_marl.worlds.traffic.vehicles.cars import DRIVING
from tests.helpers.traffic import VEHICLES, WEAK, scripted_world
from tests.helpers.worlds import play_episode

WEST, NORTH = "west_2_straight_2", "north_2_straight_2"


def summary_of(driver, episodes=4, **scenario):
    settings = {"num_worlds": 2, "max_steps": 800, "reward": {"hazard": 0, "idling": 0}}
    world = make_world(config := IntersectionConfig(**settings | scenario))
    return evaluate(world, make_driver(driver, config, world=world), episodes, seed=1).summary


def scripted(driver, cars, **settings):
    world, view = scripted_world(cars, **settings)
    return play_episode(world, view, make_driver(driver, world.config, world=world))


@pytest.mark.parametrize("lanes", ["dedicated", "any"])
@pytest.mark.parametrize(
    ("driver", "most_delay_s"), [("traffic_light", 20), ("all_way_stop", 10), ("reservation", 2)]
)
def test_a_junction_controller_serves_every_car_without_the_shield(driver, most_delay_s, lanes):
    summary = summary_of(
        driver, 2, lane_choice=lanes, vary_vehicles=lanes == "any", drain_steps=2400
    )
    assert (summary["success_rate"], summary["intervention_rate"]) == (1, 0)
    assert summary["mean_delay_s"] < most_delay_s * (1 + (lanes == "any"))


@pytest.mark.slow
@pytest.mark.parametrize("vehicle", VEHICLES[1:], ids=str)
@pytest.mark.parametrize("driver", ["traffic_light", "all_way_stop", "reservation"])
def test_a_junction_controller_is_as_safe_with_another_vehicle(driver, vehicle):
    scenario = {"lane_choice": "any", "vary_vehicles": True, "drain_steps": 6000}
    assert summary_of(driver, 2, vehicle=vehicle, **scenario)["success_rate"] == 1


@pytest.mark.parametrize("driver", ["traffic_light", "all_way_stop", "reservation"])
def test_a_controller_forgets_one_episode_before_the_next(driver):
    alone, together = (summary_of(driver, 3, num_worlds=n, max_steps=300) for n in (1, 3))
    assert alone == together


def test_behavior_cruises_at_40_and_only_rule_based_gives_way():
    speeds = [s.view.feature("speed").max(initial=0) for s in scripted("behavior", [(WEST, 0)])]
    assert max(speeds) * 3.6 == pytest.approx(40, abs=0.01)
    assert (
        summary_of("behavior")["collision_rate"] > 0.05 > summary_of("rule_based")["collision_rate"]
    )
    flows = [{"direction": "west", "rate_vph": 2000, "speed_variation": 0.8}]
    assert summary_of("behavior", 2, flows=flows, max_steps=400)["collision_rate"] == 0


def test_the_signal_protects_left_turns_and_lets_right_turns_run():
    world = make_world(IntersectionConfig(num_worlds=1))
    signal = make_driver("traffic_light", world=world)
    used = np.flatnonzero(world.road.routes.table["dedicated"])
    phases = [
        set(world.road.movements[used[phase[signal.approach[used]]]]) for phase in signal.phases
    ]
    rights = {f"{arm} right" for arm in ("north", "east", "south", "west")}
    assert sorted(sorted(phase - rights) for phase in phases) == [
        [f"{arm} {turn}" for arm in arms]
        for arms in (("east", "west"), ("north", "south"))
        for turn in ("left", "straight")
    ]
    assert all(rights < phase for phase in phases)


def test_no_car_enters_on_red_once_the_amber_is_over():
    world = make_world(IntersectionConfig(num_worlds=1, rate_vph=500))
    signal, view = make_driver("traffic_light", world=world), world.reset(0)
    last_green, entered = np.zeros(signal.approaches), 0
    for step in range(400):
        actions, before = signal.act(view), signal.to_line(world.fleet[0])
        last_green[signal.green()[0]] = step
        view, cars = world.step(actions).view, world.fleet[0]
        crossed = (before > -1) & (signal.to_line(cars) <= -1) & (cars["status"] == DRIVING)
        assert (0.25 * (step - last_green[signal.approach[cars["route"][crossed]]]) <= 3).all()
        entered += crossed.sum()
    assert entered > 80


def test_at_an_all_way_stop_everyone_stops_and_the_first_to_stop_goes_first():
    steps = scripted("all_way_stop", [(NORTH, 0), (WEST, 5), ("east_3_right_3", 0)])
    entry, slowest = {}, {}
    for number, view in enumerate(step.view for step in steps):
        columns = (view.feature(name)[:, 0] for name in ("route_position", "speed"))
        for car, position, speed in zip(view.agent_ids, *columns, strict=True):
            if -8 < position < 0:
                slowest[car], entry[car] = min(slowest.get(car, 99), speed), number
    assert len(slowest) == 3
    assert max(slowest.values()) < 0.5
    assert entry[0] + 3 < entry[1]


def test_a_reservation_delays_only_the_later_car_and_no_more_than_it_must():
    (episode,) = scripted("reservation", [(WEST, 0), (NORTH, 12)])[-1].episodes
    assert episode.agents["outcome"].tolist() == ["success"] * 2
    assert episode.agents["delay_s"][0] == 0 < episode.agents["delay_s"][1] <= 1


def test_a_controller_needs_its_world():
    with pytest.raises(ValueError, match="pass the world"):
        make_driver("reservation")


def test_a_driver_allows_for_the_vehicle_of_the_world_that_it_is_given():
    world = make_world(config := IntersectionConfig(num_worlds=1, max_steps=300, vehicle=WEAK))
    told, untold = (
        evaluate(world, make_driver("rule_based", env, world=world), 1, seed=0).summary
        for env in (config, None)
    )
    assert told == untold
