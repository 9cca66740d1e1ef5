"""A named run on disk, from its first step to its test result."""
