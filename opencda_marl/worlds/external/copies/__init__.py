"""The copies of a user's environment that are stepped side by side."""
