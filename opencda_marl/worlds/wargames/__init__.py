"""The battle and the campaign, and what they share."""
