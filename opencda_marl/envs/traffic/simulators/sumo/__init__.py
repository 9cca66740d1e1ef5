"""Everything that uses SUMO."""
