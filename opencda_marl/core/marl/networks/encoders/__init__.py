"""Networks that turn an agent and its neighbours into one vector."""
