"""The numbers of the rules, and the names of the orders. Saved policies depend on all of them."""

from math import cos, pi

START_X = (0.1, 0.4)  # Blue's, as a share of the field; Red's is its reflection
START_Y = (0.1, 0.9)
START_HEADING_RAD = pi / 4  # either side of facing the enemy

CELLS = 20
HILLS = WOODS = 3
FEATURE_CENTRE = (0.1, 0.9)
FEATURE_SIGMA = (0.05, 0.2)
WOOD_COVER = (0.25, 0.5)

STEP_M = 5.0
TURN_RAD = 0.1

FIRE_RANGE_M = 200.0
FIRE_ARC_RAD = pi / 4  # either side of the heading
FIRE_ARC_COS = cos(FIRE_ARC_RAD)
FRONT_COS, REAR_COS = cos(pi / 4), cos(3 * pi / 4)
VOLLEY = 0.05
FLANK_FACTOR, REAR_FACTOR = 1.5, 2.0

MORALE_PER_LOSS = 1.5
MORALE_RECOVERY = 0.01
ROUT_MORALE = 0.25
DESTROYED_STRENGTH = 0.01

DAMAGE_REWARD = 5.0
TICK_COST = 0.01
WIN_REWARD = 10.0

WEAK_STRENGTH = 0.4
RALLIED_MORALE = 0.6

SCRIPT_STANDOFF_M = 130.0
SCRIPT_ADVANCE_COS = cos(1.0)

N_SECTORS = 3
N_THEATRE_SECTORS = 5
OWN_SIZE = 6  # x, y, cos and sin of the heading, strength, morale
CONTACT_SIZE = 5  # distance, cos and sin of the bearing, strength, morale

# `surroundings` has this many values for the battalion, for each enemy and for each ally.
SURROUNDINGS_SIZES = (6, 6, 4)
ENEMIES_SHOWN, ALLIES_SHOWN = 4, 3

OPTION_NAMES = (
    "advance_sector",
    "defend_position",
    "flank_left",
    "flank_right",
    "withdraw",
    "concentrate_fire",
)
REFLECTED_ORDERS = (0, 1, 3, 2, 4, 5)
# A division's command means the option with the same index, for every battalion of a brigade.
COMMAND_NAMES = (
    "advance_theatre",
    "hold_position",
    "envelop_left",
    "envelop_right",
    "strategic_withdrawal",
    "mass_fires",
)
SCRIPT_NAMES = ("stationary", "random", "line", "veteran")
