"""Records and draws an episode at the intersection for the replay player."""
