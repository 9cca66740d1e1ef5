"""The numbers of the campaign's rules, and the names of its scripts."""

MAX_SIDE = 64
FIELD_M = 2000.0
START_X = (0.05, 0.2)  # Blue's, as a share of the field; Red's is its reflection
START_Y = (0.1, 0.9)

# Each side names the objectives from its own end. A far one is a near one turned about the centre.
OBJECTIVE_NAMES = ("centre", "near_right", "near_left", "far_left", "far_right")
OBJECTIVES = len(OBJECTIVE_NAMES)
AS_BLUE_NUMBERS_THEM = (0, 3, 4, 1, 2)  # Blue's number for each of Red's numbers
NEAR_X = (0.25, 0.45)
NEAR_Y = ((0.1, 0.3), (0.7, 0.9))
MOST_POINTS = 3
HOLDING_M = 150.0

SIGHT_M = 400.0
ORDER_TICKS = 50

SCRIPT_ENGAGES_M = 250.0
SCRIPT_HALTS_M = 50.0  # a scripted battalion stops this far from its objective
MASS_OFFSET_M = 200.0

SCRIPTS = ("nearest", "mass")
# The same orders, carried out by learned subordinates.
SCRIPTED_ORDERS = ("nearest_orders", "mass_orders")
RED_SCRIPTS = (*SCRIPTS, *SCRIPTED_ORDERS)

ECHELONS = ("battalion", "brigade", "division")
