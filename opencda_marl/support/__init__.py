"""Files, paths and users' own code."""
