"""What each echelon sees of a battle."""
