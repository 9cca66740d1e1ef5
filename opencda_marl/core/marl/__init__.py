"""Learning: the manager, the trainer and what they record."""
