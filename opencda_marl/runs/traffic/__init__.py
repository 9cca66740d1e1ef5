"""What the commands do only at the intersection. Other worlds pass through unchanged."""
