"""The compiled rules of the campaign."""
