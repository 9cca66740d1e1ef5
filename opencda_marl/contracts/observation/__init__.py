"""From what a world shows to what a policy reads."""
