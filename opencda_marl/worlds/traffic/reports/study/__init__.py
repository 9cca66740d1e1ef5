"""A junction as traffic engineers judge it: by movement, level of service and queue."""
