"""Whole street networks, from SUMO's files or generated, and how they become a lane graph."""
