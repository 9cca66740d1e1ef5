"""Back ends that move cars and report contacts."""
