"""A trained policy as one graph, from the environment's observation to its action."""
