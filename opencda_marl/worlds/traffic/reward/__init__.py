"""The reward: its terms, each car's weights, and their sum."""
