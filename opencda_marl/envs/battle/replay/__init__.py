"""A battle as pictures."""
