"""A comparison as tables, charts and pages."""
