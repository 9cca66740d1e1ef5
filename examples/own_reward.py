"""A reward term of your own. The config gives it a weight or a range, or makes it a cost."""


def harshness(move):
    """The squared acceleration, summed over the seconds of one decision."""
    acceleration = (move.after["speed"] - move.before["speed"]) / move.seconds
    return acceleration**2 * move.seconds
