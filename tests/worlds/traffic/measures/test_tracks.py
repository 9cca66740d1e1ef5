from contextlib import closing

import numpy as np
import pytest

from opencda_marl.config import resolve
from opencda_marl.evaluation.evaluator import evaluate
from opencda_marl.worlds import make_driver, make_world
from opencda_marl.worlds.traffic.measures.tracks.places import crashes, lost_time
from opencda_marl.worlds.traffic.measures.tracks.tracker import VEHICLE, Tracker, interval_for
from opencda_marl.worlds.traffic.road.network.generated import APART_M


def tracks_of(rows, **vehicle):
    """One vehicle, with a tick, an x, a speed and its time lost so far in each row."""
    tracker, vehicles = Tracker(20), np.zeros(1, VEHICLE)
    for tick, *values in rows:
        x, speed, lost_s = np.array(values, float)[:, None]
        tracker.note(tick, np.array([0]), x + 0j, np.zeros(1), speed, lost_s)
    for name, value in vehicle.items():
        vehicles[name] = value
    return tracker.tracks(vehicles, ["car"])


# It stands at x = 50 for three seconds, and at x = 70 for the last one.
STOPS = [(20, 40, 10, 0), *((20 * s, 50, 0, s - 2) for s in (2, 3, 4, 5))]
STOPS += [(120, 60, 10, 3), (140, 70, 0, 3), (160, 70, 0, 4)]


def test_a_standing_vehicle_keeps_only_its_first_pose_and_the_end_of_its_track():
    assert tracks_of(STOPS).poses["tick"].tolist() == [20, 40, 120, 140, 160]


@pytest.mark.parametrize(
    ("delay_s", "expected"),
    [(6, {-20: 2, 50: 3, 70: 1}), (10, {-20: 2, 50: 6, 70: 2}), (1, {-20: 1}), (0, {})],
)
def test_the_wait_counts_at_the_entry_and_the_rest_where_the_vehicle_stood(delay_s, expected):
    places, seconds = lost_time(tracks_of(STOPS, entry=-20, wait_s=2, delay_s=delay_s), 5)
    assert dict(zip(places, seconds, strict=True)) == pytest.approx(expected)


def test_a_vehicle_that_never_entered_loses_all_its_time_at_its_entry():
    places, seconds = lost_time(tracks_of([], entry=3 - 4j, wait_s=9, delay_s=7), 5)
    assert (places.tolist(), seconds.tolist()) == ([3 - 4j], [7])


def test_vehicles_make_one_crash_only_if_they_could_touch_in_that_tick():
    vehicles = np.zeros(5, VEHICLE)
    vehicles["length"], vehicles["width"] = [18, 5, 5, 5, 5], 2
    vehicles["crash_tick"], vehicles["crash"] = [9, 9, 9, 4, 0], [0, 11, 60, 0, 0]
    found = crashes(Tracker(1).tracks(vehicles, list("abcde")))
    assert found == [(4, 0, ["d"]), (9, 5.5, ["a", "b"]), (9, 60, ["c"])]


def test_more_vehicles_have_fewer_poses():
    assert [interval_for(n, 5, 0.05) for n in (100, 2000, 4300, 60_000)] == [5, 10, 20, 80]
    assert interval_for(100, 20, 0.05) == 20


@pytest.mark.slow
def test_tracks_change_no_episode_and_account_for_its_delay_and_crashes():
    env = resolve("behavior", ["env={map: streets, max_steps: 600, num_worlds: 2}"]).env

    def played(tracked):
        with closing(make_world(env)) as world:
            if tracked:
                world.keep_tracks(tracked)
            return evaluate(world, make_driver("behavior", env, 0, world), 4, 0).episodes

    plain, followed = played(None), played(range(1, 3))
    assert [each.totals for each in plain] == [each.totals for each in followed]
    assert [bool(each.tracks) for each in plain + followed] == [0, 0, 0, 0, 0, 1, 1, 0]
    for episode in followed[1:3]:
        tracks, totals = episode.tracks, episode.totals
        assert lost_time(tracks, 5).seconds.sum() == pytest.approx(totals["delay_s"])
        assert sum(len(crash.vehicles) for crash in crashes(tracks)) == totals["crashed"]
        assert set(np.rint(-tracks.places.imag / APART_M)) == {tracks.district} == {episode.index}
    assert followed[1].totals["crashed"] + followed[2].totals["crashed"]
