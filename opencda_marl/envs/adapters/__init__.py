"""Gymnasium, PettingZoo and users' own worlds, in both directions."""
