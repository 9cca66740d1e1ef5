"""The junction's geometry: routes, and where they share road."""
