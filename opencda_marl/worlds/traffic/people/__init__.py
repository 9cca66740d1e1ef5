"""Human drivers, who are part of the world and not agents."""
