"""Comparing several policies on the same episodes."""
