"""The parts of a replay that both wargames have."""
