"""Measures of safety, comfort and fuel, taken from the truth."""
