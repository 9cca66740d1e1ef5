"""Measures each trip's delay, safety, comfort and fuel, from the cars' true state."""
