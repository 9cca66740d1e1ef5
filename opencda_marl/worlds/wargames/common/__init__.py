"""What the battle and the campaign share. Neither of the two imports the other."""
