"""Wrappers that give every environment PettingZoo's parallel interface."""
