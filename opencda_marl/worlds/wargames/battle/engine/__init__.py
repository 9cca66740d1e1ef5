"""The compiled rules of one tick of battle."""
