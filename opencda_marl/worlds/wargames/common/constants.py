"""The numbers of the rules that both wargames follow. Saved policies depend on all of them."""

from math import cos, pi

CELLS = 20  # along each side of the terrain's grid
HILLS = WOODS = 3
FEATURE_CENTRE = (0.1, 0.9)
FEATURE_SIGMA = (0.05, 0.2)
WOOD_COVER = (0.25, 0.5)

STEP_M = 5.0
TURN_RAD = 0.1

FIRE_RANGE_M = 200.0
FIRE_ARC_RAD = pi / 4  # to either side of the heading
FIRE_ARC_COS = cos(FIRE_ARC_RAD)
FRONT_COS, REAR_COS = cos(pi / 4), cos(3 * pi / 4)
VOLLEY = 0.05
FLANK_FACTOR, REAR_FACTOR = 1.5, 2.0

MORALE_PER_LOSS = 1.5
MORALE_RECOVERY = 0.01
ROUT_MORALE = 0.25
DESTROYED_STRENGTH = 0.01

SCRIPT_STANDOFF_M = 130.0
SCRIPT_ADVANCE_COS = cos(1.0)
