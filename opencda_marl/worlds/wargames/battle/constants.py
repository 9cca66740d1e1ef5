"""The battle's own numbers, and the names of its orders. Saved policies depend on all of them."""

from math import pi

START_X = (0.1, 0.4)  # Blue's, as a share of the field; Red's is its reflection
START_Y = (0.1, 0.9)
START_HEADING_RAD = pi / 4  # the most by which a unit starts turned away from the enemy

DAMAGE_REWARD = 5.0
TICK_COST = 0.01
WIN_REWARD = 10.0

WEAK_STRENGTH = 0.4
RALLIED_MORALE = 0.6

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
REFLECTED_ORDERS = (0, 1, 3, 2, 4, 5)  # what each order becomes when left and right are swapped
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
