"""Everything that uses the `carla` library."""
