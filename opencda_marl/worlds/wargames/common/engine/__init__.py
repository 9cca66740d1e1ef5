"""The compiled rules of terrain, movement, fire and morale."""
