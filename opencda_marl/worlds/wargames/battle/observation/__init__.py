"""Observations of a battle for each echelon (level of command): battalion, brigade, division."""
