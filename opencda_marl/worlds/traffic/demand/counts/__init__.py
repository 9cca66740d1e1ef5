"""Turning counts: from a CSV or Excel sheet to the cars of one hour."""
