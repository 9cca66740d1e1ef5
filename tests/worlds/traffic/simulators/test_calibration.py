import numpy as np
import pytest

from opencda_marl.worlds.traffic.simulators.carla.calibration import WHEELBASE_M, Calibration, Plant
from opencda_marl.worlds.traffic.vehicles.cars import CAR


@pytest.mark.parametrize("plant", [Plant(3.5, 5, 0.6, 0.1, 0.6), Plant(9, 11, 1.5, 0.25, 1.1)])
def test_a_plant_is_found_from_its_motion_and_a_contact_is_ignored(plant):
    rng, calibration = np.random.default_rng(0), Calibration()
    before, after = np.zeros((2, 5000), CAR)
    throttle, steer, brake = felt = rng.uniform([[0], [-0.5], [0]], 0.7, (3, 5000))
    speed = after["speed"] = rng.uniform(3, 18, 5000)
    push = plant.engine * throttle - plant.brakes * brake - plant.rolling - plant.drag * speed
    before["speed"] = speed - 0.05 * push
    after["heading"] = np.arcsin(0.05 * speed * np.tan(plant.lock * steer) / WHEELBASE_M)
    before["speed"][:200] += 5
    calibration.add(felt.T, before, after, 0.05)
    assert calibration.plant == pytest.approx(plant, rel=0.05)
