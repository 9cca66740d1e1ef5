"""SUMO's networks as maps."""
