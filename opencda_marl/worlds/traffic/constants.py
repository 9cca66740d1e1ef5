"""Constants of the intersection in SI units: the tick, a car's size and limits, and the lanes."""

KMH_PER_MPS = 3.6

TICK_S = 0.05
CONTROL_S = 0.25  # the longest that the shield or a rule-based driver leaves a car alone

CAR_LENGTH_M = 4.6
CAR_WIDTH_M = 1.9
TOP_SPEED_MPS = 65 / KMH_PER_MPS
FASTEST_MPS = 130 / KMH_PER_MPS  # the highest speed limit of a network
LONGEST_VEHICLE_M = 25.0
SPEED_LAG_S = 0.4
# The limits of the usual car, which people drive. `env.vehicle` sets those of the automated cars.
ACCELERATION_MPS2 = 3.0
BRAKING_MPS2 = 6.0
LATERAL_LIMIT_MPS2 = 4.0
BEND_BRAKING_MPS2 = 4.0  # how hard the controller slows ahead of a bend
# The ranges from which `env.vary_vehicles` draws each car's own values.
VARIATION = {"lag": (0.2, 0.6), "acceleration": (2.5, 3.5), "braking": (5, 7), "length": (4.2, 5)}
USUAL_CAR = {
    "lag": SPEED_LAG_S,
    "acceleration": ACCELERATION_MPS2,
    "braking": BRAKING_MPS2,
    "length": CAR_LENGTH_M,
}
REACH_M = 5.4  # even the longest cars cannot touch if their centres are further apart
START_GAP_M = 2.0  # free road that a queued car needs in front of it

LANE_OFFSETS_M = (1.75, 5.25, 8.75)
JUNCTION_HALF_M = 16.0
TRIP_RADIUS_M = 56.0
APPROACH_M = TRIP_RADIUS_M - JUNCTION_HALF_M
SAMPLE_M = 0.5  # the distance between the points of a route

TTC_RADIUS_M = 4.0
NEAR_MISS_TTC_S = 2.0
VIOLATION_TTC_S = 4.0

MOVING_MPS = 0.1
HARD_BRAKING_MPS2 = 4.05  # nuPlan's bound of comfort

NO_FRONT_VEHICLE_M = 999.0
WAYPOINT_SPACING_M = 2.0

EMPTYING_S = 300.0  # a test on a network adds at least this to `drain_steps`, for trips to end

IDS_PER_EPISODE = 1_000_000  # a car's id is its slot plus this times its episode
