"""A search for good settings, whose trials go through the sweep's scheduler."""
