"""The shield, which keeps cars from colliding."""
