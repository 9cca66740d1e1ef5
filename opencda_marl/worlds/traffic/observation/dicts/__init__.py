"""The per-agent API, in which a `vehicle_data` dict describes each car."""
