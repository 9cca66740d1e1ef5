"""The maps and the replay of an episode on a whole network."""
