"""Records and draws a battle for the replay player."""
