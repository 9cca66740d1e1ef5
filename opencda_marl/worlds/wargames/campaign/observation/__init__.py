"""What a formation knows: its own side, the objectives, and the enemy through the fog."""
