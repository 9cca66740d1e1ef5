"""A car's record, outline and motion."""
