"""The chain of command: a commander's orders, and the policies that carry them out."""
